"""The fitted curves along one predictor, one for each group of rows, with the points to draw beside them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from olsformula.arrays import Array
from olsformula.design.frame import ModelFrame
from olsformula.errors import ModelError
from olsformula.inference.effects.grid import ReferenceGrid
from olsformula.inference.effects.nesting import Nests, find_nests
from olsformula.inference.effects.prediction import Prediction
from olsformula.inference.effects.weighting import grid_weights
from olsformula.language.values import Dates, Factor, Matrix, Value, labelled, numbers, words
from olsformula.models.links import IDENTITY
from olsformula.models.model import Model

_CURVE_POINTS = 200
_MOST_NUMERIC_LEVELS = 30
_MOST_CURVES = 30
_MOST_CURVES_BY_DEFAULT = 12
_MOST_VALUES_KEPT = 5  # a number with more distinct values is drawn at these quantiles
_TYPICAL_QUANTILES = (0.1, 0.5, 0.9)
_ROUNDING_OF_A_MEAN = 1e-12  # relative to the largest value


class Curve(NamedTuple):
    """One group. For a factor on the axis, `x` and `grid` are positions among its levels."""

    setting: dict[str, Value]  # the one value of each variable that defines the group
    x: Array
    y: Array
    on_curve: Array  # the curve at each row's x
    grid: Array
    heights: Array  # rows of the fit and, with a band, its two ends
    has_own_levels: bool  # whether other factors are averaged only over the levels that the group has


class FittedCurves(NamedTuple):
    name: str
    curves: list[Curve]
    levels: list[str] | None
    others: dict[str, Value]  # each remaining column: the value that it is held at, or those averaged over
    rounded: list[str]  # the columns by which a row joins the curve of the nearest value
    is_dates: bool
    is_adjusted: bool  # whether the points were moved to typical values of the other predictors
    is_linear: bool  # whether a point's distance from the curve can be its residual


class _Grouping(NamedTuple):
    title: str
    shown: Value  # the values, or the levels that the formula makes of them
    values: Value
    codes: Array  # for each row, a position among the values
    is_rounded: bool


def grouping_columns(grid: ReferenceGrid, name: str, given: Sequence[str] | None) -> list[str]:
    """The columns that were asked for. By default, the factors that interact with `name`, while the curves are few."""
    if given is not None:
        columns = list(dict.fromkeys(grid.column(each) for each in given))
        if name in columns:
            raise ModelError(f"{name} is on the x axis, so by= must name another predictor")
        return columns
    terms = [{column for key in term for column in grid.inputs[key]} for term in grid.model.formula.terms]
    partners = {column for term in terms if name in term for column in term} - {name}
    columns, count = [], 1
    for column, values in grid.values.items():
        factor = _factor_made_of(grid, column)
        size = len(grid.model.data.recipe.levels[factor] if factor else values)
        if column in partners and size > 1 and count * size <= _MOST_CURVES_BY_DEFAULT:
            columns.append(column)
            count *= size
    return columns


def _factor_made_of(grid: ReferenceGrid, name: str) -> str | None:
    """The variable, such as cut(age, 3) or I(age > 65), if the column enters the model only as that factor."""
    users = [key for key, columns in grid.inputs.items() if name in columns]
    if len(users) == 1 and grid.inputs[users[0]] == [name] and users[0] in grid.model.data.recipe.levels:
        return users[0]
    return None


def fitted_curves(grid: ReferenceGrid, prediction: Prediction, name: str, by: Sequence[str]) -> FittedCurves:
    """The prediction along one column, averaged over other factors and with other covariates at their means.

    Each point of a linear model is moved to those values too, so that its distance from the curve is its residual.
    The grid's values are overwritten.
    """
    model: Model = grid.model
    frame = model.data.whole("a plot")
    column = frame.column(name)
    if isinstance(column, Matrix):
        raise ModelError(f"{name} has several columns, so it cannot be an axis")
    axis_values = grid.values[name]
    has_few_values = name in grid.discrete and len(axis_values) <= _MOST_NUMERIC_LEVELS
    levels = grid.labels(name) if isinstance(column, Factor) or has_few_values else None
    if levels:
        codes = labelled(column).recoded(tuple(levels)).codes
        x = np.where(codes < 0, len(levels) - 1.0, codes)  # a level made of missing values is the last
    else:
        x = numbers(column)

    groupings = {each: _grouping(grid, frame, each) for each in by}
    others = {each: _as_reported(grid, each) for each in grid.values if each != name and each not in by}
    rounded = [each for each, grouping in groupings.items() if grouping.is_rounded]
    is_linear = model.link is IDENTITY
    is_adjusted = is_linear and bool(others or rounded)
    observed = model.of_frame(type(model).observed, frame)
    residuals = model.of_frame(lambda _, batch: model.residuals(batch, "response"), frame) if is_adjusted else None
    averaged = {each: values for each, values in others.items() if len(values) > 1}
    nests = {inner: outer for inner, outer in find_nests(grid).items() if {inner, *outer} <= set(averaged)}

    curves = []
    for cell, rows in _groups(groupings):
        own_x = x[rows]
        if levels or name in grid.discrete:
            along = np.unique(own_x[~np.isnan(own_x)])
        else:
            along = np.linspace(np.nanmin(own_x), np.nanmax(own_x), _CURVE_POINTS)
        grid.values[name] = axis_values[along.astype(np.intp)] if levels else along
        setting = {}
        for (each, grouping), code in zip(groupings.items(), cell):
            grid.values[each] = grouping.values[code : code + 1]
            setting[grouping.title] = grouping.shown[code : code + 1]
        grid.values.update(averaged)
        heights = _heights(grid, prediction, name, nests)
        # A factor nested in the groups, or an empty cell, leaves no average over all the levels.
        has_own_levels = bool(by and averaged and np.isnan(heights[0]).all())
        if has_own_levels:
            for each, values in averaged.items():
                grid.values[each] = values[np.isin(words(values), labelled(frame.column(each)[rows]).present())]
            heights = _heights(grid, prediction, name, nests={})
        on_curve = np.interp(own_x, along, heights[0])
        y = observed[rows]
        if residuals is not None:
            y = np.where(np.isnan(on_curve), y, on_curve + residuals[rows])
        curves.append(Curve(setting, own_x, y, on_curve, along, heights, has_own_levels=has_own_levels))
    return FittedCurves(
        name=name,
        curves=curves,
        levels=levels,
        others=others,
        rounded=rounded,
        is_dates=isinstance(column, Dates) and not levels,
        is_adjusted=is_adjusted,
        is_linear=is_linear,
    )


def _heights(grid: ReferenceGrid, prediction: Prediction, name: str, nests: Nests) -> Array:
    rows, offsets = grid.weighted_rows(grid_weights(grid, [name], nests, "equal"))
    return np.atleast_2d(prediction.results(prediction.estimates.combinations(rows, offsets)))


def _as_reported(grid: ReferenceGrid, name: str) -> Value:
    """The grid's values, but 0 for the mean of a centred column, which is only rounding error."""
    value = grid.values[name]
    if isinstance(value, Factor | Matrix | Dates) or len(value) > 1:
        return value
    magnitude = np.fmax.reduce(np.abs(numbers(grid.model.data.sample.table.column(name))))
    return np.zeros(1) if abs(value[0]) < _ROUNDING_OF_A_MEAN * magnitude else value


def _grouping(grid: ReferenceGrid, frame: ModelFrame, name: str) -> _Grouping:
    column = frame.column(name)
    if isinstance(column, Matrix):
        raise ModelError(f"{name} has several columns, so it cannot define groups")
    if factor := _factor_made_of(grid, name):
        made = labelled(frame.value(factor))
        codes, first_rows = np.unique(made.codes, return_index=True)
        if len(codes) <= _MOST_CURVES or isinstance(column, Factor):
            positions = np.searchsorted(codes, made.codes)
            return _Grouping(factor, made[first_rows], column[first_rows], positions, is_rounded=False)
    if isinstance(column, Factor) or (name in grid.discrete and len(grid.values[name]) <= _MOST_CURVES):
        codes = labelled(column).recoded(tuple(words(grid.values[name]))).codes
        return _Grouping(name, grid.values[name], grid.values[name], codes, is_rounded=False)
    values = numbers(column)
    typical = np.unique(values[~np.isnan(values)])
    is_rounded = len(typical) > _MOST_VALUES_KEPT
    if is_rounded:
        # Values that occur, since the formula may be defined at no others.
        typical = np.unique(np.nanquantile(values, _TYPICAL_QUANTILES, method="nearest"))
    nearest = np.searchsorted((typical[1:] + typical[:-1]) / 2, values)
    rows = np.array([np.argmax(values == each) for each in typical])
    return _Grouping(name, column[rows], column[rows], nearest, is_rounded=is_rounded)


def _groups(groupings: dict[str, _Grouping]) -> list[tuple[tuple[int, ...], Array | slice]]:
    """The codes and the rows of each combination that occurs."""
    if not groupings:
        return [((), slice(None))]
    sizes = [len(each.values) for each in groupings.values()]
    if math.prod(sizes) > _MOST_CURVES:
        raise ModelError(
            f"by= would draw {math.prod(sizes):,} curves for {', '.join(groupings)}, and the limit is {_MOST_CURVES}. "
            "Choose a predictor with fewer levels"
        )
    groups: list[tuple[tuple[int, ...], Array | slice]] = []
    for cell in np.ndindex(*sizes):
        is_member = np.all([each.codes == code for each, code in zip(groupings.values(), cell)], axis=0)
        if is_member.any():
            groups.append((cell, np.flatnonzero(is_member)))
    return groups


def predictor_to_draw(grid: ReferenceGrid, given: str | None) -> str:
    if given:
        return grid.column(given)
    if not grid.values:
        raise ModelError("the model has no predictor")
    if len(grid.values) > 1:
        raise ModelError(f"name the predictor to draw, one of {', '.join(grid.values)}")
    return next(iter(grid.values))
