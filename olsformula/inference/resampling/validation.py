"""Cross-validation: each fold is predicted by the formula fitted afresh to the other rows."""

from __future__ import annotations

import math
import warnings
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from olsformula.arrays import Array
from olsformula.errors import DataError, ModelError, ModelWarning, OlsFormulaError
from olsformula.inference.effects.prediction import Prediction
from olsformula.inference.resampling.closed_form import learning_calls, span_is_fixed
from olsformula.inference.resampling.units import Units
from olsformula.language.sample import Extent
from olsformula.language.values import Factor, Matrix, distinct_values, numbers
from olsformula.models.capabilities import Projection, Refittable
from olsformula.models.covariance import ModelBased
from olsformula.models.model import Model
from olsformula.progress import tracked
from olsformula.sources.table import SelectedTable

_NEVER_LEFT_OUT = -1


@dataclass(frozen=True, kw_only=True)
class HeldOut:
    """For each row of `units`: its fold, its response, and its prediction from the other folds or NaN.

    Attributes:
        failures: For each reason, how many folds' fits failed.
        troubles: The same for fits that gave predictions all the same.
    """

    units: Units
    folds: Array
    observed: Array
    predicted: Array
    failures: Counter[str] = field(default_factory=Counter)
    troubles: Counter[str] = field(default_factory=Counter)


def random_folds(units: Units, count: int, random: np.random.Generator) -> Array:
    """The fold of each row. The folds' numbers of units differ by one at most."""
    return np.asarray((random.permutation(units.count) % count)[units.codes])


def cross_validate(model: Refittable, units: Units, folds: Array) -> HeldOut:
    """`folds` numbers the fold of each row from 0."""
    if folds.max() < 1:
        raise ModelError("cv needs at least two folds, but all the rows are in one")
    table = units.frame.table
    table_folds = np.full(table.size, _NEVER_LEFT_OUT)
    table_folds[units.positions] = folds
    folds = table_folds[units.positions]  # a row that the subset lists twice stays in one fold
    observed = model.of_frame(type(model).observed, units.frame)
    leaves_one_out = np.bincount(folds).max() == 1
    if leaves_one_out and isinstance(model, Projection) and span_is_fixed(model):
        predicted = observed - _deleted_residuals(model, units)
        return HeldOut(units=units, folds=folds, observed=observed, predicted=predicted)
    _require_predictable(model, units)
    if units.clustered_by is not None and units.clustered_by in table.names:
        table_folds = _with_unused_rows(table_folds, distinct_values(table.column(units.clustered_by))[0])
    found = HeldOut(units=units, folds=folds, observed=observed, predicted=np.full(len(folds), np.nan))
    present = np.unique(folds)
    with warnings.catch_warnings(action="ignore", category=ModelWarning):
        for fold in tracked(present, "cv", len(present)):
            _predict_fold(model, found, np.flatnonzero(folds == fold), stays=table_folds != fold)
    return found


def _deleted_residuals(model: Projection, units: Units) -> Array:
    residuals = model.of_frame(lambda fitted, batch: fitted.residuals(batch, "response"), units.frame)
    leverages = model.of_frame(type(model).leverages, units.frame)
    return np.asarray(residuals / np.where(leverages < 1, 1 - leverages, np.nan))


def _require_predictable(model: Model, units: Units) -> None:
    """A lag has no value in rows on their own, and would skip over the gaps that a fold leaves."""
    scope = model.data.recipe.scope(SelectedTable(units.frame.table, units.positions), Extent.NEW)
    if not units.frame.table.names:
        raise DataError("cv cannot split variables that are shorter than the data. Store them as columns first")
    with np.errstate(all="ignore"):
        for node in [model.formula.response, *model.data.request.predictors.values()]:
            scope.value(node)


def _with_unused_rows(table_folds: Array, groups: Array) -> Array:
    """Rows that the fit drops still help to place knots, so they leave with their group."""
    is_used = table_folds != _NEVER_LEFT_OUT
    fold_of_group = np.full(groups.max() + 2, _NEVER_LEFT_OUT)  # the spare last cell is for missing groups
    fold_of_group[groups[is_used]] = table_folds[is_used]
    return np.asarray(fold_of_group[groups])


def _predict_fold(model: Refittable, found: HeldOut, rows: Array, *, stays: Array) -> None:
    """Fill in the entries of `found` for one fold's rows."""
    try:
        data = model.data.relearned(stays)
        trained = model.refit(data, data.design())
    except OlsFormulaError as error:
        found.failures[str(error)] += 1
        return
    found.troubles.update(trained.refit_troubles()[:1])
    held_out = SelectedTable(found.units.frame.table, found.units.positions[rows])
    estimates = trained.estimates(ModelBased(df=math.inf, deviation=1.0))  # no errors are asked for
    found.predicted[rows] = _predictions(Prediction(estimates=estimates, is_new=True, link=trained.link), held_out)
    if learning_calls(model, model.formula.response):  # scale(y) is predicted on the scale of the other folds
        response = data.recipe.scope(held_out, Extent.NEW).value(model.formula.response)
        has_several_columns = isinstance(response, Matrix) and len(response.columns) > 1
        if not isinstance(response, Factor) and not has_several_columns:
            found.observed[rows] = numbers(response)


def _predictions(prediction: Prediction, table: SelectedTable) -> Array:
    """NaN for the rows that are refused, as one with a new level is. They are found by halving."""
    try:
        frame = prediction.estimates.recipe.new_frame(table)
    except OlsFormulaError:
        if table.size == 1:
            return np.full(1, np.nan)
        halves = np.array_split(np.asarray(table.rows), 2)
        return np.concatenate([_predictions(prediction, SelectedTable(table.base, half)) for half in halves])
    return np.asarray(prediction.of_frame(frame, padded=True))
