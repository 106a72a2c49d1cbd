"""Iteratively reweighted least squares from one start, in steps that never raise the deviance D.

A step d in the coefficients promises, by the quadratic model, the gain d'X'WXd. A step that delivers too little
of that is halved for as long as halving helps. The iteration has converged when, as in R,

    |change in D| < epsilon (D + 0.1),

and the gain that the whole step promised is small as well, since D also stands still where the search is stuck.
The 0.1 shrinks with the response's total variation when that is below 1, so that small weights or units do not
end the search early.
"""

from __future__ import annotations

import math
import operator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from olsformula.arrays import Array
from olsformula.design.data import ModelData
from olsformula.design.design import Batch, Design
from olsformula.models.folds import block_fold, fold_batches, problem_of
from olsformula.models.glm.iterate import Iterate
from olsformula.solve.least_squares import first_pass, solve
from olsformula.solve.problem import Problem
from olsformula.solve.solution import Solution

USUAL_ITERATIONS = 25
_MOST_HALVINGS = 60
_ENOUGH_OF_GAIN = 0.1
_ROUNDING_OF_DEVIANCE = 1e-14  # these two are shares of the response's sum of squares
_ROUNDING_OF_GAIN = 1e-24


class Control(NamedTuple):
    epsilon: float = 1e-8
    maxit: int = USUAL_ITERATIONS
    start: Any = None


class Descent(NamedTuple):
    """Where an iteration ended. The solution has the weights of `previous`, from which the last step was taken."""

    solution: Solution
    previous: Iterate
    deviance: float
    iterations: int
    converged: bool
    met_bound: bool  # whether a step was cut short by means that are not allowed


def reweighted_problem(data: ModelData, design: Design, point: Iterate) -> Problem:
    """As in R, a glm keeps columns that least squares would alias. Weights near zero would make them come and go."""
    return problem_of(data, design, block_fold(data, design, point.with_response))._replace(
        exact_columns=range(design.width)
    )


class Search:
    """`origin` is the point at the family's starting means."""

    def __init__(self, data: ModelData, design: Design, origin: Iterate, control: Control) -> None:
        self.data, self.design, self.origin, self.control = data, design, origin, control
        self._problem = reweighted_problem(data, design, origin)
        self._reduction = first_pass(self._problem)
        totals = origin.totals
        variance = float(origin.family.distribution.variance(np.array(totals.mean)))
        if variance > 0:
            self._squares = totals.squares / variance
            variation = max(totals.squares - totals.total * totals.mean, 0.0) / variance
        else:  # every outcome is on one bound
            self._squares = variation = totals.weight
        is_least_squares = origin.family.name == "gaussian" and origin.family.is_canonical  # exact after one step
        self._floor = 0.1 if is_least_squares else 0.1 * min(variation, 1.0)

    def tolerance(self, deviance: float) -> float:
        return self.control.epsilon * (abs(deviance) + self._floor)

    def is_negligible(self, deviance: float) -> bool:
        """Whether the deviance is so near 0 that no fit could improve on it, as under complete separation."""
        totals = self.origin.totals
        return not self.origin.family.distribution.has_dispersion and deviance < 1e-6 * totals.total

    def deviance_at(self, point: Iterate) -> float:
        return float(fold_batches(self.data, self.design, point.deviance_of, operator.add))

    def solved(self, point: Iterate, reduced: Any = None) -> Solution:
        return solve(self._problem._replace(fold=block_fold(self.data, self.design, point.with_response)), reduced)

    def moved(self, solution: Solution, centred: Array) -> Solution:
        """The solution's factor with other coefficients."""
        factor = solution.factor
        effects = factor.centred[:, :-1] @ centred
        factor = replace(
            factor,
            raw=np.column_stack([factor.raw[:, :-1], effects]),
            centred=np.column_stack([factor.centred[:, :-1], effects]),
        )
        return replace(Solution.of(factor, solution.layout, self.design.intercept), centred_coefficients=centred)

    def descend(self, point: Iterate) -> Descent | None:
        """None if the start, or a first step from outside the model, gives means that are not allowed."""
        deviance, reduced = self._visit(point)
        if not math.isfinite(deviance):
            return None
        met_bound = converged = False
        iterations = 0
        while iterations < self.control.maxit and not converged:
            iterations += 1
            previous, before = point, deviance
            solution = self.solved(previous, reduced)
            point = previous.at(solution.centred_coefficients)
            gain = _gain_from_factor(solution, previous)
            if gain is not None and gain < self.tolerance(before) / 2 and not self._problem.is_small:
                deviance, reduced = self.deviance_at(point), None  # probably the last pass
            else:
                deviance, reduced = self._visit(point)
            if not previous.is_in_model:
                if not math.isfinite(deviance):
                    return None
                converged = max(before, deviance) < self.tolerance(0.0)  # an exact fit
                continue
            if gain is None:
                gain = self._gain_from_rows(previous, solution, before - deviance, self.tolerance(before))
            converged = self._has_converged(before, deviance, gain)
            if self._is_acceptable(before, deviance, gain):
                continue
            met_bound |= not math.isfinite(deviance)
            shortened, deviance = self._shortened(previous, before, solution.centred_coefficients, deviance)
            solution, point, reduced = self.moved(solution, shortened), previous.at(shortened), None
            if deviance >= before:  # no step helps
                converged = gain < 10 * self.tolerance(deviance) + _ROUNDING_OF_DEVIANCE * self._squares
                break
        return Descent(solution, previous, deviance, iterations, converged, met_bound)

    def _visit(self, point: Iterate) -> tuple[float, Any]:
        return point.visit(self.data, self.design, *self._reduction)

    def _gain_from_rows(self, previous: Iterate, solution: Solution, fall: float, tolerance: float) -> float:
        """A clear fall in deviance stands in for the gain, and saves the pass."""
        if fall > tolerance:
            return fall
        step = solution.centred_coefficients - previous.coefficients
        return float(fold_batches(self.data, self.design, partial(_gain_of, previous, step), operator.add))

    def _has_converged(self, before: float, deviance: float, gain: float) -> bool:
        tolerance = self.tolerance(min(before, deviance))
        if gain <= tolerance / 100 + _ROUNDING_OF_GAIN * self._squares:  # whatever rounding does to the deviance
            return True
        return abs(deviance - before) < tolerance and gain < 10 * tolerance

    def _is_acceptable(self, before: float, deviance: float, gain: float) -> bool:
        rounding = _ROUNDING_OF_DEVIANCE * (self._squares + before)
        return before - deviance + rounding >= _ENOUGH_OF_GAIN * gain

    def _shortened(self, previous: Iterate, before: float, target: Array, at_target: float) -> tuple[Array, float]:
        """The best of the step's repeated halves, with its deviance. That is no step if none lowers the deviance."""
        start = previous.coefficients
        assert start is not None
        best, least = (target, at_target) if at_target < before else (start, before)
        for _ in range(_MOST_HALVINGS):
            target = (start + target) / 2
            deviance = self.deviance_at(previous.at(target))
            if deviance < least:
                best, least = target, deviance
            elif least < before:
                break
        return best, least


def _gain_from_factor(solution: Solution, previous: Iterate) -> float | None:
    """None where there is no step to measure, or the factor is too large to make for this alone."""
    if not previous.is_in_model or callable(solution.factorisation):
        return None
    change = solution.factor.centred[:, :-1] @ (solution.centred_coefficients - previous.coefficients)
    return float(np.vdot(change, change))


def _gain_of(point: Iterate, step: Array, batch: Batch) -> float:
    with np.errstate(all="ignore"):
        _, weights = point.linearised(*point.state(batch))
        return float(weights @ batch.block.times(step) ** 2)
