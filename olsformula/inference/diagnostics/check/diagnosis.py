"""The symptoms of a least-squares fit, the changes that explain them, and where to start."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from olsformula.inference.covariance.kinds import RobustKind
from olsformula.inference.diagnostics.allowance import Allowance
from olsformula.inference.diagnostics.check import changes
from olsformula.inference.diagnostics.check.consequences import clusters_are_material, factor_is_material
from olsformula.inference.diagnostics.check.dependence import Groups, Structure, group_symptom
from olsformula.inference.diagnostics.check.examination import SYMPTOMS, examine
from olsformula.inference.diagnostics.check.explanations import Explanation, explanations
from olsformula.inference.diagnostics.check.families import other_family
from olsformula.inference.diagnostics.check.outliers import influence_symptom, masked_symptom
from olsformula.inference.diagnostics.check.symptom import PLAIN_CURVE, Grade
from olsformula.inference.diagnostics.check.trial import Trial
from olsformula.inference.diagnostics.omitted import OmittedGrouping, find_grouping
from olsformula.inference.diagnostics.residuals import Residuals
from olsformula.inference.diagnostics.series import find_order
from olsformula.models.linear import LinearModel

_ENOUGH_ROWS = 6_000  # to find any departure that is large enough to matter
_ROWS_IN_RUN = 10
_FEW_LEVELS = 10
_WORTH_A_LOOK = 0.03  # the p-value of a grouping
_BEYOND_DOUBT = 1e-4  # the p-value of a curve
_SLIGHT_GAIN = 0.2  # for each row: the residual standard error falls by 10%
_GROSS_GAIN = 1.0  # for each row: the residual standard error falls by 40%


class Diagnosis:
    """The symptoms of one fit, and their explanations.

    Attributes:
        whole: The fit of all rows, on which influence is judged.
        base: The fit on which all else is judged. Of large data it holds a sample.
        handled: The symptoms that the standard errors already allow for.
        start: The symptom to deal with first, or None if there is no warning.
    """

    def __init__(self, model: LinearModel, robust: RobustKind | None) -> None:
        self.whole = Trial(Residuals(model, "check"))
        influence = influence_symptom(self.whole)
        self.base = _sample_of(self.whole, including=influence.rows if influence.grade else ())
        self.grouping = self._grouping()
        self.order = find_order(model, self.whole.rows.frame, self.whole.scaled)
        self.structure = self._structure()
        self.symptoms, self._forms = examine(self.base, self.structure)
        self.symptoms["influence"] = influence
        self._single_row = influence
        self.is_binary = bool(np.isin(self.base.rows.response, (0, 1)).all())
        if self.is_binary:  # two outcomes are not normal, whatever a test says
            self.symptoms["normality"] = self.symptoms["normality"]._replace(grade=Grade.WARNING, p_value=np.nan)
        self._masked = masked_symptom(self.whole)
        self.handled = self._handled(Allowance(robust, model, self.whole.rows.frame))
        self.explanations = self._explanations()
        self.start = self._start()

    def _grouping(self) -> OmittedGrouping | None:
        rows = self.base.rows
        found = find_grouping(rows.model, rows.frame, self.base.scaled)
        if found is None or found.p_value > _WORTH_A_LOOK:
            return None
        is_curve = found.is_predictor and found.is_term  # differences between the few values of a numeric predictor
        return None if is_curve else found

    def _structure(self) -> Structure:
        size = self.whole.rows.frame.table.size
        structure = Structure()
        if order := self.order:
            earlier = np.full(size, -1)
            earlier[self.whole.positions[order.pairs.later]] = self.whole.positions[order.pairs.earlier]
            structure = Structure(earlier=earlier)
        if grouping := self.grouping:
            codes = np.zeros(size, np.intp)
            codes[self.base.positions] = grouping.codes
            groups = Groups(grouping.name, codes, is_cluster=not grouping.is_term, multiplicity=1.0)
            alone = group_symptom(self.base, Structure(groups)).p_value
            multiplicity = max(grouping.p_value / max(alone, 1e-300), 1.0)
            groups = groups._replace(multiplicity=multiplicity, is_material=self._is_material(grouping))
            structure = structure._replace(groups=groups)
        return structure

    def _is_material(self, grouping: OmittedGrouping) -> bool:
        """Nearly any real frame has a factor with few levels that the residuals follow, and it may change nothing."""
        if grouping.is_term:
            return factor_is_material(self.base, grouping.codes)
        return grouping.levels > _FEW_LEVELS or clusters_are_material(self.base, grouping.codes)

    def _handled(self, allowance: Allowance) -> set[str]:
        handled = {"constant variance"} if allowance.unequal_variances else set()
        order, grouping = self.order, self.grouping
        if grouping and allowance.dependence_within(grouping.name):
            handled.add("groups")
        if order and not order.has_lagged_response:
            is_within_clusters = allowance.dependence_within(order.unit) if order.unit else "groups" in handled
            if allowance.serial_correlation or is_within_clusters:
                handled.add("series")
        return handled

    def grade(self, name: str) -> Grade:
        return Grade.OK if name in self.handled else self.symptoms[name].grade

    def _explanations(self) -> list[Explanation]:
        tried = list(self._changes())
        are_found = any(set(self._masked.rows) <= set(change.rows) for change in tried)
        if self._masked.grade and not (are_found and self._single_row.grade is Grade.WARNING):
            # Rows far from a trimmed fit may only trace a curve or a fan, so they count only if they explain as much.
            without = list(changes.without_rows(self.base, self._masked))
            rival = max([0.0, *(change.gain for change in tried if change.kind != "term")])
            needed = 0.8 * rival
            if self._wanders():  # its excursions lie far from a trimmed fit too
                needed = max(needed, _GROSS_GAIN * self.base.size)
            if any(change.gain > needed for change in without):
                self.symptoms["influence"] = self._masked
                tried = [*without, *(change for change in tried if change.kind != "rows")]
        return explanations(tried, self.symptoms, self.structure, self.handled)

    def _wanders(self) -> bool:
        """Whether the rows are surely a series, whose residuals stay on one side for long stretches."""
        serial = self.symptoms["series"]
        return bool(self.order and self.order.is_certain and serial.grade is Grade.WARNING and serial.effect > 0)

    def _changes(self) -> Iterator[changes.Change]:
        base, groups = self.base, self.structure.groups
        if self._single_row.grade:
            yield from changes.without_rows(base, self._single_row)
        if self.grade("linearity"):
            yield from changes.other_forms(base, self._forms)
        if groups and not groups.is_cluster and self.grade("groups"):
            yield from changes.with_term(base, groups)
        if any(map(self.grade, ("linearity", "constant variance", "normality"))):
            family = other_family(base)
            if family:
                yield family
            if not family or family.family != "binomial":
                yield from changes.other_scales(base)

    def may_be_cause(self, explanation: Explanation) -> bool:
        """A factor that changes nothing material is a remedy only for its own symptom."""
        groups = self.structure.groups
        return explanation.target != "groups" or bool(groups and groups.is_material)

    def _start(self) -> str | None:
        """The symptom to deal with first. The cause of a warning is a warning, even if it shows less itself."""
        warnings = [name for name in SYMPTOMS if self.grade(name) is Grade.WARNING]
        if not warnings:
            return None
        causes = filter(self.may_be_cause, self.explanations)
        lead = next((each for each in causes if {each.target, *each.cleared}.intersection(warnings)), None)
        if lead is None:
            return warnings[0]
        if lead.change.kind == "rows" and (source := self._source_of_outliers(lead, warnings)):
            return source
        self.explanations = [lead, *(each for each in self.explanations if each is not lead)]
        if dependence := self._lasting_dependence(lead, warnings):
            return dependence
        self.symptoms[lead.target] = self.symptoms[lead.target]._replace(grade=Grade.WARNING)
        return lead.target

    def _source_of_outliers(self, lead: Explanation, warnings: list[str]) -> str | None:
        """Rows are only the end of a fan or a long tail if that outlasts them, and the fit is hardly better."""
        first = warnings[0]
        lasts = first in ("constant variance", "normality") and lead.after[first].grade is Grade.WARNING
        return first if lasts and lead.change.gain < _SLIGHT_GAIN * self.base.size else None

    def _lasting_dependence(self, lead: Explanation, warnings: list[str]) -> str | None:
        """Dependence that no change removes undermines the other tests, so only a gross fault comes before it."""
        lasting = {name for name in warnings if lead.after[name].grade}
        if lead.target in ("linearity", "influence", "groups") and lead.change.gain >= _GROSS_GAIN * self.base.size:
            return None
        curve = self.symptoms["linearity"]
        if lead.target == "linearity" and curve.effect >= PLAIN_CURVE and curve.p_value < _BEYOND_DOUBT:
            return None  # its test has allowed for the dependence
        if "series" in lasting and self.order and self.order.is_certain:
            return "series"
        if "groups" in lasting and self.grouping and not self.grouping.is_term:
            return "groups"
        return None


def _sample_of(whole: Trial, including: tuple[int, ...]) -> Trial:
    """Runs of neighbouring rows from all over large data, refitted."""
    wanted = max(_ENOUGH_ROWS, 30 * whole.rank)
    if whole.size <= 1.5 * wanted:
        return whole
    chosen = np.isin(whole.positions, including)
    # One run from each equal stretch, or data sorted by the response would be sampled unevenly on it.
    runs = wanted // _ROWS_IN_RUN
    edges = np.arange(runs + 1) * whole.size // runs
    starts = np.random.default_rng(0).integers(edges[:-1], edges[1:] - _ROWS_IN_RUN, endpoint=True)
    chosen[(starts[:, np.newaxis] + np.arange(_ROWS_IN_RUN)).ravel()] = True
    return Trial(whole.rows.refitted(whole.rows.frame.only(chosen)))
