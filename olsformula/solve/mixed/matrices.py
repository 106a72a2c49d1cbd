"""Arithmetic on matrices that are each held sparse or dense, as suits them.

Dense products use SciPy's BLAS, as the factorisations do. NumPy brings its own, and the idle threads of each would
compete with the other's work.
"""

from __future__ import annotations

import math
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse
from scipy.linalg import bandwidth, blas, lapack

from olsformula.arrays import Array

Matrix: TypeAlias = Any  # a dense array or a sparse one, which share their operators

# Past this share of nonzeros, or below this many cells, dense arithmetic is the faster.
_DENSE_SHARE = 0.1
_FEW_CELLS = 10_000
_PAIRS_AT_A_TIME = 200_000
_SAMPLED_ROWS = 16


def compact(matrix: Matrix) -> Matrix:
    """The matrix, held dense or sparse, whichever is the faster."""
    if isinstance(matrix, np.ndarray):
        return matrix
    if math.prod(matrix.shape) <= max(matrix.nnz / _DENSE_SHARE, _FEW_CELLS):
        return matrix.toarray()
    return matrix.tocsr()


def identity(size: int) -> sparse.csr_array:
    return sparse.csr_array(sparse.identity(size))


def times(left: Matrix, right: Matrix) -> Matrix:
    """left right."""
    if not isinstance(left, np.ndarray) and not isinstance(right, np.ndarray):
        return _sparse_product(sparse.csr_array(left), sparse.csr_array(right))
    if sparse.issparse(left) or sparse.issparse(right):
        return left @ right
    # BLAS writes by columns, so it is asked for the transpose, right' left'.
    first, transposes_first = _by_columns(right.T)
    second, transposes_second = _by_columns(left.T)
    return blas.dgemm(1.0, first, second, trans_a=transposes_first, trans_b=transposes_second).T


def cross(left: Matrix, right: Matrix) -> Matrix:
    """left' right. A dense matrix with itself takes half the work, and a triangle with itself a sixth."""
    if left is not right or sparse.issparse(left):
        return times(left.T, right)
    if left.shape[0] == left.shape[1] and bandwidth(left)[1] == 0:
        triangle, _ = lapack.dlauum(left, lower=True)
    else:
        stored, is_transposed = _by_columns(left.T)
        triangle = blas.dsyrk(1.0, stored, trans=is_transposed)
    whole = triangle + triangle.T
    np.fill_diagonal(whole, triangle.diagonal())
    return whole


def row_products(left: Matrix, right: Matrix) -> Array:
    """The inner product of each row with its match."""
    if sparse.issparse(left):
        return np.asarray((left * right).sum(axis=1))
    if sparse.issparse(right):
        return row_products(right, left)
    return np.asarray(np.einsum("ij,ij->i", left, right))


def inner(left: Matrix, right: Matrix) -> float:
    return float(row_products(left, right).sum())


def _by_columns(matrix: Array) -> tuple[Array, bool]:
    """The matrix or its transpose, whichever BLAS can read without a copy, and whether it is the transpose."""
    if matrix.flags.c_contiguous:
        return matrix.T, True
    return matrix, False


def _sparse_product(left: sparse.csr_array, right: sparse.csr_array) -> Matrix:
    """A product that fills is summed in a dense array, which is several times faster than finding its pattern."""
    height, width = left.shape[0], right.shape[1]
    pairs = int(np.diff(right.indptr)[left.indices].sum())
    if pairs < max(_PAIRS_AT_A_TIME, _DENSE_SHARE * height * width):
        return compact(left @ right)
    sample = left[:: math.ceil(height / _SAMPLED_ROWS)] @ right
    if sample.nnz < _DENSE_SHARE * math.prod(sample.shape):
        return compact(left @ right)
    product = np.empty((height, width))
    step = math.ceil(height * _PAIRS_AT_A_TIME / pairs)
    for start in range(0, height, step):
        some = slice(start, start + step)
        _unsummed_product(left[some], right).toarray(out=product[some])
    return product


def _unsummed_product(left: sparse.csr_array, right: sparse.csr_array) -> sparse.csr_array:
    """left right, with an entry for each pair of nonzeros that meet. Entries in one cell stand for their sum."""
    met = right[left.indices]
    met.data *= np.repeat(left.data, np.diff(met.indptr))
    return sparse.csr_array((met.data, met.indices, met.indptr[left.indptr]), shape=(left.shape[0], right.shape[1]))
