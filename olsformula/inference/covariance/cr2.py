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
from olsformula.design.frame import ModelFrame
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
    RebasedSatterthwaite,
    moment_polynomials,
    unit_directions,
)
from olsformula.inference.covariance.sandwich import Sandwich
from olsformula.language.sample import Extent
from olsformula.models.capabilities import WithLeverages
from olsformula.models.covariance import Satterthwaite

_CLUSTERS_AT_ONCE = 1000
_ZERO_EIGENVALUE = 1e-12
_CANCELLING = 100  # the ratio of a part to its sum beyond which their squares lose too many digits


class _Clusters(NamedTuple):
    """Clusters of one size, stacked along the first axis."""

    a: Array
    b: Array
    adjusted: Array  # B^(-1/2) b

    def only(self, chosen: Array | slice) -> _Clusters:
        return _Clusters(*(part[chosen] for part in self))


def bias_reduced(clustering: Clustering, model: WithLeverages) -> Sandwich:
    frame = model.data.whole("CR2").without_zero_weights()
    if len(clustering.directions) > 1:
        raise ModelError("CR2 takes clusters in one direction only")
    if frame.size * model.rank > limits.BASIS_CELLS / 4:
        raise ModelError(f"CR2 is limited to {limits.BASIS_CELLS // 4:,} rows times coefficients. Use the default type")
    codes = clustering.groups(model, frame, Extent.ALL)[0].codes
    basis, weighted, residuals = _rows_in_basis(model, frame)
    moment = weighted.T @ weighted
    spanning = [basis] if weighted is basis else [basis, weighted]
    stacks, scores = [], []
    for rows in _rows_by_cluster_size(codes):
        columns = np.concatenate([*(each[rows] for each in spanning), residuals[rows, np.newaxis]], axis=2)
        coordinates = np.asarray(np.linalg.qr(columns, mode="r"))  # of U, WU and the residuals, in the basis O
        stack = _adjusted(coordinates[..., : model.rank], coordinates[..., -1 - model.rank : -1], moment)
        stacks.append(stack)
        scores.append(np.einsum("grp,gr->gp", stack.adjusted, coordinates[..., -1]))
    totals = np.vstack(scores)
    require_two_clusters(len(totals))
    description = cluster_description(clustering, [len(totals)], "CR2 with Satterthwaite df")
    root, df = root_of_totals(totals.T), len(totals) - 1
    if model.df_residual < 1:
        root = np.full_like(root, np.nan)
    return Sandwich(
        root=root,
        noise=noise_of(root, model),
        df=df,
        satterthwaite=_ClusterSatterthwaite(stacks, moment, df),
        label=f"CR2 by {clustering.text}",
        description=description,
    )


def _rows_in_basis(model: WithLeverages, frame: ModelFrame) -> tuple[Array, Array, Array]:
    """U, WU and the residuals. Weights that are inverse variances are taken into the rows, and leave W = I."""
    basis = model.of_frame(lambda _, batch: model.solution.basis(model.scored_block(batch)), frame).T
    residuals = model.of_frame(lambda _, batch: model.residuals(batch, "working"), frame)
    if not (model.data.request.weights or model.weights_are_precisions):
        return basis, basis, residuals
    weights = model.of_frame(lambda _, batch: np.asarray(model.working_weights(batch)), frame)
    if not model.weights_are_precisions:
        return basis, basis * weights[:, np.newaxis], residuals
    whitened = basis * np.sqrt(weights)[:, np.newaxis]
    return whitened, whitened, residuals * np.sqrt(weights)


def _rows_by_cluster_size(codes: Array) -> Iterator[Array]:
    """For each size that occurs, a matrix with the positions of one such cluster in each row."""
    order, sizes = codes.argsort(kind="stable"), np.bincount(codes)
    starts = sizes.cumsum() - sizes
    for size in np.unique(sizes[sizes > 0]):
        yield order[starts[sizes == size][:, np.newaxis] + np.arange(size)]


def _adjusted(a: Array, b: Array, moment: Array) -> _Clusters:
    """B = I - a b' - b a' + a M a', with M = U'W'WU. Where it is singular, its pseudo-inverse has the root."""
    mixed = a @ b.swapaxes(1, 2)
    blocks = np.eye(a.shape[1]) - mixed - mixed.swapaxes(1, 2) + a @ moment @ a.swapaxes(1, 2)
    values, vectors = np.linalg.eigh(blocks)
    inverse_roots = np.where(values > _ZERO_EIGENVALUE, values, np.inf) ** -0.5
    return _Clusters(a, b, vectors * inverse_roots[:, np.newaxis] @ (vectors.swapaxes(1, 2) @ b))


@dataclass(frozen=True)
class _ClusterSatterthwaite:
    stacks: list[_Clusters]
    moment: Array
    joint_df: float

    def of_each(self, in_basis: Array) -> Array:
        return _satterthwaite(self.stacks, self.moment, in_basis)

    def of_joint_test(self, in_basis: Array) -> float:
        return float(self.of_each(in_basis)[0]) if len(in_basis) == 1 else self.joint_df

    def without_rows(self, coefficients: Array) -> Satterthwaite:
        coefficient_df = self.of_each(coefficients)
        if len(self.moment) > MOST_COEFFICIENTS:
            return PolynomialSatterthwaite(coefficients, coefficient_df, self.joint_df, mean=None, variance=None)
        # The variance of a combination c is c'Mc, which a root of M turns into the squared length of c.
        variances, axes = np.linalg.eigh(self.moment)
        deviations = np.sqrt(np.maximum(variances, np.finfo(float).eps * variances.max(initial=0.0)))
        root = axes * deviations
        stacks = [stack._replace(adjusted=stack.adjusted @ (axes / deviations)) for stack in self.stacks]
        mean, variance = _polynomials(stacks, self.moment)
        polynomials = PolynomialSatterthwaite(coefficients @ root, coefficient_df, self.joint_df, mean, variance)
        return RebasedSatterthwaite(root, polynomials)


def _polynomials(stacks: list[_Clusters], moment: Array) -> tuple[Array, Array]:
    """The stacks are adjusted for combinations whose variance is their squared length."""
    cancelling, others = [], []
    for stack in stacks:
        cancels = np.sum(stack.adjusted**2, axis=(1, 2)) > _CANCELLING
        cancelling.append(_linear_maps(stack.only(cancels), moment))
        rest = stack.only(~cancels)
        for start in range(0, len(rest.a), _CLUSTERS_AT_ONCE):
            others.append(rest.only(slice(start, start + _CLUSTERS_AT_ONCE)))
    all_cancelling = ClusterMaps(*map(np.concatenate, zip(*cancelling)))
    return moment_polynomials(all_cancelling, (_linear_maps(clusters, moment) for clusters in others))


def _linear_maps(clusters: _Clusters, moment: Array) -> ClusterMaps:
    a, b, adjusted = clusters
    alpha, beta = a.swapaxes(1, 2) @ adjusted, b.swapaxes(1, 2) @ adjusted
    return ClusterMaps(
        own=adjusted.swapaxes(1, 2) @ adjusted,
        left=np.concatenate([beta, alpha], axis=1),
        right=np.concatenate([-alpha, moment @ alpha - beta], axis=1),
    )


def _satterthwaite(stacks: list[_Clusters], moment: Array, contrasts: Array) -> Array:
    """The variance estimate is a quadratic form in the errors, with matrix P = diag(own) + L R'. Match two moments."""
    degrees = np.empty(len(contrasts))
    for position, contrast in enumerate(unit_directions(contrasts)):
        directions = [each.adjusted @ contrast for each in stacks]
        own = np.concatenate([np.einsum("gr,gr->g", d, d) for d in directions])
        alpha = np.vstack([np.einsum("grp,gr->gp", each.a, d) for each, d in zip(stacks, directions)])
        beta = np.vstack([np.einsum("grp,gr->gp", each.b, d) for each, d in zip(stacks, directions)])
        left, right = np.hstack([beta, alpha]), np.hstack([-alpha, alpha @ moment - beta])
        diagonal = own + np.einsum("gp,gp->g", left, right)
        cancels = own > _CANCELLING * np.abs(diagonal).sum()
        squares = diagonal @ diagonal + _off_diagonal_squares(left, right, cancels=cancels)
        degrees[position] = diagonal.sum() ** 2 / squares if squares > 0 else np.nan
    return degrees


def _off_diagonal_squares(left: Array, right: Array, *, cancels: Array) -> float:
    """Of the symmetric L R', without forming all of it where there are many clusters.

    A cluster with a leverage near 1 has a huge diagonal entry, whose square would swamp the sum. So the rows of the
    clusters that `cancels` marks are formed, and that entry is left out.
    """
    is_formed = cancels | (len(left) < left.shape[1])
    formed = left[is_formed] @ right.T
    formed[np.arange(len(formed)), np.flatnonzero(is_formed)] = 0.0
    squares = np.sum(formed**2) + np.sum(formed[:, ~is_formed] ** 2)
    if is_formed.all():
        return float(squares)
    left, right = left[~is_formed], right[~is_formed]
    diagonal = np.einsum("gp,gp->g", left, right)
    return float(squares + np.sum((left.T @ left) * (right.T @ right)) - diagonal @ diagonal)
