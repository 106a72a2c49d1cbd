"""From the arguments of `robust` and `vcov` to a sandwich covariance."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from olsformula.errors import DataError, ModelError, choose
from olsformula.fit.arguments import Caller, expression
from olsformula.inference.covariance.clusters import Clustering, Direction
from olsformula.inference.covariance.heteroskedastic import HC_TYPES
from olsformula.inference.covariance.kinds import Clustered, Heteroskedastic, NeweyWest, RobustKind
from olsformula.language.formula import text_if_formula
from olsformula.language.sample import Extent
from olsformula.language.tree import Node
from olsformula.models.capabilities import WithLeverages, WithScores
from olsformula.models.model import Model
from olsformula.sources.copying import is_vector, snapshot

Cluster: TypeAlias = str | Sequence[str] | ArrayLike | None
_TYPES = ("const", *HC_TYPES, "CR0", "CR1", "CR2", "NW")
_CLUSTER_TYPES = ("HC0", "HC1", "CR0", "CR1", "CR2")
_MOST_DIRECTIONS = 3
_ARITHMETIC = ("+", "-", "*", "/", "%%", "%/%", "|", "||", "&", "&&")


def robust_kind(model: Model, name: str | None, cluster: Cluster, lag: int | None) -> RobustKind | None:
    """None for the model's own covariance."""
    is_plain = cluster is None and lag is None
    if is_plain and name and choose("type", name, _TYPES) == "const":
        return None
    if not isinstance(model, WithScores):
        raise ModelError(f"robust errors need the scores of independent rows, which {model.function_name} fits lack")
    if not model.rank:
        raise ModelError("the model has no coefficient whose standard error could be made robust")
    name = choose("type", name, _TYPES) if name else _usual_type(model, cluster, lag)
    if (lag is not None and name != "NW") or (cluster is not None and name not in _CLUSTER_TYPES):
        raise ModelError("lag= goes with the type 'NW', and cluster= with 'HC0', 'HC1', 'CR0' or 'CR2'")
    if name == "NW":
        return NeweyWest(lag)
    if cluster is not None:
        return Clustered("HC1" if name == "CR1" else name, read_clustering(cluster, model))
    if name not in HC_TYPES:
        raise ModelError(f"{name} needs cluster=")
    return Heteroskedastic(name)


def _usual_type(model: WithScores, cluster: Cluster, lag: int | None) -> str:
    if lag is not None:
        return "NW"
    if cluster is not None:
        return model.default_cluster_type
    return "HC3" if isinstance(model, WithLeverages) else "HC1"


def _as_list(cluster: Any) -> list[Any]:
    """The expressions and vectors that were given. A long list is itself one vector."""
    if isinstance(cluster, pd.DataFrame):
        return [column for _, column in cluster.items()]
    is_short_list = isinstance(cluster, list | tuple) and len(cluster) <= _MOST_DIRECTIONS
    if is_short_list and all(isinstance(each, str) or is_vector(each) for each in cluster):
        return list(cluster)
    if isinstance(cluster, np.ndarray) and cluster.ndim == 2 and cluster.shape[1] <= _MOST_DIRECTIONS:
        return list(np.transpose(cluster))
    return [cluster]


def read_clustering(cluster: Any, model: Model) -> Clustering:
    directions: list[Direction] = []
    vectors = {}
    for given in map(text_if_formula, _as_list(cluster)):
        if isinstance(given, str):
            directions += _directions(expression(given, model.data.source))
        elif not is_vector(given) or model.data.extent is Extent.BLOCK:
            raise DataError("cluster must name a column or, with data in memory, have one value for each row")
        else:
            key = f"(cluster {len(directions) + 1})"
            vectors[key] = snapshot(given)
            shown = str(getattr(given, "name", None) or Caller().name_of(given, "<vector>"))
            directions.append(Direction(shown, (Node("name", shown, key),)))
    if not 1 <= len(directions) <= _MOST_DIRECTIONS:
        raise ModelError(f"cluster takes from 1 to {_MOST_DIRECTIONS} directions")
    return Clustering(tuple(directions), vectors)


def _directions(node: Node) -> list[Direction]:
    """`+` separates directions."""
    if node.kind == "bracket":
        return _directions(node.parts[0])
    if node.kind == "chain" and set(node.tags) == {"+"}:
        return [direction for part in node.parts for direction in _directions(part)]
    return [Direction(node.text, tuple(_combined_variables(node)))]


def _combined_variables(node: Node) -> list[Node]:
    """`a^b` and `a:b` mean the combinations of a and b. Arithmetic would merge clusters by accident."""
    if node.kind == "bracket":
        return _combined_variables(node.parts[0])
    if node.kind == "chain" and set(node.tags) <= {"^", ":"}:
        return [variable for part in node.parts for variable in _combined_variables(part)]
    if node.kind == "constant" or (node.kind == "chain" and node.tags[0] in _ARITHMETIC):
        raise node.error(
            "a cluster is not computed by arithmetic. Write a^b for the combinations of a and b, "
            "a + b for two directions, or put the arithmetic inside I()."
        )
    return [node]
