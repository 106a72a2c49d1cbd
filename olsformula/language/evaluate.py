"""Evaluate a tree against columns. Nothing reaches `eval`: only the function table and `env` can be called.

Evaluation also writes to `learned`: the kind of each column that is read, and each statistic of the whole sample
(see `sample`). New rows are evaluated with that record, so that scale(x) or factor(g) mean what they did in the fit.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from types import SimpleNamespace
from typing import Any, Protocol

import numpy as np

from olsformula import limits
from olsformula.arrays import Array
from olsformula.errors import DataError, FormulaError, did_you_mean, listed
from olsformula.language import functions, operators
from olsformula.language.conditions import BAR_TERM, check_condition
from olsformula.language.convert import as_value
from olsformula.language.formula import Formula
from olsformula.language.new_columns import new_column
from olsformula.language.panel import Panel, require_panel_columns
from olsformula.language.sample import (
    COLUMN_KIND,
    COLUMN_ZONE,
    SUMMARY,
    BasisBudget,
    BasisPlanned,
    Extent,
    Key,
    Learned,
    Pending,
    PlanningSample,
    Sample,
    SampleStatistic,
)
from olsformula.language.table import FUNCTIONS, argument_nodes, is_call_of_ours
from olsformula.language.times import Dates
from olsformula.language.tree import Node, is_long_integer
from olsformula.language.user_functions import call_user_function
from olsformula.language.values import Factor, Value, has_words, logical, text

BUILT_IN: dict[str, Value] = {
    "pi": np.array([np.pi]),
    "T": logical(np.array([True])),
    "F": logical(np.array([False])),
    "np.pi": np.array([np.pi]),
    "np.e": np.array([np.e]),
    "np.nan": np.array([np.nan]),
    "np.inf": np.array([np.inf]),
}
_BASES = frozenset({"bs", "ns", "poly", "polym", "cr", "cs", "cc"})
_MOST_OPERANDS_AT_ONCE = 8
_SURPLUS_VECTORS = 4  # so many are allowed however long they are


class Columns(Protocol):
    """A table, or one block of it."""

    @property
    def names(self) -> Collection[str]: ...

    @property
    def size(self) -> int: ...

    def column(self, name: str) -> Value: ...


class Requested(Protocol):
    """What functions may know of the model that they stand in."""

    @property
    def formula(self) -> Formula: ...

    @property
    def subset(self) -> Node | None: ...

    @property
    def panel(self) -> tuple[str, ...]: ...


class Scope:
    """Columns, the user's constants and functions, and what has been learned of the whole sample.

    `is_whole` says of new rows that they are all that the user gave, so that lags can be taken among them.
    """

    def __init__(
        self,
        columns: Columns,
        env: Mapping[str, Any],
        learned: Learned,
        rows: Extent,
        request: Requested | None = None,
        *,
        is_whole: bool = False,
    ) -> None:
        self.request = request
        self.is_whole = is_whole
        self.columns = columns
        self.env = env
        self.learned = learned
        self.rows = rows
        self._surplus_values = 0
        self._bases = BasisBudget()

    @cached_property
    def panel(self) -> Panel:
        """The rows by unit and time, for a request that names them."""
        assert self.request is not None
        require_panel_columns(self.request.panel, self.columns.names, "new data" if self.rows is Extent.NEW else "data")
        return Panel(self.columns, self.request.panel)

    def chosen_rows(self) -> Array | slice:
        """An index of the rows that the subset chooses. A subset of row labels, or a faulty one, counts as all."""
        if self.request is None or self.request.subset is None:
            return slice(None)
        without_subset = SimpleNamespace(formula=self.request.formula, panel=self.request.panel, subset=None)
        subset = Scope(self.columns, self.env, self.learned, self.rows, without_subset).value(self.request.subset)
        if not has_words(subset):
            with suppress(DataError):  # the model frame reports it
                return functions.indexing.positions(subset, self.columns.size)
        return slice(None)

    def plan_bases(self, nodes: Iterable[Node]) -> None:
        """Refuse bases that are too large together, before the first is computed."""
        has_few_rows = self.columns.size * limits.COLUMNS <= limits.BASIS_CELLS
        if self.rows is Extent.BLOCK or has_few_rows:
            return
        calls = [part for node in nodes for part in node.walk() if self._is_basis(part)]
        if len(calls) < 2:
            return
        for call in calls:
            holds_a_basis = any(self._is_basis(part) for argument in call.parts for part in argument.walk())
            if not holds_a_basis:  # or its arguments would compute that one
                sample = PlanningSample(call, self.learned, self.rows, size=self.columns.size, bases=self._bases)
                with suppress(BasisPlanned):
                    self._compute(call, sample)

    def _is_basis(self, node: Node) -> bool:
        return is_call_of_ours(node, _BASES, self.env)

    def value(self, node: Node) -> Value:
        value = self._evaluate(node)
        if value is None:
            raise node.error("NULL is not a variable.")
        return value

    def values(self, nodes: Sequence[Node]) -> list[Value | None]:
        """The value of each node. If several need a pass over the blocks, one `Pending` asks for them all."""
        values = []
        statistics: dict[Key, SampleStatistic] = {}
        for node in nodes:
            try:
                values.append(self._evaluate(node))
            except Pending as pending:
                statistics |= pending.statistics
        if statistics:
            raise Pending(statistics)
        return values

    def _evaluate(self, node: Node) -> Value | None:
        if node.kind == "name":
            return self._look_up(node)
        if node.kind in ("constant", "empty"):
            return _constant(node)
        if node.kind == "bracket":
            return self._evaluate(node.parts[0])
        if (node.text, SUMMARY) in self.learned:
            summary: Value = self.learned[node.text, SUMMARY]
            return summary
        sample = Sample(node, self.learned, self.rows, size=self.columns.size, bases=self._bases, scope=self)
        return self._compute(node, sample)

    def _compute(self, node: Node, sample: Sample) -> Value:
        try:
            value = self._call(node, sample) if node.kind == "call" else self._operate(node, sample)
            if len(value) > sample.size:
                self._count_surplus(len(value))
            return value
        except DataError as error:
            message = str(error)
            if not message.endswith("?"):
                message += "."
            raise node.error(f"in {node.text[:200]}: {message}") from error.__cause__

    def _count_surplus(self, length: int) -> None:
        """Keep a limit on the total length of vectors that are longer than the data, such as 1:1e9."""
        self._surplus_values += length
        if self._surplus_values > max(limits.SURPLUS_VALUES, _SURPLUS_VECTORS * length):
            raise DataError(
                f"the vectors are out of proportion to the data: the limit is {limits.SURPLUS_VALUES:,} values"
            )

    def _operands(self, node: Node) -> Iterable[Value | None]:
        if node.head == BAR_TERM and self.rows is not Extent.NEW:
            sides = self.values(node.parts)
            check_condition(node, sides)
            return sides
        if node.kind == "chain" and len(node.parts) > _MOST_OPERANDS_AT_ONCE and self.rows is not Extent.BLOCK:
            return map(self._evaluate, node.parts)  # one at a time, so a long sum needs little memory
        return self.values(node.parts)

    def _operate(self, node: Node, sample: Sample) -> Value:
        """The value of a chain of operators, a sign or an index."""
        operands = iter(self._operands(node))
        result = next(operands)
        if node.kind == "unary":
            return operators.unary(sample, node.head, result)
        if result is None:
            raise DataError("NULL cannot stand here")
        if node.kind == "index":
            return functions.indexing.subscript(sample, result, *operands)
        for operator, operand in zip(node.tags, operands):
            result = operators.binary(sample, operator, result, operand)
        return result

    def _call(self, node: Node, sample: Sample) -> Value:
        name = sample.function_name
        if callable(own := self.env.get(name)):
            return call_user_function(sample, own, self.values(node.parts))
        if name not in FUNCTIONS:
            advice = did_you_mean(name, FUNCTIONS) or " Pass your own functions in env=."
            raise node.error(f"there is no function {name!r}.{advice}")
        parts = _arguments(name, sample)
        function = FUNCTIONS[name]
        unnamed, named = function.bind(self.values(parts), node.tags)
        if function.is_summary and self.rows is Extent.BLOCK and not any(map(sample.varies_by_row, node.parts)):
            sample.rows = Extent.ALL  # every block holds the constants whole, so they are not merged
        result: Value = function.run(sample, *unnamed, **named)
        if function.is_summary:
            self.learned[node.text, SUMMARY] = result
        return result

    def _look_up(self, node: Node) -> Value:
        """A column, or else a value in `env`, or else a constant such as pi."""
        name = node.head
        if self.rows is Extent.NEW:
            if (name, COLUMN_KIND) in self.learned:
                return new_column(node, self.columns, self.learned)
        elif name in self.columns.names:
            column = self.columns.column(name)
            self.learned.setdefault((name, COLUMN_KIND), column.kind if isinstance(column, Factor) else "numeric")
            if isinstance(column, Dates):
                self.learned.setdefault((name, COLUMN_ZONE), column.zone)
            return column
        known = self.env.get(name, BUILT_IN.get(name))
        if known is None or callable(known):
            raise self._unknown_name_error(node)
        value: Value = known
        return value

    def _unknown_name_error(self, node: Node) -> FormulaError:
        name, columns = node.head, self.columns.names
        if name == ".":
            return node.error("'.' can only stand as a term of its own.")
        unsplit = next((each for each in columns if name in re.split("[\t,;]", each)), None)
        if unsplit:
            advice = f" There is one called {unsplit[:80]!r}: read the file with its own separator, such as sep=';'."
        elif any(each.startswith("Unnamed: ") for each in columns) and not did_you_mean(name, columns):
            advice = " Some columns have no name: if the file has lines above its header, read it with skiprows=."
        else:
            advice = did_you_mean(name, [*columns, *self.env])
            advice = advice or f" The columns are {listed(columns, 12)}. Pass other values in env=."
        return node.error(f"there is no column {name!r}.{advice}")


def _constant(node: Node) -> Value | None:
    if isinstance(node.value, str):
        return text(node.value)
    if isinstance(node.value, bool):
        return logical(np.array([node.value]))
    if node.value is None:
        return None
    if is_long_integer(node.value):
        return as_value([int(node.text) if node.text.isdigit() else int(node.value)], node.text)
    return np.array([node.value])


def _arguments(function_name: str, sample: Sample) -> Sequence[Node]:
    """In C(f, sum) and in ave(x, g, FUN = sum), `sum` names a scheme or a function and not a column."""
    parts = sample.node.parts
    if function_name == "C":
        words = [part for part in parts[1:] if functions.contrasts.scheme_named(part.head)]
    elif function_name in ("ave", "reorder"):
        _, named = argument_nodes(sample)
        words = [part for parameter, part in named.items() if parameter == "fun"]
    else:
        return parts
    return [_as_text(part) if any(part is word for word in words) else part for part in parts]


def _as_text(node: Node) -> Node:
    return Node("constant", node.text, value=node.head) if node.kind == "name" else node
