"""Covariances that are estimated from the scores, and do not lean on the model's variance.

The estimate solves X'u = 0 for scores u. In the orthonormal basis Q the bread is the identity, so each
estimator is only a meat M: an estimate of the covariance of Q'u. It is held as a root S, with S S' = M.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from olsformula.arrays import Array
from olsformula.errors import counted, warn
from olsformula.models.covariance import Covariance, Root

# Scores add up to zero only as closely as an iteration converged, so a smaller axis may be no axis at all.
_SMALLEST_AXIS = 1e-7


@dataclass(frozen=True, kw_only=True)
class Sandwich(Covariance):
    """Where the scores may cancel exactly, `noise` is the standard deviation of an effect that stands for none."""

    root: Array
    noise: float = 0.0

    @property
    def roots(self) -> Sequence[Root]:
        return (self.root, None) if self.noise else (self.root,)

    def scaled(self, factor: float) -> Sandwich:
        """With every standard error multiplied by `factor`."""
        return replace(self, root=self.root * factor)

    def errors(self, under_each_root: Sequence[Array]) -> Array:
        errors = under_each_root[0]
        if not self.noise:
            return errors
        is_noise = errors < self.noise * under_each_root[1]
        if count := int(np.count_nonzero(is_noise)):
            warn(
                f"the scores of {counted(count, 'estimate')} cancel within every cluster, so the clustered error is "
                "NaN. An effect that belongs to single clusters cannot be tested with those clusters."
            )
        return np.where(is_noise, np.nan, errors)

    def matrix(self, in_basis: Array) -> Array:
        spread = in_basis @ self.root
        return np.asarray(spread @ spread.T)

    def squared_distance(self, axes: Array, departures: Array) -> float:
        return squared_distance(axes @ self.root, departures, noise=self.noise)


def squared_distance(root: Array, departures: Array, *, noise: float = 0.0) -> float:
    """d' (S S')^-1 d. NaN if S S' is singular, as with fewer clusters than restrictions."""
    axes, lengths, _ = np.linalg.svd(np.nan_to_num(root), full_matrices=False)
    if len(lengths) < len(departures) or not lengths[-1] > max(noise, _SMALLEST_AXIS * lengths[0]):
        return math.nan
    return float(np.sum((departures @ axes / lengths) ** 2))
