"""Coordinates around one Psi, in which the edge of the positive semidefinite matrices is a set of simple bounds.

Turn each block to its principal axes, so that Psi is diagonal with variances d. The coordinates are the changes s_ij
in its lower triangle. The bounds are s_ii >= -d_i, and a step that meets one gives a variance of exactly zero, which
in the caller's columns may be a correlation of 1.

Axes without variance can be turned freely among themselves, and are turned so that the gradient G is diagonal there.
So G is positive semidefinite on them, as a minimum requires, just when no single one of them gains by growing.

While axis i is held at zero, a covariance s_ij takes a variance s_ij^2 / d_j with it to keep Psi semidefinite. That
adds 2 G_ii / d_j to the curvature in s_ij.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from olsformula.arrays import Array
from olsformula.solve import policy
from olsformula.solve.mixed.criterion import Point

Mask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Spectrum:
    """Psi = axes diag(variances) axes'. The variances ascend within each block."""

    variances: Array
    axes: Array

    @classmethod
    def nearest(cls, matrix: Array, blocks: Sequence[slice]) -> Self:
        """The positive semidefinite matrix with these blocks that is nearest to a symmetric one."""
        variances, axes = np.empty(len(matrix)), np.zeros(matrix.shape)
        for block in blocks:
            values, axes[block, block], _ = lapack.dsyev(matrix[block, block])
            values[values < policy.current.zero_variance_share * max(values[-1], 1)] = 0
            variances[block] = values
        return cls(variances, axes)

    @property
    def root(self) -> Array:
        return np.asarray(self.axes * np.sqrt(self.variances))

    @property
    def is_singular(self) -> bool:
        return not self.variances.all()

    @property
    def inflation(self) -> float:
        """The largest variance inflation in I + Psi. The curvature loses twice as many digits as this has."""
        shares = self.axes**2
        totals = 1 + self.variances
        return float(((shares @ totals) * (shares @ (1 / totals))).max())


class Coordinates:
    """The pairs of axes i <= j within each block. So d_i <= d_j."""

    def __init__(self, blocks: Sequence[slice]) -> None:
        self.blocks = blocks
        pairs = [(i, j) for block in blocks for j in range(block.start, block.stop) for i in range(block.start, j + 1)]
        self.minor, self.major = np.array(pairs).T
        self.is_variance = self.minor == self.major
        width = blocks[-1].stop
        self.unit_changes = np.zeros((len(pairs), width, width))
        self.unit_changes[np.arange(len(pairs)), self.minor, self.major] = 1
        self.unit_changes[np.arange(len(pairs)), self.major, self.minor] = 1


class Chart:
    """The criterion around one point.

    Attributes:
        changes: The flattened change in Psi for a unit of each coordinate.
        held: Which axes have no variance, and would not gain by some.
    """

    def __init__(self, coordinates: Coordinates, spectrum: Spectrum, point: Point) -> None:
        self.coordinates = coordinates
        self.spectrum = spectrum
        self.point = point
        axes = self._axes_along_gradient()
        self.changes = (axes @ coordinates.unit_changes @ axes.T).reshape(len(coordinates.minor), -1)
        self.gradient = self.changes @ point.standard_gradient.ravel()
        self.score_forms = point.score_forms(self.changes)
        self._axis_gradients = self.gradient[coordinates.is_variance]
        self.held = (spectrum.variances == 0) & (self._axis_gradients >= 0)

    def _axes_along_gradient(self) -> Array:
        axes = self.spectrum.axes.copy()
        if not self.spectrum.is_singular:
            return axes
        for block in self.coordinates.blocks:
            empty = block.start + np.flatnonzero(self.spectrum.variances[block] == 0)
            if len(empty) > 1:
                _, turn = np.linalg.eigh(axes[:, empty].T @ self.point.standard_gradient @ axes[:, empty])
                axes[:, empty] = axes[:, empty] @ turn
        return axes

    def free(self, held: Mask) -> Mask:
        """Which coordinates can move while these axes are held at zero."""
        major = self.coordinates.major
        joins_empty_axes = (self.spectrum.variances[major] == 0) & ~self.coordinates.is_variance
        return np.asarray(~(held[major] | joins_empty_axes))

    def edge_curvature(self, held: Mask) -> Array:
        """What holding these axes at zero adds to the curvature."""
        minor, major = self.coordinates.minor, self.coordinates.major
        bends = held[minor] & self.free(held)
        added = np.zeros(len(minor))
        added[bends] = 2 * np.maximum(self._axis_gradients[minor[bends]], 0) / self.spectrum.variances[major[bends]]
        return np.diag(added)

    def step(self, curvature: Array) -> Array:
        """Downhill on the quadratic model. An axis whose variance runs out on the way is held, and the rest go on."""
        held = self.held.copy()
        is_variance = self.coordinates.is_variance
        variances = self.spectrum.variances
        step = np.zeros(len(self.gradient))
        while True:
            if held.any() or self.spectrum.is_singular:
                further = self._step_along_edge(curvature, held, step)
            else:
                further = -_solve_downhill(curvature, self.gradient)
            room = np.maximum(variances + step[is_variance], 0)
            loss = -further[is_variance]
            runs_out = loss > room
            if not runs_out.any():
                return np.asarray(step + further)
            shares = room[runs_out] / loss[runs_out]
            step += shares.min() * further
            held[np.flatnonzero(runs_out)[shares.argmin()]] = True

    def _step_along_edge(self, curvature: Array, held: Mask, taken: Array) -> Array:
        free = self.free(held)
        further = np.zeros(len(free))
        if free.any():
            bent = (curvature + self.edge_curvature(held))[free]
            further[free] = -_solve_downhill(bent[:, free], self.gradient[free] + bent @ taken)
        return further

    def moved(self, step: Array) -> Spectrum:
        root = self.point.root
        return Spectrum.nearest(root @ root.T + (step @ self.changes).reshape(root.shape), self.coordinates.blocks)


def _solve_downhill(curvature: Array, gradient: Array) -> Array:
    """curvature^-1 gradient, with any negative curvature taken as positive, and a little given to flat directions."""
    least = policy.current.least_curvature
    factor, solution, has_failed = lapack.dposv(curvature, gradient)
    if not has_failed and (factor.diagonal() ** 2 > least * curvature.diagonal()).all():
        return np.asarray(solution)
    values, directions = principal_curvatures(curvature)
    return np.asarray(directions @ (gradient @ directions / np.maximum(np.abs(values), least)))


def principal_curvatures(curvature: Array) -> tuple[Array, Array]:
    """Values and directions with curvature^-1 = directions diag(1 / values) directions'.

    Each coordinate is first scaled to a curvature of 1, so that a large variance does not pass for a flat direction.
    """
    scales = np.sqrt(np.abs(curvature.diagonal()))
    scales[scales == 0] = 1
    values, directions = np.linalg.eigh(curvature / np.outer(scales, scales))
    return values, directions / scales[:, np.newaxis]
