"""Which change to the model best explains its symptoms.

Each warning weighs from 1 to 2, by its size, and a look about a third of that. A change's merit is the weight that its
refit clears, less a price for being harder to read, plus its gain in likelihood as a share of the best change's.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import NamedTuple

from olsformula.inference.diagnostics.check.changes import Change
from olsformula.inference.diagnostics.check.dependence import Structure
from olsformula.inference.diagnostics.check.examination import examine
from olsformula.inference.diagnostics.check.symptom import Grade, Symptom

_PRICES = {
    "family": 0.0,
    "predictor": 0.1,
    "power": 0.15,
    "logs": 0.15,
    "square": 0.2,
    "rows": 0.3,
    "interaction": 0.3,
    "term": 0.4,
    "spline": 0.6,
}
_WEIGHT_OF_GAIN = 1.5
_LEAST_RELIEF = 0.25
_OF_SCALE = ("linearity", "constant variance", "normality")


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
    best_gain = max([10.0, *(change.gain for change in tried if _gain_counts(change, before))])
    found = []
    for change in tried:
        after = examine(change.trial, structure).symptoms
        if change.family == "binomial":  # no model makes the residuals of two outcomes normal
            after |= dict.fromkeys(("constant variance", "normality", "influence"), Symptom())
        elif change.family:
            after["normality"] = Symptom()
        reliefs = {name: before[name].burden - after[name].burden for name in before if name not in handled}
        relief = sum(reliefs.values())
        if change.kind == "term" and not _gain_counts(change, before):
            relief -= 0.5 * reliefs.get("groups", 0.0)  # it clears its own symptom as a matter of course
        gain = change.gain / best_gain if _gain_counts(change, before) else 0.0
        if change.kind == "family":
            gain = 2.0 if change.family == "binomial" else 1.0  # it has no likelihood to compare
        target = _target(change, before, reliefs)
        # A far better fit can lay bare faults that the first one hid.
        if target is None or (relief <= 0 and gain < 0.5):
            continue
        cleared = tuple(name for name in reliefs if after[name].grade < before[name].grade)
        merit = relief - _PRICES[change.kind] + _WEIGHT_OF_GAIN * gain
        found.append(Explanation(change, target, after, cleared, merit))
    return sorted(found, key=lambda each: -each.merit)


def _gain_counts(change: Change, before: dict[str, Symptom]) -> bool:
    """Any relevant factor raises the likelihood, so a grouping gets credit for that only if it dominates."""
    return change.kind != "term" or before["groups"].effect >= 0.5


def _target(change: Change, before: dict[str, Symptom], reliefs: dict[str, float]) -> str | None:
    """The gravest of the symptoms that this kind of change is a remedy for, and that it eases."""
    aims = {
        "rows": ("influence",),
        "term": ("groups",),
        "power": _OF_SCALE,
        "logs": _OF_SCALE,
        "family": _OF_SCALE,
    }.get(change.kind, ("linearity",))
    eased = [name for name in aims if reliefs.get(name, 0.0) >= _LEAST_RELIEF]
    if not eased:
        return None
    # A slight curve beside a strong fan is a by-product of the scale, and the fan is what the analyst sees.
    gravest = max(before[name].burden for name in eased)
    return next(
        name
        for name in eased
        if before[name].burden == gravest or (before[name].grade is Grade.WARNING and _is_plain(name, before[name]))
    )


def _is_plain(name: str, symptom: Symptom) -> bool:
    return name != "linearity" or symptom.effect >= 0.1
