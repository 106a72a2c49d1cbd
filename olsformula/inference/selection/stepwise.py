"""Choose terms one step at a time, by a penalised likelihood."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from olsformula.errors import ModelError
from olsformula.inference.results import Tabulated
from olsformula.inference.selection.neighbours import Neighbours, addable, droppable
from olsformula.language.formula import Formula, Term
from olsformula.progress import tracked

_POOLED_AT_ONCE = 1500


class SearchScope(NamedTuple):
    lower: Sequence[Term]
    upper: Sequence[Term]
    backward: bool
    forward: bool


def stepwise(
    neighbours: Neighbours[Any],
    scope: SearchScope,
    steps: int,
    trace: Callable[[Formula, float, Tabulated | None], None] | None,
) -> Formula:
    """The formula at which no single move lowers the criterion."""
    formula: Formula = neighbours.model.formula
    if scope.forward and len(scope.upper) <= _POOLED_AT_ONCE:
        neighbours.submodels.expect(neighbours.coded(scope.upper))
    criterion = neighbours.criterion(formula.terms)[1]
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
        criterion = neighbours.criterion(formula.terms)[1]
        if criterion >= before + 1e-7:
            steps = taken
    return formula


def _best_move(
    neighbours: Neighbours[Any], terms: Sequence[Term], scope: SearchScope
) -> tuple[str | None, Tabulated | None]:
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


def _move_text(term: Term, neighbours: Neighbours[Any]) -> str:
    return neighbours.data.request.formula.term_tree(term).text
