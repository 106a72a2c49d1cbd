"""What leaving out one row would do. All follows from its leverage and residual: nothing is refitted."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import numpy as np
import scipy

from olsformula.arrays import Array
from olsformula.design.design import Batch
from olsformula.models.capabilities import WithLeverages
from olsformula.models.generalized import GeneralizedModel


class Influence:
    """The measures of one batch. Those of a row with leverage 1 are NaN: without it, the model is another."""

    def __init__(self, model: WithLeverages, batch: Batch) -> None:
        self.model = model
        self.batch = batch

    @cached_property
    def leverage(self) -> Array:
        return self.model.leverages(self.batch)

    @cached_property
    def room(self) -> Array:
        """1 - h."""
        room = 1 - self.leverage
        room[room == 0] = np.nan
        return room

    @cached_property
    def residuals(self) -> Array:
        return self.model.residuals(self.batch, "deviance")

    @cached_property
    def pearson(self) -> Array:
        return self.residuals

    @cached_property
    def sigma_without(self) -> Array:
        """The residual standard error with the row left out."""
        df = self.model.df_residual - 1
        whole = self.model.deviance_root
        own_share = np.where(self.leverage < 1, (self.residuals / (whole or 1.0)) ** 2 / self.room, 0.0)
        return np.asarray(whole * np.sqrt(np.maximum(1 - own_share, 0) / (df if df > 0 else np.nan)))

    def standardized(self) -> Array:
        return np.asarray(self.residuals / (self.model.dispersion_root * np.sqrt(self.room)))

    def standardized_pearson(self) -> Array:
        return np.asarray(self.pearson / (self.model.dispersion_root * np.sqrt(self.room)))

    def studentized(self) -> Array:
        return np.asarray(self.residuals / (self.sigma_without * np.sqrt(self.room)))

    def cooks_distance(self) -> Array:
        """How far all fitted values move, in units of their variance."""
        return np.asarray(self.standardized_pearson() ** 2 * self.leverage / (self.room * self.model.rank))

    def dffits(self) -> Array:
        return np.asarray(self.residuals * np.sqrt(self.leverage) / (self.sigma_without * self.room))

    def covratio(self) -> Array:
        model, squares = self.model, (self.residuals / self.sigma_without) ** 2 / self.room
        return np.asarray(1 / (self.room * ((model.df_residual - 1 + squares) / model.df_residual) ** model.rank))

    def _scaled_dfbeta(self) -> Array:
        """Each coefficient's change over its unit error, which takes the predictors' units out."""
        solution, weights = self.model.solution, self.model.working_weights(self.batch)
        pulls = np.where(self.leverage < 1, self.residuals / self.room, 0.0)
        if weights is not None:
            pulls *= np.sqrt(weights)
        directions = solution.factor.inverse.T / solution.unit_errors
        return np.asarray(self.batch.block.times_matrix(solution.factor.centred_inverse @ directions) * pulls)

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

    @cached_property
    def pearson(self) -> Array:
        return self.model.residuals(self.batch, "pearson")

    def studentized(self) -> Array:
        change = np.copysign(np.sqrt(self.residuals**2 + self.leverage * self.pearson**2 / self.room), self.residuals)
        return np.asarray(change / self.sigma_without if self.model.family.has_dispersion else change)


def measure(kind: type[Influence], of: Callable[[Influence], Array], model: WithLeverages, batch: Batch) -> Array:
    with np.errstate(all="ignore"):
        return of(kind(model, batch))
