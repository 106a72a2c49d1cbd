"""Covariances for rows that are dependent within clusters.

With s_g the sum of the scores in cluster g, the meat is the sum of s_g s_g'. With several directions it is
that of each direction, less that of each pair's intersection, plus that of each triple's (Cameron, Gelbach
and Miller, 2011). HC0 multiplies each by G / (G - 1) for its G clusters, and HC1 also by (n - 1) / (n - k).
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import combinations
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd
import scipy

from olsformula import limits
from olsformula.arrays import Array
from olsformula.design.design import Batch
from olsformula.design.frame import ModelFrame
from olsformula.design.groupings import used_levels
from olsformula.errors import DataError, ModelError, counted
from olsformula.inference.covariance.meat import score_unit
from olsformula.inference.covariance.multi_way import MultiWay
from olsformula.inference.covariance.sandwich import Sandwich
from olsformula.inference.covariance.split import SplitMultiWay, SplitSandwich
from olsformula.language.convert import as_value
from olsformula.language.evaluate import Scope
from olsformula.language.sample import Extent, Pending
from olsformula.language.tree import Node
from olsformula.language.values import Matrix, Value, distinct_values
from olsformula.models.capabilities import WithScores
from olsformula.models.covariance import Covariance
from olsformula.models.model import Model
from olsformula.solve.eliminated_basis import EliminatedBasis
from olsformula.solve.products import combined
from olsformula.solve.split_root import SplitRoot
from olsformula.solve.triangle import triangle_of
from olsformula.sources.table import ExtendedTable

_TYPICAL_ROWS = 500
_ROUNDING_SHARE = 1e-13  # of the response: all the residual that a row with leverage 1 has
_CANCELLED_SHARE = 1e-6  # above what an iteration leaves of the scores' sum


class Groups(NamedTuple):
    """The cluster of each row. Labels let the clusters of different blocks be matched."""

    codes: Array
    labels: tuple[Array, ...]  # for each variable, its value in each cluster. Some clusters may not occur

    @property
    def size(self) -> int:
        return len(self.labels[0])

    @staticmethod
    def of(value: Value) -> Groups:
        codes, labels = distinct_values(value)
        return Groups(codes, (np.asarray(labels),))

    @staticmethod
    def in_any_order(value: Value) -> Groups:
        """The same clusters in another order, with no hashing of whole numbers and no label written."""
        codes, levels = used_levels(value)
        return Groups(codes, (levels.keys.to_numpy(),))

    @staticmethod
    def combined(parts: Sequence[Groups]) -> Groups:
        """One cluster for each combination that occurs."""
        groups = parts[0]
        for other in parts[1:]:
            codes, pairs = pd.factorize(groups.codes.astype(np.int64) * other.size + other.codes)
            first, second = np.divmod(pairs, max(other.size, 1))
            labels = [each[first] for each in groups.labels] + [each[second] for each in other.labels]
            groups = Groups(codes, tuple(labels))
        return groups


class Direction(NamedTuple):
    """One way of clustering: by the combinations of these variables."""

    text: str
    variables: tuple[Node, ...]


@dataclass(frozen=True)
class Clustering:
    """Each variable is an expression over the columns, or the name of a vector in `vectors`."""

    directions: tuple[Direction, ...]
    vectors: Mapping[str, Any]

    @property
    def text(self) -> str:
        return " and ".join(direction.text for direction in self.directions)

    @property
    def columns(self) -> list[str]:
        return [name for direction in self.directions for node in direction.variables for name in node.names()]

    def groups(self, model: Model, frame: ModelFrame, rows: Extent, *, any_order: bool = False) -> list[Groups]:
        """The clusters of the frame's kept rows, in each direction. Seeded draws depend on their order."""
        found = []
        for direction in self.directions:
            parts = [self._groups(node, model, frame, rows, any_order=any_order) for node in direction.variables]
            found.append(Groups.combined(parts))
        return found

    def _groups(self, node: Node, model: Model, frame: ModelFrame, rows: Extent, *, any_order: bool) -> Groups:
        table, given = frame.table, self.vectors.get(node.head)
        if given is not None:
            if len(given) != table.size and not isinstance(given, pd.Series):
                given = _spread_over_table(given, model.data.sample)
            table = ExtendedTable(table, {node.head: given})
        try:
            value = Scope(table, model.data.recipe.constants, {}, rows).value(node)
        except Pending:
            raise node.error("with data in blocks, the cluster must be a column.") from None
        if isinstance(value, Matrix) or len(value) != table.size:
            raise DataError(f"the cluster {node.text} must have one value for each of the {table.size:,} rows")
        if frame.kept is not None:
            value = value[frame.kept]
        groups = Groups.in_any_order(value) if any_order else Groups.of(value)
        if absent := int(np.count_nonzero(groups.codes < 0)):
            raise DataError(
                f"the cluster {node.text} is missing in {counted(absent, 'row')} of the fit. Fill them, "
                "or refit without them"
            )
        return groups


def _spread_over_table(given: Any, frame: ModelFrame) -> Any:
    """A vector may also have one value for each row that was used."""
    if frame.kept is None or len(given) != frame.size:
        return given
    codes = np.full(frame.table.size, -1)
    codes[frame.kept] = distinct_values(as_value(given, "cluster"))[0]
    return np.where(codes < 0, np.nan, codes)


class _Totals(NamedTuple):
    """The sum of the scores in each cluster that occurs, as columns.

    With an eliminated factor they are in its basis: `scores` has the narrow coordinates, and `of_levels` the others.
    """

    labels: tuple[Array, ...]
    scores: Array
    of_levels: Any = None  # sparse

    def merge(self, other: _Totals) -> _Totals:
        if not other.scores.size:
            return self
        if not self.scores.size:
            return other
        groups = Groups.combined([Groups.of(_joined(*pair)) for pair in zip(self.labels, other.labels)])
        own_count = self.scores.shape[1]
        scores = np.zeros((len(self.scores), groups.size))
        scores[:, groups.codes[:own_count]] = self.scores
        scores[:, groups.codes[own_count:]] += other.scores
        if self.of_levels is None:
            return _Totals(groups.labels, scores)
        both = scipy.sparse.hstack([self.of_levels, other.of_levels], format="coo")
        positions = (both.row, groups.codes[both.col])
        of_levels = scipy.sparse.csr_array((both.data, positions), shape=(both.shape[0], groups.size))
        return _Totals(groups.labels, scores, of_levels)


def _joined(first: Array, second: Array) -> Array:
    """Integers that became floats, beside a block of another type, would lose their last digits."""
    return np.concatenate([first, second], dtype=first.dtype if first.dtype == second.dtype else object)


def _totals(model: WithScores, groups: Groups, frame: ModelFrame) -> _Totals:
    if model.solution.eliminated is not None:
        return _split_totals(model, model.solution.eliminated, groups, frame)
    layout = model.design.layout
    occurs = np.zeros(groups.size, dtype=bool)

    def sums_of(batches: Iterator[Batch]) -> Array:
        sums = _zero_totals(layout.starts[-1], groups, width=layout.width)
        for batch in batches:
            codes = groups.codes[batch.span].astype(np.intp)
            block, scores = model.block_and_scores(batch)
            block.add_by_group(sums, codes, scores)
            occurs[codes] = True
        return sums

    offsets = list(model.data.request.offsets)
    count = layout.starts[-1] * groups.size
    if count > frame.size:  # too many for each thread to have its own
        totals = sums_of(model.design.batches(frame, offsets))
    else:
        totals = reduce(np.add, model.design.in_shares(sums_of, frame, offsets, sums=count))
    if occurs.all():
        return _Totals(groups.labels, layout.contracted(totals))
    return _Totals(tuple(each[occurs] for each in groups.labels), layout.contracted(totals[:, occurs]))


def _zero_totals(rows: int, groups: Groups, *, width: int) -> Array:
    if rows * groups.size > limits.BASIS_CELLS:
        raise ModelError(
            f"{groups.size:,} clusters of {width:,} coefficients pass the limit of {limits.BASIS_CELLS:,} sums"
        )
    return np.zeros((rows, groups.size))


def _split_totals(model: WithScores, basis: EliminatedBasis, groups: Groups, frame: ModelFrame) -> _Totals:
    totals = _zero_totals(len(basis.others), groups, width=len(basis.others))
    levels, entries = [], []
    for batch in model.design.batches(frame, list(model.data.request.offsets)):
        codes, scores = groups.codes[batch.span].astype(np.intp), model.scores(batch) / score_unit(model)
        for span, piece in basis.pieces(model.scored_block(batch)):
            rows = basis.of_block(piece)
            levels.append(rows.levels)
            entries.append(rows.entries * scores[span])
            for sums, coordinate in zip(totals, rows.narrow):
                np.add.at(sums, codes[span], coordinate * scores[span])
    positions = (np.concatenate(levels), groups.codes)
    of_levels = scipy.sparse.csr_array((np.concatenate(entries), positions), shape=(basis.level_count, groups.size))
    occurring = np.flatnonzero(np.bincount(groups.codes, minlength=groups.size))
    return _Totals(tuple(each[occurring] for each in groups.labels), totals[:, occurring], of_levels[:, occurring])


def _intersections(directions: int) -> list[tuple[int, ...]]:
    """Each direction alone, then each pair, and so on."""
    return [chosen for size in range(1, directions + 1) for chosen in combinations(range(directions), size)]


def _totals_of_intersections(
    clustering: Clustering, model: WithScores, rows: Extent, frame: ModelFrame
) -> list[_Totals]:
    frame = frame.without_zero_weights()
    groups = clustering.groups(model, frame, rows, any_order=True)
    return [
        _totals(model, Groups.combined([groups[direction] for direction in chosen]), frame)
        for chosen in _intersections(len(groups))
    ]


def _merge_each(first: list[_Totals], second: list[_Totals]) -> list[_Totals]:
    return [one.merge(other) for one, other in zip(first, second)]


def clustered(kind: str, clustering: Clustering, model: WithScores) -> Covariance:
    """`kind` is CR0, HC0 or HC1."""
    data, directions = model.data, len(clustering.directions)
    step = partial(_totals_of_intersections, clustering, model.without_rows(), data.extent)
    totals = data.fold(step, _merge_each, clustering.columns)
    counts = [each.scores.shape[1] for each in totals[:directions]]
    require_two_clusters(min(counts))
    roots = [_root(kind, model, each) for each in totals]
    is_split = model.solution.eliminated is not None
    label, description = f"by {clustering.text}", cluster_description(clustering, counts, kind)
    df = min(counts) - 1
    if directions == 1 and is_split:
        return SplitSandwich(root=roots[0], noise=_noise(model), df=df, label=label, description=description)
    if directions == 1:
        return Sandwich(root=roots[0], noise=noise_of(roots[0], model), df=df, label=label, description=description)
    signs = tuple((-1) ** (len(chosen) + 1) for chosen in _intersections(directions))
    multi_way = SplitMultiWay if is_split else MultiWay
    return multi_way(
        parts=tuple(roots), signs=signs, directions=directions, df=df, label=label, description=description
    )


def _root(kind: str, model: WithScores, totals: _Totals) -> Array:
    correction = _small_sample_factor(kind, model, clusters=totals.scores.shape[1]) ** 0.5
    if totals.of_levels is not None:
        return cast(Array, SplitRoot(totals.of_levels, totals.scores, score_unit(model) * correction))
    return np.asarray(root_of_totals(combined(model.solution.factor.centred_inverse.T, totals.scores)) * correction)


def root_of_totals(totals: Array) -> Array:
    """L with L L' = T T'. Forming T T' would let one huge total cost the other clusters twice as many digits."""
    coefficients, clusters = totals.shape
    return totals if clusters <= coefficients else triangle_of(totals.T).T


def noise_of(root: Array, model: Model) -> float:
    """The spread below which the totals have only cancelled, as a cluster's own dummy's do. 0 if none is so small."""
    noise = _noise(model)
    coefficients, directions = root.shape
    is_clear = directions == coefficients and np.linalg.svd(np.nan_to_num(root), compute_uv=False)[-1] > noise
    return 0.0 if is_clear else noise


def _noise(model: Model) -> float:
    """It is judged by a small residual among the first rows, so that one huge response does not set it."""
    batch = next(model.design.batches(model.data.first_rows(_TYPICAL_ROWS), list(model.data.request.offsets)))
    sizes = np.abs(model.pearson_residuals(batch))
    is_real = np.abs(model.residuals(batch, "response")) > _ROUNDING_SHARE * np.abs(model.observed(batch))
    sizes = np.sort(sizes[is_real & (sizes > 0)])
    if not len(sizes):
        return 0.0
    lower_quartile = float(sizes[len(sizes) // 4])
    return _CANCELLED_SHARE * lower_quartile


def _small_sample_factor(kind: str, model: Model, *, clusters: int) -> float:
    if model.df_residual < 1:
        return np.nan
    if kind == "CR0":
        return 1.0
    factor = clusters / (clusters - 1)
    return factor * (model.nobs - 1) / model.df_residual if kind == "HC1" else factor


def require_two_clusters(count: int) -> None:
    if count < 2:
        raise ModelError("clustered errors need at least two clusters, and many more to be trusted")


def cluster_description(clustering: Clustering, counts: list[int], kind: str) -> str:
    counted_directions = [f"{each.text} ({count:,} clusters)" for each, count in zip(clustering.directions, counts)]
    return f"clustered by {' and '.join(counted_directions)}, {kind}"
