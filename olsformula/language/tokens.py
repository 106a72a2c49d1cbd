"""Split text into the tokens of R's expressions."""

import re
from typing import NamedTuple

from olsformula.language.tree import NAME_PATTERN, Place

_TOKEN = re.compile(
    rf"""(?P<space>[\s\u200b\ufeff]+|\#[^\n]*)
    |(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?L?)
    |(?P<name>{NAME_PATTERN})
    |(?P<backtick>`(?:[^`\\]|\\.)+`)
    |(?P<string>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\u201c[^\u201d]*\u201d|\u2018[^\u2019]*\u2019)
    |(?P<sign>%[^%\s]{{0,20}}%|\*\*|//|::|[<>=!]=|&&|\|\||[-+*/^:~<>!&|=,$(){{}}\[\]\u2212\u2013\u223c\u02dc\u02c6])
    |(?P<stray>.)""",
    re.VERBOSE | re.DOTALL,
)
# Python's spellings, and the signs that text copied from a book brings along.
_SYNONYMS = {"**": "^", "//": "%/%", "\u2212": "-", "\u2013": "-", "\u223c": "~", "\u02dc": "~", "\u02c6": "^"}
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r"}


class Token(NamedTuple):
    """`kind` is a group of `_TOKEN` or "end", and `word` is the text without its quotes."""

    kind: str
    word: str
    start: int
    stop: int


def tokenize(source: str) -> list[Token]:
    tokens = []
    for match in _TOKEN.finditer(source):
        kind, word = match.lastgroup or "", match.group()
        if kind == "stray":
            raise Place(source, *match.span()).error(_stray_message(word))
        if kind in ("string", "backtick"):
            word = re.sub(r"\\(.)", lambda escape: _ESCAPED.get(escape[1], escape[1]), word[1:-1], flags=re.DOTALL)
        elif kind == "sign":
            word = _SYNONYMS.get(word, word)
        if kind != "space":
            tokens.append(Token(kind, word, *match.span()))
    return [*tokens, Token("end", "", len(source), len(source))]


def _stray_message(character: str) -> str:
    if character in "`'\"\u201c\u2018":
        return f"the quote {character} is never closed, or is empty."
    if character == "%":
        return "'%' is not an operator. Write %% for a remainder, or put a column's name in `backticks`."
    return f"{character!r} has no meaning in a formula. If it is part of a column's name, put the name in `backticks`."
