"""Functions that make factors, change their levels, or turn them into something else."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from olsformula import limits
from olsformula.arrays import Array
from olsformula.errors import DataError, did_you_mean, listed
from olsformula.language.arguments import one_flag, one_integer, one_word
from olsformula.language.collation import collated, merged_order
from olsformula.language.functions.vectors import as_columns, common_length, undefined_where
from olsformula.language.numerals import respelt
from olsformula.language.sample import Extent, Sample
from olsformula.language.table import function
from olsformula.language.values import (
    Factor,
    FactorKind,
    Value,
    exact_integers,
    has_words,
    integers,
    is_categorical,
    is_logical,
    labelled,
    missing,
    numbers,
    spellings,
    with_distinct_levels,
    words,
)

_NA = np.array([np.nan])  # the default of `exclude`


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
def new_factor(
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
        factor = as_factor(sample, x, drop=True)
        if not excludes_missing and _any_missing(sample, factor):
            factor = _with_missing_level(factor, len(factor.levels))
    else:
        factor = _with_given_levels(x, levels, excludes_missing=excludes_missing)
    if exclude is not None and exclude is not _NA:
        excluded = spellings(exclude)
        factor = factor.recoded(tuple(level for level in factor.levels if level not in excluded))
    is_ordered = factor.kind == "ordered" if ordered is None else one_flag(ordered, "ordered")
    factor = Factor(factor.codes, factor.levels, "ordered" if is_ordered else "factor")
    return factor if labels is None else _relabelled(factor, words(labels))


def _with_given_levels(x: Value, levels: Value, *, excludes_missing: bool) -> Factor:
    gaps = missing(levels)
    wanted = tuple(words(levels[~gaps]))
    if len(set(wanted)) < len(wanted):
        raise DataError("a level is given twice")
    factor = labelled(x).recoded(wanted)
    if excludes_missing or not gaps.any():
        return factor
    with_level = _with_missing_level(factor, int(gaps.argmax()))
    is_unlisted = missing(factor) & ~missing(x)
    return replace(with_level, codes=np.where(is_unlisted, -1, with_level.codes))


def _any_missing(sample: Sample, factor: Factor) -> bool:
    return bool(sample.learn(lambda: bool(missing(factor).any()), operator.or_))


def _with_missing_level(factor: Factor, place: int) -> Factor:
    name = "<NA>" if "NA" in factor.levels else "NA"
    wider = factor.recoded((*factor.levels[:place], name, *factor.levels[place:]))
    return replace(wider, codes=np.where(missing(factor), place, wider.codes), contrast=None)


def _relabelled(factor: Factor, labels: list[str]) -> Factor:
    count = len(factor.levels)
    if len(labels) == 1 and count > 1:
        labels = [f"{labels[0]}{position + 1}" for position in range(count)]
    if len(labels) != count:
        raise DataError(f"there are {len(labels)} labels for {count} levels")
    return with_distinct_levels(replace(factor, levels=tuple(labels)))


@function("droplevels")
def without_unused_levels(sample: Sample, x: Value, exclude: Value | None = _NA) -> Factor:
    return new_factor(sample, x, exclude=exclude)


@function("ordered")
def ordered_factor(
    sample: Sample, x: Value, levels: Value | None = None, labels: Value | None = None, exclude: Value | None = _NA
) -> Factor:
    return new_factor(sample, x, levels=levels, labels=labels, exclude=exclude, ordered=True)


@function("as.ordered")
def as_ordered(sample: Sample, x: Value) -> Factor:
    if isinstance(x, Factor) and x.kind == "ordered":
        return as_factor(sample, x)
    return new_factor(sample, x, ordered=True)


@function("addNA")
def add_missing_level(sample: Sample, x: Value, ifany: Value | bool = False) -> Factor:
    factor = unchanged_factor(sample, x)
    if one_flag(ifany, "ifany") and not _any_missing(sample, factor):
        return factor
    return _with_missing_level(factor, len(factor.levels))


@function("relevel")
def relevel(sample: Sample, x: Value, ref: Value) -> Factor:
    factor = as_factor(sample, x)
    if factor.kind == "ordered":
        raise DataError("an ordered factor has no reference level. Write relevel(factor(x, ordered = FALSE), ...)")
    first = (
        one_word(ref, "ref") if has_words(ref) else factor.levels[one_integer(ref, "ref", 1, len(factor.levels)) - 1]
    )
    if first not in factor.levels:
        raise DataError(f"{first!r} is not one of the levels {listed(factor.levels, 8)}")
    others = [level for level in factor.levels if level != first]
    return Factor(factor.codes, factor.levels, "factor").recoded((first, *others))


def crossed_codes(factors: Sequence[Factor]) -> Array:
    """Each row's cell among all combinations of levels, the last factor varying fastest, or -1 if one is missing."""
    codes = factors[0].codes.astype(np.intp)
    for factor in factors[1:]:
        codes = np.where((codes < 0) | (factor.codes < 0), -1, codes * len(factor.levels) + factor.codes)
    return codes


@function("interaction")
def interaction(
    sample: Sample, *values: Value, drop: Value | bool = False, sep: Value | str = ".", lex_order: Value | bool = False
) -> Factor:
    common_length(values)
    factors = [unchanged_factor(sample, value) for value in values]
    sample.check_length(math.prod(len(each.levels) for each in factors))
    if one_flag(lex_order, "lex.order"):
        codes = crossed_codes(factors)
        cells = list(product(*(each.levels for each in factors)))
    else:  # R lets the first factor vary fastest
        codes = crossed_codes(factors[::-1])
        cells = [cell[::-1] for cell in product(*(each.levels for each in factors[::-1]))]
    separator = one_word(sep, "sep")
    levels = tuple(map(separator.join, cells))
    if len(set(levels)) < len(levels):
        raise DataError(f"different cells get the same label, since levels hold {separator!r}. Choose another sep")
    factor = Factor(codes, levels, "factor")
    return as_factor(sample, factor, drop=True) if one_flag(drop, "drop") else factor


@function("as.numeric", "as.double")
def as_numeric(sample: Sample, x: Value) -> Array:
    if not isinstance(x, Factor) or x.kind == "logical":
        return numbers(x)
    if x.kind == "text":
        read = pd.to_numeric(pd.Series(x.levels, dtype=object).str.strip(), errors="coerce")
        is_no_number = x.per_row(read.isna().to_numpy(float), 0.0) > 0
        return undefined_where(is_no_number, x.per_row(read.to_numpy(float), np.nan))
    factor = as_factor(sample, x)
    return factor.per_row(np.arange(1.0, len(factor.levels) + 1), np.nan)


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
    is_floats = isinstance(x, np.ndarray) and exact_integers(x) is None
    return as_numeric(sample, x) if is_categorical(x) or is_floats else x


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
