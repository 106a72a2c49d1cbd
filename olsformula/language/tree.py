"""The tree of an R expression. Each node carries its own text, as R would deparse it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal, NamedTuple

from olsformula.errors import FormulaError

Kind = Literal["constant", "name", "call", "chain", "unary", "bracket", "index", "empty"]
Constant = float | str | bool | None

# Anything beyond ASCII is a letter, apart from the spaces, quotes and signs that come with pasted text.
_LETTER = r"[A-Za-z_]|[^\x00-\x7f\s\u2018\u2019\u201c\u201d\u2212\u2013\u223c\u02dc\u02c6\u200b\ufeff]"
NAME_PATTERN = rf"(?:{_LETTER}|\.(?![0-9]))(?:{_LETTER}|[0-9.])*"
CONSTANT_WORDS: dict[str, tuple[Constant, str]] = {
    "TRUE": (True, "TRUE"),
    "FALSE": (False, "FALSE"),
    "True": (True, "TRUE"),
    "False": (False, "FALSE"),
    "NULL": (None, "NULL"),
    "None": (None, "NULL"),
    "NA": (float("nan"), "NA"),
    "NaN": (float("nan"), "NaN"),
    "Inf": (float("inf"), "Inf"),
}
DOUBLE_INDEX = "[["  # the head of an index such as g[[t]]
_PLAIN_NAME = re.compile(NAME_PATTERN)
_TIGHT_OPERATORS = {"/", "^", ":", "%%", "%/%"}  # R writes them without spaces
_MAY_BREAK = ""  # marks where a line may end, and adds nothing to the text
_SHOWN_BEFORE, _SHOWN_FROM = 50, 70  # the characters that an error quotes around the start of its place
_ESCAPES = {ord("\\"): "\\\\", ord("\n"): "\\n", ord("\t"): "\\t", ord("\r"): "\\r"}


class Place(NamedTuple):
    """Where in the user's text a node stands."""

    source: str
    start: int
    stop: int

    def error(self, message: str) -> FormulaError:
        """An error that underlines this place."""
        first = max(0, self.start - _SHOWN_BEFORE)
        shown = re.sub(r"\s", " ", self.source[first : self.start + _SHOWN_FROM])
        marks = "^" * max(1, min(self.stop - self.start, _SHOWN_FROM))
        return FormulaError(f"{message}\n    {shown}\n    {' ' * (self.start - first)}{marks}")


@dataclass(frozen=True, slots=True)
class Node:
    """One expression.

    kind      example      head  parts    tags
    constant  2
    name      x            x
    call      f(x, k = 2)  f     x, 2     "", k
    chain     a + b - c          a, b, c  +, -
    unary     -x           -     x
    bracket   (x)                x
    index     x[1]               x, 1     "", ""

    A run of operators of one precedence is one flat chain, so that long sums need no recursion.
    """

    kind: Kind
    text: str
    head: str = ""
    parts: tuple[Node, ...] = ()
    tags: tuple[str, ...] = ()
    value: Constant = field(default=None, compare=False)
    place: Place | None = field(default=None, compare=False, repr=False)
    depth: int = field(default=0, compare=False, repr=False)

    def __hash__(self) -> int:
        return hash(self.text)

    def error(self, message: str) -> FormulaError:
        return self.place.error(message) if self.place else FormulaError(message)

    @property
    def bare_head(self) -> str:
        """A call's function without its package: the ns of splines::ns(x)."""
        return self.head.rpartition("::")[2]

    def walk(self) -> Iterator[Node]:
        """This node and all below it, left to right."""
        waiting = [self]
        while waiting:
            node = waiting.pop()
            yield node
            waiting.extend(reversed(node.parts))

    def names(self) -> list[str]:
        """The variables that it mentions, each once."""
        return list(dict.fromkeys(node.head for node in self.walk() if node.kind == "name"))


ZERO = Node("constant", "0", value=0.0)
ONE = Node("constant", "1", value=1.0)


def is_long_integer(number: float) -> bool:
    """Whether it may be a 64-bit id, whose last digits a float would lose."""
    return 2**53 <= number < 2**64


def quoted(text: str, quote: str) -> str:
    return quote + text.translate(_ESCAPES).replace(quote, "\\" + quote) + quote


@lru_cache(maxsize=1024)
def name_text(word: str) -> str:
    """A name as it must be written in a formula."""
    return word if _PLAIN_NAME.fullmatch(word) and word not in CONSTANT_WORDS else quoted(word, "`")


def name(word: str, place: Place | None = None) -> Node:
    return Node("name", name_text(word), word, place=place)


def branch(kind: Kind, head: str, parts: Sequence[Node], tags: Sequence[str] = (), place: Place | None = None) -> Node:
    """A node with parts, whose text is written from theirs."""
    text = "".join(piece if isinstance(piece, str) else piece.text for piece in _pieces(kind, head, parts, tags))
    depth = 1 + max((part.depth for part in parts), default=0)
    return Node(kind, text, head, tuple(parts), tuple(tags), place=place, depth=depth)


def chain(operator: str, parts: Sequence[Node]) -> Node:
    """The parts with the operator between them. One part stands for itself."""
    if len(parts) == 1:
        return parts[0]
    return branch("chain", "", parts, tags=[operator] * (len(parts) - 1))


def unary(operator: str, operand: Node) -> Node:
    return branch("unary", operator, [operand])


def bracketed(node: Node) -> Node:
    """The node in brackets, if an operator beside it could split it."""
    return branch("bracket", "", [node]) if node.kind in ("chain", "unary") else node


def is_chain_of(node: Node, *operators: str) -> bool:
    return node.kind == "chain" and all(operator in operators for operator in node.tags)


def by_text(nodes: Iterable[Node]) -> dict[str, Node]:
    return {node.text: node for node in nodes}


def _pieces(kind: Kind, head: str, parts: Sequence[Node], tags: Sequence[str]) -> Iterator[str | Node]:
    """What a node's text is made of, with the places where R may break the line."""
    if kind == "chain":
        yield parts[0]
        for operator, part in zip(tags, parts[1:]):
            if operator in _TIGHT_OPERATORS:
                yield operator
            elif operator == "~":
                yield " ~ "
            else:
                yield from (f" {operator} ", _MAY_BREAK)
            yield part
    elif kind == "unary":
        yield from (head, parts[0])
    elif kind == "bracket":
        yield from ("(", parts[0], ")")
    elif kind == "index":
        opening, closing = ("[[", "]]") if head == DOUBLE_INDEX else ("[", "]")
        yield from (parts[0], opening, *_argument_pieces(parts[1:], tags[1:]), closing)
    else:
        yield from (head + "(", *_argument_pieces(parts, tags), ")")


def _argument_pieces(arguments: Sequence[Node], tags: Sequence[str]) -> Iterator[str | Node]:
    for position, argument in enumerate(arguments):
        if position > 0:
            yield from (", ", _MAY_BREAK)
        if tags[position]:
            yield name_text(tags[position]) + " = "
        yield argument


def wrapped(node: Node, width: int = 60) -> list[str]:
    """The text in lines as R deparses it: a line ends at the first chance after `width` bytes."""
    if len(node.text.encode()) <= width:
        return [node.text]
    lines = [""]

    def write(node: Node, level: int) -> None:
        """A break indents the rest of the arguments, or the operand that follows it, by one more level."""
        inner_level = level
        for piece in _pieces(node.kind, node.head, node.parts, node.tags) if node.parts else [node.text]:
            if isinstance(piece, Node):
                write(piece, inner_level)
            elif piece != _MAY_BREAK:
                lines[-1] += piece
                if node.kind == "chain":
                    inner_level = level
            elif len(lines[-1].encode()) > width:
                inner_level = level + 1
                lines.append(_indent(inner_level))

    write(node, 0)
    return lines


def _indent(level: int) -> str:
    """Four spaces for each of the first four levels, and two for each further one."""
    return " " * (2 * level + 2 * min(level, 4))
