"""Covariances that are estimated from the scores, and do not lean on the model's variance.

The estimate solves X'u = 0 for scores u. In the orthonormal basis Q the bread is the identity, so each
estimator is only a meat M: an estimate of the covariance of Q'u. It is held as a root S, with S S' = M.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from olsformula.arrays import Array
from olsformula.models.covariance import Covariance, Root

# Scores add up to zero only as closely as an iteration converged, so a smaller axis may be no axis at all.
_SMALLEST_AXIS = 1e-7


@dataclass(frozen=True, kw_only=True)
class Sandwich(Covariance):
    root: Array

    @property
    def roots(self) -> Sequence[Root]:
        return (self.root,)

    def errors(self, under_each_root: Sequence[Array]) -> Array:
        return under_each_root[0]

    def matrix(self, in_basis: Array) -> Array:
        spread = in_basis @ self.root
        return np.asarray(spread @ spread.T)

    def squared_distance(self, axes: Array, departures: Array) -> float:
        return squared_distance(axes @ self.root, departures)


def squared_distance(root: Array, departures: Array) -> float:
    """d' (S S')^-1 d. NaN if S S' is singular, as with fewer clusters than restrictions."""
    axes, lengths, _ = np.linalg.svd(np.nan_to_num(root), full_matrices=False)
    if len(lengths) < len(departures) or not lengths[-1] > _SMALLEST_AXIS * lengths[0]:
        return math.nan
    return float(np.sum((departures @ axes / lengths) ** 2))
