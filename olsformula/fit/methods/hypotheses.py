"""`anova` and `linear_hypothesis`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

import pandas as pd
from numpy.typing import ArrayLike

from olsformula.errors import ModelError
from olsformula.fit.base import FitState
from olsformula.inference.hypotheses.nested_wald import require_same_covariance
from olsformula.inference.hypotheses.nesting import require_comparable
from olsformula.inference.hypotheses.restrictions import hypothesis_test, restrictions
from olsformula.inference.hypotheses.terms import named_test, named_type, usual_test, with_sum_contrasts
from olsformula.report.anova import hypothesis_heading, wald_comparison_table, wald_terms_table
from olsformula.report.tables import AnovaTable


class Hypotheses(FitState):
    _hypothesis_test: ClassVar[str] = "F"  # what `linear_hypothesis` gives unless it is told
    _has_sums_of_squares: ClassVar[bool] = False  # whether a Wald test is also a difference of residual sums
    _usual_test_type: ClassVar[int] = 1
    _compares_other_kinds: ClassVar[bool] = False  # whether it makes the table of any comparison that it is in

    def anova(self, *others: FitState, type: int | str | None = None, test: str | None = None) -> pd.DataFrame:
        """Test each term, or compare this fit with others that are nested and share its rows.

        Args:
            others: Fits to compare, in order. Robust fits get Wald's F, with the covariance of the larger of each pair.
            type: 1 tests each term after those before it. 2 tests it after all that do not contain it, and
                3 after all others, always with sum-to-zero contrasts. Those two are car's `Anova`. By default 1.
            test: `"F"`, `"Chisq"` or `"none"`. By default F where the dispersion is estimated.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("Y ~ X + I(X**2)", examples.quadratic()).anova()["F value"].round(2).tolist()
            [2.34, 44.71, nan]
        """
        test_type = self._usual_test_type if type is None else named_type(type)
        if not all(isinstance(other, FitState) for other in others):
            raise ModelError("anova takes other fits to compare with, or type=1, 2 or 3 by name")
        if others:
            if test_type not in (1, self._usual_test_type):
                raise ModelError("type= is for the terms of one fit. Leave it out to compare fits")
            fits = (self, *others)
            for fit in fits:
                fit._warn_if_perfect()
            for fit in fits:
                if isinstance(fit, Hypotheses) and fit._compares_other_kinds:
                    return fit._compared(fits, test)
            return self._compared(fits, test)
        self._warn_if_perfect()
        return self._terms_tested(test_type, test)

    def _terms_tested(self, test_type: int, test: str | None) -> pd.DataFrame:
        """`_term_table`, of a refit with sum-to-zero contrasts if type 3 needs one."""
        model = with_sum_contrasts(self._model) if test_type == 3 else self._model
        recoded = self if model is self._model else self._like(model)
        return recoded._term_table(test_type, test)

    def _compared(self, fits: Sequence[FitState], test: str | None) -> pd.DataFrame:
        """`_comparison_table`, or Wald tests for robust fits, if the `fits` are comparable. They include this one."""
        for other in fits[1:]:
            require_comparable(self._model, other._model)
            require_same_covariance(self._estimates.covariance, other._estimates.covariance)
        models = [fit._model for fit in fits]
        if self._estimates.covariance.is_robust:
            return wald_comparison_table(models, [fit._estimates for fit in fits], test)
        return self._comparison_table(models, test)

    def _term_table(self, test_type: int, test: str | None) -> pd.DataFrame:
        """Wald tests, unless the kind of model has better ones."""
        test = named_test(test, usual_test(self._estimates.covariance.df))
        return wald_terms_table(self._model, self._estimates, test_type, test)

    def _comparison_table(self, models: Sequence[Any], test: str | None) -> pd.DataFrame:
        """For models of this fit's kind, on the same rows. Wald tests, unless the kind has better ones."""
        return wald_comparison_table(models, [model.estimates(model.covariance()) for model in models], test)

    def linear_hypothesis(
        self, hypothesis: str | Sequence[str] | ArrayLike, rhs: ArrayLike | None = None, *, test: str | None = None
    ) -> pd.DataFrame:
        """Test linear restrictions on the coefficients jointly, as car's `linearHypothesis` does.

        Args:
            hypothesis: An equation such as `"x1 + 2 * x2 = 1"`, a list of them, or a matrix with one column
                for each coefficient.
            rhs: The right side for a matrix. Zero by default.
            test: `"F"` or `"Chisq"`.

        Examples:
            >>> from olsformula import examples, ols
            >>> fit = ols("Y ~ X + I(X**2)", examples.quadratic())
            >>> fit.linear_hypothesis(["X = 0", "I(X**2) = 0.5"])["F"].round(2).tolist()
            [nan, 1.25]
        """
        model, estimates = self._model, self._estimates
        has_few_clusters = estimates.covariance.df < model.test_df
        test = named_test(test, "F" if has_few_clusters else self._hypothesis_test)
        if test == "none":
            raise ModelError("test must be 'F' or 'Chisq'")
        self._warn_if_perfect()
        matrix, right = restrictions(hypothesis, rhs, estimates)
        with_squares = self._has_sums_of_squares and not self._robust
        table = hypothesis_test(model, estimates, matrix, right, test=test, with_squares=with_squares)
        return AnovaTable.of(table, heading=hypothesis_heading(model.formula, estimates, matrix, right))
