"""One estimate of the coefficients from all strata, with its covariance.

Each effect is estimated in the finest stratum that has information on it, as in an intra-block analysis. The next
coarser stratum is then fitted for the directions that are still open, with slopes of its own for the covariates.
In an orthogonal design this is least squares.

The estimate is linear in the strata's data, which are independent, each with its own variance s_j^2. So in the basis
of `covariance`, M = sum_j s_j^2 K_j K_j'. A combination whose variance has the parts v_j gets Satterthwaite's

    df = (sum_j v_j)^2 / sum_j (v_j^2 / df_j).
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from olsformula.arrays import Array
from olsformula.models.covariance import Covariance
from olsformula.models.model import Model
from olsformula.models.strata.stratum import NEGLIGIBLE_SHARE, independent_columns
from olsformula.solve.triangle import column_norms


def stratum_loadings(model: Model, triangles: Sequence[Array], *, has_grand_mean: bool) -> list[Array]:
    """K_j for each stratum, coarsest first. It turns the last column of the stratum's triangle into effects."""
    factor = model.solution.factor
    still_open = np.eye(model.rank)  # columns that span what the finer strata have not estimated
    loadings: list[Array] = []
    for position in reversed(range(len(triangles))):
        columns = triangles[position][:, :-1]
        in_basis = columns @ factor.centred_inverse
        axes, shares, directions = np.linalg.svd(in_basis @ still_open, full_matrices=False)
        is_informed = shares > NEGLIGIBLE_SHARE
        regressors = axes[:, is_informed]
        is_grand_mean = has_grand_mean and position == 0
        if not is_grand_mean:
            regressors = _with_covariates(regressors, model, columns, still_open)
        fitting = np.linalg.pinv(regressors)[: is_informed.sum()]
        own = still_open @ directions[is_informed].T / shares[is_informed] @ fitting
        # This stratum's data hold what the finer ones estimated too, so that is taken out of its estimate.
        loadings = [own, *(finer - own @ (in_basis @ finer) for finer in loadings)]
        still_open = still_open @ directions[~is_informed].T
    return loadings


def _with_covariates(regressors: Array, model: Model, columns: Array, still_open: Array) -> Array:
    """With the numeric columns that vary in this stratum, though finer ones have settled their slopes."""
    factor = model.solution.factor
    spans = [term.span for term in model.design.terms if term.numeric]
    numeric = [column for span in spans for column in range(span.start, span.stop)]
    inverse = factor.centred_inverse
    settled = [
        column
        for column in np.intersect1d(numeric, factor.kept).astype(int)
        if np.linalg.norm(inverse[column] @ still_open * factor.centred_norms[column]) < NEGLIGIBLE_SHARE
    ]
    candidates = np.hstack([regressors, columns[:, settled] / factor.centred_norms[settled]])
    kept, _ = independent_columns(candidates, np.full(candidates.shape[1], NEGLIGIBLE_SHARE))
    return candidates[:, kept]


@dataclass(frozen=True, eq=False)
class StratumErrors:
    """K_j, s_j and df_j. A stratum without residuals has a deviation of NaN, and so has all that rests on it."""

    loadings: list[Array]
    deviations: Array
    df: Array

    def parts(self, under_each_root: Sequence[Array]) -> Array:
        """Strata by combinations: the roots of the v_j."""
        norms = np.array(under_each_root)
        is_involved = norms > NEGLIGIBLE_SHARE * norms.max(axis=0)
        return np.where(is_involved, norms * self.deviations[:, np.newaxis], 0.0)

    def of_each(self, in_basis: Array) -> Array:
        parts = self.parts([column_norms((in_basis @ loading).T) for loading in self.loadings])
        with np.errstate(invalid="ignore", divide="ignore"):
            shares = (parts / column_norms(parts)) ** 2
            df = 1 / (shares**2 / np.maximum(self.df, 1)[:, np.newaxis]).sum(axis=0)
        return np.asarray(df.round(9))  # so that one stratum's own is a whole number

    def of_joint_test(self, in_basis: Array) -> float:
        return float(self.of_each(in_basis).min())

    def without_rows(self, coefficients: Array) -> Self:
        return self


@dataclass(frozen=True, kw_only=True)
class StratifiedCovariance(Covariance):
    satterthwaite: StratumErrors

    @property
    def roots(self) -> Sequence[Array]:
        return self.satterthwaite.loadings

    def errors(self, under_each_root: Sequence[Array]) -> Array:
        return np.asarray(np.hypot.reduce(self.satterthwaite.parts(under_each_root), axis=0))

    def matrix(self, in_basis: Array) -> Array:
        rotated = [in_basis @ root for root in self.roots]
        norms = [column_norms(rows.T) for rows in rotated]
        total = np.zeros((len(in_basis), len(in_basis)))
        for rows, own, parts in zip(rotated, norms, self.satterthwaite.parts(norms)):
            scaled = rows * (parts / np.where(own > 0, own, 1.0))[:, np.newaxis]
            total += scaled @ scaled.T
        return total

    def squared_distance(self, axes: Array, departures: Array) -> float:
        matrix = self.matrix(axes)
        if not np.isfinite(matrix).all() or np.linalg.matrix_rank(matrix) < len(matrix):
            return math.nan
        return float(departures @ np.linalg.solve(matrix, departures))
