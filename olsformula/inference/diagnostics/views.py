"""The numbers behind the plots of a fit."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from olsformula.arrays import Array
from olsformula.design.design import Batch
from olsformula.design.request import RESPONSE
from olsformula.errors import ModelError
from olsformula.distributions import critical_value
from olsformula.inference.estimates import Estimates
from olsformula.inference.effects.grid import Grid
from olsformula.inference.diagnostics.influence import Influence
from olsformula.inference.effects.prediction import Estimability
from olsformula.language.values import Dates, Factor, Matrix, Value, labelled, numbers
from olsformula.models.generalized import GeneralizedModel
from olsformula.models.model import Model
from olsformula.models.outcomes import outcomes_of

_CURVE_POINTS = 200


class Diagnostics:
    """One value for each row with weight. Leverages are computed only if a plot needs them."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.frame = model.data.whole("a plot").without_zero_weights()

    @cached_property
    def _basic(self) -> Array:
        kind = "response" if self.model.kind == "ols" else "pearson"
        return self.model.of_frame(
            lambda model, batch: np.array([model.predictor(batch), model.residuals(batch, kind)]), self.frame
        )

    @cached_property
    def _influence(self) -> Array:
        return self.model.of_frame(_influence_rows, self.frame)

    @property
    def fitted(self) -> Array:
        return self._basic[0]  # type: ignore[no-any-return]

    @property
    def residuals(self) -> Array:
        return self._basic[1]  # type: ignore[no-any-return]

    @property
    def standardized(self) -> Array:
        if self.model.kind == "gls":
            return self.model.of_frame(lambda model, batch: model.residuals(batch, "normalized"), self.frame)
        return self._influence[0]  # type: ignore[no-any-return]

    @property
    def pearson(self) -> Array:
        return self.standardized if self.model.kind != "glm" else self._influence[3]

    @property
    def leverage(self) -> Array:
        return self._influence[1]  # type: ignore[no-any-return]

    @property
    def cooks_distance(self) -> Array:
        return self._influence[2]  # type: ignore[no-any-return]

    def label(self, row: int) -> str:
        return str(self.frame.table.index[row if self.frame.kept is None else self.frame.kept[row]])


def _influence_rows(model: Model, batch: Batch) -> Array:
    influence = Influence(model, batch)
    with np.errstate(all="ignore"):
        rows = [influence.standardized(), influence.leverage, influence.cooks_distance()]
        return np.array([*rows, influence.standardized_pearson()] if model.kind == "glm" else rows)


class FittedCurve(NamedTuple):
    """For a factor, `x` and `grid` are positions into `levels`."""

    name: str
    x: Array
    y: Array
    on_curve: Array  # the curve at each row's x
    grid: Array
    curve: Array  # rows of the fit and, with a band, its two ends
    levels: list[str] | None
    is_dates: bool
    is_adjusted: bool


def fitted_curve(estimates: Estimates, given: str | None, interval: str, level: float) -> FittedCurve:
    """The prediction along one column, averaged over other factors and with other covariates at their means.

    Each point of a linear model is moved to those values too, so that its distance from the curve is its residual.
    """
    model = estimates.model
    frame = model.data.whole("a plot")
    grid = Grid(model)
    if given is None and len(grid.values) != 1:
        raise ModelError(
            f"name the predictor to draw, one of {', '.join(grid.values)}"
            if grid.values
            else "the model has no predictor"
        )
    name = grid.column(given) if given else next(iter(grid.values))
    column = frame.column(name)
    if isinstance(column, Matrix):
        raise ModelError(f"{name} has several columns, so it cannot be an axis")
    levels = grid.labels(name) if isinstance(column, Factor) or name in grid.discrete else None
    if levels and (isinstance(column, Factor) or len(levels) <= 30):
        x, along = labelled(column).recoded(tuple(levels)).codes.astype(float), np.arange(len(levels), dtype=float)
    else:
        x, levels = numbers(column), None
        along = grid.values[name] = (
            numbers(grid.values[name])
            if name in grid.discrete
            else np.linspace(np.nanmin(x), np.nanmax(x), _CURVE_POINTS)
        )
    curve = _along(estimates, *grid.averaged_rows([name]), interval, level)
    on_curve, is_adjusted = np.interp(x, along, curve[0]), len(grid.values) > 1 and model.kind != "glm"
    if isinstance(model, GeneralizedModel):
        y = model.of_frame(lambda glm, batch: outcomes_of(glm.family, batch).y, frame)
    else:
        y = (
            on_curve + model.of_frame(lambda _, batch: model.residuals(batch, "response"), frame)
            if is_adjusted
            else numbers(frame.value(RESPONSE))
        )
    return FittedCurve(
        name, x, y, on_curve, along, curve, levels, isinstance(column, Dates) and not levels, is_adjusted
    )


def _along(estimates: Estimates, rows: Array, offsets: Array, interval: str, level: float) -> Array:
    model, factor = estimates.model, estimates.model.solution.factor
    fit = rows @ model.solution.coefficients + offsets
    if estimability := Estimability.of(model, centred=False):
        fit[estimability.fails((rows @ estimability.mixes).T)] = np.nan
    curves = [fit]
    if interval != "none":
        in_basis = rows[:, factor.kept] @ factor.inverse
        variances = estimates.errors_of(in_basis) ** 2 + model.dispersion * (interval == "prediction")
        margins = critical_value(level, estimates.df_of(in_basis)) * np.sqrt(variances)
        curves += [fit - margins, fit + margins]
    return np.array(
        [model.family.link.inverse(each) for each in curves] if isinstance(model, GeneralizedModel) else curves
    )


def added_variable(model: Model, position: int) -> tuple[Array, Array, float]:
    """A kept column and the response, each with the other columns regressed out, and the slope between them."""
    solution, frame = model.solution, model.data.whole("a plot").without_zero_weights()
    direction = solution.factor.whitener @ solution.factor.inverse[position] / solution.variances[position]
    x, residuals = model.of_frame(
        lambda _, batch: np.array([batch.block.times(direction), model.residuals(batch, "working")]), frame
    )
    slope = float(solution.coefficients[solution.kept[position]])
    return x, residuals + slope * x, slope


def component_and_residual(model: Model, position: int) -> tuple[str, Value, Array, Array]:
    """A main effect's variable, its part of the fit about its mean, and that part plus the residuals."""
    term, frame = model.design.terms[position], model.data.whole("a plot").without_zero_weights()
    coefficients = np.zeros(model.design.width)
    coefficients[term.span] = model.solution.coefficients[term.span]
    part, residuals = model.of_frame(
        lambda _, batch: np.array([batch.block.times(coefficients), model.residuals(batch, "working")]), frame
    )
    label = term.coded.term[0]
    value = frame.value(label)
    if isinstance(value, Matrix) and len(value.columns) > 1:
        columns = [name for name in model.formula.variables[label].names() if name in frame.table.names]
        label, value = (columns[0], frame.column(columns[0])) if len(columns) == 1 else (label, part)
    return label, value, part - part.mean(), part - part.mean() + residuals
