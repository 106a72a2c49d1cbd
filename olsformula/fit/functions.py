"""Functions of several fits."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pandas as pd

from olsformula.errors import ModelError, flag, real_number
from olsformula.fit.arguments import Caller
from olsformula.fit.fit import Fit
from olsformula.fit.many import Fits
from olsformula.fit.methods.mixed_tests import MixedTests
from olsformula.fit.strata import StrataFit
from olsformula.indexes import text_index
from olsformula.inference.hypotheses.criteria import warn_if_incomparable
from olsformula.models.capabilities import WithLikelihood


def anova(
    fit: Fit | Fits[Fit], *others: Any, type: int | str | None = None, test: str | None = None, refit: bool = True
) -> pd.DataFrame:
    """Test the terms of one fit, or compare nested fits of the same rows. See `Fit.anova` and `Fits.anova`.

    `refit` is for `lmer` fits. See `MixedFit.anova`.

    Examples:
        >>> from olsformula import anova, examples, ols
        >>> fit = ols("Y ~ X + I(X**2)", examples.quadratic())
        >>> anova(fit.update(". ~ X"), fit)["F"].round(1).tolist()
        [nan, 44.7]
    """
    if isinstance(fit, StrataFit):
        raise ModelError("Error() gives a table for each stratum: call its summary(). To compare fits, use lmer")
    if not isinstance(fit, Fit | Fits):
        raise ModelError("anova takes fits, as in anova(small, large)")
    options: dict[str, Any] = {"test": test}
    if type is not None:  # each kind of fit has its own default
        options["type"] = type
    if not flag("refit", refit):
        if not isinstance(fit, MixedTests):
            raise ModelError("refit=False is for comparing lmer fits")
        options["refit"] = False
    return fit.anova(*others, **options)


def aic(*fits: Fit | Mapping[Any, Fit] | Sequence[Fit], k: float = 2) -> pd.DataFrame:
    """Akaike's information criterion of several fits, with each one's number of parameters.

    It warns if the fits differ in their number of rows or their responses, or under REML in their fixed effects.

    Args:
        fits: The fits, or one dict or list of them. A row is named after its key, or else the variable that holds
            the fit, or else the formula.
        k: The penalty for each parameter.

    Examples:
        >>> from olsformula import aic, examples, ols
        >>> line, curve = ols("Y ~ X", examples.quadratic()), ols("Y ~ X + I(X**2)", examples.quadratic())
        >>> aic(line, curve).round(1)
               df    AIC
        line    3  130.4
        curve   4  103.1
    """
    penalty = real_number("k", k, 0)
    return _criteria("AIC", lambda model: model.aic(penalty), fits)


def bic(*fits: Fit | Mapping[Any, Fit] | Sequence[Fit]) -> pd.DataFrame:
    """The Bayesian information criterion of several fits, with each one's number of parameters. See `aic`.

    Examples:
        >>> from olsformula import bic, examples, ols
        >>> bic({"curve": ols("Y ~ X + I(X**2)", examples.quadratic())}).round(1)
               df    BIC
        curve   4  108.7
    """
    return _criteria("BIC", lambda model: model.bic(), fits)


def _criteria(name: str, criterion: Callable[[WithLikelihood], float], given: Sequence[Any]) -> pd.DataFrame:
    is_collection = len(given) == 1 and isinstance(given[0], Mapping | list | tuple)
    collection = given[0] if is_collection else given
    fits = list(collection.values() if isinstance(collection, Mapping) else collection)
    if not fits or not all(isinstance(fit, Fit) for fit in fits):
        raise ModelError(f"{name.lower()} takes fits, or one dict of fits by name")
    models = [fit._model for fit in fits]
    for model in models:
        if not isinstance(model, WithLikelihood):
            raise ModelError(f"{model.function_name} fits have no likelihood, and so no {name}. Compare them by anova")
    warn_if_incomparable(models)
    columns = {"df": [model.parameter_count for model in models], name: [criterion(model) for model in models]}
    return pd.DataFrame(columns, index=_row_names(collection))


def _row_names(fits: Mapping[Any, Fit] | Sequence[Fit]) -> pd.Index[Any]:
    if isinstance(fits, Fits):
        return fits._index()
    if isinstance(fits, Mapping):
        keys: pd.Index[Any] = pd.Index(list(fits))
        return keys
    caller = Caller()
    names = [caller.name_of(fit, otherwise=fit._model.formula.tree.text) for fit in fits]
    if len(set(names)) < len(names):
        names = [f"{number}: {name}" for number, name in enumerate(names, 1)]
    return text_index(names)
