"""Matrices over the columns of grouping factors, each held sparse or dense as suits it.

Effect a at level i of a factor has the index a * levels + i.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse
from scipy.linalg import bandwidth, blas, cholesky, lapack

from olsformula.arrays import Array
from olsformula.solve.mixed.one_factor import whitened
from olsformula.solve.mixed.products import congruent

Matrix: TypeAlias = Any  # a dense array or a sparse one, which share their operators

# Past this share of nonzeros, or below this many cells, dense arithmetic is the faster.
_DENSE_SHARE = 0.1
_FEW_CELLS = 10_000
# Blocks up to this size are factorised all at once, and larger ones by a call of LAPACK each.
_SMALL_BLOCK = 8
_CELLS_AT_A_TIME = 500_000


def compact(matrix: Matrix) -> Matrix:
    if isinstance(matrix, np.ndarray):
        return matrix
    if math.prod(matrix.shape) <= max(matrix.nnz / _DENSE_SHARE, _FEW_CELLS):
        return matrix.toarray()
    return matrix.tocsr()


def cross(left: Matrix, right: Matrix) -> Matrix:
    """left' right."""
    return compact(left.T @ right)


def elementwise(left: Matrix, right: Matrix) -> Matrix:
    """The products of matching entries, sparse if either matrix is."""
    return right * left if sparse.issparse(right) else left * right


def inner(left: Matrix, right: Matrix) -> float:
    return float(elementwise(left, right).sum())


def by_effect(matrix: Matrix, width: int) -> list[Matrix]:
    """The rows of each effect."""
    if width == 1:
        return [matrix]
    levels = matrix.shape[0] // width
    return [matrix[a * levels : (a + 1) * levels] for a in range(width)]


def level_diagonal(by_level: Array) -> sparse.csr_array:
    """The matrix with these blocks, given as effects by effects by levels."""
    width, _, levels = by_level.shape
    return _scattered([np.arange(width * levels).reshape(width, levels)], [by_level])


def sums_as_matrix(sums: Array) -> Array:
    """From effects by columns by levels, to a row for each column of the factor."""
    width, columns, levels = sums.shape
    return sums.transpose(0, 2, 1).reshape(width * levels, columns)


def times_root(matrix: Array, root: Array) -> Array:
    """matrix L, where L is `root` at every level."""
    if len(root) == 1:
        return np.asarray(matrix * root[0, 0])
    return np.asarray(root.T @ matrix.reshape(len(matrix), len(root), -1)).reshape(matrix.shape)


def diagonal_blocks(matrix: Matrix, width: int) -> Array:
    """The block of each level, as effects by effects by levels."""
    return _gathered(matrix, np.arange(matrix.shape[0]).reshape(width, -1))


def squares_by_level(matrix: Matrix, half: Matrix, width: int) -> Array:
    """The diagonal blocks of (matrix half')(matrix half')', without holding all of a dense product."""
    if width == 1 and isinstance(matrix, np.ndarray) and _is_dense_triangle(half):  # that halves the work
        product = blas.dtrmm(1.0, half, matrix.T, lower=True)
        return np.asarray(np.einsum("ij,ij->j", product, product)).reshape(1, 1, -1)
    effects = by_effect(matrix, width)
    levels = effects[0].shape[0]
    step = levels
    transposed = half.T
    if not sparse.issparse(half):
        transposed = np.ascontiguousarray(transposed)
        step = max(_CELLS_AT_A_TIME // len(half), 1)
    squares = np.empty((width, width, levels))
    for start in range(0, levels, step):
        some = slice(start, start + step)
        rows = [effect[some] @ transposed for effect in effects]
        for a in range(width):
            for b in range(a + 1):
                squares[a, b, some] = squares[b, a, some] = _row_products(rows[a], rows[b])
    return squares


def _is_dense_triangle(matrix: Matrix) -> bool:
    """Whether it is an array with nothing above its diagonal."""
    return isinstance(matrix, np.ndarray) and bandwidth(matrix)[1] == 0


def _row_products(left: Matrix, right: Matrix) -> Array:
    if sparse.issparse(left):
        return np.asarray((left * right).sum(axis=1))
    return np.asarray(np.einsum("ij,ij->i", left, right))


def half_covariance(squares: Matrix, root: Array, batches: Sequence[Array]) -> tuple[Matrix, float]:
    """H = K^-1 L' and log |K K'|, where K K' = I + L' squares L.

    `squares` is block diagonal. Each batch has the indices of all the blocks of one size, as size by blocks.
    """
    if len(batches) == 1 and batches[0].shape[1] == 1:
        return _half_of_block(squares if isinstance(squares, np.ndarray) else squares.toarray(), root)
    halves, log_determinants = zip(*(_halves(_gathered(squares, batch), root) for batch in batches), strict=True)
    return compact(_scattered(batches, halves)), sum(log_determinants)


def _halves(blocks: Array, root: Array) -> tuple[Array, float]:
    size = len(blocks)
    if size > _SMALL_BLOCK:
        halves, log_determinants = zip(*(_half_of_block(block, root) for block in blocks.T), strict=True)
        return np.stack(halves, axis=-1), sum(log_determinants)
    transposed_root = np.kron(root.T, np.eye(size // len(root)))
    in_every_block = np.broadcast_to(transposed_root[:, :, np.newaxis], blocks.shape)
    return whitened(congruent(transposed_root, blocks), in_every_block)


def _half_of_block(squares: Array, root: Array) -> tuple[Array, float]:
    variance = times_root(times_root(squares, root).T, root)
    variance[np.diag_indices_from(variance)] += 1
    factor = cholesky(variance, lower=True, overwrite_a=True, check_finite=False)
    log_determinant = 2 * float(np.log(factor.diagonal()).sum())
    inverse, _ = lapack.dtrtri(factor, lower=True, overwrite_c=True)
    return times_root(inverse, root.T), log_determinant


def _positions(batch: Array) -> tuple[Array, Array]:
    rows, columns = np.broadcast_arrays(batch[:, np.newaxis], batch)
    return rows.flatten(), columns.flatten()


def _gathered(matrix: Matrix, batch: Array) -> Array:
    return np.asarray(matrix[_positions(batch)]).reshape(len(batch), *batch.shape)


def _scattered(batches: Sequence[Array], blocks: Sequence[Array]) -> sparse.csr_array:
    rows, columns = map(np.concatenate, zip(*map(_positions, batches), strict=True))
    values = np.concatenate([each.ravel() for each in blocks])
    size = sum(batch.size for batch in batches)
    return sparse.csr_array((values, (rows, columns)), shape=(size, size))
