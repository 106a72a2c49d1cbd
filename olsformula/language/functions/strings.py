"""Functions of text. They work on the distinct values only."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from olsformula import limits
from olsformula.arrays import Array
from olsformula.errors import DataError
from olsformula.language.arguments import one_of, one_word
from olsformula.language.functions.vectors import common_length
from olsformula.language.sample import Sample
from olsformula.language.table import function
from olsformula.language.values import (
    Factor,
    Value,
    labelled,
    logical,
    missing,
    numbers,
    text,
    with_distinct_levels,
    words,
)

_WHITESPACE = " \t\r\n"
_TRIMMERS = {"both": str.strip, "left": str.lstrip, "right": str.rstrip}


@function("as.character")
def as_text(sample: Sample, x: Value) -> Factor:
    factor = labelled(x)
    return Factor(factor.codes, factor.levels, "text")


def _rewritten(x: Value, rewrite: Callable[[str], str]) -> Factor:
    factor = labelled(x)
    return with_distinct_levels(Factor(factor.codes, tuple(map(rewrite, factor.levels)), "text"))


def _combinations(values: Sequence[Value]) -> tuple[Array, list[Value]]:
    """A code for each row's combination of the values, and the values in one row of each combination."""
    length = common_length(values)
    codes = np.zeros(length, dtype=np.intp)
    for each in map(labelled, values):
        codes = pd.factorize(codes * (len(each.levels) + 1) + each.codes + 1)[0]
    rows = np.empty(codes.max(initial=-1) + 1, dtype=np.intp)
    rows[codes] = np.arange(length)
    return codes, [value[rows if len(value) == length else np.zeros_like(rows)] for value in values]


def _any_missing(values: Sequence[Value]) -> Array:
    return np.asarray(np.any([missing(value) for value in values], axis=0))


@function("tolower", "toupper")
def in_one_case(sample: Sample, x: Value) -> Factor:
    convert = str.lower if sample.function_name == "tolower" else str.upper

    def letter_for_letter(level: str) -> str:
        """Python would make two letters of a German sharp s, and R does not."""
        return "".join(convert(letter) if len(convert(letter)) == 1 else letter for letter in level)

    return _rewritten(x, lambda level: convert(level) if level.isascii() else letter_for_letter(level))


@function("trimws")
def trimmed(sample: Sample, x: Value, which: Value | str = "both") -> Factor:
    trim = _TRIMMERS[one_of(which, "which", _TRIMMERS)]
    return _rewritten(x, lambda level: trim(level, _WHITESPACE))


@function("substr")
def part_of_text(sample: Sample, x: Value, start: Value, stop: Value) -> Factor:
    codes, distinct = _combinations([x, start, stop])
    wholes, starts, stops = distinct
    spans = zip(words(wholes), _character_positions(starts), _character_positions(stops))
    parts = tuple(whole[max(first - 1, 0) : last] for whole, first, last in spans)
    codes = np.where(_any_missing(distinct)[codes], -1, codes)
    return with_distinct_levels(Factor(codes, parts, "text"))


def _character_positions(given: Value) -> list[int]:
    positions: list[int] = np.nan_to_num(numbers(given)).clip(0, 2**31).astype(np.int64).tolist()
    return positions


@function("substring")
def rest_of_text(sample: Sample, text: Value, first: Value, last: Value | None = None) -> Factor:
    return part_of_text(sample, text, first, np.array([limits.VECTOR_LENGTH]) if last is None else last)


@function("nchar")
def character_count(sample: Sample, x: Value) -> Value:
    factor = labelled(x)
    return factor.per_row([len(level) for level in factor.levels], np.nan)


def _has_end(x: Value, end: Value, test: Callable[[str, str], bool]) -> Factor:
    codes, distinct = _combinations([x, end])
    wholes, ends = distinct
    holds = np.array([test(whole, part) for whole, part in zip(words(wholes), words(ends))], dtype=bool)
    return logical(holds[codes], _any_missing(distinct)[codes])


@function("startsWith")
def starts_with(sample: Sample, x: Value, prefix: Value) -> Factor:
    return _has_end(x, prefix, str.startswith)


@function("endsWith")
def ends_with(sample: Sample, x: Value, suffix: Value) -> Factor:
    return _has_end(x, suffix, str.endswith)


@function("paste")
def paste(sample: Sample, *values: Value | None, sep: Value | str = " ", collapse: Value | None = None) -> Factor:
    """A missing value is written as NA, and NULL as empty text."""
    if collapse is not None:
        raise DataError("collapse would join all the rows into one text. To join the values of each row, write sep")
    codes, distinct = _combinations([text("") if value is None else value for value in values])
    joined = map(one_word(sep, "sep").join, zip(*map(words, distinct)))
    return with_distinct_levels(Factor(codes, tuple(joined), "text"))


@function("paste0")
def paste_tightly(sample: Sample, *values: Value | None, collapse: Value | None = None) -> Factor:
    return paste(sample, *values, sep="", collapse=collapse)
