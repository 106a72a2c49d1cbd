"""The printed forms of a mixed model, in the layouts of lme4 and lmerTest."""

from __future__ import annotations

import math
from itertools import zip_longest

import numpy as np
import pandas as pd

from olsformula.arrays import Array
from olsformula.errors import counted
from olsformula.indexes import text_index
from olsformula.language.numerals import format_numbers
from olsformula.models.mixed.components import RESIDUAL, Component, components, deviations_and_correlations
from olsformula.models.mixed.model import MixedModel
from olsformula.report import numbers
from olsformula.report.abbreviation import abbreviated
from olsformula.report.broom import likelihood_columns
from olsformula.report.document import Document, Grid, Paragraph, padded
from olsformula.report.fit_rows import FitRow
from olsformula.report.summary import NO_RESIDUALS, QUARTILE_NAMES, Summary

_MOST_CORRELATED = 12  # with more fixed effects, their correlations are printed only on request


class MixedSummary(Summary):
    """The summary of `lmer`.

    Examples:
        >>> from olsformula import examples, lmer
        >>> list(lmer("weight ~ light + soil + (1 | tray)", examples.plants()).summary().coefficients)
        ['Estimate', 'Std. Error', 'df', 't value', 'Pr(>|t|)']
    """

    _model: MixedModel

    @property
    def _header(self) -> tuple[str, ...]:
        return "Estimate", "Std. Error", "df", "t value", "Pr(>|t|)"

    def _table(self) -> Array:
        coefficients = self._estimates.coefficients
        estimates, errors, statistics, tails = coefficients.table()
        return np.array([estimates, errors, coefficients.df, statistics, tails])

    @property
    def coefficients(self) -> pd.DataFrame:
        """The fixed effects, with t tests on Satterthwaite's degrees of freedom. Aliased ones have no row."""
        return pd.DataFrame(self._table().T, text_index(self._model.kept_names), text_index(self._header), copy=False)

    @property
    def varcor(self) -> pd.DataFrame:
        """The variances and covariances of the random effects, as `varcorr()` gives them."""
        return pd.DataFrame(components(self._model), columns=text_index(Component._fields))

    @property
    def ngrps(self) -> pd.Series[int]:
        """The number of levels of each grouping factor."""
        return pd.Series({grouping.name: grouping.size for grouping in self._model.random.groupings})

    @property
    def residuals(self) -> pd.Series[float]:
        """The residuals of the rows used, times the root of their weights, over sigma."""
        return super().residuals / self._model.sigma

    def _glance_row(self) -> dict[str, float]:
        model = self._model
        return {
            "nobs": model.nobs,
            "sigma": model.sigma,
            **likelihood_columns(model),
            "REMLcrit" if model.restricted else "deviance": model.criterion,
            "df.residual": model.df_residual,
        }

    def _comparison_rows(self) -> list[FitRow]:
        model = self._model
        *of_groups, residual = components(model)
        names = {term.label: model.random.groupings[term.factor].name for term in model.random.terms}
        rows = [FitRow(f"{_effects_label(each)} | {names[each.grp]}", each.sdcor, place=1) for each in of_groups]
        rows.append(FitRow(f"SD: {residual.grp}", residual.sdcor, place=2))
        rows += [FitRow(f"Groups: {grouping.name}", grouping.size, place=3) for grouping in model.random.groupings]
        return [*rows, FitRow("Likelihood", model.method, name="likelihood")]

    def _document(self) -> Document:
        model = self._model
        if model.restricted:
            title = ["Linear mixed model fit by REML. t-tests use Satterthwaite's method [", "lmerModLmerTest]"]
        else:
            title = [
                "Linear mixed model fit by maximum likelihood . t-tests use Satterthwaite's",
                "  method [lmerModLmerTest]",
            ]
        return [
            *title,
            *self._call_lines(),
            "",
            self._criterion(decimals=1),
            "",
            "Scaled residuals: ",
            self._scaled_quartiles(),
            "",
            *self._random_lines(with_variances=True),
            "",
            *self._coefficient_lines(),
            *self._correlation_lines(),
            *self._closing_lines(),
        ]

    def _fit_document(self) -> Document:
        model = self._model
        method = "REML" if model.restricted else "maximum likelihood "
        fixed: Document = ["No fixed effect coefficients"]
        if model.rank:
            values = self._estimates.coefficients.values.tolist()
            fixed = ["Fixed Effects:", numbers.named_vector(model.kept_names, values, self._digits, gap=2)]
        return [
            f"Linear mixed model fit by {method} ['lmerModLmerTest']",
            *self._call_lines(),
            self._criterion(decimals=4),
            *self._random_lines(with_variances=False),
            *fixed,
            *self._closing_lines(),
        ]

    def _call_lines(self) -> list[str]:
        request = self._model.data.request
        lines = [f"Formula: {request.formula.tree.text}"]
        if request.data_name:
            lines.append(f"   Data: {request.data_name}")
        for name, node in (("Weights", request.weights), (" Offset", request.offset), (" Subset", request.subset)):
            if node:
                lines.append(f"{name}: {node.text}")
        return lines

    def _criterion(self, decimals: int) -> str | Grid:
        model = self._model
        if model.restricted:
            return f"REML criterion at convergence: {format_numbers([round(model.criterion, decimals)])[0]}"
        values = numbers.rounded([model.aic(), model.bic(), model.loglik, model.criterion], decimals)
        cells = [*format_numbers(values), str(model.df_residual)]
        return Grid(["AIC", "BIC", "logLik", "-2*log(L)", "df.resid"], [[cell] for cell in cells])

    def _scaled_quartiles(self) -> str | Grid:
        model = self._model
        quartiles = model.data.unless_rows_are_gone(lambda: (model.residual_quartiles / model.sigma).tolist())
        if quartiles is None:
            return NO_RESIDUALS
        return numbers.named_vector(QUARTILE_NAMES, numbers.zapped(quartiles, self._digits + 1), self._digits)

    def _random_lines(self, *, with_variances: bool) -> Document:
        model = self._model
        groups, names, deviations = [], [], []
        correlations: list[list[str]] = []  # of each effect with those before it in its term
        for term in model.random.terms:
            own_deviations, own_correlations = deviations_and_correlations(model.covariance_of(term))
            correlations += _correlation_cells(own_correlations)
            for at, name in enumerate(term.names):
                groups.append("" if at else term.label)
                names.append(name)
                deviations.append(own_deviations.item(at))
        deviations.append(model.sigma)
        header, columns = ["Groups", "Name"], [[*groups, RESIDUAL], [*names, ""]]
        if with_variances:
            header.append("Variance")
            columns.append(padded(format_numbers([each * each for each in deviations], self._digits)))
        header.append("Std.Dev.")
        columns.append(padded(format_numbers(deviations, self._digits)))
        for at, column in enumerate(_correlation_columns([*correlations, []])):
            header.append("" if at else "Corr")
            columns.append(column)
        sizes = "; ".join(f"{grouping.name}, {grouping.size}" for grouping in model.random.groupings)
        return [
            "Random effects:",
            Grid(header, columns, [""] * len(deviations), left=True),
            f"Number of obs: {model.nobs}, groups:  {sizes}",
        ]

    def _coefficient_lines(self) -> Document:
        model = self._model
        if not model.rank:
            return ["No fixed effect coefficients"]
        table = numbers.coefficient_table(self._header, model.kept_names, self._table().tolist(), self._digits)
        return ["Fixed effects:", *table]

    def _correlation_lines(self) -> Document:
        names = self._model.kept_names
        if len(names) < 2:
            return []
        if len(names) > _MOST_CORRELATED and not self._shows_correlation:
            return [
                "",
                f"Correlation matrix not shown by default, as p = {len(names)} > {_MOST_CORRELATED}.",
                "Use summary(correlation=True) or vcov() if you need it",
            ]
        matrix = self._estimates.correlation().tolist()
        triangle = numbers.lower_triangle(abbreviated(names, 11), abbreviated(names, 6), matrix, 3)
        return ["", "Correlation of Fixed Effects:", triangle]

    def _closing_lines(self) -> Document:
        model = self._model
        lines: Document = []
        if aliased := model.design.width - model.rank:
            dropped = f"{counted(aliased, 'column')} / {'coefficient' if aliased == 1 else 'coefficients'}"
            lines += ["fit warnings:", f"fixed-effect model matrix is rank deficient so dropping {dropped}"]
        return [*lines, *map(Paragraph, model.troubles)]


def _correlation_cells(correlations: Array) -> list[list[str]]:
    """The lower triangle of one term. Its cells are aligned with each other, and not with those of other terms."""
    cells = [list(map(_correlation_cell, row[:at])) for at, row in enumerate(correlations.tolist())]
    width = max((len(cell) for row in cells for cell in row), default=0)
    return [[cell.rjust(width) for cell in row] for row in cells]


def _correlation_columns(rows: list[list[str]]) -> list[list[str]]:
    columns = [list(column) for column in zip_longest(*rows, fillvalue="")]
    if columns:
        columns[-1] = [f"{cell} " for cell in columns[-1]]
    return columns


def _correlation_cell(correlation: float) -> str:
    return "NaN" if math.isnan(correlation) else f"{correlation:z.2f}"


def _effects_label(component: Component) -> str:
    if component.var2 is None:
        return f"SD: {component.var1}"
    return f"Corr: {component.var1}, {component.var2}"
