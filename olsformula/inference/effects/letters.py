"""The compact letter display: two means share a letter exactly when they do not differ significantly.

This is the insert-and-absorb algorithm of Piepho (2004), "An algorithm for a letter-based representation of
all-pairwise comparisons". All means start in one group. A mean splits each group that it shares with means from
which it differs, and a group inside another is absorbed. Last, a group that says nothing new is dropped.
"""

from __future__ import annotations

import string
from collections.abc import Sequence

import numpy as np

from olsformula.arrays import Array
from olsformula.errors import ModelError

SYMBOLS = "1234567890" + string.ascii_uppercase + string.ascii_lowercase
_MOST_GROUPS = 1000


def compact_letters(differs: Array, symbols: Sequence[str] = SYMBOLS) -> list[str]:
    """The letters of each mean, padded so that each letter has its own column.

    `differs` is a symmetric matrix of booleans, with the means in the order in which they are shown.
    """
    if len(differs) == 0:
        return []
    groups = sorted(_without_redundant(_largest_groups(differs), len(differs)), key=sorted)
    letters = [_letter(position, symbols) for position in range(len(groups))]
    rows = []
    for mean in range(len(differs)):
        cells = [letter if mean in group else " " * len(letter) for letter, group in zip(letters, groups)]
        rows.append(" " + "".join(cells))
    return rows


def _letter(position: int, symbols: Sequence[str]) -> str:
    """When the symbols run out they start again, behind one more dot."""
    rounds, place = divmod(position, len(symbols))
    return "." * rounds + symbols[place]


def _largest_groups(differs: Array) -> list[frozenset[int]]:
    """Every set of means without a difference, to which no other mean can be added."""
    groups = [frozenset(range(len(differs)))]
    for mean, row in enumerate(differs):
        rivals = frozenset(np.flatnonzero(row).tolist())
        split = [group for group in groups if mean in group and group & rivals]
        groups = [group for group in groups if group not in split]
        parts = [part for group in split for part in (group - {mean}, group - rivals)]
        for part in sorted(parts, key=len, reverse=True):
            if not any(part <= group for group in groups):
                groups.append(part)
        if len(groups) > _MOST_GROUPS:
            raise ModelError(f"these means need more than {_MOST_GROUPS:,} letters. Use pairs() instead")
    return groups


def _without_redundant(groups: list[frozenset[int]], count: int) -> list[frozenset[int]]:
    """A group is redundant if each pair of its members also shares another."""
    blocks = {group: np.ix_(sorted(group), sorted(group)) for group in groups}
    shared = np.zeros((count, count), dtype=int)
    for block in blocks.values():
        shared[block] += 1
    needed = []
    for group in sorted(groups, key=len):
        if (shared[blocks[group]] > 1).all():
            shared[blocks[group]] -= 1
        else:
            needed.append(group)
    return needed
