"""A Pratt parser for R's expressions. A formula is an expression whose top operator is `~`.

Each operator has a precedence, as in R's `?Syntax`. To read an expression, read one operand, and then take operators
for as long as they bind more tightly than the operator to the left of the expression. In a + b * c the right side
of `+` thus takes `* c` along, while in a * b + c the right side of `*` stops at the `+`.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from olsformula import limits
from olsformula.errors import FormulaError
from olsformula.language.numerals import number_label
from olsformula.language.tokens import Token, tokenize
from olsformula.language.tree import (
    CONSTANT_WORDS,
    DOUBLE_INDEX,
    Kind,
    Node,
    Place,
    branch,
    is_long_integer,
    name,
    name_text,
    quoted,
)

_TILDE, _OR, _AND, _NOT, _COMPARISON, _SUM, _PRODUCT, _PERCENT, _COLON, _SIGN, _POWER = range(1, 12)
_NOT_AN_OPERATOR = 0
_INFIX = {
    "~": _TILDE,
    **dict.fromkeys(("|", "||"), _OR),
    **dict.fromkeys(("&", "&&"), _AND),
    **dict.fromkeys(("<", ">", "<=", ">=", "==", "!="), _COMPARISON),
    **dict.fromkeys(("+", "-"), _SUM),
    **dict.fromkeys(("*", "/"), _PRODUCT),
    ":": _COLON,
    "^": _POWER,
}
_PREFIX = {"~": _TILDE, "!": _NOT, "-": _SIGN, "+": _SIGN}
_PYTHON_OPERATORS = {"and": "&", "or": "|", "in": "%in%"}
_CLOSING = {"(": ")", "[": "]", "{": "}"}
_TOO_DEEP = f"the formula has more than {limits.NESTING} levels of nesting, which is the limit."


@lru_cache(maxsize=256)
def parse(source: str) -> Node:
    """The tree of one expression."""
    if len(source) > limits.FORMULA_LENGTH:
        raise FormulaError(
            f"the formula is too long: the limits are {limits.FORMULA_LENGTH:,} characters and {limits.TERMS:,} terms"
        )
    parser = _Parser(source)
    tree = parser.expression()
    if parser.next.kind != "end":
        raise parser.unexpected()
    return tree


def precedence(operator: str) -> int:
    if operator.startswith("%"):
        return _PERCENT
    return _INFIX.get(operator, _NOT_AN_OPERATOR)


def _number(digits: str, place: Place) -> Node:
    """A constant whose text keeps all the digits of an id that a float would round."""
    value = float(digits)
    is_rounded = is_long_integer(value) and digits.isdigit() and int(digits) != value
    return Node("constant", number_label(int(digits) if is_rounded else value), value=value, place=place)


class _Parser:
    """A cursor over the tokens. A method that returns a node moves the cursor past that node."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.tokens = tokenize(source)
        self.position = 0
        self.nesting = 0

    @property
    def next(self) -> Token:
        return self.tokens[self.position]

    def take(self) -> Token:
        self.position += 1
        return self.tokens[self.position - 1]

    def sees(self, *signs: str) -> bool:
        return self.next.kind == "sign" and self.next.word in signs

    def place_since(self, first: Token) -> Place:
        """The stretch of text from `first` to the last token that was taken."""
        return Place(self.source, first.start, max(first.stop, self.tokens[self.position - 1].stop))

    def build(self, first: Token, kind: Kind, parts: list[Node], *, head: str = "", tags: Sequence[str] = ()) -> Node:
        node = branch(kind, head, parts, tags=tags, place=self.place_since(first))
        if node.depth > limits.NESTING + 1:  # the tilde is no level of nesting
            raise node.error(_TOO_DEEP)
        return node

    def next_operator(self) -> str:
        """The next token as R spells the operator, or "" if it cannot be one."""
        token = self.next
        if token.kind == "sign":
            return token.word
        if token.kind == "name":
            return _PYTHON_OPERATORS.get(token.word, "")
        return ""

    def expression(self, floor: int = _NOT_AN_OPERATOR) -> Node:
        """Parse while operators bind more tightly than `floor`."""
        first = self.next
        self.nesting += 1
        if self.nesting > limits.NESTING + 2:  # the whole formula and its side are no levels of nesting
            raise self.place_since(first).error(_TOO_DEEP)
        node = self.operand()
        while (level := precedence(self.next_operator())) > floor:
            parts, operators = [node], []
            while precedence(operator := self.next_operator()) == level:
                self.take()
                operators.append(operator)
                # ^ groups from the right, so its right side may take another ^ along.
                parts.append(self.expression(floor=level - 1 if operator == "^" else level))
            node = self.build(first, "chain", parts, tags=operators)
            if level == _COMPARISON and len(operators) > 1:
                raise node.error("comparisons cannot be chained. Write a < x & x < b.")
        self.nesting -= 1
        return node

    def operand(self) -> Node:
        """An atom, with any sign before it and any index after it."""
        first = self.next
        if self.sees(*_PREFIX):
            self.take()
            operand = self.expression(floor=_PREFIX[first.word])
            return self.build(first, "unary", [operand], head=first.word)
        node = self.atom()
        while self.sees("[", "$"):
            node = self.member(first, node) if self.sees("$") else self.index(first, node)
        return node

    def atom(self) -> Node:
        """A constant, a name, a call, or an expression in brackets."""
        token = self.next
        if token.kind == "end" or (token.kind == "sign" and token.word not in _CLOSING):
            raise self.unexpected()
        place = self.place_since(self.take())
        if token.kind == "number":
            return _number(token.word.rstrip("L"), place)
        if token.kind == "string":
            return Node("constant", quoted(token.word, '"'), value=token.word, place=place)
        if token.kind == "name" and token.word in CONSTANT_WORDS:
            constant, text = CONSTANT_WORDS[token.word]
            return Node("constant", text, value=constant, place=place)
        if token.kind != "sign":
            return self.name_or_call(token)
        if token.word == "{":  # formulaic's spelling of I()
            inner = self.expression()
            self.close(token)
            return self.build(token, "call", [inner], head="I", tags=[""])
        parts, tags = self.arguments(token)
        if token.word == "(" and tags == [""]:
            return self.build(token, "bracket", parts)
        if not parts and token.word == "(":
            raise self.place_since(token).error("these brackets are empty.")
        return self.build(token, "call", parts, head="c", tags=tags)  # a Python list or tuple

    def name_or_call(self, token: Token) -> Node:
        head = name_text(token.word)
        if self.sees("::") and self.tokens[self.position + 1].kind == "name":
            head += self.take().word + self.take().word
            if not self.sees("("):
                raise self.place_since(token).error("only a function can be named with '::'.")
        if not self.sees("("):
            return name(token.word, self.place_since(token))
        parts, tags = self.arguments(self.take())
        if head == "Q" and tags == [""] and isinstance(parts[0].value, str) and parts[0].value:  # patsy's Q("a b")
            return name(parts[0].value, self.place_since(token))
        if head in ("i", "fixest::i") and len(parts) > 1 and tags[1] in ("", "var"):
            parts = [parts[0], _without_factor_mark(parts[1]), *parts[2:]]
        return self.build(token, "call", parts, head=head, tags=tags)

    def member(self, first: Token, owner: Node) -> Node:
        """`frame$column` is one name."""
        self.take()
        if owner.kind != "name" or self.next.kind not in ("name", "backtick"):
            raise self.place_since(first).error("'$' must stand between a frame's name and a column's.")
        word = self.take().word
        return Node("name", f"{owner.text}${name_text(word)}", f"{owner.head}${word}", place=self.place_since(first))

    def index(self, first: Token, owner: Node) -> Node:
        opening = self.take()
        is_double = self.sees("[")
        if is_double:
            self.take()
        parts, tags = self.arguments(opening, allow_empty=True)
        if is_double:
            self.close(opening)
        if owner.kind == "name" and tags == [""] and isinstance(parts[0].value, str):  # frame["column"] is one name
            node = self.build(first, "index", [owner, *parts], tags=["", *tags])
            return replace(node, kind="name", head=f"{owner.head}${parts[0].value}", parts=(), tags=())
        return self.build(first, "index", [owner, *parts], head=DOUBLE_INDEX if is_double else "", tags=["", *tags])

    def arguments(self, opening: Token, *, allow_empty: bool = False) -> tuple[list[Node], list[str]]:
        """The arguments up to the closing bracket, and their names. An index may leave one empty, as in m[, 1]."""
        parts: list[Node] = []
        tags: list[str] = []
        while not self.sees(")", "]") or (allow_empty and parts):
            tags.append(self.take_argument_name())
            if allow_empty and self.sees(",", "]"):
                parts.append(Node("empty", ""))
            else:
                parts.append(self.expression())
            if not self.sees(","):
                break
            self.take()
        self.close(opening)
        return parts, tags

    def take_argument_name(self) -> str:
        """The df of `df = 3`, or "" if the next argument has no name."""
        if self.next.kind not in ("name", "backtick", "string"):
            return ""
        following = self.tokens[self.position + 1]
        if following.kind != "sign" or following.word != "=":
            return ""
        word = self.take().word
        self.take()
        return word

    def close(self, opening: Token) -> None:
        if self.next.kind == "end":
            raise Place(self.source, opening.start, opening.stop).error("this bracket is never closed.")
        if not self.sees(_CLOSING[opening.word]):
            raise self.unexpected()
        self.take()

    def unexpected(self) -> FormulaError:
        token = self.next
        if token.kind == "end":
            message = "the formula ends too early." if self.position else "the formula is empty."
        elif token.kind != "sign" or token.word in ("(", "{"):
            message = f"an operator is missing before {token.word!r}. A name with spaces needs `backticks`."
        elif token.word == "=":
            message = "'=' cannot stand here. Write '~' after the response, and '==' to compare."
        else:
            message = f"{token.word!r} cannot stand here."
        return Place(self.source, token.start, token.stop).error(message)


def _without_factor_mark(node: Node) -> Node:
    """In i(f, i.g), i.g is the column g, read as a factor. The mark stays in the text."""
    if node.kind == "name" and node.head.startswith("i."):
        return Node("name", node.text, node.head.removeprefix("i."), place=node.place)
    return node
