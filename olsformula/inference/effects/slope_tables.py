"""Which averages a request for slopes or predictions needs, and the table that they make."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy

from olsformula.arrays import Array
from olsformula.design.absent import AbsentRows
from olsformula.design.frame import ModelFrame
from olsformula.distributions import critical_value, two_sided_p
from olsformula.errors import ModelError, warn
from olsformula.inference.effects import slopes
from olsformula.inference.effects.averages import Group, Quantities
from olsformula.inference.effects.grid import ReferenceGrid
from olsformula.inference.results import Column, Columns, Role
from olsformula.language.times import dates
from olsformula.language.values import Dates, Factor, Matrix, Value, missing, numbers, words
from olsformula.models.combinations import Combinations
from olsformula.models.estimates import Estimates
from olsformula.models.model import Model

Averager = Callable[[Sequence[Quantities]], tuple[list[Group], Array]]
_FACTOR_MAKERS = {"factor", "as.factor", "ordered", "as.ordered", "C", "as.character", "interaction", "paste", "paste0"}


class Averages(NamedTuple):
    labels: list[tuple[Any, ...]]
    combinations: Combinations
    notes: list[str]


class _Effect(NamedTuple):
    """What is averaged for one column."""

    name: str
    level_labels: list[str] | None  # of the values that are contrasted. None for a slope
    quantities: Quantities


def average_slopes(
    estimates: Estimates, grid: ReferenceGrid, variables: Mapping[str, Any] | None, average: Averager
) -> Averages:
    """`variables` gives each column's values to contrast, or None for its default."""
    chosen, notes = _chosen_effects(estimates, grid, variables)
    groups, means = average([effect.quantities for effect in chosen])
    labels, rows = [], []
    start = 0
    for name, level_labels, quantities in chosen:
        own = means[start : start + quantities.size]
        start += quantities.size
        if level_labels is None:
            contrasts = ["dY/dX"]
            rows.append(own)
        else:
            contrasts = [f"{label} - {level_labels[0]}" for label in level_labels[1:]]
            rows.append(own[1:] - own[0])
        if not np.isfinite(own).all():
            warn(f"the effect of {name} is infinite or undefined in some rows, so its average is NaN. Leave them out.")
        labels += [(name, contrast, *group) for contrast in contrasts for group in groups]
    return Averages(labels, _linearised(estimates, np.concatenate(rows)), notes)


def _chosen_effects(
    estimates: Estimates, grid: ReferenceGrid, variables: Mapping[str, Any] | None
) -> tuple[list[_Effect], list[str]]:
    """With notes on what is left out. A column that has no effect is refused only if it was named."""
    chosen: list[_Effect] = []
    notes, left_out = [], []
    for name, given in (variables or dict.fromkeys(sorted(grid.values))).items():
        levels = _given_values(grid, name, given) if given is not None else _levels(estimates, grid, name)
        obstacle = _obstacle(estimates, grid, name)
        steps = [] if obstacle or levels is not None else _variables_with_steps(estimates, grid, name)
        if steps and len(steps) == len(slopes.variables_holding(estimates, [name])):
            obstacle = (
                f"{name} has no slope: it enters only through the steps of {steps[0]}. "
                f"Compare two of its values, with variables={{{name!r}: [low, high]}}"
            )
        if obstacle and variables:
            raise ModelError(obstacle)
        if obstacle:
            left_out.append(obstacle + ".")
        elif levels is None:
            chosen.append(_Effect(name, None, slopes.Slope(estimates, name).quantities))
            notes += [f"The slope of {name} leaves out the jumps of {step}." for step in steps]
        elif len(levels) < 2:
            raise ModelError(f"a contrast of {name} needs two values or more, such as {{{name!r}: [low, high]}}")
        else:
            chosen.append(_Effect(name, words(levels), slopes.Predictions(estimates, {name: levels}).quantities))
    if not chosen:
        raise ModelError(" ".join(left_out) or "the model has no predictor, and so no slope")
    for reason in left_out:
        warn(reason)
    return chosen, [*left_out, *notes]


def average_predictions(
    estimates: Estimates, grid: ReferenceGrid | None, values: Mapping[str, Value], average: Averager
) -> Averages:
    for name in values:
        if grid and (obstacle := _obstacle(estimates, grid, name)):
            raise ModelError(obstacle)
    predictions = slopes.Predictions(estimates, values)
    groups, means = average([predictions.quantities])
    settings = list(zip(*map(_labels, predictions.settings.values()))) or [()]
    labels = [(*setting, *group) for setting in settings for group in groups]
    return Averages(labels, _linearised(estimates, means), [])


def values_to_set(model: Model, estimates: Estimates, grid: ReferenceGrid, name: str, given: Any) -> Value:
    """By default the levels, or else Tukey's five numbers."""
    if given is not None:
        return _given_values(grid, name, given)
    levels = _levels(estimates, grid, name)
    if levels is not None:
        return levels
    if obstacle := _obstacle(estimates, grid, name):
        raise ModelError(obstacle)
    if isinstance(model.data.source, AbsentRows):
        raise ModelError(f"a loaded fit does not know the quartiles of {name}. Give values, as in {{{name!r}: [1, 2]}}")
    count = model.data.census.kept
    hinge_depth = (count + 3) // 2 / 2  # the rank of the median of the lower half
    hinge = (hinge_depth - 1) / max(count - 1, 1)
    five = np.unique(model.data.quantiles(partial(_present_numbers, name), np.array([0, hinge, 0.5, 1 - hinge, 1])))
    typical = grid.values[name]
    return dates(five, typical.zone) if isinstance(typical, Dates) else five


def _present_numbers(name: str, frame: ModelFrame) -> Array:
    column = numbers(frame.column(name))
    return np.asarray(column[~np.isnan(column)])


def _given_values(grid: ReferenceGrid, name: str, given: Any) -> Value:
    values = grid.read(name, given)
    if isinstance(values, Matrix) or missing(values).any():
        raise ModelError(f"the values of {name} must be a list with none missing, not {given!r}")
    return values


def _labels(values: Value) -> list[Any]:
    return words(values) if isinstance(values, Factor | Dates | Matrix) else values.tolist()


def _levels(estimates: Estimates, grid: ReferenceGrid, name: str) -> Value | None:
    """The values of a factor, of a number inside factor() or of a 0/1 variable. None for any other column."""
    values = grid.values[name]
    if isinstance(values, Matrix):
        return None
    if isinstance(values, Factor) or values.tolist() == [0, 1]:
        return values
    if name in grid.discrete and _is_made_a_factor(estimates, name):
        return values
    return None


def _is_made_a_factor(estimates: Estimates, name: str) -> bool:
    nodes = [node for variable in slopes.variables_holding(estimates, [name]).values() for node in variable.walk()]
    calls = [node for node in nodes if node.bare_head in _FACTOR_MAKERS]
    return any(part.kind == "name" and part.head == name for call in calls for part in call.parts)


def _variables_with_steps(estimates: Estimates, grid: ReferenceGrid, name: str) -> list[str]:
    if _is_made_a_factor(estimates, name):  # it is undefined between the fitted values
        return list(slopes.variables_holding(estimates, [name]))
    return slopes.variables_with_steps(estimates, name, grid.values)


def _obstacle(estimates: Estimates, grid: ReferenceGrid, name: str) -> str:
    """Why the column cannot be changed row by row, if so."""
    if isinstance(grid.values[name], Matrix):
        return f"{name} is a matrix, which has no single effect. Fit its columns by name"
    if call := slopes.call_that_mixes_rows(estimates, name):
        return f"{name} has no effect row by row, since {call.text} mixes rows. Store that as a column and fit it"
    return grid.why_tied_to_absorbed(name)


def _linearised(estimates: Estimates, means: Array) -> Combinations:
    rows = means.reshape(-1, means.shape[-1])
    return estimates.linearised(rows[:, -1], rows[:, :-1])


def reference_df(model: Model, combinations: Combinations) -> Any:
    """Infinite, as in R, unless the covariance has fewer degrees of freedom than the rows, as with clusters."""
    covariance = combinations.estimates.covariance
    if covariance.satterthwaite or covariance.df < model.df_residual:
        return combinations.df
    return math.inf


def interval_columns(combinations: Combinations, df: Any, level: float, names: Sequence[str]) -> Columns:
    margins = critical_value(level, df) * combinations.errors
    low, high = names
    return {
        low: Column(Role.LIMIT, combinations.values - margins),
        high: Column(Role.LIMIT, combinations.values + margins),
    }


def average_columns(model: Model, combinations: Combinations, level: float) -> Columns:
    df, statistics = reference_df(model, combinations), combinations.statistics
    p_values = np.asarray(two_sided_p(statistics, df))
    columns = {
        "estimate": Column(Role.ESTIMATE, combinations.values),
        "std.error": Column(Role.STANDARD_ERROR, combinations.errors),
        "statistic": Column(Role.STATISTIC, statistics),
        "p.value": Column(Role.P_VALUE, p_values),
        "s.value": Column(Role.NUMBER, -scipy.special.xlogy(1, p_values) / math.log(2)),
        **interval_columns(combinations, df, level, ["conf.low", "conf.high"]),
    }
    if np.isfinite(df).any():
        columns["df"] = Column(Role.RESIDUAL_DF, np.broadcast_to(df, statistics.shape))
    return columns
