"""The assumptions that `glm`, absorbed, IV and mixed fits share: the evidence on each, and the remedies to try."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import cached_property

from olsformula.arrays import Array
from olsformula.inference.diagnostics.allowance import Allowance
from olsformula.inference.diagnostics.check.predictors import Predictor
from olsformula.inference.diagnostics.check.symptom import Grade, Symptom
from olsformula.inference.diagnostics.omitted import OmittedGrouping, find_grouping
from olsformula.inference.diagnostics.series import Order, find_order, newey_west_lag
from olsformula.inference.diagnostics.working import dependence, shape
from olsformula.inference.diagnostics.working.influence import influential_row
from olsformula.language.tree import name_text
from olsformula.report.check.finding import Finding
from olsformula.report.check.linear_rank import rank_finding
from olsformula.report.check.working.findings import Assessment, Reporter
from olsformula.report.check.working.subject import Kind, Subject

_FEWEST_UNITS = 20


class Checker(Reporter[Kind]):
    """The checker of an absorbed least-squares fit. Those of the other kinds override what differs."""

    assumptions: tuple[str, ...] = ("linearity", "independence", "constant variance", "influence")
    least_variance: float = 0.0  # of a residual, where the family fixes it

    def findings_without_residuals(self) -> dict[str, Finding]:
        exogeneity = Finding("untestable", "Residuals cannot show omitted causes or reverse causation.")
        return {"rank": self.rank(), "exogeneity": self._lag_within_units() or exogeneity}

    def _lag_within_units(self) -> Finding | None:
        if not self.model.formula.absorbed or self.why_residuals_say_nothing():
            return None
        order = self._order
        if order is None or not (periods := dependence.periods_of_short_panel(self.rows, order)):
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

    @property
    def _allowance(self) -> Allowance:
        return Allowance(self.subject.robust, self.model, self.all_rows.frame)

    def rank(self) -> Finding:
        return rank_finding(self.model, self.subject.call)

    # Linearity

    def curvature(self) -> Symptom:
        return shape.curvature(self.rows, self.rows.predictors)

    def linearity(self) -> Assessment:
        symptom = self.curvature()
        if math.isnan(symptom.effect):
            return Assessment(Symptom(effect=0), "The model leaves no room for a curve that could be tested")
        article = "The best" if symptom.grade is Grade.OK else "A"
        words = f"{article} curve in {symptom.variable} explains {symptom.effect:.1%} of the residual variation"
        return Assessment(
            symptom, words, lambda: self.straightened(symptom.variable), advice=f"{self.subject.call}.plot(1)"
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

    def independence(self) -> Assessment:
        """The gravest of the ways in which rows may depend on each other."""
        tested = [each for each in self.dependences() if not math.isnan(each.symptom.effect)]
        for grade in (Grade.WARNING, Grade.LOOK):
            if found := [each for each in tested if each.symptom.grade == grade]:
                unhandled = [each for each in found if not each.handled_by]
                return (unhandled or found)[0]
        return Assessment(Symptom(effect=0), "The residuals follow no grouping or order of the rows")

    def dependences(self) -> list[Assessment]:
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

    def _serial(self, order: Order) -> Assessment:
        symptom = dependence.serial_correlation(self.rows, self.residuals, order)
        words = f"residual correlates {symptom.effect:z.2f} with the one before"
        words = f"Within each {order.unit}, a {words}" if order.unit else f"Each {words}"
        if order.has_lagged_response:
            return Assessment(symptom, words, stake="the estimates, which the lagged response then biases.")
        if order.unit:
            return self.assessed_clusters(symptom, words, order.unit)
        if not order.is_row_order:
            return Assessment(symptom, f"{words}, by {order.time}. Sort the rows by it for Newey-West errors")
        return Assessment(
            symptom,
            words,
            covariance=lambda: self.subject.after("robust", "NW", lag=newey_west_lag(self.model.nobs, symptom.effect)),
            handled_by="the standard errors allow for" if self._allowance.serial_correlation else "",
        )

    def _grouping(self, grouping: OmittedGrouping) -> Assessment:
        symptom = dependence.grouped_correlation(grouping)
        words = f"Residuals with the same {grouping.name} correlate {symptom.effect:z.2f}"
        assessment = self.assessed_clusters(symptom, words, grouping.name)
        assessment = assessment._replace(refits=lambda: self.with_grouping(grouping))
        if grouping.is_term:
            stake = f"the estimates, if {grouping.name} is a cause that goes with the predictors."
            return assessment._replace(covariance=None, stake=stake)
        return assessment

    def with_grouping(self, grouping: OmittedGrouping) -> Iterator[Subject[Kind] | None]:
        if grouping.is_term:
            yield self.with_terms(f"+ {grouping.term}")

    def assessed_clusters(self, symptom: Symptom, words: str, column: str) -> Assessment:
        return Assessment(
            symptom,
            words,
            covariance=lambda: self.subject.after("robust", cluster=name_text(column)),
            handled_by="the clusters allow for" if self._allowance.dependence_within(column) else "",
        )

    # Constant variance

    def constant_variance(self) -> Assessment:
        symptom = shape.changing_spread(self.rows, self.residuals, self.spread_predictors())
        if math.isnan(symptom.effect):
            return Assessment(Symptom(effect=1), "There is no predictor with which the spread could change")
        words = f"The residuals' spread changes {symptom.effect:.2f}-fold with {symptom.variable}"
        return self.assessed_variance(symptom, words, self.rescaled)

    def spread_predictors(self) -> list[Predictor]:
        return [*self.rows.predictors, *self.rows.fitted]

    def assessed_variance(
        self, symptom: Symptom, words: str, refits: Callable[[], Iterator[Subject[Kind] | None]]
    ) -> Assessment:
        handled_by = "the standard errors allow for" if self._allowance.unequal_variances else ""
        return Assessment(symptom, words, refits, covariance=self._sandwiched, handled_by=handled_by)

    def _sandwiched(self) -> Subject[Kind] | None:
        if self.rows.clusters is not None and self.rows.unit:
            return self.subject.after("robust", cluster=self.rows.unit)
        return self.subject.after("robust", "HC3") or self.subject.after("robust", "HC1")

    # Influence

    def scale_of_distances(self) -> str:
        """Words for a Cook's distance that is not the one that `cooks_distance()` gives."""
        return ""

    def influence(self) -> Assessment:
        symptom, row = influential_row(self.all_rows, self.least_variance)
        frame = self.all_rows.frame
        position = int(row if frame.kept is None else frame.kept[row])
        (label,) = frame.table.index[[position]].tolist()
        if symptom.grade is Grade.OK:
            words = f"The largest Cook's distance is {symptom.effect:.2g}, in row {label}{self.scale_of_distances()}"
            return Assessment(symptom, words, labels=(label,))
        words = (
            f"Row {label} has a Cook's distance of {symptom.effect:.2g}{self.scale_of_distances()}, "
            f"and lies {symptom.detail:.1f} standard errors from the others' fit"
        )
        return Assessment(symptom, words, lambda: iter([self.subject.without_row(position)]), labels=(label,))
