"""The algebra of terms: from the right side of a formula to R's terms in R's order.

A term is a set of variables, and a side of a formula is an ordered set of terms. For two sides A and B:

    A + B     the terms of both
    A - B     those of A that are not in B
    A:B       the union of each term of A with each term of B
    A * B     A + B + A:B
    A %in% B  each term of A, joined with all the variables of B
    A/B       A + B %in% A
    A^n       A:A:...:A, n times

The terms are then sorted by their number of variables. While a side is expanded, each variable is one bit of an
integer and a term is a mask of such bits, so that the union of two terms is `a | b`.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_

from olsformula import limits
from olsformula.language.conditions import as_condition, has_bar, may_be_random_effect
from olsformula.language.parts import Part, refusal
from olsformula.language.tree import Node, bracketed, by_text, chain

Term = tuple[str, ...]  # the texts of its variables, in the formula's order
Masks = dict[int, None]  # an ordered set of terms
_RESPONSE_MASK = 1  # the response is the first variable
_OPERATORS = {"+", "-", "*", "/", ":", "^", "%in%"}
_MOST_PAIRS = 200 * limits.TERMS  # bounds the time of products in which most pairs give the same terms
_TOO_MANY = (
    f"the formula has more than {limits.TERMS:,} terms, which is the limit. Use fewer variables or a lower power."
)


@dataclass(frozen=True, eq=False)
class TermList:
    """One side of a formula, expanded. `variables` also holds those of removed terms: they still cost rows."""

    variables: dict[str, Node]
    terms: tuple[Term, ...]
    intercept: bool
    offsets: tuple[Node, ...]
    random_terms: tuple[Node, ...]  # such as 1 | g
    error_terms: tuple[Node, ...]  # such as Error(block)
    cautions: tuple[str, ...]


def expand(side: Node, response: Node | None = None, accepts: Collection[Part] = ()) -> TermList:
    """The terms of one side. Random effects and Error() are set apart if they are accepted, and else refused."""
    expansion = _Expansion(response, accepts)
    masks = expansion.terms(side)
    bits, cautions = expansion.bits, expansion.cautions
    nodes = list(bits)
    if response and _RESPONSE_MASK in masks:
        del masks[_RESPONSE_MASK]
        cautions.append(f"the response {response.text} also stands on the right side, where it is dropped.")

    for node in expansion.set_apart:
        if any(mask & bits[node] and mask != bits[node] for mask in masks):
            raise node.error(f"{bracketed(node).text} cannot be part of an interaction. Add it with '+'.")
    remaining_apart = [node for node in expansion.set_apart if bits[node] in masks]
    offsets = [node for node in nodes if _is_call_of(node, "offset")]
    not_variables = {*offsets, *expansion.set_apart}
    not_variables_mask = sum(bits[node] for node in not_variables)

    kept = sorted((mask for mask in masks if not mask & not_variables_mask), key=int.bit_count)
    if response and not any(mask & _RESPONSE_MASK for mask in kept):
        not_variables.add(response)
    return TermList(
        variables=by_text(node for node in nodes if node not in not_variables),
        terms=tuple(tuple(nodes[position].text for position in _set_bits(mask)) for mask in kept),
        intercept=expansion.intercept,
        offsets=tuple(offsets),
        random_terms=tuple(node for node in remaining_apart if has_bar(node)),
        error_terms=tuple(node for node in remaining_apart if is_error_term(node)),
        cautions=tuple(cautions),
    )


def term_tree(term: Term, variables: Mapping[str, Node]) -> Node:
    return chain(":", [bracketed(variables[variable]) for variable in term])


def without(terms: Sequence[Term], others: Iterable[Term]) -> tuple[Term, ...]:
    """The terms that are not among the others. a:b is the same term as b:a."""
    unwanted = set(map(frozenset, others))
    return tuple(term for term in terms if frozenset(term) not in unwanted)


def is_error_term(node: Node) -> bool:
    return _is_call_of(node, "Error")


def _is_call_of(node: Node, function: str) -> bool:
    return node.kind == "call" and node.head == function


def _set_bits(mask: int) -> Iterator[int]:
    """The positions of the bits that are 1, lowest first."""
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


class _Expansion:
    """Expands one side, and gives each variable a bit in order of first appearance."""

    def __init__(self, response: Node | None, accepts: Collection[Part]) -> None:
        self.bits: dict[Node, int] = {response: _RESPONSE_MASK} if response else {}
        self.set_apart: dict[Node, None] = {}  # the random effects and calls of Error(), in order
        self.intercept = True
        self.cautions: list[str] = []
        self._accepts = accepts
        self._pairs_tried = 0

    def terms(self, node: Node, *, removing: bool = False) -> Masks:
        """`removing` says that the node is subtracted, which turns a 1 into "no intercept"."""
        if node.kind == "bracket":
            return self.terms(node.parts[0], removing=removing)
        if node.kind == "constant":
            return self._constant(node, removing=removing)
        if node.kind == "unary" and node.head == "+":
            return self.terms(node.parts[0], removing=removing)
        if node.kind == "unary" and node.head == "-":
            self.terms(node.parts[0], removing=not removing)  # for its variables, and its effect on the intercept
            return {}
        if node.kind == "chain" and node.tags[0] in _OPERATORS:
            return self._chain(node, removing=removing)
        if node.kind in ("chain", "unary") and "~" in (node.head, *node.tags):
            raise node.error("a formula has only one '~'.")
        return {self._bit_of(node): None}

    def _bit_of(self, node: Node) -> int:
        if is_error_term(node):
            if "strata" not in self._accepts:
                raise refusal("strata", node, shown=node.text)
            self.set_apart[node] = None
        elif "random_effects" in self._accepts and may_be_random_effect(node):
            self.set_apart[node] = None
        elif has_bar(node):
            node = as_condition(node)
        if len(self.bits) > limits.TERMS + 1:
            raise node.error(_TOO_MANY)
        return self.bits.setdefault(node, 1 << len(self.bits))

    def _constant(self, node: Node, *, removing: bool) -> Masks:
        if isinstance(node.value, str):
            raise node.error("text in quotes is not a term. To name a column, put it in `backticks`.")
        if node.value not in (0, 1, None):
            raise node.error(
                "a number other than 0 or 1 is not a term. Put arithmetic inside I(), or a name in `backticks`."
            )
        if node.value is not None:
            self.intercept = bool(node.value) != removing
        return {}

    def _chain(self, node: Node, *, removing: bool) -> Masks:
        left = self.terms(node.parts[0], removing=removing)
        for operator, part in zip(node.tags, node.parts[1:]):
            if operator not in _OPERATORS:
                raise node.error(f"{operator} is not an operator on terms. Put the expression inside I().")
            if operator == "^":
                left = self._power(node, left, part)
            elif operator == "-":
                left = self._combine(node, operator, left, self.terms(part, removing=not removing))
            else:
                left = self._combine(node, operator, left, self.terms(part, removing=removing))
            if len(left) > limits.TERMS:
                raise node.error(_TOO_MANY)
        return left

    def _combine(self, node: Node, operator: str, left: Masks, right: Masks) -> Masks:
        """`left` is used up: a sum grows in place, so that a long one takes linear time.

        As in R, a product or a nesting with no term on its left, such as 1 * x, has no terms.
        """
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
        elif left and operator == "/":
            return left | self._interactions(node, [reduce(or_, left)], right)
        return left

    def _interactions(self, node: Node, left: Iterable[int], right: Masks | list[int]) -> Masks:
        terms: Masks = {}
        for first in left:
            terms.update(dict.fromkeys([first | second for second in right]))
            self._pairs_tried += len(right)
            if len(terms) > limits.TERMS or self._pairs_tried > _MOST_PAIRS:
                raise node.error(_TOO_MANY)
        return terms

    def _power(self, node: Node, base: Masks, exponent: Node) -> Masks:
        power = exponent.value
        if not isinstance(power, float) or not power.is_integer() or power < 1:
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
