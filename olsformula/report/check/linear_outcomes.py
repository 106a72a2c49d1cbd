"""What a remedy did when it was tried: to the symptoms, and to the estimates."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from olsformula.design.design import INTERCEPT
from olsformula.errors import DataError, FormulaError, ModelError
from olsformula.inference.diagnostics.check.changes import Change
from olsformula.inference.diagnostics.check.explanations import Explanation
from olsformula.inference.diagnostics.check.symptom import Grade
from olsformula.models.covariance import Covariance
from olsformula.report.check.linear_remedies import Remedies
from olsformula.report.check.wording import in_words

_ASSUMPTION_OF = {"groups": "independence", "series": "independence"}
_MEANINGS = {
    "binomial": "Slopes become log odds ratios, and predictions stay between 0 and 1.",
    "quasibinomial": "Slopes become log odds ratios, and predictions stay between 0 and 1.",
    "quasipoisson": "This suits a response that counts events. Slopes become logs of rate ratios.",
}


def assumption_of(symptom: str) -> str:
    return _ASSUMPTION_OF.get(symptom, symptom)


def outcome(explanation: Explanation, remedies: Remedies) -> str:
    change = explanation.change
    words = f"{_on_symptoms(explanation, remedies)} {_on_estimates(change, remedies)}".strip()
    if change.drops_too_many:
        advice = f"{len(change.rows)} rows are too many to leave out: look for what they share."
        return f"{advice} {words.replace('Refitted, this', 'A fit that ignores them', 1)}"
    return words


def outcome_of_robust_errors(covariance: Callable[[], Covariance], present: Covariance, remedies: Remedies) -> str:
    """Of the slope whose standard error changes by the largest factor."""
    model = remedies.model
    try:
        after = model.estimates(covariance()).coefficients.errors
    except (DataError, FormulaError, ModelError) as error:
        return f"As the data stand, this is refused: {error}"
    before = model.estimates(present).coefficients.errors
    names = model.kept_names
    usable = np.flatnonzero((before > 0) & (after > 0)).tolist()
    slopes = [column for column in usable if names[column] != INTERCEPT] or usable
    if not slopes:
        return "The estimates stay as they are."
    most = max(slopes, key=lambda column: abs(math.log(after[column] / before[column])))
    words = f"The estimates stay as they are. The standard error of {names[most]} goes from {before[most]:.3g}"
    return f"{words} to {after[most]:.3g}{', the largest change' if len(slopes) > 1 else ''}."


def _on_symptoms(explanation: Explanation, remedies: Remedies) -> str:
    after, handled = explanation.after, remedies.diagnosis.handled
    left = [assumption_of(name) for name in after if after[name].grade is Grade.WARNING and name not in handled]
    cleared = [name for name in map(assumption_of, explanation.cleared) if name not in left]
    words = f"Refitted, this clears {in_words(cleared)}" if cleared else "Refitted, this lessens the fault"
    return f"{words}, but leaves a warning on {in_words(left)}." if left else f"{words}, and leaves no warning."


def _on_estimates(change: Change, remedies: Remedies) -> str:
    if change.kind == "family":
        return _MEANINGS[change.family]
    if change.kind == "logs":
        return "Slopes of logs become elasticities: the % change in the response for 1% more of the predictor."
    if change.kind == "power" and change.power == 0:
        return "Slopes become relative changes: 0.05 is about 5% more for each unit."
    if change.kind == "power":
        reversal = ", so their signs reverse" if change.power < 0 else ""
        return f"Slopes become effects on {remedies.response(change)}{reversal}."
    base = remedies.diagnosis.base
    fall = 1 - math.exp(change.trial.log_sigma - base.log_sigma)
    sigma = f"The residual standard error falls by {fall:.0%}"
    if abs(fall) <= 0.005:
        sigma = "The residual standard error hardly changes"
    if change.kind == "intercept":
        return f"{sigma}, and the fit need no longer pass through the origin."
    if change.kind == "interaction":
        return f"{sigma}, and the effect of {change.variables[0]} comes to depend on {change.variables[1]}."
    if change.kind in ("predictor", "square", "spline"):
        return f"{sigma}, and {change.variables[0]} no longer has one slope throughout."
    return f"{sigma}{_largest_move(change, remedies)}."


def _largest_move(change: Change, remedies: Remedies) -> str:
    """Of the coefficient that moves by the most standard errors."""
    base = remedies.diagnosis.base
    before, after = base.coefficients, change.trial.coefficients
    if lost := [name for name in before if name not in after]:
        return f", and {lost[0]} can no longer be estimated"
    if base is not remedies.diagnosis.whole:
        return " in a sample of the rows"
    errors = dict(zip(before, np.abs(base.rows.model.solution.factor.inverse).max(axis=1, initial=0)))
    names = [name for name in before if name != INTERCEPT] or list(before)
    if not names:
        return ""
    moved = max(names, key=lambda name: abs(after[name] - before[name]) / errors[name])
    return f", and the coefficient of {moved} goes from {before[moved]:.3g} to {after[moved]:.3g}"
