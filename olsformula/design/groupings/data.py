"""Add groupings to a model's data, and drop some of their levels along with the rows that have them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from olsformula.arrays import Array
from olsformula.design.census import Census
from olsformula.design.data import ModelData, stream_sample
from olsformula.design.frame import ModelFrame
from olsformula.design.groupings.codes import occurring, renumbered
from olsformula.design.groupings.grouping import Grouping
from olsformula.design.groupings.search import search_frame, search_stream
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
        data = _regrouped(data, groupings, {grouping.key: codes for grouping, codes in found})
    else:
        data = _regrouped(data, search_stream(data, variables), {})
    has_zero_weights = data.census.weighted < data.census.kept
    return without_empty_levels(data) if has_zero_weights else data


def _regrouped(data: ModelData, groupings: Iterable[Grouping], codes: Mapping[str, Array]) -> ModelData:
    """With these groupings, and without the rows that have no level. In memory, `codes` holds those that changed."""
    recipe = replace(data.recipe, groupings={**data.recipe.groupings, **{each.name: each for each in groupings}})
    if isinstance(data.source, Table):
        sample = recipe.rows_with_levels(replace(data.sample, values={**data.sample.values, **codes}))
    else:
        sample = recipe.frame(data.sample.table)
    return replace(data, recipe=recipe, sample=sample)


def with_only_levels(data: ModelData, stays: Mapping[str, Array]) -> ModelData:
    """With the levels that `stays` marks, for each name of a grouping. The rows are not counted again."""
    groupings = [data.recipe.groupings[name] for name in stays]
    codes = {}
    if data.in_memory:
        codes = {each.key: renumbered(each.all_codes(data.sample), stays[each.name]) for each in groupings}
    return _regrouped(data, [each.only(stays[each.name]) for each in groupings], codes)


def without_levels(data: ModelData, dropped: Mapping[str, Array]) -> ModelData:
    """The data without the rows of the levels that are marked, for each name of a grouping."""
    stays = {name: ~marked for name, marked in dropped.items() if marked.any()}
    if not stays:
        return data
    for name, marked in stays.items():
        if not marked.any():
            raise DataError(f"there are no rows to fit: every level of {name} was dropped")
    return without_empty_levels(with_only_levels(data, stays))


def without_empty_levels(data: ModelData) -> ModelData:
    """The data counted again, without the levels of groupings and of factors that have no row, as after resampling."""
    while True:
        factors = [key for key in data.recipe.levels if key in data.variables]
        census, occurs = data.fold(partial(_survey, data.recipe.groupings, factors), _Survey.merge)
        if not census.weighted:
            raise DataError(f"there are no rows to fit: all were dropped with levels of {listed(occurs)}")
        stays = {name: marked for name, marked in occurs.items() if not marked.all()}
        if stays:
            data = with_only_levels(data, stays)
        if not stays or census.weighted == census.kept:  # else rows of weight zero may have gone with their levels
            return recounted(data, census)


class _Survey(NamedTuple):
    census: Census
    occurs: dict[str, Array]  # for each grouping, whether each level has a row with weight

    def merge(self, other: _Survey) -> _Survey:
        occurs = {name: marked | other.occurs[name] for name, marked in self.occurs.items()}
        return _Survey(self.census.merge(other.census), occurs)


def _survey(groupings: Mapping[str, Grouping], factors: Sequence[str], frame: ModelFrame) -> _Survey:
    weighted = frame.without_zero_weights()
    occurs = {name: occurring(each.kept_codes(weighted), each.size) for name, each in groupings.items()}
    return _Survey(Census.of(frame, factors), occurs)


def recounted(data: ModelData, census: Census) -> ModelData:
    """With the counts of this census, and without the levels of factors that it did not find."""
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
