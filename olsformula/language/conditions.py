"""Tell a random effect such as (1 | g) from a condition such as (a > 1 | b > 2). R's `lm` reads both as logic."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from olsformula.errors import FormulaError
from olsformula.language.parts import refusal
from olsformula.language.tree import Node, is_chain_of
from olsformula.language.values import Value, is_logical

# The head of a chain of `|` that stands as a term, whose sides must prove to be conditions.
BAR_TERM = "(|)"
_TERM_OPERATORS = {"+", "-", "*", "/", ":", "^"}


def has_bar(node: Node) -> bool:
    return is_chain_of(node, "|", "||")


def may_be_random_effect(node: Node) -> bool:
    """Whether it has one bar, which is not followed by a comparison or other logic."""
    return has_bar(node) and len(node.parts) == 2 and not _reads_as_logic(node.parts[1])


def as_condition(term: Node) -> Node:
    """Refuse what the text shows to be a random effect, and mark the rest for a check of its values."""
    if any(map(_reads_as_terms, term.parts)):
        raise _refusal(term)
    return replace(term, head=BAR_TERM)


def check_condition(term: Node, sides: Sequence[Value | None]) -> None:
    """Refuse a bracketed bar whose sides turn out not to be true or false, as in (x | firm)."""
    if not all(map(_is_true_or_false, sides)):
        raise _refusal(term)


def _reads_as_logic(side: Node) -> bool:
    if side.kind == "bracket":
        return _reads_as_logic(side.parts[0])
    if side.kind == "unary":
        return side.head == "!"
    return side.kind == "chain" and side.tags[0] not in _TERM_OPERATORS


def _reads_as_terms(side: Node) -> bool:
    """Whether it is a number or is joined by the operators of terms, as 1 and 0 + x are."""
    if side.kind == "bracket":
        return _reads_as_terms(side.parts[0])
    if side.kind == "constant":
        return isinstance(side.value, float)
    if side.kind == "unary":
        return side.head in _TERM_OPERATORS
    return side.kind == "chain" and side.tags[0] in _TERM_OPERATORS


def _is_true_or_false(side: Value | None) -> bool:
    if isinstance(side, np.ndarray):
        return bool(((side == 0) | (side == 1) | np.isnan(side)).all())
    return is_logical(side)


def _refusal(term: Node) -> FormulaError:
    hint = f"If you mean a logical 'or', write I({term.text})."
    return refusal("random_effects", term, shown=f"({term.text})", hint=hint)
