"""A model formula: its response, terms, intercept and offsets, and how `update` changes them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, TypeAlias

from olsformula.errors import FormulaError
from olsformula.language.parser import parse, precedence
from olsformula.language.terms import Expansion
from olsformula.language.tree import Node, branch, name, name_text

if TYPE_CHECKING:
    import formulaic

FormulaLike: TypeAlias = "str | formulaic.Formula"
Term = tuple[str, ...]  # the texts of its variables, in the formula's order
_ONE = Node("constant", "1", value=1.0)


@dataclass(frozen=True, eq=False)
class Formula:
    """`variables` holds all that the right side names, also those of removed terms: they still cost rows."""

    response: Node
    right: Node
    variables: dict[str, Node]
    terms: tuple[Term, ...]
    intercept: bool
    offsets: tuple[Node, ...]
    cautions: tuple[str, ...]

    @cached_property
    def tree(self) -> Node:
        return branch("chain", "", [self.response, self.right], ["~"])

    @cached_property
    def names(self) -> list[str]:
        """The names and functions that the formula mentions."""
        return list(dict.fromkeys(node.head for node in self.tree.walk() if node.kind in ("name", "call")))

    @cached_property
    def used(self) -> frozenset[str]:
        """The variables of the terms that remain."""
        return frozenset(variable for term in self.terms for variable in term)

    def updated(self, change: object) -> Formula:
        """Apply a formula in which `.` stands for this one's side, and simplify it as R does."""
        tree = parse(formula_text(change))
        response, right = sides(tree) if _has_tilde(tree) else (None, tree)
        response = _substitute(response, self.response, bare=True) if response else self.response
        expanded = _expand(response, _substitute(right, self.right, bare=True))
        return expanded.with_terms(expanded.terms, expanded.cautions)

    def with_terms(self, terms: Iterable[Term], cautions: tuple[str, ...] = ()) -> Formula:
        """The formula that lists these terms, made of this one's variables."""
        parts = [self.term_tree(term) for term in sorted(terms, key=len)] + list(self.offsets) or [_ONE]
        operators = ["+"] * (len(parts) - 1)
        if not self.intercept:
            parts, operators = [*parts, _ONE], [*operators, "-"]
        right = branch("chain", "", parts, operators) if operators else parts[0]
        return _expand(self.response, right, cautions)

    def with_response(self, response: Node) -> Formula:
        return _expand(response, self.right)

    def term_tree(self, term: Term) -> Node:
        nodes = [self.variables[variable] for variable in term]
        nodes = [_bracketed(node) if node.kind in ("chain", "unary") else node for node in nodes]
        return branch("chain", "", nodes, [":"] * (len(nodes) - 1)) if len(nodes) > 1 else nodes[0]


def read_formula(formula: object, columns: Iterable[str]) -> Formula:
    """Parse and expand a formula, in which `.` stands for the columns that are not in the response."""
    text = formula_text(formula)
    return _read(text, tuple(columns) if "." in text and _has_dot(text) else ())


def formula_text(formula: object) -> str:
    """The text of a formula that is given as text or as a `formulaic.Formula`."""
    text = text_if_formula(formula)
    if not isinstance(text, str):
        raise FormulaError(f'the formula comes first and is text such as "y ~ x", not a {type(text).__name__}')
    return text


def text_if_formula(given: Any) -> Any:
    """A `formulaic.Formula` as text, and anything else as it is."""
    # Asking for the type's module spares all other arguments the slow import of formulaic.
    if type(given).__module__ != "formulaic.formula":
        return given
    if not hasattr(given, "rhs"):
        return f"~ {_right_text(given)}"
    responses = [_term_text(term) for term in _terms_of(given.lhs)] if hasattr(given, "lhs") else []
    response = f"cbind({', '.join(responses)})" if len(responses) > 1 else "".join(responses)
    return f"{response} ~ {_right_text(given.rhs)}".lstrip()


def _terms_of(side: Any) -> list[Any]:
    from formulaic.formula import SimpleFormula

    if not isinstance(side, SimpleFormula):
        raise FormulaError("this formulaic.Formula has several parts. Give one response and one list of terms")
    return list(side)


def _right_text(side: Any) -> str:
    terms = [_term_text(term) for term in _terms_of(side)]
    if "1" not in terms:
        return " + ".join(["0", *terms])
    return " + ".join(term for term in terms if term != "1") or "1"


def _term_text(term: Any) -> str:
    return ":".join(_factor_text(factor) for factor in term.factors)


def _factor_text(factor: Any) -> str:
    """formulaic prints a name without its backticks, and arithmetic without its braces."""
    text: str = factor.expr
    if factor.eval_method.value == "lookup":
        return name_text(text)
    if factor.eval_method.value == "python" and parse(text).kind not in ("call", "name"):
        return f"I({text})"
    return text


@lru_cache(maxsize=256)
def _has_dot(text: str) -> bool:
    return "." in parse(text).names()


@lru_cache(maxsize=256)
def _read(text: str, columns: tuple[str, ...]) -> Formula:
    tree = parse(text)
    response, right = sides(tree)
    if response is None:
        raise tree.error("the formula needs a response before '~', as in y ~ x.")
    if _has_dot(text):
        if not columns:
            raise tree.error("'.' stands for the other columns of the data, but no data were given.")
        in_response = set(response.names())
        others = [name(column) for column in columns if column not in in_response] or [_ONE]
        everything = branch("chain", "", others, ["+"] * (len(others) - 1)) if len(others) > 1 else others[0]
        right = _substitute(right, everything, bare=True, in_calls=False)
    return _expand(response, right)


def sides(tree: Node) -> tuple[Node | None, Node]:
    """The response, if there is one, and the right side."""
    if not _has_tilde(tree):
        raise tree.error("a formula needs '~' between the response and the terms, as in y ~ x.")
    if len(tree.parts) > 2:
        raise tree.error("a formula has only one '~'.")
    return (tree.parts[0] if len(tree.parts) == 2 else None), tree.parts[-1]


def term_label(term: Sequence[str]) -> str:
    return ":".join(term)


def _has_tilde(tree: Node) -> bool:
    return (tree.kind == "unary" and tree.head == "~") or (tree.kind == "chain" and tree.tags[0] == "~")


def _bracketed(node: Node) -> Node:
    return branch("bracket", "", [node])


def _substitute(node: Node, meaning: Node, bare: bool, in_calls: bool = True) -> Node:
    """Put `meaning` for each dot, in brackets where operators around it would split it."""
    if node.kind == "name" and node.head == ".":
        return meaning if bare or meaning.kind not in ("chain", "unary") else _bracketed(meaning)
    if not node.parts or (node.kind == "call" and not in_calls):
        return node
    enclosed = node.kind in ("call", "bracket")
    parts = [_substitute(part, meaning, enclosed, in_calls) for part in node.parts]
    return branch(node.kind, node.head, parts, node.tags, node.place)


def _expand(response: Node, right: Node, cautions: tuple[str, ...] = ()) -> Formula:
    if right.kind == "chain" and precedence(right.tags[0]) == precedence("|"):
        raise right.error("'|' does not group terms here. Add the factor with '+', or put logic inside I().")
    expansion = Expansion(response)
    masks = expansion.terms(right)
    nodes = list(expansion.variables)
    offsets = {node: bit for node, bit in expansion.variables.items() if node.kind == "call" and node.head == "offset"}
    offset_bits = sum(offsets.values())
    if 1 in masks:
        expansion.cautions.append(f"the response {response.text} also stands on the right side, where it is dropped.")
    kept = sorted((mask for mask in masks if mask != 1 and not mask & offset_bits), key=int.bit_count)
    terms = tuple(tuple(nodes[position].text for position in _set_bits(mask)) for mask in kept)
    in_terms = nodes if any(mask & 1 for mask in kept) else nodes[1:]
    variables = {node.text: node for node in in_terms if node not in offsets}
    cautions += tuple(expansion.cautions)
    return Formula(response, right, variables, terms, expansion.intercept, tuple(offsets), cautions)


def _set_bits(mask: int) -> Iterable[int]:
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest
