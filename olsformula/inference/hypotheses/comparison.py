"""Tests between fitted models that share their rows. Only nested ones get a test."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from olsformula.arrays import Array
from olsformula.distributions import chi_square_tail
from olsformula.errors import ModelError
from olsformula.inference.hypotheses.nesting import are_nested, is_within
from olsformula.inference.hypotheses.terms import change_tests, named_test, usual_test
from olsformula.inference.results import Column, Columns, Role, Tabulated, numbered_rows
from olsformula.inference.squares_unit import AS_GIVEN, SquaresUnit
from olsformula.models.correlated import CorrelatedModel
from olsformula.models.model import Model

_ROUNDING_OF_DEVIANCE = 1e-10


class _Comparison(NamedTuple):
    """One row for each model. `df` and `change` are from the model before it, so the first of each is NaN."""

    residual_df: Array
    deviances: Array
    df: Array
    change: Array
    tests: Columns
    not_nested: tuple[int, int] | None


def _compared(models: Sequence[Model], deviances: Array, test: str | None, unit: SquaresUnit = AS_GIVEN) -> _Comparison:
    """Each model against the one before it, with the dispersion of the largest."""
    largest = min(range(len(models)), key=lambda position: models[position].df_residual)
    not_nested = _pair_not_nested(models, largest)
    residual_df = np.array([model.df_residual for model in models], dtype=float)
    df = -np.diff(residual_df, prepend=np.nan)
    change = -np.diff(deviances, prepend=np.nan)
    is_rounding_error = (df == 0) & (np.abs(change) < _ROUNDING_OF_DEVIANCE * deviances)
    change[is_rounding_error] = 0.0
    tested_change = np.full(len(models), np.nan) if not_nested else change
    test = named_test(test, default=usual_test(models[largest].test_df))
    tests = change_tests(df, tested_change, models[largest], test, unit=unit)
    return _Comparison(residual_df, deviances, df, change, tests, not_nested)


def squares_changes(models: Sequence[Model], test: str | None) -> Tabulated:
    """The analysis of variance between least-squares fits."""
    unit = SquaresUnit.of(models[0])
    compared = _compared(models, unit.squared(np.array([model.deviance_root for model in models])), test, unit)
    columns = {
        "Res.Df": Column(Role.RESIDUAL_DF, compared.residual_df),
        "RSS": Column(Role.SUM_OF_SQUARES, unit.restored(compared.deviances)),
        "Df": Column(Role.DF, compared.df),
        "Sum of Sq": Column(Role.SUM_OF_SQUARES, unit.restored(compared.change)),
    }
    return Tabulated(rows=numbered_rows(len(models)), columns=columns | compared.tests, not_nested=compared.not_nested)


def deviance_changes(models: Sequence[Model], test: str | None) -> Tabulated:
    """The analysis of deviance between generalised linear models."""
    compared = _compared(models, np.array([model.deviance for model in models]), test)
    columns = {
        "Resid. Df": Column(Role.RESIDUAL_DF, compared.residual_df),
        "Resid. Dev": Column(Role.DEVIANCE, compared.deviances),
        "Df": Column(Role.DF, compared.df),
        "Deviance": Column(Role.DEVIANCE_CHANGE, compared.change),
    }
    return Tabulated(rows=numbered_rows(len(models)), columns=columns | compared.tests, not_nested=compared.not_nested)


def likelihood_ratios(models: Sequence[CorrelatedModel]) -> Tabulated:
    """Each model against the one before it, by twice the difference of their log-likelihoods, as in nlme."""
    first = models[0]
    if any(model.restricted != first.restricted for model in models):
        raise ModelError("fits by REML and by ML cannot be compared. Use one method for all")
    if first.restricted and not all(_have_same_fixed_effects(first, model) for model in models):
        raise ModelError("REML likelihoods cannot be compared when the fixed effects differ. Refit with method='ML'")
    counts, aic, bic, loglik = np.array([(m.parameter_count, m.aic(), m.bic(), m.loglik) for m in models]).T
    nested = [_is_special_case(*sorted(pair, key=lambda model: model.parameter_count)) for pair in pairwise(models)]
    df = np.abs(np.diff(counts, prepend=np.nan))
    is_testable = np.append(False, nested) & (df > 0)
    ratios = np.where(is_testable, 2 * np.abs(np.diff(loglik, prepend=np.nan)), np.nan)
    columns = {
        "df": Column(Role.DF, counts),
        "AIC": Column(Role.CRITERION, aic),
        "BIC": Column(Role.CRITERION, bic),
        "logLik": Column(Role.CRITERION, loglik),
        "L.Ratio": Column(Role.LIKELIHOOD_RATIO, ratios),
        "p-value": Column(Role.P_VALUE, chi_square_tail(ratios, df)),
    }
    return Tabulated(rows=numbered_rows(len(models)), columns=columns, not_nested=first_pair_not_nested(nested))


def _pair_not_nested(models: Sequence[Model], largest: int) -> tuple[int, int] | None:
    """Each model must be nested with its neighbour, and with the largest, which gives the dispersion."""
    if len({model.df_residual for model in models}) == 1:  # there is nothing to test
        return None
    positions = range(len(models))
    pairs = [*pairwise(positions), *((position, largest) for position in positions if position != largest)]
    for first, second in dict.fromkeys(pairs):
        if not are_nested(models[first], models[second]):
            return first, second
    return None


def first_pair_not_nested(are_neighbours_nested: Sequence[bool]) -> tuple[int, int] | None:
    """From whether each model is nested with the next."""
    if all(are_neighbours_nested):
        return None
    position = are_neighbours_nested.index(False)
    return position, position + 1


def _is_special_case(small: CorrelatedModel, large: CorrelatedModel) -> bool:
    return large.errors.includes(small.errors) and is_within(small, large)


def _have_same_fixed_effects(first: Model, second: Model) -> bool:
    """The restricted likelihood changes even with the coding of the same terms."""
    return sorted(first.kept_names) == sorted(second.kept_names) and is_within(first, second)
