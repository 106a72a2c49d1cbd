"""The check of a least-squares fit: a verdict on each assumption, with the remedies that refitting bore out."""

from __future__ import annotations

from collections.abc import Callable

from olsformula.design.design import INTERCEPT
from olsformula.inference.covariance.kinds import RobustKind
from olsformula.inference.diagnostics.check.diagnosis import Diagnosis
from olsformula.inference.diagnostics.check.explanations import Explanation
from olsformula.inference.diagnostics.check.symptom import FEWEST_DF, Grade
from olsformula.models.covariance import Covariance
from olsformula.models.linear import LinearModel
from olsformula.report.check.finding import STAKES, Finding
from olsformula.report.check.linear_evidence import evidence
from olsformula.report.check.linear_outcomes import assumption_of, outcome, outcome_of_robust_errors
from olsformula.report.check.linear_rank import rank_finding
from olsformula.report.check.linear_remedies import Remedies
from olsformula.report.check.report import Check
from olsformula.report.check.wording import EXACT_FIT, TOO_FEW_DF, in_words, remarks_on, residuals_say_nothing

_EXOGENEITY = (
    "Residuals cannot show omitted or reverse causes. "
    "Least squares makes them uncorrelated with the predictors whatever the truth, "
    "and errors in the predictors leave no trace either. "
    "Two designs address it: absorbed factors, as in y ~ x | firm, and instruments, with ivreg."
)
_ONLY_ERRORS = "The estimates stay as they are, and the standard errors allow for it."


def check_linear(
    model: LinearModel,
    covariance: Covariance,
    name: str,
    robust: Callable[..., Covariance],
    *,
    kind: RobustKind | None,
    has_named_data: bool,
) -> Check:
    """`name` is what the user calls the fit, and `robust` gives the covariance for the arguments of its `robust`.

    `kind` is the robust kind of `covariance`, if it has one.
    """
    model.data.whole("check")  # refuses rows that are not in memory
    findings = dict.fromkeys(STAKES, residuals_say_nothing(EXACT_FIT if model.is_perfect else TOO_FEW_DF))
    findings["rank"] = rank_finding(model, name)
    has_predictor = any(key != INTERCEPT for key in model.kept_names)
    stress = (f"{name}.stress()",) if has_predictor else ()
    findings["exogeneity"] = Finding("untestable", _EXOGENEITY, remedies=stress)
    remarks, start = remarks_on(model, covariance), None
    if model.df_residual >= FEWEST_DF and not model.is_perfect:
        diagnosis = Diagnosis(model, kind)
        remedies = Remedies(diagnosis, name, robust, has_named_data=has_named_data)
        for symptom in ("linearity", _of_independence(diagnosis), "constant variance", "normality", "influence"):
            findings[assumption_of(symptom)] = _finding(symptom, remedies, covariance)
        if withheld := [function for function in dict.fromkeys(remedies.withheld) if function != "ols"]:
            remarks.append(f"Fit data that have a variable name, and check can also offer {in_words(withheld)}.")
        start = diagnosis.start and assumption_of(diagnosis.start)
        if diagnosis.base is not diagnosis.whole:
            remarks.append(f"Patterns were sought, and remedies tried, in a sample of {diagnosis.base.size:,} rows.")
    if model.rank < model.design.width:
        start = "rank"
    return Check(findings, model, remarks, start)


def _of_independence(diagnosis: Diagnosis) -> str:
    """Which of its two symptoms the row on independence shows."""
    if diagnosis.start in ("groups", "series"):
        return diagnosis.start
    if diagnosis.grade("series") > diagnosis.grade("groups"):
        return "series"
    return "groups" if diagnosis.symptoms["groups"].grade else "series"


def _finding(symptom: str, remedies: Remedies, covariance: Covariance) -> Finding:
    diagnosis = remedies.diagnosis
    finding = evidence(symptom, remedies)
    if not finding.needs_attention:
        return finding
    if symptom in diagnosis.handled:
        words = f"The standard errors already allow for it. {finding.evidence}"
        return finding._replace(verdict="handled", evidence=words, stake="")
    relevant = [each for each in diagnosis.explanations if each.target == symptom or diagnosis.may_be_cause(each)]
    helpful = [each for each in relevant if remedies.of_change(each.change)]
    lead = helpful[0] if helpful else None
    if lead and symptom in lead.cleared and symptom not in (lead.target, diagnosis.start):
        return _explained(finding, symptom, lead, remedies)
    own = [each for each in helpful if each.target == symptom]
    # A change of scale is aimed at one symptom, but is as much a remedy for the others that it clears.
    # But dependence comes first only if it outlasts that change.
    is_lasting_dependence = symptom == diagnosis.start and assumption_of(symptom) == "independence"
    if lead and lead.target != symptom and symptom in lead.cleared and not is_lasting_dependence:
        own.append(lead)
    tried = [remedies.of_change(each.change) for each in own]
    standing = _standing_remedies(symptom, finding, remedies)
    if not own:
        first = next(filter(None, standing), "")
        words = _ONLY_ERRORS if ".robust(" in first else ""
        if first in remedies.covariances:
            words = outcome_of_robust_errors(remedies.covariances[first], covariance, remedies)
        return finding._replace(remedies=_calls(standing), outcome=words)
    # The second choice for a curve is another curve. For the others it is to keep the model and allow for the fault.
    # A glm is another kind of model, so it is followed by a change that keeps this kind.
    has_second = symptom == "linearity" or own[0].change.kind == "family" or _second_is_straighter(own)
    offered = 2 if has_second else 1
    calls = [*tried[:offered], *standing]
    return finding._replace(remedies=_calls(calls), outcome=outcome(own[0], remedies))


def _second_is_straighter(own: list[Explanation]) -> bool:
    """Whether the first choice is a scale that leaves the mean curved, and the second does not."""
    are_curved = [each.after["linearity"].grade is Grade.WARNING for each in own[:2]]
    return own[0].change.kind == "power" and are_curved == [True, False]


def _explained(finding: Finding, symptom: str, lead: Explanation, remedies: Remedies) -> Finding:
    cause = assumption_of(lead.target)
    calls = [remedies.of_change(lead.change)]
    if symptom == "constant variance" and lead.change.kind in ("power", "logs", "family"):
        calls += _standing_remedies(symptom, finding, remedies)[:1]
    explained_by = "" if cause == assumption_of(symptom) else cause
    return finding._replace(remedies=_calls(calls), explained_by=explained_by)


def _standing_remedies(symptom: str, finding: Finding, remedies: Remedies) -> list[str | None]:
    """Those that allow for a fault and leave it in the residuals, or that only show it."""
    grouping = remedies.diagnosis.grouping
    if not remedies.model.rank:  # there is no standard error to mend
        return [f"{remedies.name}.plot(1)"]
    if symptom == "groups" and grouping:
        is_unit = grouping.name in remedies.request.panel[:1]
        return remedies.for_clusters(grouping.name) if is_unit or not grouping.is_term else []
    if symptom == "series":
        return remedies.for_series()
    if symptom == "constant variance":
        return remedies.for_unequal_variances(finding.variable)
    if symptom == "influence":
        return [remedies.resistant_fit(), f"{remedies.name}.influence_measures()"]
    if symptom == "normality":
        has_heavy_tails = remedies.diagnosis.symptoms[symptom].detail > 1
        return [remedies.robust_regression() if has_heavy_tails else None, f"{remedies.name}.plot(2)"]
    return [f"{remedies.name}.plot(1)"]


def _calls(calls: list[str | None]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, calls)))
