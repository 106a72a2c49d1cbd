"""`update`, and the choice of terms: `drop1`, `add1` and `step`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from types import EllipsisType
from typing import Any, Literal, Self

import pandas as pd

from olsformula.design.data import ModelData, prepare
from olsformula.errors import ModelError, choose, counted, flag, listed, real_number, warn, whole_number
from olsformula.fit.arguments import Caller, NaAction, PerRow, data_name, with_options
from olsformula.fit.base import FitState
from olsformula.fit.fitting import SETTINGS, changed_errors, model_like
from olsformula.inference import selection
from olsformula.inference.results import Tabulated
from olsformula.language.formula import Formula, Term, text_if_formula
from olsformula.language.numerals import format_number
from olsformula.language.tree import wrapped
from olsformula.models.correlated import CorrelatedModel
from olsformula.models.model import Model
from olsformula.report.tables import AnovaTable
from olsformula.sources.opening import open_source


class Selecting(FitState):
    def update(
        self,
        formula: str | None = None,
        data: Any = None,
        *,
        weights: PerRow | EllipsisType = ...,
        subset: PerRow | EllipsisType = ...,
        offset: PerRow | EllipsisType = ...,
        contrasts: Mapping[str, Any] | EllipsisType | None = ...,
        na_action: NaAction | EllipsisType = ...,
        env: Mapping[str, Any] | EllipsisType = ...,
        **settings: Any,
    ) -> Self:
        """Refit with changes. In the formula, `.` stands for what was there. None removes an argument.

        The data are those that were fitted, unless others are given, and a robust covariance carries over.
        Rows that `step` left out stay out, until other data are given.
        `settings` are the arguments that only `glm` or `gls` has, such as `family` or `method`.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("Y ~ X", examples.quadratic()).update(". ~ . + I(X**2)").formula()
            'Y ~ X + I(X^2)'
        """
        model, caller = self._model, Caller()
        given = {
            "weights": weights,
            "subset": subset,
            "offset": offset,
            "contrasts": contrasts,
            "na_action": na_action,
            "env": env,
        }
        options: dict[str, Any] = {key: value for key, value in given.items() if value is not ...}
        if unknown := set(settings).difference(SETTINGS[model.kind]):
            raise ModelError(f"{model.kind} has no argument {listed(unknown)}")
        if isinstance(model, CorrelatedModel):
            settings |= {"weights": options.pop("weights")} if "weights" in options else {}
            options["also_complete"] = changed_errors(model, settings).nodes
        request, source = model.data.request, model.data.source
        if data is not None:
            request, source = replace(request, data_name=data_name(data, caller)), open_source(data)
            request = replace(request, also_complete=())  # which only kept the rows of the data that were fitted
        if "env" in options and options["env"] is None:  # vectors given as other arguments stand in brackets
            request = replace(request, env={name: value for name, value in request.env.items() if name.startswith("(")})
        changed = replace(request.formula, cautions=()) if formula is None else request.formula.updated(formula)
        request = replace(request, formula=changed)
        return type(self)(
            self._estimates.of(model_like(model, *with_options(request, source, caller, options), settings))
        )

    def extract_aic(self, k: float = 2) -> tuple[int, float]:
        """The degrees of freedom and the criterion that `step` uses. For `ols` it differs from `aic` by a constant.

        Examples:
            >>> from olsformula import examples, ols
            >>> df, criterion = ols("Y ~ X + I(X**2)", examples.quadratic()).extract_aic()
            >>> df, round(criterion, 3)
            (3, 15.965)
        """
        return selection.extract_aic(self._not_gls("extract_aic"), _penalty(k))

    def drop1(self, scope: str | Sequence[str] | None = None, *, test: str | None = None, k: float = 2) -> pd.DataFrame:
        """The fit without each term, by default each that no other term contains.

        Args:
            scope: The terms to drop, as a formula (`"~ ."` for all) or a list.
            test: `"F"` or `"Chisq"`.
            k: The penalty for each parameter.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("weight ~ light * soil", examples.plants()).drop1(test="F").index.tolist()
            ['<none>', 'light:soil']
        """
        model = self._selectable("drop1")
        terms = selection.droppable(model.formula.terms)
        if scope is not None:
            terms = list(_scope_formula(model, scope).terms)
            selection.require_within(terms, model.formula.terms, "the model has no such term to drop")
        return AnovaTable.of(selection.single_terms(model, model.data, terms, False, test, _penalty(k)))

    def add1(self, scope: str | Sequence[str], *, test: str | None = None, k: float = 2) -> pd.DataFrame:
        """The fit with each term of `scope` added, if its lower-order terms are there. See `drop1` for the arguments.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("weight ~ light + soil", examples.plants()).add1("~ .^2 + water").index.tolist()
            ['<none>', 'water', 'light:soil']
        """
        model = self._selectable("add1")
        upper = _scope_formula(model, scope)
        if not (terms := selection.addable(model.formula.terms, upper.terms)):
            raise ModelError("the scope has no term to add")
        return AnovaTable.of(
            selection.single_terms(model, _data_for(model, upper, terms, "add1"), terms, True, test, _penalty(k))
        )

    def step(
        self,
        scope: str | Mapping[str, Any] | FitState | None = None,
        *,
        direction: Literal["both", "backward", "forward"] = "both",
        k: float = 2,
        trace: bool = True,
        steps: int = 1000,
    ) -> Self:
        """Choose terms stepwise by AIC, and return the fit that results.

        Args:
            scope: The largest model, or `{"lower": ..., "upper": ...}`, as formulas or fits. Without it, the
                search only drops terms.
            direction: Which moves to try.
            k: The penalty for each parameter. `log(n)` gives BIC.
            trace: Whether to print each step, as R does.
            steps: The most steps to take.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("Y ~ 1", examples.quadratic()).step("~ X + I(X**2) + I(X**3)", trace=False).formula()
            'Y ~ I(X^2) + X'
        """
        model, direction_ = self._selectable("step"), choose("direction", direction, ("both", "backward", "forward"))
        k, steps = _penalty(k), whole_number("steps", steps, 0)
        trace = trace > 0 if isinstance(trace, int) and trace >= 0 else flag("trace", trace)  # R's levels are numbers
        bounds = dict(scope) if isinstance(scope, Mapping) else {"upper": scope}
        if unknown := set(bounds) - {"lower", "upper"}:
            raise ModelError(f"a scope has the keys 'lower' and 'upper', not {listed(unknown)}")
        lower, upper = (
            None if bounds.get(end) is None else _scope_formula(model, bounds[end]) for end in ("lower", "upper")
        )
        current = model.formula.terms
        search = selection.Scope(
            lower.terms if lower else (),
            upper.terms if upper else (),
            direction_ != "forward",
            direction_ != "backward",
        )
        selection.require_within(search.lower, current, "the lower scope has terms that the model lacks")
        data = model.data
        if upper and search.forward:
            selection.require_within(
                current, upper.terms, "the model has terms that the upper scope lacks. Write '~ . + ...' to keep them"
            )
            data = _data_for(model, upper, upper.terms, "step")
        formula = selection.stepwise(model, data, search, k, steps, _Trace() if trace else None)
        if formula is model.formula and data.census.kept == model.data.census.kept:
            return self
        with_gaps = tuple(
            node for key, node in data.request.variables.items() if node.text in data.census.gaps and key == node.text
        )
        return type(self)(
            self._estimates.of(
                model_like(model, replace(data.request, formula=formula, also_complete=with_gaps), data.source, {})
            )
        )

    def _selectable(self, method: str) -> Model:
        self._estimates.require_classical(method, "Use anova(type=2), or select on the classical fit")
        if self._model.kind == "gls":
            raise ModelError(
                f"{method} is for ols and glm fits. For gls, use anova(type=2), or anova(a, b) with method='ML'"
            )
        return self._model


class _Trace:
    def __init__(self) -> None:
        self.opening = "Start:"

    def __call__(self, formula: Formula, criterion: float, table: Tabulated | None) -> None:
        print(f"{self.opening}  AIC={format_number(round(criterion, 2))}", *wrapped(formula.tree), "", sep="\n")
        if table:
            print(AnovaTable.of(table))
        self.opening = "\nStep:"


def _scope_formula(model: Model, scope: Any) -> Formula:
    if isinstance(scope, FitState):
        return scope._model.formula
    scope = text_if_formula(scope)
    if isinstance(scope, str):
        return model.formula.updated(scope)
    terms = list(scope) if isinstance(scope, Iterable) else []
    if not terms or not all(isinstance(term, str) for term in terms):
        raise ModelError(f"scope must be a formula such as '~ . + x', a list of terms or a fit, not {scope!r}")
    return model.formula.updated(" + ".join(terms))


def _penalty(k: float) -> float:
    return real_number("k", k, 0)


def _data_for(model: Model, upper: Formula, terms: Sequence[Term], method: str) -> ModelData:
    """The model's data with the variables of these terms too, on the rows that are complete in all."""
    data, formula = model.data, model.formula
    if offsets := [node.text for node in upper.offsets if node.text not in data.request.offsets]:
        raise ModelError(f"{method} chooses terms, not offsets. Add {listed(offsets)} with update first")
    if not (new := [key for key in dict.fromkeys(key for term in terms for key in term) if key not in formula.used]):
        return data
    together = replace(formula, variables=formula.variables | upper.variables).with_terms(
        [*formula.terms, *((key,) for key in new)]
    )
    request = replace(
        data.request, formula=together, also_complete=(*data.request.also_complete, *formula.variables.values())
    )
    wider = prepare(*with_options(request, data.source, Caller(), {}))
    if lost := data.census.kept - wider.census.kept:
        warn(
            f"{method} uses the {counted(wider.census.kept, 'row')} that are complete for the whole scope, "
            f"{lost:,} fewer than the fit. Missing: {wider.census.gaps_in_words()}."
        )
    return wider
