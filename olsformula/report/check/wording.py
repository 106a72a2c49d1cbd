"""Sentences that the checks of all kinds of fit share."""

from collections.abc import Iterable

from olsformula.errors import counted
from olsformula.inference.diagnostics.check.symptom import FEWEST_DF
from olsformula.models.covariance import Covariance
from olsformula.models.model import Model
from olsformula.report.check.finding import Finding

# Reasons for `residuals_say_nothing`.
EXACT_FIT = "The fit is exact, so"
TOO_FEW_DF = f"With under {FEWEST_DF} residual degrees of freedom,"


def in_words(names: Iterable[str]) -> str:
    """Each name once, as in "a, b and c"."""
    *others, last = dict.fromkeys(names)
    return f"{', '.join(others)} and {last}" if others else last


def remarks_on(model: Model, covariance: Covariance) -> list[str]:
    """What the reader should know of the rows and the standard errors."""
    census, remarks = model.data.census, []
    if census.incomplete:
        remarks.append(f"Missing values cost {counted(census.incomplete, 'row')}: {census.gaps_in_words()}.")
    if covariance.is_robust:
        remarks.append(f"Standard errors are already {covariance.description}.")
    return remarks


def residuals_say_nothing(reason: str) -> Finding:
    return Finding("untestable", f"{reason} the residuals say nothing.")
