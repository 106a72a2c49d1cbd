"""Iteratively reweighted least squares, with R's start and stopping rule."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from olsformula.arrays import Array, Merge
from olsformula.design.data import ModelData
from olsformula.design.design import Batch, Design
from olsformula.errors import ModelError
from olsformula.models.families import Family, Outcomes
from olsformula.models.model import block_fold, fold_batches, problem_of
from olsformula.models.outcomes import outcomes_of
from olsformula.solve.block import Block
from olsformula.solve.least_squares import first_pass, solve
from olsformula.solve.problem import Problem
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


class Converged(NamedTuple):
    solution: Solution
    previous: Iterate
    deviance: float
    iterations: int
    converged: bool


def reweighted_problem(data: ModelData, design: Design, point: Iterate) -> Problem:
    """As in R, a glm keeps columns that least squares would alias. Weights near zero would make them come and go."""
    return problem_of(data, design, block_fold(data, design, point.posed))._replace(spared=range(design.width))


def irls(data: ModelData, design: Design, family: Family, control: Control, point: Iterate) -> Converged:
    problem = reweighted_problem(data, design, point)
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
