"""Ordinary and weighted least squares."""

from __future__ import annotations

import math
import operator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from olsformula.arrays import Array, merge_ranges, ratio
from olsformula.design.centres import SampledRows
from olsformula.design.data import ModelData
from olsformula.design.design import Batch, Design
from olsformula.design.request import RESPONSE
from olsformula.errors import DataError
from olsformula.language.text import why_not_numbers
from olsformula.language.values import Factor, Matrix, has_words, numbers
from olsformula.models.capabilities import Projection, WithLikelihood, WithSampler
from olsformula.models.folds import block_fold
from olsformula.models.model import Model
from olsformula.solve.block import Block
from olsformula.solve.least_squares import solve
from olsformula.solve.problem import Problem

_PERFECT_SHARE = 1e-15  # of the fitted values' size, below which a residual is rounding error


@dataclass(frozen=True)
class LeastSquaresModel(WithLikelihood, WithSampler):
    """What follows from the sums of squares, with or without absorbed factors."""

    function_name = "ols"

    def residuals(self, batch: Batch, kind: str) -> Array:
        residuals = super().residuals(batch, kind)
        if self.df_residual:
            return residuals
        has_weight = True if batch.weights is None else batch.weights > 0
        return np.where(has_weight, 0.0, residuals)  # the fit passes through those rows, but for rounding

    def simulated(self, batch: Batch, count: int, random: np.random.Generator) -> Array:
        noise = random.standard_normal((count, batch.size)) * self.sigma
        if batch.weights is not None:
            noise /= np.sqrt(np.where(batch.weights > 0, batch.weights, np.nan))
        return np.asarray(self.fitted(batch) + noise)

    @property
    def r_squared(self) -> float:
        """About the mean, or about 0 without an intercept."""
        if self.rank <= self.design.intercept:
            return 0.0
        explained = self.solution.explained_norm
        return ratio(explained, math.hypot(explained, self.solution.residual_norm)) ** 2

    @property
    def adjusted_r_squared(self) -> float:
        if self.rank <= self.design.intercept:
            return 0.0
        return 1 - self.per_degree_of_freedom((1 - self.r_squared) * (self.nobs - self.design.intercept))

    @cached_property
    def weights_vary(self) -> bool:
        if not self.data.request.weights:
            return False
        least, most = self.fold(_weight_range, merge_ranges)
        return bool(least < most)

    def log_likelihood(self) -> float:
        log_weights = self.fold(sum_of_log_weights, operator.add) if self.data.request.weights else 0.0
        return normal_loglik_of_norm(self.deviance_root, self.nobs) + log_weights / 2

    @property
    def deviance_root(self) -> float:
        return self.solution.residual_norm if self.df_residual else 0.0

    @property
    def dispersion_root(self) -> float:
        """Sigma. A constant response gets its rounding error instead, so that a slope of noise is not significant."""
        if self._has_constant_response:
            return self._rounding_error
        return self.sigma

    @property
    def _has_constant_response(self) -> bool:
        rounding = self._rounding_error
        return self.solution.explained_norm < rounding and self.sigma < rounding

    @property
    def _rounding_error(self) -> float:
        return _PERFECT_SHARE * self._fitted_norm / math.sqrt(self.nobs)

    @property
    def _fitted_norm(self) -> float:
        return self.solution.fitted_norm

    @property
    def is_perfect(self) -> bool:
        """Whether the residuals are only rounding error, as they are for a constant response."""
        df = self.df_residual
        return df > 0 and self.solution.residual_norm <= self._rounding_error * math.sqrt(df)


@dataclass(frozen=True)
class LinearModel(LeastSquaresModel, Projection):
    def refit(self, data: ModelData, design: Design) -> LinearModel:
        return fit_linear(data, design)


def normal_loglik(rss: float, rows: int) -> float:
    return -rows / 2 * (math.log(2 * math.pi * rss / rows) + 1) if rss else math.inf


def normal_loglik_of_norm(residual_norm: float, rows: int) -> float:
    """The same from the root of the residual sum of squares, which is a float even where the sum is not."""
    return normal_loglik(1.0, rows) - rows * math.log(residual_norm) if residual_norm else math.inf


def _weight_range(model: Model, batch: Batch) -> tuple[float, float]:
    weights = np.ones(1) if batch.weights is None else batch.weights
    return weights.min(initial=np.inf), weights.max(initial=-np.inf)


def sum_of_log_weights(model: Model, batch: Batch) -> float:
    """Over the rows that have weight."""
    return 0.0 if batch.weights is None else float(np.log(batch.weights[batch.weights > 0]).sum())


def require_numeric_response(data: ModelData) -> None:
    response = data.sample.values[RESPONSE]
    if not isinstance(response, (Factor, Matrix)):
        return
    text = data.request.formula.response.text
    if isinstance(response, Factor) and has_words(response):
        advice = why_not_numbers(response.levels)
        if len(response.levels) == 2:
            advice += ", or use glm(..., family='binomial') for two outcomes"
        kind = "text" if response.kind == "text" else "a factor"
        raise DataError(f"the response {text} must be numeric, but it is {kind}. {advice}")
    if isinstance(response, Matrix) and len(response.columns) != 1:
        raise DataError(f"the response {text} has {len(response.columns)} columns, where one is needed")


def fit_linear(data: ModelData, design: Design) -> LinearModel:
    problem, _ = linear_problem(data, design)
    return LinearModel(data, design, solve(problem))


def linear_problem(data: ModelData, design: Design) -> tuple[Problem, float]:
    """The problem, and what was subtracted from its response to centre it."""
    require_numeric_response(data)
    sampled = SampledRows.of(data.sample)
    targets = numbers(data.sample.values[RESPONSE][sampled.rows])
    for key in data.request.offsets:
        targets = targets - numbers(data.sample.values[key][sampled.rows])
    centre = sampled.bulk(targets).centre if design.constant else 0.0
    centring = design.centring.with_response(design.constant, design.width, centre)
    problem = Problem(
        fold=block_fold(data, design, partial(centred_block, centre)),
        layout=design.layout,
        centring=centring,
        intercept=design.intercept,
        exact_columns=design.powers,
        rows=data.known_rows,
        uncentred_fold=block_fold(data, design, _uncentred_block),
    )
    if not problem.is_small:
        problem = problem._replace(typical_response=_typical_size(targets - centre))
    return problem, centre


def _typical_size(values: Array) -> float:
    """The lower quartile of the sizes that are not zero, so that a group of huge values does not set it."""
    sizes = np.sort(np.abs(values[values != 0]))
    return float(sizes[len(sizes) // 4]) if len(sizes) else math.inf


def centred_block(centre: float, batch: Batch) -> Block:
    return batch.block.overwrite_response(batch.less_offset(batch.response) - centre, batch.weights)


def _uncentred_block(batch: Batch) -> Block:
    return batch.uncentred_block().overwrite_response(batch.less_offset(batch.response), batch.weights)
