"""Functions that build vectors, and indexing."""

import math
from dataclasses import replace

import numpy as np

from olsformula.arrays import Array
from olsformula.errors import DataError
from olsformula.language.functions.arithmetic import as_logical, cells, is_na_constant
from olsformula.language.functions.factors import as_factor, as_numeric
from olsformula.language.functions.time_values import like_times, on_common_clock
from olsformula.language.long_integers import joined_with_all_digits
from olsformula.language.sample import Sample
from olsformula.language.table import function
from olsformula.language.times import Dates
from olsformula.language.values import (
    Factor,
    FactorKind,
    Matrix,
    Value,
    exact_integers,
    flag,
    has_words,
    integers,
    labelled,
    missing,
    numbers,
    scalar,
    whole_number,
    with_distinct_levels,
    words,
)


def refuse_parts_of_columns(sample: Sample) -> None:
    """For a call that moves values between rows. On constants and summaries it works anywhere."""
    if any(map(sample.varies_by_row, sample.node.parts)):
        sample.needs_other_rows()


@function("c")
def combine(sample: Sample, *values: Value | None) -> Value:
    if options := {"recursive", "use.names"}.intersection(sample.node.tags):
        raise DataError(f"{min(options)} is not available. Leave it out")
    given = [value for value in values if value is not None]
    if len(given) > 1:
        refuse_parts_of_columns(sample)
    sample.check_length(sum(map(len, given)))
    typed = [value for value, node in zip(values, sample.node.parts) if value is not None and not is_na_constant(node)]
    kinds = {value.kind if isinstance(value, Factor) else "numeric" for value in typed}
    if any(isinstance(value, Dates) for value in given):
        times = on_common_clock(given)
        return like_times(np.concatenate([numbers(each) for each in times]), *times)
    if kinds & {"factor", "ordered"}:
        if not all(isinstance(value, Factor) and value.kind in ("factor", "ordered") for value in given):
            raise DataError("a factor can only be joined to factors. Write as.character() around it")
        return _joined_labels([as_factor(sample, value) for value in given], "factor")
    if "text" in kinds:
        return _joined_labels([labelled(value) for value in given], "text")
    joined = np.concatenate([np.empty(0), *map(cells, given)])
    if kinds == {"logical"}:
        return as_logical(sample, joined)
    return joined_with_all_digits(joined, given)


def _joined_labels(parts: list[Factor], kind: FactorKind) -> Factor:
    levels = tuple(dict.fromkeys(level for part in parts for level in part.levels))
    if all(part.kind == "ordered" and tuple(part.levels) == levels for part in parts):
        kind = "ordered"
    position = {level: code for code, level in enumerate(levels)}
    codes = [part.per_row(np.array([position[level] for level in part.levels], dtype=np.intp), -1) for part in parts]
    return Factor(np.concatenate(codes), levels, kind)


@function("matrix")
def matrix(
    sample: Sample, data: Value, nrow: Value | None = None, ncol: Value | None = None, byrow: Value | bool = False
) -> Value:
    refuse_parts_of_columns(sample)
    entries = cells(data)
    columns = 1 if ncol is None else whole_number(ncol, "ncol", 1, len(entries))
    rows = len(entries) // columns if nrow is None else whole_number(nrow, "nrow", 1, len(entries))
    if not rows or len(entries) % rows or (ncol is not None and rows * columns != len(entries)):
        raise DataError(f"{len(entries)} values do not fill such a matrix")
    return Matrix(entries.reshape(rows, -1).T if flag(byrow, "byrow") else entries.reshape(-1, rows))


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
        refuse_parts_of_columns(sample)
        return stepped(sample, 1, scalar(from_, "from")) if len(from_) == 1 else row_numbers(sample, from_)
    if isinstance(from_, Dates) or isinstance(to, Dates):
        start, end = on_common_clock([from_, to])
        days = [None if time is None else numbers(time) for time in (start, end)]
        return like_times(sequence(sample, days[0], days[1], by, length_out, along_with), start, end)
    first = None if from_ is None else scalar(from_, "from")
    last = None if to is None else scalar(to, "to")
    step = None if by is None else scalar(by, "by")
    if along_with is not None:
        if length_out is not None:
            raise DataError("give length.out or along.with, not both")
        refuse_parts_of_columns(sample)
        return _of_length(len(along_with), first, last, step)
    if length_out is not None:
        return _of_length(sample.check_length(np.ceil(scalar(length_out, "length.out"))), first, last, step)
    return stepped(sample, 1 if first is None else first, 1 if last is None else last, step)


def stepped(sample: Sample, first: float, last: float, step: float | None = None) -> Array:
    """From `first` as far as `last`. Without a step it is `first:last`."""
    if first == last:
        return np.array([first], dtype=float)
    if step is None:
        count = sample.check_length(abs(last - first) + 1 + 1e-10)
        return first + math.copysign(1, last - first) * np.arange(count)
    if step == 0 or (last - first) / step < 0:
        raise DataError("'by' does not lead from the first number to the last")
    steps = first + step * np.arange(sample.check_length((last - first) / step + 1 + 1e-10), dtype=float)
    return np.clip(steps, min(first, last), max(first, last))  # rounding must not carry it past the end


def _of_length(count: int, first: float | None, last: float | None, step: float | None) -> Array:
    if first is not None and last is not None:
        if step is not None:
            raise DataError("give at most three of from, to, by and the length")
        return np.linspace(first, last, count)
    offsets = np.arange(float(count)) * (1 if step is None else step)
    if last is not None:
        return last - offsets[::-1]
    return offsets + (1 if first is None else first)


@function("seq_len")
def first_numbers(sample: Sample, length_out: Value) -> Value:
    return np.arange(1.0, sample.check_length(scalar(length_out, "length.out")) + 1)


@function("seq_along")
def row_numbers(sample: Sample, along_with: Value) -> Array:
    refuse_parts_of_columns(sample)
    return np.arange(1.0, len(_as_vector(along_with)) + 1)


def _as_vector(x: Value) -> Value:
    return cells(x) if isinstance(x, Matrix) else x


@function("rep")
def repeat(
    sample: Sample, x: Value, times: Value | None = None, length_out: Value | None = None, each: Value | int = 1
) -> Value:
    refuse_parts_of_columns(sample)
    x = _as_vector(x)
    repeats = sample.check_length(scalar(each, "each"))
    sample.check_length(len(x) * repeats)
    chosen = np.arange(len(x)).repeat(repeats)
    if length_out is not None:
        if times is not None:
            raise DataError("give times or length.out, not both")
        if not len(chosen):
            raise DataError("there is nothing to repeat")
        return x[np.resize(chosen, sample.check_length(scalar(length_out, "length.out")))]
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
    level_count, run = (sample.check_length(scalar(given, name)) for given, name in ((n, "n"), (k, "k")))
    if not level_count or not run:
        raise DataError("n and k must be at least 1")
    size = sample.check_length(level_count * run if length is None else scalar(length, "length"))
    levels = [str(level + 1) for level in range(level_count)] if labels is None else words(labels)
    if len(levels) != level_count:
        raise DataError(f"there are {len(levels)} labels for {level_count} levels")
    kind: FactorKind = "ordered" if flag(ordered, "ordered") else "factor"
    return with_distinct_levels(Factor(np.arange(size) // run % level_count, tuple(levels), kind))


def taken(x: Value, chosen: Array) -> Value:
    """The elements at positions that count from 0. The position -1 gives a missing value."""
    absent = chosen < 0
    if not absent.any():
        return x[chosen]
    if isinstance(x, Factor):
        return replace(x, codes=np.append(x.codes, -1)[chosen])
    if isinstance(x, Matrix):
        return Matrix(np.where(absent, np.nan, x.columns[:, chosen]), x.names)
    if (exact := exact_integers(x)) is not None and len(exact):
        return integers(exact[chosen], absent | missing(x)[chosen])
    return like_times(np.append(numbers(x), np.nan)[chosen], x)


def subscript(sample: Sample, x: Value, *indices: Value | None) -> Value:
    """`x[rows]` and `x[rows, columns]`. None stands for an index that was left empty."""
    if any(sample.node.tags):
        raise DataError("an index has no name")
    if len(indices) == 2 and isinstance(x, Matrix):
        if indices[1] is not None:
            x = _columns_of(x, indices[1])
    elif len(indices) != 1:
        raise DataError("a vector takes one index, and a matrix two")
    elif isinstance(x, Matrix) and len(x.columns) > 1 and indices[0] is not None:
        refuse_parts_of_columns(sample)
        x = cells(x)
    if indices[0] is not None:
        return _rows_of(sample, x, indices[0])
    if sample.node.parts[1].kind != "empty":
        raise DataError("an index cannot be NULL")
    return x


def _columns_of(x: Matrix, index: Value) -> Value:
    names = x.names or ()
    if not has_words(index):
        chosen = positions(index, len(x.columns)).tolist()
    elif set(words(index)) <= set(names):
        chosen = [names.index(name) for name in words(index)]
    else:
        raise DataError("the matrix has no such column")
    if len(chosen) == 1:
        return np.asarray(x.columns[chosen[0]])
    return Matrix(x.columns[chosen], tuple(names[position] for position in chosen) if names else None)


def _rows_of(sample: Sample, x: Value, index: Value) -> Value:
    is_column, is_index_a_column = map(sample.varies_by_row, sample.node.parts[:2])
    if isinstance(index, Factor) and index.kind == "logical":
        if is_column != is_index_a_column and (is_index_a_column or len(index) > 1):
            sample.needs_other_rows()
        return taken(x, _true_or_missing(index, len(x)))
    if isinstance(index, Factor) and index.kind != "text":
        index = as_numeric(sample, index)
    counted = numbers(index)
    if is_column and not is_index_a_column and len(counted) == 1 and counted[0] >= 1:
        sample.refuse_blocks("it needs all the rows at once")
        return sample.keep(_as_vector(x[positions(counted, len(x))]))
    if is_column or (is_index_a_column and (counted < 1).any()):
        sample.needs_other_rows()
    if (counted < 1).any():
        return x[positions(counted, len(x))]
    present = ~np.isnan(counted)
    chosen = np.full(len(counted), -1)
    chosen[present] = positions(counted[present], len(x))
    return taken(x, chosen)


def _true_or_missing(index: Factor, length: int) -> Array:
    """The positions that a logical index chooses, with -1 wherever it is missing."""
    codes = _one_for_each(index, length)
    chosen = np.flatnonzero(codes)
    return np.where(codes[chosen] < 0, -1, chosen)


def _one_for_each(index: Factor, length: int) -> Array:
    if len(index) not in (1, length):
        raise DataError(f"a logical index has {len(index):,} values for {length:,} rows")
    return np.broadcast_to(index.codes, length)


def positions(index: Value, length: int) -> Array:
    """R's index as positions from 0: logical, counted from 1, or negative to leave out."""
    if isinstance(index, Factor) and index.kind == "logical":
        return np.flatnonzero(_one_for_each(index, length) > 0)
    counted = numbers(index)
    if not (np.abs(counted) <= length).all() or ((counted < 0).any() and (counted > 0).any()):
        raise DataError(f"positions must lie between 1 and {length:,}, or all be negative to leave those rows out")
    chosen = np.abs(counted[np.abs(counted) >= 1]).astype(np.intp) - 1
    return np.delete(np.arange(length), chosen) if (counted < 0).any() else chosen
