"""Choose terms one step at a time, by a penalised likelihood."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import count
from typing import Any, NamedTuple, Protocol

import numpy as np

from olsformula.errors import ModelError
from olsformula.inference.results import Column, Columns, Tabulated
from olsformula.inference.selection.neighbours import Neighbours, addable, droppable
from olsformula.language.formula import Formula, Term
from olsformula.progress import tracked

_POOLED_AT_ONCE = 1500  # terms. Those of a larger scope are factorised only as they come up
_ROUNDING_OF_CRITERION = 1e-7


class SearchScope(NamedTuple):
    lower: Sequence[Term]
    upper: Sequence[Term]
    backward: bool
    forward: bool


class Trace(Protocol):
    """Is told of each formula on the way, and of the moves that were weighed from it."""

    def __call__(self, formula: Formula, criterion: float, moves: Tabulated | None, *, is_first: bool) -> None: ...


class _Move(NamedTuple):
    sign: str  # "-" drops the term, and "+" adds it
    term: Term

    def text(self, neighbours: Neighbours[Any]) -> str:
        return f"{self.sign} {neighbours.data.request.formula.term_tree(self.term).text}"


class _Choice(NamedTuple):
    move: _Move | None = None  # None to stay
    table: Tabulated | None = None  # all moves, the best first


def stepwise(neighbours: Neighbours[Any], scope: SearchScope, *, steps: int, trace: Trace | None) -> Formula:
    """The formula at which no single move lowers the criterion, or that reached after `steps` moves."""
    formula: Formula = neighbours.model.formula
    if scope.forward and len(scope.upper) <= _POOLED_AT_ONCE:
        neighbours.submodels.prepare_for(neighbours.coded(scope.upper))
    _, criterion = neighbours.criterion(formula.terms)
    if not math.isfinite(criterion):
        raise ModelError(
            "step needs a finite AIC, which neither a perfect fit nor a quasi family has. Use drop1(test='F')"
        )
    terms, got_worse = formula.terms, False
    moves_taken = count() if trace else tracked(count(), "step")  # a trace shows the progress itself
    for taken in moves_taken:
        move, table = None, None
        if taken < steps and not got_worse:
            move, table = _best_move(neighbours, terms, scope, with_table=trace is not None)
        if trace:
            trace(_listing(terms, formula), criterion, table, is_first=taken == 0)
        if move is None:
            break
        if move.sign == "-" and len(move.term) == 1:  # no other term is spelt anew, so the formula can wait
            terms = tuple(term for term in terms if term != move.term)
        else:
            formula = _listing(terms, formula).updated(f". ~ . {move.text(neighbours)}")
            terms = formula.terms
        before = criterion
        _, criterion = neighbours.criterion(terms)
        got_worse = criterion >= before + _ROUNDING_OF_CRITERION
    return _listing(terms, formula)


def _listing(terms: Sequence[Term], formula: Formula) -> Formula:
    return formula if terms == formula.terms else formula.with_terms(terms)


def _best_move(neighbours: Neighbours[Any], terms: Sequence[Term], scope: SearchScope, *, with_table: bool) -> _Choice:
    dropped = droppable(terms, scope.lower) if scope.backward else []
    added = addable(terms, scope.upper) if scope.forward else []
    moves: list[_Move | None] = [None]
    tables = []
    if dropped:
        deletions = neighbours.deletions(terms, dropped, test="none")
        tables.append(deletions)
        moves += [_Move("-", term) for term in dropped]
        aliased = np.flatnonzero(deletions["Df"].values == 0)
        if len(aliased):  # such a term costs nothing to drop
            return _Choice(moves[aliased[-1]])
    if added:
        tables.append(neighbours.additions(terms, added, test="none"))
        moves += [_Move("+", term) for term in added]
    if not tables:
        return _Choice()
    columns = _stacked(tables)
    useful = np.flatnonzero(columns["Df"].values != 0)
    criteria = columns["AIC"].values[useful].round(9)  # so that rounding error breaks no tie
    order = useful[criteria.argsort(kind="stable")]
    if not with_table:
        return _Choice(moves[order[0]])
    labels = [move.text(neighbours) if move else "<none>" for move in moves]
    table = Tabulated(
        rows=[labels[row] for row in order],
        columns={name: Column(role, values[order]) for name, (role, values) in columns.items()},
    )
    return _Choice(moves[order[0]], table)


def _stacked(tables: Sequence[Columns]) -> Columns:
    """Each table opens with the present model, which is kept once."""
    first, *others = tables
    return {
        name: Column(role, np.concatenate([values, *(other[name].values[1:] for other in others)]))
        for name, (role, values) in first.items()
    }
