"""The passes over a stream in which a formula's functions learn their means, levels and knots."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from olsformula.design.recipe import Recipe
from olsformula.language.sample import Extent, Key, Pending, SampleStatistic
from olsformula.language.tree import Node
from olsformula.sources.table import Stream, Table


def learn_from_stream(recipe: Recipe, stream: Stream, pilot: Table, nodes: Sequence[Node]) -> None:
    """Fill `recipe.learned`, pass by pass, until evaluating the first rows finds nothing more to learn."""
    while pending := [node for node in nodes if _pending_statistics(recipe, [node], pilot)]:
        names = dict.fromkeys(name for node in pending for name in node.names())
        if subset := recipe.request.subset:  # i() takes its levels from the rows that are chosen
            names |= dict.fromkeys(subset.names())
        columns = [name for name in names if name in stream.names]
        statistics = stream.fold(columns, partial(_pending_statistics, recipe, pending), _merge_statistics)
        for key, statistic in statistics.items():
            recipe.learned[key] = statistic.finish(statistic.partial)


def _pending_statistics(recipe: Recipe, nodes: Sequence[Node], table: Table) -> dict[Key, SampleStatistic]:
    try:
        with np.errstate(all="ignore"):
            recipe.scope(table, Extent.BLOCK).values(nodes)
    except Pending as pending:
        return pending.statistics
    return {}


def _merge_statistics(
    first: dict[Key, SampleStatistic], second: dict[Key, SampleStatistic]
) -> dict[Key, SampleStatistic]:
    return {key: old._replace(partial=old.merge(old.partial, second[key].partial)) for key, old in first.items()}
