"""Which change to the model best explains its symptoms.

Each warning weighs from 1 to 2, by its size, and a look about a third of that. A change's merit is the weight that its
refit clears, less a price for being harder to read, plus its gain in likelihood as a share of the best change's.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable
from typing import NamedTuple

from olsformula.inference.diagnostics.check.changes import Change
from olsformula.inference.diagnostics.check.dependence import Structure
from olsformula.inference.diagnostics.check.examination import examine
from olsformula.inference.diagnostics.check.symptom import PLAIN_CURVE, Grade, Symptom

_PRICES = {
    "family": 0.0,
    "intercept": 0.0,
    "predictor": 0.1,
    "power": 0.15,
    "logs": 0.2,
    "square": 0.2,
    "rows": 0.3,
    "interaction": 0.3,
    "term": 0.4,
    "spline": 0.6,
}
_PRICES_OF_POWERS = {0.0: 0.0, 0.5: 0.2, -1.0: 0.3, -0.5: 0.5}
_PRICE_OF_WEAK_EVIDENCE = 1.0
_PRICE_OF_LEAST_STAKE = 0.5
_PRICE_OF_NEW_CURVE = 0.5
_PRICE_OF_FAR_WORSE_FIT = 2.0
_MERIT_OF_ONE_CULPRIT = 1.0
_WEIGHT_OF_GAIN = 1.5
_FEW_ROWS = 3
_CLEAR_GAIN = 20.0
_HUGE_GAIN = 2.0  # for each row: the errors shrink to about a third
_NEARLY_BEST = 0.7  # as a share of the best change's gain
_LEAST_RELIEF = 0.25
_NEW_FORMS = ("intercept", "predictor", "square", "spline", "interaction")
_NEW_SCALES = ("power", "logs")
_SYMPTOMS_OF_SCALE = ("linearity", "constant variance", "normality")


class Explanation(NamedTuple):
    change: Change
    target: str  # the symptom that it is aimed at
    after: dict[str, Symptom]
    cleared: tuple[str, ...]
    merit: float


def explanations(
    changes: Iterable[Change], before: dict[str, Symptom], structure: Structure, handled: Collection[str]
) -> list[Explanation]:
    """The changes that help, the best first."""
    tried = [change for change in changes if change.gain > 0 or change.kind in ("family", "rows")]
    best_gain = max([_CLEAR_GAIN, *(change.gain for change in tried if _gain_counts(change, before))])
    best_scale = max([0.0, *(change.gain for change in tried if change.kind in _NEW_SCALES)])
    best_form = max([0.0, *(change.gain for change in tried if change.kind in _NEW_FORMS)])
    found = []
    for change in tried:
        after = _symptoms_after(change, structure)
        comparison = _Comparison(change, before, after, handled, best_gain=best_gain)
        target = comparison.target()
        if target and target not in handled and comparison.helps_with(target):
            merit = comparison.merit(target, best_scale=best_scale)
            found.append(Explanation(change, target, after, comparison.cleared(), merit))
    if any(_rows_made_the_curve(each, before, best_form) for each in found):
        found = [each for each in found if each.change.kind not in _NEW_FORMS]
    if any(each.change.kind != "rows" and not _has_warning(each.after) for each in found):
        found = [each for each in found if not each.change.drops_too_many]
    return sorted(found, key=lambda each: -each.merit)


class _Comparison:
    """The symptoms before and after one change. `reliefs` holds the weight that it takes off each."""

    def __init__(
        self,
        change: Change,
        before: dict[str, Symptom],
        after: dict[str, Symptom],
        handled: Collection[str],
        *,
        best_gain: float,
    ) -> None:
        self.change, self.before, self.after = change, before, after
        self.unmoved = _unmoved_by_harmless_rows(change, before, after)
        self.reliefs = {name: before[name].burden - after[name].burden for name in before if name not in handled}
        self.reliefs |= {name: 0.0 for name in self.unmoved if name not in handled}
        self.eased = [name for name, relief in self.reliefs.items() if relief >= _LEAST_RELIEF]
        self.share_of_gain = _share_of_gain(change, before, best_gain)
        self.makes_curve = after["linearity"].grade is Grade.WARNING and before["linearity"].grade is Grade.OK

    @property
    def is_far_better(self) -> bool:
        """A far better fit can lay bare faults that the first one hid, so it counts even if symptoms remain."""
        change = self.change
        if change.kind == "family":
            return False
        is_far_better_scale = change.kind in _NEW_SCALES and change.gain >= _HUGE_GAIN * change.trial.size
        return change.kind == "term" or is_far_better_scale or self.share_of_gain >= _NEARLY_BEST

    @property
    def drops_the_influential(self) -> bool:
        """Leaving out influential rows always shows how far the estimates lean on them."""
        influence = self.before["influence"]
        return influence.grade is Grade.WARNING and self.change.rows == influence.rows

    def cleared(self) -> tuple[str, ...]:
        moved = [name for name in self.reliefs if name not in self.unmoved]
        return tuple(name for name in moved if self.after[name].grade < self.before[name].grade)

    def helps_with(self, target: str) -> bool:
        if self.makes_curve and self.change.kind == "logs" and target != "linearity":
            return False  # it would trade the standard errors for the estimates
        return self.is_far_better or self.drops_the_influential or sum(self.reliefs.values()) > 0

    def merit(self, target: str, *, best_scale: float) -> float:
        change, symptom = self.change, self.before[target]
        merit = sum(self.reliefs.values()) - _price(change, best_scale) + _WEIGHT_OF_GAIN * self.share_of_gain
        if change.kind in _NEW_FORMS and best_scale - change.gain >= _HUGE_GAIN * change.trial.size:
            merit -= _PRICE_OF_FAR_WORSE_FIT  # its symptoms only hide in its larger errors
        if self.makes_curve and change.kind == "power":
            merit -= _PRICE_OF_NEW_CURVE
        if not _gain_counts(change, self.before):
            merit -= 0.7 * self.reliefs["groups"]  # a term clears its own symptom as a matter of course
        if symptom.grade is not Grade.WARNING and not self.is_far_better:
            merit -= _PRICE_OF_WEAK_EVIDENCE
        if target == "normality":
            merit -= _PRICE_OF_LEAST_STAKE
        if len(change.rows) == 1 and symptom.effect > 1 and not _has_warning(self.after):
            merit += _MERIT_OF_ONE_CULPRIT
        return merit

    def target(self) -> str | None:
        """The symptom that the change is a remedy for, or None if it does not ease it."""
        if self.drops_the_influential:
            return "influence"
        if self.change.kind in (*_NEW_SCALES, "family"):
            return self._target_of_scale()
        aim = {"rows": "influence", "term": "groups"}.get(self.change.kind, "linearity")
        return aim if aim in self.eased or self.is_far_better else None

    def _target_of_scale(self) -> str | None:
        curve, spread = self.before["linearity"], self.before["constant variance"]
        spread_after = self.after["constant variance"]
        spread_counts = "constant variance" in self.reliefs  # unless the standard errors allow for it
        # A slight curve beside a strong fan is a by-product of the scale, and the fan is what the analyst sees.
        is_curved = curve.grade is Grade.WARNING and curve.effect >= PLAIN_CURVE
        if is_curved and ("linearity" in self.eased or self.is_far_better):
            return "linearity"
        if self.change.family == "binomial" and spread_counts and not math.isnan(spread.p_value):
            return "constant variance"
        if self.change.kind == "logs" and self.is_far_better and curve.effect >= 2 * PLAIN_CURVE:
            return "linearity"
        eased = [name for name in _SYMPTOMS_OF_SCALE if name in self.eased]
        if not eased:
            return None
        # A fan that narrows says more for a scale than the skewness that goes with it.
        narrows = spread_counts and spread_after.effect < 0.8 * spread.effect
        if spread.grade is Grade.WARNING and ("constant variance" in eased or narrows):
            return "constant variance"
        gravest = max(eased, key=lambda name: self.before[name].burden)
        # A fan skews the residuals, and the test of their shape often sees that first.
        had_fan = spread.p_value < 0.1 and spread.effect >= 1.5 and not spread_after.grade
        return "constant variance" if gravest == "normality" and had_fan and spread_counts else gravest


def _unmoved_by_harmless_rows(change: Change, before: dict[str, Symptom], after: dict[str, Symptom]) -> list[str]:
    """Rows that are not influential do not explain a symptom of which most remains, even if its grade falls."""
    if change.kind != "rows" or before["influence"].grade is Grade.WARNING:
        return []
    eased = [name for name in before if name != "influence" and after[name].grade < before[name].grade]
    return [name for name in eased if after[name].severity > before[name].severity / 2]


def _share_of_gain(change: Change, before: dict[str, Symptom], best_gain: float) -> float:
    if change.kind == "family":  # it has no likelihood to compare, and suits the response by its nature
        return 2.0 if change.family == "binomial" else 1.0
    return change.gain / best_gain if _gain_counts(change, before) else 0.0


def _rows_made_the_curve(explanation: Explanation, before: dict[str, Symptom], best_form: float) -> bool:
    """A curve that goes when a row or a few rows do is no curve, however well it bends to reach them."""
    change = explanation.change
    if not 0 < len(change.rows) <= _FEW_ROWS or before["influence"].grade is not Grade.WARNING:
        return False
    needed = 0.75 * best_form if len(change.rows) > 1 else 0.0
    if change.gain <= needed:
        return False
    left = explanation.after["linearity"]
    return not left.grade or left.effect < before["linearity"].effect / 4


def _has_warning(symptoms: dict[str, Symptom]) -> bool:
    return any(symptom.grade is Grade.WARNING for symptom in symptoms.values())


def _symptoms_after(change: Change, structure: Structure) -> dict[str, Symptom]:
    after = examine(change.trial, structure).symptoms
    if change.family:  # a glm does not assume normality
        after["normality"] = Symptom()
    if change.family == "binomial":  # the variance of two outcomes follows from their mean
        after |= dict.fromkeys(("constant variance", "influence"), Symptom())
    return after


def _price(change: Change, best_scale: float) -> float:
    price = _PRICES[change.kind]
    if change.kind == "power":
        price += _PRICES_OF_POWERS[change.power]
    if change.kind == "rows" and change.gain < best_scale:  # no rows need go if another scale fits them all better
        price *= 1 + len(change.rows)
    return price


def _gain_counts(change: Change, before: dict[str, Symptom]) -> bool:
    """Any relevant factor raises the likelihood, so a grouping gets credit for that only if it dominates."""
    return change.kind != "term" or before["groups"].effect >= 0.5
