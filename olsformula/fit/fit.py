"""`Fit`, put together from its groups of methods."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from olsformula.errors import flag, warn, whole_number
from olsformula.fit.methods.assumptions import Assumptions
from olsformula.fit.methods.hypotheses import Hypotheses
from olsformula.fit.methods.influence import InfluenceMeasures
from olsformula.fit.methods.plotting import Plotting
from olsformula.fit.methods.predicting import Predicting
from olsformula.fit.methods.selecting import Selecting
from olsformula.fit.methods.tidying import Tidying
from olsformula.models.linear import LinearModel
from olsformula.report.correlated_summary import CorrelatedSummary
from olsformula.report.document import Displayed, Document
from olsformula.report.generalized_summary import GeneralizedSummary
from olsformula.report.summary import LinearSummary, Summary

_SUMMARIES: dict[str, type[Summary]] = {"ols": LinearSummary, "glm": GeneralizedSummary, "gls": CorrelatedSummary}


@dataclass(frozen=True, repr=False, eq=False)
class Fit(Tidying, Predicting, Hypotheses, Selecting, InfluenceMeasures, Assumptions, Plotting, Displayed):
    """A fitted model, as `ols`, `glm` and `gls` return it. An R function of a fit is a method here.

    A fit is immutable, and later edits to the data do not reach it. A method that has no meaning for
    the kind of model raises a `ModelError`.

    Examples:
        >>> from olsformula import examples, ols
        >>> df = examples.quadratic()
        >>> print(ols("Y ~ X + I(X**2)", df))
        <BLANKLINE>
        Call:
        ols(formula = Y ~ X + I(X^2), data = df)
        <BLANKLINE>
        Coefficients:
        (Intercept)            X       I(X^2)
             1.9706      -0.1942       0.5306
    """

    def summary(self, correlation: bool = False, digits: int = 4) -> Any:
        """R's summary: a `LinearSummary`, `GeneralizedSummary` or `CorrelatedSummary`, by the kind of fit.

        `correlation` adds the coefficients' correlations to the printed form.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("Y ~ X + I(X**2)", examples.quadratic()).summary().coefficients.round(3)
                         Estimate  Std. Error  t value  Pr(>|t|)
            (Intercept)     1.971       0.341    5.776     0.000
            X              -0.194       0.127   -1.531     0.138
            I(X^2)          0.531       0.079    6.686     0.000
        """
        if isinstance(self._model, LinearModel) and self._model.is_perfect:
            warn("essentially perfect fit: the residuals are only rounding error, so the summary may be unreliable.")
        return _SUMMARIES[self._model.kind](
            self._estimates, flag("correlation", correlation), whole_number("digits", digits, 1, 17)
        )

    def _document(self) -> Document:
        return _SUMMARIES[self._model.kind](self._estimates)._fit_document()
