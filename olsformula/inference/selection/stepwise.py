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
from olsformula.language.formula import Formula, Term, term_label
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


class _Choice(NamedTuple):
    move: str | None = None  # such as "- x", or None to stay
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
    got_worse = False
    moves_taken = count() if trace else tracked(count(), "step")  # a trace shows the progress itself
    for taken in moves_taken:
        choice = _Choice()
        if taken < steps and not got_worse:
            choice = _best_move(neighbours, formula.terms, scope)
        if trace:
            trace(formula, criterion, choice.table, is_first=taken == 0)
        if choice.move is None:
            break
        before = criterion
        formula = _moved(formula, choice.move)
        _, criterion = neighbours.criterion(formula.terms)
        got_worse = criterion >= before + _ROUNDING_OF_CRITERION
    return formula


def _moved(formula: Formula, move: str) -> Formula:
    remaining = [term for term in formula.terms if move != f"- {term_label(term)}"]
    if len(remaining) < len(formula.terms):  # which takes half the time of reading a change
        return formula.with_terms(remaining)
    return formula.updated(f". ~ . {move}")


def _best_move(neighbours: Neighbours[Any], terms: Sequence[Term], scope: SearchScope) -> _Choice:
    dropped = droppable(terms, scope.lower) if scope.backward else []
    added = addable(terms, scope.upper) if scope.forward else []
    moves = ["<none>"]
    tables = []
    if dropped:
        deletions = neighbours.deletions(terms, dropped, test="none")
        tables.append(deletions)
        moves += [f"- {_move_text(term, neighbours)}" for term in dropped]
        aliased = np.flatnonzero(deletions["Df"].values == 0)
        if len(aliased):  # such a term costs nothing to drop
            return _Choice(moves[aliased[-1]])
    if added:
        tables.append(neighbours.additions(terms, added, test="none"))
        moves += [f"+ {_move_text(term, neighbours)}" for term in added]
    if not tables:
        return _Choice()
    columns = _stacked(tables)
    useful = np.flatnonzero(columns["Df"].values != 0)
    criteria = columns["AIC"].values[useful].round(9)  # so that rounding error breaks no tie
    order = useful[criteria.argsort(kind="stable")]
    table = Tabulated(
        rows=[moves[row] for row in order],
        columns={name: Column(role, values[order]) for name, (role, values) in columns.items()},
    )
    if order[0] == 0:
        return _Choice(move=None, table=table)
    return _Choice(moves[order[0]], table)


def _stacked(tables: Sequence[Columns]) -> Columns:
    """Each table opens with the present model, which is kept once."""
    first, *others = tables
    return {
        name: Column(role, np.concatenate([values, *(other[name].values[1:] for other in others)]))
        for name, (role, values) in first.items()
    }


def _move_text(term: Term, neighbours: Neighbours[Any]) -> str:
    return neighbours.data.request.formula.term_tree(term).text
