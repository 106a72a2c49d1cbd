"""Functions that build vectors: `c`, `matrix`, `seq`, `rep` and `gl`."""

import math

import numpy as np

from olsformula.arrays import Array
from olsformula.errors import DataError
from olsformula.language.arguments import one_flag, one_integer, one_number
from olsformula.language.functions.arithmetic import as_logical
from olsformula.language.functions.factors import as_factor
from olsformula.language.functions.time_values import like_times, on_common_clock
from olsformula.language.functions.vectors import cells, flattened, is_na_constant, require_rows_in_order
from olsformula.language.long_integers import joined_with_all_digits
from olsformula.language.sample import Sample
from olsformula.language.table import function
from olsformula.language.times import Dates
from olsformula.language.values import (
    Factor,
    FactorKind,
    Matrix,
    Value,
    all_levels,
    is_categorical,
    labelled,
    numbers,
    with_distinct_levels,
    words,
)

_ROUNDING_SLACK = 1e-10  # a step that ends this close to the end of a sequence still counts


@function("c")
def combine(sample: Sample, *values: Value | None) -> Value:
    if options := {"recursive", "use.names"}.intersection(sample.node.tags):
        raise DataError(f"{min(options)} is not available. Leave it out")
    given = [value for value in values if value is not None]
    if len(given) > 1:
        require_rows_in_order(sample)
    sample.check_length(sum(map(len, given)))
    typed = [value for value, node in zip(values, sample.node.parts) if value is not None and not is_na_constant(node)]
    kinds = {value.kind if isinstance(value, Factor) else "numeric" for value in typed}
    if any(isinstance(value, Dates) for value in given):
        times = on_common_clock(given)
        return like_times(np.concatenate([numbers(each) for each in times]), *times)
    if kinds & {"factor", "ordered"}:
        if not all(map(is_categorical, given)):
            raise DataError("a factor can only be joined to factors. Write as.character() around it")
        return _joined_labels([as_factor(sample, value) for value in given], "factor")
    if "text" in kinds:
        return _joined_labels([labelled(value) for value in given], "text")
    joined = np.concatenate([np.empty(0), *map(cells, given)])
    if kinds == {"logical"}:
        return as_logical(sample, joined)
    return joined_with_all_digits(joined, given)


def _joined_labels(parts: list[Factor], kind: FactorKind) -> Factor:
    levels = all_levels(*(part.levels for part in parts))
    if all(part.kind == "ordered" and tuple(part.levels) == levels for part in parts):
        kind = "ordered"
    position = {level: code for code, level in enumerate(levels)}
    codes = [part.per_row(np.array([position[level] for level in part.levels], dtype=np.intp), -1) for part in parts]
    return Factor(np.concatenate(codes), levels, kind)


@function("matrix")
def matrix(
    sample: Sample, data: Value, nrow: Value | None = None, ncol: Value | None = None, byrow: Value | bool = False
) -> Value:
    require_rows_in_order(sample)
    entries = cells(data)
    columns = 1 if ncol is None else one_integer(ncol, "ncol", 1, len(entries))
    rows = len(entries) // columns if nrow is None else one_integer(nrow, "nrow", 1, len(entries))
    if not rows or len(entries) % rows or (ncol is not None and rows * columns != len(entries)):
        raise DataError(f"{len(entries)} values do not fill such a matrix")
    return Matrix(entries.reshape(rows, -1).T if one_flag(byrow, "byrow") else entries.reshape(-1, rows))


@function("seq")
def sequence(
    sample: Sample,
    from_: Value | None = None,
    to: Value | None = None,
    by: Value | None = None,
    length_out: Value | None = None,
    along_with: Value | None = None,
) -> Array:
    if from_ is not None and all(other is None for other in (to, by, length_out, along_with)):
        require_rows_in_order(sample)
        return stepped(sample, 1, one_number(from_, "from")) if len(from_) == 1 else row_numbers(sample, from_)
    if isinstance(from_, Dates) or isinstance(to, Dates):
        start, end = on_common_clock([from_, to])
        first_day, last_day = (None if time is None else numbers(time) for time in (start, end))
        days = sequence(sample, first_day, last_day, by=by, length_out=length_out, along_with=along_with)
        return like_times(days, start, end)
    first = None if from_ is None else one_number(from_, "from")
    last = None if to is None else one_number(to, "to")
    step = None if by is None else one_number(by, "by")
    if along_with is not None:
        if length_out is not None:
            raise DataError("give length.out or along.with, not both")
        require_rows_in_order(sample)
        return _of_length(len(along_with), first, last, step)
    if length_out is not None:
        return _of_length(sample.check_length(np.ceil(one_number(length_out, "length.out"))), first, last, step)
    return stepped(sample, _or_one(first), _or_one(last), step)


def _or_one(given: float | None) -> float:
    """The default of each of seq's from, to and by."""
    return 1 if given is None else given


def stepped(sample: Sample, first: float, last: float, step: float | None = None) -> Array:
    """From `first` as far as `last`. Without a step it is `first:last`."""
    if first == last:
        return np.array([first], dtype=float)
    if step is None:
        count = sample.check_length(abs(last - first) + 1 + _ROUNDING_SLACK)
        return first + math.copysign(1, last - first) * np.arange(count)
    if step == 0 or (last - first) / step < 0:
        raise DataError("'by' does not lead from the first number to the last")
    steps = first + step * np.arange(sample.check_length((last - first) / step + 1 + _ROUNDING_SLACK), dtype=float)
    return np.clip(steps, min(first, last), max(first, last))  # rounding must not carry it past the end


def _of_length(count: int, first: float | None, last: float | None, step: float | None) -> Array:
    if first is not None and last is not None:
        if step is not None:
            raise DataError("give at most three of from, to, by and the length")
        return np.linspace(first, last, count)
    offsets = np.arange(float(count)) * _or_one(step)
    if last is not None:
        return last - offsets[::-1]
    return offsets + _or_one(first)


@function("seq_len")
def first_numbers(sample: Sample, length_out: Value) -> Value:
    return np.arange(1.0, sample.check_length(one_number(length_out, "length.out")) + 1)


@function("seq_along")
def row_numbers(sample: Sample, along_with: Value) -> Array:
    require_rows_in_order(sample)
    return np.arange(1.0, len(flattened(along_with)) + 1)


@function("rep")
def repeat(
    sample: Sample, x: Value, times: Value | None = None, length_out: Value | None = None, each: Value | int = 1
) -> Value:
    require_rows_in_order(sample)
    x = flattened(x)
    repeats = sample.check_length(one_number(each, "each"))
    sample.check_length(len(x) * repeats)
    chosen = np.arange(len(x)).repeat(repeats)
    if length_out is not None:
        if times is not None:
            raise DataError("give times or length.out, not both")
        if not len(chosen):
            raise DataError("there is nothing to repeat")
        return x[np.resize(chosen, sample.check_length(one_number(length_out, "length.out")))]
    if times is None:
        return x[chosen]
    counts = np.trunc(numbers(times))
    if len(counts) not in (1, len(chosen)) or not (counts >= 0).all():
        raise DataError("times must be one count, or one for each element")
    if len(counts) == 1:
        return x[np.resize(chosen, sample.check_length(len(chosen) * counts[0]))]
    sample.check_length(counts.sum())
    return x[chosen.repeat(counts.astype(np.intp))]


@function("gl")
def generated_levels(
    sample: Sample,
    n: Value,
    k: Value,
    length: Value | None = None,
    labels: Value | None = None,
    ordered: Value | bool = False,
) -> Value:
    sample.refuse_blocks("its value in one row depends on that row's place among all the rows")
    level_count = sample.check_length(one_number(n, "n"))
    run = sample.check_length(one_number(k, "k"))
    if not level_count or not run:
        raise DataError("n and k must be at least 1")
    size = sample.check_length(level_count * run if length is None else one_number(length, "length"))
    levels = [str(level + 1) for level in range(level_count)] if labels is None else words(labels)
    if len(levels) != level_count:
        raise DataError(f"there are {len(levels)} labels for {level_count} levels")
    kind: FactorKind = "ordered" if one_flag(ordered, "ordered") else "factor"
    return with_distinct_levels(Factor(np.arange(size) // run % level_count, tuple(levels), kind))
