"""The printed forms of a `gls`, in nlme's layout."""

from __future__ import annotations

import pandas as pd

from olsformula.language.numerals import format_number, format_numbers
from olsformula.models.correlated import CorrelatedModel
from olsformula.models.gls.whitener import Estimated
from olsformula.report import numbers
from olsformula.report.abbreviation import abbreviated
from olsformula.report.document import Document, Grid
from olsformula.report.fit_rows import FitRow
from olsformula.report.summary import Summary, deleted_lines, quartile_line

_MOST_CORRELATED = 50  # with more coefficients, their correlations are not printed
_TITLES = {
    "corAR1": "AR(1)",
    "corCompSymm": "Compound symmetry",
    "varPower": "Power of variance covariate",
    "varExp": "Exponential of variance covariate",
    "varIdent": "Different standard deviations per stratum",
    "varFixed": "fixed weights",
}


class CorrelatedSummary(Summary):
    """The summary of `gls`.

    Examples:
        >>> from olsformula import examples, gls
        >>> summary = gls("weight ~ light", examples.plants(), correlation="corCompSymm(form = ~ 1 | tray)").summary()
        >>> summary.structure.index.tolist()
        [('corCompSymm', 'Rho')]
    """

    _model: CorrelatedModel

    @property
    def structure(self) -> pd.Series[float]:
        """The parameters of the correlation and of the variance functions, by structure and name."""
        keys, values = [], []
        for estimated in self._model.estimated:
            for name, value in estimated.values.items():
                keys.append((estimated.structure.name, name))
                values.append(value)
        index = pd.MultiIndex.from_tuples(keys, names=["structure", "parameter"])
        return pd.Series(values, index=index, dtype=float)

    @property
    def _header(self) -> tuple[str, ...]:
        return "Value", "Std.Error", "t-value", "p-value"

    def _comparison_rows(self) -> list[FitRow]:
        """A restricted likelihood, and so its AIC, cannot be compared with a full one."""
        return [FitRow("Likelihood", self._model.method, name="likelihood")]

    def _opening(self) -> Document:
        model = self._model
        title = f"Generalized least squares fit by {'REML' if model.restricted else 'maximum likelihood'}"
        request = model.data.request
        lines: Document = [title, f"  Model: {model.formula.tree.text} ", f"  Data: {request.data_name or 'NULL'} "]
        if request.subset:
            lines.append(f"  Subset: {request.subset.text} ")
        return lines

    def _structure_lines(self) -> Document:
        model = self._model
        lines: Document = [] if model.errors.known is None else ["Correlation Structure: known covariance matrix"]
        variances = list(model.estimated)
        if model.errors.correlation:
            correlation, *variances = variances
            lines += _described("Correlation Structure:", correlation, " Parameter estimate(s):")
        if variances:
            lines.append("Variance function:" if len(variances) == 1 else "Combination of variance functions: ")
        return lines + [line for each in variances for line in _described(" Structure:", each, " Parameter estimates:")]

    def _closing(self) -> list[str]:
        model = self._model
        return [
            f"Residual standard error: {format_number(model.sigma)} ",
            f"Degrees of freedom: {model.nobs} total; {model.df_residual} residual",
        ]

    def _document(self) -> Document:
        model, estimates = self._model, self._estimates
        criteria = [model.aic(), model.bic(), model.loglik]
        *columns, tails = estimates.with_aliased(estimates.coefficients.table()).tolist()
        cells = [format_numbers(numbers.zapped(column, 7)) for column in columns]
        cells.append(format_numbers(numbers.rounded(tails, 4)))
        lines = [
            *self._opening(),
            Grid(["AIC", "BIC", "logLik"], [[format_number(each)] for each in criteria], [" "]),
            "",
        ]
        if structure := self._structure_lines():
            lines += [*structure, ""]
        lines += ["Coefficients:", Grid(self._header, cells, model.design.names), ""]
        if 1 < model.rank <= _MOST_CORRELATED:
            names = model.kept_names
            lines += [
                " Correlation: ",
                numbers.lower_triangle(names, abbreviated(names, 6), self.correlation.to_numpy().tolist(), 3),
                "",
            ]
        quartiles = quartile_line(model, digits=7, names=("Min", "Q1", "Med", "Q3", "Max"))
        lines += ["Standardized residuals:", quartiles, ""]
        return [*lines, *self._closing(), *deleted_lines(model), *self._trouble_lines()]

    def _fit_document(self) -> Document:
        model, estimates = self._model, self._estimates
        likelihood = "Log-restricted-likelihood" if model.restricted else "Log-likelihood"
        coefficients = estimates.with_aliased(estimates.coefficients.values).tolist()
        return [
            *self._opening(),
            f"  {likelihood}: {format_number(model.loglik)}",
            "",
            "Coefficients:",
            numbers.named_vector(model.design.names, coefficients),
            "",
            *self._structure_lines(),
            *reversed(self._closing()),
            *self._trouble_lines(),
        ]


def _described(title: str, estimated: Estimated, introduction: str) -> Document:
    lines: Document = [f"{title} {_TITLES[estimated.structure.name]}", f" Formula: {estimated.structure.form} "]
    if not estimated.values:
        return lines
    return [*lines, introduction, numbers.named_vector(list(estimated.values), list(estimated.values.values()))]
