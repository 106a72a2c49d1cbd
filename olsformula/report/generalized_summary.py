"""The printed forms of a `glm`."""

from __future__ import annotations

import math

import pandas as pd

from olsformula.language.numerals import format_number, format_numbers
from olsformula.models.absorbed.generalized import AbsorbedGeneralizedModel
from olsformula.models.generalized import ReweightedModel
from olsformula.models.glm.separation import has_infinite_estimate
from olsformula.report import numbers
from olsformula.report.absorbed_summary import absorbed_lines, absorbed_rows
from olsformula.report.broom import likelihood_columns, size_columns
from olsformula.report.call import call_lines
from olsformula.report.document import Document, padded
from olsformula.report.fit_rows import FitRow
from olsformula.report.summary import Summary, coefficient_lines, deleted_lines


class GeneralizedSummary(Summary):
    """The summary of `glm`.

    Examples:
        >>> from olsformula import examples, glm
        >>> summary = glm("flowers ~ light", examples.plants(), family="poisson").summary()
        >>> summary.dispersion, summary.df_null, summary.deviance < summary.null_deviance
        (1.0, 119, True)
    """

    _model: ReweightedModel

    @property
    def dispersion(self) -> float:
        """1 for the binomial and Poisson families, and otherwise Pearson's estimate."""
        return self._model.dispersion

    @property
    def deviance(self) -> float:
        """The residual deviance."""
        return self._model.deviance

    @property
    def null_deviance(self) -> float:
        """The deviance with only the intercept and the offset."""
        return self._model.null_deviance

    @property
    def df_residual(self) -> int:
        """The residual degrees of freedom."""
        return self._model.df_residual

    @property
    def df_null(self) -> int:
        """The degrees of freedom of the null deviance."""
        return self._model.nobs - self._model.has_constant

    @property
    def aic(self) -> float:
        """Akaike's criterion, which is NaN for a quasi family."""
        return self._model.aic()

    @property
    def iter(self) -> int:
        """The number of iterations."""
        return self._model.iterations if self._model.design.width or self._model.absorbed_df else 0

    @property
    def converged(self) -> bool:
        """Whether the deviance stopped changing before the last iteration allowed, with every estimate finite."""
        return self._model.converged and not has_infinite_estimate(self._model)

    @property
    def cov_scaled(self) -> pd.DataFrame:
        """The classical covariance of the coefficients."""
        return self.cov_unscaled * self.dispersion

    def _glance_row(self) -> dict[str, float]:
        model = self._model
        null = {"null.deviance": self.null_deviance, "df.null": self.df_null}
        return {**null, **likelihood_columns(model), "deviance": model.deviance, **size_columns(model)}

    def _comparison_rows(self) -> list[FitRow]:
        explained = 1 - self.deviance / self.null_deviance if self.null_deviance else math.nan
        return [
            FitRow("Pseudo R2", self._mcfadden_r_squared(), name="pseudo.r.squared", typeset="Pseudo R²"),
            FitRow("Deviance R2", explained, name="deviance.r.squared", is_default=False, typeset="Deviance R²"),
        ]

    def _mcfadden_r_squared(self) -> float:
        """1 - l / l0, where l0 is the log-likelihood of the model that gives the null deviance.

        A family with a dispersion has none: its likelihood is missing, or is a density that depends on the units.
        """
        if self._model.family.has_dispersion:
            return math.nan
        null_loglik = self._null_loglik()
        return 1 - self._model.loglik / null_loglik if null_loglik else math.nan

    def _null_loglik(self) -> float:
        return self._model.loglik - (self.null_deviance - self.deviance) / 2

    def _parameter_lines(self) -> Document:
        """About any parameters that the family estimates."""
        return []

    def _document(self) -> Document:
        model, digits = self._model, max(5, self._digits + 1)
        deviances = padded(format_numbers([self.null_deviance, self.deviance], digits, "NaN"))
        df = padded([str(self.df_null), str(self.df_residual)])
        return [
            *("", "Call:", *call_lines(model), "", *self._coefficient_lines(), ""),
            f"(Dispersion parameter for {model.family.label} family taken to be "
            f"{format_numbers([self.dispersion], 7, 'NaN')[0]})",
            "",
            f"    Null deviance: {deviances[0]}  on {df[0]}  degrees of freedom",
            f"Residual deviance: {deviances[1]}  on {df[1]}  degrees of freedom",
            *deleted_lines(model),
            f"AIC: {format_number(self.aic, digits)}",
            "",
            f"Number of Fisher Scoring iterations: {self.iter}",
            *self._correlation_lines(),
            *self._parameter_lines(),
            *self._trouble_lines(),
            "",
        ]

    def _fit_document(self) -> Document:
        model = self._model
        first, *rest = call_lines(model)
        aic = "NA" if model.family.is_quasi else numbers.significant(self.aic)
        blank_lines = [""] if model.design.width else ["", ""]
        return [
            *["", f"Call:  {first}", *rest, ""],
            *coefficient_lines(self._estimates),
            *blank_lines,
            f"Degrees of Freedom: {self.df_null} Total (i.e. Null);  {self.df_residual} Residual",
            *deleted_lines(model),
            f"Null Deviance:\t    {numbers.significant(self.null_deviance)} ",
            f"Residual Deviance: {numbers.significant(self.deviance)} \tAIC: {aic}",
            *self._absorbed_lines(),
            *self._trouble_lines(),
        ]

    def _absorbed_lines(self) -> Document:
        return []


class AbsorbedGlmSummary(GeneralizedSummary):
    """The summary of `glm` with absorbed factors. The null deviance is that of a model without them.

    Examples:
        >>> from olsformula import examples, glm
        >>> glm("flowers ~ light | tray", examples.plants(), family="poisson").summary().absorbed
        {'tray': 20}
    """

    _model: AbsorbedGeneralizedModel

    @property
    def absorbed(self) -> dict[str, int]:
        """The number of levels of each absorbed factor."""
        return self._model.level_counts

    def _comparison_rows(self) -> list[FitRow]:
        return [*absorbed_rows(self._model), *super()._comparison_rows()]

    def _coefficient_lines(self) -> Document:
        return [*super()._coefficient_lines(), "", *self._absorbed_lines()]

    def _absorbed_lines(self) -> Document:
        return absorbed_lines(self._model)
