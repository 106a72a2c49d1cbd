"""R's indexing: positions that count from 1, negative positions that leave out, and conditions."""

from dataclasses import replace

import numpy as np

from olsformula.arrays import Array
from olsformula.errors import DataError
from olsformula.language.functions.factors import as_numeric
from olsformula.language.functions.time_values import like_times
from olsformula.language.functions.vectors import cells, flattened, require_rows_in_order
from olsformula.language.sample import Sample
from olsformula.language.values import (
    Factor,
    Matrix,
    Value,
    exact_integers,
    has_words,
    integers,
    is_categorical,
    is_logical,
    missing,
    numbers,
    words,
)


def take_or_missing(x: Value, chosen: Array) -> Value:
    """The elements at positions that count from 0. The position -1 gives a missing value."""
    absent = chosen < 0
    if not absent.any():
        return x[chosen]
    if isinstance(x, Factor):
        return replace(x, codes=np.append(x.codes, [-1])[chosen])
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
        require_rows_in_order(sample)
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
    """`x[index]`. It works on blocks and on new rows only where each row's result comes from that row alone."""
    x_is_a_column, index_is_a_column = map(sample.varies_by_row, sample.node.parts[:2])
    if is_logical(index):
        pairs_rows_with_constants = x_is_a_column != index_is_a_column
        is_all_or_none = not index_is_a_column and len(index) <= 1  # as in x[TRUE]
        if pairs_rows_with_constants and not is_all_or_none:
            sample.needs_other_rows()
        return take_or_missing(x, _true_or_missing(index, len(x)))
    if is_categorical(index):
        index = as_numeric(sample, index)
    counted = numbers(index)
    if x_is_a_column and not index_is_a_column and len(counted) == 1 and counted[0] >= 1:
        # One cell, such as x[1], is kept with the fit as a mean would be.
        sample.refuse_blocks("it needs all the rows at once")
        return sample.keep_as_summary(flattened(x[positions(counted, len(x))]))
    leaves_out = (counted < 1).any()
    if x_is_a_column or (index_is_a_column and leaves_out):
        sample.needs_other_rows()
    if leaves_out:
        return x[positions(counted, len(x))]
    present = ~np.isnan(counted)
    chosen = np.full(len(counted), -1)
    chosen[present] = positions(counted[present], len(x))
    return take_or_missing(x, chosen)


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
    if is_logical(index):
        return np.flatnonzero(_one_for_each(index, length) > 0)
    counted = numbers(index)
    leaves_out = (counted < 0).any()
    if not (np.abs(counted) <= length).all() or (leaves_out and (counted > 0).any()):
        raise DataError(f"positions must lie between 1 and {length:,}, or all be negative to leave those rows out")
    chosen = np.abs(counted[np.abs(counted) >= 1]).astype(np.intp) - 1
    return np.delete(np.arange(length), chosen) if leaves_out else chosen
