"""Factors whose levels never become columns, and the rows that are left when some levels go."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from olsformula.arrays import Array, add_each
from olsformula.design.census import Census
from olsformula.design.data import ModelData, stream_sample
from olsformula.design.frame import ModelFrame
from olsformula.design.groupings_codes import Grouping as Grouping
from olsformula.design.groupings_levels import chunks, occurring, renumbered
from olsformula.design.groupings_search import search_frame, search_stream
from olsformula.design.request import grouping_variable
from olsformula.design.variables import with_fewer_levels
from olsformula.errors import DataError, listed
from olsformula.language.tree import Node
from olsformula.language.values import Matrix
from olsformula.sources.table import Table


def with_groupings(data: ModelData, combinations: Mapping[str, Sequence[Node]]) -> ModelData:
    """The data with a `Grouping` of each name in their recipe.

    A level whose rows all have a weight of zero is no level, and those rows are left out.
    """
    variables = {name: tuple(grouping_variable(node).text for node in nodes) for name, nodes in combinations.items()}
    for key in {key for keys in variables.values() for key in keys}:
        value = data.sample.values[key]
        if isinstance(value, Matrix) and len(value.columns) != 1:
            raise DataError(f"{key} has {len(value.columns)} columns, so it cannot name groups. Give one column")
    if data.in_memory:
        found = search_frame(data.sample, variables)
        groupings = [grouping for grouping, _ in found]
        data = _with(data, groupings, {grouping.key: codes for grouping, codes in found})
    else:
        data = _with(data, search_stream(data, variables), {})
    has_zero_weights = data.census.weighted < data.census.kept
    return without_empty_levels(data) if has_zero_weights else data


def _with(data: ModelData, groupings: Iterable[Grouping], codes: Mapping[str, Array]) -> ModelData:
    """With these groupings, and without the rows that have no level. In memory, `codes` holds those that changed."""
    recipe = replace(data.recipe, groupings={**data.recipe.groupings, **{each.name: each for each in groupings}})
    if isinstance(data.source, Table):
        sample = recipe.rows_with_levels(replace(data.sample, values={**data.sample.values, **codes}))
    else:
        sample = recipe.frame(data.sample.table)
    return replace(data, recipe=recipe, sample=sample)


def _with_only(data: ModelData, stays: Mapping[str, Array]) -> ModelData:
    groupings = [data.recipe.groupings[name] for name in stays]
    codes = {}
    if data.in_memory:
        codes = {each.key: renumbered(each.all_codes(data.sample), stays[each.name]) for each in groupings}
    return _with(data, [each.only(stays[each.name]) for each in groupings], codes)


def without_levels(data: ModelData, dropped: Mapping[str, Array]) -> ModelData:
    """The data without the rows of the levels that are marked, for each name of a grouping."""
    stays = {name: ~marked for name, marked in dropped.items() if marked.any()}
    if not stays:
        return data
    for name, marked in stays.items():
        if not marked.any():
            raise DataError(f"there are no rows to fit: every level of {name} was dropped")
    return without_empty_levels(_with_only(data, stays))


def without_empty_levels(data: ModelData) -> ModelData:
    """The data counted again, without the levels of groupings and of factors that have no row, as after resampling."""
    while True:
        factors = [key for key in data.recipe.levels if key in data.variables]
        census, occurs = data.fold(partial(_survey, data.recipe.groupings, factors), _merge_surveys)
        if not census.weighted:
            raise DataError(f"there are no rows to fit: all were dropped with levels of {listed(occurs)}")
        stays = {name: marked for name, marked in occurs.items() if not marked.all()}
        if stays:
            data = _with_only(data, stays)
        if not stays or census.weighted == census.kept:  # else rows of weight zero may have gone with their levels
            return _recounted(data, census)


_Survey = tuple[Census, dict[str, Array]]


def _survey(groupings: Mapping[str, Grouping], factors: Sequence[str], frame: ModelFrame) -> _Survey:
    rows = frame.without_zero_weights().positions(slice(None))
    occurs = {name: occurring(each.all_codes(frame)[rows], each.size) for name, each in groupings.items()}
    return Census.of(frame, factors), occurs


def _merge_surveys(first: _Survey, second: _Survey) -> _Survey:
    return first[0].merge(second[0]), {name: marked | second[1][name] for name, marked in first[1].items()}


def _recounted(data: ModelData, census: Census) -> ModelData:
    fewer = {key: with_fewer_levels(data.variables[key], count.present) for key, count in census.levels.items()}
    recipe = replace(data.recipe, levels={**data.recipe.levels, **{key: each.levels for key, each in fewer.items()}})
    if isinstance(data.source, Table):
        sample = recipe.with_levels(replace(data.sample, values=dict(data.sample.values)))
    else:
        sample = stream_sample(recipe, data.source, data.sample.table)
    counted = data.census._replace(
        kept=census.kept, weighted=census.weighted, levels=data.census.levels | census.levels
    )
    return replace(data, recipe=recipe, sample=sample, variables=data.variables | fewer, counted=counted)


def without_singletons(data: ModelData, names: Iterable[str]) -> tuple[ModelData, int]:
    """The data without rows that are alone in a level, and how many went. Rows of weight zero are not counted.

    Dropping one row can leave another alone. To follow such chains without a pass for each link, each level keeps
    the sum of its rows' codes in every other grouping. Once it has one row left, those sums are that row's codes.
    """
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
    remaining = _with_only(data, {each.name: count > 0 for each, count in zip(groupings, counts)})
    has_other_levels = bool(data.recipe.levels) or len(groupings) < len(data.recipe.groupings)
    if has_other_levels or census.weighted < census.kept:
        remaining = without_empty_levels(remaining)
    else:
        remaining = _recounted(remaining, census._replace(kept=rows_left, weighted=rows_left))
    return remaining, census.weighted - rows_left


def _weighted_codes(groupings: Sequence[Grouping], frame: ModelFrame) -> Iterable[list[Array]]:
    frame = frame.without_zero_weights()
    for chunk in chunks(frame.size):
        rows = frame.positions(chunk)
        yield [each.all_codes(frame)[rows].astype(np.intp, copy=False) for each in groupings]


def _row_counts(groupings: Sequence[Grouping], frame: ModelFrame) -> tuple[Array, ...]:
    counts = [np.zeros(each.size, dtype=np.intp) for each in groupings]
    for codes in _weighted_codes(groupings, frame):
        for count, own in zip(counts, codes):
            np.add.at(count, own, 1)
    return tuple(counts)


def _code_sums(groupings: Sequence[Grouping], frame: ModelFrame) -> tuple[Array, ...]:
    """For each grouping, an array of the other groupings by its levels."""
    sums = [np.zeros((len(groupings) - 1, each.size), dtype=np.intp) for each in groupings]
    for codes in _weighted_codes(groupings, frame):
        for position, own in enumerate(codes):
            for total, other in zip(sums[position], _others(codes, position)):
                np.add.at(total, own, other)
    return tuple(sums)


def _others(items: list[Array], position: int) -> list[Array]:
    return items[:position] + items[position + 1 :]


def _peel(counts: Sequence[Array], sums: Sequence[Array]) -> None:
    """Take rows that are alone in a level out of the counts and sums, until there is none."""
    pending = [np.flatnonzero(count == 1) for count in counts]
    while any(map(len, pending)):
        for position, count in enumerate(counts):
            alone = np.unique(pending[position])
            alone = alone[count[alone] == 1]
            count[alone] = 0
            pending[position] = alone[:0]
            codes = list(sums[position][:, alone])
            codes.insert(position, alone)
            for other, levels in enumerate(codes):
                if other == position:
                    continue
                np.subtract.at(counts[other], levels, 1)
                for total, removed in zip(sums[other], _others(codes, other)):
                    np.subtract.at(total, levels, removed)
                pending[other] = np.concatenate([pending[other], levels[counts[other][levels] == 1]])
