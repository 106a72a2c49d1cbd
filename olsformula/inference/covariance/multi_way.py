"""A covariance clustered in several directions, such as M = M_a + M_b - M_ab.

It is a difference, so a combination of the coefficients can get a variance that is not positive. Setting the
negative eigenvalues to zero would change with the predictors' units. So M stays as it is, and only such a
variance or joint test is taken from the one-way covariance that makes it the least significant, as MacKinnon,
Nielsen and Webb propose.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from olsformula.arrays import Array
from olsformula.errors import counted, warn
from olsformula.inference.covariance.sandwich import squared_distance
from olsformula.models.covariance import Covariance

# A variance this small beside the one-way variances is what rounding leaves of zero.
_NOISE = 1e-9


@dataclass(frozen=True, kw_only=True)
class MultiWay(Covariance):
    """M is the sum of sign * S S' over the `parts` S. The first `directions` of them are the one-way covariances."""

    parts: tuple[Array, ...]
    signs: tuple[int, ...]
    directions: int

    may_be_replaced = True

    @property
    def roots(self) -> Sequence[Array]:
        return self.parts

    def scaled(self, factor: float) -> MultiWay:
        """With every standard error multiplied by `factor`."""
        return replace(self, parts=tuple(part * factor for part in self.parts))

    def errors(self, under_each_root: Sequence[Array]) -> Array:
        one_way, shares = self._shares_of_one_way(under_each_root)
        is_replaced = shares < _NOISE
        if count := int(np.count_nonzero(is_replaced)):
            warn(replacement_in_words(counted(count, "estimate")))
        return np.asarray(one_way * np.sqrt(np.where(is_replaced, 1.0, shares)))

    def is_replaced(self, under_each_root: Sequence[Array]) -> Array:
        return self._shares_of_one_way(under_each_root)[1] < _NOISE

    def matrix(self, in_basis: Array) -> Array:
        spreads = [in_basis @ root for root in self.parts]
        return self._signed_sum([spread @ spread.T for spread in spreads])

    def squared_distance(self, axes: Array, departures: Array) -> float:
        joint = self._joint_root(axes)
        if joint is not None:
            return squared_distance(joint, departures)
        warn(replacement_in_words("the tested coefficients"))
        one_way = [squared_distance(axes @ root, departures) for root in self.parts[: self.directions]]
        return float(np.fmin.reduce(one_way))

    def is_replaced_jointly(self, axes: Array) -> bool:
        return self._joint_root(axes) is None

    def _signed_sum(self, under_each_root: Sequence[Array]) -> Array:
        return np.asarray(sum(sign * part for sign, part in zip(self.signs, under_each_root)))

    def _shares_of_one_way(self, errors: Sequence[Array]) -> tuple[Array, Array]:
        """The largest one-way errors, and the variances under M as shares of their squares."""
        one_way = np.max(errors[: self.directions], axis=0)
        units = np.where(one_way > 0, one_way, np.inf)
        shares = self._signed_sum([(each / units) ** 2 for each in errors])
        return one_way, np.where(one_way == 0, 1.0, shares)

    def _joint_root(self, axes: Array) -> Array | None:
        """A root of A M A', or None if that is not positive definite."""
        spreads = [np.nan_to_num(axes @ root) for root in self.parts]
        # In the principal axes of the one-way covariances' sum, the eigenvalues do not depend on any units.
        principal, lengths, _ = np.linalg.svd(np.hstack(spreads[: self.directions]), full_matrices=False)
        if len(lengths) < len(axes) or not lengths[-1] > _NOISE * lengths[0]:
            return None
        scaled = [(principal / lengths).T @ spread for spread in spreads]
        values, vectors = np.linalg.eigh(self._signed_sum([each @ each.T for each in scaled]))
        if not values[0] > _NOISE:
            return None
        return np.asarray((principal * lengths) @ (vectors * np.sqrt(values)))


def replacement_in_words(what: str) -> str:
    return f"The multi-way clustered variance of {what} is not positive, so the larger one-way covariance is used."
