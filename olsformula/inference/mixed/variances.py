"""The least deviance of a mixed model when one standard deviation or correlation is held at a value.

A block of random effects has the covariance F F' for a lower triangular F. With the held effects put first, a
standard deviation is F[0, 0], and a correlation r makes the second row of F a multiple of (r, sqrt(1 - r^2)).
The other entries are searched as F = G T, where G is a root of about the estimated covariance, so that T is near
the identity in any units.

The deviance is a function of Psi = F F' / s^2 and s. If D is its gradient in Psi, then its gradient in F is
2 D F / s^2, and holding F in place of Psi takes 2 tr(D Psi) from its derivative by log s.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy

from olsformula.arrays import Array

_OFF_THE_BOUNDARY = 0.05  # the share of the resolution that is added to a starting covariance
_LOG_SIGMA_BOUNDS = (-20, 20)  # about the estimate


class Block(NamedTuple):
    """Effects of one grouping factor that may be correlated."""

    factor: int
    columns: tuple[int, ...]


class Parameter(NamedTuple):
    """The standard deviation of one effect of a block, the correlation of two, or with no block the residuals'."""

    block: Block | None
    effects: tuple[int, ...] = ()

    @property
    def is_correlation(self) -> bool:
        return len(self.effects) == 2


class Surface(NamedTuple):
    """The deviance of a model, and where it is least.

    Attributes:
        at: From each Psi and s, the deviance, its gradient in each Psi, and its derivative by log s.
        covariances: Of each factor's effects, at the estimates.
        resolutions: For each factor, the covariance with which one typical level's own rows measure its effects.
    """

    at: Callable[[list[Array], float], tuple[float, Sequence[Array], float]]
    blocks: Sequence[Block]
    covariances: Sequence[Array]
    resolutions: Sequence[Array]
    sigma: float
    rows: int

    def estimate(self, parameter: Parameter) -> float:
        if parameter.block is None:
            return self.sigma
        covariance = self.covariances[parameter.block.factor]
        deviations = np.sqrt(np.diag(covariance)[list(parameter.effects)])
        if not parameter.is_correlation:
            return float(deviations[0])
        if not deviations.all():
            return 0.0
        return float(np.clip(covariance[parameter.effects] / deviations.prod(), -1, 1))

    def first_step(self, parameter: Parameter) -> float:
        """A distance from the estimate over which the deviance changes noticeably."""
        if parameter.block is None:
            return self.sigma / math.sqrt(self.rows)
        if parameter.is_correlation:
            return 0.2
        (effect,) = parameter.effects
        resolution = math.sqrt(self.resolutions[parameter.block.factor][effect, effect])
        return 0.2 * math.hypot(self.estimate(parameter), resolution)


class HeldVariance:
    """Call it with a value of the parameter. The search is over log s and then the lower triangle of each T."""

    def __init__(self, surface: Surface, held: Parameter) -> None:
        self._surface, self._held = surface, held
        self._orders = [self._order(block) for block in surface.blocks]
        self._start_roots = [self._start_root(block, order) for block, order in zip(surface.blocks, self._orders)]
        self._triangles = [np.tril_indices(len(order)) for order in self._orders]
        sizes = [len(rows) for rows, _ in self._triangles]
        self._block_edges = np.cumsum([1, *sizes])
        identities = [np.eye(len(order))[triangle] for order, triangle in zip(self._orders, self._triangles)]
        self._start = np.concatenate([[0.0], *identities])
        self._bounds: list[tuple[float | None, float | None]] = [(None, None)] * len(self._start)
        self._bounds[0] = _LOG_SIGMA_BOUNDS
        if held.block is not None and held.is_correlation:  # a negative deviation would turn the correlation round
            first = self._block_edges[surface.blocks.index(held.block)]
            self._bounds[first] = self._bounds[first + 2] = (0, None)  # T[0, 0] and T[1, 1]

    def __call__(self, value: float) -> float:
        options: Any = {"ftol": 1e-14, "gtol": 1e-5, "maxiter": 500}
        search = scipy.optimize.minimize(
            self._deviance,
            self._start,
            args=(value,),
            method="L-BFGS-B",
            jac=True,
            bounds=self._bounds,
            options=options,
        )
        return float(search.fun)

    def _order(self, block: Block) -> list[int]:
        first = self._held.effects if block == self._held.block else ()
        return [*first, *(column for column in block.columns if column not in first)]

    def _start_root(self, block: Block, order: list[int]) -> Array:
        """G. It is off the boundary even for a singular fit, since the gradient vanishes there."""
        surface = self._surface
        covariance = surface.covariances[block.factor] + _OFF_THE_BOUNDARY * surface.resolutions[block.factor]
        return np.linalg.cholesky(covariance[np.ix_(order, order)])

    def _deviance(self, searched: Array, value: float) -> tuple[float, Array]:
        surface = self._surface
        sigma = value if self._held.block is None else surface.sigma * math.exp(searched[0])
        roots = [self._covariance_root(position, searched, value) for position in range(len(surface.blocks))]
        relative = [np.zeros_like(each) for each in surface.covariances]
        for block, order, root in zip(surface.blocks, self._orders, roots):
            relative[block.factor][np.ix_(order, order)] = (root / sigma) @ (root / sigma).T
        deviance, gradients, by_log_sigma = surface.at(relative, sigma)
        slopes = [np.zeros(1)]
        if self._held.block is not None:
            trace = sum(np.vdot(gradient, each) for gradient, each in zip(gradients, relative))
            slopes[0] += by_log_sigma - 2 * trace
        for position, (block, order) in enumerate(zip(surface.blocks, self._orders)):
            by_root = 2 * gradients[block.factor][np.ix_(order, order)] @ roots[position] / sigma**2
            slopes.append(self._gradient_in_triangle(position, by_root, value))
        return deviance, np.concatenate(slopes)

    def _covariance_root(self, position: int, searched: Array, value: float) -> Array:
        """F of one block."""
        start_root = self._start_roots[position]
        triangle = np.zeros_like(start_root)
        triangle[self._triangles[position]] = searched[self._block_edges[position] : self._block_edges[position + 1]]
        root: Array = start_root @ triangle
        if self._surface.blocks[position] == self._held.block:
            if self._held.is_correlation:
                root[1, :2] = triangle[1, 1] * _second_row(start_root, value)
            else:
                root[0, 0] = value
        return root

    def _gradient_in_triangle(self, position: int, by_root: Array, value: float) -> Array:
        """The gradient in T of one block, from that in F."""
        start_root = self._start_roots[position]
        direct = np.zeros_like(start_root)
        if self._surface.blocks[position] == self._held.block:
            if self._held.is_correlation:
                direct[1, 1] = by_root[1, :2] @ _second_row(start_root, value)
                by_root[1] = 0
            else:
                by_root[0] = 0
        return np.asarray((start_root.T @ by_root + direct)[self._triangles[position]])


def _second_row(root: Array, correlation: float) -> Array:
    return np.asarray(math.hypot(*root[1, :2]) * np.array([correlation, math.sqrt(1 - correlation**2)]))
