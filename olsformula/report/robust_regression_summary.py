"""The summary of M-estimation, in MASS's layout."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from olsformula.arrays import Array
from olsformula.indexes import text_index
from olsformula.language.numerals import format_numbers
from olsformula.models.model import FEW_RESIDUAL_DF
from olsformula.models.robust_regression.model import RobustModel
from olsformula.report import numbers
from olsformula.report.broom import size_columns
from olsformula.report.call import call_lines
from olsformula.report.document import Document, Grid
from olsformula.report.fit_rows import FitRow
from olsformula.report.summary import Summary, deleted_lines, quartile_line

_HEADER = ("Value", "Std. Error", "t value")


class RobustSummary(Summary):
    """The summary of `rlm`. `sigma` is the robust scale. As in MASS the table has no p-values, which `tidy` gives.

    Examples:
        >>> from olsformula import examples, rlm
        >>> list(rlm("weight ~ light", examples.plants()).summary().coefficients)
        ['Value', 'Std. Error', 't value']
    """

    _model: RobustModel

    @property
    def coefficients(self) -> pd.DataFrame:
        """Estimates, standard errors and t statistics. Aliased coefficients have no row."""
        table = self._estimates.coefficients.table()[: len(_HEADER)]
        return pd.DataFrame(table.T, text_index(self._model.kept_names), text_index(_HEADER), copy=False)

    @property
    def stddev(self) -> float:
        """Huber's tau, which takes the place of sigma in the classical standard errors."""
        return self._model.tau

    @property
    def converged(self) -> bool:
        """Whether the coefficients and the scale reached their fixed point."""
        return self._model.converged

    @property
    def iter(self) -> int:
        """The number of reweighting steps."""
        return self._model.iterations

    def _glance_row(self) -> dict[str, float]:
        return {"sigma": self.sigma, "converged": self.converged, **size_columns(self._model)}

    def _comparison_rows(self) -> list[FitRow]:
        return [FitRow("M-estimator", self._model.psi.name.capitalize())]

    def _document(self) -> Document:
        first, *rest = call_lines(self._model)
        return [
            *["", f"Call: {first}", *rest],
            *["Residuals:", self._residual_line(), ""],
            *self._coefficient_lines(),
            "",
            *self._sigma_lines(),
            *self._correlation_lines(),
            *self._trouble_lines(),
        ]

    def _fit_document(self) -> Document:
        model, estimates = self._model, self._estimates
        progress = f"Converged in {model.iterations} iterations"
        if not model.converged:
            progress = f"Ran {model.iterations} iterations without convergence"
        values = estimates.with_aliased(estimates.coefficients.values).tolist()
        return [
            *["Call:", *call_lines(model), progress, ""],
            "Coefficients:",
            numbers.named_vector(model.design.names, values, 7),
            "",
            f"Degrees of freedom: {model.nobs} total; {model.df_residual} residual",
            *deleted_lines(model),
            f"Scale estimate: {numbers.significant(self.sigma, 3)}",
            *self._trouble_lines(),
        ]

    def _residual_line(self) -> str | Grid:
        model = self._model
        if model.df_residual <= FEW_RESIDUAL_DF and model.data.in_memory:
            residuals = self.residuals
            return numbers.named_vector(list(map(str, residuals.index)), residuals.tolist(), self._digits)
        return quartile_line(model, self._digits)

    def _coefficient_table(self) -> Document:
        estimates = self._estimates
        columns = self._formatted(estimates.with_aliased(estimates.coefficients.table()[: len(_HEADER)]))
        return [_left_aligned(_HEADER, columns, self._model.design.names)]

    def _correlation_lines(self) -> Document:
        names = self._model.kept_names
        if not self._shows_correlation or len(names) < 2:
            return []
        columns = self._formatted(self._estimates.correlation())
        below = [[""] * position + column[position + 1 :] for position, column in enumerate(columns[:-1])]
        return ["", "Correlation of Coefficients:", _left_aligned(names[:-1], below, names[1:])]

    def _formatted(self, columns: Array) -> list[list[str]]:
        """In one format, to a fixed number of decimals."""
        values = numbers.rounded(columns.ravel().tolist(), self._digits)
        cells: list[list[str]] = np.reshape(format_numbers(values, self._digits, "NA"), columns.shape).tolist()
        return cells


def _left_aligned(header: Sequence[str], columns: Sequence[Sequence[str]], names: Sequence[str]) -> Grid:
    cell_width = max(len(cell) for column in columns for cell in column)
    widths = [max(len(name), cell_width) for name in header]
    padded = [[cell.rjust(cell_width).ljust(width) for cell in column] for column, width in zip(columns, widths)]
    return Grid([name.ljust(width) for name, width in zip(header, widths)], padded, list(names))
