"""Profile intervals of a mixed model, from its cross-products.

An interval holds the values of a parameter at which the least deviance over all the others is within z^2 of its
minimum, for the normal quantile z. As in lme4, the deviance is that of maximum likelihood even for a fit by REML.
The root of the excess is nearly linear in the parameter, so each end is bracketed and solved on that scale.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from itertools import combinations

import numpy as np
import scipy

from olsformula.arrays import Array
from olsformula.errors import ModelError
from olsformula.inference.mixed.variances import Block, HeldVariance, Parameter, Surface
from olsformula.models.mixed.model import MixedModel
from olsformula.solve.mixed.criterion import Criterion
from olsformula.solve.mixed.optimum import optimum
from olsformula.solve.mixed.products import CrossProducts, inverse_scale

_MOST_STEPS = 40
_LEAST_SIGMA = 1e-4  # as a share of its estimate. The deviance has no value at zero itself
_END_TOLERANCE = 1e-7  # of the last step
_DEVIANCE_SLACK = 1e-3  # a profile that falls further below the fit has found a better one


def _blocks(model: MixedModel) -> list[Block]:
    return [Block(term.factor, tuple(range(term.span.start, term.span.stop))) for term in model.random.terms]


def variance_parameters(model: MixedModel) -> dict[str, Parameter]:
    """By lme4's labels: each block's standard deviations and then its correlations, and last the residuals'."""
    parameters = []
    for block in _blocks(model):
        parameters += [Parameter(block, (column,)) for column in block.columns]
        parameters += [Parameter(block, pair) for pair in combinations(block.columns, 2)]
    labelled = {f".sig{number:02}": parameter for number, parameter in enumerate(parameters, 1)}
    return labelled | {".sigma": Parameter(None)}


class Profile:
    """The intervals of one model at one level."""

    def __init__(self, model: MixedModel, level: float) -> None:
        self._model = model
        self._best = optimum(model.products, model.nobs, restricted=False, start=model.optimum.relative_covariances)
        self._quantile = float(scipy.special.ndtri((1 + level) / 2))

    def of_variance(self, parameter: Parameter) -> tuple[float, float]:
        """An end that the deviance never reaches is the parameter's bound."""
        surface = self._surface()
        deviance = HeldVariance(surface, parameter)
        estimate, step = surface.estimate(parameter), surface.first_step(parameter)
        lowest, highest = (-1.0, 1.0) if parameter.is_correlation else (0.0, math.inf)
        if parameter.block is None:
            lowest = _LEAST_SIGMA * estimate
        return self._end(deviance, estimate, -step, lowest), self._end(deviance, estimate, step, highest)

    def of_combination(self, value: float, in_basis: Array) -> tuple[float, float]:
        """For a combination of the coefficients with this estimate, which is `in_basis` times R b."""
        model = self._model
        factor, length = model.optimum.factor, float(scipy.linalg.norm(in_basis))
        # These turn [X y] into the residuals, the column of the combination, and the columns that leave it alone.
        inverse = scipy.linalg.solve_triangular(factor, np.eye(len(factor)))
        residuals = inverse[:, -1] * factor[-1, -1]
        direction = in_basis / length
        along = inverse[:, :-1] @ direction
        others = inverse[:, :-1] @ scipy.linalg.null_space(direction[np.newaxis])

        def deviance(distance: float) -> float:
            products = _with_columns(model.products, np.column_stack([others, residuals - distance * along]))
            return optimum(products, model.nobs, restricted=False, start=self._best.relative_covariances).criterion

        by_likelihood = scipy.linalg.solve_triangular(self._best.factor[:-1, :-1], self._best.factor[:-1, -1])
        estimate = float(direction @ (factor[:-1, :-1] @ by_likelihood - factor[:-1, -1]))
        step = self._quantile * model.optimum.sigma
        lower, upper = self._end(deviance, estimate, -step, -math.inf), self._end(deviance, estimate, step, math.inf)
        return value + length * lower, value + length * upper

    def _surface(self) -> Surface:
        products, best = self._model.products, self._best
        criterion = Criterion(products, self._model.nobs, restricted=False)

        def at(relative_covariances: list[Array], sigma: float) -> tuple[float, list[Array], float]:
            point = criterion.at(relative_covariances, sigma)
            return point.value, point.gradients, point.log_sigma_gradient

        inverses = [best.sigma * inverse_scale(scale) for scale in products.scales]
        return Surface(
            at,
            _blocks(self._model),
            covariances=[best.sigma**2 * each for each in best.relative_covariances],
            resolutions=[inverse @ inverse.T for inverse in inverses],
            sigma=best.sigma,
            rows=self._model.nobs,
        )

    def _end(self, deviance: Callable[[float], float], estimate: float, step: float, bound: float) -> float:
        """Walk from the estimate towards the bound until the end is passed, and then solve for it."""

        @cache
        def overshoot(value: float) -> float:
            excess = 0.0 if value == estimate else deviance(value) - self._best.criterion
            if excess < -_DEVIANCE_SLACK:
                raise ModelError(
                    "the likelihood has more than one peak, so it cannot be profiled. "
                    "Simplify the random effects, or use method='Wald'"
                )
            return math.sqrt(max(excess, 0)) - self._quantile

        inner = estimate
        for _ in range(_MOST_STEPS):
            outer = min(estimate + step, bound) if step > 0 else max(estimate + step, bound)
            if overshoot(outer) >= 0:
                return float(scipy.optimize.brentq(overshoot, inner, outer, xtol=_END_TOLERANCE * abs(step)))
            if outer == bound:
                break
            inner, step = outer, 2 * step
        return bound


def _with_columns(products: CrossProducts, change: Array) -> CrossProducts:
    """The cross-products of [X y] times `change`."""
    sums = tuple(change.T @ each for each in products.sums)
    return replace(products, sums=sums, gram=change.T @ products.gram @ change)
