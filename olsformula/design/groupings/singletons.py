"""Drop the rows that are alone in a level of some grouping.

Dropping one row can leave another alone. To follow such chains without a pass for each link, each level keeps the
number of its rows, and the sum of their codes in every other grouping. Once it has one row left, those sums are that
row's codes, which tell the levels from which to take it.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import numpy as np

from olsformula.arrays import Array, add_each
from olsformula.design.data import ModelData
from olsformula.design.frame import ModelFrame
from olsformula.design.groupings.codes import chunks
from olsformula.design.groupings.data import recounted, with_only_levels, without_empty_levels
from olsformula.design.groupings.grouping import Grouping
from olsformula.errors import DataError, listed


def without_singletons(data: ModelData, names: Iterable[str]) -> tuple[ModelData, int]:
    """The data without rows that are alone in a level, and how many went. Rows of weight zero are not counted."""
    groupings = [data.recipe.groupings[name] for name in dict.fromkeys(names)]
    counts = data.fold(partial(_row_counts, groupings), add_each)
    if not any((count == 1).any() for count in counts):
        return data, 0
    if len(groupings) == 1:
        counts[0][counts[0] == 1] = 0
    else:
        _peel(counts, data.fold(partial(_code_sums, groupings), add_each))
    if not counts[0].any():
        raise DataError(
            f"there are no rows to fit: each is alone in its level of {listed([each.name for each in groupings])}, "
            "or is once the others are dropped. Use a factor with several rows in a level"
        )
    census, rows_left = data.census, int(counts[0].sum())
    remaining = with_only_levels(data, {each.name: count > 0 for each, count in zip(groupings, counts)})
    has_other_levels = bool(data.recipe.levels) or len(groupings) < len(data.recipe.groupings)
    if has_other_levels or census.weighted < census.kept:
        remaining = without_empty_levels(remaining)
    else:
        remaining = recounted(remaining, census._replace(kept=rows_left, weighted=rows_left))
    return remaining, census.weighted - rows_left


def _codes_by_chunk(groupings: Sequence[Grouping], frame: ModelFrame) -> Iterator[list[Array]]:
    """The codes in each grouping of the rows that have weight."""
    frame = frame.without_zero_weights()
    for chunk in chunks(frame.size):
        rows = frame.positions(chunk)
        yield [each.all_codes(frame)[rows].astype(np.intp, copy=False) for each in groupings]


def _row_counts(groupings: Sequence[Grouping], frame: ModelFrame) -> tuple[Array, ...]:
    counts = [np.zeros(each.size, dtype=np.intp) for each in groupings]
    for codes in _codes_by_chunk(groupings, frame):
        for count, own in zip(counts, codes):
            np.add.at(count, own, 1)
    return tuple(counts)


def _code_sums(groupings: Sequence[Grouping], frame: ModelFrame) -> tuple[Array, ...]:
    """For each grouping, an array with a row for each other grouping, and a column for each of its own levels."""
    sums = [np.zeros((len(groupings) - 1, each.size), dtype=np.intp) for each in groupings]
    for codes in _codes_by_chunk(groupings, frame):
        for position, own in enumerate(codes):
            for total, other in zip(sums[position], _others(codes, position)):
                np.add.at(total, own, other)
    return tuple(sums)


def _others(items: list[Array], position: int) -> list[Array]:
    return items[:position] + items[position + 1 :]


def _peel(counts: Sequence[Array], sums: Sequence[Array]) -> None:
    """Take rows that are alone in a level out of the counts and sums, until there is none."""
    pending = [np.flatnonzero(count == 1) for count in counts]  # the levels that had one row when last seen
    while any(map(len, pending)):
        for position, count in enumerate(counts):
            alone = np.unique(pending[position])
            alone = alone[count[alone] == 1]
            count[alone] = 0
            pending[position] = np.empty(0, dtype=np.intp)
            codes = list(sums[position][:, alone])  # of the lone rows, in each grouping
            codes.insert(position, alone)
            for other, levels in enumerate(codes):
                if other == position:
                    continue
                np.subtract.at(counts[other], levels, 1)
                for total, removed in zip(sums[other], _others(codes, other)):
                    np.subtract.at(total, levels, removed)
                now_alone = levels[counts[other][levels] == 1]
                pending[other] = np.concatenate([pending[other], now_alone])
