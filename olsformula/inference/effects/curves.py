"""The fitted curve along one predictor, with the points to draw beside it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from olsformula.arrays import Array
from olsformula.errors import ModelError
from olsformula.inference.effects.grid import ReferenceGrid
from olsformula.inference.effects.prediction import Prediction
from olsformula.language.values import Dates, Factor, Matrix, labelled, numbers
from olsformula.models.links import IDENTITY
from olsformula.models.model import Model

_CURVE_POINTS = 200
_MOST_NUMERIC_LEVELS = 30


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
    is_adjusted: bool  # whether the points were moved to typical values of the other predictors
    is_linear: bool  # whether a point's distance from the curve can be its residual


def fitted_curve(model: Model, prediction: Prediction, given: str | None) -> FittedCurve:
    """The prediction along one column, averaged over other factors and with other covariates at their means.

    Each point of a linear model is moved to those values too, so that its distance from the curve is its residual.
    """
    frame = model.data.whole("a plot")
    grid = ReferenceGrid(model)
    name = _predictor_to_draw(grid, given)
    column = frame.column(name)
    if isinstance(column, Matrix):
        raise ModelError(f"{name} has several columns, so it cannot be an axis")
    levels = grid.labels(name) if isinstance(column, Factor) or name in grid.discrete else None
    if levels and (isinstance(column, Factor) or len(levels) <= _MOST_NUMERIC_LEVELS):
        x = labelled(column).recoded(tuple(levels)).codes.astype(float)
        along = np.arange(len(levels), dtype=float)
    else:
        x, levels = numbers(column), None
        if name in grid.discrete:
            along = numbers(grid.values[name])
        else:
            along = np.linspace(np.nanmin(x), np.nanmax(x), _CURVE_POINTS)
        grid.values[name] = along
    curve = np.atleast_2d(prediction.results(prediction.estimates.combinations(*grid.averaged_rows([name]))))
    on_curve = np.interp(x, along, curve[0])
    is_linear = model.link is IDENTITY
    is_adjusted = is_linear and len(grid.values) > 1
    if is_adjusted:
        y = on_curve + model.of_frame(lambda _, batch: model.residuals(batch, "response"), frame)
    else:
        y = model.of_frame(type(model).observed, frame)
    return FittedCurve(
        name=name,
        x=x,
        y=y,
        on_curve=on_curve,
        grid=along,
        curve=curve,
        levels=levels,
        is_dates=isinstance(column, Dates) and not levels,
        is_adjusted=is_adjusted,
        is_linear=is_linear,
    )


def _predictor_to_draw(grid: ReferenceGrid, given: str | None) -> str:
    if given:
        return grid.column(given)
    if not grid.values:
        raise ModelError("the model has no predictor")
    if len(grid.values) > 1:
        raise ModelError(f"name the predictor to draw, one of {', '.join(grid.values)}")
    return next(iter(grid.values))
