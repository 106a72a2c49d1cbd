"""Negative binomial regression: a `glm` with Var(y) = mu + mu^2 / theta, whose theta is estimated too.

The likelihood is maximised by turns: over theta at the present means, and over the coefficients at that theta. The
two are orthogonal in expectation, so few turns are needed, and the coefficients' covariance is that of a known theta.

The turns start from the Poisson fit, which is the limit as theta grows. A few large counts that are fitted closely
can make a maximum at or near that limit which is only local. So if theta comes out large, the turns are also taken
from a small one, and the likeliest of the fits is kept.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

from olsformula.design.data import ModelData
from olsformula.design.design import Design
from olsformula.models.generalized import (
    GeneralizedModel,
    fit_checked,
    model_at,
    search_of,
    warn_of_unfinished_refit,
)
from olsformula.models.glm.families import EstimatedNegativeBinomial
from olsformula.models.glm.iterate import Iterate
from olsformula.models.glm.outcomes import ResponseTotals
from olsformula.models.glm.response import response_totals
from olsformula.models.glm.reweighting import Control, Descent, Search
from olsformula.models.glm.starts import optimum
from olsformula.models.glm.theta import INFINITE, Theta, likeliest_theta, moment_theta
from olsformula.models.links import Link

_SMALL_THETA = 1.0
_LARGE_THETA = 20.0
_ROUNDING_OF_LOG_THETA = 1e-10


@dataclass(frozen=True)
class NegativeBinomialModel(GeneralizedModel):
    family: EstimatedNegativeBinomial
    se_theta: float = math.nan
    holds_theta: bool = False  # whether theta is that of another model of the same rows

    function_name = "glm_nb"

    @property
    def theta(self) -> float:
        return self.family.theta

    @property
    def settings(self) -> dict[str, str]:
        return {"link": self.link.name}

    @property
    def description(self) -> str:
        return f"{self.function_name}, {self.link.name} link"

    @cached_property
    def null_loglik(self) -> float:
        """Of the model with only the intercept and the offset, and a theta of its own."""
        return self.refit_with_theta(self.data, self.data.design([])).loglik

    def refit(self, data: ModelData, design: Design) -> NegativeBinomialModel:
        """On the same rows theta is held, as in MASS, since only then can deviances be compared."""
        if data is not self.data:
            return self.refit_with_theta(data, design)
        search = search_of(data, design, Iterate(self.family, self.totals), self.control)
        found = optimum(search, self.current._replace(other_design=self.design))
        model = model_at(NegativeBinomialModel, search, found, se_theta=self.se_theta, holds_theta=True)
        warn_of_unfinished_refit(search, model)
        return model

    def refit_with_theta(self, data: ModelData, design: Design) -> NegativeBinomialModel:
        """A refit in which theta is estimated again."""
        model = fit_negative_binomial(data, design, self.link, response_totals(self.family, data, design), self.control)
        warn_of_unfinished_refit(search_of(data, design, model.previous, self.control), model)
        return model

    def refit_resample(self, data: ModelData) -> NegativeBinomialModel:
        totals = response_totals(self.family, data, self.design)
        return fit_negative_binomial(data, self.design, self.link, totals, self.control)


def fit_negative_binomial(
    data: ModelData, design: Design, link: Link, totals: ResponseTotals, control: Control
) -> NegativeBinomialModel:
    """The fit to a response that has been checked and summed already."""
    family = EstimatedNegativeBinomial.at(math.inf, link)
    poisson = NegativeBinomialModel(**vars(fit_checked(data, design, family, totals, control)))
    if not totals.total:  # counts that are all 0 say nothing of theta
        return poisson
    best = poisson
    start = moment_theta(data, design, poisson.current)
    if math.isfinite(start):
        best = _likelier(best, _by_turns(poisson, poisson.current, start))
    if best.theta > _LARGE_THETA:
        _, found = _coefficients_at(_SMALL_THETA, poisson, poisson.current, uses_newton=True)
        best = _likelier(best, _by_turns(poisson, found.point, _SMALL_THETA))
    return best


def _likelier(first: NegativeBinomialModel, second: NegativeBinomialModel) -> NegativeBinomialModel:
    return second if second.loglik > first.loglik else first


def _by_turns(poisson: NegativeBinomialModel, point: Iterate, start: float) -> NegativeBinomialModel:
    """The maximum that lies uphill from this point and theta, which may be the Poisson fit."""
    data, design, control = poisson.data, poisson.design, poisson.control
    theta = likeliest_theta(data, design, point, start)
    has_settled = False
    for _ in range(control.maxit):
        if theta is INFINITE or has_settled:
            break
        _, found = _coefficients_at(theta.estimate, poisson, point, uses_newton=True)
        point, before = found.point, theta.estimate
        theta = likeliest_theta(data, design, point, before)
        has_settled = _is_near(theta, before, control.epsilon)
    if theta is INFINITE:
        return poisson
    # Scoring comes last, so that the covariance is that of the expected information.
    search, found = _coefficients_at(theta.estimate, poisson, point, uses_newton=False)
    model = model_at(NegativeBinomialModel, search, found, se_theta=theta.standard_error)
    return model if has_settled else replace(model, converged=False, iterations=control.maxit)


def _is_near(theta: Theta, before: float, epsilon: float) -> bool:
    """A theta that the data hardly determine need only be near on the scale of its standard error."""
    scale = max(before, theta.standard_error)
    return abs(theta.estimate - before) < max(10 * epsilon, _ROUNDING_OF_LOG_THETA) * scale


def _coefficients_at(
    theta: float, poisson: NegativeBinomialModel, point: Iterate, *, uses_newton: bool
) -> tuple[Search, Descent]:
    """The best coefficients for this theta, sought first from the point."""
    origin = Iterate(EstimatedNegativeBinomial.at(theta, poisson.link), poisson.totals)
    search = search_of(poisson.data, poisson.design, origin, poisson.control)
    found = search.descend(origin._replace(coefficients=point.coefficients, uses_newton=uses_newton))
    if found is None or not found.converged or found.met_bound:
        found = optimum(search, origin._replace(coefficients=point.coefficients))
    return search, found
