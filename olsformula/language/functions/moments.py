"""Counts, sums and sums of squares that merge across blocks.

Sums of squares are kept about each block's own mean, so that nothing large is subtracted. Two blocks of n1 and n2
values, whose means differ by d, merge as S = S1 + S2 + d^2 n1 n2 / (n1 + n2) (Chan, Golub and LeVeque, 1983).
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from olsformula.arrays import Array
from olsformula.errors import DataError
from olsformula.language.arguments import one_flag
from olsformula.language.sample import Sample
from olsformula.language.table import argument_nodes
from olsformula.language.values import Value

MISSING_RESULT = "the result is missing, because some values are. Add na.rm = TRUE"


class Moments(NamedTuple):
    """The counts of missing and present values, and the sum, sum of squares and range of those present."""

    absent: int
    present: int
    total: float
    squares: float  # about the mean
    least: float
    most: float

    @staticmethod
    def of(values: Array) -> Moments:
        gaps = np.isnan(values)
        absent = int(np.count_nonzero(gaps))
        present = values[~gaps] if absent else values
        if not len(present):
            return Moments(absent, present=0, total=0.0, squares=0.0, least=np.inf, most=-np.inf)
        without_squares = Moments(
            absent,
            present=len(present),
            total=float(present.sum()),
            squares=0.0,
            least=float(present.min()),
            most=float(present.max()),
        )
        deviations = present - without_squares.mean
        return without_squares._replace(squares=float(deviations @ deviations))

    @property
    def mean(self) -> float:
        if self.least == self.most:  # rounding must not give a constant a spread
            return self.least
        return self.total / self.present if self.present else np.nan

    @property
    def variance(self) -> float:
        return self.squares / (self.present - 1) if self.present > 1 else np.nan

    def merge(self, other: Moments) -> Moments:
        present = self.present + other.present
        gap = self.mean - other.mean
        between = 0.0
        if self.present and other.present:
            between = gap * gap * self.present * other.present / present
        return Moments(
            absent=self.absent + other.absent,
            present=present,
            total=self.total + other.total,
            squares=self.squares + other.squares + between,
            least=min(self.least, other.least),
            most=max(self.most, other.most),
        )


def moments(sample: Sample, values: Array, na_rm: Value | bool = True) -> Moments:
    """The moments of the whole sample, of which `values` may be one block."""
    learned: Moments = sample.learn(lambda: Moments.of(values), Moments.merge)
    return refuse_if_missing(learned, na_rm)


def refuse_if_missing(learned: Moments, na_rm: Value | bool) -> Moments:
    """The same moments. Where R's result would be NA, and so cost every row, it is an error."""
    if not one_flag(na_rm, "na.rm") and learned.absent:
        raise DataError(MISSING_RESULT)
    return learned


def pooled_moments(sample: Sample, values: Sequence[Value | None], read: Callable[[Value], Array]) -> Moments:
    """The moments of all the values of a call. A constant counts once, though every block holds it."""
    if all(value is None for value in values):
        raise DataError("a value is needed, but there is none")
    if len(values) == 1 and values[0] is not None:
        return moments(sample, read(values[0]))
    constants, by_row = [np.empty(0)], [np.empty(0)]
    nodes, _ = argument_nodes(sample)
    for node, value in zip(nodes, values):
        if value is not None:
            pool = by_row if sample.varies_by_row(node) else constants
            pool.append(read(value))
    return moments(sample, np.concatenate(by_row)).merge(Moments.of(np.concatenate(constants)))
