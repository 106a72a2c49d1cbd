"""The derivative of an expression by one of its names, by the chain rule.

Arithmetic and the elementary functions have exact rules. Any other call is differenced in its own argument, so
that in ns(log(x), 3) the step is taken in log(x). A step function has the derivative zero, written as None.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from olsformula.arrays import Array
from olsformula.inference.effects.differences import derivative_at_zero
from olsformula.language import operators
from olsformula.language.evaluate import Scope
from olsformula.language.sample import SUMMARY, Extent, Sample
from olsformula.language.times import Dates, dates
from olsformula.language.tree import Node
from olsformula.language.values import Factor, Matrix, Value, numbers

_DERIVATIVES: dict[str, Callable[[Array], Array]] = {
    "I": np.ones_like,
    "offset": np.ones_like,
    "abs": np.sign,
    "sqrt": lambda x: 0.5 / np.sqrt(x),
    "exp": np.exp,
    "expm1": np.exp,
    "log": lambda x: 1 / x,
    "log2": lambda x: 1 / (x * np.log(2)),
    "log10": lambda x: 1 / (x * np.log(10)),
    "log1p": lambda x: 1 / (1 + x),
    "sin": np.cos,
    "cos": lambda x: -np.sin(x),
    "tan": lambda x: 1 / np.cos(x) ** 2,
    "atan": lambda x: 1 / (1 + x**2),
    "tanh": lambda x: 1 / np.cosh(x) ** 2,
    "asinh": lambda x: 1 / np.hypot(1, x),
}
_STEPS = {
    "floor",
    "ceiling",
    "ceil",
    "trunc",
    "sign",
    "round",
    "signif",
    "as.integer",
    "as.Date",
    "findInterval",
    "cut",
}


class _ScopeWithKnownNodes(Scope):
    """Some nodes, told apart by identity, have their values given."""

    def __init__(self, scope: Scope, known: Mapping[int, Value], rows: Extent) -> None:
        super().__init__(scope.columns, scope.env, dict(scope.learned), rows, scope.request)
        self.known = known

    def _evaluate(self, node: Node) -> Value | None:
        return self.known[id(node)] if id(node) in self.known else super()._evaluate(node)


@dataclass(frozen=True)
class Differentiation:
    """Derivatives by `name`. Each is an array with one row for each column of the value.

    What the scope has learned, such as mean(x) or a spline's knots, is held fixed. `is_row_by_row` says that each
    element of a call's value depends on the same element of its arguments alone.
    """

    scope: Scope
    name: str
    is_row_by_row: bool

    def of(self, node: Node) -> Array | None:
        if self.name not in node.names() or (node.text, SUMMARY) in self.scope.learned:
            return None
        if node.kind == "name":
            return np.ones((1, self.scope.columns.size))
        if node.kind == "bracket":
            return self.of(node.parts[0])
        value = self._value(node)
        if isinstance(value, Factor):
            return None
        if node.kind == "chain":
            derivative = self._of_chain(node)
        elif node.kind == "unary":
            derivative = _product(np.array(-1.0 if node.head == "-" else 1.0), self.of(node.parts[0]))
        else:
            derivative = self._of_call(node)
        return None if derivative is None else np.broadcast_to(derivative, _cells(value).shape)

    def _value(self, node: Node, known: Mapping[int, Value] | None = None) -> Value:
        return _ScopeWithKnownNodes(self.scope, known or {}, self.scope.rows).value(node)

    def _of_chain(self, node: Node) -> Array | None:
        left, derivative = self._value(node.parts[0]), self.of(node.parts[0])
        sample = Sample(node, dict(self.scope.learned), self.scope.rows, size=self.scope.columns.size)
        for operator, part in zip(node.tags, node.parts[1:]):
            right, right_derivative = self._value(part), self.of(part)
            if derivative is not None or right_derivative is not None:
                derivative = _of_operator(node, operator, (_cells(left), _cells(right)), (derivative, right_derivative))
            left = operators.binary(sample, operator, left, right)
        return derivative

    def _of_call(self, node: Node) -> Array | None:
        is_users = callable(self.scope.env.get(node.head))
        function = "" if is_users else node.bare_head.removeprefix("np.")
        if function in _STEPS:
            return None
        if function in _DERIVATIVES and len(node.parts) == 1:
            argument = node.parts[0]
            return _product(_DERIVATIVES[function](_cells(self._value(argument))), self.of(argument))
        total = None
        for argument in node.parts:
            inner = self.of(argument)
            if inner is not None:
                total = _sum(total, self._through_argument(node, argument, inner))
        return total

    def _through_argument(self, call: Node, argument: Node, inner: Array) -> Array | None:
        """The part of a call's derivative that comes through one argument, whose own derivative is `inner`."""
        value = self._value(argument)
        cells = _cells(value)
        if self.is_row_by_row and len(cells) == 1:
            direction, length = np.ones_like(cells), inner
        else:
            length = np.abs(inner).max()
            direction = inner / (length or 1.0)
        # As a block of the fitted rows, so that a spline does not warn of a step beyond its boundary.
        rows = Extent.BLOCK if self.is_row_by_row else self.scope.rows
        others = {id(part): self._value(part) for part in call.parts if self._reads_columns(part)}

        def shifted(step: float) -> Array:
            known = others | {id(argument): _like(value, cells + step * direction)}
            return _cells(_ScopeWithKnownNodes(self.scope, known, rows).value(call))

        return _product(derivative_at_zero(shifted, np.where(np.isfinite(cells), cells, 0.0)), length)

    def _reads_columns(self, node: Node) -> bool:
        return any(name in self.scope.columns.names for name in node.names())


def _of_operator(
    node: Node, operator: str, operands: tuple[Array, Array], derivatives: tuple[Array | None, Array | None]
) -> Array | None:
    (a, b), (da, db) = operands, derivatives
    match operator:
        case "+":
            return _sum(da, db)
        case "-":
            return _sum(da, _product(np.array(-1.0), db))
        case "*":
            return _sum(_product(b, da), _product(a, db))
        case "/":
            return _sum(_product(1 / b, da), _product(-(a / b) / b, db))
        case "^":
            return _sum(_product(_product(b, a ** (b - 1)), da), _product(_product(a**b, np.log(a)), db))
        case "%%":
            return _sum(da, _product(-np.floor(a / b), db))
        case "%/%":
            return None
    raise node.error(f"{operator} has no derivative.")


def _sum(first: Array | None, second: Array | None) -> Array | None:
    if first is None:
        return second
    return first if second is None else first + second


def _product(first: Array | None, second: Array | None) -> Array | None:
    """Zero times anything is zero, as in the branch that ifelse does not take."""
    if first is None or second is None:
        return None
    return np.where((first == 0) | (second == 0), 0.0, first * second)


def _cells(value: Value) -> Array:
    return value.columns if isinstance(value, Matrix) else numbers(value)[np.newaxis]


def _like(value: Value, cells: Array) -> Value:
    if isinstance(value, Matrix):
        return Matrix(cells, value.names)
    column: Array = cells[0]
    return dates(column, value.zone) if isinstance(value, Dates) else column
