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
        formula = self.formula
        in_terms = {key: node for key, node in formula.variables.items() if key in formula.used}
        if formula.absorbed:
            return in_terms | self.offsets | self.absorbed_slopes | self.grouping_variables
        return in_terms | self.offsets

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
        nodes = {key: node for key, node in formula.variables.items() if key in formula.used}
        if formula.instruments:
            first_stage = formula.instruments.first_stage
            nodes |= {key: first_stage.variables[key] for term in first_stage.terms for key in term}
        if formula.random_effects:
            nodes |= self.random_slopes
        return nodes

    def _part_variables(self) -> dict[str, Node]:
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

    @cached_property
    def names(self) -> list[str]:
        others = (self.weights, self.subset, self.offset, *self.also_complete)
        return [*self.formula.names, *self.panel, *(name for node in others if node for name in mentioned(node))]

    def bound(self, source: Source) -> tuple[Source, dict[str, Any]]:
        """Split `env`: vectors with one value for each row join the table, and the rest are constants."""
        self._require_vectors(source)
        if not self.env:
            return source, {}
        used = self.used_env(source)
        if LISTED_ROWS in used:
            used[LISTED_ROWS] = row_positions(used[LISTED_ROWS], source) + 1
        vectors = {name: given for name, given in used.items() if _is_per_row(name, given, source)}
        vectors = {name: given for name, given in vectors.items() if not self._is_only_a_set(name)}
        if vectors and not isinstance(source, Table):
            raise DataError(f"{next(iter(vectors)).strip('()')} must name columns when the data are read in blocks")
        constants = {
            name: given if callable(given) else as_value(given, name)
            for name, given in used.items()
            if name not in vectors
        }
        return (ExtendedTable(source, vectors) if vectors and isinstance(source, Table) else source), constants

    def _require_vectors(self, source: Source) -> None:
        """The table of one group of by= already has them as columns."""
        for argument, node in (("weights", self.weights), ("offset", self.offset), ("subset", self.subset)):
            if node and node.head in (WEIGHTS, OFFSET, SUBSET, LISTED_ROWS):
                if node.head in self.env or node.head in source.names:
                    continue
                raise DataError(f"{argument} was a vector, which a saved fit does not keep. Give {argument}= again")

    def used_env(self, source: Source) -> dict[str, Any]:
        return {name: self.env[name] for name in self.names if name in self.env and not self._is_hidden(name, source)}

    def _is_hidden(self, name: str, source: Source) -> bool:
        """A column hides a value in `env`, but neither a function nor a vector that was given as an argument."""
        if callable(self.env[name]):
            return False
        if name in YIELDING_NAMES and self._is_only_called(name):  # as d(y) is, beside a frame that is named d
            return True
        return name in source.names and name not in (WEIGHTS, OFFSET, SUBSET)

    def _is_only_called(self, name: str) -> bool:
        roots = filter(None, [*self.variables.values(), self.subset])
        return name not in self.panel and not any(name in root.names() for root in roots)

    def _is_only_a_set(self, name: str) -> bool:
        """Whether it only stands where its values belong to no row, as after %in%, however many they are."""
        roots = filter(None, [*self.variables.values(), self.subset])
        nodes = [node for root in roots for node in root.walk()]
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
    if name in (WEIGHTS, OFFSET, SUBSET):
        return True
    if name == LISTED_ROWS or not is_vector(given) or not isinstance(source, Table):
        return False
    is_labelled = isinstance(given, pd.Series) and len(given) > source.size / 2 > 5
    return len(given) == source.size or is_labelled


def mentioned(node: Node) -> list[str]:
    return [each.head for each in node.walk() if each.kind in ("name", "call")]


def captured(names: Iterable[str], namespace: Mapping[str, Any]) -> dict[str, Any]:
    """Snapshots of the variables that `names` refer to. `frame$column` and `frame.column` reach into a frame."""
    found = {}
    for name in names:
        owner, _, member = name.partition("$" if "$" in name else ".")
        if name in namespace:
            given = namespace[name]
            is_ours = callable(given) and name in FUNCTIONS and name not in YIELDING_NAMES
            if not isinstance(given, ModuleType) and not is_ours:
                found[name] = snapshot(given)
        elif member and isinstance(frame := namespace.get(owner), Mapping | pd.DataFrame) and member in frame:
            found[name] = snapshot(frame[member])
        elif member and member in getattr(frame, "columns", ()):
            found[name] = snapshot(frame[member])  # type: ignore[index]
    return found
