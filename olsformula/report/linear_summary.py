"""The summary of least squares."""

from __future__ import annotations

import math

import pandas as pd

from olsformula.models.combinations import FTest
from olsformula.models.linear import LeastSquaresModel
from olsformula.models.model import FEW_RESIDUAL_DF
from olsformula.report import numbers
from olsformula.report.broom import likelihood_columns, size_columns
from olsformula.report.call import call_lines
from olsformula.report.document import Document
from olsformula.report.summary import NO_RESIDUALS, Summary, f_test_text, quartile_line

_ROUNDING_SHARE = 1e-9  # a residual below this share of the largest prints as 0


class LinearSummary(Summary):
    """The summary of `ols`, which adds R squared and the F test.

    Examples:
        >>> from olsformula import examples, ols
        >>> summary = ols("Y ~ X + I(X**2)", examples.quadratic()).summary()
        >>> round(summary.r_squared, 4), round(summary.fstatistic.value, 2)
        (0.6354, 23.53)
    """

    _model: LeastSquaresModel

    @property
    def r_squared(self) -> float:
        """The share of the variation that the model explains: about the mean, or about 0 without an intercept."""
        return self._model.r_squared

    @property
    def adj_r_squared(self) -> float:
        """R squared, adjusted for the number of coefficients."""
        return self._model.adjusted_r_squared

    @property
    def fstatistic(self) -> FTest | None:
        """The value, numdf and dendf of the test of all coefficients but the intercept. None if there are none."""
        return self._estimates.overall_test()

    def _glance_row(self) -> dict[str, float]:
        model, test = self._model, self.fstatistic or FTest(math.nan, math.nan, math.nan)
        return {
            "r.squared": self.r_squared,
            "adj.r.squared": self.adj_r_squared,
            "sigma": model.sigma,
            "statistic": test.value,
            "p.value": test.p_value,
            "df": test.numdf,
            **likelihood_columns(model),
            "deviance": model.deviance,
            **size_columns(model),
        }

    def _computed_residuals(self) -> pd.Series[float]:
        residuals = self.residuals
        return residuals if isinstance(residuals, pd.Series) else residuals.compute()

    def _residual_lines(self) -> Document:
        model, digits = self._model, self._digits
        weights_vary = model.data.unless_rows_are_gone(lambda: model.weights_vary)
        title = "Residuals:" if weights_vary is False else "Weighted Residuals:"
        if model.df_residual > FEW_RESIDUAL_DF:
            return [title, quartile_line(model, digits, zaps_small=True)]
        if not model.df_residual:
            return [title, f"ALL {model.nobs} residuals are 0: no residual degrees of freedom!"]
        residuals = model.data.unless_rows_are_gone(self._computed_residuals)
        if residuals is None:
            return [title, NO_RESIDUALS]
        shown = residuals.mask(residuals.abs() < _ROUNDING_SHARE * residuals.abs().max(), 0.0)
        return [title, numbers.named_vector(list(map(str, residuals.index)), shown.tolist(), digits)]

    def _document(self) -> Document:
        model, digits, test = self._model, self._digits, self.fstatistic
        lines = ["", "Call:", *call_lines(model), "", *self._residual_lines(), "", *self._coefficient_lines(), ""]
        lines += self._sigma_lines()
        lines += self._r_squared_lines()
        if test:
            name = "Wald F-statistic" if self._estimates.covariance.is_robust else "F-statistic"
            lines.append(f"{name}: {f_test_text(test, digits)}")
        return [*lines, *self._correlation_lines(), *self._trouble_lines(), ""]

    def _r_squared_lines(self) -> list[str]:
        return [self._r_squared_line()] if self._model.rank > self._model.design.intercept else []

    def _r_squared_line(self) -> str:
        shares = (numbers.general(share, self._digits) for share in (self.r_squared, self.adj_r_squared))
        return "Multiple R-squared:  {},\tAdjusted R-squared:  {} ".format(*shares)
