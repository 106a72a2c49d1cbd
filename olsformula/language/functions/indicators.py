"""fixest's i(): a column for each level of a factor, alone, times a number, or crossed with a second factor."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from olsformula.arrays import Array
from olsformula.errors import DataError, listed
from olsformula.language.functions.factors import as_factor, crossed_codes
from olsformula.language.functions.vectors import common_length
from olsformula.language.numerals import respelt
from olsformula.language.sample import Extent, Learned, Sample
from olsformula.language.table import FUNCTIONS, argument_nodes, function, is_call_of_ours
from olsformula.language.tree import Node, name_text
from olsformula.language.values import LOGICAL_LEVELS, Factor, Matrix, Value, has_words, is_logical, numbers, words

_LAYOUT_SLOTS = (2, 3)  # `Indicators` is learned after the levels of one factor, or of two
_ONE_GROUP = ("",)


class Indicators(NamedTuple):
    """The columns of one call. With G `groups`, the cell of level l in group g is l G + g."""

    levels: tuple[str, ...]
    groups: tuple[str, ...]  # the levels of the second factor, or `_ONE_GROUP` without one
    references: tuple[str, ...]
    cells: Array  # the cell that each column marks
    unseen: Array  # the cells that would have a column if a fitted row were in them
    labels: tuple[str, ...]


def is_indicator_call(node: Node, env: Mapping[str, Any]) -> bool:
    return is_call_of_ours(node, ("i",), env)


def indicators_of(node: Node, learned: Learned) -> Indicators | None:
    """What was learned of this expression, if it is a call of i()."""
    candidates = (learned.get((node.text, slot)) for slot in _LAYOUT_SLOTS)
    return next((each for each in candidates if isinstance(each, Indicators)), None)


def factor_arguments(node: Node, learned: Learned) -> list[Node]:
    """The arguments that a call of i() reads as factors. Any other expression has none."""
    layout = indicators_of(node, learned)
    if layout is None:
        return []
    _, arguments = FUNCTIONS["i"].match(node.parts, node.tags)
    if layout.groups == _ONE_GROUP:
        return [arguments["factor_var"]]
    return [arguments["factor_var"], arguments["var"]]


@function("i")
def indicators(
    sample: Sample,
    factor_var: Value,
    var: Value | None = None,
    ref: Value | None = None,
    keep: Value | None = None,
    *,
    ref2: Value | None = None,
    keep2: Value | None = None,
) -> Matrix:
    """Without `ref` or `keep`, dummies that would add up to the model's constant lose their first."""
    _, nodes = argument_nodes(sample)
    if var is not None and common_length([factor_var, var]) != len(factor_var):
        raise DataError("the factor needs a value in each row")
    first = as_factor(sample, factor_var, drop=True)
    second = multiplier = None
    if var is not None and (has_words(var) or _is_marked_as_factor(nodes["var"])):
        second = as_factor(sample, var, drop=True)
    elif ref2 is not None or keep2 is not None:
        raise DataError("ref2 and keep2 need a second factor, as in i(f, i.g)")
    elif var is not None:
        multiplier = numbers(var)
    groups = _ONE_GROUP if second is None else tuple(second.levels)
    count = sample.check_length(len(first.levels) * len(groups))
    cells = crossed_codes([first] if second is None else [first, second])

    def lay_out(occupied: Array) -> Indicators:
        occupied = occupied[occupied >= 0]
        present = [first.levels[code] for code in np.unique(occupied // len(groups))]
        references = _references(ref, first.levels, present)
        is_level_kept = _is_kept(first.levels, references, keep)
        is_group_kept = _is_kept(groups, _references(ref2, groups, present=groups), keep2)
        is_wanted = np.outer(is_level_kept, is_group_kept).ravel()
        is_unrestricted = all(each is None for each in (ref, keep, ref2, keep2))
        if multiplier is None and is_unrestricted and sample.stands_beside_constant:
            is_wanted[occupied[:1]] = False
            references = tuple(present[:1]) if second is None else ()
        columns = occupied[is_wanted[occupied]]
        if not len(columns):
            raise DataError("no level is left to make a column of")
        suffixes = _suffixes(nodes.get("var") if var is not None else None, second)
        stem = nodes["factor_var"].text
        labels = [f"{stem}::{first.levels[cell // len(groups)]}{suffixes[cell % len(groups)]}" for cell in columns]
        unseen = np.setdiff1d(np.flatnonzero(is_wanted), columns)
        return Indicators(tuple(first.levels), groups, references, columns, unseen, tuple(labels))

    layout = sample.learn(lambda: _occupied(cells[sample.chosen_rows()], count), np.union1d, lay_out)
    if sample.rows is Extent.NEW and np.isin(cells, layout.unseen).any():
        raise DataError("the new data have a level, or a pair of levels, that no fitted row has")
    sample.check_basis(len(layout.cells))
    return Matrix(_columns(cells, layout.cells, count, multiplier), layout.labels)


def _is_marked_as_factor(node: Node) -> bool:
    """The parser reads i.g as the column g, and keeps the mark in its text."""
    return node.kind == "name" and node.text == name_text(f"i.{node.head}")


def _occupied(cells: Array, count: int) -> Array:
    occurs = np.zeros(count + 1, dtype=bool)  # the spare last entry is for missing levels
    occurs[cells] = True
    return np.flatnonzero(occurs[:-1])


def _named_levels(given: Value, levels: Sequence[str]) -> list[str]:
    return [label if label in levels else respelt(label) for label in words(given)]


def _references(ref: Value | None, levels: Sequence[str], present: Sequence[str]) -> tuple[str, ...]:
    if ref is None:
        return ()
    if is_logical(ref) and len(ref) == 1 and not set(levels) <= set(LOGICAL_LEVELS):
        return tuple(present[:1]) if numbers(ref)[0] else ()
    references = _named_levels(ref, levels)
    if unknown := [label for label in references if label not in levels]:
        raise DataError(f"the reference {listed(unknown)} is not one of the levels {listed(levels, 12)}")
    return tuple(references)


def _is_kept(levels: Sequence[str], references: Sequence[str], keep: Value | None) -> list[bool]:
    kept = set(levels if keep is None else _named_levels(keep, levels)).difference(references)
    return [level in kept for level in levels]


def _suffixes(var: Node | None, second: Factor | None) -> list[str]:
    if var is None:
        return [""]
    if second is None:
        return [f":{var.text}"]
    stem = name_text(var.head) if var.kind == "name" else var.text
    return [f":{stem}::{level}" for level in second.levels]


def _columns(cells: Array, wanted: Array, count: int, multiplier: Array | None) -> Array:
    column_of_cell = np.full(count + 1, -1)
    column_of_cell[wanted] = np.arange(len(wanted))
    column_of_row = column_of_cell[cells]
    rows = np.flatnonzero(column_of_row >= 0)
    values = np.broadcast_to(1.0 if multiplier is None else multiplier, len(cells))
    columns = np.zeros((len(wanted), len(cells)))
    columns[column_of_row[rows], rows] = values[rows]
    columns[:, (cells < 0) | np.isnan(values)] = np.nan
    return columns
