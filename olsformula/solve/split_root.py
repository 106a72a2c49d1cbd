"""A root S of a covariance S S' in an eliminated basis. Its first L rows T are sparse, and the other m rows V dense.

A row in the basis has one entry a at level l, and narrow coordinates v. With V' = Q R, its variance is

    |a T_l + v V|^2 = |a T_l Q + v R'|^2 + a^2 |T_l (I - Q Q')|^2

so after one product T Q it costs m^2, however many columns S has.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from olsformula.arrays import Array
from olsformula.solve import policy
from olsformula.solve.eliminated_basis import SplitRows
from olsformula.solve.triangle import column_norms

_CANCELLED_SHARE = 1e-4
_SMALLEST_AXIS = 1e-7
_TOLERANCE = 1e-14
_UNSOLVED_SHARE = 1e-8


@dataclass(frozen=True)
class SplitRoot:
    """S is `unit` times the stack of T and V, so that those can be squared in any units."""

    sparse: Any  # T
    narrow: Array  # V
    unit: float

    __array_ufunc__ = None  # so that NumPy leaves `array @ root` to this class

    @staticmethod
    def identity(levels: int, others: int) -> SplitRoot:
        size = levels + others
        return SplitRoot(scipy.sparse.eye_array(levels, size, format="csr"), np.eye(others, size, levels), 1.0)

    def __rmatmul__(self, in_basis: Array) -> Array:
        return self._spread(in_basis) * self.unit

    def _spread(self, in_basis: Array) -> Array:
        levels = self.sparse.shape[0]
        return np.asarray(in_basis[..., :levels] @ self.sparse + in_basis[..., levels:] @ self.narrow)

    def covariances(self, in_basis: Array) -> Array:
        """A S S' A'. S is taken a square at a time, since it may have a column for each of a million clusters."""
        step = max(len(in_basis), policy.current.cached_cells // max(len(in_basis), 1))
        total = np.zeros((len(in_basis), len(in_basis)))
        for start in range(0, self.narrow.shape[1], step):
            span = slice(start, start + step)
            spread = in_basis @ SplitRoot(self.sparse[:, span], self.narrow[:, span], self.unit)
            total += spread @ spread.T
        return total

    def with_row(self, in_basis: Array) -> SplitRoot:
        """The root with one more narrow coordinate, which stands for this dense row."""
        return SplitRoot(self.sparse, np.vstack([self.narrow, self._spread(in_basis)]), self.unit)

    def errors(self, rows: SplitRows) -> Array:
        """The norm of each row times S."""
        along, triangle, beside = self._projection
        projected = triangle @ rows.narrow + along[rows.levels].T * rows.entries
        return np.asarray(np.hypot(column_norms(projected), beside[rows.levels] * rows.entries) * self.unit)

    @cached_property
    def _level_squares(self) -> Array:
        return np.asarray(self.sparse.multiply(self.sparse).sum(axis=1))

    @cached_property
    def _projection(self) -> tuple[Array, Array, Array]:
        """T Q, R, and the norm of each row of T (I - Q Q')."""
        axes, triangle = np.linalg.qr(self.narrow.T)
        along = self.sparse @ axes
        squares = self._level_squares - (along**2).sum(axis=1)
        cancelled = np.flatnonzero(squares < _CANCELLED_SHARE * self._level_squares)
        step = max(policy.current.cached_cells // len(axes), 1)
        for start in range(0, len(cancelled), step):
            levels = cancelled[start : start + step]
            squares[levels] = ((self.sparse[levels].toarray() - along[levels] @ axes.T) ** 2).sum(axis=1)
        return along, triangle, np.sqrt(squares)

    def _row_norms(self, noise: float) -> Array:
        """Zero for a row that is only what rounding leaves."""
        norms = np.append(np.sqrt(self._level_squares), column_norms(self.narrow.T))
        return np.where(norms > max(noise / self.unit, _SMALLEST_AXIS * norms.max()), norms, 0.0)

    def most_rank(self, noise: float) -> int:
        return min(self.narrow.shape[1], int(np.count_nonzero(self._row_norms(noise))))

    def squared_distance(self, effects: Array, free: Array, *, noise: float) -> float:
        """Wald's statistic that the effects' mean lies in the span of a few `free` columns. NaN if it is singular.

        It is the least |x|^2 with S x = effects - free c for some c. With its rows scaled, S is near to an
        orthogonal matrix plus one of low rank, so LSQR takes few steps.
        """
        if self.most_rank(noise) < len(effects) - free.shape[1] or not math.isfinite(self.unit):
            return math.nan
        norms, levels = self._row_norms(noise), self.sparse.shape[0]
        scales = 1 / np.where(norms > 0, norms, norms.max())
        row_scales = np.where(norms > 0, scales, 0.0)
        axes = np.linalg.qr(free * scales[:, np.newaxis])[0]

        def tested(vector: Array) -> Array:
            return np.asarray(vector - axes @ (vector @ axes))

        operator = scipy.sparse.linalg.LinearOperator(  # type: ignore[call-overload]
            (len(effects), self.narrow.shape[1]),
            matvec=lambda x: tested(row_scales * np.append(self.sparse @ x, self.narrow @ x)),
            rmatvec=lambda y: self._spread(row_scales * tested(y)),
            dtype=float,
        )
        target = tested(tested(effects / self.unit * scales))
        found = scipy.sparse.linalg.lsqr(
            operator, target, atol=_TOLERANCE, btol=_TOLERANCE, conlim=1 / _SMALLEST_AXIS, iter_lim=10 * levels + 100
        )[0]
        is_solved = np.linalg.norm(operator @ found - target) <= _UNSOLVED_SHARE * np.linalg.norm(target)
        return float(found @ found) if is_solved else math.nan
