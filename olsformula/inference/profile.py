"""Confidence intervals of a `glm` from the profile likelihood."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from olsformula.arrays import Array
from olsformula.errors import listed, warn
from olsformula.inference.distributions import critical_value
from olsformula.models.generalized import GeneralizedModel
from olsformula.models.model import block_fold
from olsformula.models.reweighting import reweighted_problem
from olsformula.progress import tracked
from olsformula.solve.least_squares import first_pass, solve

_MOST_STEPS = 50


def profile_intervals(model: GeneralizedModel, positions: Sequence[int], level: float) -> Array:
    """For kept coefficients: where the best deviance has risen by the critical amount. NaN if it never does."""
    rise = critical_value(level, math.inf) ** 2 * model.dispersion
    if not rise > 0:  # an exact fit, or one with no residual degrees of freedom
        return np.tile(model.solution.coefficients[model.solution.kept[list(positions)]] + rise, (2, 1))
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
    """As Venzon and Moolgavkar do, step to where the local quadratic's contour goes furthest along the coefficient."""
    data, design, target = model.data, model.design, model.deviance + rise
    template = reweighted_problem(data, design, model.current)
    reduce_block, merge = first_pass(template)
    solution, point, deviance = model.solution, model.solution.centred_coefficients, model.deviance
    end, error = math.nan, model.solution.unit_errors[position] * math.sqrt(model.dispersion)
    for _ in range(_MOST_STEPS):
        factor = solution.factor
        if factor.rank != model.rank:
            return math.nan
        to_optimum = factor.centred[:, :-1] @ (solution.centred_coefficients - point)
        reach = side * math.sqrt(max(target - deviance + float(to_optimum @ to_optimum), 0.0))
        along = factor.inverse[position] / solution.unit_errors[position]
        previous, end = (
            end,
            float(solution.coefficients[factor.kept[position]] + reach * solution.unit_errors[position]),
        )
        if (
            abs(end - previous) < 1e-5 * min(error, abs(end - model.solution.coefficients[factor.kept[position]]))
            and abs(deviance - target) < 1e-3 * rise
        ):
            return end
        step = solution.centred_coefficients + factor.whitener @ (reach * along) - point
        for _ in range(_MOST_STEPS):
            trial = model.current.at(point + step)
            deviance, reduced = trial.visit(data, design, reduce_block, merge)
            if deviance < target + rise:
                break
            step = step / 2
        else:
            return math.nan
        point = point + step
        solution = solve(template._replace(fold=block_fold(data, design, trial.posed)), reduced)
    return math.nan
