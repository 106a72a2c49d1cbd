"""The small-sample factors of sandwiches with absorbed effects, as in fixest.

With k coefficients and effects, Newey-West is multiplied by n / (n - k), and a clustered HC1 by
G / (G - 1) (n - 1) / (n - k), for the fewest clusters G of any direction. A factor is *nested* if each of its levels
lies within one cluster. Its effects cost the clusters' totals nothing, so under clusters they are left out of k.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from olsformula.arrays import Array
from olsformula.design.design import Batch
from olsformula.design.frame import ModelFrame
from olsformula.inference.covariance.clusters import Clustering, Groups, clustered
from olsformula.inference.covariance.multi_way import MultiWay
from olsformula.inference.covariance.sandwich import Sandwich
from olsformula.language.sample import Extent
from olsformula.models.absorbed.within import WithAbsorbed
from olsformula.models.covariance import Covariance
from olsformula.models.model import Model

# For one factor and one direction: a row for each level seen, with its cluster. None once a level has two clusters.
_ClusterOfLevels = pd.DataFrame | None


class _ByLevels(Clustering):
    """A direction that is an absorbed factor has its codes already."""

    def groups(self, model: Model, frame: ModelFrame, rows: Extent, *, any_order: bool = False) -> list[Groups]:
        groupings = {frozenset(each.variables): each for each in model.data.recipe.groupings.values()}
        found = []
        for direction in self.directions:
            grouping = groupings.get(frozenset(node.text for node in direction.variables))
            if any_order and grouping and not self.vectors:
                codes = grouping.all_codes(frame)[frame.kept_rows]
                found.append(Groups(codes, (np.arange(grouping.size),)))
            else:
                found += Clustering((direction,), self.vectors).groups(model, frame, rows, any_order=any_order)
        return found


def clustered_within(kind: str, clustering: Clustering, model: WithAbsorbed) -> Covariance:
    """`kind` is CR0, HC0 or HC1."""
    clustering = _ByLevels(clustering.directions, clustering.vectors)
    plain = clustered("CR0", clustering, model)
    if kind == "CR0":
        return plain
    assert isinstance(plain, Sandwich | MultiWay)
    clusters = int(plain.df) + 1
    factor = clusters / (clusters - 1)
    if kind == "HC1" and model.df_residual > 0:
        parameters = model.rank + model.absorbed_df_beside(_nested_factors(clustering, model, clusters))
        factor *= (model.nobs - 1) / (model.nobs - parameters)
    return replace(plain.scaled(math.sqrt(factor)), description=plain.description.removesuffix("CR0") + kind)


def _nested_factors(clustering: Clustering, model: WithAbsorbed, fewest_clusters: int) -> list[str]:
    """The rows are read only for a factor that neither the formula nor its count of levels settles."""
    directions = [{node.text for node in direction.variables} for direction in clustering.directions]
    nested, doubtful = [], []
    for factor in model.formula.absorbed:
        name, variables = factor.written.text, {node.text for node in factor.factors}
        if not factor.intercept:
            continue
        if not clustering.vectors and any(direction <= variables for direction in directions):
            nested.append(name)
        elif model.level_counts[name] >= fewest_clusters:
            doubtful.append(name)
    if doubtful:
        step = partial(_nesting_in_frame, clustering, doubtful, model.without_rows(), model.data.extent)
        nesting = model.data.fold(step, _merge_each, clustering.columns)
        nested += {name for (name, _), found in nesting.items() if found is not None}
    return nested


def _nesting_in_frame(
    clustering: Clustering, names: Sequence[str], model: WithAbsorbed, rows: Extent, frame: ModelFrame
) -> dict[tuple[str, int], _ClusterOfLevels]:
    frame = frame.without_zero_weights()
    whole = Batch(model.design, frame, slice(0, frame.size), ())
    directions = clustering.groups(model, frame, rows, any_order=True)
    groupings = model.data.recipe.groupings
    return {
        (name, position): _cluster_of_levels(groupings[name].codes(whole), groupings[name].size, clusters)
        for name in names
        for position, clusters in enumerate(directions)
    }


def _cluster_of_levels(levels: Array, level_count: int, clusters: Groups) -> _ClusterOfLevels:
    cluster_of = np.full(level_count, -1)
    cluster_of[levels] = clusters.codes
    if not np.array_equal(cluster_of[levels], clusters.codes):
        return None
    seen = np.flatnonzero(cluster_of >= 0)
    labels = {str(position): each[cluster_of[seen]] for position, each in enumerate(clusters.labels)}
    return pd.DataFrame({"level": seen, **labels})


def _merge_each(
    first: dict[tuple[str, int], _ClusterOfLevels], second: dict[tuple[str, int], _ClusterOfLevels]
) -> dict[tuple[str, int], _ClusterOfLevels]:
    return {pair: _merge(found, second[pair]) for pair, found in first.items()}


def _merge(first: _ClusterOfLevels, second: _ClusterOfLevels) -> _ClusterOfLevels:
    if first is None or second is None:
        return None
    if first.empty or second.empty:
        return second if first.empty else first
    both = pd.concat([first, second]).drop_duplicates()
    return both if both["level"].is_unique else None
