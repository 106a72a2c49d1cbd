"""Triangular factors R with R'R = [X y]' W [X y]: by QR of blocks, or by Cholesky of cross-products."""

from functools import lru_cache, reduce

import numpy as np
from scipy.linalg import lapack

from olsformula.arrays import Array
from olsformula.solve.block import Block

_PANEL = 64
_LOST_PIVOT = 1e-10


@lru_cache(maxsize=16)
def _upper_mask(size: int) -> Array:
    return ~np.tri(size, k=-1, dtype=bool)


def triangle_of(matrix: Array) -> Array:
    """The square factor of a matrix with rows as rows."""
    rows, size = matrix.shape
    if not rows:
        return np.zeros((size, size))
    if rows * size < 10_000:
        packed = lapack.dgeqrf(matrix)[0]
    else:
        packed = lapack.dgeqrt(min(rows, size, 32), matrix)[0]
    if rows < size:
        packed = np.vstack([packed, np.zeros((size - rows, size))])
    return np.where(_upper_mask(size), packed[:size], 0.0) if size < 200 else np.triu(packed[:size])


def block_triangle(block: Block) -> Array:
    triangles = (
        triangle_of((piece.dense() if piece.weights is None else piece.dense() * np.sqrt(piece.weights)).T)
        for piece in block.in_pieces()
    )
    return reduce(merge_triangles, triangles)


def merge_triangles(first: Array, second: Array) -> Array:
    return np.asarray(lapack.dtpqrt(len(first), min(len(first), 32), first, second)[0])


def skipping_cholesky(cross: Array) -> Array:
    """Factor from left to right. A column whose pivot is lost in rounding gets a row of zeros."""
    size = len(cross)
    factor = np.zeros((size, size))
    floors = _LOST_PIVOT * cross.diagonal()
    floors[-1] = 0.0
    for start in range(0, size, _PANEL):
        stop = min(start + _PANEL, size)
        panel = cross[start:stop, start:] - factor[:start, start:stop].T @ factor[:start, start:]
        for j in range(start, stop):
            row = panel[j - start, j - start :] - factor[start:j, j] @ factor[start:j, j:]
            if row[0] > floors[j]:
                factor[j, j:] = row / row[0] ** 0.5
    return factor


def inverted(triangle: Array) -> Array:
    return np.asarray(lapack.dtrtri(triangle)[0]) if len(triangle) else triangle


def back_substituted(triangle: Array, right: Array) -> Array:
    return np.asarray(lapack.dtrtrs(triangle, right)[0]) if len(triangle) and right.size else right


def column_norms(matrix: Array) -> Array:
    return np.asarray(np.sqrt(np.einsum("ij,ij->j", matrix, matrix)))
