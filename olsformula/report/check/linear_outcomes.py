"""What a remedy did when it was tried: to the symptoms, and to the estimates."""

from __future__ import annotations

import math

import numpy as np

from olsformula.design.design import INTERCEPT
from olsformula.inference.diagnostics.check.changes import Change
from olsformula.inference.diagnostics.check.explanations import Explanation
from olsformula.inference.diagnostics.check.symptom import Grade
from olsformula.report.check.linear_remedies import Remedies

ASSUMPTION_OF = {"groups": "independence", "series": "independence"}
_MEANINGS = {
    "binomial": "Slopes become log odds ratios, and predictions stay between 0 and 1.",
    "quasibinomial": "Slopes become log odds ratios, and predictions stay between 0 and 1.",
    "quasipoisson": "This suits a response that counts events. Slopes become logs of rate ratios.",
}


def assumption_of(symptom: str) -> str:
    return ASSUMPTION_OF.get(symptom, symptom)


def outcome(explanation: Explanation, remedies: Remedies) -> str:
    return f"{_on_symptoms(explanation, remedies)} {_on_estimates(explanation.change, remedies)}".strip()


def in_words(names: list[str]) -> str:
    *others, last = dict.fromkeys(names)
    return f"{', '.join(others)} and {last}" if others else last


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
