"""Tests between fitted models that share their rows. Only nested ones get a test."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from olsformula.distributions import chi_square_tail
from olsformula.errors import ModelError
from olsformula.inference.hypotheses.nesting import are_nested, is_within
from olsformula.inference.hypotheses.terms import change_tests, named_test, usual_test
from olsformula.inference.results import Tabulated
from olsformula.language.tree import wrapped
from olsformula.models.correlated import CorrelatedModel
from olsformula.models.model import Model


class Wording(NamedTuple):
    title: str
    columns: tuple[str, str, str, str]  # the residual df and deviance, and the change in each


OF_VARIANCE = Wording("Analysis of Variance Table", ("Res.Df", "RSS", "Df", "Sum of Sq"))
OF_DEVIANCE = Wording("Analysis of Deviance Table", ("Resid. Df", "Resid. Dev", "Df", "Deviance"))


def deviance_changes(models: Sequence[Model], test: str | None, wording: Wording) -> Tabulated:
    """Each model against the one before it, with the dispersion of the largest."""
    largest = min(range(len(models)), key=lambda position: models[position].df_residual)
    apart = _pair_not_nested(models, largest)
    residual_df, deviances = np.array([(model.df_residual, model.deviance) for model in models]).T
    df = -np.diff(residual_df, prepend=np.nan)
    change = -np.diff(deviances, prepend=np.nan)
    change[(df == 0) & (np.abs(change) < 1e-10 * deviances)] = 0.0
    tested_change = np.full(len(models), np.nan) if apart else change
    tests = change_tests(df, tested_change, models[largest], named_test(test, usual_test(models[largest].test_df)))
    columns = dict(zip(wording.columns, (residual_df, deviances, df, change))) | tests
    return Tabulated([wording.title, "", *_formula_lines(models)], _numbers(models), columns, _not_nested_note(apart))


def likelihood_ratios(models: Sequence[CorrelatedModel]) -> Tabulated:
    """In nlme's layout."""
    first = models[0]
    if any(model.restricted != first.restricted for model in models):
        raise ModelError("fits by REML and by ML cannot be compared. Use one method for all")
    if first.restricted and not all(_have_same_fixed_effects(first, model) for model in models):
        raise ModelError("REML likelihoods cannot be compared when the fixed effects differ. Refit with method='ML'")
    counts, aic, bic, loglik = np.array([(m.parameter_count, m.aic(), m.bic(), m.loglik) for m in models]).T
    nested = [_is_special_case(*sorted(pair, key=lambda model: model.parameter_count)) for pair in pairwise(models)]
    df = np.abs(np.diff(counts, prepend=np.nan))
    ratios = np.where(np.append(False, nested) & (df > 0), 2 * np.abs(np.diff(loglik, prepend=np.nan)), np.nan)
    columns = {"df": counts, "AIC": aic, "BIC": bic, "logLik": loglik}
    columns |= {"L.Ratio": ratios, "p-value": chi_square_tail(ratios, df)}
    apart = None if all(nested) else (nested.index(False), nested.index(False) + 1)
    return Tabulated([], _numbers(models), columns, _not_nested_note(apart))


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


def _formula_lines(models: Sequence[Model]) -> list[str]:
    lines, width = [], len(str(len(models)))
    for number, model in enumerate(models, 1):
        first, *rest = wrapped(model.formula.tree)
        lines += [f"Model {number:{width}}: {first}", *rest]
    return lines


def _numbers(models: Sequence[Model]) -> list[str]:
    return [str(number + 1) for number in range(len(models))]


def _not_nested_note(pair: tuple[int, int] | None) -> tuple[str, ...]:
    if pair is None:
        return ()
    return (f"Models {min(pair) + 1} and {max(pair) + 1} are not nested, so no test applies. Compare them by aic().",)


def _is_special_case(small: CorrelatedModel, large: CorrelatedModel) -> bool:
    return large.errors.includes(small.errors) and is_within(small, large)


def _have_same_fixed_effects(first: Model, second: Model) -> bool:
    """The restricted likelihood changes even with the coding of the same terms."""
    return sorted(first.kept_names) == sorted(second.kept_names) and is_within(first, second)
