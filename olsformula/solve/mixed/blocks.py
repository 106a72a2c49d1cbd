"""Matrices over the columns of grouping factors.

Effect a at level i of a factor has the index a * levels + i.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.linalg import cholesky, lapack

from olsformula.arrays import Array
from olsformula.solve.mixed.matrices import Matrix, compact, row_products, times
from olsformula.solve.mixed.one_factor import whitened
from olsformula.solve.mixed.products import congruent

# Blocks up to this size are factorised all at once, and larger ones by a call of LAPACK each.
_SMALL_BLOCK = 8
_CELLS_AT_A_TIME = 500_000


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


def times_root(matrix: Matrix, root: Array) -> Matrix:
    """matrix L, where L is `root` at every level."""
    if len(root) == 1:
        return matrix * root[0, 0]
    if isinstance(matrix, np.ndarray):
        return (root.T @ matrix.reshape(len(matrix), len(root), -1)).reshape(matrix.shape)
    return matrix @ level_diagonal(np.repeat(root[:, :, np.newaxis], matrix.shape[1] // len(root), axis=2))


def squares_by_level(matrix: Matrix, half: Matrix, width: int) -> Array:
    """The diagonal blocks of (matrix half')(matrix half')', without holding all of a dense product."""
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
        rows = [times(effect[some], transposed) for effect in effects]
        for a in range(width):
            for b in range(a + 1):
                squares[a, b, some] = squares[b, a, some] = row_products(rows[a], rows[b])
    return squares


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
