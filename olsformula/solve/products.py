"""Products and sums of a block's columns. `numbers` always has one row for each column of the data.

BLAS hands a long product to threads of its own, which then spin beside ours, and stall when another program has a
core. So a long, narrow product is cut into a stack of short ones, which NumPy runs in one call on the calling thread.
"""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import scipy

from olsformula.arrays import Array, inner, product_of_columns

# The rows of a matrix, or a list of vectors. None stands for a column of ones.
Columns: TypeAlias = Array | Sequence[Array | None]

_MOST_UNTHREADED_PRODUCTS = 1 << 18  # OpenBLAS's limit
_LEAST_PIECE_ROWS = 256  # a product that needs shorter pieces is wide enough for BLAS's threads to pay
_MOST_PIECE_ROWS = 2048
_FEW_COLUMNS = 6
_LEAST_SPARSE_ROWS = 1 << 14


def _piece_rows(rows: int, products_per_row: int) -> int | None:
    """The rows of each piece, or None if the product is best left whole."""
    if rows * products_per_row <= _MOST_UNTHREADED_PRODUCTS:
        return None
    piece_rows = min(_MOST_UNTHREADED_PRODUCTS // products_per_row, _MOST_PIECE_ROWS)
    return piece_rows if piece_rows >= _LEAST_PIECE_ROWS else None


def _stack_and_rest(numbers: Array, piece_rows: int) -> tuple[Array, Array]:
    """Views of the pieces, and of the rows that are left over."""
    columns, rows = numbers.shape
    pieces = rows // piece_rows
    stack = numbers[:, : pieces * piece_rows].reshape(columns, pieces, piece_rows)
    return stack.transpose(1, 0, 2), numbers[:, pieces * piece_rows :]


def cross_products(first: Array, second: Array) -> Array:
    """`first @ second.T`: the product of each column of one with each of the other."""
    piece_rows = _piece_rows(first.shape[1], len(first) * len(second))
    if piece_rows is None:
        return np.asarray(first @ second.T)
    first_stack, first_rest = _stack_and_rest(first, piece_rows)
    second_stack, second_rest = _stack_and_rest(second, piece_rows)
    of_pieces = first_stack @ second_stack.transpose(0, 2, 1)
    return np.asarray(of_pieces.sum(axis=0) + first_rest @ second_rest.T)


def gram(numbers: Array) -> Array:
    """`numbers @ numbers.T`. A few long columns are quicker one at a time, since BLAS then copies none."""
    columns, rows = numbers.shape
    if not (1 < columns <= _FEW_COLUMNS and rows > _MOST_PIECE_ROWS):
        return cross_products(numbers, numbers)
    products = np.empty((columns, columns))
    for j, column in enumerate(numbers[:-1]):
        products[j, j:] = products[j:, j] = cross_products(numbers[j:], column[np.newaxis])[:, 0]
    products[-1, -1] = inner(numbers[-1], numbers[-1])
    return products


def combined(weights: Array, numbers: Array) -> Array:
    """`weights @ numbers`: a linear combination of the columns, or one for each row of a matrix of weights."""
    rows = numbers.shape[1]
    piece_rows = _piece_rows(rows, weights.size)
    if piece_rows is None:
        return np.asarray(weights @ numbers)
    matrix = np.atleast_2d(weights)
    result = np.empty((len(matrix), rows))
    for part, result_part in zip(_stack_and_rest(numbers, piece_rows), _stack_and_rest(result, piece_rows)):
        np.matmul(matrix, part, out=result_part)
    return result.reshape(*weights.shape[:-1], rows)


def add_by_code(totals: Array | Sequence[Array], codes: Array, columns: Columns, values: Array | None) -> None:
    """Add each column, times `values`, to its own totals, at each row's code."""
    if not len(totals):
        return
    rows, count = len(codes), len(totals[0])
    if rows < max(_LEAST_SPARSE_ROWS, count / 2):  # this takes no longer for there being more totals than rows
        for sums, column in zip(totals, columns):
            terms = product_of_columns(column, values)
            np.add.at(sums, codes, 1.0 if terms is None else terms)
        return
    # A sparse product is as fast, and lets another thread run meanwhile.
    ones = np.ones(rows)
    positions = (codes.astype(np.int32), np.arange(rows, dtype=np.int32))
    dummies = scipy.sparse.coo_array((ones if values is None else values, positions), shape=(count, rows))
    for sums, column in zip(totals, columns):
        sums += dummies @ (ones if column is None else column)
