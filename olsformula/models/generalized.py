"""Generalised linear models: g(mu) = X b + offset, with Var(y) = phi V(mu) / w.

The estimates minimise the deviance, by the iteration in `models.glm`. With W the working weights of its last
step, their covariance is phi (X'WX)^-1. Where the dispersion phi is not 1, it is estimated by the weighted sum of
squared working residuals over the residual degrees of freedom.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from olsformula.arrays import Array, inner
from olsformula.design.data import ModelData
from olsformula.design.design import Batch, Design
from olsformula.errors import ModelError, listed, warn
from olsformula.models.capabilities import Refittable, WithLeverages, WithLikelihood, WithSampler, WithScores
from olsformula.models.glm.families import Family
from olsformula.models.glm.iterate import Iterate
from olsformula.models.glm.least_squares_step import LeastSquaresStep
from olsformula.models.glm.outcomes import ResponseTotals
from olsformula.models.glm.quantile_residuals import quantile_residuals
from olsformula.models.glm.response import checked_totals, response_totals
from olsformula.models.glm.reweighting import Control, Descent, Search
from olsformula.models.glm.starts import optimum
from olsformula.models.links import Link

_PERFECT_SHARE = 1e-14  # of a typical mean, below which a residual is rounding error
_EXACT_DEVIANCE = 1e-10  # for each degree of freedom, where the dispersion is 1

Reweighted = TypeVar("Reweighted", bound="ReweightedModel")


@dataclass(frozen=True)
class ReweightedModel(WithScores, WithLikelihood, WithSampler, Refittable):
    """As in R, the weights and the covariance are those of the last step, which started from `previous`."""

    family: Family
    control: Control
    previous: Iterate
    residual_deviance: float
    iterations: int
    converged: bool
    may_diverge: bool = True  # whether the last steps leave it open that an estimate is infinite
    working_squares: float = math.nan  # the weighted sum of squared working residuals, if phi is estimated

    function_name = "glm"
    computed_at_once = ("null_deviance", "loglik")
    default_cluster_type = "HC0"
    residual_types = ("deviance", "pearson", "working", "response", "quantile")

    @property
    def current(self) -> Iterate:
        return self.previous.at(self.solution.centred_coefficients)

    @property
    def totals(self) -> ResponseTotals:
        return self.previous.totals

    @property
    def nobs(self) -> int:
        return self.totals.informative

    @property
    def deviance(self) -> float:
        return max(self.residual_deviance, 0.0)  # rounding can take that of an exact fit below 0

    @property
    def dispersion(self) -> float:
        return self.per_degree_of_freedom(self.working_squares) if self.family.has_dispersion else 1.0

    @property
    def sigma(self) -> float:
        return math.sqrt(self.dispersion)

    @property
    def pearson_squares(self) -> float:
        """Pearson's chi-square statistic."""
        return float(self.fold(_pearson_squares, operator.add))

    @property
    def dispersion_root(self) -> float:
        """No less than the means' rounding error, so that a slope of rounding noise is not significant."""
        return max(self.sigma, self._rounding_error) if self.family.has_dispersion else 1.0

    @property
    def is_perfect(self) -> bool:
        return self.family.has_dispersion and self.sigma <= self._rounding_error

    @property
    def fits_exactly(self) -> bool:
        return self.is_perfect if self.family.has_dispersion else self.deviance < _EXACT_DEVIANCE * self.df_residual

    @property
    def _rounding_error(self) -> float:
        """The size of a Pearson residual that is only the rounding of a typical mean."""
        mean = self.totals.mean
        variance = float(self.family.variance(np.array([mean]))[0])
        if not variance > 0:
            return 0.0
        return _PERFECT_SHARE * abs(mean) * math.sqrt(self.totals.weight / self.nobs / variance)

    @property
    def test_df(self) -> float:
        return self.df_residual if self.family.has_dispersion else math.inf

    @property
    def parameter_count(self) -> int:
        return self.rank + self.absorbed_df + self.family.extra_parameters

    @property
    def settings(self) -> dict[str, str]:
        return {"family": self.family.text}

    def refit_troubles(self) -> tuple[str, ...]:
        from olsformula.models.glm.separation import reasons_to_discard  # which imports this module

        return reasons_to_discard(self)

    @property
    def has_additive_errors(self) -> bool:
        return False

    @property
    def description(self) -> str:
        return f"{self.function_name}, {self.family.label} family, {self.link.name} link"

    @property
    def link(self) -> Link:
        return self.family.link

    def observed(self, batch: Batch) -> Array:
        return self.family.outcomes(batch).y

    def simulated(self, batch: Batch, count: int, random: np.random.Generator) -> Array:
        means, given = self.fitted(batch), self.prior_weights(batch)
        weights = np.ones(batch.size) if given is None else np.where(given > 0, given, 1.0)
        draws = self.family.sample(random, (count, batch.size), means, weights, self.dispersion)
        return draws if given is None else np.where(given > 0, draws, np.nan)

    def prior_weights(self, batch: Batch) -> Array | None:
        return self.family.outcomes(batch).weights

    def working_weights(self, batch: Batch) -> Array:
        with np.errstate(all="ignore"):
            _, weights = self.previous.linearised(*self.previous.state(batch))
        return weights

    def residuals(self, batch: Batch, kind: str) -> Array:
        if kind == "quantile":
            return quantile_residuals(self, batch)
        with np.errstate(all="ignore"):
            if kind in ("response", "working"):  # which rows of weight 0 have too
                predictor = self.predictor(batch)
                means = self.family.link.inverse(predictor)
                differences: Array = self.family.outcomes(batch).y - means
                return differences if kind == "response" else differences / self.family.link.slope(predictor, means)
            outcomes, _, means = self.current.state(batch)
        if kind == "pearson":
            return np.asarray((outcomes.y - means) * np.sqrt(outcomes.weights_or_ones / self.family.variance(means)))
        units = np.maximum(self.family.unit_deviance(outcomes.y, means), 0.0)
        return np.asarray(np.copysign(np.sqrt(units * outcomes.weights_or_ones), outcomes.y - means))

    def scores(self, batch: Batch) -> Array:
        weights = self.working_weights(batch)
        return np.asarray(weights * np.where(weights > 0, self.residuals(batch, "working"), 0.0))

    def log_likelihood(self) -> float:
        if self.family.is_quasi:
            return math.nan
        dispersion = self.family.likelihood_dispersion(self.deviance, self.totals)
        if not dispersion > 0:  # an exact fit
            return math.inf
        return float(self.fold(partial(_log_likelihood, dispersion), operator.add))

    @cached_property
    def null_deviance(self) -> float:
        """Of the model with only the intercept, if there is one, and the offset."""
        if not self.has_constant:
            return float(self.fold(partial(_deviance_about, None), operator.add))
        if not self.data.request.offsets:
            support = self.family.support
            mean = float(np.clip(self.totals.mean, support.low + 1e-300, support.high - 1e-16))  # off the bounds
            return float(self.fold(partial(_deviance_about, mean), operator.add))
        return self._deviance_of_intercept_and_offset()

    @property
    def deviance_without_terms(self) -> float:
        """Where a sequential table starts."""
        return self.null_deviance

    def _deviance_of_intercept_and_offset(self) -> float:
        return self.refit(self.data, self.data.design([])).deviance


@dataclass(frozen=True)
class GeneralizedModel(ReweightedModel, WithLeverages):
    """A model whose predictor is the design's columns and the offset."""

    weights_are_precisions = True

    def refit(self, data: ModelData, design: Design) -> GeneralizedModel:
        """On the same rows, the iteration starts from this fit's means."""
        if data is self.data:
            search = search_of(data, design, Iterate(self.family, self.totals), self.control)
            model = _model_of(search, self.current._replace(other_design=self.design))
        else:
            totals = response_totals(self.family, data, design)
            search = search_of(data, design, Iterate(self.family, totals), self.control)
            model = _model_of(search, start=None)
        warn_of_unfinished_refit(search, model)
        return model

    def refit_resample(self, data: ModelData) -> GeneralizedModel:
        """The iteration starts from this fit's coefficients."""
        origin = Iterate(self.family, response_totals(self.family, data, self.design))
        search = search_of(data, self.design, origin, self.control)
        return _model_of(search, origin.at(self.solution.centred_coefficients))


def warn_of_unfinished_refit(search: Search, model: ReweightedModel) -> None:
    if not model.converged and not search.is_negligible(model.deviance):
        terms = " + ".join(model.design.labels) or "the intercept alone"
        warn(f"The refit on {terms} did not converge, so its deviance and its tests may be wrong. Raise maxit=.")


def _working_squares(model: ReweightedModel, batch: Batch) -> float:
    weights = model.working_weights(batch)
    return inner(weights, np.where(weights > 0, model.residuals(batch, "working"), 0.0) ** 2)


def _pearson_squares(model: ReweightedModel, batch: Batch) -> float:
    residuals = model.residuals(batch, "pearson")
    return inner(residuals, residuals)


def _deviance_about(mean: float | None, model: ReweightedModel, batch: Batch) -> float:
    """The deviance if every row had this mean. With None, the means are what the offset alone predicts."""
    outcomes, family = model.family.outcomes(batch), model.family
    with np.errstate(all="ignore"):
        if mean is None:
            means = family.link.inverse(batch.plus_offset(np.zeros(batch.size)))
        else:
            means = np.full(batch.size, mean)
        units, weights = family.unit_deviance(outcomes.y, means), outcomes.weights_or_ones
        is_impossible = (means < family.support.low) | (means > family.support.high)
        units = np.where(is_impossible, np.nan, np.maximum(units, 0.0))
        return inner(weights, np.where(weights > 0, units, 0.0))


def _log_likelihood(dispersion: float, model: ReweightedModel, batch: Batch) -> float:
    with np.errstate(all="ignore"):
        outcomes, _, means = model.current.state(batch)
        densities = model.family.log_density(outcomes, means, dispersion)
    if outcomes.weights is not None:
        densities = densities[outcomes.weights > 0]
    return float(densities.sum())


def fit_generalized(data: ModelData, design: Design, family: Family, control: Control) -> GeneralizedModel:
    return fit_checked(data, design, family, checked_totals(family, data, design), control)


def fit_checked(
    data: ModelData, design: Design, family: Family, totals: ResponseTotals, control: Control
) -> GeneralizedModel:
    """The fit to a response that has been checked and summed already."""
    search = search_of(data, design, Iterate(family, totals), control)
    if control.start is None:
        return _model_of(search, start=None)
    start = search.origin.at(centred_start(control.start, design))
    require_valid_start(search, start)
    return _model_of(search, start)


def require_valid_start(search: Search, start: Iterate) -> None:
    if not math.isfinite(search.deviance_at(start)):
        family = search.origin.family
        raise ModelError(f"start gives means that the {family.name} family cannot have. Change it, or leave it out")


def centred_start(given: Any, design: Design) -> Array:
    """The user's `start`, as coefficients of the centred columns.

    They come in order, or by name. An aliased one may be NaN in a Series, as `coef()` gives it.
    """
    needs = f"start needs {design.width} values, one finite number for each of {', '.join(design.names[:20])}"
    if isinstance(given, pd.Series) and not pd.api.types.is_integer_dtype(given.index):
        given = given.fillna(0.0).to_dict()
    if isinstance(given, Mapping):
        if set(given) != set(design.names):
            raise ModelError(f"{needs}, but it names {listed(given)}")
        given = [given[name] for name in design.names]
    try:
        start = np.atleast_1d(np.asarray(given, dtype=float))
    except (TypeError, ValueError):
        raise ModelError(needs) from None
    if start.shape != (design.width,) or not np.isfinite(start).all():
        raise ModelError(needs)
    return np.asarray(start + design.centring.sparse(design.width) @ start)


def search_of(data: ModelData, design: Design, origin: Iterate, control: Control) -> Search:
    return Search(LeastSquaresStep(data, design, origin), origin, control)


def _model_of(search: Search, start: Iterate | None) -> GeneralizedModel:
    return model_at(GeneralizedModel, search, optimum(search, start))


def model_at(kind: type[Reweighted], search: Search, found: Descent, **fields: Any) -> Reweighted:
    """The model where the search ended, with its dispersion if the family has one. `fields` are the kind's own."""
    family = search.origin.family
    model = kind(
        search.data,
        search.design,
        found.solution,
        family=family,
        control=search.control._replace(start=None),
        previous=found.previous,
        residual_deviance=found.deviance,
        iterations=found.iterations,
        converged=found.converged,
        may_diverge=found.may_diverge,
        **fields,
    )
    if not family.has_dispersion:
        return model
    return replace(model, working_squares=model.fold(_working_squares, operator.add))
