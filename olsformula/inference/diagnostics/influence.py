"""What leaving out one row would do. All follows from its leverage and residual: nothing is refitted.

For a row x with weight w, weighted residual e and leverage h, in a fit with k coefficients and standard error s:

    standardized residual   r = e / (s sqrt(1 - h))
    without the row         s_(i)^2 = (RSS - e^2 / (1 - h)) / (n - k - 1)
    studentized residual    t = e / (s_(i) sqrt(1 - h))
    Cook's distance         D = r^2 h / (k (1 - h))
    DFBETA                  b - b_(i) = (X'WX)^-1 x sqrt(w) e / (1 - h)
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import scipy

from olsformula.arrays import Array
from olsformula.design.design import Batch
from olsformula.models.capabilities import WithLeverages
from olsformula.models.generalized import GeneralizedModel
from olsformula.threads import unlocked_property


def _one_minus(leverage: Array) -> Array:
    """1 - h, or NaN where the leverage is 1."""
    difference = 1 - leverage
    difference[difference == 0] = np.nan
    return difference


def _sigma_without(model: WithLeverages, residuals: Array, one_minus_h: Array) -> Array:
    df = model.df_residual - 1
    root_rss = model.deviance_root
    own_share = np.where(one_minus_h > 0, (residuals / (root_rss or 1.0)) ** 2 / one_minus_h, 0.0)
    left = np.where(own_share > 1 + 1e-6, np.nan, np.maximum(1 - own_share, 0))  # only rounding counts as 0
    return np.asarray(root_rss * np.sqrt(left / (df if df > 0 else np.nan)))


def studentize(model: WithLeverages, residuals: Array, leverage: Array) -> Array:
    """The studentized residuals of any rows of a least-squares fit."""
    one_minus_h = _one_minus(leverage)
    return np.asarray(residuals / (_sigma_without(model, residuals, one_minus_h) * np.sqrt(one_minus_h)))


class Influence:
    """The measures of one batch. Those of a row with leverage 1 are NaN: without it, the model is another."""

    def __init__(self, model: WithLeverages, batch: Batch) -> None:
        self.model = model
        self.batch = batch
        self.leverage = model.leverages(batch)
        self.one_minus_h = _one_minus(self.leverage)

    @unlocked_property
    def residuals(self) -> Array:
        return self.model.residuals(self.batch, "deviance")

    @unlocked_property
    def pearson(self) -> Array:
        return self.residuals

    @unlocked_property
    def sigma_without(self) -> Array:
        """The residual standard error with the row left out."""
        return _sigma_without(self.model, self.residuals, self.one_minus_h)

    def standardized(self) -> Array:
        return np.asarray(self.residuals / (self.model.dispersion_root * np.sqrt(self.one_minus_h)))

    def standardized_pearson(self) -> Array:
        return np.asarray(self.pearson / (self.model.dispersion_root * np.sqrt(self.one_minus_h)))

    def studentized(self) -> Array:
        return studentize(self.model, self.residuals, self.leverage)

    def cooks_distance(self) -> Array:
        """How far all fitted values move, in units of their variance."""
        return np.asarray(self.standardized_pearson() ** 2 * self.leverage / (self.one_minus_h * self.model.rank))

    def dffits(self) -> Array:
        return np.asarray(self.residuals * np.sqrt(self.leverage) / (self.sigma_without * self.one_minus_h))

    def covratio(self) -> Array:
        model = self.model
        squares = (self.residuals / self.sigma_without) ** 2 / self.one_minus_h
        variance_ratio = model.df_residual / (model.df_residual - 1 + squares)  # s_(i)^2 / s^2
        return np.asarray(variance_ratio**model.rank / self.one_minus_h)

    def _scaled_dfbeta(self) -> Array:
        """Each coefficient's change over its unit error, which takes the predictors' units out."""
        solution, weights = self.model.solution, self.model.working_weights(self.batch)
        deleted_residuals = np.where(self.leverage < 1, self.residuals / self.one_minus_h, 0.0)
        if weights is not None:
            deleted_residuals *= np.sqrt(weights)
        if solution.eliminated is None:
            directions = solution.factor.inverse.T / solution.unit_errors
            changes = self.batch.block.times_matrix(solution.factor.centred_inverse @ directions)
        else:
            changes = solution.eliminated.coefficient_changes(self.batch.block) / solution.unit_errors[:, np.newaxis]
        return np.asarray(changes * deleted_residuals)

    def dfbeta(self) -> Array:
        return np.asarray(self._scaled_dfbeta() * self.model.solution.unit_errors[:, np.newaxis])

    def dfbetas(self) -> Array:
        return np.asarray(self._scaled_dfbeta() / self.sigma_without)

    def measures(self) -> Array:
        """DFBETAS, DFFITS, the covariance ratio, Cook's distance, the leverage, and 1 where any passes R's cut-off."""
        rank, df = self.model.rank, max(self.model.df_residual, 1)
        dfbetas, dffits, covratio, cooks = self.dfbetas(), self.dffits(), self.covratio(), self.cooks_distance()
        is_influential = (
            (np.abs(dfbetas) > 1).any(axis=0)
            | (np.abs(dffits) > 3 * np.sqrt(rank / df))
            | (np.abs(1 - covratio) > 3 * rank / df)
            | (cooks > scipy.special.fdtri(rank, df, 0.5))
            | (self.leverage > 3 * rank / self.model.nobs)
        )
        return np.vstack([dfbetas, dffits, covratio, cooks, self.leverage, is_influential])

    def augmented(self) -> Array:
        """broom's columns."""
        model = self.model
        residuals = model.residuals(self.batch, model.residual_types[0])
        return np.array(
            [
                model.predictor(self.batch),
                residuals,
                self.leverage,
                self.sigma_without,
                self.cooks_distance(),
                self.standardized(),
            ]
        )


class GlmInfluence(Influence):
    """One step of the iteration stands for the refit without the row, as in Williams (1987)."""

    model: GeneralizedModel

    @unlocked_property
    def pearson(self) -> Array:
        return self.model.residuals(self.batch, "pearson")

    def studentized(self) -> Array:
        deviance_change = self.residuals**2 + self.leverage * self.pearson**2 / self.one_minus_h
        change = np.copysign(np.sqrt(deviance_change), self.residuals)
        return np.asarray(change / self.sigma_without if self.model.family.studentizes_by_sigma else change)


def measure(kind: type[Influence], of: Callable[[Influence], Array], model: WithLeverages, batch: Batch) -> Array:
    """One measure of a batch. Its NaNs are meant, so numpy does not warn of them."""
    with np.errstate(all="ignore"):
        return of(kind(model, batch))
