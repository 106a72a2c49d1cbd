"""What the sandwiches need of an M-estimate. Three sets of weights are in play, each times the prior weights:

    1            for the classical covariance,
    |psi'(u)|    for the bread. As in the sandwich package, a falling part of psi counts by its size,
    psi(u) / u   for the scores, and for the leverages of HC2 to HC4.

A covariance is stated in the basis of the model's solution, so a model under a sandwich has the bread's.
"""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from functools import partial

import numpy as np

from olsformula.arrays import Array
from olsformula.design.design import Batch
from olsformula.errors import ModelError, listed
from olsformula.models.capabilities import WithLeverages
from olsformula.models.leverage import leverage
from olsformula.models.robust_regression.model import RobustModel
from olsformula.models.robust_regression.search import Discount, weighted_step
from olsformula.solve.solution import Solution


def with_bread(model: RobustModel, *, of_sandwich: bool) -> RobustModel:
    """The same estimates, with the solution whose (X'WX)^-1 the sandwich or the classical covariance needs."""
    if model.has_sandwich_bread == of_sandwich:
        return model
    if not of_sandwich:
        return replace(model, solution=_reweighted(model, np.ones_like), has_sandwich_bread=False)
    if not model.scale:
        raise ModelError("the scale is 0, since more than half of the rows are fitted exactly, so no errors can be had")
    solution = _reweighted(model, partial(_slope_sizes, model.without_rows()))
    if not np.array_equal(solution.kept, model.solution.kept):
        names = [model.design.names[column] for column in np.setxor1d(model.solution.kept, solution.kept).tolist()]
        raise ModelError(
            f"a sandwich has no value here, since every row that determines {listed(names)} is discounted. "
            "Use the classical errors or boot(), or a larger k="
        )
    return replace(model, solution=solution, has_sandwich_bread=True)


@dataclass(frozen=True, kw_only=True)
class _WithFinalLeverages(RobustModel, WithLeverages):
    final: Solution  # under the final weights

    def leverages(self, batch: Batch) -> Array:
        return leverage(replace(self, solution=self.final), batch)


def with_leverages(model: RobustModel) -> WithLeverages:
    """For HC2 to HC4 alone: these leverages are not those of the model's own solution, as CR2 would need."""
    attributes = {field.name: getattr(model, field.name) for field in fields(model)}
    return _WithFinalLeverages(**attributes, final=_reweighted(model, model.without_rows().discounts))


def _slope_sizes(model: RobustModel, residuals: Array) -> Array:
    return np.asarray(np.abs(model.psi.slopes(residuals, model.scale)))


def _reweighted(model: RobustModel, discount: Discount) -> Solution:
    coefficients = model.solution.centred_coefficients
    step = weighted_step(model.data, model.design, coefficients, discount)
    return step.moved_to(coefficients, model.design.intercept)
