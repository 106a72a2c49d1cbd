"""Sandwiches in the eliminated basis of a fit with one large factor, whose roots are sparse in that factor's rows."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import cast

from olsformula.arrays import Array
from olsformula.inference.covariance.multi_way import MultiWay
from olsformula.inference.covariance.sandwich import Sandwich
from olsformula.solve.split_root import SplitRoot


@dataclass(frozen=True, kw_only=True)
class SplitSandwich(Sandwich):
    """`root` is a `SplitRoot`."""

    def matrix(self, in_basis: Array) -> Array:
        return cast(SplitRoot, self.root).covariances(in_basis)

    def squared_distance_from_span(self, effects: Array, free: Array) -> float:
        return cast(SplitRoot, self.root).squared_distance(effects, free, noise=self.noise)


@dataclass(frozen=True, kw_only=True)
class SplitMultiWay(MultiWay):
    """Each of the `parts` is a `SplitRoot`."""

    def matrix(self, in_basis: Array) -> Array:
        return self._signed_sum([cast(SplitRoot, root).covariances(in_basis) for root in self.parts])

    def squared_distance_from_span(self, effects: Array, free: Array) -> float | None:
        """NaN where even the sum of the one-way covariances is singular, as when the factor is a direction."""
        rank = sum(cast(SplitRoot, root).most_rank(0.0) for root in self.parts[: self.directions])
        return math.nan if rank < len(effects) - free.shape[1] else None
