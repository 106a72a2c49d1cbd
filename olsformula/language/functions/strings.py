"""Functions of text. They work on the distinct values only."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from olsformula import limits
from olsformula.language.functions.arithmetic import as_logical, common_length
from olsformula.language.sample import Sample
from olsformula.language.table import function
from olsformula.language.values import Factor, Value, labelled, whole_number, with_distinct_levels, word, words


@function("as.character")
def as_text(sample: Sample, x: Value) -> Factor:
    made = labelled(x)
    return Factor(made.codes, made.levels, "text")


def _rewritten(x: Value, rewrite: Callable[[str], str]) -> Factor:
    made = labelled(x)
    return with_distinct_levels(Factor(made.codes, tuple(map(rewrite, made.levels)), "text"))


@function("tolower", "toupper", "trimws")
def tidied(sample: Sample, x: Value) -> Factor:
    rewrites: dict[str, Callable[[str], str]] = {"tolower": str.lower, "toupper": str.upper, "trimws": str.strip}
    return _rewritten(x, rewrites[sample.function_name])


@function("substr", "substring")
def substring(sample: Sample, x: Value, start: Value, stop: Value | int = limits.FORMULA_LENGTH) -> Factor:
    first, last = (whole_number(end, "a position", 1, limits.FORMULA_LENGTH) for end in (start, stop))
    return _rewritten(x, lambda level: level[first - 1 : last])


@function("nchar")
def character_count(sample: Sample, x: Value) -> Value:
    made = labelled(x)
    return made.per_row([len(level) for level in made.levels], np.nan)


@function("startsWith", "endsWith")
def has_end(sample: Sample, x: Value, prefix: Value) -> Value:
    made, test = labelled(x), str.startswith if sample.function_name == "startsWith" else str.endswith
    return as_logical(sample, made.per_row([test(level, word(prefix, "the prefix")) for level in made.levels], np.nan))


@function("paste")
def paste(sample: Sample, *values: Value, sep: Value | str = " ") -> Factor:
    length = common_length(values)
    parts = [as_text(sample, value) for value in values]
    cells, codes = np.unique([np.broadcast_to(part.codes, length) for part in parts], axis=1, return_inverse=True)
    pieces = [words(replace(part, codes=each)) for part, each in zip(parts, cells)]
    return with_distinct_levels(Factor(codes.ravel(), tuple(map(word(sep, "sep").join, zip(*pieces))), "text"))


@function("paste0")
def paste_tightly(sample: Sample, *values: Value) -> Factor:
    return paste(sample, *values, sep="")
