"""A point in the search for a `glm`'s coefficients, and the least-squares problem that leads on from it.

With the predictor eta, the mean mu, its slope mu' = d mu / d eta and the variance V, a row of prior weight w has

    the score                 u = w (y - mu) mu' / V,
    the expected information  W = w mu'^2 / V,
    the observed information  H = W - u (mu'' / mu' - mu' V' / V).

Fisher scoring regresses eta + u / W on the design with weights W. Newton's method has H in place of W.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from olsformula.arrays import Array, Merge
from olsformula.design.data import ModelData
from olsformula.design.design import Batch, Design
from olsformula.models.folds import fold_batches
from olsformula.models.glm.families import Family, Outcomes, ResponseTotals
from olsformula.models.glm.outcomes import outcomes_of
from olsformula.models.links import TINY
from olsformula.solve.block import Block

_SHARE_OF_START = 1e-3  # mixed into another fit's means, which may lie on a bound
_LEAST_INFORMATION = 1e-12  # observed, as a share of the expected


class Iterate(NamedTuple):
    family: Family
    totals: ResponseTotals
    coefficients: Array | None = None  # centred. None stands for the family's starting means
    other_design: Design | None = None  # where the coefficients are those of another model of the same rows
    uses_newton: bool = False
    shrinkage: float = 0.0  # the share of the way by which outcomes are moved off the bounds

    @property
    def is_in_model(self) -> bool:
        """Whether the means are ones that the model can give, so that the deviance is one to improve on."""
        return self.coefficients is not None and self.other_design is None

    def at(self, coefficients: Array) -> Iterate:
        return Iterate(self.family, self.totals, coefficients, None, self.uses_newton, self.shrinkage)

    def state(self, batch: Batch) -> tuple[Outcomes, Array, Array]:
        """The outcomes, the linear predictor and the means. Rows of weight 0, however wild, get a harmless mean."""
        outcomes, predictor, means = self._state_of_all(batch)
        if outcomes.weights is None or outcomes.weights.all():
            return outcomes, predictor, means
        counts = outcomes.weights > 0
        means = np.where(counts, means, self._middle)
        predictor = np.where(counts, predictor, self.family.link.apply(np.array(self._middle)))
        return outcomes._replace(y=np.where(counts, outcomes.y, means)), predictor, means

    @property
    def _middle(self) -> float:
        """A mean that is well inside the bounds."""
        return 0.5 if self.family.is_binomial else abs(self.totals.mean) or 1.0

    def _state_of_all(self, batch: Batch) -> tuple[Outcomes, Array, Array]:
        outcomes, link = outcomes_of(self.family, batch), self.family.link
        if self.shrinkage:
            outcomes = outcomes._replace(y=outcomes.y + self.shrinkage * (self._middle - outcomes.y))
        if self.coefficients is not None and self.other_design is None:
            predictor = batch.plus_offset(batch.block.times(self.coefficients))
            return outcomes, predictor, link.inverse(predictor)
        means = self.family.distribution.start(outcomes, self.totals)
        if self.coefficients is not None and self.other_design is not None:
            block = Batch(self.other_design, batch.frame, batch.span, ()).block
            fitted = link.inverse(batch.plus_offset(block.times(self.coefficients)))
            means = fitted + _SHARE_OF_START * (means - fitted)
        return outcomes, link.apply(means), means

    def linearised(self, outcomes: Outcomes, predictor: Array, means: Array) -> tuple[Array, Array]:
        """The working residuals and the working weights."""
        family, distribution = self.family, self.family.distribution
        if family.link_name == "log":  # a weight that vanished would alias columns
            means = np.maximum(means, TINY * self.totals.unit)
        slope = family.link.slope(predictor, means)
        residuals = (outcomes.y - means) / slope
        if family.link_name == distribution.canonical_link and not distribution.has_dispersion:
            weights = slope  # which is the variance
        else:
            weights = slope * (slope / distribution.variance(means))
        if self.uses_newton:
            variance_bend = slope * distribution.variance_slope(means) / distribution.variance(means)
            observed_share = 1 - residuals * (family.link.bend(predictor, means) - variance_bend)
            observed_share = np.maximum(observed_share, _LEAST_INFORMATION)
            residuals, weights = residuals / observed_share, weights * observed_share
        return residuals, weights if outcomes.weights is None else weights * outcomes.weights

    def deviance(self, outcomes: Outcomes, predictor: Array, means: Array) -> float:
        """NaN where the point is not allowed."""
        (low, high), is_valid = self.family.distribution.bounds, self.family.link.is_valid
        if self.family.link_name != "logit" and (
            np.count_nonzero((means <= low) | (means >= high) | ~np.isfinite(predictor))
            or (is_valid and not is_valid(predictor).all())
        ):
            return math.nan
        units = self.family.distribution.unit_deviance(outcomes.y, means)
        return float(np.add.reduce(units) if outcomes.weights is None else units @ outcomes.weights)

    def deviance_of(self, batch: Batch) -> float:
        with np.errstate(all="ignore"):
            return self.deviance(*self.state(batch))

    def with_response(self, batch: Batch) -> Block:
        with np.errstate(all="ignore"):
            return self._block(batch, *self.state(batch))

    def _block(self, batch: Batch, outcomes: Outcomes, predictor: Array, means: Array) -> Block:
        residuals, weights = self.linearised(outcomes, predictor, means)
        return batch.block.overwrite_response(batch.less_offset(predictor + residuals), weights)

    def visit(
        self, data: ModelData, design: Design, reduce_block: Callable[[Block], Any], merge: Merge[Any]
    ) -> tuple[float, Any]:
        """One pass gives both the deviance and, if that is finite, the least-squares problem for the next step."""

        def step(batch: Batch) -> tuple[float, Any]:
            with np.errstate(all="ignore"):
                state = self.state(batch)
                deviance = self.deviance(*state)
                return deviance, reduce_block(self._block(batch, *state)) if math.isfinite(deviance) else None

        def merged(first: tuple[float, Any], second: tuple[float, Any]) -> tuple[float, Any]:
            deviance = first[0] + second[0]
            return deviance, merge(first[1], second[1]) if math.isfinite(deviance) else None

        return fold_batches(data, design, step, merged)
