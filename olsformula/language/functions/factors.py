"""Functions that make factors, change their levels, or turn them into something else."""

from __future__ import annotations

import math
from dataclasses import replace
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
import pandas as pd

from olsformula import limits
from olsformula.arrays import Array, add_each
from olsformula.errors import DataError, did_you_mean, listed
from olsformula.language.collation import collated, merged_order
from olsformula.language.functions.arithmetic import common_length
from olsformula.language.functions.summaries import moments
from olsformula.language.numerals import respelt
from olsformula.language.sample import Rows, Sample
from olsformula.language.table import function
from olsformula.language.values import (
    Factor,
    FactorKind,
    Matrix,
    Value,
    flag,
    has_words,
    is_logical,
    labelled,
    numbers,
    whole_number,
    with_distinct_levels,
    word,
    words,
)


class LevelCount(NamedTuple):
    """The levels that blocks declare, each in its own order, and those that occur."""

    kind: FactorKind
    orders: frozenset[tuple[str, ...]]
    present: frozenset[str]

    @staticmethod
    def of(factor: Factor) -> LevelCount:
        orders = [] if factor.kind == "text" else [tuple(factor.levels)]
        return LevelCount(factor.kind, frozenset(orders), frozenset(factor.present()))

    def merge(self, other: LevelCount) -> LevelCount:
        present = self.present | other.present
        if len(present) > limits.VECTOR_LENGTH:
            raise DataError(f"a factor has more than {limits.VECTOR_LENGTH:,} levels, such as {listed(present, 3)}")
        return LevelCount(self.kind, self.orders | other.orders, present)

    def declared(self) -> tuple[str, ...]:
        return collated(self.present) if self.kind == "text" else merged_order(self.orders)

    def occurring(self) -> tuple[str, ...]:
        return tuple(filter(self.present.__contains__, self.declared()))


def with_fitted_levels(factor: Factor, levels: tuple[str, ...], name: str) -> Factor:
    """Recode to the levels of the fit, which must include every one that occurs."""
    known = set(levels)
    if factor.levels != levels and (unseen := [new for new in factor.present() if not {new, respelt(new)} & known]):
        raise DataError(
            f"{name} has the level {listed(sorted(unseen))}, which the fit has not seen; its levels are "
            f"{listed(levels, 8)}.{did_you_mean(min(unseen), levels)}".rstrip(".")
        )
    return factor.recoded(levels)


def as_factor(sample: Sample, x: Value | None, drop: bool = False) -> Factor:
    """The value as a factor with the levels of the whole sample, or only those that occur in it."""
    factor = labelled(x)
    levels = sample.learn(
        lambda: LevelCount.of(factor), LevelCount.merge, LevelCount.occurring if drop else LevelCount.declared
    )
    factor = with_fitted_levels(factor, levels, "it") if sample.rows is Rows.NEW else factor.recoded(levels)
    return replace(factor, kind="ordered" if factor.kind == "ordered" else "factor")


@function("as.factor")
def unchanged_factor(sample: Sample, x: Value) -> Factor:
    return as_factor(sample, x, drop=is_logical(x))


@function("factor", "droplevels")
def factor(
    sample: Sample,
    x: Value,
    levels: Value | None = None,
    labels: Value | None = None,
    exclude: Value | None = None,
    ordered: Value | bool | None = None,
) -> Factor:
    made = as_factor(sample, x, drop=True) if levels is None else labelled(x).recoded(tuple(words(levels)))
    if len(set(made.levels)) < len(made.levels):
        raise DataError("a level is given twice")
    if exclude is not None:
        made = made.recoded(tuple(level for level in made.levels if level not in words(exclude)))
    is_ordered = made.kind == "ordered" if ordered is None else flag(ordered, "ordered")
    made = Factor(made.codes, made.levels, "ordered" if is_ordered else "factor")
    return made if labels is None else _relabelled(made, words(labels))


def _relabelled(made: Factor, labels: list[str]) -> Factor:
    count = len(made.levels)
    if len(labels) == 1 and count > 1:
        labels = [f"{labels[0]}{position + 1}" for position in range(count)]
    if len(labels) != count:
        raise DataError(f"there are {len(labels)} labels for {count} levels")
    return with_distinct_levels(replace(made, levels=tuple(labels)))


@function("ordered", "as.ordered")
def ordered_factor(sample: Sample, x: Value, levels: Value | None = None, labels: Value | None = None) -> Factor:
    return factor(sample, x, levels, labels, ordered=True)


@function("addNA")
def with_missing_level(sample: Sample, x: Value) -> Factor:
    made = as_factor(sample, x)
    return replace(made, codes=np.where(made.codes < 0, len(made.levels), made.codes), levels=(*made.levels, "NA"))


@function("relevel")
def relevel(sample: Sample, x: Value, ref: Value) -> Factor:
    made = as_factor(sample, x)
    if made.kind == "ordered":
        raise DataError("an ordered factor has no reference level. Write relevel(factor(x, ordered = FALSE), ...)")
    first = word(ref, "ref") if has_words(ref) else made.levels[whole_number(ref, "ref", 1, len(made.levels)) - 1]
    if first not in made.levels:
        raise DataError(f"{first!r} is not one of the levels {listed(made.levels, 8)}")
    return Factor(made.codes, made.levels, "factor").recoded(
        (first, *(level for level in made.levels if level != first))
    )


@function("reorder")
def reorder(sample: Sample, x: Value, by: Value) -> Factor:
    """Levels in the order of their means of `by`."""
    made = as_factor(sample, x)
    order = _level_means(sample, made, numbers(by)).argsort(kind="stable")
    return made.recoded(tuple(made.levels[code] for code in order))


@function("interaction")
def interaction(
    sample: Sample, *values: Value, drop: Value | bool = False, sep: Value | str = ".", lex_order: Value | bool = False
) -> Factor:
    common_length(values)
    factors = [as_factor(sample, value) for value in values]
    sample.check_length(math.prod(len(each.levels) for each in factors))
    direction = 1 if flag(lex_order, "lex.order") else -1  # the last of `slowest_first` varies fastest
    slowest_first = factors[::direction]
    codes = np.zeros(1, dtype=np.intp)
    for each in slowest_first:
        codes = np.where((codes < 0) | (each.codes < 0), -1, codes * len(each.levels) + each.codes)
    separator = word(sep, "sep")
    levels = tuple(separator.join(cell[::direction]) for cell in product(*(each.levels for each in slowest_first)))
    if len(set(levels)) < len(levels):
        raise DataError(f"different cells get the same label, since levels hold {separator!r}. Choose another sep")
    made = Factor(codes, levels, "factor")
    return as_factor(sample, made, drop=True) if flag(drop, "drop") else made


@function("cut")
def cut(
    sample: Sample,
    x: Value,
    breaks: Value,
    labels: Value | None = None,
    include_lowest: Value | bool = False,
    right: Value | bool = True,
    dig_lab: Value | int = 3,
    ordered_result: Value | bool = False,
) -> Value:
    values = numbers(x)
    edges = _even_breaks(sample, values, breaks) if len(breaks) == 1 else np.sort(numbers(breaks))
    if not 2 <= len(edges) <= limits.COLUMNS + 1 or not (edges[1:] > edges[:-1]).all():
        raise DataError(f"breaks must be from 2 to {limits.COLUMNS + 1:,} distinct numbers")
    closed_right, closed_end = flag(right, "right"), flag(include_lowest, "include.lowest")
    codes = edges.searchsorted(values, side="left" if closed_right else "right") - 1
    if closed_end:
        codes[values == edges[0 if closed_right else -1]] = 0 if closed_right else len(edges) - 2
    codes[codes > len(edges) - 2] = -1
    if labels is not None and is_logical(labels):
        return np.where(codes < 0, np.nan, codes + 1.0)
    levels = _interval_labels(edges, whole_number(dig_lab, "dig.lab", 1, 22), closed_right, closed_end)
    made = Factor(codes, levels, "ordered" if flag(ordered_result, "ordered_result") else "factor")
    return made if labels is None else _relabelled(made, words(labels))


def _even_breaks(sample: Sample, values: Array, count: Value) -> Array:
    """Equal intervals over the range, with the ends moved out by a thousandth of it."""
    intervals = whole_number(count, "the number of intervals", 2, limits.COLUMNS)
    learned = moments(sample, values)
    least, most = learned.least, learned.most
    if least == most:
        margin = (abs(least) or 1) / 1000
        return np.linspace(least - margin, most + margin, intervals + 1)
    edges = np.linspace(least, most, intervals + 1)
    edges[[0, -1]] = least - (most - least) / 1000, most + (most - least) / 1000
    return edges


def _interval_labels(edges: Array, digits: int, closed_right: bool, closed_end: bool) -> tuple[str, ...]:
    infinities = {np.inf: " Inf" if edges[0] == -np.inf else "Inf", -np.inf: "-Inf"}
    for enough in range(digits, max(digits, 17) + 1):
        ends = [infinities.get(edge, f"{edge + 0.0:.{enough}g}") for edge in edges.tolist()]
        if len(set(ends)) == len(ends):
            break
    labels = [f"({low},{high}]" if closed_right else f"[{low},{high})" for low, high in pairwise(ends)]
    if closed_end:
        end = 0 if closed_right else -1
        labels[end] = f"[{labels[end][1:-1]}]"
    return tuple(labels)


@function("as.numeric", "as.double", "float", "unclass")
def as_numeric(sample: Sample, x: Value) -> Array:
    if not isinstance(x, Factor) or x.kind == "logical":
        return numbers(x)
    if x.kind == "text":
        read = pd.to_numeric(pd.Series(x.levels, dtype=object).str.strip(), errors="coerce")
        # The square root of -1 raises the flag by which rows lost to undefined values are reported.
        return np.sqrt(x.per_row(np.where(read.isna(), -1.0, 1.0), 1.0)) * x.per_row(read.to_numpy(float), np.nan)
    made = as_factor(sample, x)
    return made.per_row(np.arange(1.0, len(made.levels) + 1), np.nan)


@function("as.integer", "int")
def as_integer(sample: Sample, x: Value) -> Value:
    return np.asarray(np.trunc(as_numeric(sample, x)))


@function("as.matrix")
def as_matrix(sample: Sample, x: Value) -> Value:
    return x if isinstance(x, Matrix) else Matrix(numbers(x)[np.newaxis])


@function("levels", summary=True)
def levels_of(sample: Sample, x: Value) -> Value:
    levels = as_factor(sample, x).levels
    return Factor(np.arange(len(levels)), levels, "text")


@function("nlevels", summary=True)
def level_count(sample: Sample, x: Value) -> Value:
    return np.array([float(len(as_factor(sample, x).levels))])


@function("ave")
def group_mean(sample: Sample, *values: Value) -> Value:
    common_length(values)
    cells, x = interaction(sample, *values[1:], sep="\0"), numbers(values[0])
    return np.where(cells.codes < 0, x, cells.per_row(_level_means(sample, cells, x), np.nan))


def _level_means(sample: Sample, cells: Factor, values: Array) -> Array:
    common_length([cells, values])
    bins, count = cells.codes.astype(np.intp) + 1, len(cells.levels) + 1
    totals, sizes = sample.learn(lambda: (np.bincount(bins, values, count), np.bincount(bins, None, count)), add_each)
    return np.asarray(totals / np.where(sizes, sizes, np.nan))[1:]


@function("findInterval")
def find_interval(sample: Sample, x: Value, vec: Value) -> Value:
    return np.where(np.isnan(numbers(x)), np.nan, np.sort(numbers(vec)).searchsorted(numbers(x), side="right"))
