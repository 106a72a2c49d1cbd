"""`anova` for the fits of several responses."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import pandas as pd

from olsformula.errors import ModelError, choose, listed
from olsformula.fit.fit import Fit
from olsformula.inference.hypotheses.multivariate import STATISTICS, Responses
from olsformula.inference.hypotheses.nesting import require_comparable
from olsformula.inference.hypotheses.terms import named_type
from olsformula.report.multivariate import multivariate_comparison_table, multivariate_terms_table

_ONE_AT_A_TIME = "Test each fit with fits[key].anova()"


class MultivariateTests:
    _fits: Mapping[Any, Fit]
    _by: list[str]

    def anova(self, *others: MultivariateTests, type: int | str = 1, test: str | None = None) -> pd.DataFrame:
        """Test each term on all the responses of `ols("cbind(...) ~ ...")` at once, or compare nested such fits.

        Args:
            others: Fits of the same responses and rows to compare, in order.
            type: 1 tests each term after those before it. 2 tests it after all that do not contain it, and
                3 after all others, always with sum-to-zero contrasts. Those two are car's `Anova`.
            test: `"Pillai"` (the default), `"Wilks"`, `"Hotelling-Lawley"` or `"Roy"`.

        Examples:
            >>> from olsformula import examples, ols
            >>> fits = ols("cbind(weight, flowers) ~ light + soil", examples.plants())
            >>> fits.anova(test="Wilks")["num Df"].tolist()
            [2.0, 2.0, 4.0, nan]
        """
        test_type = named_type(type)
        statistic = "Pillai" if test is None else choose("test", test, STATISTICS)
        responses = self._responses()
        if not others:
            return multivariate_terms_table(responses, test_type, statistic)
        if not all(isinstance(other, MultivariateTests) for other in others):
            raise ModelError("anova takes other fits of the same responses to compare with, or type= and test= by name")
        if test_type != 1:
            raise ModelError("type= is for the terms of one fit. Leave it out to compare fits")
        compared = [other._responses() for other in others]
        for each in compared:
            _require_same_responses(responses, each)
        return multivariate_comparison_table([responses, *compared], statistic)

    def _responses(self) -> Responses:
        """The models, if they are least-squares fits of one design to the same rows."""
        if self._by:
            raise ModelError(f"the fits of by= have different rows, and so no joint test. {_ONE_AT_A_TIME}")
        fit = next(iter(self._fits.values()))
        first = fit._model
        if not fit._has_sums_of_squares:
            raise ModelError(f"multivariate tests are for ols, and not for {first.function_name}. {_ONE_AT_A_TIME}")
        if first.formula.absorbed:
            raise ModelError(
                "multivariate tests are not available with absorbed factors. Write them as terms, "
                "as in cbind(a, b) ~ factor(firm) + x"
            )
        models = {name: each._model for name, each in self._fits.items()}
        if any(model.formula.response.text not in first.data.request.variables for model in models.values()):
            raise ModelError(f"multivariate tests need the fits of one call with cbind. {_ONE_AT_A_TIME}")
        predictors = {key for model in models.values() for key in model.formula.used}
        if both := [name for name, model in models.items() if model.formula.response.text in predictors]:
            raise ModelError(f"{listed(both)} is both a response and a predictor. Drop it from one side")
        return models


def _require_same_responses(first: Responses, second: Responses) -> None:
    if list(first) != list(second):
        raise ModelError(f"the fits need the same responses in one order, not {listed(first)} and {listed(second)}")
    for name, model in first.items():
        require_comparable(model, second[name])
