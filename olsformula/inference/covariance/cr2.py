"""Bell and McCaffrey's CR2, with Satterthwaite's degrees of freedom.

Each cluster's residuals are multiplied by B^(-1/2), where B is that cluster's block of (I - H)(I - H)'.
With U the design in a basis where U'WU = I, B differs from the identity only on the span of the cluster's
rows of U and WU. All is computed in an orthonormal basis O of that span, with a = O'U and b = O'WU, so no
matrix grows with the square of a cluster's size.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from olsformula import limits
from olsformula.arrays import Array
from olsformula.errors import ModelError
from olsformula.inference.covariance.clusters import (
    Clustering,
    cluster_description,
    noise_of,
    require_two_clusters,
    root_of_totals,
)
from olsformula.inference.covariance.cr2_polynomials import (
    MOST_COEFFICIENTS,
    ClusterMaps,
    PolynomialSatterthwaite,
    moment_polynomials,
)
from olsformula.inference.covariance.sandwich import Sandwich
from olsformula.language.sample import Extent
from olsformula.models.capabilities import WithLeverages

_CLUSTERS_AT_ONCE = 1000


class _Clusters(NamedTuple):
    """Clusters of one size, stacked along the first axis."""

    a: Array
    b: Array
    adjusted: Array  # B^(-1/2) b


def bias_reduced(clustering: Clustering, model: WithLeverages) -> Sandwich:
    frame = model.data.whole("CR2").without_zero_weights()
    if len(clustering.directions) > 1:
        raise ModelError("CR2 takes clusters in one direction only")
    if frame.size * model.rank > limits.BASIS_CELLS / 4:
        raise ModelError(f"CR2 is limited to {limits.BASIS_CELLS // 4:,} rows times coefficients. Use the default type")
    codes = clustering.groups(model, frame, Extent.ALL)[0].codes
    basis = model.of_frame(lambda _, batch: model.solution.basis(batch.block), frame).T
    residuals = model.of_frame(lambda _, batch: model.residuals(batch, "working"), frame)
    weighted = basis
    if model.data.request.weights or model.weights_are_precisions:
        weights = model.of_frame(lambda _, batch: np.asarray(model.working_weights(batch)), frame)
        if model.weights_are_precisions:  # these weights are inverse variances, so the rows are whitened first
            weighted = basis = basis * np.sqrt(weights)[:, np.newaxis]
            residuals *= np.sqrt(weights)
        else:
            weighted = basis * weights[:, np.newaxis]
    moment = weighted.T @ weighted
    order, sizes = codes.argsort(kind="stable"), np.bincount(codes)
    starts = sizes.cumsum() - sizes
    stacks, scores = [], []
    for size in np.unique(sizes[sizes > 0]):
        rows = order[starts[sizes == size][:, np.newaxis] + np.arange(size)]
        spanning = [basis[rows]] if weighted is basis else [basis[rows], weighted[rows]]
        spanned = np.concatenate([*spanning, residuals[rows, np.newaxis]], axis=2)
        small = np.asarray(np.linalg.qr(spanned, mode="r"))
        a, b = small[..., : model.rank], small[..., -1 - model.rank : -1]
        mixed = a @ b.swapaxes(1, 2)
        values, vectors = np.linalg.eigh(
            np.eye(len(a[0])) - mixed - mixed.swapaxes(1, 2) + a @ moment @ a.swapaxes(1, 2)
        )
        inverse_roots = np.where(values > 1e-12, values, np.inf) ** -0.5
        stacks.append(_Clusters(a, b, vectors * inverse_roots[:, np.newaxis] @ (vectors.swapaxes(1, 2) @ b)))
        scores.append(np.einsum("grp,gr->gp", stacks[-1].adjusted, small[..., -1]))
    totals = np.vstack(scores)
    require_two_clusters(len(totals))
    description = cluster_description(clustering, [len(totals)], "CR2 with Satterthwaite df")
    root, df = root_of_totals(totals.T), len(totals) - 1
    return Sandwich(
        root=root,
        noise=noise_of(root, model),
        df=df,
        satterthwaite=_ClusterSatterthwaite(stacks, moment, df),
        label=f"CR2 by {clustering.text}",
        description=description,
    )


@dataclass(frozen=True)
class _ClusterSatterthwaite:
    stacks: list[_Clusters]
    moment: Array
    joint_df: float

    def of_each(self, in_basis: Array) -> Array:
        return _satterthwaite(self.stacks, self.moment, in_basis)

    def of_joint_test(self, in_basis: Array) -> float:
        return float(self.of_each(in_basis)[0]) if len(in_basis) == 1 else self.joint_df

    def without_rows(self, coefficients: Array) -> PolynomialSatterthwaite:
        mean, variance = None, None
        if len(self.moment) <= MOST_COEFFICIENTS:
            mean, variance = moment_polynomials(self._linear_maps())
        return PolynomialSatterthwaite(coefficients, self.of_each(coefficients), self.joint_df, mean, variance)

    def _linear_maps(self) -> Iterator[ClusterMaps]:
        for stack in self.stacks:
            for start in range(0, len(stack.a), _CLUSTERS_AT_ONCE):
                a, b, adjusted = (part[start : start + _CLUSTERS_AT_ONCE] for part in stack)
                alpha, beta = a.swapaxes(1, 2) @ adjusted, b.swapaxes(1, 2) @ adjusted
                yield ClusterMaps(
                    own=adjusted.swapaxes(1, 2) @ adjusted,
                    left=np.concatenate([beta, alpha], axis=1),
                    right=np.concatenate([-alpha, self.moment @ alpha - beta], axis=1),
                )


def _satterthwaite(stacks: list[_Clusters], moment: Array, contrasts: Array) -> Array:
    """The variance estimate is a quadratic form in the errors, with matrix P = diag(own) + L R'. Match two moments."""
    degrees = np.empty(len(contrasts))
    units = np.abs(contrasts).max(axis=1, keepdims=True, initial=1e-300)  # fourth powers would overflow
    for position, contrast in enumerate(contrasts / units):
        directions = [each.adjusted @ contrast for each in stacks]
        own = np.concatenate([np.einsum("gr,gr->g", d, d) for d in directions])
        alpha = np.vstack([np.einsum("grp,gr->gp", each.a, d) for each, d in zip(stacks, directions)])
        beta = np.vstack([np.einsum("grp,gr->gp", each.b, d) for each, d in zip(stacks, directions)])
        left, right = np.hstack([beta, alpha]), np.hstack([-alpha, alpha @ moment - beta])
        diagonal = np.einsum("gp,gp->g", left, right)
        low_rank = (
            np.sum((left @ right.T) ** 2) if len(left) < left.shape[1] else np.sum((left.T @ left) * (right.T @ right))
        )
        squares = own @ own + 2 * own @ diagonal + low_rank
        degrees[position] = (own.sum() + diagonal.sum()) ** 2 / squares if squares > 0 else np.nan
    return degrees
