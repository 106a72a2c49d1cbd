"""A Pratt parser for R's expressions. A formula is an expression whose top operator is `~`."""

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

_INFIX = {"~": 1, "|": 2, "||": 2, "&": 3, "&&": 3, "+": 6, "-": 6, "*": 7, "/": 7, ":": 9, "^": 11}
_INFIX |= dict.fromkeys(("<", ">", "<=", ">=", "==", "!="), 5)
_PREFIX = {"~": 1, "!": 4, "-": 10, "+": 10}
_COMPARISON, _PERCENT = 5, 8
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
    tree = parser.expression(0)
    if parser.next.kind != "end":
        raise parser.unexpected()
    return tree


def precedence(operator: str) -> int:
    return _INFIX.get(operator, _PERCENT if operator.startswith("%") else 0)


def _number(digits: str, place: Place) -> Node:
    value = float(digits)
    is_rounded = is_long_integer(value) and digits.isdigit() and int(digits) != value
    return Node("constant", number_label(int(digits) if is_rounded else value), value=value, place=place)


class _Parser:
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

    def since(self, first: Token) -> Place:
        return Place(self.source, first.start, max(first.stop, self.tokens[self.position - 1].stop))

    def build(self, first: Token, kind: Kind, head: str, parts: list[Node], tags: list[str]) -> Node:
        node = branch(kind, head, parts, tags, self.since(first))
        if node.depth > limits.NESTING + 1:
            raise node.error(_TOO_DEEP)
        return node

    def operator(self) -> str:
        token = self.next
        return token.word if token.kind == "sign" else _PYTHON_OPERATORS.get(token.word, "") * (token.kind == "name")

    def expression(self, floor: int) -> Node:
        """Parse while operators bind more tightly than `floor`."""
        first = self.next
        self.nesting += 1
        if self.nesting > limits.NESTING + 2:
            raise self.since(first).error(_TOO_DEEP)
        node = self.operand()
        while (level := precedence(self.operator())) > floor:
            parts, operators = [node], []
            while precedence(operator := self.operator()) == level:
                self.take()
                operators.append(operator)
                parts.append(self.expression(level - (operator == "^")))  # ^ groups from the right
            node = self.build(first, "chain", "", parts, operators)
            if level == _COMPARISON and len(operators) > 1:
                raise node.error("comparisons cannot be chained. Write a < x & x < b.")
        self.nesting -= 1
        return node

    def operand(self) -> Node:
        first = self.next
        if self.sees(*_PREFIX):
            self.take()
            return self.build(first, "unary", first.word, [self.expression(_PREFIX[first.word])], [])
        node = self.atom()
        while self.sees("[", "$"):
            node = self.member(first, node) if self.sees("$") else self.index(first, node)
        return node

    def atom(self) -> Node:
        token = self.next
        if token.kind == "end" or (token.kind == "sign" and token.word not in _CLOSING):
            raise self.unexpected()
        place = self.since(self.take())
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
            inner = self.expression(0)
            self.close(token)
            return self.build(token, "call", "I", [inner], [""])
        parts, tags = self.arguments(token)
        if token.word == "(" and tags == [""]:
            return self.build(token, "bracket", "", parts, [])
        if not parts and token.word == "(":
            raise self.since(token).error("these brackets are empty.")
        return self.build(token, "call", "c", parts, tags)  # a Python list or tuple

    def name_or_call(self, token: Token) -> Node:
        head = name_text(token.word)
        if self.sees("::") and self.tokens[self.position + 1].kind == "name":
            head += self.take().word + self.take().word
            if not self.sees("("):
                raise self.since(token).error("only a function can be named with '::'.")
        if not self.sees("("):
            return name(token.word, self.since(token))
        parts, tags = self.arguments(self.take())
        if head == "Q" and tags == [""] and isinstance(parts[0].value, str) and parts[0].value:
            return name(parts[0].value, self.since(token))
        return self.build(token, "call", head, parts, tags)

    def member(self, first: Token, owner: Node) -> Node:
        """`frame$column` is one name."""
        self.take()
        if owner.kind != "name" or self.next.kind not in ("name", "backtick"):
            raise self.since(first).error("'$' must stand between a frame's name and a column's.")
        word = self.take().word
        return Node("name", f"{owner.text}${name_text(word)}", f"{owner.head}${word}", place=self.since(first))

    def index(self, first: Token, owner: Node) -> Node:
        opening = self.take()
        if double := self.sees("["):
            self.take()
        parts, tags = self.arguments(opening, gaps=True)
        if double:
            self.close(opening)
        if owner.kind == "name" and tags == [""] and isinstance(parts[0].value, str):  # frame["column"] is one name
            node = self.build(first, "index", "", [owner, *parts], ["", *tags])
            return replace(node, kind="name", head=f"{owner.head}${parts[0].value}", parts=(), tags=())
        return self.build(first, "index", DOUBLE_INDEX if double else "", [owner, *parts], ["", *tags])

    def arguments(self, opening: Token, gaps: bool = False) -> tuple[list[Node], list[str]]:
        parts: list[Node] = []
        tags: list[str] = []
        while not self.sees(")", "]") or (gaps and parts):
            is_word = self.next.kind in ("name", "backtick", "string")
            named = is_word and self.tokens[self.position + 1][:2] == ("sign", "=")
            tags.append(self.take().word if named else "")
            self.position += named
            parts.append(Node("empty", "") if gaps and self.sees(",", "]") else self.expression(0))
            if not self.sees(","):
                break
            self.take()
        self.close(opening)
        return parts, tags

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
