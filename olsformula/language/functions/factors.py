"""Functions that make factors, change their levels, or turn them into something else."""

from __future__ import annotations

import math
import operator
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from olsformula import limits
from olsformula.arrays import Array
from olsformula.errors import DataError, did_you_mean, listed
from olsformula.language.collation import collated, merged_order
from olsformula.language.functions.vectors import as_columns, common_length, undefined_where
from olsformula.language.numerals import respelt
from olsformula.language.sample import Extent, Sample
from olsformula.language.table import function
from olsformula.language.values import (
    Factor,
    FactorKind,
    Matrix,
    Value,
    exact_integers,
    flag,
    has_words,
    integers,
    is_logical,
    labelled,
    missing,
    numbers,
    whole_number,
    with_distinct_levels,
    word,
    words,
)

_NA = np.array([np.nan])


class LevelCount(NamedTuple):
    """The levels of a factor over the blocks so far: each block's declared order, and the levels that occur."""

    kind: FactorKind
    orders: frozenset[tuple[str, ...]]
    present: frozenset[str]
    unused_text: frozenset[str] = frozenset()  # what some block holds only in rows that were dropped

    @staticmethod
    def of(factor: Factor) -> LevelCount:
        present = frozenset(factor.present())
        if factor.kind == "text":
            return LevelCount(factor.kind, frozenset(), present, frozenset(factor.levels) - present)
        return LevelCount(factor.kind, frozenset([tuple(factor.levels)]), present)

    def merge(self, other: LevelCount) -> LevelCount:
        present = self.present | other.present
        if len(present) > limits.VECTOR_LENGTH:
            raise DataError(f"a factor has more than {limits.VECTOR_LENGTH:,} levels, such as {listed(present, 3)}")
        return LevelCount(self.kind, self.orders | other.orders, present, self.unused_text | other.unused_text)

    def declared(self) -> tuple[str, ...]:
        """All levels in one order: text is sorted, and a factor keeps the orders of its blocks."""
        return collated(self.present) if self.kind == "text" else merged_order(self.orders)

    def occurring(self) -> tuple[str, ...]:
        return tuple(filter(self.present.__contains__, self.declared()))


def with_fitted_levels(factor: Factor, levels: tuple[str, ...], name: str) -> Factor:
    """Recode to the levels of the fit, which must include every one that occurs."""
    if factor.levels != levels:
        known = set(levels)
        unseen = [level for level in factor.present() if level not in known and respelt(level) not in known]
        if unseen:
            raise DataError(
                f"{name} has the level {listed(sorted(unseen))}, which the fit has not seen; its levels are "
                f"{listed(levels, 8)}.{did_you_mean(min(unseen), levels)}".rstrip(".")
            )
    return factor.recoded(levels)


def as_factor(sample: Sample, x: Value | None, *, drop: bool = False) -> Factor:
    """The value as a factor with the levels of the whole sample, or only those that occur in it."""
    factor = labelled(x)
    choose_levels = LevelCount.occurring if drop else LevelCount.declared
    levels = sample.learn(lambda: LevelCount.of(factor), LevelCount.merge, choose_levels)
    factor = with_fitted_levels(factor, levels, "it") if sample.rows is Extent.NEW else factor.recoded(levels)
    return replace(factor, kind="ordered" if factor.kind == "ordered" else "factor")


@function("as.factor")
def unchanged_factor(sample: Sample, x: Value) -> Factor:
    return as_factor(sample, x, drop=is_logical(x))


@function("factor")
def factor(
    sample: Sample,
    x: Value,
    levels: Value | None = None,
    labels: Value | None = None,
    exclude: Value | None = _NA,
    ordered: Value | bool | None = None,
) -> Factor:
    """Missing values are a level too, unless `exclude` holds NA or `levels` lacks it."""
    excludes_missing = exclude is not None and bool(missing(exclude).any())
    if levels is None:
        made = as_factor(sample, x, drop=True)
        if not excludes_missing and _any_missing(sample, made):
            made = _with_missing_level(made, len(made.levels))
    else:
        made = _with_given_levels(x, levels, excludes_missing=excludes_missing)
    if exclude is not None and exclude is not _NA:
        excluded = {spelt for level in labelled(exclude).present() for spelt in (level, respelt(level))}
        made = made.recoded(tuple(level for level in made.levels if level not in excluded))
    is_ordered = made.kind == "ordered" if ordered is None else flag(ordered, "ordered")
    made = Factor(made.codes, made.levels, "ordered" if is_ordered else "factor")
    return made if labels is None else _relabelled(made, words(labels))


def _with_given_levels(x: Value, levels: Value, *, excludes_missing: bool) -> Factor:
    gaps = missing(levels)
    wanted = tuple(words(levels[~gaps]))
    if len(set(wanted)) < len(wanted):
        raise DataError("a level is given twice")
    made = labelled(x).recoded(wanted)
    if excludes_missing or not gaps.any():
        return made
    with_level = _with_missing_level(made, int(gaps.argmax()))
    is_unlisted = missing(made) & ~missing(x)
    return replace(with_level, codes=np.where(is_unlisted, -1, with_level.codes))


def _any_missing(sample: Sample, made: Factor) -> bool:
    return bool(sample.learn(lambda: bool(missing(made).any()), operator.or_))


def _with_missing_level(made: Factor, place: int) -> Factor:
    name = "<NA>" if "NA" in made.levels else "NA"
    wider = made.recoded((*made.levels[:place], name, *made.levels[place:]))
    return replace(wider, codes=np.where(missing(made), place, wider.codes), contrast=None)


def _relabelled(made: Factor, labels: list[str]) -> Factor:
    count = len(made.levels)
    if len(labels) == 1 and count > 1:
        labels = [f"{labels[0]}{position + 1}" for position in range(count)]
    if len(labels) != count:
        raise DataError(f"there are {len(labels)} labels for {count} levels")
    return with_distinct_levels(replace(made, levels=tuple(labels)))


@function("droplevels")
def without_unused_levels(sample: Sample, x: Value, exclude: Value | None = _NA) -> Factor:
    return factor(sample, x, exclude=exclude)


@function("ordered")
def ordered_factor(
    sample: Sample, x: Value, levels: Value | None = None, labels: Value | None = None, exclude: Value | None = _NA
) -> Factor:
    return factor(sample, x, levels=levels, labels=labels, exclude=exclude, ordered=True)


@function("as.ordered")
def as_ordered(sample: Sample, x: Value) -> Factor:
    if isinstance(x, Factor) and x.kind == "ordered":
        return as_factor(sample, x)
    return factor(sample, x, ordered=True)


@function("addNA")
def add_missing_level(sample: Sample, x: Value, ifany: Value | bool = False) -> Factor:
    made = unchanged_factor(sample, x)
    if flag(ifany, "ifany") and not _any_missing(sample, made):
        return made
    return _with_missing_level(made, len(made.levels))


@function("relevel")
def relevel(sample: Sample, x: Value, ref: Value) -> Factor:
    made = as_factor(sample, x)
    if made.kind == "ordered":
        raise DataError("an ordered factor has no reference level. Write relevel(factor(x, ordered = FALSE), ...)")
    first = word(ref, "ref") if has_words(ref) else made.levels[whole_number(ref, "ref", 1, len(made.levels)) - 1]
    if first not in made.levels:
        raise DataError(f"{first!r} is not one of the levels {listed(made.levels, 8)}")
    others = [level for level in made.levels if level != first]
    return Factor(made.codes, made.levels, "factor").recoded((first, *others))


@function("interaction")
def interaction(
    sample: Sample, *values: Value, drop: Value | bool = False, sep: Value | str = ".", lex_order: Value | bool = False
) -> Factor:
    common_length(values)
    factors = [unchanged_factor(sample, value) for value in values]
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


@function("as.numeric", "as.double")
def as_numeric(sample: Sample, x: Value) -> Array:
    if not isinstance(x, Factor) or x.kind == "logical":
        return numbers(x)
    if x.kind == "text":
        read = pd.to_numeric(pd.Series(x.levels, dtype=object).str.strip(), errors="coerce")
        is_no_number = x.per_row(read.isna().to_numpy(float), 0.0) > 0
        return undefined_where(is_no_number, x.per_row(read.to_numpy(float), np.nan))
    made = as_factor(sample, x)
    return made.per_row(np.arange(1.0, len(made.levels) + 1), np.nan)


@function("as.integer")
def as_integer(sample: Sample, x: Value) -> Value:
    """Of 64 bits, where R's have 32."""
    if exact_integers(x) is not None:
        return x
    whole = np.trunc(as_numeric(sample, x))
    absent = ~(np.abs(whole) < 2.0**63)
    return integers(np.where(absent, 0, whole).astype(np.int64), absent)


@function("unclass")
def without_class(sample: Sample, x: Value) -> Value:
    """The codes of a factor, and the days of dates."""
    is_plain = isinstance(x, Matrix) or (isinstance(x, Factor) and x.kind in ("text", "logical"))
    return x if is_plain or exact_integers(x) is not None else as_numeric(sample, x)


@function("as.matrix")
def as_matrix(sample: Sample, x: Value) -> Value:
    return as_columns(x)


@function("levels", summary=True)
def levels_of(sample: Sample, x: Value) -> Value:
    levels = as_factor(sample, x).levels
    return Factor(np.arange(len(levels)), levels, "text")


@function("nlevels", summary=True)
def level_count(sample: Sample, x: Value) -> Value:
    return np.array([float(len(as_factor(sample, x).levels))])
