"""The printed forms of a `glm_nb`."""

from __future__ import annotations

import math
from collections.abc import Sequence

from olsformula.inference.hypotheses.negative_binomial import theta_likelihood_ratios
from olsformula.language.numerals import format_number, format_numbers
from olsformula.models.generalized import ReweightedModel
from olsformula.models.negative_binomial import NegativeBinomialModel
from olsformula.report.anova import numbered_formulas, with_nesting_note
from olsformula.report.document import Document
from olsformula.report.fit_rows import FitRow
from olsformula.report.generalized_summary import GeneralizedSummary
from olsformula.report.tables import AnovaTable, ShownColumn

NO_OVERDISPERSION = (
    "The counts vary no more than Poisson counts would, so theta is infinite and the estimates are those of "
    "the Poisson fit. Use glm(..., family='poisson'), or 'quasipoisson' if they vary less."
)
_ON_THE_EDGE = "The p-value against the Poisson fit allows for its theta lying at the edge of the range."


class NegativeBinomialSummary(GeneralizedSummary):
    """The summary of `glm_nb`. Both deviances are at the fit's theta.

    Examples:
        >>> from olsformula import examples, glm_nb
        >>> glm_nb("flowers ~ 1", examples.plants()).summary().dispersion
        1.0
    """

    _model: NegativeBinomialModel

    @property
    def theta(self) -> float:
        """The variance is mu + mu^2 / theta. It is infinite for counts that are not overdispersed."""
        return self._model.theta

    @property
    def se_theta(self) -> float:
        """The standard error of theta, or NaN if theta is infinite."""
        return self._model.se_theta

    @property
    def twologlik(self) -> float:
        """Twice the log-likelihood."""
        return 2 * self._model.loglik

    def _comparison_rows(self) -> list[FitRow]:
        theta = self.theta if math.isfinite(self.theta) else "Inf"
        return [FitRow("Theta", theta, name="theta"), *super()._comparison_rows()]

    def _null_loglik(self) -> float:
        return self._model.null_loglik

    def _parameter_lines(self) -> Document:
        """Theta has as many decimals as show three digits of its error."""
        theta, error = "Inf", "NA"
        if math.isfinite(self.theta):
            theta = format_number(self.theta)
        if math.isfinite(self.se_theta):
            decimals = max(2 - math.floor(math.log10(self.se_theta)), 0)
            theta, error = f"{self.theta:.{decimals}f}", f"{self.se_theta:.{decimals}f}"
        return [
            "",
            "",
            f"              Theta:  {theta} ",
            f"          Std. Err.:  {error} ",
            "",
            f" 2 x log-likelihood:  {self.twologlik:.3f} ",
        ]


class ThetaTable(AnovaTable):
    """An infinite theta must not round the others away."""

    def _cells(self, column: ShownColumn) -> list[str]:
        if column.name == "theta":
            return format_numbers(column.values, self._digits)
        return super()._cells(column)


def theta_comparison_table(models: Sequence[ReweightedModel], thetas: Sequence[float], test: str) -> AnovaTable:
    table = with_nesting_note(theta_likelihood_ratios(models, thetas))
    if test == "none":
        del table.columns["Pr(Chi)"]
    elif table.not_nested is None and not all(model.family.extra_parameters for model in models):
        table = table._replace(notes=(*table.notes, _ON_THE_EDGE))
    response = f"Response: {models[0].formula.response.text}"
    formulas = numbered_formulas([model.formula.tree for model in models])
    return ThetaTable.of(table, heading=["Likelihood ratio tests of Negative Binomial Models", "", response, *formulas])
