"""CR2's degrees of freedom without the clusters, for a saved fit.

The variance estimate of a combination c is a quadratic form in the errors, with the matrix P = diag(o) + L R'.
For cluster g, o_g = c' O_g c, and the rows of L and R are L_g c and R_g c. Satterthwaite's degrees of freedom are
tr(P)^2 / tr(P P), where tr(P) is a polynomial of degree 2 in c and tr(P P) is one of degree 4. Their coefficients
are sums over the clusters, so their number does not grow with the data.

A polynomial loses digits in two ways. A cluster with a leverage near 1 has a huge o_g that its part of L R' all but
cancels, so that is done before any squaring. And sampling weights make tr(P) far larger for some c than for others,
so c is taken in coordinates in which all have the same variance.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
import scipy

from olsformula.arrays import Array
from olsformula.design.absent import AbsentRowsError
from olsformula.models.covariance import Satterthwaite

MOST_COEFFICIENTS = 30  # the polynomial of degree 4 then has 40,920 terms
_ROUNDING = 1e-13
_COMBINATIONS_AT_ONCE = 2000


class ClusterMaps(NamedTuple):
    """O_g, L_g and R_g, with clusters along the first axis."""

    own: Array
    left: Array
    right: Array


def moment_polynomials(cancelling: ClusterMaps, others: Iterable[ClusterMaps]) -> tuple[Array, Array]:
    """The matrix of tr(P), and the coefficients of c_i c_j c_k c_l in tr(P P) for i <= j <= k <= l.

    The rows of P that belong to the `cancelling` clusters are formed. Among the others, the sum of the squares of
    L R' comes from L'L and R'R, with no pass over the pairs.
    """
    mean, squares = _of_cancelling(cancelling)
    shape = cancelling.left.shape[1:]
    left_squares, right_squares = np.zeros((2, *shape, *shape))
    for own, left, right in others:
        low_rank = left.swapaxes(1, 2) @ right
        mean += (own + low_rank).sum(axis=0)
        squares += _sum_of_squares(own + low_rank) - _sum_of_squares(low_rank)
        for formed in cancelling.left:
            squares += 2 * _sum_of_squares(formed.T @ right)  # P is symmetric
        left_squares += _sum_of_squares(left)
        right_squares += _sum_of_squares(right)
    squares += np.tensordot(left_squares, right_squares, axes=([0, 2], [0, 2]))
    sorted_indices = np.sort(np.indices(squares.shape).reshape(4, -1), axis=0)
    _, monomials = np.unique(np.ravel_multi_index(tuple(sorted_indices), squares.shape), return_inverse=True)
    return mean, np.bincount(monomials, squares.ravel())


def _of_cancelling(clusters: ClusterMaps) -> tuple[Array, Array]:
    """tr(P) and tr(P P) among these clusters alone, as tensors with two and four axes."""
    size = clusters.own.shape[1]
    mean, squares = np.zeros((size, size)), np.zeros((size, size, size, size))
    for cluster, left in enumerate(clusters.left):
        row = left.T @ clusters.right
        row[cluster] += clusters.own[cluster]
        mean += row[cluster]
        squares += _sum_of_squares(row)
    return mean, squares


def _sum_of_squares(matrices: Array) -> Array:
    """The sum of each matrix's outer product with itself."""
    return np.tensordot(matrices, matrices, axes=(0, 0))


@dataclass(frozen=True)
class RebasedSatterthwaite:
    """`rebased` takes each combination in other coordinates: as its row in the basis times `change_of_basis`."""

    change_of_basis: Array
    rebased: Satterthwaite

    def of_each(self, in_basis: Array) -> Array:
        return self.rebased.of_each(in_basis @ self.change_of_basis)

    def of_joint_test(self, in_basis: Array) -> float:
        return self.rebased.of_joint_test(in_basis @ self.change_of_basis)

    def without_rows(self, coefficients: Array) -> RebasedSatterthwaite:
        return self


@dataclass(frozen=True)
class PolynomialSatterthwaite:
    """The coefficients' own degrees of freedom are listed. A wide model has no polynomials for other combinations."""

    coefficients: Array  # in the basis
    coefficient_df: Array
    joint_df: float
    mean: Array | None
    variance: Array | None

    def of_each(self, in_basis: Array) -> Array:
        directions = unit_directions(in_basis)
        distances = scipy.spatial.distance.cdist(directions, unit_directions(self.coefficients), "chebyshev")
        degrees: Array = self.coefficient_df[distances.argmin(axis=1)]
        others = np.flatnonzero(~(distances.min(axis=1) < _ROUNDING) | np.isnan(directions).any(axis=1))
        for start in range(0, len(others), _COMBINATIONS_AT_ONCE):
            chosen = others[start : start + _COMBINATIONS_AT_ONCE]
            degrees[chosen] = self._from_polynomials(directions[chosen])
        return degrees

    def of_joint_test(self, in_basis: Array) -> float:
        return float(self.of_each(in_basis)[0]) if len(in_basis) == 1 else self.joint_df

    def without_rows(self, coefficients: Array) -> PolynomialSatterthwaite:
        return self

    def _from_polynomials(self, directions: Array) -> Array:
        if self.mean is None:
            raise AbsentRowsError(
                f"with more than {MOST_COEFFICIENTS} coefficients, CR2's degrees of freedom for a combination need "
                "the rows of the data, which a saved fit does not hold. Refit with update(data=...)"
            )
        first, second = np.triu_indices(len(self.mean))
        pairs = directions[:, first] * directions[:, second]
        means = np.sum(directions @ self.mean * directions, axis=1)
        variances = np.sum(pairs @ self._variance_by_pairs * pairs, axis=1)
        return np.asarray(means**2 / np.where(variances > 0, variances, np.nan))

    @cached_property
    def _variance_by_pairs(self) -> Array:
        """tr(P P) as a quadratic form in the products c_i c_j with i <= j."""
        size = len(self.coefficients)
        count = size * (size + 1) // 2
        position = np.zeros((size, size), dtype=np.intp)
        position[np.triu_indices(size)] = np.arange(count)
        monomials = np.array(list(combinations_with_replacement(range(size), 4))).T
        matrix = np.zeros((count, count))
        matrix[position[monomials[0], monomials[1]], position[monomials[2], monomials[3]]] = self.variance
        return matrix


def unit_directions(rows: Array) -> Array:
    """Each row over its largest entry. That leaves its degrees of freedom, and no fourth power can overflow."""
    return np.asarray(rows / np.abs(rows).max(axis=1, keepdims=True, initial=1e-300))
