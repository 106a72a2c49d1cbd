"""The choice of terms: `drop1`, `add1` and `step`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Literal, Self

import pandas as pd

from olsformula.design.data import ModelData
from olsformula.errors import ModelError, choose, counted, flag, listed, real_number, warn, whole_number
from olsformula.fit.arguments import Caller, with_options
from olsformula.fit.base import FitState
from olsformula.fit.methods.updating import Updating
from olsformula.inference.hypotheses.terms import named_test
from olsformula.inference.results import Columns, Tabulated
from olsformula.inference.selection.neighbours import Neighbours, addable, droppable, require_within
from olsformula.inference.selection.stepwise import SearchScope, stepwise
from olsformula.language.formula import Formula, Term, term_label, text_if_formula
from olsformula.language.panel_terms import with_single_lags
from olsformula.models.capabilities import Refittable
from olsformula.models.model import Model
from olsformula.report.anova import single_term_heading, step_lines
from olsformula.report.tables import AnovaTable


class Selecting(Updating):
    _neighbours_type: ClassVar[type[Neighbours[Any]]]

    def extract_aic(self, k: float = 2) -> tuple[int, float]:
        """The degrees of freedom and the criterion that `step` uses. For `ols` it differs from `aic` by a constant.

        Examples:
            >>> from olsformula import examples, ols
            >>> df, criterion = ols("Y ~ X + I(X**2)", examples.quadratic()).extract_aic()
            >>> df, round(criterion, 3)
            (3, 15.965)
        """
        return self._neighbours(self._model.data, k).criterion(self._model.formula.terms)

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
        terms = terms_to_drop(model, scope)
        columns = self._neighbours(model.data, k).deletions(model.formula.terms, terms, named_test(test, "none"))
        return _single_term_table("deletions", model, terms, columns)

    def add1(self, scope: str | Sequence[str], *, test: str | None = None, k: float = 2) -> pd.DataFrame:
        """The fit with each term of `scope` added, if its lower-order terms are there. See `drop1` for the arguments.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("weight ~ light + soil", examples.plants()).add1("~ .^2 + water").index.tolist()
            ['<none>', 'water', 'light:soil']
        """
        model = self._selectable("add1")
        upper = _scope_formula(model, scope)
        if not (terms := addable(model.formula.terms, upper.terms)):
            raise ModelError("the scope has no term to add")
        neighbours = self._neighbours(_data_for(model, upper, terms, "add1"), k)
        columns = neighbours.additions(model.formula.terms, terms, named_test(test, "none"))
        return _single_term_table("additions", model, terms, columns)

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
        model = self._selectable("step")
        moves = choose("direction", direction, ("both", "backward", "forward"))
        steps = whole_number("steps", steps, 0)
        is_level = isinstance(trace, int) and trace >= 0  # R's levels of tracing are numbers
        trace = trace > 0 if is_level else flag("trace", trace)
        lower, upper = _scope_bounds(model, scope)
        current = model.formula.terms
        search = SearchScope(
            lower=lower.terms if lower else (),
            upper=upper.terms if upper else (),
            backward=moves != "forward",
            forward=moves != "backward",
        )
        require_within(search.lower, current, "the lower scope has terms that the model lacks")
        data = model.data
        if upper and search.forward:
            require_within(
                current, upper.terms, "the model has terms that the upper scope lacks. Write '~ . + ...' to keep them"
            )
            data = _data_for(model, upper, upper.terms, "step")
        formula = stepwise(self._neighbours(data, k), search, steps=steps, trace=_print_step if trace else None)
        if formula is model.formula and data.census.kept == model.data.census.kept:
            return self
        # The chosen model keeps the rows of the search, even if it drops the variables that cost the others.
        with_gaps = tuple(
            node for key, node in data.request.variables.items() if node.text in data.census.gaps and key == node.text
        )
        request = replace(data.request, formula=formula, also_complete=with_gaps)
        return self._like(self._refitted(request, data.source, {}))

    def _selectable(self, method: str) -> Refittable:
        self._estimates.require_classical(method, "Use anova(type=2), or select on the classical fit")
        return self._model

    def _neighbours(self, data: ModelData, k: float) -> Neighbours[Any]:
        self._warn_if_perfect()
        return self._neighbours_type(self._model, data, real_number("k", k, 0))


def terms_to_drop(model: Model, scope: str | Sequence[str] | None) -> list[Term]:
    if scope is None:
        return droppable(model.formula.terms)
    terms = list(_scope_formula(model, scope).terms)
    require_within(terms, model.formula.terms, "the model has no such term to drop")
    return terms


def _print_step(formula: Formula, criterion: float, moves: Tabulated | None, *, is_first: bool) -> None:
    print(*step_lines(formula, criterion, moves, is_first=is_first), sep="\n")


def _scope_bounds(model: Model, scope: Any) -> tuple[Formula | None, Formula | None]:
    """The smallest and the largest model of a search, where they are given."""
    bounds = dict(scope) if isinstance(scope, Mapping) else {"upper": scope}
    if unknown := set(bounds) - {"lower", "upper"}:
        raise ModelError(f"a scope has the keys 'lower' and 'upper', not {listed(unknown)}")
    formulas = {end: _scope_formula(model, given) for end, given in bounds.items() if given is not None}
    return formulas.get("lower"), formulas.get("upper")


def _scope_formula(model: Model, scope: Any) -> Formula:
    if isinstance(scope, FitState):
        return scope._model.formula
    scope = text_if_formula(scope)
    request = model.data.request
    rewrite = partial(with_single_lags, env=request.env) if request.panel else None
    if isinstance(scope, str):
        formula = model.formula.updated(scope, rewrite)
        if [each.written.text for each in formula.absorbed] != [each.written.text for each in model.formula.absorbed]:
            raise ModelError("a scope chooses terms, not absorbed factors. Change those with update first")
        return formula
    terms = list(scope) if isinstance(scope, Iterable) else []
    if not terms or not all(isinstance(term, str) for term in terms):
        raise ModelError(f"scope must be a formula such as '~ . + x', a list of terms or a fit, not {scope!r}")
    return model.formula.updated(" + ".join(terms), rewrite)


def _single_term_table(changes: str, model: Model, terms: Sequence[Term], columns: Columns) -> pd.DataFrame:
    table = Tabulated(rows=["<none>", *map(term_label, terms)], columns=columns)
    return AnovaTable.of(table, heading=single_term_heading(changes, model.formula))


def _data_for(model: Refittable, upper: Formula, terms: Sequence[Term], method: str) -> ModelData:
    """The model's data with the variables of these terms too, on the rows that are complete in all."""
    data, formula = model.data, model.formula
    if offsets := [node.text for node in upper.offsets if node.text not in data.request.offsets]:
        raise ModelError(f"{method} chooses terms, not offsets. Add {listed(offsets)} with update first")
    variables = dict.fromkeys(key for term in terms for key in term)
    new = [key for key in variables if key not in formula.used]
    if not new:
        return data
    main_effects = [(key,) for key in new]
    knowing_all = replace(formula, variables=formula.variables | upper.variables)
    together = knowing_all.with_terms([*formula.terms, *main_effects])
    also_complete = (*data.request.also_complete, *formula.variables.values())
    request = replace(data.request, formula=together, also_complete=also_complete)
    wider = model.prepared(*with_options(request, data.source, Caller(), {}))
    if lost := data.census.kept - wider.census.kept:
        warn(
            f"{method} uses the {counted(wider.census.kept, 'row')} that are complete for the whole scope, "
            f"{lost:,} fewer than the fit. Missing: {wider.census.gaps_in_words()}."
        )
    return wider
