"""The check of an `lmer` fit."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TypeAlias

from olsformula.inference.diagnostics.check.spread import shape_symptom
from olsformula.inference.diagnostics.check.symptom import Symptom
from olsformula.inference.diagnostics.omitted import OmittedGrouping
from olsformula.inference.diagnostics.working import dependence
from olsformula.inference.diagnostics.working.mixed_rows import MixedRows
from olsformula.language.tree import Node, is_chain_of, name_text
from olsformula.models.mixed.model import MixedModel
from olsformula.report.check.finding import Finding
from olsformula.report.check.working.checker import Checker
from olsformula.report.check.working.findings import Assessment
from olsformula.report.check.working.subject import Subject, change_in_estimates

Refits: TypeAlias = Iterator[Subject[MixedModel] | None]
_FEWEST_FOR_SHAPE = 12
_FEWEST_LEVELS = 5  # from which a factor's variance can be estimated


class MixedChecker(Checker[MixedModel]):
    assumptions = ("linearity", "independence", "constant variance", "normality")
    rows_type = MixedRows

    def _bars(self) -> list[Node]:
        """The random effects as they were written."""
        brackets = (node.parts[0] for node in self.model.formula.tree.walk() if node.kind == "bracket")
        return [node for node in brackets if is_chain_of(node, "|", "||")]

    def rank(self) -> Finding:
        finding, model = super().rank(), self.model
        if finding.verdict == "warning" or not model.troubles:
            return finding
        if not model.is_singular:
            return Finding("warning", " ".join(model.troubles))
        finding = Finding(
            "warning",
            "The fit is singular: a variance is zero, or some random effects are perfectly correlated.",
            stake="the variances, of which the data do not support all. The fixed effects are still valid.",
        )
        for refit in filter(None, self._simplified()):
            if not refit.model.troubles:
                change = change_in_estimates(self.subject.estimates, refit.estimates)
                return finding._replace(remedies=(refit.call,), outcome=f"It is not singular. It {change}.")
        return finding._replace(verdict="look", remedies=(f"{self.subject.call}.varcorr()",))

    def _simplified(self) -> Refits:
        bars = self._bars()
        for bar in bars:
            effects, group = (part.text for part in bar.parts)
            if effects != "1":
                yield self.with_terms(f"- ({bar.text}) + ({effects} || {group})")
                yield self.with_terms(f"- ({bar.text}) + (1 | {group})")
            if len(bars) > 1:
                yield self.with_terms(f"- ({bar.text})")

    def dependences(self) -> list[Assessment]:
        return [*map(self._slope, self.rows.groups), *super().dependences()]

    def _slope(self, group: str) -> Assessment:
        effects = [effect for effect in self.model.formula.random_effects if effect.group_label == group]
        nodes = [node for effect in effects for node in effect.effects.variables.values()]
        has_slopes = {text for node in nodes for text in (node.text, *node.names())}
        symptom = dependence.varying_slope(self.rows, group, has_slopes)
        words = (
            f"The slope of {symptom.variable} differs by {group}, "
            f"which explains {symptom.effect:.0%} of the residual variation"
        )
        stake = f"the standard error of {symptom.variable}, which is too small."
        return Assessment(
            symptom, words, lambda: self._with_slope(symptom.variable, group), stake=stake, slopes_by=group
        )

    def _with_slope(self, variable: str, group: str) -> Refits:
        for bar in self._bars():
            effects, own_group = (part.text for part in bar.parts)
            if own_group == group:
                wider = variable if effects == "1" else f"{effects} + {variable}"
                yield self.with_terms(f"- ({bar.text}) + ({wider} | {group})")
        yield self.with_terms(f"+ (0 + {variable} | {group})")

    def with_grouping(self, grouping: OmittedGrouping) -> Refits:
        if grouping.levels >= _FEWEST_LEVELS and not grouping.is_predictor:
            yield self.with_terms(f"+ (1 | {name_text(grouping.name)})")
        yield from super().with_grouping(grouping)

    def assessed_clusters(self, symptom: Symptom, words: str, column: str) -> Assessment:
        """A mixed fit has no sandwich."""
        return Assessment(symptom, words)

    def assessed_variance(self, symptom: Symptom, words: str, refits: Callable[[], Refits]) -> Assessment:
        return Assessment(symptom, words, refits, advice=f"{self.subject.call}.boot()")

    def normality(self) -> Assessment:
        """Of the residuals, unless that of some random effects is worse."""
        worst = shape_symptom(self.rows.residuals)
        subject = "The residuals"
        random = self.model.random
        for factor, (grouping, modes) in enumerate(zip(random.groupings, self.model.modes)):
            for effect, values in zip(random.effect_names(factor), modes.T):
                symptom = shape_symptom(values)
                if worst.grade < symptom.grade and len(values) >= _FEWEST_FOR_SHAPE:
                    worst, subject = symptom, f"The random effects of {grouping.name} on {effect}"
        words = f"{subject} have skewness {worst.effect:z.2f} and excess kurtosis {worst.detail:z.2f}"
        stake = "intervals for the variances and for single groups. The fixed effects are little harmed."
        return Assessment(worst, words, self.rescaled, advice=f"{self.subject.call}.plot(2)", stake=stake)
