"""A point in the search for a `glm`'s coefficients, and the least-squares problem that leads on from it.

With the predictor eta, the mean mu, its slope mu' = d mu / d eta and the variance V, a row of prior weight w has

    the score                 u = w (y - mu) mu' / V,
    the expected information  W = w mu'^2 / V,
    the observed information  H = W - u (mu'' / mu' - mu' V' / V).

Fisher scoring regresses eta + u / W on the design with weights W. Newton's method has H in place of W.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from olsformula.arrays import Array, inner
from olsformula.design.design import Batch, Design
from olsformula.models.absorbed.projection import Effects
from olsformula.models.glm.families import Family
from olsformula.models.glm.outcomes import Outcomes, ResponseTotals
from olsformula.solve.block import Block

_SHARE_OF_START = 1e-3  # mixed into another fit's means, which may lie on a bound
_LEAST_INFORMATION = 1e-12  # observed, as a share of the expected


class Iterate(NamedTuple):
    """A set of means, given by coefficients or by the family's starting rule, and how to step on from them."""

    family: Family
    totals: ResponseTotals
    coefficients: Array | None = None  # centred. None stands for the family's starting means
    other_design: Design | None = None  # where the coefficients are those of another model of the same rows
    uses_newton: bool = False
    shrinkage: float = 0.0  # the share of the way by which outcomes are moved off the bounds
    effects: Effects | None = None  # of absorbed factors, as one column

    @property
    def is_in_model(self) -> bool:
        """Whether the means are ones that the model can give, so that the deviance is one to improve on."""
        return self.coefficients is not None and self.other_design is None

    def at(self, coefficients: Array, effects: Effects | None = None) -> Iterate:
        """The point with these centred coefficients and effects, and the same method."""
        return self._replace(coefficients=coefficients, other_design=None, effects=effects)

    def scaled(self, multiple: float) -> Iterate:
        """The point whose predictor, less the offset, is this multiple of the present one."""
        assert self.coefficients is not None
        effects = None if self.effects is None else self.effects * multiple
        return self.at(self.coefficients * multiple, effects)

    def plus(self, other: Iterate) -> Iterate:
        """The point whose predictor, less the offset, is the sum of the two."""
        assert self.coefficients is not None
        effects = None if self.effects is None or other.effects is None else self.effects + other.effects
        return self.at(self.coefficients + other.coefficients, effects)

    def predictor_less_offset(self, batch: Batch) -> Array:
        """X b, plus the effects of any absorbed factors."""
        assert self.coefficients is not None
        if self.other_design is None:
            block = batch.block
        else:
            block = Batch(self.other_design, batch.frame, batch.span, ()).block
        predictor = block.times(self.coefficients)
        if self.effects is not None:
            predictor += self.effects.fitted(batch)[0]
        return predictor

    def state(self, batch: Batch) -> tuple[Outcomes, Array, Array]:
        """The outcomes, the linear predictor and the means. Rows of weight 0, however wild, get a harmless mean."""
        outcomes, predictor, means = self._state_of_all(batch)
        if outcomes.weights is None or outcomes.weights.all():
            return outcomes, predictor, means
        has_weight, central = outcomes.weights > 0, self.family.central_mean(self.totals)
        means = np.where(has_weight, means, central)
        predictor = np.where(has_weight, predictor, self.family.link.apply(np.array(central)))
        return outcomes._replace(y=np.where(has_weight, outcomes.y, means)), predictor, means

    def _state_of_all(self, batch: Batch) -> tuple[Outcomes, Array, Array]:
        outcomes, link = self.family.outcomes(batch), self.family.link
        if self.shrinkage:
            central = self.family.central_mean(self.totals)
            outcomes = outcomes._replace(y=outcomes.y + self.shrinkage * (central - outcomes.y))
        if self.is_in_model:
            predictor = batch.plus_offset(self.predictor_less_offset(batch))
            return outcomes, predictor, link.inverse(predictor)
        means = self.family.starting_means(outcomes, self.totals)
        if self.coefficients is not None:  # those of another model
            fitted = link.inverse(batch.plus_offset(self.predictor_less_offset(batch)))
            means = fitted + _SHARE_OF_START * (means - fitted)
        return outcomes, link.apply(means), means

    def linearised(self, outcomes: Outcomes, predictor: Array, means: Array) -> tuple[Array, Array]:
        """The working residuals u / W and the working weights W, with H in place of W under Newton's method."""
        family, link = self.family, self.family.link
        means = link.means_for_weights(means, self.totals.unit)
        slope = link.slope(predictor, means)
        residuals = (outcomes.y - means) / slope
        weights = family.information(means, slope)
        if self.uses_newton:
            variance_growth = slope * family.variance_slope(means) / family.variance(means)
            observed_share = 1 - residuals * (link.relative_curvature(predictor, means) - variance_growth)  # H / W
            observed_share = np.maximum(observed_share, _LEAST_INFORMATION)
            residuals, weights = residuals / observed_share, weights * observed_share
        if outcomes.weights is not None:
            weights = weights * outcomes.weights
        return residuals, weights

    def deviance(self, outcomes: Outcomes, predictor: Array, means: Array) -> float:
        """The deviance of these rows, or NaN if the family or the link does not allow their means."""
        if self.family.link.needs_range_check and not self._is_allowed(predictor, means):
            return math.nan
        units = self.family.unit_deviance(outcomes.y, means)
        return float(units.sum() if outcomes.weights is None else inner(units, outcomes.weights))

    def _is_allowed(self, predictor: Array, means: Array) -> bool:
        support = self.family.support
        is_outside = (means <= support.low) | (means >= support.high) | ~np.isfinite(predictor)
        return not is_outside.any() and self.family.link.allows(predictor)

    def deviance_of(self, batch: Batch) -> float:
        with np.errstate(all="ignore"):
            return self.deviance(*self.state(batch))

    def working_target(self, batch: Batch) -> tuple[Array, Array]:
        """The working response less the offset, and the working weights."""
        with np.errstate(all="ignore"):
            return self._working_target_at(batch, *self.state(batch))

    def _working_target_at(
        self, batch: Batch, outcomes: Outcomes, predictor: Array, means: Array
    ) -> tuple[Array, Array]:
        residuals, weights = self.linearised(outcomes, predictor, means)
        return batch.less_offset(predictor + residuals), weights

    def working_block(self, batch: Batch) -> Block:
        """The batch's design, with the working response and the working weights."""
        return batch.block.overwrite_response(*self.working_target(batch))

    def working_block_at(self, batch: Batch, outcomes: Outcomes, predictor: Array, means: Array) -> Block:
        """The same, for a caller that has the state already."""
        return batch.block.overwrite_response(*self._working_target_at(batch, outcomes, predictor, means))
