"""All that the user asked for, apart from the data."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from types import ModuleType
from typing import Any, ClassVar

import pandas as pd

from olsformula.design.subsets import row_positions
from olsformula.errors import DataError
from olsformula.language.convert import as_value
from olsformula.language.formula import Formula
from olsformula.language.sections import NO_RESPONSE
from olsformula.language.table import FUNCTIONS, YIELDING_NAMES
from olsformula.language.tree import Node, by_text
from olsformula.sources.copying import is_vector, snapshot
from olsformula.sources.table import ExtendedTable, Source, Table

RESPONSE, WEIGHTS, OFFSET, SUBSET = "(response)", "(weights)", "(offset)", "(subset)"
LISTED_ROWS = "(rows)"  # a subset of positions or labels
_VECTOR_ARGUMENTS = (WEIGHTS, OFFSET, SUBSET)
_FEW_ROWS = 10  # up to which only a vector's length tells whether it has a value for each row
_SET_ARGUMENTS = ("breaks", "knots", "Boundary.knots", "labels", "levels")


@dataclass(frozen=True)
class Request:
    """A vector that was given as an argument stands in `env` under a name in brackets, such as (weights)."""

    formula: Formula
    env: Mapping[str, Any] = field(default_factory=dict)
    weights: Node | None = None
    subset: Node | None = None
    offset: Node | None = None
    contrasts: Mapping[str, Any] = field(default_factory=dict)
    na_action: str = "omit"
    also_complete: tuple[Node, ...] = ()  # rows in which these are missing are dropped too
    data_name: str | None = None  # None when the names are the caller's variables
    panel: tuple[str, ...] = ()  # the columns of the unit and the time, if the rows are a panel

    is_for_a_fit: ClassVar[bool] = True

    @cached_property
    def offsets(self) -> dict[str, Node]:
        return {node.text: node for node in self.formula.offsets} | ({OFFSET: self.offset} if self.offset else {})

    @cached_property
    def predictors(self) -> dict[str, Node]:
        """What new data must give, apart from `random_predictors`."""
        nodes = self._term_variables() | self.offsets
        if self.formula.absorbed:
            nodes |= self.absorbed_slopes | self.grouping_variables
        return nodes

    def _term_variables(self) -> dict[str, Node]:
        formula = self.formula
        return {key: node for key, node in formula.variables.items() if key in formula.used}

    @cached_property
    def grouping_variables(self) -> dict[str, Node]:
        """The variables that name the levels of groupings."""
        return by_text([grouping_variable(node) for factor in self.formula.absorbed for node in factor.factors])

    @cached_property
    def absorbed_slopes(self) -> dict[str, Node]:
        return by_text([node for factor in self.formula.absorbed for node in factor.slopes])

    @cached_property
    def random_slopes(self) -> dict[str, Node]:
        """The variables left of the bars of random effects."""
        sides = [random.effects for random in self.formula.random_effects]
        return {key: side.variables[key] for side in sides for term in side.terms for key in term}

    @cached_property
    def random_groups(self) -> dict[str, Node]:
        """The variables right of those bars."""
        return by_text([grouping_variable(node) for random in self.formula.random_effects for node in random.factors])

    @cached_property
    def random_predictors(self) -> dict[str, Node]:
        """What new data must also give to be predicted with random effects."""
        return self.random_slopes | self.random_groups

    @cached_property
    def column_variables(self) -> dict[str, Node]:
        """The variables that become columns: those of the terms, the instruments and the random effects."""
        formula = self.formula
        nodes = self._term_variables()
        if formula.instruments:
            first_stage = formula.instruments.first_stage
            nodes |= {key: first_stage.variables[key] for term in first_stage.terms for key in term}
        if formula.random_effects:
            nodes |= self.random_slopes
        return nodes

    def _part_variables(self) -> dict[str, Node]:
        """Those of absorbed factors, random effects, instruments and strata."""
        formula = self.formula
        nodes = self.grouping_variables | self.absorbed_slopes | self.random_predictors
        if formula.instruments:
            nodes |= formula.instruments.variables
        if formula.strata:
            nodes |= formula.strata.variables
            nodes |= by_text([grouping_variable(node) for node in formula.strata.variables.values()])
        return nodes

    @cached_property
    def variables(self) -> dict[str, Node]:
        """All that must be present in a row for it to be kept."""
        nodes = {RESPONSE: self.formula.response, **self.formula.variables, **self.offsets}
        if self.formula.part_variables:
            nodes |= self._part_variables()
        if self.formula.response == NO_RESPONSE:
            del nodes[RESPONSE]
        if self.weights:
            nodes[WEIGHTS] = self.weights
        return {**nodes, **{node.text: node for node in self.also_complete}}

    @property
    def expressions(self) -> list[Node]:
        """All that is evaluated on the fitted rows: the variables and the subset."""
        nodes = list(self.variables.values())
        return [*nodes, self.subset] if self.subset else nodes

    @cached_property
    def names(self) -> list[str]:
        """Every name that may stand for a column, or for a value or function in `env`."""
        others = (self.weights, self.subset, self.offset, *self.also_complete)
        return [*self.formula.names, *self.panel, *(name for node in others if node for name in mentioned(node))]

    def bound(self, source: Source) -> tuple[Source, dict[str, Any]]:
        """Split `env`: vectors with one value for each row join the table, and the rest are constants."""
        self._require_vectors(source)
        if not self.env:
            return source, {}
        used = self.used_env(source)
        if LISTED_ROWS in used:
            used[LISTED_ROWS] = row_positions(used[LISTED_ROWS], source) + 1  # the language counts from 1
        vectors = {name: given for name, given in used.items() if _is_per_row(name, given, source)}
        vectors = {name: given for name, given in vectors.items() if not self._is_only_a_set(name)}
        if vectors:
            if not isinstance(source, Table):
                raise DataError(f"{next(iter(vectors)).strip('()')} must name columns when the data are read in blocks")
            source = ExtendedTable(source, vectors)
        constants = {
            name: given if callable(given) else as_value(given, name)
            for name, given in used.items()
            if name not in vectors
        }
        return source, constants

    def _require_vectors(self, source: Source) -> None:
        """Vectors that were given as arguments must be in `env`, or be columns, as in the table of a group of by=."""
        for argument, node in (("weights", self.weights), ("offset", self.offset), ("subset", self.subset)):
            if node is None or node.head not in (*_VECTOR_ARGUMENTS, LISTED_ROWS):
                continue
            if node.head not in self.env and node.head not in source.names:
                raise DataError(f"{argument} was a vector, which a saved fit does not keep. Give {argument}= again")

    def used_env(self, source: Source) -> dict[str, Any]:
        return {name: self.env[name] for name in self.names if name in self.env and not self._is_hidden(name, source)}

    def _is_hidden(self, name: str, source: Source) -> bool:
        """A column hides a value in `env`, but neither a function nor a vector that was given as an argument."""
        if callable(self.env[name]):
            return False
        if name in YIELDING_NAMES and self._is_only_called(name):  # as d(y) is, beside a frame that is named d
            return True
        return name in source.names and name not in _VECTOR_ARGUMENTS

    def _is_only_called(self, name: str) -> bool:
        return name not in self.panel and not any(name in root.names() for root in self.expressions)

    def _is_only_a_set(self, name: str) -> bool:
        """Whether it only stands where its values belong to no row, as after %in%, however many they are."""
        nodes = [node for root in self.expressions for node in root.walk()]
        uses = sum(node.kind == "name" and node.head == name for node in nodes)
        uses_as_set = sum(part.kind == "name" and part.head == name for node in nodes for part in _sets_in(node))
        return uses == uses_as_set and name not in self.panel


class DesignRequest(Request):
    """For a design alone. As in R, its factors keep levels that no row has, and text may differ in every row."""

    is_for_a_fit = False


def grouping_variable(node: Node) -> Node:
    """The g of factor(g), which has the same groups without the cost of a label for each."""
    is_conversion = node.kind == "call" and node.head in ("factor", "as.factor")
    if is_conversion and len(node.parts) == 1 and not any(node.tags):
        return grouping_variable(node.parts[0])
    return node


def _sets_in(node: Node) -> list[Node]:
    if node.kind == "chain":
        return [part for operator, part in zip(node.tags, node.parts[1:]) if operator == "%in%"]
    if node.kind == "call":
        return [part for tag, part in zip(node.tags, node.parts) if tag in _SET_ARGUMENTS]
    return []


def _is_per_row(name: str, given: Any, source: Source) -> bool:
    if name in _VECTOR_ARGUMENTS:
        return True
    if name == LISTED_ROWS or not is_vector(given) or not isinstance(source, Table):
        return False
    if len(given) == source.size:
        return True
    # A Series is matched by label, so it need only cover most of the rows.
    return isinstance(given, pd.Series) and source.size > _FEW_ROWS and len(given) > source.size / 2


def mentioned(node: Node) -> list[str]:
    """The names of the variables and the functions in an expression."""
    return [each.head for each in node.walk() if each.kind in ("name", "call")]


def captured(names: Iterable[str], namespace: Mapping[str, Any]) -> dict[str, Any]:
    """Snapshots of the variables that `names` refer to. `frame$column` and `frame.column` reach into a frame."""
    found = {}
    for name in names:
        if name in namespace:
            given = namespace[name]
            is_ours = callable(given) and name in FUNCTIONS and name not in YIELDING_NAMES
            if not isinstance(given, ModuleType) and not is_ours:
                found[name] = snapshot(given)
            continue
        owner, _, member = name.partition("$" if "$" in name else ".")
        frame: Any = namespace.get(owner)
        if member and _has_column(frame, member):
            found[name] = snapshot(frame[member])
    return found


def _has_column(frame: Any, name: str) -> bool:
    columns = frame if isinstance(frame, Mapping) else getattr(frame, "columns", ())
    return name in columns
