"""Predictions, with their standard errors and intervals."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from olsformula.arrays import Array, T
from olsformula.design.design import Batch
from olsformula.design.frame import ModelFrame
from olsformula.design.request import WEIGHTS
from olsformula.errors import DataError, counted, warn
from olsformula.distributions import critical_value
from olsformula.inference.estimates import Estimates
from olsformula.language.values import numbers
from olsformula.models.generalized import GeneralizedModel
from olsformula.models.model import Model, joined, text_index
from olsformula.solve.block import Block
from olsformula.solve.rank import ROUNDING
from olsformula.solve.solution import RowVariances
from olsformula.sources.table import Source, Table


class Estimability(NamedTuple):
    """A row is determined by the fit if it obeys the dependences among the fitted columns.

    Two random mixes of the dependences, each scaled by what rounding could do to it, stand for all.
    """

    mixes: Array
    threshold: float

    @staticmethod
    def of(model: Model, centred: bool = True) -> Estimability | None:
        if model.rank == model.design.width:
            return None
        factor, sample = model.solution.factor, model.data.sample
        noise = np.maximum(
            factor.sizes.floors[factor.aliased], 100 * ROUNDING * factor.sizes.norms @ np.abs(factor.null_space())
        )
        typical_weight = factor.sizes.norms[0] ** 2 / model.nobs if model.design.intercept else 1.0
        if not model.design.intercept and WEIGHTS in sample.values:
            typical_weight = float(numbers(sample.value(WEIGHTS)).mean())
        scales = math.sqrt(typical_weight) / np.maximum(noise, 1e-150)
        shares = np.random.default_rng(0).uniform(1, 2, (len(scales), 2)) * scales[:, np.newaxis]
        return Estimability(factor.null_space(centred) @ shares, 4 * math.sqrt(len(scales)))

    def fails(self, departures: Array) -> Array:
        """For rows times the mixes, with the mixes along the first axis."""
        return np.asarray((np.abs(departures) > self.threshold).any(axis=0))


@dataclass(frozen=True)
class Prediction:
    """What to compute for each row. It holds no data."""

    estimates: Estimates
    interval: str
    level: float
    with_errors: bool
    on_response_scale: bool
    variances: tuple[RowVariances, ...]  # under each root of the covariance, if any are needed
    estimability: Estimability | None

    @staticmethod
    def of(
        estimates: Estimates, interval: str, level: float, with_errors: bool, on_response_scale: bool, is_new: bool
    ) -> Prediction:
        model, sandwich = estimates.model, estimates.sandwich
        variances: tuple[RowVariances, ...] = ()
        if with_errors or interval != "none":
            solution = model.solution
            if sandwich:
                variances = tuple(solution.row_variances(solution.factor.whitener @ root) for root in sandwich.roots)
            else:
                variances = (solution.unscaled_variances,)
        estimability = Estimability.of(model) if is_new else None
        if not model.data.in_memory:
            estimates = Estimates(model.without_rows(), sandwich)
        return Prediction(estimates, interval, level, with_errors, on_response_scale, variances, estimability)

    @property
    def columns(self) -> list[str] | None:
        names = ["fit", *["lwr", "upr"] * (self.interval != "none"), *["se.fit"] * self.with_errors]
        return names if len(names) > 1 else None

    def of_frame(self, frame: ModelFrame, weights: Array | None, padded: bool) -> Any:
        """`weights` has one value for each row of the frame's table."""
        model = self.estimates.model
        undetermined: list[int] = []

        def statistic(batch: Batch) -> Array:
            values = self._rows(batch, batch.weights if weights is None else weights[batch.rows])
            if self.estimability:
                failing = self.estimability.fails(batch.block.times_matrix(self.estimability.mixes))
                values[..., failing] = np.nan
                undetermined.append(int(np.count_nonzero(failing)))
            return values

        with np.errstate(all="ignore"):
            values = joined(model.design, list(model.data.request.offsets), statistic, frame)
        if count := sum(undetermined):
            warn(
                f"the fit has aliased coefficients and cannot determine {counted(count, 'new row')}, "
                "which get NaN. See alias()."
            )
        return frame.labelled(values, padded, None if self.columns is None else text_index(self.columns))

    def _rows(self, batch: Batch, weights: Array | None) -> Array:
        model = self.estimates.model
        fit = model.predictor(batch)
        link = model.family.link if isinstance(model, GeneralizedModel) and self.on_response_scale else None
        if not self.variances:
            return link.inverse(fit) if link else fit
        variances = self.estimates.variances([each.of(batch.block) for each in self.variances])
        if not self.estimates.sandwich:
            variances *= model.dispersion
        rows = [fit]
        if self.interval != "none":
            noise = model.dispersion / (1 if weights is None else weights) if self.interval == "prediction" else 0.0
            margins = critical_value(self.level, self._df(batch.block)) * np.sqrt(variances + noise)
            rows += [fit - margins, fit + margins]
        if link:
            rows = [link.inverse(row) for row in rows]
            rows[1:] = np.sort(rows[1:], axis=0)
        if self.with_errors:
            rows.append(np.sqrt(variances) * (np.abs(link.slope(fit, rows[0])) if link else 1.0))
        return np.array(rows)

    def _df(self, block: Block) -> Any:
        sandwich = self.estimates.sandwich
        if sandwich and sandwich.satterthwaite:
            return sandwich.satterthwaite(self.estimates.model.solution.basis(block).T)
        return self.estimates.df


def on_new_rows(model: Model, source: Source, also: list[str], step: Callable[[ModelFrame], T]) -> T:
    recipe = model.data.recipe
    if isinstance(source, Table):
        return step(recipe.new_frame(source))
    needed = [name for node in recipe.request.predictors.values() for name in node.names()]
    columns = [name for name in dict.fromkeys([*needed, *also]) if name in source.names]
    lazy: T = source.per_row(columns, lambda table: step(recipe.new_frame(table)))
    return lazy


def checked_weights(weights: Array, size: int) -> Array:
    if len(weights) not in (1, size):
        raise DataError(f"weights has {len(weights):,} values for {size:,} rows")
    if np.count_nonzero(weights < 0):
        raise DataError("the weights of the rows to predict must not be negative")
    return np.broadcast_to(weights, size)


class TermPrediction:
    """Each term's part of the linear predictor, centred at its mean over the fitted rows if there is an intercept."""

    def __init__(self, estimates: Estimates, is_new: bool = False) -> None:
        model = estimates.model
        self.means = np.zeros(model.design.width)
        if model.design.intercept:
            self.means = model.fold(_column_sums, operator.add) / model.data.census.kept
        self.coefficients = model.solution.coefficients
        self.constant = float(self.means @ self.coefficients)
        self.spans = [term.span for term in model.design.terms]
        factor = model.solution.factor
        self.spreads = [factor.spread(spread) for spread in estimates.spreads(factor.inverse)]
        self.estimates = Estimates(model.without_rows(), estimates.sandwich)
        self.estimability = Estimability.of(model, centred=False) if is_new else None

    def values(self, model: Model, batch: Batch) -> Array:
        by_term = np.zeros((len(self.coefficients), len(self.spans)))
        for position, span in enumerate(self.spans):
            by_term[span, position] = self.coefficients[span]
        block = batch.uncentred_block()
        values: Array = block.times_matrix(by_term) - (self.means @ by_term)[:, np.newaxis]
        if self.estimability:
            values[:, self.estimability.fails(block.times_matrix(self.estimability.mixes))] = np.nan
        return values

    def with_errors(self, model: Model, batch: Batch) -> Array:
        centred = batch.uncentred_block().dense()[:-1] - self.means[:, np.newaxis]
        errors = []
        for span in self.spans:
            parts = [np.sum((spread[span].T @ centred[span]) ** 2, axis=0) for spread in self.spreads]
            errors.append(np.sqrt(self.estimates.variances(parts)))
        return np.vstack([self.values(model, batch), *errors])

    def partial_residuals(self, model: Model, batch: Batch) -> Array:
        return self.values(model, batch) + model.residuals(batch, "working" if model.kind == "glm" else "response")


def _column_sums(model: Model, batch: Batch) -> Array:
    return batch.uncentred_block().transposed_times(np.ones(batch.size))
