"""From the assessment of each assumption to the report, for `glm`, absorbed, IV and mixed fits.

For a symptom that needs attention, the model is refitted with each remedy, and that fit is checked in turn. Only
remedies that ease the symptom are offered, and the one that clears most warnings leads.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator
from functools import cached_property
from typing import Any, Generic, NamedTuple, Self

from olsformula.inference.diagnostics.check.symptom import FEWEST_DF, FITTED, PLAIN_CURVE, Grade, Symptom
from olsformula.inference.diagnostics.working.rows import WorkingRows
from olsformula.report.check.finding import Finding
from olsformula.report.check.report import Check
from olsformula.report.check.wording import EXACT_FIT, TOO_FEW_DF, remarks_on, residuals_say_nothing
from olsformula.report.check.working.subject import Kind, Subject, change_in_estimates

_MOST_REMEDIES = 2
_FEW_ROWS = 2000  # up to which every remedy is tried
_EYE_CATCHING = {"linearity": PLAIN_CURVE, "constant variance": 1.5}  # effects that a reader would not expect to pass
_ORDER = (
    "separation",
    "rank",
    "linearity",
    "exogeneity",
    "independence",
    "constant variance",
    "zeros",
    "normality",
    "influence",
)


class Assessment(NamedTuple):
    """One assumption of one fit.

    Attributes:
        refits: Changes of the model, of which those that ease the symptom are offered.
        covariance: Standard errors that allow for the fault, which leave the symptom as it is.
        handled_by: What the fit already has that allows for it.
        advice: A call to offer when no remedy helps.
    """

    symptom: Symptom
    evidence: str
    refits: Callable[[], Iterator[Subject[Any] | None]] | None = None
    covariance: Callable[[], Subject[Any] | None] | None = None
    handled_by: str = ""
    advice: str = ""
    stake: str = ""
    labels: tuple[Hashable, ...] = ()
    slopes_by: str = ""


class Reporter(ABC, Generic[Kind]):
    """Each assumption in `assumptions` is a method, with underscores for spaces, that returns its `Assessment`."""

    assumptions: tuple[str, ...]
    rows_type = WorkingRows

    def __init__(self, subject: Subject[Kind]) -> None:
        self.subject, self.model = subject, subject.model
        self.all_rows = self.rows_type(subject.model)
        self._assessments: dict[str, Assessment | None] = {}

    @cached_property
    def rows(self) -> WorkingRows:
        """Those in which patterns are sought. Of large data they are a sample."""
        return self.all_rows.sample

    def with_covariance(self, subject: Subject[Kind]) -> Self:
        """The checker of the same model under other standard errors, which keeps the residuals."""
        checker = type(self)(subject)
        checker.all_rows = self.all_rows
        return checker

    def assessment(self, assumption: str) -> Assessment | None:
        """None if the assumption does not apply to this fit."""
        if assumption not in self._assessments:
            self._assessments[assumption] = getattr(self, assumption.replace(" ", "_"))()
        return self._assessments[assumption]

    def report(self) -> Check:
        found = self.findings_without_residuals()
        cleared: dict[str, list[str]] = {}
        if reason := self.why_residuals_say_nothing():
            found |= dict.fromkeys(self.assumptions, residuals_say_nothing(reason))
        else:
            for assumption in self.assumptions:
                if assessment := self.assessment(assumption):
                    found[assumption], cleared[assumption] = self._finding(assumption, assessment)
        found = {name: found[name] for name in _ORDER if name in found}
        start = _first_to_mend(found, cleared)
        if start and found[start].outcome:
            remedy = found[start].remedies[:1]
            for name, finding in found.items():
                if name in cleared.get(start, []) or (name != start and finding.remedies[:1] == remedy):
                    found[name] = finding._replace(explained_by=start, remedies=(), outcome="")
        return Check(found, self.model, remarks_on(self.model, self.subject.estimates.covariance), start)

    def why_residuals_say_nothing(self) -> str:
        """The reason, or "" if they can be tested."""
        if self.model.df_residual < FEWEST_DF:
            return TOO_FEW_DF
        return EXACT_FIT if self.model.is_perfect else ""

    @abstractmethod
    def findings_without_residuals(self) -> dict[str, Finding]:
        """Those that stand even where the residuals say nothing, such as that on rank."""

    def _finding(self, assumption: str, assessment: Assessment) -> tuple[Finding, list[str]]:
        """The finding, and the other symptoms that its first remedy clears."""
        symptom = assessment.symptom
        variable = "" if symptom.variable == FITTED else symptom.variable
        finding = Finding(symptom.grade.name.lower(), assessment.evidence, symptom.effect, symptom.p_value)
        finding = finding._replace(stake=assessment.stake, variable=variable, rows=assessment.labels)
        if symptom.grade is Grade.OK:
            if symptom.effect > _EYE_CATCHING.get(assumption, math.inf):
                finding = finding._replace(evidence=f"{assessment.evidence}, which may be chance")
            return finding, []
        finding = finding._replace(slopes_by=assessment.slopes_by)
        if assessment.handled_by:
            evidence = f"{assessment.evidence}, which {assessment.handled_by}"
            return finding._replace(verdict="handled", evidence=evidence), []
        helpful = self._helpful_refits(assumption, assessment)
        remedies = [each.subject for each in helpful]
        if assessment.covariance and (robust := assessment.covariance()):
            remedies.append(robust)
        if not remedies:
            return finding._replace(remedies=(assessment.advice,) if assessment.advice else ()), []
        remedied = helpful[0] if helpful else self.with_covariance(remedies[0])
        cleared = self._cleared_by(remedied, assumption)
        outcome = f"It {self._change(remedies[0])}."
        if helpful and (left := remedied._symptom(assumption)).grade is Grade.WARNING:
            is_other = left.variable and left.variable != symptom.variable
            outcome += f" A symptom in {left.variable} remains." if is_other else " It only eases the symptom."
        if cleared:
            outcome += f" It also clears {' and '.join(cleared)}."
        calls = tuple(remedy.call for remedy in remedies[:_MOST_REMEDIES])
        return finding._replace(remedies=calls, outcome=outcome), cleared

    def _change(self, remedy: Subject[Kind]) -> str:
        old, new = self.model, remedy.model
        if old.link is not new.link or old.formula.response.text != new.formula.response.text:
            return "puts the coefficients on another scale"
        return change_in_estimates(self.subject.estimates, remedy.estimates)

    def _symptom(self, assumption: str) -> Symptom:
        assessment = self.assessment(assumption)
        return Symptom() if assessment is None or assessment.handled_by else assessment.symptom

    def _helpful_refits(self, assumption: str, assessment: Assessment) -> list[Self]:
        """Those that leave the fewest warnings come first. If none clears the symptom, one that eases it counts."""
        if assessment.refits is None:
            return []
        helpful, easing = [], []
        wanted = _MOST_REMEDIES if self.rows is self.all_rows else 1  # refits of large data are dear
        for refit in filter(None, assessment.refits()):
            checker = type(self)(refit)
            if checker.why_residuals_say_nothing() or len(refit.model.troubles) > len(self.model.troubles):
                continue
            left = checker._symptom(assumption)
            if left.grade < assessment.symptom.grade:
                helpful.append(checker)
            elif _is_eased(assumption, assessment.symptom, left):
                easing.append(checker)
            if len(helpful) == wanted and self.model.nobs > _FEW_ROWS:
                break
        if len(helpful) > 1:
            helpful.sort(key=lambda checker: (self._warnings_left_by(checker), checker._symptom(assumption).grade))
        return helpful or easing[:1]

    def _warnings_left_by(self, remedied: Self) -> int:
        warned = [name for name in self.assumptions if self._symptom(name).grade is Grade.WARNING]
        return sum(remedied.grade_as_remedy(name) is Grade.WARNING for name in warned)

    def _cleared_by(self, remedied: Self, assumption: str) -> list[str]:
        others = [name for name in self.assumptions if name != assumption and self._symptom(name).grade is not Grade.OK]
        return [name for name in others if remedied.grade_as_remedy(name) is Grade.OK]

    def grade_as_remedy(self, assumption: str) -> Grade:
        """What this fit leaves of a symptom that another had."""
        return self._symptom(assumption).grade


def _first_to_mend(found: dict[str, Finding], cleared: dict[str, list[str]]) -> str | None:
    """The warning whose remedy clears most others, or the first of equals.

    One that needs no residuals, such as separation, outranks them all. Zeros are a symptom of overdispersion if there
    is any.
    """
    warned = [name for name, finding in found.items() if finding.verdict == "warning"]
    causes = [name for name in warned if name != "zeros" or "constant variance" not in warned]

    def warnings_cleared(name: str) -> int:
        if name not in cleared:  # it needs no residuals
            return len(warned)
        return len(set(cleared[name]).intersection(warned))

    return max(causes, key=warnings_cleared, default=None)


def _is_eased(assumption: str, before: Symptom, after: Symptom) -> bool:
    """Once one variable is mended, another may show the same symptom."""
    if assumption not in ("linearity", "independence"):
        return False
    return after.effect < before.effect / 2 or after.variable not in (before.variable, FITTED)
