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
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from olsformula.arrays import Array, inner
from olsformula.design.design import Batch
from olsformula.models.folds import fold_batches
from olsformula.models.glm.iterate import Iterate
from olsformula.models.glm.least_squares_step import LeastSquaresStep
from olsformula.solve.solution import Solution

USUAL_ITERATIONS = 25
_MOST_HALVINGS = 60
_ENOUGH_OF_GAIN = 0.1  # the share of its promise that a step must deliver
_MOVING_STEP = 1e-3  # as a share of the coefficient
_SHRUNK_STEP = 0.1  # as a share of the step before
_NEGLIGIBLE_DEVIANCE = 1e-6  # as a share of the response's total
# These two are shares of the response's sum of squares.
_ROUNDING_OF_DEVIANCE = 1e-14
_ROUNDING_OF_GAIN = 1e-24


class Control(NamedTuple):
    """The arguments of `glm` that steer the iteration."""

    epsilon: float = 1e-8
    maxit: int = USUAL_ITERATIONS
    start: Any = None


class Descent(NamedTuple):
    """Where an iteration ended. The solution has the weights of `previous`, from which the last step was taken."""

    solution: Solution
    previous: Iterate
    point: Iterate
    deviance: float
    iterations: int
    converged: bool
    met_bound: bool  # whether a step was cut short by means that are not allowed
    may_diverge: bool = True  # False if the last steps show that every coefficient has settled


class Search:
    """The iteration for one design and family. `origin` is the point at the family's starting means."""

    def __init__(self, least_squares: LeastSquaresStep, origin: Iterate, control: Control) -> None:
        self.least_squares, self.origin, self.control = least_squares, origin, control
        self.data, self.design = least_squares.data, least_squares.design
        totals = origin.totals
        variance = float(origin.family.variance(np.array(totals.mean)))
        if variance > 0:
            self._squares = totals.squares / variance
            variation = max(totals.squares - totals.total * totals.mean, 0.0) / variance
        else:  # every outcome is on one bound
            self._squares = variation = totals.weight
        is_least_squares = origin.family.deviance_is_rss and origin.family.is_canonical  # exact after one step
        self._floor = 0.1 if is_least_squares else 0.1 * min(variation, 1.0)

    def tolerance(self, deviance: float) -> float:
        return self.control.epsilon * (abs(deviance) + self._floor)

    def is_negligible(self, deviance: float) -> bool:
        """Whether the deviance is so near 0 that no fit could improve on it, as under complete separation."""
        return self.origin.family.support.includes_bounds and deviance < _NEGLIGIBLE_DEVIANCE * self.origin.totals.total

    def deviance_at(self, point: Iterate) -> float:
        return float(fold_batches(self.data, self.design, point.deviance_of, operator.add))

    def descend(self, point: Iterate) -> Descent | None:
        """Iterate from the point. None if it, or a first step from outside the model, gives means not allowed."""
        least_squares = self.least_squares
        deviance, reduction = least_squares.deviance_and_reduction(point)
        if not math.isfinite(deviance):
            return None
        met_bound = converged = False
        iterations = 0
        previous = point
        while iterations < self.control.maxit and not converged:
            iterations += 1
            earlier, previous = previous, point  # where the last two steps started
            before = deviance
            solution, point = least_squares.step(previous, reduction)
            gain = _gain_from_factor(solution, previous)
            is_probably_last = gain is not None and gain < self.tolerance(before) / 2
            if is_probably_last:  # so no further step need be prepared
                deviance, reduction = self.deviance_at(point), None
            else:
                deviance, reduction = least_squares.deviance_and_reduction(point)
            if not previous.is_in_model:
                if not math.isfinite(deviance):
                    return None
                converged = max(before, deviance) < self.tolerance(0.0)  # an exact fit
                continue
            if gain is None:
                gain = self._gain_from_rows(previous, point, before - deviance, self.tolerance(before))
            converged = self._has_converged(before, deviance, gain)
            if self._is_acceptable(before, deviance, gain):
                continue
            met_bound |= not math.isfinite(deviance)
            point, deviance = self._shortened(previous, before, point, deviance)
            assert point.coefficients is not None
            solution, reduction = least_squares.with_coefficients(solution, point.coefficients), None
            if deviance >= before:  # no step helps
                converged = gain < 10 * self.tolerance(deviance) + _ROUNDING_OF_DEVIANCE * self._squares
                break
        return Descent(
            solution,
            previous,
            point,
            deviance,
            iterations=iterations,
            converged=converged,
            met_bound=met_bound,
            may_diverge=_may_diverge(earlier, previous, solution.centred_coefficients),
        )

    def _gain_from_rows(self, previous: Iterate, point: Iterate, fall: float, tolerance: float) -> float:
        """The promised gain, by a pass over the rows. A clear fall in deviance stands in for it, and saves the pass."""
        if fall > tolerance:
            return fall
        step = point.plus(previous.scaled(-1.0))
        return float(fold_batches(self.data, self.design, partial(_gain_of, previous, step), operator.add))

    def _has_converged(self, before: float, deviance: float, gain: float) -> bool:
        tolerance = self.tolerance(min(before, deviance))
        if gain <= tolerance / 100 + _ROUNDING_OF_GAIN * self._squares:  # whatever rounding does to the deviance
            return True
        return abs(deviance - before) < tolerance and gain < 10 * tolerance

    def _is_acceptable(self, before: float, deviance: float, gain: float) -> bool:
        rounding = _ROUNDING_OF_DEVIANCE * (self._squares + before)
        return before - deviance + rounding >= _ENOUGH_OF_GAIN * gain

    def _shortened(self, start: Iterate, before: float, target: Iterate, at_target: float) -> tuple[Iterate, float]:
        """The best of the step's repeated halves, with its deviance. That is no step if none lowers the deviance."""
        best, least = (target, at_target) if at_target < before else (start, before)
        for _ in range(_MOST_HALVINGS):
            target = start.plus(target).scaled(0.5)
            deviance = self.deviance_at(target)
            if deviance < least:
                best, least = target, deviance
            elif least < before:
                break
        return best, least


def _may_diverge(earlier: Iterate, previous: Iterate, last: Array) -> bool:
    """Whether some coefficient still moved in the last step, by not much less than in the step before.

    Near a true maximum the steps shrink fast. On the way to infinity they keep their size.
    """
    if not previous.is_in_model:
        return False
    if previous.effects is not None:  # which may run off while every coefficient stands still
        return True
    step = np.abs(last - previous.coefficients)
    is_moving = step > _MOVING_STEP * np.abs(last)
    if earlier.coefficients is not None and earlier.other_design is None:
        is_moving &= step > _SHRUNK_STEP * np.abs(previous.coefficients - earlier.coefficients)
    return bool(is_moving.any())


def _gain_from_factor(solution: Solution, previous: Iterate) -> float | None:
    """The promised gain |R d|^2. None if d is not the whole step, or R is too large to make for this alone."""
    is_factor_put_off = callable(solution.factorisation)
    if not previous.is_in_model or previous.effects is not None or is_factor_put_off:
        return None
    change = solution.factor.centred[:, :-1] @ (solution.centred_coefficients - previous.coefficients)
    return inner(change, change)


def _gain_of(point: Iterate, step: Iterate, batch: Batch) -> float:
    with np.errstate(all="ignore"):
        _, weights = point.linearised(*point.state(batch))
        return inner(weights, step.predictor_less_offset(batch) ** 2)
