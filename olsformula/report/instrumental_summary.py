"""The summary of two-stage least squares, in AER's layout."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import pandas as pd

from olsformula.arrays import Array
from olsformula.errors import listed
from olsformula.indexes import text_index
from olsformula.inference.diagnostics.instruments import InstrumentTest
from olsformula.language.numerals import format_numbers
from olsformula.models.combinations import FTest
from olsformula.models.estimates import Estimates
from olsformula.models.instrumental.absorbed import AbsorbedInstrumentalModel
from olsformula.models.instrumental.model import InstrumentalModel
from olsformula.report import numbers
from olsformula.report.absorbed_summary import WithinSummary, absorbed_lines
from olsformula.report.broom import size_columns
from olsformula.report.call import call_lines
from olsformula.report.document import Document, Grid, Paragraph
from olsformula.report.fit_rows import FitRow
from olsformula.report.summary import Summary, f_test_text, quartile_line

_HEADER = ("df1", "df2", "statistic", "p-value")
_WEAK_BELOW = 10  # Staiger and Stock's (1997) rule of thumb for the first-stage F


class InstrumentalSummary(Summary):
    """The summary of `ivreg`, which adds R squared, a Wald test and the tests of the instruments.

    Examples:
        >>> from olsformula import examples, ivreg
        >>> summary = ivreg("sales ~ price | cost", examples.panel()).summary()
        >>> list(summary.diagnostics.index)
        ['Weak instruments', 'Wu-Hausman', 'Sargan']
    """

    _model: InstrumentalModel

    def __init__(
        self, model: InstrumentalModel, estimates: Estimates, *, tests: Callable[[], Array], **options: Any
    ) -> None:
        super().__init__(model, estimates, **options)
        self._tests = tests

    @property
    def r_squared(self) -> float:
        """One less the residuals' share of the variation. It can be negative."""
        return self._model.r_squared

    @property
    def adj_r_squared(self) -> float:
        """R squared, adjusted for the number of coefficients."""
        return self._model.adjusted_r_squared

    @property
    def waldtest(self) -> FTest | None:
        """The F test of all coefficients but the intercept. None if there are none."""
        return self._estimates.overall_test()

    @property
    def diagnostics(self) -> pd.DataFrame:
        """Each first stage's F for the excluded instruments, the Wu-Hausman test, and Sargan's test.

        They follow `robust`, under which the row `Sargan` holds Hansen's J.
        """
        labels = [*self._for_each_endogenous("Weak instruments"), "Wu-Hausman", "Sargan"]
        return pd.DataFrame(self._tests()[:, : len(_HEADER)], text_index(labels), text_index(_HEADER), copy=True)

    def _for_each_endogenous(self, label: str) -> list[str]:
        names = self._model.endogenous
        return [label] if len(names) == 1 else [f"{label} ({name})" for name in names]

    def _first_stage_statistics(self, *, conditional: bool = False) -> dict[str, float]:
        """Empty if they need rows that are gone."""
        tests = self._model.data.unless_rows_are_gone(self._tests)
        if tests is None:
            return {}
        column = InstrumentTest._fields.index("conditional_statistic" if conditional else "statistic")
        return dict(zip(self._model.endogenous, tests[:, column].tolist()))

    def _glance_row(self) -> dict[str, float]:
        test = self.waldtest or FTest(math.nan, math.nan, math.nan)
        return {
            "r.squared": self.r_squared,
            "adj.r.squared": self.adj_r_squared,
            "sigma": self.sigma,
            "statistic": test.value,
            "p.value": test.p_value,
            "df": self._model.rank,
            **size_columns(self._model),
        }

    def _comparison_rows(self) -> list[FitRow]:
        labels, names = self._for_each_endogenous("First-stage F"), self._for_each_endogenous("first.stage.F")
        statistics = self._first_stage_statistics().values()
        return [FitRow(label, value, name) for label, value, name in zip(labels, statistics, names)]

    def _document(self) -> Document:
        model = self._model
        quartiles = quartile_line(model, self._digits)
        return [
            *["", "Call:", *call_lines(model), ""],
            *["Residuals:", quartiles, ""],
            *self._table_lines(),
            "",
            *self._fit_lines(),
            *self._weakness_lines(),
            *self._correlation_lines(),
            *self._trouble_lines(),
            "",
        ]

    def _table_lines(self) -> Document:
        """The coefficients and the diagnostics, which share one legend of stars and one note on the errors."""
        coefficients = self._coefficient_lines()
        table = self._model.data.unless_rows_are_gone(lambda: self.diagnostics)
        if table is None:
            return coefficients
        p_values, test_digits = table["p-value"].tolist(), numbers.digits_of_tests(self._digits)
        columns = [
            *([_count(df) for df in table[name]] for name in ("df1", "df2")),
            format_numbers(numbers.rounded(table["statistic"].tolist(), test_digits), self._digits, "NA"),
            numbers.p_values(p_values, test_digits),
        ]
        title_and_grid, footer = coefficients[:2], coefficients[2:]
        header = list(_HEADER)
        if any(p < 0.1 for p in p_values):
            header.append("")
            columns.append([numbers.stars(p).ljust(3) for p in p_values])
            if "---" not in footer:
                footer = ["---", numbers.LEGEND, *footer]
        is_overidentified = table.loc["Sargan", "df1"] != 0
        if self._estimates.covariance.is_robust and is_overidentified:
            footer.append("With these errors, Sargan's test is Hansen's J.")
        return [*title_and_grid, "", "Diagnostic tests:", Grid(header, columns, list(table.index)), *footer]

    def _fit_lines(self) -> Document:
        lines = [*self._sigma_lines(), *self._r_squared_lines()]
        if test := self.waldtest:
            lines.append(f"Wald test: {f_test_text(test, self._digits)} ")
        return lines

    def _r_squared_lines(self) -> list[str]:
        shares = [numbers.general(share, self._digits) for share in (self.r_squared, self.adj_r_squared)]
        return ["Multiple R-Squared: {},\tAdjusted R-squared: {} ".format(*shares)]

    def _weakness_lines(self) -> Document:
        conditional = self._first_stage_statistics(conditional=True)
        weak = []
        for name, statistic in self._first_stage_statistics().items():
            if statistic < _WEAK_BELOW:
                weak.append(f"{name} (F = {statistic:.3g})")
            elif conditional[name] < _WEAK_BELOW:
                weak.append(f"{name} (F = {conditional[name]:.3g}, given the other endogenous regressors)")
        if not weak:
            return []
        sentence = (
            f"The instruments ({listed(self._model.excluded)}) are weak for {', '.join(weak)}. With a first-stage F "
            f"below {_WEAK_BELOW}, the estimates lean towards those of ols, and tests and intervals are unreliable."
        )
        return ["", Paragraph(sentence)]


class AbsorbedInstrumentalSummary(WithinSummary, InstrumentalSummary):
    """The summary of `ivreg` with absorbed factors. R squared counts the factors, and the Wald test does not.

    Examples:
        >>> from olsformula import examples, ivreg
        >>> list(ivreg("sales ~ 1 | firm + year | price ~ cost", examples.panel()).summary().absorbed)
        ['firm', 'year']
    """

    _model: AbsorbedInstrumentalModel

    def _table_lines(self) -> Document:
        return [*super()._table_lines(), "", *absorbed_lines(self._model)]

    def _r_squared_lines(self) -> list[str]:
        within = numbers.general(self.within_r_squared, self._digits).strip()
        return [*super()._r_squared_lines(), f"Within R-squared: {within}"]


def _count(df: float) -> str:
    return "NA" if math.isnan(df) else f"{df:.0f}"
