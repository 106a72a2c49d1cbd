"""Which columns are aliased, going from left to right as R does.

Let r be the norm of column j after projecting out the kept columns, and c that projection's coefficients.
The column is aliased if r is only the rounding error of the combination,

    r < 1e-13 (|xj| + sum |ci| |xi|),

or if it is small by R's measure, against the column's own variation, and against that of its ordinary values,

    r < 1e-7 |xj|  and  r < 1e-4 |xj - mean|  and  r < 1e-2 sqrt(rows) IQR(xj).

Without the last, one huge value that two columns share would make them look the same.

The mean is that within the column's own cell if it is a slope for one level, and never the value that the
column happened to be centred at. The second test skips a problem's `exact_columns`, such as powers,
which are nearly dependent yet exact.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from olsformula.arrays import Array
from olsformula.solve.problem import Centring
from olsformula.solve.triangle import back_substituted, column_norms, norm

ROUNDING = 1e-13
# The three shares in the second test of the module's docstring.
_SHARE_OF_NORM = 1e-7
_SHARE_OF_VARIATION = 1e-4
_SHARE_OF_SPREAD = 1e-2
_SUSPECT_SHARE = 1e-2  # of |xj|, above which r is not put to the first test, which takes a solve
# Below this uncentred variance inflation, r > 1e-6 |xj| and neither test can hold.
CLEAR_INFLATION = 1e12


def norms_of(raw: Array, centred: Array) -> Array:
    """The uncentred norms, but no less than what centring put in: a column of zeros comes back from it as noise."""
    return column_norms(np.maximum(np.abs(raw), np.abs(centred)))


class Sizes(NamedTuple):
    """For each column: its uncentred norm, and the r at or below which it is aliased whatever c is."""

    norms: Array
    floors: Array

    @staticmethod
    def of(raw: Array, centred: Array, centring: Centring, exact_columns: Sequence[int]) -> "Sizes":
        norms = norms_of(raw[:, :-1], centred[:, :-1])
        floors = np.minimum(_SHARE_OF_NORM * norms, _SHARE_OF_VARIATION * _variations(centred, centring)[:-1])
        floors = np.minimum(floors, ordinary_floors(column_norms(centred[:, :-1]), centring))
        floors[list(exact_columns)] = 0.0
        return Sizes(norms, floors)

    def select(self, columns: Array) -> "Sizes":
        return Sizes(self.norms[columns], self.floors[columns])


def ordinary_floors(norms: Array, centring: Centring) -> Array:
    """1e-2 sqrt(rows) IQR for each column, from the centred columns' norms. Infinite where no spread is known."""
    floors = np.zeros(len(norms))
    for (base, column, _), spread in zip(centring.entries, centring.spreads):
        floors[column] = math.hypot(floors[column], _SHARE_OF_SPREAD * spread * norms[base])
    return np.where(floors > 0, floors, np.inf)


def _variations(centred: Array, centring: Centring) -> Array:
    """The norm of each column about its mean, from a factor of the centred columns."""
    norms = column_norms(centred)
    variations = norms.copy()
    for column, bases in centring.bases().items():
        directions = centred[:, bases] / np.where(norms[bases] > 0, norms[bases], 1.0)
        variations[column] = norm(centred[:, column] - directions @ (centred[:, column] @ directions))
    return variations


def independent_rows(triangle: Array, sizes: Sizes) -> tuple[Array, Array, float]:
    """Reduce a triangular factor, whose last column is the response, to one row for each kept column.

    Returns those rows, the kept columns, and the norm of the residuals.
    """
    rows = triangle.copy()
    kept: list[int] = []
    for j, (size, floor) in enumerate(zip(sizes.norms[: rows.shape[1] - 1].tolist(), sizes.floors.tolist())):
        rank = len(kept)
        rest = rows[rank : j + 1, j]
        r = norm(rest)
        if floor < r < _SUSPECT_SHARE * size:
            scaled_combination = back_substituted(rows[:rank, kept] / sizes.norms[kept], rows[:rank, j])
            floor = ROUNDING * (size + np.abs(scaled_combination).sum())
        if r <= floor:
            rest[:] = 0.0
            continue
        if rank < j:
            _reflect(rows[rank : j + 1, j:], r)
        kept.append(j)
    return rows[: len(kept)], np.array(kept, dtype=np.intp), norm(rows[len(kept) :, -1])


def _reflect(rows: Array, first_norm: float) -> None:
    """A Householder reflection, in place, that leaves only the top of the first column."""
    normal = rows[:, 0] / first_norm
    normal[0] += np.copysign(1.0, normal[0])
    rows -= np.outer(normal, normal @ rows / abs(normal[0]))
    rows[1:, 0] = 0.0
