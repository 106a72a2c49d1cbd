"""What the summaries of all kinds of fit share. A new kind can use it as it is."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from olsformula.indexes import square_frame, text_index
from olsformula.inference.covariance.multi_way import replacement_in_words
from olsformula.language.numerals import format_number
from olsformula.models.capabilities import WithLikelihood
from olsformula.models.combinations import FTest
from olsformula.models.estimates import Estimates
from olsformula.models.model import Model
from olsformula.report import numbers
from olsformula.report.broom import likelihood_columns, size_columns
from olsformula.report.call import call_lines
from olsformula.report.document import Displayed, Document, Grid, Paragraph, paragraphs
from olsformula.report.fit_rows import FitRow

NO_RESIDUALS = "(not shown: the rows of the data are no longer at hand)"
QUARTILE_NAMES = ("Min", "1Q", "Median", "3Q", "Max")
_T_HEADER = ("Estimate", "Std. Error", "t value", "Pr(>|t|)")
_Z_HEADER = ("Estimate", "Std. Error", "z value", "Pr(>|z|)")


class Summary(Displayed):
    """What `fit.summary()` returns. It prints as R's does, and has R's fields as attributes.

    Examples:
        >>> from olsformula import examples, ols
        >>> summary = ols("Y ~ X + I(X**2)", examples.quadratic()).summary()
        >>> round(summary.sigma, 3), summary.df
        (1.245, (3, 27, 3))
    """

    def __init__(self, model: Model, estimates: Estimates, *, shows_correlation: bool = False, digits: int = 4) -> None:
        self._estimates = estimates
        self._model: Model = model
        self._shows_correlation = shows_correlation
        self._digits = digits

    @property
    def _header(self) -> tuple[str, ...]:
        return _Z_HEADER if self._estimates.covariance.df == np.inf else _T_HEADER

    @property
    def coefficients(self) -> pd.DataFrame:
        """Estimates, standard errors, statistics and p-values. As in R, aliased coefficients have no row."""
        return pd.DataFrame(
            self._estimates.coefficients.table().T,
            text_index(self._model.kept_names),
            text_index(self._header),
            copy=False,
        )

    @property
    def aliased(self) -> pd.Series[bool]:
        """For each coefficient, whether it is NA because its column repeats earlier ones."""
        estimates = self._estimates
        values = estimates.with_aliased(estimates.coefficients.values)
        return pd.Series(values, text_index(self._model.design.names)).isna()

    @property
    def residuals(self) -> pd.Series[float]:
        """The residuals of the rows used, times the root of their weights."""
        return self._model.per_row(type(self._model).pearson_residuals, fill=None)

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

    def _document(self) -> Document:
        model = self._model
        lines = ["", "Call:", *call_lines(model), "", *self._coefficient_lines(), *deleted_lines(model)]
        return [*lines, *self._correlation_lines(), *self._trouble_lines(), ""]

    def _fit_document(self) -> Document:
        """What printing the fit itself shows."""
        return ["", "Call:", *call_lines(self._model), "", *coefficient_lines(self._estimates), ""]

    def _glance_row(self) -> dict[str, float]:
        """The statistics of the whole fit, under broom's names."""
        model = self._model
        likelihood = likelihood_columns(model) if isinstance(model, WithLikelihood) else {}
        return {"sigma": model.sigma, "df": model.rank, **likelihood, **size_columns(model)}

    def _comparison_rows(self) -> list[FitRow]:
        """The rows that this kind of fit adds to `compare`, beyond the columns of `glance`."""
        return []

    def _coefficient_lines(self) -> Document:
        model = self._model
        if not model.design.width:
            return ["No Coefficients"]
        aliased = model.design.width - model.rank
        return [
            f"Coefficients: ({aliased} not defined because of singularities)" if aliased else "Coefficients:",
            *self._coefficient_table(),
            *self._estimates.covariance.notes,
            *self._replacement_lines(),
        ]

    def _coefficient_table(self) -> Document:
        columns = self._estimates.with_aliased(self._estimates.coefficients.table()).tolist()
        return numbers.coefficient_table(self._header, self._model.design.names, columns, self._digits)

    def _sigma_lines(self) -> Document:
        model = self._model
        sigma = numbers.significant(model.sigma, self._digits)
        return [f"Residual standard error: {sigma} on {model.df_residual} degrees of freedom", *deleted_lines(model)]

    def _replacement_lines(self) -> Document:
        subjects = self._estimates.replaced_variances()
        return [Paragraph(replacement_in_words(" and of ".join(subjects)))] if subjects else []

    def _trouble_lines(self) -> Document:
        return paragraphs(self._model.troubles)

    def _correlation_lines(self) -> Document:
        names = self._model.kept_names
        if not self._shows_correlation or len(names) < 2:
            return []
        return [
            "",
            "Correlation of Coefficients:",
            numbers.lower_triangle(names, names, self.correlation.to_numpy().tolist(), 2),
        ]


def quartile_line(
    model: Model, digits: int, *, names: Sequence[str] = QUARTILE_NAMES, zaps_small: bool = False
) -> str | Grid:
    """The extremes and the quartiles of the residuals, or a line that says why they cannot be had."""
    quartiles = model.data.unless_rows_are_gone(lambda: model.residual_quartiles.tolist())
    if quartiles is None:
        return NO_RESIDUALS
    if zaps_small:
        quartiles = numbers.zapped(quartiles, digits + 1)
    return numbers.named_vector(names, quartiles, digits)


def f_test_text(test: FTest, digits: int) -> str:
    (p_value,) = numbers.p_values([test.p_value], digits)
    df = f"{test.numdf} and {format_number(test.dendf)} DF"
    return f"{numbers.general(test.value, digits)} on {df},  p-value: {p_value}"


def deleted_lines(model: Model, template: str = "  ({})") -> list[str]:
    """A line on the incomplete rows, if there were any."""
    count = model.data.census.incomplete
    noun = "observation" if count == 1 else "observations"
    return [template.format(f"{count} {noun} deleted due to missingness")] if count else []


def coefficient_lines(estimates: Estimates) -> Document:
    """The coefficients as printing a fit shows them."""
    if not estimates.design.width:
        return ["No coefficients"]
    values = estimates.with_aliased(estimates.coefficients.values).tolist()
    return ["Coefficients:", numbers.named_vector(estimates.design.names, values, digits=4, gap=2)]
