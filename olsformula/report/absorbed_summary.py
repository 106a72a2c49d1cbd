"""What a summary says of absorbed factors."""

from __future__ import annotations

from olsformula.errors import counted, listed
from olsformula.models.absorbed.linear import AbsorbedLinearModel, LinearWithAbsorbed
from olsformula.models.absorbed.within import WithAbsorbed
from olsformula.report import numbers
from olsformula.report.document import Document, Paragraph
from olsformula.report.fit_rows import FitRow
from olsformula.report.linear_summary import LinearSummary
from olsformula.report.summary import Summary

_OF_ONE_ROW = {"singletons": "a singleton", "their groups are fitted perfectly": "its group is fitted perfectly"}


def absorbed_lines(model: WithAbsorbed) -> Document:
    """The factors with their numbers of levels, and the rows and predictors that were dropped for them."""
    factors = ", ".join(f"{name} ({counted(size, 'level')})" for name, size in model.level_counts.items())
    lines: Document = [Paragraph(f"Absorbed factors: {factors}", indent="  ")]
    for reason, count in model.absorption.dropped.items():
        words = _OF_ONE_ROW.get(reason, reason) if count == 1 else reason
        lines.append(f"  ({counted(count, 'observation')} dropped as {words})")
    if names := model.absorbed_names:
        pronoun = "it" if len(names) == 1 else "them"
        lines.append(Paragraph(f"  ({listed(names)} dropped, as the factors absorb {pronoun})", indent="  "))
    return lines


def absorbed_rows(model: WithAbsorbed) -> list[FitRow]:
    """A row of `compare` for each factor."""
    return [FitRow(f"Absorbed: {name}", True, otherwise=False) for name in model.level_counts]


class WithinSummary(Summary):
    """What absorbed factors add to the summary of a linear model."""

    _model: LinearWithAbsorbed

    @property
    def within_r_squared(self) -> float:
        """One less the residuals' share of the variation that the factors leave. For `ivreg` it can be negative."""
        return self._model.within_r_squared

    @property
    def absorbed(self) -> dict[str, int]:
        """The number of levels of each absorbed factor."""
        return self._model.level_counts

    def _glance_row(self) -> dict[str, float]:
        return {**super()._glance_row(), "within.r.squared": self.within_r_squared}

    def _comparison_rows(self) -> list[FitRow]:
        within = FitRow("Within R2", self.within_r_squared, "within.r.squared", typeset="Within R²")
        return [*absorbed_rows(self._model), within, *super()._comparison_rows()]

    def _fit_document(self) -> Document:
        return [*super()._fit_document(), *absorbed_lines(self._model), *self._trouble_lines(), ""]


class AbsorbedSummary(WithinSummary, LinearSummary):
    """The summary of `ols` with absorbed factors. R squared counts the factors, and the F test is of the terms alone.

    Examples:
        >>> from olsformula import examples, ols
        >>> summary = ols("weight ~ light | tray", examples.plants()).summary()
        >>> summary.absorbed
        {'tray': 20}
    """

    _model: AbsorbedLinearModel

    def _coefficient_lines(self) -> Document:
        return [*super()._coefficient_lines(), "", *absorbed_lines(self._model)]

    def _r_squared_lines(self) -> list[str]:
        if not self.fstatistic:
            return [self._r_squared_line()]
        return [self._r_squared_line(), f"Within R-squared:  {numbers.general(self.within_r_squared, self._digits)}"]
