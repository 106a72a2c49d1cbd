"""The order of levels: text as R sorts it in an English locale, and orders merged across blocks.

As in the Unicode Collation Algorithm, two words are compared by their plain letters. Only a tie is settled by their
accents, and only a further tie by case, with lower case first. So apple < Apple < banana.
"""

import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import cache
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import NamedTuple

_PUNCTUATION = "\t\n\r _-\u2013\u2014,;:!?.'\u2018\u2019\"\u201c\u201d()[]{}@*/\\&#%`^°+±<=>|~≤≥¢$£¥€"
# Letters that Unicode does not take apart, as their plain letters and a late accent.
_LIGATURES = str.maketrans(
    {"ß": "ss\u036f", "æ": "ae\u036f", "œ": "oe\u036f", "ø": "o\u0338", "ł": "l\u0338", "đ": "d\u0338", "ð": "d\u036f"}
)
_ACCENTS = "\u0301\u0300\u0306\u0302\u030c\u030a\u0308\u030b\u0303\u0307\u0338\u0327\u0328\u0304"


_COMMON_SIGN, _OTHER_SIGN, _LETTER_OR_DIGIT = range(3)  # the classes of characters, in sorting order
_NO_ACCENT = 0


class _SortKeys(NamedTuple):
    letters: tuple[tuple[int, int], ...]
    accents: tuple[int, ...]
    capitals: tuple[bool, ...]


def _letter_rank(letter: str) -> tuple[int, int]:
    """Its class, and its place in that class."""
    if letter in _PUNCTUATION:
        return _COMMON_SIGN, _PUNCTUATION.index(letter)
    return (_LETTER_OR_DIGIT if letter.isalnum() else _OTHER_SIGN), ord(letter)


@cache
def _character_keys(character: str) -> _SortKeys:
    letters, accents = [], []
    for part in unicodedata.normalize("NFKD", character.lower().translate(_LIGATURES)):
        if unicodedata.combining(part):
            accents.append(_ACCENTS.index(part) + 1 if part in _ACCENTS else ord(part))
        else:
            letters.append(_letter_rank(part))
            accents.append(_NO_ACCENT)
    return _SortKeys(tuple(letters), tuple(accents), capitals=(character.isupper(),) * len(letters))


def _sort_key(word: str) -> tuple[object, ...]:
    keys = [_character_keys(character) for character in word]
    letters = [letter for each in keys for letter in each.letters]
    accents = [accent for each in keys for accent in each.accents]
    capitals = [capital for each in keys for capital in each.capitals]
    return tuple(letters), tuple(accents), tuple(capitals), word


def collated(words: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(words, key=_sort_key))


def merged_order(orders: Iterable[Sequence[str]]) -> tuple[str, ...]:
    """One order that agrees with each given order, with the alphabet deciding what they leave open."""
    distinct = list(dict.fromkeys(map(tuple, orders)))
    if len(distinct) == 1:
        return distinct[0]
    levels = collated({level for order in distinct for level in order})
    sorter: TopologicalSorter[str] = TopologicalSorter(dict.fromkeys(levels, ()))
    for earlier, later in {pair for order in distinct for pair in pairwise(order)}:
        sorter.add(later, earlier)
    try:
        sorter.prepare()
    except CycleError:
        return levels
    rank = _natural_rank(levels)
    merged: list[str] = []
    ready: list[str] = []
    while sorter.is_active():
        ready = sorted([*ready, *sorter.get_ready()], key=rank.__getitem__, reverse=True)
        merged.append(ready.pop())
        sorter.done(merged[-1])
    return tuple(merged)


def _natural_rank(levels: Sequence[str]) -> dict[str, int]:
    """Numbers by their exact value, other text by the alphabet."""
    with suppress(ArithmeticError):
        levels = sorted(levels, key=Decimal)
    return {level: position for position, level in enumerate(levels)}
