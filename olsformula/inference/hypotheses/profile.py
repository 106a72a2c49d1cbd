"""Confidence intervals of a `glm` from the profile likelihood.

An end is where the least deviance, with the coefficient held there, has risen by the critical amount. A quick
search moves the coefficient and the others together. Where it fails, or means can meet their bounds, a slow one
refits the others at each value tried.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from olsformula.arrays import Array
from olsformula.distributions import critical_value
from olsformula.errors import listed, warn
from olsformula.models.generalized import GeneralizedModel, search_of
from olsformula.models.glm.iterate import Iterate
from olsformula.models.glm.least_squares_step import LeastSquaresStep
from olsformula.models.glm.reweighting import Control, Search
from olsformula.models.glm.starts import constant_start
from olsformula.progress import tracked
from olsformula.solve.solution import Solution

_MOST_STEPS = 50
_SHARE_OF_CONSTANT = 1e-3  # how far a start moves towards a constant mean
_END_TOLERANCE = 1e-5  # relative to the end's distance from the estimate
_RISE_TOLERANCE = 1e-3
_BLOCKED_SHARE = 1e-6  # of the step that was wanted. If no more is allowed, the means have met their bounds
_MOST_EXTRAPOLATION = 20  # as a multiple of the furthest distance that was too short
_BARRIER_WEIGHTS = (1e-2, 1e-4, 1e-6, 1e-8)  # see models.glm.starts


def profile_intervals(model: GeneralizedModel, positions: Sequence[int], level: float) -> Array:
    """For kept coefficients: where the best deviance has risen by the critical amount. NaN if it never does."""
    rise = critical_value(level, math.inf) ** 2 * model.dispersion
    if not rise > 0:  # an exact fit, or one with no residual degrees of freedom
        estimates = model.solution.coefficients[model.solution.kept[list(positions)]]
        return np.tile(estimates if rise == 0 else np.full_like(estimates, np.nan), (2, 1))
    ends = [
        [_end(model, position, side, rise) for side in (-1, 1)]
        for position in tracked(positions, "confint", len(positions))
    ]
    unfound = [model.kept_names[position] for position, pair in zip(positions, ends) if np.isnan(pair).any()]
    if unfound:
        warn(
            f"The profile of {listed(unfound)} did not converge to an end of the interval, which is given as NaN. "
            "The interval may be unbounded, or meet the edge of the means that the family allows."
        )
    return np.array(ends).reshape(-1, 2).T


def _end(model: GeneralizedModel, position: int, side: int, rise: float) -> float:
    if model.family.has_edge and model.troubles:
        return _end_by_refits(model, position, side, rise)
    end = _end_by_contours(model, position, side, rise)
    if math.isnan(end) and not model.troubles:  # under separation there may be no end to find
        return _end_by_refits(model, position, side, rise)
    return end


def _end_by_contours(model: GeneralizedModel, position: int, side: int, rise: float) -> float:
    """As Venzon and Moolgavkar do, step to where the local quadratic's contour goes furthest along the coefficient."""
    target = model.deviance + rise
    least_squares = LeastSquaresStep(model.data, model.design, model.current)
    solution, point, deviance = model.solution, model.solution.centred_coefficients, model.deviance
    end, error = math.nan, model.solution.unit_errors[position] * math.sqrt(model.dispersion)
    for _ in range(_MOST_STEPS):
        if len(solution.kept) != model.rank:
            return math.nan
        to_optimum = solution.fitted_squares(solution.centred_coefficients - point)
        reach = side * math.sqrt(max(target - deviance + to_optimum, 0.0))
        column = solution.kept[position]
        previous_end = end
        end = float(solution.coefficients[column] + reach * solution.unit_errors[position])
        half_width = abs(end - model.solution.coefficients[column])
        has_settled = abs(end - previous_end) < _END_TOLERANCE * min(error, half_width)
        if has_settled and abs(deviance - target) < _RISE_TOLERANCE * rise:
            return end
        step = solution.centred_coefficients + reach * solution.direction_of(position) - point
        for _ in range(_MOST_STEPS):
            trial = model.current.at(point + step)
            deviance, reduction = least_squares.deviance_and_reduction(trial)
            if deviance < target + rise:
                break
            step = step / 2
        else:
            return math.nan
        point = point + step
        solution = least_squares.solve(trial, reduction)
    return math.nan


class _LostColumnError(Exception):
    """The weights have grown so unequal that a column is aliased."""


class _HeldStep(LeastSquaresStep):
    """A least-squares step in which one kept coefficient is held at `value`, which the caller moves."""

    def __init__(self, model: GeneralizedModel, position: int) -> None:
        super().__init__(model.data, model.design, model.current)
        self.position, self.column = position, int(model.solution.kept[position])
        self.rank, self.value = model.rank, float(model.solution.coefficients[self.column])
        self.direction = np.zeros(model.design.width)

    def solve(self, point: Iterate, reduction: Any = None) -> Solution:
        """Also sets `direction`: how all the coefficients follow a unit change in the held one, at this point."""
        free = super().solve(point, reduction)
        if len(free.kept) != self.rank:
            raise _LostColumnError
        error = free.unit_errors[self.position]
        self.direction = free.direction_of(self.position) / error
        shortfall = self.value - free.coefficients[self.column]
        return self.with_coefficients(free, free.centred_coefficients + self.direction * shortfall)


def _best_coefficients(search: Search, start: Array, shrinkages: Sequence[float]) -> Array | None:
    """Where Newton's method ends, with each barrier weight in turn. None if it fails."""
    for shrinkage in shrinkages:
        try:
            found = search.descend(search.origin.at(start)._replace(uses_newton=True, shrinkage=shrinkage))
        except _LostColumnError:
            return None
        if found is None or (shrinkage == shrinkages[-1] and not found.converged):
            return None
        start = found.solution.centred_coefficients
    return start


def _end_by_refits(model: GeneralizedModel, position: int, side: int, rise: float) -> float:
    """The secant method on the root of the rise, which is nearly linear. An end may be the last value allowed."""
    held = _HeldStep(model, position)
    # A smaller epsilon would press means so near their bounds that the weights alias columns.
    search = Search(held, model.current, Control(maxit=_MOST_STEPS))
    shrinkages = _BARRIER_WEIGHTS if model.family.has_edge else (0.0,)
    estimate, target = held.value, math.sqrt(rise)
    inside = _off_the_bounds(model)
    held.value = float(held.with_coefficients(model.solution, inside).coefficients[held.column])
    tried = [(0.0, 0.0)]  # distances from the estimate, with the roots of their rises
    wanted = model.solution.unit_errors[position] * target
    for _ in range(2 * _MOST_STEPS):
        central = _best_coefficients(search, inside, shrinkages[:1])
        inside = inside if central is None else central
        step = _allowed_step(search, inside, held.direction, estimate + side * wanted - held.value)
        held.value += step
        inside = inside + held.direction * step
        best = _best_coefficients(search, inside, shrinkages)
        if best is None:
            return math.nan
        distance = abs(held.value - estimate)
        root = math.sqrt(max(search.deviance_at(search.origin.at(best)) - model.deviance, 0.0))
        is_blocked = root < target and abs(step) <= _BLOCKED_SHARE * (wanted - distance)
        if abs(root - target) < _END_TOLERANCE * target or is_blocked:
            return held.value
        tried.append((distance, root))
        wanted = _next_distance(tried, target)
    return math.nan


def _off_the_bounds(model: GeneralizedModel) -> Array:
    """The centred estimates, moved a little towards a constant mean if a mean may lie on a bound."""
    estimates = model.solution.centred_coefficients
    if not model.family.has_edge:
        return estimates
    constant = constant_start(search_of(model.data, model.design, Iterate(model.family, model.totals), model.control))
    if constant is None or constant.coefficients is None:
        return estimates
    return np.asarray(estimates + _SHARE_OF_CONSTANT * (constant.coefficients - estimates))


def _allowed_step(search: Search, point: Array, direction: Array, step: float) -> float:
    """The step, halved until the means that it leads to are allowed."""
    for _ in range(_MOST_STEPS):
        if math.isfinite(search.deviance_at(search.origin.at(point + direction * step))):
            return step
        step /= 2
    return 0.0


def _next_distance(tried: Sequence[tuple[float, float]], target: float) -> float:
    """By the secant of the last two tries, or by bisection if that leaves the bracket."""
    below = max(distance for distance, root in tried if root < target)
    above = min((distance for distance, root in tried if root > target), default=_MOST_EXTRAPOLATION * below)
    (earlier, earlier_root), (last, last_root) = tried[-2:]
    if last_root != earlier_root:
        secant = last + (target - last_root) * (last - earlier) / (last_root - earlier_root)
        if below < secant < above:
            return secant
    return (below + above) / 2
