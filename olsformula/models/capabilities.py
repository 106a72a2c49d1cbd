"""What a model may be able to do beyond giving `Estimates`. Inference asks for these, and never for a kind of model.

| A model that is   | gets                                    |
|-------------------|-----------------------------------------|
| `WithScores`      | every sandwich                          |
| `WithLeverages`   | influence measures, and HC2 to HC4      |
| `WithLikelihood`  | AIC, BIC and likelihood-ratio tests     |
| `WithSampler`     | `simulate`                              |
| `Refittable`      | `update`, `step`, `boot` and `cv`       |
| `WithAbsorbed`    | `fixef`, and fixest's sandwiches        |
| `Projection`      | `boot` and `cv` without refitting       |
"""

from __future__ import annotations

import math
from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from olsformula.arrays import Array
from olsformula.design.data import ModelData, prepare
from olsformula.design.design import Batch, Design
from olsformula.design.request import Request
from olsformula.errors import ModelError
from olsformula.language.tree import Node
from olsformula.models.leverage import leverage
from olsformula.models.model import Model
from olsformula.solve.block import Block
from olsformula.sources.table import Source


class WithScores(Model):
    """The estimate solves X'u = 0 for the scores u of independent rows. The solution's (X'WX)^-1 is the bread."""

    default_cluster_type: ClassVar[str] = "HC1"

    def scores(self, batch: Batch) -> Array:
        """u: by default the working weights times the working residuals."""
        weights, residuals = self.working_weights(batch), self.residuals(batch, "working")
        return residuals if weights is None else residuals * weights

    def scored_block(self, batch: Batch) -> Block:
        """The rows of X in X'u = 0."""
        return batch.block

    def block_and_scores(self, batch: Batch) -> tuple[Block, Array]:
        """Both at once, for a model in which they share their work."""
        return self.scored_block(batch), self.scores(batch)


class WithLeverages(WithScores):
    """The fitted values are H y, at least in the last step, for the hat matrix H = X (X'WX)^-1 X'W."""

    # Whether the working weights are the rows' inverse variances, rather than a design's sampling weights.
    weights_are_precisions: ClassVar[bool] = False

    def leverages(self, batch: Batch) -> Array:
        """The diagonal of H."""
        return leverage(self, batch)


class WithLikelihood(Model):
    @abstractmethod
    def log_likelihood(self) -> float:
        """It may take a pass over the rows."""

    @cached_property
    def loglik(self) -> float:
        return self.log_likelihood()

    @property
    def parameter_count(self) -> int:
        """By default the coefficients and one variance."""
        return self.rank + self.absorbed_df + 1

    @property
    def likelihood_rows(self) -> int:
        """The sample size in BIC."""
        return self.nobs

    def aic(self, penalty: float = 2) -> float:
        return -2 * self.loglik + penalty * self.parameter_count

    def bic(self) -> float:
        return self.aic(math.log(self.likelihood_rows))


@dataclass(frozen=True)
class WithRemlOption(WithLikelihood):
    """Its variances maximise the restricted likelihood (REML) if `restricted`, and otherwise the full one (ML)."""

    restricted: bool

    @property
    def method(self) -> str:
        return "REML" if self.restricted else "ML"

    @property
    def has_restricted_likelihood(self) -> bool:
        return self.restricted

    @property
    def settings(self) -> dict[str, str]:
        return {"method": f'"{self.method}"'}


class WithSampler(Model):
    @abstractmethod
    def simulated(self, batch: Batch, count: int, random: np.random.Generator) -> Array:
        """`count` rows of new responses. A row of weight zero has no distribution, and gets NaN."""


class Refittable(Model):
    @abstractmethod
    def refit(self, data: ModelData, design: Design) -> Self:
        """A model of the same kind and settings, with other terms or on other rows."""

    def prepared(self, request: Request, source: Source) -> ModelData:
        """The rows that a model of this kind would fit."""
        return prepare(request, source)

    def refit_resample(self, data: ModelData) -> Self:
        """The same columns, fitted to `ModelData.resampled` rows.

        A model with groups of its own tells the copies of a cluster apart by the variable `design.data.COPY`.
        """
        return self.refit(data, self.design)

    def refit_troubles(self) -> tuple[str, ...]:
        """Why the coefficients of a refit may not be its estimates, in words that many refits can share."""
        return self.troubles

    def dependent_within(self) -> tuple[Node, ...]:
        """The variables whose combinations are the groups that must be resampled whole. Empty for independent rows."""
        if isinstance(self, WithScores):
            return ()
        raise ModelError(
            f"the rows of this {self.function_name} fit are not independent, so they cannot be resampled. "
            "Resample an ols fit by clusters instead"
        )

    @property
    def has_additive_errors(self) -> bool:
        """Whether the fitted values plus other residuals are a response that the model could have given."""
        return isinstance(self, WithScores)


class Projection(WithLeverages, Refittable):
    """The estimates are weighted least squares on the design's columns alone, whatever the rows and the response.

    A model that absorbs effects, uses instruments or chooses its own weights is not one.
    """
