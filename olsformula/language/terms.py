"""The algebra of terms: from the right side of a formula to R's terms in R's order.

A term is a set of variables, held as the bits of an integer, so that an interaction is `a | b`.
"""

from collections.abc import Iterable
from functools import reduce
from operator import or_

from olsformula import limits
from olsformula.language.random_effects import as_condition, has_bar
from olsformula.language.tree import Node

Terms = dict[int, None]  # an ordered set
_OPERATORS = {"+", "-", "*", "/", ":", "^", "%in%"}
_MOST_PAIRS = 200 * limits.TERMS
_TOO_MANY = (
    f"the formula has more than {limits.TERMS:,} terms, which is the limit. Use fewer variables or a lower power."
)


class Expansion:
    """Expands one right side, and notes its variables in order of first appearance."""

    def __init__(self, response: Node | None) -> None:
        self.variables: dict[Node, int] = {response: 1} if response else {}
        self.intercept = True
        self.cautions: list[str] = []
        self._pairs_tried = 0

    def terms(self, node: Node, removing: bool = False) -> Terms:
        if node.kind == "bracket":
            return self.terms(node.parts[0], removing)
        if node.kind == "constant":
            return self._constant(node, removing)
        if node.kind == "unary" and node.head in "+-":
            inner = self.terms(node.parts[0], removing != (node.head == "-"))
            return inner if node.head == "+" else {}
        if node.kind == "chain" and node.tags[0] in _OPERATORS:
            return self._chain(node, removing)
        if node.kind in ("chain", "unary") and "~" in (node.head, *node.tags):
            raise node.error("a formula has only one '~'.")
        if has_bar(node):
            node = as_condition(node)
        if len(self.variables) > limits.TERMS + 1:
            raise node.error(_TOO_MANY)
        return {self.variables.setdefault(node, 1 << len(self.variables)): None}

    def _constant(self, node: Node, removing: bool) -> Terms:
        if isinstance(node.value, str):
            raise node.error("text in quotes is not a term. To name a column, put it in `backticks`.")
        if node.value not in (0, 1, None):
            raise node.error(
                "a number other than 0 or 1 is not a term. Put arithmetic inside I(), or a name in `backticks`."
            )
        if node.value is not None:
            self.intercept = bool(node.value) != removing
        return {}

    def _chain(self, node: Node, removing: bool) -> Terms:
        left = self.terms(node.parts[0], removing)
        for operator, part in zip(node.tags, node.parts[1:]):
            if operator not in _OPERATORS:
                raise node.error(f"{operator} is not an operator on terms. Put the expression inside I().")
            if operator == "^":
                left = self._power(node, left, part)
            else:
                left = self._combine(node, operator, left, self.terms(part, removing != (operator == "-")))
            if len(left) > limits.TERMS:
                raise node.error(_TOO_MANY)
        return left

    def _combine(self, node: Node, operator: str, left: Terms, right: Terms) -> Terms:
        if operator == "+":
            left.update(right)
        elif operator == "-":
            for term in right:
                left.pop(term, None)
        elif operator == ":":
            return self._interactions(node, left, right)
        elif operator == "%in%":
            return self._interactions(node, left, [reduce(or_, right, 0)])
        elif left and operator == "*":
            return left | right | self._interactions(node, left, right)
        elif left:
            return left | self._interactions(node, [reduce(or_, left)], right)
        return left

    def _interactions(self, node: Node, left: Iterable[int], right: Terms | list[int]) -> Terms:
        terms: Terms = {}
        for first in left:
            terms.update(dict.fromkeys([first | second for second in right]))
            self._pairs_tried += len(right)
            if len(terms) > limits.TERMS or self._pairs_tried > _MOST_PAIRS:
                raise node.error(_TOO_MANY)
        return terms

    def _power(self, node: Node, base: Terms, exponent: Node) -> Terms:
        power = exponent.value
        if not isinstance(power, float) or not power >= 1 or not power.is_integer():
            raise node.error(
                f"a power of terms must be a whole number from 1 up. For arithmetic, write I({node.text})."
            )
        if len(base) == 1 and power > 1:
            plain = node.parts[0].text
            self.cautions.append(
                f"in a formula, {node.text} is the same as {plain}. For the power, write I({node.text})."
            )
        terms = base
        for _ in range(min(int(power) - 1, len(base))):
            terms = self._interactions(node, base, terms)
        return terms
