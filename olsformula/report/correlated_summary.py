"""The printed forms of a `gls`, in nlme's layout."""

from __future__ import annotations

import pandas as pd

from olsformula.language.numerals import format_number, format_numbers
from olsformula.models.correlated import CorrelatedModel
from olsformula.models.gls.whitener import Estimated
from olsformula.report import numbers
from olsformula.report.abbreviation import abbreviated
from olsformula.report.document import Document, Grid
from olsformula.report.summary import Summary, deleted_lines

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
        found = [
            (each.structure.name, name, value) for each in self._model.estimated for name, value in each.values.items()
        ]
        return pd.Series(
            [value for *_, value in found],
            pd.MultiIndex.from_tuples([key[:2] for key in found], names=["structure", "parameter"]),
            float,
        )

    @property
    def _header(self) -> tuple[str, ...]:
        return "Value", "Std.Error", "t-value", "p-value"

    def _opening(self) -> Document:
        model = self._model
        title = f"Generalized least squares fit by {'REML' if model.restricted else 'maximum likelihood'}"
        subset = [f"  Subset: {node.text} " for node in [model.data.request.subset] if node]
        return [
            title,
            f"  Model: {model.formula.tree.text} ",
            f"  Data: {model.data.request.data_name or 'NULL'} ",
            *subset,
        ]

    def _structure_lines(self) -> Document:
        model = self._model
        lines: Document = [] if model.errors.known is None else ["Correlation Structure: known covariance matrix"]
        variances = model.estimated[bool(model.errors.correlation) :]
        if model.errors.correlation:
            lines += _described("Correlation Structure:", model.estimated[0], " Parameter estimate(s):")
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
        cells = [format_numbers(numbers.zapped(column, 7)) for column in columns] + [
            format_numbers(numbers.rounded(tails, 4))
        ]
        lines = [
            *self._opening(),
            Grid(["AIC", "BIC", "logLik"], [[format_number(each)] for each in criteria], [" "]),
            "",
        ]
        if structure := self._structure_lines():
            lines += [*structure, ""]
        lines += ["Coefficients:", Grid(self._header, cells, model.design.names), ""]
        if 1 < model.rank <= 50:
            names = model.kept_names
            lines += [
                " Correlation: ",
                numbers.lower_triangle(names, abbreviated(names, 6), self.correlation.to_numpy().tolist(), 3),
                "",
            ]
        quartiles = model.residual_quartiles.tolist()
        lines += ["Standardized residuals:", numbers.named_vector(["Min", "Q1", "Med", "Q3", "Max"], quartiles), ""]
        return [*lines, *self._closing(), *deleted_lines(model), *self._trouble_lines()]

    def _fit_document(self) -> Document:
        model, estimates = self._model, self._estimates
        return [
            *self._opening(),
            f"  Log-{'restricted-' * model.restricted}likelihood: {format_number(model.loglik)}",
            *(
                "",
                "Coefficients:",
                numbers.named_vector(
                    model.design.names, estimates.with_aliased(estimates.coefficients.values).tolist()
                ),
                "",
            ),
            *self._structure_lines(),
            *self._closing()[::-1],
            *self._trouble_lines(),
        ]


def _described(title: str, estimated: Estimated, introduction: str) -> Document:
    lines: Document = [f"{title} {_TITLES[estimated.structure.name]}", f" Formula: {estimated.structure.form} "]
    if not estimated.values:
        return lines
    return [*lines, introduction, numbers.named_vector(list(estimated.values), list(estimated.values.values()))]
