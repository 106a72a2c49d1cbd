"""Each symptom of a least-squares fit in words, before any remedy is attached."""

from __future__ import annotations

import math

from olsformula.design.design import INTERCEPT
from olsformula.inference.diagnostics.check.outliers import most_influential
from olsformula.inference.diagnostics.check.spread import SHAPE_SIZE, moments, shape_size
from olsformula.inference.diagnostics.check.symptom import Grade, Symptom
from olsformula.report.check.finding import Finding
from olsformula.report.check.linear_remedies import Remedies
from olsformula.report.check.wording import in_words

_MOST_ROWS_NAMED = 8
_MOST_INFLUENTIAL = 3


def evidence(name: str, remedies: Remedies) -> Finding:
    symptom = remedies.diagnosis.symptoms[name]
    describe = {
        "linearity": _linearity,
        "groups": _groups,
        "series": _series,
        "constant variance": _variance,
        "normality": _normality,
        "influence": _influence,
    }[name]
    return describe(symptom, remedies)


def _finding(symptom: Symptom, words: str) -> Finding:
    variable = next((key for key in symptom.variables if key != INTERCEPT), "")
    return Finding(symptom.grade.name.lower(), words, symptom.effect, symptom.p_value, variable=variable)


def _linearity(symptom: Symptom, remedies: Remedies) -> Finding:
    if math.isnan(symptom.p_value):
        return Finding("ok", "The model leaves no room for a curve.", effect=0)
    if not symptom.grade:
        words = f"No curve or interaction stands out. The best explains {symptom.effect:.1%} of the residual variation"
        return _finding(symptom, words)
    if symptom.variables == (INTERCEPT,):
        words = f"The model has no intercept, and one explains {symptom.effect:.1%} of the residual variation"
        return _finding(symptom, words)
    form = "A curve in" if len(symptom.variables) == 1 else "An interaction of"
    where = " and ".join(symptom.variables)
    return _finding(symptom, f"{form} {where} explains {symptom.effect:.1%} of the residual variation")


def _groups(symptom: Symptom, remedies: Remedies) -> Finding:
    grouping = remedies.diagnosis.grouping
    assert grouping
    words = f"The residuals follow {grouping.name}, whose groups explain {symptom.effect:.0%} of their variation"
    if grouping.is_term:
        stake = f"the estimates, if {grouping.name} goes with the predictors, and the standard errors."
        return _finding(symptom, words)._replace(stake=stake)
    return _finding(symptom, f"{words}. Two in one group correlate {symptom.detail:.2f}")


def _series(symptom: Symptom, remedies: Remedies) -> Finding:
    order = remedies.diagnosis.order
    if order is None and remedies.request.panel:
        return Finding("untestable", "No two rows of the panel are known to be consecutive.")
    if order is None or math.isnan(symptom.p_value):
        return Finding("ok", "Nothing shows the rows to be a series, or to fall into groups.")
    opening = f"In the order of {order.time or 'the rows'}"
    if order.unit:
        opening = f"Within each {order.unit}"
    words = f"{opening}, neighbouring residuals correlate {symptom.effect:z.2f}"
    if symptom.grade and not order.is_certain:
        words += ". That matters if this is the order in which they were observed"
    finding = _finding(symptom, words)
    if order.time and not order.unit:
        finding = finding._replace(variable=order.time)
    if order.has_lagged_response and symptom.grade:
        stake = "the estimates. With a lagged response, serial correlation biases them, whatever the standard errors."
        return finding._replace(stake=stake)
    return finding


def _variance(symptom: Symptom, remedies: Remedies) -> Finding:
    if math.isnan(symptom.p_value):
        return Finding("ok", "There is no predictor with which the spread could change.", effect=1)
    change = f"changes {symptom.effect:.2f}-fold with {symptom.variable}"
    if not symptom.grade:
        return _finding(symptom, f"No change of spread stands out. At most it {change}")
    words = f"The residuals' spread {change}"
    if remedies.diagnosis.is_binary:
        words = f"The response has two values, so its variance depends on its mean. {words}"
    return _finding(symptom, words)


def _normality(symptom: Symptom, remedies: Remedies) -> Finding:
    """The test sees residuals with their spread evened out, but the figures are those of the residuals themselves."""
    diagnosis = remedies.diagnosis
    skewness, kurtosis = moments(diagnosis.whole.scaled)
    which = "weighted residuals" if remedies.request.weights else "residuals"
    words = f"The {which} have skewness {skewness:z.2f} and excess kurtosis {kurtosis:z.2f}"
    if diagnosis.is_binary:
        words = f"A response with two values cannot be normal. {words}"
    finding = _finding(symptom, words)._replace(effect=skewness)
    if symptom.grade or shape_size(skewness, kurtosis) < SHAPE_SIZE.alarming:
        return finding
    if diagnosis.grade("constant variance") is Grade.WARNING:
        words += ", but look normal once their spread is evened out"
        return finding._replace(verdict="look", evidence=words, explained_by="constant variance")
    return finding._replace(verdict="look")


def _influence(symptom: Symptom, remedies: Remedies) -> Finding:
    labels = remedies.labels(symptom.rows)
    if len(labels) > 1:
        words = (
            f"Rows {_named(labels)} hide each other. Together they have a Cook's distance of {symptom.effect:.3g}, "
            f"and each lies at least {_errors(symptom.detail)} standard errors from the others' fit"
        )
    elif math.isinf(symptom.effect):
        words = f"Row {labels[0]} has leverage 1: it alone determines a coefficient"
    elif not symptom.grade:
        words = f"No row stands out. Row {labels[0]} has the largest Cook's distance, {symptom.effect:.2g}"
    else:
        words = (
            f"Row {labels[0]} has a Cook's distance of {symptom.effect:.3g}, "
            f"and lies {_errors(symptom.detail)} standard errors from the others' fit"
        )
    without = next((each.change for each in remedies.diagnosis.explanations if each.change.kind == "rows"), None)
    if without and (further := [row for row in without.rows if row not in symptom.rows]):
        more = remedies.labels(further)
        words += f". A refit also shows up {'row' if len(more) == 1 else 'rows'} {_named(more)}"
        labels += more
    strongest = remedies.labels(most_influential(remedies.diagnosis.whole, _MOST_INFLUENTIAL))
    aside = f"Most influential: {_named(strongest)}." if strongest else ""
    return _finding(symptom, words)._replace(rows=labels, aside=aside)


def _errors(size: float) -> str:
    return f"{size:.1f}" if size < 1000 else "over 1,000"


def _named(labels: tuple[object, ...]) -> str:
    names = [str(label) for label in labels[:_MOST_ROWS_NAMED]]
    if len(labels) > _MOST_ROWS_NAMED:
        names.append(f"{len(labels) - _MOST_ROWS_NAMED} more")
    return in_words(names)
