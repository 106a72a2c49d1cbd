"""What the checks of `glm`, absorbed, IV and mixed fits share.

A checker grades the symptom of each assumption. For one that needs attention it refits with each remedy, and checks
that fit in turn. Only remedies that ease the symptom are offered, and the one that clears most warnings leads.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator
from functools import cached_property
from typing import Any, Generic, NamedTuple, Self

import numpy as np

from olsformula.arrays import Array
from olsformula.errors import counted
from olsformula.inference.covariance.kinds import Clustered, NeweyWest
from olsformula.inference.covariance.newey_west import andrews_lag, usual_lag
from olsformula.inference.diagnostics.check.symptom import FITTED, Grade, Symptom
from olsformula.inference.diagnostics.omitted import OmittedGrouping, find_grouping
from olsformula.inference.diagnostics.series import Order, find_order
from olsformula.inference.diagnostics.working import dependence, shape
from olsformula.inference.diagnostics.working.influence import influential_row
from olsformula.inference.diagnostics.working.rows import Predictor, WorkingRows
from olsformula.language.tree import name_text
from olsformula.report.check.finding import Finding
from olsformula.report.check.linear_rank import rank_finding
from olsformula.report.check.report import Check
from olsformula.report.check.working.subject import Kind, Subject, change_in_estimates

_FEWEST_DF = 5
_FEWEST_UNITS = 20
_LONG_PANEL = 30  # periods, from which the bias of a lagged response is small
_MOST_REMEDIES = 2
_FEW_ROWS = 2000  # up to which every remedy is tried
_EYE_CATCHING = {"linearity": 0.1, "constant variance": 1.5}  # effects that a reader would not expect to pass


class Row(NamedTuple):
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


class Checker(Generic[Kind]):
    """Each assumption in `assumptions` is a method, with underscores for spaces, that returns its `Row`."""

    assumptions: tuple[str, ...] = ("linearity", "independence", "constant variance", "influence")
    least_variance: float = 0.0  # of a residual, where the family fixes it
    rows_type = WorkingRows

    def __init__(self, subject: Subject[Kind]) -> None:
        self.subject, self.model = subject, subject.model
        self.all_rows = self.rows_type(subject.model)
        self._rows_by_name: dict[str, Row | None] = {}

    @cached_property
    def rows(self) -> WorkingRows:
        return self.all_rows.sample

    def checker_of(self, subject: Subject[Kind]) -> Self:
        return type(self)(subject)

    def with_covariance(self, subject: Subject[Kind]) -> Self:
        """The checker of the same model under other standard errors, which keeps the residuals."""
        checker = self.checker_of(subject)
        checker.all_rows = self.all_rows
        return checker

    def row(self, assumption: str) -> Row | None:
        """None if the assumption does not apply to this fit."""
        if assumption not in self._rows_by_name:
            self._rows_by_name[assumption] = getattr(self, assumption.replace(" ", "_"))()
        return self._rows_by_name[assumption]

    def report(self) -> Check:
        found = self.findings_without_residuals()
        cleared: dict[str, list[str]] = {}
        if reason := self.why_residuals_say_nothing():
            found |= dict.fromkeys(self.assumptions, Finding("untestable", f"{reason} the residuals say nothing."))
        else:
            for assumption in self.assumptions:
                if row := self.row(assumption):
                    found[assumption], cleared[assumption] = self._finding(assumption, row)
        found = {name: found[name] for name in _ORDER if name in found}
        start = _first_to_mend(found, cleared)
        if start and found[start].outcome:
            remedy = found[start].remedies[:1]
            for name, finding in found.items():
                if name in cleared.get(start, []) or (name != start and finding.remedies[:1] == remedy):
                    found[name] = finding._replace(explained_by=start, remedies=(), outcome="")
        return Check(found, self.model, self._remarks(), start)

    def _remarks(self) -> list[str]:
        census, covariance = self.model.data.census, self.subject.estimates.covariance
        remarks = []
        if census.incomplete:
            remarks.append(f"Missing values cost {counted(census.incomplete, 'row')}: {census.gaps_in_words()}.")
        if covariance.is_robust:
            remarks.append(f"Standard errors are already {covariance.description}.")
        return remarks

    def why_residuals_say_nothing(self) -> str:
        if self.model.df_residual < _FEWEST_DF:
            return f"With under {_FEWEST_DF} residual degrees of freedom,"
        return "The fit is exact, so" if self.model.is_perfect else ""

    def findings_without_residuals(self) -> dict[str, Finding]:
        exogeneity = Finding("untestable", "Residuals cannot show omitted causes or reverse causation.")
        return {"rank": self.rank(), "exogeneity": self._lag_within_units() or exogeneity}

    def _lag_within_units(self) -> Finding | None:
        """A unit's mean holds the errors that its lagged responses hold too (Nickell, 1981)."""
        if not self.model.formula.absorbed or self.why_residuals_say_nothing():
            return None
        order, groups = self._order, self.rows.groups
        if order is None or not order.has_lagged_response or order.unit not in groups:
            return None
        periods = self.rows.size / len(np.unique(groups[order.unit]))
        if periods >= _LONG_PANEL:
            return None
        return Finding(
            "warning",
            f"A lagged response beside absorbed {order.unit} effects is biased in a panel of {periods:.0f} periods.",
            effect=1 / periods,
            stake="the estimates. That of the lag is too low. Take differences, and instrument it with an earlier lag.",
        )

    @cached_property
    def _order(self) -> Order | None:
        return find_order(self.model, self.rows.frame, self.residuals)

    def _finding(self, assumption: str, row: Row) -> tuple[Finding, list[str]]:
        """With the other symptoms that its first remedy clears."""
        symptom = row.symptom
        variable = "" if variable_of(symptom) == FITTED else variable_of(symptom)
        finding = Finding(symptom.grade.name.lower(), row.evidence, symptom.effect, symptom.p_value)
        finding = finding._replace(stake=row.stake, variable=variable, rows=row.labels)
        if symptom.grade is Grade.OK:
            if symptom.effect > _EYE_CATCHING.get(assumption, math.inf):
                finding = finding._replace(evidence=f"{row.evidence}, which may be chance")
            return finding, []
        finding = finding._replace(slopes_by=row.slopes_by)
        if row.handled_by:
            return finding._replace(verdict="handled", evidence=f"{row.evidence}, which {row.handled_by}"), []
        helpful = self._helpful_refits(assumption, row)
        remedies = [each.subject for each in helpful]
        if row.covariance and (robust := row.covariance()):
            remedies.append(robust)
        if not remedies:
            return finding._replace(remedies=(row.advice,) if row.advice else ()), []
        remedied = helpful[0] if helpful else self.with_covariance(remedies[0])
        cleared = self._cleared_by(remedied, assumption)
        outcome = f"It {self._change(remedies[0])}."
        if helpful and (left := remedied._symptom(assumption)).grade is Grade.WARNING:
            is_other = variable_of(left) and variable_of(left) != variable_of(symptom)
            outcome += f" A symptom in {variable_of(left)} remains." if is_other else " It only eases the symptom."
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
        row = self.row(assumption)
        return Symptom() if row is None or row.handled_by else row.symptom

    def _helpful_refits(self, assumption: str, row: Row) -> list[Self]:
        """Those that leave the fewest warnings come first. If none clears the symptom, one that eases it counts."""
        helpful, easing = [], []
        for refit in filter(None, row.refits() if row.refits else ()):
            checker = self.checker_of(refit)
            if checker.why_residuals_say_nothing() or len(refit.model.troubles) > len(self.model.troubles):
                continue
            left = checker._symptom(assumption)
            if left.grade < row.symptom.grade:
                helpful.append(checker)
            elif _is_eased(assumption, row.symptom, left):
                easing.append(checker)
            wanted = _MOST_REMEDIES if self.rows is self.all_rows else 1  # refits of large data are dear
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

    def rank(self) -> Finding:
        return rank_finding(self.model, self.subject.call)

    # Linearity

    def curvature(self) -> Symptom:
        return shape.curvature(self.rows, self.rows.predictors)

    def linearity(self) -> Row:
        symptom = self.curvature()
        if math.isnan(symptom.effect):
            return Row(Symptom(effect=0), "The model leaves no room for a curve that could be tested")
        article = "The best" if symptom.grade is Grade.OK else "A"
        words = f"{article} curve in {variable_of(symptom)} explains {symptom.effect:.1%} of the residual variation"
        return Row(
            symptom, words, lambda: self.straightened(variable_of(symptom)), advice=f"{self.subject.call}.plot(1)"
        )

    def straightened(self, variable: str) -> Iterator[Subject[Kind] | None]:
        for predictor in self.rows.predictors:
            if predictor.name == variable:
                yield from map(self.with_terms, self._curves_in(predictor))
        yield from self.rescaled()

    def _curves_in(self, predictor: Predictor) -> Iterator[str]:
        x, terms = predictor.name, self.model.design.labels
        is_column = x in map(name_text, self.rows.frame.table.names)
        if x in terms and is_column and 0 < 3 * predictor.values.min() < predictor.values.max():
            yield f"- {x} + log({x})"
        if f"I({x}^2)" not in terms:
            yield f"+ I({x}^2)"
            yield f"- {x} + ns({x}, df = 4)"
        else:
            yield f"- {x} - I({x}^2) + ns({x}, df = 4)"

    def with_terms(self, change: str) -> Subject[Kind] | None:
        return self.subject.after("update", f". ~ . {change}")

    def rescaled(self) -> Iterator[Subject[Kind] | None]:
        """The fit of the response on another scale."""
        model = self.model
        if model.data.request.offsets or "log" in model.formula.response.text:
            return
        if self.rows.of_rows(type(model).observed).min() > 0:
            yield self.subject.after("update", "log(.) ~ .")

    # Independence

    @cached_property
    def residuals(self) -> Array:
        """They have one variance and are normal, if the model is right."""
        return self.rows.residuals

    def independence(self) -> Row:
        """The gravest of the ways in which rows may depend on each other."""
        tested = [row for row in self.dependences() if not math.isnan(row.symptom.effect)]
        for grade in (Grade.WARNING, Grade.LOOK):
            if found := [row for row in tested if row.symptom.grade == grade]:
                return min(found, key=lambda row: bool(row.handled_by))
        return Row(Symptom(effect=0), "The residuals follow no grouping or order of the rows")

    def dependences(self) -> list[Row]:
        rows, found = self.rows, []
        grouping = find_grouping(self.model, rows.frame, self.residuals)
        # Differences between the few values of a numeric predictor are a curve.
        if grouping and (not grouping.is_predictor or grouping.levels >= _FEWEST_UNITS):
            found.append(self._grouping(grouping))
        if order := self._order:
            # A unit that the model lacks makes its rows look serial.
            place = len(found) if order.unit and not rows.groups else 0
            found.insert(place, self._serial(order))
        return found

    def _serial(self, order: Order) -> Row:
        symptom = dependence.serial_correlation(self.rows, self.residuals, order)
        words = f"residual correlates {symptom.effect:z.2f} with the one before"
        words = f"Within each {order.unit}, a {words}" if order.unit else f"Each {words}"
        if order.has_lagged_response:
            return Row(symptom, words, stake="the estimates, which the lagged response then biases.")
        if order.unit:
            return self.clustered_row(symptom, words, order.unit)
        if not order.is_row_order:
            return Row(symptom, f"{words}, by {order.time}. Sort the rows by it for Newey-West errors")
        return Row(
            symptom,
            words,
            covariance=lambda: self._newey_west(symptom.effect),
            handled_by="the standard errors allow for" if isinstance(self.subject.robust, NeweyWest) else "",
        )

    def _newey_west(self, correlation: float) -> Subject[Kind] | None:
        size = self.model.nobs
        lag = max(usual_lag(size), andrews_lag(size, min(correlation, 0.97)))
        return self.subject.after("robust", "NW", lag=min(lag, size // 3))

    def _grouping(self, grouping: OmittedGrouping) -> Row:
        symptom = dependence.grouped_correlation(grouping)
        words = f"Residuals with the same {grouping.name} correlate {symptom.effect:z.2f}"
        row = self.clustered_row(symptom, words, grouping.name)._replace(refits=lambda: self.with_grouping(grouping))
        if grouping.is_term:
            stake = f"the estimates, if {grouping.name} is a cause that goes with the predictors."
            return row._replace(covariance=None, stake=stake)
        return row

    def with_grouping(self, grouping: OmittedGrouping) -> Iterator[Subject[Kind] | None]:
        if grouping.is_term:
            yield self.with_terms(f"+ {grouping.term}")

    def clustered_row(self, symptom: Symptom, words: str, column: str) -> Row:
        robust = self.subject.robust
        is_handled = isinstance(robust, Clustered) and (column in robust.columns or not robust.columns)
        return Row(
            symptom,
            words,
            covariance=lambda: self.subject.after("robust", cluster=name_text(column)),
            handled_by="the clusters allow for" if is_handled else "",
        )

    # Constant variance

    def constant_variance(self) -> Row | None:
        symptom = shape.changing_spread(self.rows, self.residuals, self.spread_predictors())
        if math.isnan(symptom.effect):
            return Row(Symptom(effect=1), "There is no predictor with which the spread could change")
        words = f"The residuals' spread changes {symptom.effect:.2f}-fold with {variable_of(symptom)}"
        return self.variance_row(symptom, words, self.rescaled)

    def spread_predictors(self) -> list[Predictor]:
        return [*self.rows.predictors, *self.rows.fitted]

    def variance_row(self, symptom: Symptom, words: str, refits: Callable[[], Iterator[Subject[Kind] | None]]) -> Row:
        handled_by = "the standard errors allow for" if self.subject.robust else ""
        return Row(symptom, words, refits, self._sandwiched, handled_by)

    def _sandwiched(self) -> Subject[Kind] | None:
        if self.rows.clusters is not None and self.rows.unit:
            return self.subject.after("robust", cluster=self.rows.unit)
        return self.subject.after("robust", "HC3") or self.subject.after("robust", "HC1")

    # Influence

    def scale_of_distances(self) -> str:
        """Words for a Cook's distance that is not the one that `cooks_distance()` gives."""
        return ""

    def influence(self) -> Row:
        symptom, row = influential_row(self.all_rows, self.least_variance)
        frame = self.all_rows.frame
        position = int(row if frame.kept is None else frame.kept[row])
        (label,) = frame.table.index[[position]].tolist()
        if symptom.grade is Grade.OK:
            words = f"The largest Cook's distance is {symptom.effect:.2g}, in row {label}{self.scale_of_distances()}"
            return Row(symptom, words, labels=(label,))
        words = (
            f"Row {label} has a Cook's distance of {symptom.effect:.2g}{self.scale_of_distances()}, "
            f"and lies {symptom.detail:.1f} standard errors from the others' fit"
        )
        return Row(symptom, words, lambda: iter([self.subject.without_row(position)]), labels=(label,))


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


def _first_to_mend(found: dict[str, Finding], cleared: dict[str, list[str]]) -> str | None:
    """The warning whose remedy clears most others, or the first of equals.

    One that needs no residuals, such as separation, outranks them all. Zeros are a symptom of overdispersion if there
    is any.
    """
    warned = [name for name, finding in found.items() if finding.verdict == "warning"]
    causes = [name for name in warned if name != "zeros" or "constant variance" not in warned]
    return max(causes, key=lambda name: len(set(cleared.get(name, warned)).intersection(warned)), default=None)


def variable_of(symptom: Symptom) -> str:
    return "".join(symptom.variables[:1])


def _is_eased(assumption: str, before: Symptom, after: Symptom) -> bool:
    """Once one variable is mended, another may show the same symptom."""
    if assumption not in ("linearity", "independence"):
        return False
    return after.effect < before.effect / 2 or variable_of(after) not in (variable_of(before), FITTED)
