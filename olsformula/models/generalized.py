"""Generalised linear models, by iteratively reweighted least squares with R's start and stopping rule."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from olsformula.arrays import Array, Merge, add_each
from olsformula.design.data import ModelData
from olsformula.design.design import Batch, Design
from olsformula.errors import ModelError
from olsformula.models.families import Family, Outcomes
from olsformula.models.model import Model, block_fold, fold_batches, problem_of
from olsformula.models.outcomes import check_response_type, count_faults, outcomes_of, report_faults
from olsformula.solve.block import Block
from olsformula.solve.least_squares import first_pass, solve
from olsformula.solve.solution import Solution


class Control(NamedTuple):
    epsilon: float = 1e-8
    maxit: int = 25
    start: Sequence[float] | None = None


class Iterate(NamedTuple):
    """A point of the iteration: centred coefficients, or None for the family's starting means."""

    family: Family
    coefficients: Array | None

    def state(self, batch: Batch) -> tuple[Outcomes, Array, Array]:
        """The outcomes, the linear predictor and the means."""
        outcomes, link = outcomes_of(self.family, batch), self.family.link
        if self.coefficients is None:
            means = self.family.distribution.start(outcomes)
            return outcomes, link.apply(means), means
        predictor = batch.plus_offset(batch.block.times(self.coefficients))
        return outcomes, predictor, link.inverse(predictor)

    def linearised(self, outcomes: Outcomes, predictor: Array, means: Array) -> tuple[Array, Array]:
        """The working residuals and the working weights."""
        family = self.family
        slope = family.link.slope(predictor, means)
        is_canonical = family.link_name == family.distribution.links[0] and not family.distribution.has_dispersion
        weights = slope if is_canonical else slope * slope / family.distribution.variance(means)
        return (outcomes.y - means) / slope, weights if outcomes.weights is None else weights * outcomes.weights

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

    def posed(self, batch: Batch) -> Block:
        return self.assessed(batch, with_deviance=False)[1]

    def assessed(self, batch: Batch, with_deviance: bool = True) -> tuple[float, Block]:
        with np.errstate(all="ignore"):
            state = self.state(batch)
            residuals, weights = self.linearised(*state)
            block = batch.block.posed(batch.less_offset(state[1] + residuals), weights)
            return self.deviance(*state) if with_deviance else 0.0, block

    def visit(
        self, data: ModelData, design: Design, reduce_block: Callable[[Block], Any], merge: Merge[Any]
    ) -> tuple[float, Any]:
        """One pass gives both the deviance and, if that is finite, the least-squares problem for the next step."""

        def step(batch: Batch) -> tuple[float, Any]:
            deviance, block = self.assessed(batch)
            return deviance, reduce_block(block) if math.isfinite(deviance) else None

        def merged(first: tuple[float, Any], second: tuple[float, Any]) -> tuple[float, Any]:
            deviance = first[0] + second[0]
            return deviance, merge(first[1], second[1]) if math.isfinite(deviance) else None

        return fold_batches(data, design, step, merged)

    def deviance_of(self, batch: Batch) -> float:
        with np.errstate(all="ignore"):
            return self.deviance(*self.state(batch))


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
            return differences * np.sqrt(outcomes.every_weight / self.family.distribution.variance(means))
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


class Converged(NamedTuple):
    solution: Solution
    previous: Iterate
    deviance: float
    iterations: int
    converged: bool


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


def irls(data: ModelData, design: Design, family: Family, control: Control, point: Iterate) -> Converged:
    problem = problem_of(data, design, block_fold(data, design, point.posed))
    reduction = first_pass(problem)
    deviance, reduced = point.visit(data, design, *reduction)
    if not math.isfinite(deviance):
        raise ModelError(f"the {family.link_name} link has no valid starting values for this response. Give start=")
    for iteration in range(1, control.maxit + 1):
        solution = solve(problem._replace(fold=block_fold(data, design, point.posed)), reduced)
        previous, old_deviance = point, deviance
        tolerance = control.epsilon * (abs(deviance) + 0.1)
        point = Iterate(family, solution.centred_coefficients)
        if not problem.is_small and _expected_gain(solution, previous) < tolerance / 2:
            deviance, reduced = fold_batches(data, design, point.deviance_of, operator.add), None
        else:
            deviance, reduced = point.visit(data, design, *reduction)
        for _ in range(control.maxit):
            if math.isfinite(deviance) or previous.coefficients is None:
                break
            solution = _halfway(solution, previous.coefficients)
            point = Iterate(family, solution.centred_coefficients)
            deviance, reduced = point.visit(data, design, *reduction)
        if not math.isfinite(deviance):
            raise ModelError(
                f"the {family.link_name} link gives means that the {family.name} family cannot have. "
                "Give start=, or use another link"
            )
        if abs(deviance - old_deviance) < control.epsilon * (abs(deviance) + 0.1):
            return Converged(solution, previous, deviance, iteration, True)
    return Converged(solution, previous, deviance, control.maxit, False)


def _expected_gain(solution: Solution, previous: Iterate) -> float:
    """The fall in deviance by the quadratic model. If it is small, the next pass needs no cross-products."""
    if previous.coefficients is None or callable(solution.factorisation):
        return math.inf
    change = solution.factor.centred[:, :-1] @ (solution.centred_coefficients - previous.coefficients)
    return float(change @ change)


def _halfway(solution: Solution, earlier: Array) -> Solution:
    factor = solution.factor
    centred = (solution.centred_coefficients + earlier) / 2
    raw = factor.spread(factor.inverse @ (factor.centred[:, :-1] @ centred))
    return replace(solution, coefficients=raw, centred_coefficients=centred)
