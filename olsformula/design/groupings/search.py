"""Find the levels of groupings: those that occur in a kept row with a weight above zero."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from olsformula.arrays import Array
from olsformula.design.data import ModelData
from olsformula.design.frame import ModelFrame
from olsformula.design.groupings.codes import occurring, paired, ranks_of, translated
from olsformula.design.groupings.grouping import Grouping
from olsformula.design.groupings.levels import Levels, coded, used_levels
from olsformula.language.values import Factor, Value

Combinations = Mapping[str, tuple[str, ...]]  # the keys of the variables of each grouping, by its name


def search_frame(frame: ModelFrame, combinations: Combinations) -> list[tuple[Grouping, Array]]:
    """Each grouping of rows in memory, with the codes of all the rows of the table."""
    rows = frame.without_zero_weights().kept_rows
    codes_of: dict[str, Array] = {}
    levels_of: dict[str, Levels] = {}
    for key in _variables(combinations):
        codes_of[key], levels_of[key] = _in_order(frame.values[key], rows)
    found = []
    for name, variables in combinations.items():
        codes = codes_of[variables[0]]
        pairs = []
        for variable in variables[1:]:
            codes, levels = used_levels(paired(codes, codes_of[variable], len(levels_of[variable])), rows)
            pairs.append(levels)
        found.append((Grouping(name, variables, tuple(levels_of[key] for key in variables), tuple(pairs)), codes))
    return found


def _variables(combinations: Combinations) -> list[str]:
    return list(dict.fromkeys(key for variables in combinations.values() for key in variables))


def _in_order(value: Value, rows: Array | slice) -> tuple[Array, Levels]:
    """Text is sorted, so that the codes do not depend on the order of the rows."""
    codes, levels = used_levels(value, rows)
    if not isinstance(value, Factor) or value.kind != "text":
        return codes, levels
    order = _sorting_order(levels.keys)
    return translated(codes, ranks_of(order)), levels[order]


def _sorting_order(keys: pd.Index[Any]) -> Array:
    if keys.dtype != object:
        return keys.argsort()
    items = keys.tolist()  # Python sorts its own strings several times faster than NumPy does
    return np.array(sorted(range(len(items)), key=items.__getitem__), dtype=np.intp)


def search_stream(data: ModelData, combinations: Combinations) -> list[Grouping]:
    """One pass finds the levels of all variables, and one more those of each further variable of a combination."""
    keys = _variables(combinations)
    merged = _levels_over_blocks(data, [partial(_variable, key) for key in keys])
    levels_of = {key: _in_declared_order(levels, data.sample.values[key]) for key, levels in zip(keys, merged)}
    groupings = {
        name: Grouping(name, variables, tuple(levels_of[key] for key in variables))
        for name, variables in combinations.items()
    }
    while unfinished := [each for each in groupings.values() if len(each.pairs) < len(each.variables) - 1]:
        merged = _levels_over_blocks(data, [partial(_next_pairs, grouping) for grouping in unfinished])
        for grouping, pairs in zip(unfinished, merged):
            groupings[grouping.name] = replace(grouping, pairs=(*grouping.pairs, pairs))
    return list(groupings.values())


def _variable(key: str, frame: ModelFrame) -> Value:
    return frame.values[key]


def _next_pairs(unfinished: Grouping, frame: ModelFrame) -> Value:
    """Each row's code in the variables that are combined so far, paired with its code in the next."""
    position = len(unfinished.pairs) + 1
    levels = unfinished.levels[position]
    own_codes = levels.find(frame.values[unfinished.variables[position]])
    return paired(unfinished.find(frame.values), own_codes, len(levels))


def _levels_over_blocks(data: ModelData, readers: Sequence[Callable[[ModelFrame], Value]]) -> list[Levels]:
    """The sorted levels of what each reader takes from a frame, in one pass."""
    found = data.fold(partial(_levels_of_block, readers), lambda first, second: list(map(_gathered, first, second)))
    unions = [_union(pieces) for pieces in found]
    return [levels[_sorting_order(levels.keys)] for levels in unions]


def _levels_of_block(readers: Sequence[Callable[[ModelFrame], Value]], frame: ModelFrame) -> list[list[Levels]]:
    rows = frame.without_zero_weights().kept_rows
    found = []
    for read in readers:
        codes, levels = coded(read(frame)[rows])
        found.append([levels[occurring(codes, len(levels))]])
    return found


def _gathered(first: list[Levels], second: list[Levels]) -> list[Levels]:
    """Pieces are joined only once the later ones outweigh the first, so the work is linear in their total length."""
    pieces = [*first, *second]
    if sum(map(len, pieces[1:])) <= len(pieces[0]):
        return pieces
    return [_union(pieces)]


def _union(pieces: list[Levels]) -> Levels:
    filled = [piece for piece in pieces if len(piece)]  # an empty block may have another type
    if not filled:
        return pieces[0]
    first, *others = filled
    return replace(first, keys=first.keys.append([piece.keys for piece in others]).unique())


def _in_declared_order(levels: Levels, first_rows: Value) -> Levels:
    """The order of a factor's categories, if the first block declares them all."""
    if not isinstance(first_rows, Factor) or first_rows.kind == "text":
        return levels
    declared = levels.find(replace(first_rows, codes=np.arange(len(first_rows.levels))))
    order = declared[declared >= 0]
    return levels[order] if len(order) == len(levels) else levels
