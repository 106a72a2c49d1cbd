"""Covariances for rows that are dependent within clusters."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from olsformula import limits
from olsformula.arrays import Array
from olsformula.design.frame import ModelFrame
from olsformula.errors import DataError, ModelError, counted
from olsformula.inference.estimates import Sandwich
from olsformula.inference.sandwich import root_of
from olsformula.language.evaluate import Scope
from olsformula.language.sample import Pending, Rows
from olsformula.language.tree import Node
from olsformula.language.values import Factor, Matrix
from olsformula.models.model import Model
from olsformula.sources.table import ExtendedTable


class Groups(NamedTuple):
    codes: Array
    labels: Any  # an array with one for each code. Some may not occur


@dataclass(frozen=True)
class Clustering:
    """Expressions over the columns, or names of vectors in `vectors`."""

    nodes: tuple[Node, ...]
    vectors: Mapping[str, Any]

    @property
    def text(self) -> str:
        return " and ".join(node.text for node in self.nodes)

    @property
    def columns(self) -> list[str]:
        return [name for node in self.nodes for name in node.names()]

    def groups(self, model: Model, frame: ModelFrame, rows: Rows) -> list[Groups]:
        """The clusters of the frame's kept rows, in each direction."""
        return [self._groups(node, model, frame, rows) for node in self.nodes]

    def _groups(self, node: Node, model: Model, frame: ModelFrame, rows: Rows) -> Groups:
        table, given = frame.table, self.vectors.get(node.head)
        if given is not None and len(given) != table.size and not isinstance(given, pd.Series):
            given = _spread_over_table(given, model.data.sample)
        table = table if given is None else ExtendedTable(table, {node.head: given})
        try:
            value = Scope(table, model.data.recipe.constants, {}, rows).value(node)
        except Pending:
            raise node.error("with data in blocks, the cluster must be a column.") from None
        if isinstance(value, Matrix) or len(value) != table.size:
            raise DataError(f"the cluster {node.text} must have one value for each of the {table.size:,} rows")
        value = value if frame.kept is None else value[frame.kept]
        codes, labels = (
            (value.codes, np.array(value.levels, dtype=object))
            if isinstance(value, Factor)
            else pd.factorize(np.asarray(value))
        )
        if absent := int(np.count_nonzero(codes < 0)):
            raise DataError(
                f"the cluster {node.text} is missing in {counted(absent, 'row')} of the fit. Fill them, "
                "or refit without them"
            )
        return Groups(codes, labels)


def _spread_over_table(given: Any, frame: ModelFrame) -> Any:
    """A vector may also have one value for each row that was used."""
    if frame.kept is None or len(given) != frame.size:
        return given
    codes = np.full(frame.table.size, -1)
    codes[frame.kept] = pd.factorize(np.asarray(given))[0]
    return np.where(codes < 0, np.nan, codes)


class _Totals(NamedTuple):
    labels: Any
    scores: Array  # a column for each cluster that occurs

    def merge(self, other: _Totals) -> _Totals:
        codes, labels = pd.factorize(np.concatenate([self.labels, other.labels]))
        scores = np.zeros((len(self.scores), len(labels)))
        scores[:, codes[: len(self.labels)]] = self.scores
        scores[:, codes[len(self.labels) :]] += other.scores
        return _Totals(labels, scores)


def _totals(model: Model, groups: Groups, frame: ModelFrame) -> _Totals:
    layout, count = model.design.layout, len(groups.labels)
    if layout.starts[-1] * count > limits.BASIS_CELLS:
        raise ModelError(
            f"{count:,} clusters of {layout.width:,} coefficients pass the limit of {limits.BASIS_CELLS:,} sums"
        )
    totals, occurs = np.zeros((layout.starts[-1], count)), np.zeros(count, dtype=bool)
    for batch in model.design.batches(frame, list(model.data.request.offsets)):
        codes = groups.codes[batch.span].astype(np.intp)
        batch.block.add_by_group(totals, codes, model.scores(batch))
        occurs[codes] = True
    return _Totals(groups.labels[occurs], layout.contracted(totals if occurs.all() else totals[:, occurs]))


def _one_way_totals(clustering: Clustering, model: Model, frame: ModelFrame) -> _Totals:
    frame = frame.without_zero_weights()
    return _totals(model, clustering.groups(model, frame, Rows.BLOCK)[0], frame)


def clustered(kind: str, clustering: Clustering, model: Model) -> Sandwich:
    """With several directions, their meats add up, less those of their intersections."""
    data = model.data
    if not data.in_memory and len(clustering.nodes) == 1:
        signed = [
            (1, data.fold(partial(_one_way_totals, clustering, model.travelling()), _Totals.merge, clustering.columns))
        ]
    else:
        frame = data.whole("clustering in two directions").without_zero_weights()
        directions = clustering.groups(model, frame, Rows.ALL)
        sets = (each for size in range(len(directions)) for each in combinations(directions, size + 1))
        signed = [((-1) ** (len(each) + 1), _totals(model, _intersection(each), frame)) for each in sets]
    counts = [len(totals.labels) for _, totals in signed[: len(clustering.nodes)]]
    require_two_clusters(min(counts))
    meat = np.zeros((model.rank, model.rank))
    for sign, (labels, scores) in signed:
        in_basis = model.solution.factor.whitener.T @ scores
        meat += sign * len(labels) / (len(labels) - 1) * (in_basis @ in_basis.T)
    root = root_of(meat) if len(signed) == 1 else _root_without_negative_part(model, meat)
    scale = model.per_degree_of_freedom(model.nobs - 1 if kind == "HC1" else model.df_residual)
    return Sandwich(
        f"by {clustering.text}",
        cluster_description(clustering, counts, kind),
        root * scale**0.5,
        min(counts) - 1,
        partial(clustered, kind, clustering),
    )


def require_two_clusters(count: int) -> None:
    if count < 2:
        raise ModelError("clustered errors need at least two clusters, and many more to be trusted")


def cluster_description(clustering: Clustering, counts: list[int], kind: str) -> str:
    directions = " and ".join(f"{node.text} ({count:,} clusters)" for node, count in zip(clustering.nodes, counts))
    return f"clustered by {directions}, {kind}"


def _intersection(directions: tuple[Groups, ...]) -> Groups:
    groups = directions[0]
    for other in directions[1:]:
        groups = Groups(*pd.factorize(groups.codes.astype(np.int64) * len(other.labels) + other.codes))
    return groups


def _root_without_negative_part(model: Model, meat: Array) -> Array:
    """Negative eigenvalues of the coefficients' covariance become zero, as Cameron, Gelbach and Miller propose."""
    factor = model.solution.factor
    if np.linalg.eigvalsh(meat)[0] >= 0:
        return root_of(meat)
    values, vectors = np.linalg.eigh(factor.inverse @ meat @ factor.inverse.T)
    return np.asarray(factor.of_kept(factor.raw) @ (vectors * np.sqrt(np.maximum(values, 0))))
