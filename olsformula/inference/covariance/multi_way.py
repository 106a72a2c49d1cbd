"""A covariance clustered in several directions, such as V = V_a + V_b - V_ab.

It is a difference, so a combination of the coefficients can get a variance that is not positive. Setting the
negative eigenvalues to zero would change with the predictors' units. So V stays as it is, and only such a
variance or joint test is taken from the one-way covariance that makes it the least significant, as MacKinnon,
Nielsen and Webb propose.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from olsformula.arrays import Array
from olsformula.errors import counted, warn

# A variance this small beside the one-way variances is what rounding leaves of zero.
_NOISE = 1e-9


class MultiWay(NamedTuple):
    """V is the sum of sign * root @ root.T over the parts. The first parts are the one-way covariances."""

    roots: tuple[Array, ...]
    signs: tuple[int, ...]
    directions: int

    def total(self, parts: Sequence[Array]) -> Array:
        """From the variances or covariances under each part, those under V."""
        return np.asarray(sum(sign * part for sign, part in zip(self.signs, parts)))

    def is_not_positive(self, parts: Sequence[Array]) -> Array:
        """From the variances under each part, where that under V cannot be used."""
        return np.asarray(self.total(parts) < _NOISE * self._largest_one_way(parts))

    def variances(self, parts: Sequence[Array]) -> Array:
        """From the variances under each part, those to use."""
        replaced = self.is_not_positive(parts)
        if count := int(np.count_nonzero(replaced)):
            warn(replacement_in_words(counted(count, "estimate")))
        return np.where(replaced, self._largest_one_way(parts), self.total(parts))

    def _largest_one_way(self, parts: Sequence[Array]) -> Array:
        return np.asarray(np.max(parts[: self.directions], axis=0))

    def joint_root(self, combinations: Array) -> Array | None:
        """A root of the covariance under V of these rows, or None if it is not positive definite."""
        spreads = [combinations @ root for root in self.roots]
        # In the axes of the one-way covariances' sum, the eigenvalues do not depend on any units.
        axes, lengths, _ = np.linalg.svd(np.nan_to_num(np.hstack(spreads[: self.directions])), full_matrices=False)
        if len(lengths) < len(combinations) or not lengths[-1] > _NOISE * lengths[0]:
            return None
        scaled = [(axes / lengths).T @ spread for spread in spreads]
        values, vectors = np.linalg.eigh(self.total([each @ each.T for each in scaled]))
        if not values[0] > _NOISE:
            return None
        return np.asarray((axes * lengths) @ (vectors * np.sqrt(values)))


def replacement_in_words(what: str) -> str:
    return f"The multi-way clustered variance of {what} is not positive, so the larger one-way covariance is used."
