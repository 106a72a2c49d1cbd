"""The summary of a fit: what all kinds share, and that of least squares."""

from __future__ import annotations

from abc import abstractmethod
from textwrap import wrap

import numpy as np
import pandas as pd

from olsformula.arrays import Array
from olsformula.inference import goodness
from olsformula.inference.estimates import Estimates, FTest
from olsformula.language.numerals import format_number
from olsformula.models.model import Model, text_index
from olsformula.report import numbers
from olsformula.report.call import call_lines
from olsformula.report.document import WIDTH, Displayed, Document

_T_HEADER = ("Estimate", "Std. Error", "t value", "Pr(>|t|)")
_Z_HEADER = ("Estimate", "Std. Error", "z value", "Pr(>|z|)")


def square_frame(matrix: Array, names: list[str]) -> pd.DataFrame:
    labels = text_index(names)
    return pd.DataFrame(matrix, labels, labels.view(), copy=False)


class Summary(Displayed):
    """What `fit.summary()` returns. It prints as R's does, and has R's fields as attributes.

    Examples:
        >>> from olsformula import examples, ols
        >>> summary = ols("Y ~ X + I(X**2)", examples.quadratic()).summary()
        >>> round(summary.sigma, 3), summary.df
        (1.245, (3, 27, 3))
    """

    def __init__(self, estimates: Estimates, correlation: bool = False, digits: int = 4) -> None:
        self._estimates = estimates
        self._model: Model = estimates.model
        self._shows_correlation = correlation
        self._digits = digits

    @property
    def _header(self) -> tuple[str, ...]:
        return _Z_HEADER if self._estimates.df == np.inf else _T_HEADER

    @property
    def coefficients(self) -> pd.DataFrame:
        """Estimates, standard errors, statistics and p-values. As in R, aliased coefficients have no row."""
        return pd.DataFrame(
            self._estimates.table().T, text_index(self._model.kept_names), text_index(self._header), copy=False
        )

    @property
    def aliased(self) -> pd.Series[bool]:
        """For each coefficient, whether it is NA because its column repeats earlier ones."""
        estimates = self._estimates
        return pd.Series(estimates.with_aliased(estimates.values), text_index(self._model.design.names)).isna()

    @property
    def residuals(self) -> pd.Series[float]:
        """The residuals of the rows used, times the root of their weights."""
        return self._model.per_row(goodness.weighted_residuals, fill=None)

    @property
    def sigma(self) -> float:
        """The residual standard error."""
        return self._model.sigma

    @property
    def df(self) -> tuple[int, int, int]:
        """The rank, the residual degrees of freedom, and the number of coefficients."""
        return self._model.rank, self._model.df_residual, self._model.design.width

    @property
    def cov_unscaled(self) -> pd.DataFrame:
        """The inverse of X'WX."""
        inverse = self._model.solution.factor.inverse
        return square_frame(inverse @ inverse.T, self._model.kept_names)

    @property
    def correlation(self) -> pd.DataFrame:
        """The correlations of the coefficients."""
        return square_frame(self._estimates.correlation(), self._model.kept_names)

    @abstractmethod
    def _fit_document(self) -> Document:
        """What printing the fit itself shows."""

    def _coefficient_lines(self) -> Document:
        model, sandwich = self._model, self._estimates.sandwich
        if not model.design.width:
            return ["No Coefficients"]
        aliased = model.design.width - model.rank
        columns = self._estimates.with_aliased(self._estimates.table()).tolist()
        return [
            "Coefficients:" + f" ({aliased} not defined because of singularities)" * (aliased > 0),
            *numbers.coefficient_table(self._header, model.design.names, columns, self._digits),
            *([f"Standard errors: {sandwich.description}"] if sandwich else []),
            *(line for sentence in self._estimates.replacements() for line in wrap(sentence, WIDTH)),
        ]

    def _correlation_lines(self) -> Document:
        names = self._model.kept_names
        if not self._shows_correlation or len(names) < 2:
            return []
        return [
            "",
            "Correlation of Coefficients:",
            numbers.lower_triangle(names, names, self.correlation.to_numpy().tolist(), 2),
        ]


def deleted_lines(model: Model) -> Document:
    count = model.data.census.incomplete
    return [f"  ({count} observation{'s' * (count > 1)} deleted due to missingness)"] if count else []


class LinearSummary(Summary):
    """The summary of `ols`, which adds R squared and the F test.

    Examples:
        >>> from olsformula import examples, ols
        >>> summary = ols("Y ~ X + I(X**2)", examples.quadratic()).summary()
        >>> round(summary.r_squared, 4), round(summary.fstatistic.value, 2)
        (0.6354, 23.53)
    """

    @property
    def r_squared(self) -> float:
        """The share of the variation that the model explains: about the mean, or about 0 without an intercept."""
        return goodness.r_squared(self._model)

    @property
    def adj_r_squared(self) -> float:
        """R squared, adjusted for the number of coefficients."""
        return goodness.adjusted_r_squared(self._model)

    @property
    def fstatistic(self) -> FTest | None:
        """The value, numdf and dendf of the test of all coefficients but the intercept. None if there are none."""
        return self._estimates.overall_test()

    def _residual_lines(self) -> Document:
        model, digits = self._model, self._digits
        title = "Weighted Residuals:" if model.data.request.weights and goodness.weights_vary(model) else "Residuals:"
        if model.df_residual > 5:
            quartiles = numbers.zapped(goodness.five_numbers(model, goodness.weighted_residuals).tolist(), digits + 1)
            return [title, numbers.named_vector(["Min", "1Q", "Median", "3Q", "Max"], quartiles, digits)]
        if not model.df_residual:
            return [title, f"ALL {model.rank} residuals are 0: no residual degrees of freedom!"]
        residuals = self.residuals
        residuals = residuals if isinstance(residuals, pd.Series) else residuals.compute()
        shown = residuals.mask(residuals.abs() < 1e-11 * residuals.abs().max(), 0.0)
        return [title, numbers.named_vector(list(map(str, residuals.index)), shown.tolist(), digits)]

    def _document(self) -> Document:
        model, digits, test = self._model, self._digits, self.fstatistic
        lines = ["", "Call:", *call_lines(model), "", *self._residual_lines(), "", *self._coefficient_lines(), ""]
        lines.append(
            "Residual standard error: "
            f"{numbers.significant(self.sigma, digits)} on {model.df_residual} degrees of freedom"
        )
        lines += deleted_lines(model)
        if test:
            shares = numbers.general(self.r_squared, digits), numbers.general(self.adj_r_squared, digits)
            lines.append("Multiple R-squared:  {},\tAdjusted R-squared:  {} ".format(*shares))
            lines.append(
                f"{'Wald ' * bool(self._estimates.sandwich)}F-statistic: "
                f"{numbers.general(test.value, digits)} on {test.numdf} "
                f"and {format_number(test.dendf)} DF,  p-value: {numbers.p_values([test.p_value], digits)[0]}"
            )
        return [*lines, *self._correlation_lines(), ""]

    def _fit_document(self) -> Document:
        return ["", "Call:", *call_lines(self._model), "", *coefficient_lines(self._estimates), ""]


def coefficient_lines(estimates: Estimates, digits: int = 4) -> Document:
    """The coefficients as printing a fit shows them."""
    if not estimates.model.design.width:
        return ["No coefficients"]
    values = estimates.with_aliased(estimates.values).tolist()
    return ["Coefficients:", numbers.named_vector(estimates.model.design.names, values, digits, gap=2)]
