"""The subsets of each size with the least residual sum of squares (RSS), from the triangular factor alone.

A *node* is a model, some of whose columns are *free* to be dropped. It stands for all that keep at least one of
those. With X = QR, give each free column its row a of R^-1, and let z = Q'y. Dropping a set of columns then raises
the RSS by the squared length of the projection of z on their vectors a. So:

- one column costs (a'z)^2 / a'a, and a set costs at least as much as its dearest member;
- the vectors are scaled so that their matrix has norm 1, which projection cannot raise. So a set also costs at
  least the sum of its (a'z)^2, which is nearly its true cost if the columns are nearly uncorrelated;
- with the columns in order of cost, one QR factorisation of [a ... z] gives the cost of the k cheapest, for all k;
- any other set has a dearest member i. It belongs to the child that drops i, keeps the dearer columns, and leaves
  the cheaper ones free. The child's vectors are the parent's, less their projections on that of i.

A node in which at most two free columns may stay needs no children unless some pair comes near a record.

A node whose RSS is no better than the best yet of each size that it could reach is left out with all its children
(Furnival and Wilson 1974; Hofmann, Gatu and Kontoghiorghes 2007). No RSS comes from cross-products, so the
condition number is not squared. Nodes with equally many free columns are stacked, and treated all at once.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy

from olsformula.arrays import Array

_STACK_CELLS = 1 << 17  # of the nodes that are treated at once
_WAITING_CELLS = 1 << 22  # beyond which the search finishes small nodes before it opens large ones
_WORK_OF_A_NODE, _WORK_OF_A_STACK = 50, 20_000  # the overheads, as numbers of cells
_CUBIC_FROM = 200  # the number of free columns at which factorising takes as long as all else
_WORK_BEFORE_FORECAST = 50_000_000  # about a second
_FORECAST_CELLS = 1 << 17  # of the nodes that a forecast samples, of each number of free columns
_FORECAST_MARGIN = 10  # a forecast is rough, and too high while the records are poor
_ROUNDING_OF_PAIRS = 1e-7


class TooLongError(Exception):
    """The search would take far more work than its budget."""


class Nodes(NamedTuple):
    """A stack of nodes, along the first axis of each array."""

    vectors: Array  # a for each free column and then z, along the second axis
    free: Array  # which columns those are
    members: Array  # for every column, whether the model has it
    size: Array  # how many it has
    rss: Array

    def only(self, chosen: Array | slice) -> Nodes:
        return Nodes(*(part[chosen] for part in self))

    @property
    def free_count(self) -> int:
        return int(self.free.shape[1])


class Records:
    """The best subsets so far, of each size in `sizes`."""

    def __init__(self, width: int, sizes: range, nbest: int) -> None:
        self.sizes = sizes
        self._nbest = nbest
        self._best: dict[int, dict[tuple[int, ...], float]] = {size: {} for size in sizes}
        self.to_beat = np.full(width + 1, -np.inf)  # by size
        self.to_beat[sizes] = np.inf

    def subsets(self) -> list[tuple[int, ...]]:
        """By size, and then from the best."""
        return [subset for best in self._best.values() for subset in best]

    def contenders(self, sizes: Array, rss: Array) -> list[tuple[int, int]]:
        """Where the entries of a table of RSS lie that may be records."""
        rows, columns = np.nonzero(rss < self.to_beat[sizes])
        sizes, rss = sizes[rows, columns], rss[rows, columns]
        order = np.lexsort((rss, sizes))
        place_in_size = np.arange(len(order)) - np.searchsorted(sizes[order], sizes[order])
        order = order[place_in_size < self._nbest]
        return list(zip(rows[order].tolist(), columns[order].tolist()))

    def offer(self, members: Array, rss: float) -> None:
        subset = tuple(np.flatnonzero(members).tolist())
        size = len(subset)
        if rss >= self.to_beat[size]:
            return
        ranked = sorted((self._best[size] | {subset: rss}).items(), key=lambda entry: entry[1])[: self._nbest]
        self._best[size] = dict(ranked)
        if len(ranked) == self._nbest:
            self.to_beat[size] = ranked[-1][1]


def search(root: Nodes, records: Records, *, budget: int) -> Iterator[int]:
    """Offer `records` every subset under `root` that may be one. Yields the work of each step, in cells.

    Raises TooLongError as soon as forecasts put the work far above `budget`.
    """
    vectors = root.vectors.copy()
    vectors[0, :-1] /= np.linalg.norm(vectors[0, :-1], ord=2)
    root = root._replace(vectors=vectors)
    waiting: defaultdict[int, list[Nodes]] = defaultdict(list, {root.free_count: [root]})
    waiting_cells = root.vectors.size
    spent, next_forecast = 0, _WORK_BEFORE_FORECAST
    while waiting:
        # Children have fewer free columns, so taking the most first fills the stacks, and the fewest empties them.
        free_count = max(waiting) if waiting_cells < _WAITING_CELLS else min(waiting)
        nodes = _take_stack(waiting[free_count])
        if not waiting[free_count]:
            del waiting[free_count]
        waiting_cells -= nodes.vectors.size
        for children in _explore(nodes, records):
            waiting[children.free_count].append(children)
            waiting_cells += children.vectors.size
        work = _WORK_OF_A_STACK + _work(nodes)
        yield work
        spent += work
        if spent > next_forecast:
            next_forecast *= 4
            if all(_is_forecast_above(_FORECAST_MARGIN * budget, root, records, seed) for seed in range(3)):
                raise TooLongError


def _work(nodes: Nodes) -> int:
    cell_work = nodes.vectors.size * (_CUBIC_FROM + nodes.free_count) // _CUBIC_FROM
    return _WORK_OF_A_NODE * len(nodes.rss) + cell_work


def _is_forecast_above(limit: int, root: Nodes, records: Records, seed: int) -> bool:
    """Estimate the whole search's work from a sample of nodes, each of which stands for many (Chen 1992)."""
    random = np.random.default_rng(seed)
    waiting: defaultdict[int, list[tuple[Nodes, float]]] = defaultdict(list, {root.free_count: [(root, 1.0)]})
    forecast = 0.0
    while waiting and forecast <= limit:
        nodes, weight = _sample(waiting.pop(max(waiting)), random)
        forecast += weight * _work(nodes)
        for children in _explore(nodes, records):
            pieces = waiting[children.free_count]
            pieces.append((children, weight))
            if sum(piece.vectors.size for piece, _ in pieces) > 2 * _FORECAST_CELLS:
                pieces[:] = [_sample(pieces, random)]
    return forecast > limit


def _sample(pieces: list[tuple[Nodes, float]], random: np.random.Generator) -> tuple[Nodes, float]:
    """From stacks with the weight of each of their nodes, one short stack with the same total weight."""
    weights = np.concatenate([np.full(len(nodes.rss), weight) for nodes, weight in pieces])
    nodes = _joined([nodes for nodes, _ in pieces])
    count = min(len(weights), 1 + _FORECAST_CELLS // nodes.vectors[0].size)
    weight = float(weights.sum()) / count
    evenly_spaced = weight * (random.random() + np.arange(count))
    return nodes.only(np.searchsorted(weights.cumsum()[:-1], evenly_spaced)), weight


def _joined(pieces: list[Nodes]) -> Nodes:
    return Nodes(*map(np.concatenate, zip(*pieces)))


def _take_stack(pieces: list[Nodes]) -> Nodes:
    taken, cells = [], 0
    while pieces and cells < _STACK_CELLS:
        taken.append(pieces.pop())
        cells += taken[-1].vectors.size
    return _joined(taken)


def _explore(nodes: Nodes, records: Records) -> Iterator[Nodes]:
    """Offer the nodes' own subsets, and yield the children that may hold better ones."""
    nodes, costs = _promising_in_order_of_cost(nodes, records)
    if not len(costs):
        return
    nodes = nodes._replace(vectors=_triangles(nodes.vectors))
    _offer_without_cheapest(nodes, records)
    room = records.sizes[-1] - (nodes.size - nodes.free_count)
    is_settled = room <= 2
    if is_settled.any():
        is_settled[is_settled] = _settle_without_children(nodes.only(is_settled), records)
    # Column i of these tables is the child that drops free column i + 1, and reaches sizes down to size - i - 1.
    bounds = nodes.rss[:, np.newaxis] + costs[:, 1:]
    easiest_record = np.maximum.accumulate(records.to_beat[_sizes(nodes)[:, 1:]], axis=1)
    is_open = (bounds < easiest_record) & _can_afford_to_drop(nodes, records)
    is_open[is_settled] = False
    for child in np.flatnonzero(is_open.any(axis=0)).tolist():
        parents = np.flatnonzero(is_open[:, child])
        yield _children(nodes, parents, dropped=child + 1, rss=bounds[parents, child])


def _triangles(vectors: Array) -> Array:
    """The same vectors, rotated into lower triangles. The raw form holds R', and reflectors above it."""
    raw = np.linalg.qr(vectors.transpose(0, 2, 1), mode="raw")[0]
    return np.asarray(raw * np.tri(*raw.shape[1:]))


def _squared_products(nodes: Nodes) -> Array:
    """(a'z)^2 for each free column."""
    return np.asarray(np.einsum("nij,nj->ni", nodes.vectors[:, :-1], nodes.vectors[:, -1]) ** 2)


def _sums_of_least(products: Array) -> Array:
    """Of the 0, 1, ... least in each row, but not all."""
    sums = np.zeros_like(products)
    sums[:, 1:] = np.sort(products, axis=1)[:, :-1].cumsum(axis=1)
    return sums


def _can_afford_to_drop(nodes: Nodes, records: Records) -> Array:
    """For each child, whether its column and some number of others could go for less than a record allows."""
    products = _squared_products(nodes)
    least_rss = nodes.rss[:, np.newaxis] + _sums_of_least(products)[:, :-1]
    allowances = records.to_beat[_sizes(nodes)[:, 1:]] - least_rss
    return np.asarray(products[:, 1:] < np.maximum.accumulate(allowances, axis=1))


def _sizes(nodes: Nodes) -> Array:
    """After dropping 0, 1, ... of the free columns, but not all."""
    return np.asarray(nodes.size[:, np.newaxis] - np.arange(nodes.free_count))


def _promising_in_order_of_cost(nodes: Nodes, records: Records) -> tuple[Nodes, Array]:
    """The nodes that may hold a record, with their free columns from the cheapest, and the costs of those."""
    columns, products = nodes.vectors[:, :-1], _squared_products(nodes)
    costs = products / np.einsum("nij,nij->ni", columns, columns)
    ordered_costs = np.sort(costs, axis=1)
    bounds = np.zeros_like(costs)
    bounds[:, 1:] = ordered_costs[:, :-1]  # any k columns cost at least as much as the k-th cheapest
    bounds = nodes.rss[:, np.newaxis] + np.maximum(bounds, _sums_of_least(products))
    promising = np.flatnonzero((bounds < records.to_beat[_sizes(nodes)]).any(axis=1))
    order = np.argsort(costs[promising], axis=1)
    order_with_effects = np.column_stack([order, np.full(len(order), nodes.free_count)])
    ordered = Nodes(
        vectors=nodes.vectors[promising[:, np.newaxis], order_with_effects],
        free=nodes.free[promising[:, np.newaxis], order],
        members=nodes.members[promising],
        size=nodes.size[promising],
        rss=nodes.rss[promising],
    )
    return ordered, ordered_costs[promising]


def _offer_without_cheapest(nodes: Nodes, records: Records) -> None:
    rises = nodes.vectors[:, -1, : nodes.free_count - 1] ** 2
    rss = np.cumsum(np.column_stack([nodes.rss, rises]), axis=1)
    for node, dropped_count in records.contenders(_sizes(nodes), rss):
        members = nodes.members[node].copy()
        members[nodes.free[node, :dropped_count]] = False
        records.offer(members, rss[node, dropped_count])


def _settle_without_children(nodes: Nodes, records: Records) -> Array:
    """Where at most two free columns may stay, offer each alone. Says which nodes have no pair that may be a record.

    Inverting the vectors gives back the columns of R.
    """
    count = nodes.free_count
    columns = _inverses(nodes.vectors[:, :-1, :count]).transpose(0, 2, 1)
    columns = columns / np.sqrt(np.einsum("nij,nij->ni", columns, columns))[:, :, np.newaxis]
    effects = nodes.vectors[:, -1, :count]
    slopes = np.einsum("nij,nj->ni", columns, effects)
    residuals = effects[:, np.newaxis] - slopes[:, :, np.newaxis] * columns
    left_over = np.einsum("nij,nij->ni", residuals, residuals)
    rss = nodes.rss[:, np.newaxis] + left_over
    sizes = nodes.size - count + 1
    for node, staying in records.contenders(np.broadcast_to(sizes[:, np.newaxis], rss.shape), rss):
        members = nodes.members[node].copy()
        members[np.delete(nodes.free[node], staying)] = False
        records.offer(members, rss[node, staying])
    # After column i, column j explains (c_j'r_i)^2 / (1 - (c_i'c_j)^2). Rounding is made to count in a pair's favour.
    transposed = columns.transpose(0, 2, 1)
    independence = 1 - _ROUNDING_OF_PAIRS - (columns @ transposed) ** 2
    independence[:, np.arange(count), np.arange(count)] = 1
    needed = rss * (1 - _ROUNDING_OF_PAIRS) - records.to_beat[records.sizes[-1]]
    may_be_record = (residuals @ transposed) ** 2 >= np.maximum(needed, 0)[:, :, np.newaxis] * independence
    return np.asarray((sizes == records.sizes[-1]) | ~may_be_record.any(axis=(1, 2)))


def _inverses(lower: Array) -> Array:
    """Of a stack of lower triangles. numpy's own inverse would factorise each first, at several times the cost."""
    return np.array([scipy.linalg.lapack.dtrtri(triangle, lower=True)[0] for triangle in lower])


def _children(nodes: Nodes, parents: Array, *, dropped: int, rss: Array) -> Nodes:
    """The vectors are triangular, so those up to `dropped` are zero beyond that coordinate."""
    end = dropped + 1
    vectors = nodes.vectors[parents, :end, :end]
    direction = vectors[:, -1].copy()
    vectors[:, -1] = nodes.vectors[parents, -1, :end]
    shares = np.einsum("nij,nj->ni", vectors, direction) / np.einsum("nj,nj->n", direction, direction)[:, np.newaxis]
    vectors -= np.einsum("ni,nj->nij", shares, direction)
    members = nodes.members[parents]
    members[np.arange(len(parents)), nodes.free[parents, dropped]] = False
    return Nodes(vectors, nodes.free[parents, :dropped], members, nodes.size[parents] - 1, rss)
