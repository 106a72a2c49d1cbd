"""Dropping and adding terms, one at a time and stepwise. A term moves only if marginality allows it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from olsformula.arrays import Array
from olsformula.design.coding import CodedTerm
from olsformula.design.data import ModelData
from olsformula.errors import ModelError, listed
from olsformula.inference import goodness
from olsformula.inference.hypotheses.terms import chosen_test
from olsformula.distributions import chi_square_tail, f_tail
from olsformula.inference.results import Tabulated
from olsformula.inference.selection.submodels import LinearSubmodels, Score, Submodels, submodels_of
from olsformula.language.formula import Formula, Term, term_label
from olsformula.language.tree import wrapped
from olsformula.models.generalized import GeneralizedModel
from olsformula.models.model import Model
from olsformula.progress import tracked

_POOLED_AT_ONCE = 1500


def droppable(terms: Sequence[Term], lower: Iterable[Term] = ()) -> list[Term]:
    """The terms that no other contains."""
    fixed, interactions = set(map(frozenset, lower)), [frozenset(term) for term in terms if len(term) > 1]
    return [
        term
        for term in terms
        if (own := frozenset(term)) not in fixed and not any(own < other for other in interactions)
    ]


def addable(terms: Sequence[Term], upper: Sequence[Term]) -> list[Term]:
    """The terms of `upper` that are absent, and contain no other that is."""
    present = set(map(frozenset, terms))
    lowest: dict[frozenset[str], Term] = {}
    for term in upper:  # which come in order of degree
        own = frozenset(term)
        if own not in present and (len(own) == 1 or not any(other < own for other in lowest)):
            lowest[own] = term
    return list(lowest.values())


def require_within(terms: Iterable[Term], others: Iterable[Term], complaint: str) -> None:
    allowed = set(map(frozenset, others))
    if outside := [term_label(term) for term in terms if frozenset(term) not in allowed]:
        raise ModelError(f"{complaint}: {listed(outside)}")


def extract_aic(model: Model, k: float) -> tuple[int, float]:
    """R's equivalent degrees of freedom, which count rows of weight zero, and the criterion that `step` prints."""
    return _criterion(model, model.data, Score(model.rank, model.deviance), k)


def _criterion(model: Model, data: ModelData, score: Score, k: float) -> tuple[int, float]:
    rows = data.census.kept
    edf = score.rank + rows - (data.census.weighted if model.kind == "ols" else model.nobs)
    if model.kind == "ols":
        return edf, (rows * math.log(score.deviance / rows) if score.deviance else -math.inf) + k * edf
    return edf, goodness.information_criterion(model, 2) + (k - 2) * edf


class Neighbours:
    """The models one term away from a formula, on the rows of `data`, which has every variable that may come up."""

    def __init__(self, model: Model, data: ModelData, k: float) -> None:
        self.model, self.data, self.k = model, data, k
        self.submodels: Submodels = submodels_of(model, data)
        self._position = {variable: position for position, variable in enumerate(data.request.formula.variables)}

    def coded(self, terms: Sequence[Term]) -> list[CodedTerm]:
        """Coded as in a formula of these terms, but named in the order of the data's own variables."""
        order = sorted(range(len(terms)), key=lambda position: len(terms[position]))
        coded = dict(zip(order, self.data.coded([terms[position] for position in order])))
        return [
            each
            if len(each.term) == 1
            else each._replace(term=tuple(sorted(each.term, key=self._position.__getitem__)))
            for each in map(coded.__getitem__, range(len(terms)))
        ]

    def current(self, terms: Sequence[Term]) -> Model:
        """What supplies the dispersion and the likelihood. Least squares needs neither."""
        return self.model if isinstance(self.submodels, LinearSubmodels) else self.submodels.model(self.coded(terms))

    def criterion(self, terms: Sequence[Term]) -> float:
        return _criterion(self.current(terms), self.data, self.submodels.score(self.coded(terms)), self.k)[1]

    def deletions(self, terms: Sequence[Term], dropped: Sequence[Term], test: str) -> dict[str, Array]:
        coded = self.coded(terms)
        by_variables = {frozenset(each.term): each for each in coded}
        current = self.current(terms)
        return self._table(
            current, self.submodels.without_each(coded, [by_variables[frozenset(t)] for t in dropped]), -1, test
        )

    def additions(self, terms: Sequence[Term], added: Sequence[Term], test: str) -> dict[str, Array]:
        """Each new term is coded as if it alone were added."""
        factors = self.data.recipe.levels.keys()
        new = [self.coded([term] if factors.isdisjoint(term) else [*terms, term])[-1] for term in added]
        return self._table(self.current(terms), self.submodels.with_each(self.coded(terms), new), 1, test)

    def _table(self, model: Model, scores: list[Score], sign: int, test: str) -> dict[str, Array]:
        ranks, deviances = np.array(scores).T
        rows = self.data.census.kept
        df, change = sign * (ranks - ranks[0]), np.maximum(sign * (deviances[0] - deviances), 0)
        change[df == 0] = 0.0
        df[0] = change[0] = np.nan
        with np.errstate(all="ignore"):
            is_normal = not isinstance(model, GeneralizedModel) or model.family.name == "gaussian"
            misfit = rows * np.log(deviances / rows) if is_normal else deviances / model.dispersion
            aic = misfit + self.k * ranks
            columns = {"Df": df, "Sum of Sq": change, "RSS": deviances, "AIC": aic}
            if isinstance(model, GeneralizedModel):
                columns = {"Df": df, "Deviance": deviances}
                if not model.family.is_quasi:
                    columns["AIC"] = aic - aic[0] + extract_aic(model, self.k)[1]
            if test == "F":
                larger = slice(None) if sign > 0 else slice(1)
                residual_df = (model.nobs if model.kind == "glm" else self.data.census.weighted) - ranks[larger]
                statistics = np.where(df > 0, change / df / (deviances[larger] / residual_df), np.nan)
                columns |= {"F value": statistics, "Pr(>F)": f_tail(statistics, df, residual_df)}
            elif test == "Chisq":
                statistics = np.where(np.isnan(df), np.nan, np.maximum(sign * (misfit[0] - misfit), 0))
                if model.kind == "glm":
                    columns["LRT" if model.dispersion == 1 else "scaled dev."] = statistics
                columns["Pr(>Chi)"] = chi_square_tail(statistics, df)
        return columns


def single_terms(
    model: Model, data: ModelData, terms: Sequence[Term], adding: bool, test: str | None, k: float
) -> Tabulated:
    test = chosen_test(model, "none" if test is None else test)
    neighbours, current = Neighbours(model, data, k), model.formula.terms
    columns = (neighbours.additions if adding else neighbours.deletions)(current, terms, test)
    heading = [f"Single term {'additions' if adding else 'deletions'}", "", "Model:", *wrapped(model.formula.tree)]
    return Tabulated(heading, ["<none>", *map(term_label, terms)], columns)


class Scope(NamedTuple):
    lower: Sequence[Term]
    upper: Sequence[Term]
    backward: bool
    forward: bool


def stepwise(
    model: Model,
    data: ModelData,
    scope: Scope,
    k: float,
    steps: int,
    trace: Callable[[Formula, float, Tabulated | None], None] | None,
) -> Formula:
    """The formula at which no single move lowers the criterion."""
    neighbours, formula = Neighbours(model, data, k), model.formula
    if scope.forward and len(scope.upper) <= _POOLED_AT_ONCE:
        neighbours.submodels.expect(neighbours.coded(scope.upper))
    criterion = neighbours.criterion(formula.terms)
    if not math.isfinite(criterion):
        raise ModelError(
            "step needs a finite AIC, which neither a perfect fit nor a quasi family has. Use drop1(test='F')"
        )
    for taken in tracked(count(), "step") if not trace else count():
        move, table = _best_move(neighbours, formula.terms, scope) if taken < steps else (None, None)
        if trace:
            trace(formula, criterion, table)
        if move is None:
            break
        formula, before = formula.updated(f". ~ . {move}"), criterion
        criterion = neighbours.criterion(formula.terms)
        if criterion >= before + 1e-7:
            steps = taken
    return formula


def _best_move(neighbours: Neighbours, terms: Sequence[Term], scope: Scope) -> tuple[str | None, Tabulated | None]:
    moves, tables = ["<none>"], []
    if dropped := droppable(terms, scope.lower) if scope.backward else []:
        tables.append(neighbours.deletions(terms, dropped, "none"))
        moves += [f"- {_move_text(term, neighbours)}" for term in dropped]
        if len(idle := np.flatnonzero(tables[0]["Df"] == 0)):
            return moves[idle[-1]], None
    if added := addable(terms, scope.upper) if scope.forward else []:
        tables.append(neighbours.additions(terms, added, "none"))
        moves += [f"+ {_move_text(term, neighbours)}" for term in added]
    if not tables:
        return None, None
    columns = {
        name: np.concatenate([tables[0][name], *(table[name][1:] for table in tables[1:])]) for name in tables[0]
    }
    useful = np.flatnonzero(columns["Df"] != 0)
    order = useful[columns["AIC"][useful].round(9).argsort(kind="stable")]
    table = Tabulated([], [moves[row] for row in order], {name: values[order] for name, values in columns.items()})
    return moves[order[0]] if order[0] else None, table


def _move_text(term: Term, neighbours: Neighbours) -> str:
    return neighbours.data.request.formula.term_tree(term).text
