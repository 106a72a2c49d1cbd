"""Triangular factors R with R'R = [X y]' W [X y]: by QR of blocks, or by Cholesky of cross-products."""

from functools import lru_cache, reduce

import numpy as np
from scipy.linalg import blas, lapack

from olsformula.arrays import Array
from olsformula.solve.block import Block

_PANEL = 64
_QR_PANEL = 32
_BLOCKED_QR_CELLS = 8000
_MASKED_SIZE = 200  # below which a mask clears the lower triangle faster than np.triu
_LOST_PIVOT = 1e-10  # as a share of the column's sum of squares
_FEW_CELLS = 500
# Norms between this and its reciprocal can be squared, with room to spare.
LARGEST_SQUARABLE = 1e120


@lru_cache(maxsize=16)
def _upper_ones(size: int) -> Array:
    return np.tri(size).T


def triangle_of(matrix: Array) -> Array:
    """The square R of a matrix's QR factorisation."""
    rows, size = matrix.shape
    if not rows:
        return np.zeros((size, size))
    packed: Array
    if rows * size < _BLOCKED_QR_CELLS:
        packed = lapack.dgeqrf(matrix)[0]
    else:
        packed = lapack.dgeqrt(min(rows, size, _QR_PANEL), matrix)[0]
    if rows < size:
        packed = np.vstack([packed, np.zeros((size - rows, size))])
    return packed[:size] * _upper_ones(size) if size < _MASKED_SIZE else np.triu(packed[:size])


def block_triangle(block: Block) -> Array:
    if len(pieces := block.in_pieces()) > 1:
        return reduce(merge_triangles, map(block_triangle, pieces))
    return triangle_of(_weighted_rows(block))


def _weighted_rows(block: Block) -> Array:
    """W^1/2 [X y]."""
    columns = block.dense()
    if block.weights is not None:
        columns = columns * np.sqrt(block.weights)
    return columns.T


def merge_triangles(first: Array, second: Array) -> Array:
    return np.asarray(lapack.dtpqrt(len(first), min(len(first), _QR_PANEL), first, second)[0])


def block_trapezoid(block: Block) -> Array:
    """The factor without its rows of zeros."""
    return np.asarray(np.linalg.qr(_weighted_rows(block), mode="r"))


def merge_trapezoids(first: Array, second: Array) -> Array:
    return np.asarray(np.linalg.qr(np.vstack([first, second]), mode="r"))


def skipping_cholesky(cross: Array) -> Array:
    """Factor from left to right. A column whose pivot is lost in rounding gets a row of zeros."""
    size = len(cross)
    factor = np.zeros((size, size))
    floors = _LOST_PIVOT * cross.diagonal()
    floors[-1] = 0.0  # the response's pivot is the residual norm, however small
    for start in range(0, size, _PANEL):
        stop = min(start + _PANEL, size)
        panel = cross[start:stop, start:] - factor[:start, start:stop].T @ factor[:start, start:]
        for j in range(start, stop):
            row = panel[j - start, j - start :] - factor[start:j, j] @ factor[start:j, j:]
            if row[0] > floors[j]:
                factor[j, j:] = row / row[0] ** 0.5
    return factor


def inverted(triangle: Array) -> Array:
    """By halves, so that large products run on NumPy's threads. Waking SciPy's as well costs more than the inverse."""
    size = len(triangle)
    if size <= _PANEL:
        return lapack.dtrtri(triangle)[0] if size else triangle
    half = size // 2
    inverse = np.zeros((size, size))
    inverse[:half, :half], inverse[half:, half:] = inverted(triangle[:half, :half]), inverted(triangle[half:, half:])
    inverse[:half, half:] = -(inverse[:half, :half] @ triangle[:half, half:]) @ inverse[half:, half:]
    return inverse


def back_substituted(triangle: Array, right: Array) -> Array:
    """The x with `triangle` x = `right`."""
    if not right.size:
        return right
    return blas.dtrsv(triangle, right) if right.ndim == 1 else blas.dtrsm(1.0, triangle, right)


def column_norms(matrix: Array) -> Array:
    """In any units. `hypot` never overflows or underflows, but is slow, so it is kept for where it is needed."""
    if matrix.size <= _FEW_CELLS:
        return np.asarray(np.hypot.reduce(matrix, initial=0.0))
    norms: Array = np.sqrt(np.einsum("i...,i...->...", matrix, matrix))
    is_extreme = ~is_squarable(norms)
    norms[is_extreme] = np.hypot.reduce(matrix[:, is_extreme], initial=0.0)
    return norms


def norm(vector: Array) -> float:
    """The Euclidean norm, without overflow or underflow in the squares."""
    return float(blas.dnrm2(vector)) if len(vector) else 0.0


def is_squarable(norms: Array) -> Array:
    return (norms < LARGEST_SQUARABLE) & (norms > 1 / LARGEST_SQUARABLE)


def squared(norms: Array) -> Array:
    """Infinite or zero where the square is beyond a float."""
    with np.errstate(over="ignore", under="ignore"):
        return norms * norms
