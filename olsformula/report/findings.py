"""The verdict on each assumption, in the order of the hierarchy, with what is at stake and a remedy that runs."""

from __future__ import annotations

import json
import math

import numpy as np

from olsformula.arrays import Array
from olsformula.errors import DataError, ModelError, counted
from olsformula.inference.covariance.newey_west import andrews_lag, usual_lag
from olsformula.inference.diagnostics.collinearity import alias_combinations
from olsformula.inference.diagnostics.diagnosis import FITTED, Diagnosis, Evidence
from olsformula.language.tree import Node
from olsformula.models.linear import LinearModel
from olsformula.report.check.finding import STAKES, Finding

_FEWEST_DF = 5
_MOST_ALIASES = 3
_MOST_ALIAS_PARTS = 6
_EXOGENEITY = (
    "This cannot be tested from residuals: "
    "least squares makes them uncorrelated with the predictors whatever the truth. "
    "Omitted causes, reverse causation and errors in the predictors leave no trace here. "
    "Two designs address it: absorbed factors, as in y ~ x | firm, and instruments, with ivreg."
)


class Checker:
    """Puts the evidence of a `Diagnosis` into words. `name` is what the user calls the fit."""

    def __init__(self, model: LinearModel, name: str, *, is_robust: bool) -> None:
        self.model, self.name, self.is_robust = model, name, is_robust
        model.data.whole("check")
        self.diagnosis = Diagnosis(model) if model.df_residual >= _FEWEST_DF and not model.is_perfect else None

    def findings(self) -> dict[str, Finding]:
        reason = f"With under {_FEWEST_DF} residual degrees of freedom,"
        if self.model.is_perfect:
            reason = "The fit is exact, so"
        found = dict.fromkeys(STAKES, Finding("untestable", f"{reason} the residuals say nothing."))
        found["rank"] = self._rank()
        found["exogeneity"] = Finding("untestable", _EXOGENEITY, remedies=(f"{self.name}.stress()",))
        if diagnosis := self.diagnosis:
            found["linearity"] = self._linearity(diagnosis.linearity())
            found["independence"] = self._independence(diagnosis)
            found["constant variance"] = self._variance(diagnosis.constant_variance())
            found["normality"] = self._normality(diagnosis.normality())
            found["influence"] = self._influence(diagnosis, *diagnosis.influence())
        return found

    def lost_rows(self) -> str:
        census = self.model.data.census
        if not census.incomplete:
            return ""
        return f"Missing values cost {counted(census.incomplete, 'row')}: {census.gaps_in_words()}."

    def _rank(self) -> Finding:
        model = self.model
        if aliased := model.design.width - model.rank:
            words = f"{counted(aliased, 'coefficient')} cannot be estimated, and so NA is shown: {_aliases(model)}."
            return Finding("warning", words, effect=aliased, remedies=(f"{self.name}.alias()",))
        if not model.df_residual:
            words = "There are as many coefficients as rows, so nothing is left to estimate the errors."
            return Finding("warning", words, effect=0)
        if model.rank > 1:
            return Finding("ok", f"All {counted(model.rank, 'coefficient')} can be estimated.", effect=0)
        return Finding("ok", "No column repeats another.", effect=0)

    def _judged(self, evidence: Evidence, words: str, *remedies: str | None) -> Finding:
        """A remedy of None is one that does not apply to this model."""
        if not evidence.fails:
            return Finding("ok", words, effect=evidence.effect, p_value=evidence.p_value)
        calls = tuple(call for call in remedies if call)
        return Finding("warning", words, effect=evidence.effect, p_value=evidence.p_value, remedies=calls)

    def _linearity(self, evidence: Evidence) -> Finding:
        if math.isnan(evidence.p_value):
            return Finding(
                "ok",
                "The model leaves no room for a curve: it has a mean for each distinct row of predictors.",
                effect=0,
            )
        where = evidence.where
        words = (
            f"{'A' if evidence.fails else 'The best'} curve in {where} explains {evidence.effect:.1%} of the "
            "residual variation"
        )
        if where == FITTED:
            has_several_terms = len(self.model.design.terms) > 1
            interactions = self._update(". ~ (.)^2") if has_several_terms else f"{self.name}.plot(1)"
            return self._judged(evidence, words, self._other_family() or interactions, self._box_cox())
        square_is_enough = evidence.detail > 0.8 * evidence.effect
        change = f". ~ . + I({where}^2)" if square_is_enough else f". ~ . - {where} + ns({where}, df = 4)"
        return self._judged(evidence, words, self._update(change), self._other_family())

    def _independence_within(self, unit: str, diagnosis: Diagnosis) -> Finding:
        try:
            evidence = diagnosis.independence()
        except (DataError, ModelError) as error:  # the panel does not say which row comes before which
            return Finding("untestable", f"The residuals have no order in time, since {error}.")
        words = f"Within each {unit}, a residual correlates {evidence.effect:z.2f} with that of the period before"
        clustered = f"{self.name}.robust(cluster={_quoted(unit)})"
        return self._judged(evidence, words, clustered, f'{self.name}.robust("NW")')

    def _independence(self, diagnosis: Diagnosis) -> Finding:
        if panel := self.model.data.request.panel:
            return self._independence_within(panel[0], diagnosis)
        evidence = diagnosis.independence()
        words = f"In the order of the rows, each residual correlates {evidence.effect:z.2f} with the one before"
        rho = min(abs(evidence.effect), 0.97)
        lag = max(usual_lag(self.model.nobs), andrews_lag(self.model.nobs, rho))
        robust = f'{self.name}.robust("NW", lag={min(lag, self.model.nobs // 3)})'
        return self._judged(evidence, words, robust, self._gls('correlation="corAR1()"'))

    def _variance(self, evidence: Evidence) -> Finding:
        if math.isnan(evidence.p_value):
            return Finding("ok", "There is no predictor with which the spread could change.", effect=1)
        words = f"The residuals' spread changes {evidence.effect:.2f}-fold with {evidence.where}"
        variable = self.model.design.variables.get(evidence.where)
        form = "fitted(.)" if evidence.where == FITTED else evidence.where
        function = f"varIdent(form = ~ 1 | {form})" if variable and variable.levels else f"varExp(form = ~ {form})"
        robust = None if self.is_robust else f'{self.name}.robust("HC3")'
        return self._judged(
            evidence,
            words,
            robust,
            self._other_family(),
            self._gls(f"weights={_quoted(function)}") or f"{self.name}.plot(3)",
        )

    def _normality(self, evidence: Evidence) -> Finding:
        words = f"The residuals have skewness {evidence.effect:z.2f} and excess kurtosis {evidence.detail:z.2f}"
        return self._judged(evidence, words, self._other_family(), self._box_cox() or f"{self.name}.stress()")

    def _influence(self, diagnosis: Diagnosis, evidence: Evidence, row: int) -> Finding:
        frame = diagnosis.all_rows.frame
        position = int(row if frame.kept is None else frame.kept[row])
        words = f"Row {frame.table.index[position]} has "
        if math.isinf(evidence.effect):
            words += "leverage 1: it alone determines a coefficient"
        else:
            words += (
                f"{'a' if evidence.fails else 'the largest'} Cook's distance of {evidence.effect:.2g}, "
                f"and lies {evidence.detail:.1f} standard errors from the others' fit"
            )
        without = None if self.model.data.request.subset else f'{self.name}.update(subset="-{position + 1}")'
        return self._judged(evidence, words, without, f"{self.name}.influence_measures()")

    def _update(self, change: str) -> str:
        return f"{self.name}.update({_quoted(change)})"

    def _box_cox(self) -> str | None:
        assert self.diagnosis
        if self.diagnosis.all_rows.response.min() <= 0 or self.model.data.request.offsets:
            return None
        return f"{self.name}.boxcox()"

    def _other_family(self) -> str | None:
        """A glm, if the response holds outcomes, proportions or counts."""
        assert self.diagnosis
        y = self.diagnosis.rows.response
        if y.min() < 0 or self.model.data.request.offsets:
            return None
        is_whole = (y == np.rint(y)).all()
        if y.max() <= 1:
            family = "binomial" if is_whole else "quasibinomial"
        elif is_whole and np.median(y) < 100:
            family = "quasipoisson"
        else:
            return None
        return self._call("glm", f'family="{family}"')

    def _gls(self, structure: str) -> str | None:
        return None if self.model.data.request.weights else self._call("gls", structure)

    def _call(self, function: str, argument: str) -> str | None:
        """The same model by another function, unless it used values that only the fit holds."""
        request = self.model.data.request
        if request.env and request.data_name:
            return None
        options: dict[str, Node | None] = {
            "weights": request.weights,
            "subset": request.subset,
            "offset": request.offset,
        }
        given = [f"{option}={_quoted(node.text)}" for option, node in options.items() if node]
        arguments = [_quoted(request.formula.tree.text), *filter(None, [request.data_name]), argument, *given]
        return f"{function}({', '.join(arguments)})"


def _aliases(model: LinearModel) -> str:
    """What the first few aliased columns equal."""
    aliased = model.solution.factor.aliased
    equations = [
        f"{model.design.names[column]} {_equals(combination, model.kept_names)}"
        for column, combination in zip(aliased[:_MOST_ALIASES], alias_combinations(model))
    ]
    if len(aliased) > _MOST_ALIASES:
        equations.append("...")
    return "; ".join(equations)


def _equals(combination: Array, names: list[str]) -> str:
    parts = []
    for value, name in zip(combination, names):
        if value:
            sign = "-" if value < 0 else "+"
            multiplier = "" if np.isclose(abs(value), 1) else f"{abs(value):.4g} * "
            parts.append(f"{sign} {multiplier}{name}")
    if not parts:
        return "is zero in every row"
    if len(parts) > _MOST_ALIAS_PARTS:
        parts = [*parts[:_MOST_ALIAS_PARTS], "..."]
    return "= " + " ".join(parts).removeprefix("+ ")


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
