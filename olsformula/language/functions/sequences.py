"""Functions that build vectors, and those that depend on the order of the rows."""

from dataclasses import replace

import numpy as np

from olsformula.arrays import Array
from olsformula.errors import DataError
from olsformula.language.functions.arithmetic import as_logical
from olsformula.language.functions.factors import as_factor, factor
from olsformula.language.sample import Sample
from olsformula.language.table import function
from olsformula.language.values import (
    Factor,
    Matrix,
    Value,
    flag,
    has_words,
    is_logical,
    missing,
    numbers,
    scalar,
    text,
    whole_number,
    words,
)


@function("c")
def combine(sample: Sample, *values: Value | None) -> Value:
    given = [value for value in values if value is not None]
    sample.check_length(sum(map(len, given)))
    if any(map(has_words, given)):
        return text(*(word for value in given for word in words(value)))
    joined = np.concatenate([np.empty(0), *(v.columns.ravel() if isinstance(v, Matrix) else numbers(v) for v in given)])
    return as_logical(sample, joined) if given and all(map(is_logical, given)) else joined


@function("matrix", summary=True)
def matrix(
    sample: Sample, data: Value, nrow: Value | None = None, ncol: Value | None = None, byrow: Value | bool = False
) -> Value:
    cells = numbers(data)
    columns = 1 if ncol is None else whole_number(ncol, "ncol", 1, len(cells))
    rows = len(cells) // columns if nrow is None else whole_number(nrow, "nrow", 1, len(cells))
    if not rows or len(cells) % rows or (ncol is not None and rows * columns != len(cells)):
        raise DataError(f"{len(cells)} values do not fill such a matrix")
    return Matrix(cells.reshape(rows, -1).T if flag(byrow, "byrow") else cells.reshape(-1, rows))


@function("seq")
def sequence(
    sample: Sample,
    from_: Value | None = None,
    to: Value | None = None,
    by: Value | None = None,
    length_out: Value | None = None,
) -> Array:
    if from_ is not None and to is None and by is None and length_out is None:
        return row_numbers(sample, from_) if len(from_) != 1 else sequence(sample, None, from_)
    first = 1.0 if from_ is None else scalar(from_, "from")
    if length_out is not None:
        count = sample.check_length(scalar(length_out, "length.out"))
        if to is not None:
            return np.linspace(first, scalar(to, "to"), count)
        return first + np.arange(count) * (1.0 if by is None else scalar(by, "by"))
    last = scalar(to, "to")
    step = (1.0 if last >= first else -1.0) if by is None else scalar(by, "by")
    if step == 0 or (last - first) / step < 0:
        raise DataError("'by' does not lead from the first number to the last")
    return first + step * np.arange(sample.check_length((last - first) / step + 1 + 1e-10))


@function("seq_len")
def first_numbers(sample: Sample, length_out: Value) -> Value:
    return sequence(sample, length_out=length_out)


@function("seq_along", "time")
def row_numbers(sample: Sample, x: Value) -> Array:
    sample.needs_other_rows()
    return np.arange(1.0, len(x) + 1)


@function("rep")
def repeat(
    sample: Sample, x: Value, times: Value | None = None, each: Value | int = 1, length_out: Value | None = None
) -> Value:
    sample.check_length(len(x) * scalar(each, "each"))
    positions = np.arange(len(x)).repeat(int(scalar(each, "each")))
    if length_out is not None:
        return x[np.resize(positions, sample.check_length(scalar(length_out, "length.out")) * (len(positions) > 0))]
    if times is None or len(times) == 1:
        return x[
            np.resize(positions, sample.check_length(len(positions) * (1 if times is None else scalar(times, "times"))))
        ]
    counts = numbers(times)
    if len(counts) != len(positions) or not (counts >= 0).all():
        raise DataError("times must be one count, or one for each element")
    sample.check_length(counts.sum())
    return x[positions.repeat(counts.astype(np.intp))]


@function("gl")
def generated_levels(
    sample: Sample, n: Value, k: Value, length: Value | None = None, labels: Value | None = None
) -> Value:
    return factor(sample, repeat(sample, first_numbers(sample, n), each=k, length_out=length), labels=labels)


@function("rev")
def reverse(sample: Sample, x: Value) -> Value:
    if len(x) == sample.size:
        sample.needs_other_rows()
    return x[::-1]


@function("which")
def which(sample: Sample, x: Value) -> Value:
    sample.needs_other_rows()
    return np.flatnonzero(numbers(x) > 0) + 1.0


@function("diff", "np.diff")
def difference(sample: Sample, x: Value, lag: Value | int = 1, differences: Value | int = 1) -> Value:
    if sample.node.parts[0].head != "range":
        sample.needs_other_rows()
    values = numbers(x)
    gap = whole_number(lag, "lag", 1, max(1, len(values) - 1))
    for _ in range(whole_number(differences, "differences", 1, 100)):
        values = values[gap:] - values[:-gap]
    return values


@function("lag")
def lag(sample: Sample, x: Value, n: Value | int = 1) -> Value:
    """The value `n` rows earlier. R's own `lag` leaves a plain vector as it is; this is dplyr's."""
    sample.needs_other_rows()
    gap = whole_number(n, "n", 0, len(x))
    if isinstance(x, Factor):
        return replace(x, codes=np.concatenate([np.full(gap, -1), x.codes[: len(x) - gap]]))
    return np.concatenate([np.full(gap, np.nan), numbers(x)[: len(x) - gap]])


@function("cumsum", "cumprod", "cummax", "cummin")
def cumulative(sample: Sample, x: Value) -> Value:
    sample.needs_other_rows()
    operations: dict[str, np.ufunc] = {"sum": np.add, "prod": np.multiply, "max": np.maximum, "min": np.minimum}
    return operations[sample.function_name.removeprefix("cum")].accumulate(numbers(x))


@function("rank")
def rank(sample: Sample, x: Value) -> Value:
    """Average ranks among the fitted rows. A missing value stays missing."""
    values = as_factor(sample, x).codes if has_words(x) else numbers(x)
    fitted = sample.remember(lambda: np.sort(values[~missing(x)]))
    return np.where(missing(x), np.nan, (fitted.searchsorted(values) + fitted.searchsorted(values, "right") + 1) / 2)


def subscript(sample: Sample, x: Value, *indices: Value | None) -> Value:
    """`x[rows]` and `x[rows, columns]`. None stands for an index that was left empty."""
    if len(indices) != 1 and not (len(indices) == 2 and isinstance(x, Matrix)):
        raise DataError("a vector takes one index, and a matrix two")
    if isinstance(x, Matrix) and len(indices) == 2 and (columns := indices[1]) is not None:
        names = x.names or ()
        if has_words(columns) and not set(words(columns)) <= set(names):
            raise DataError("the matrix has no such column")
        chosen = [names.index(w) for w in words(columns)] if has_words(columns) else positions(columns, len(x.columns))
        x = Matrix(x.columns[chosen], tuple(names[position] for position in chosen) if names else None)
        x = x.columns[0] if len(chosen) == 1 else x
    if (rows := indices[0]) is None:
        return x
    if is_logical(rows):
        return x[positions(rows, len(x))]
    if len(rows) == 1 and scalar(rows, "the index") > 0:
        whole = x
        return sample.remember(lambda: whole[positions(rows, len(whole))])
    if len(x) == sample.size:
        sample.needs_other_rows()
    return x[positions(rows, len(x))]


def positions(index: Value, length: int) -> Array:
    """R's index as positions from 0: logical, counted from 1, or negative to leave out."""
    if isinstance(index, Factor) and index.kind == "logical":
        if len(index) not in (1, length):
            raise DataError(f"a logical index has {len(index):,} values for {length:,} rows")
        return np.flatnonzero(np.broadcast_to(index.codes, length) > 0)
    counted = numbers(index)
    if not (np.abs(counted) <= length).all() or ((counted < 0).any() and (counted > 0).any()):
        raise DataError(f"positions must lie between 1 and {length:,}, or all be negative to leave those rows out")
    chosen = np.abs(counted[np.abs(counted) >= 1]).astype(np.intp) - 1
    return np.delete(np.arange(length), chosen) if (counted < 0).any() else chosen
