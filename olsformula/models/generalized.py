"""Generalised linear models."""

from __future__ import annotations

import math
import operator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from olsformula.arrays import Array, add_each
from olsformula.design.data import ModelData
from olsformula.design.design import Batch, Design
from olsformula.errors import ModelError
from olsformula.models.families import Family
from olsformula.models.model import Model, fold_batches
from olsformula.models.outcomes import check_response_type, count_faults, outcomes_of, report_faults
from olsformula.models.reweighting import Control, Iterate, irls


@dataclass(frozen=True)
class GeneralizedModel(Model):
    """As in R, the weights and the covariance are those of the last step, which started from `previous`."""

    family: Family
    control: Control
    previous: Iterate
    residual_deviance: float
    informative_rows: int
    iterations: int
    converged: bool
    working_squares: float = math.nan  # where the dispersion is estimated
    troubles: tuple[str, ...] = ()

    kind = "glm"
    residual_types = ("deviance", "pearson", "working", "response")

    @property
    def current(self) -> Iterate:
        return Iterate(self.family, self.solution.centred_coefficients)

    @property
    def nobs(self) -> int:
        return self.informative_rows

    @property
    def deviance(self) -> float:
        return self.residual_deviance

    @property
    def dispersion(self) -> float:
        return self.per_degree_of_freedom(self.working_squares) if self.family.has_dispersion else 1.0

    @property
    def test_df(self) -> float:
        return self.df_residual if self.family.has_dispersion else math.inf

    @property
    def parameter_count(self) -> int:
        return self.rank + self.family.distribution.has_dispersion

    @property
    def settings(self) -> dict[str, str]:
        return {"family": self.family.text}

    def refit(self, data: ModelData, design: Design) -> GeneralizedModel:
        return fit_generalized(data, design, self.family, self.control._replace(start=None))

    def fitted(self, batch: Batch) -> Array:
        with np.errstate(all="ignore"):
            return self.family.link.inverse(self.predictor(batch))

    def prior_weights(self, batch: Batch) -> Array | None:
        return outcomes_of(self.family, batch).weights

    def solver_weights(self, batch: Batch) -> Array:
        with np.errstate(all="ignore"):
            return self.previous.linearised(*self.previous.state(batch))[1]

    def residuals(self, batch: Batch, kind: str) -> Array:
        with np.errstate(all="ignore"):
            outcomes, predictor, means = self.current.state(batch)
        differences: Array = outcomes.y - means
        if kind == "working":
            return differences / self.family.link.slope(predictor, means)
        if kind == "pearson":
            return np.asarray(differences * np.sqrt(outcomes.every_weight / self.family.distribution.variance(means)))
        if kind == "deviance":
            units = np.maximum(self.family.distribution.unit_deviance(outcomes.y, means), 0.0)
            return np.asarray(np.copysign(np.sqrt(units * outcomes.every_weight), differences))
        return differences

    def loglik(self) -> float:
        if self.family.is_quasi:
            return math.nan
        dispersion = 1.0
        if self.family.has_dispersion:
            dispersion = self.deviance / (self.nobs if self.family.name == "gaussian" else self._totals()[1])
        return self.fold(partial(_log_likelihood, dispersion), operator.add) if dispersion > 0 else math.inf

    def _totals(self) -> tuple[float, float]:
        return self.fold(_weighted_totals, add_each)

    def null_deviance(self) -> float:
        """Of the model with only the intercept, if there is one, and the offset."""
        if not self.design.intercept:
            return float(self.fold(partial(_deviance_about, None), operator.add))
        if not self.data.request.offsets:
            total, weight = self._totals()
            mean = float(np.clip(total / weight, *np.add(self.family.distribution.bounds, (1e-300, -1e-16))))
            return float(self.fold(partial(_deviance_about, mean), operator.add))
        design = self.data.design([])
        return irls(self.data, design, self.family, self.control, Iterate(self.family, None)).deviance


def _working_squares(model: GeneralizedModel, batch: Batch) -> float:
    return float(model.solver_weights(batch) @ model.residuals(batch, "working") ** 2)


def _weighted_totals(model: GeneralizedModel, batch: Batch) -> tuple[float, float]:
    outcomes = outcomes_of(model.family, batch)
    return float(outcomes.y @ outcomes.every_weight), float(outcomes.every_weight.sum())


def _deviance_about(mean: float | None, model: GeneralizedModel, batch: Batch) -> float:
    """About one mean, or else about what the offset alone predicts."""
    outcomes, family = outcomes_of(model.family, batch), model.family
    with np.errstate(all="ignore"):
        means = (
            family.link.inverse(batch.plus_offset(np.zeros(batch.size))) if mean is None else np.full(batch.size, mean)
        )
        return float(family.distribution.unit_deviance(outcomes.y, means) @ outcomes.every_weight)


def _log_likelihood(dispersion: float, model: GeneralizedModel, batch: Batch) -> float:
    with np.errstate(all="ignore"):
        outcomes, _, means = model.current.state(batch)
        return float(model.family.distribution.log_density(outcomes, means, dispersion).sum())


def fit_generalized(data: ModelData, design: Design, family: Family, control: Control) -> GeneralizedModel:
    check_response_type(family, data)
    impossible, fractional, informative = fold_batches(data, design, partial(count_faults, family), add_each)
    report_faults(family, data.request.formula.response.text, impossible, fractional)
    start = None
    if control.start is not None:
        if len(control.start) != design.width:
            raise ModelError(f"start needs {design.width} values, one for each of {', '.join(design.names[:20])}")
        start = np.array(control.start) + design.centring.sparse(design.width) @ np.array(control.start)
    solution, previous, deviance, iterations, converged = irls(data, design, family, control, Iterate(family, start))
    model = GeneralizedModel(
        data, design, solution, family, control, previous, deviance, informative, iterations, converged
    )
    return (
        replace(model, working_squares=model.fold(_working_squares, operator.add)) if family.has_dispersion else model
    )
