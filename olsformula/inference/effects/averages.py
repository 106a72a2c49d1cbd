"""Weighted means over rows, within groups, of quantities that depend on the coefficients, and their gradients."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from olsformula import limits
from olsformula.arrays import Array
from olsformula.design.design import Batch
from olsformula.design.frame import ModelFrame
from olsformula.design.new_weights import NewWeights
from olsformula.design.term_columns import TermColumns
from olsformula.errors import DataError, ModelError
from olsformula.language.functions.factors import LevelCount
from olsformula.language.times import Dates, dates, timestamps
from olsformula.language.values import Factor, Value, distinct_values, numbers
from olsformula.models.estimates import Estimates
from olsformula.models.links import Link
from olsformula.solve.block import Block
from olsformula.sources.table import Table

Group = tuple[Any, ...]  # a value of each column of by=, with None for a missing one


class ChangedRows(Table):
    """Some rows of a table, in which each of the `changed` columns holds one value throughout."""

    def __init__(self, table: Table, rows: Array | slice, size: int, changed: Mapping[str, Value]) -> None:
        super().__init__(size)
        self.names = table.names
        self.table = table
        self.rows = rows
        self.changed = changed

    def _read(self, name: str) -> Value:
        if name in self.changed:
            return self.changed[name][np.zeros(self.size, dtype=np.intp)]
        return self.table.column(name)[self.rows]


@dataclass
class WeightedBatch:
    """A batch with each row's weight and group, and what all its averages share."""

    estimates: Estimates
    link: Link
    batch: Batch
    weights: Array
    groups: Array
    group_count: int

    def table(self, changed: Mapping[str, Value]) -> Table:
        return ChangedRows(self.batch.frame.table, self.batch.rows, self.batch.size, changed)

    @cached_property
    def values(self) -> dict[str, Value]:
        return {key: self.batch.value(key) for key in self.estimates.recipe.request.predictors}

    @cached_property
    def predictor(self) -> Array:
        return self.estimates.predictions(self.batch, is_new=False).values

    @cached_property
    def link_derivatives(self) -> tuple[Array, Array]:
        """The weights times mu', and times mu''."""
        mean = self.link.inverse(self.predictor)
        first = self.weights * self.link.slope(self.predictor, mean)
        return first, first * self.link.relative_curvature(self.predictor, mean)

    @cached_property
    def _block(self) -> Block:
        return self.batch.uncentred_block()

    def sums(self, vector: Array) -> Array:
        """One for each group."""
        if self.group_count == 1:
            return np.array([vector.sum()])
        return np.bincount(self.groups, vector, self.group_count)

    def design_sums(self, vector: Array) -> Array:
        """X'v, with a row for each group."""
        block = self._block
        if self.group_count == 1:
            return block.transposed_times(vector)[np.newaxis]
        stored = np.zeros((block.layout.starts[-1], self.group_count))
        block.add_by_group(stored, self.groups, vector)
        return block.layout.contracted(stored).T

    @cached_property
    def _absorbed_columns(self) -> Array | None:
        return self.estimates.absorbed_columns(self.batch)

    def absorbed_sums(self, vector: Array) -> Array | float:
        """The part of X'v that absorbed effects take back, as they are fitted anew to other coefficients."""
        if self._absorbed_columns is None:
            return 0.0
        if self.group_count == 1:
            return np.asarray(self._absorbed_columns @ vector)[np.newaxis]
        return np.array([self.sums(column * vector) for column in self._absorbed_columns]).T


class TermRows:
    """The columns of one term at given values of its variables. Its dummies are never built."""

    def __init__(self, term: TermColumns, values: Mapping[str, Value], coding: Any) -> None:
        """`coding` is the term's `cell_coding`, or None if it has no factor."""
        self.term = term
        self.coding = coding
        if coding is None:
            self.numbers = np.atleast_2d(np.asarray(term.numbers(values, slice(None)), dtype=np.float64))
        else:
            self.coded_columns = term.coded_columns(values, slice(None), None)

    def times(self, coefficients: Array) -> Array:
        """The term's part of X b."""
        own = coefficients[self.term.span]
        if self.coding is None:
            return np.asarray(np.einsum("j,jm->m", own, self.numbers))
        parts = []
        for positions, (cells, values) in zip(self.term.order, self.coded_columns):
            effects = (self.coding @ own[positions]).take(cells)
            parts.append(effects if values is None else effects * values)
        return np.asarray(np.sum(parts, axis=0))

    def sums(self, rows: WeightedBatch, vector: Array) -> Array:
        """The term's part of X'v, with a row for each group."""
        if self.coding is None:
            return np.array([rows.sums(column * vector) for column in self.numbers]).T
        sums = np.empty((rows.group_count, self.term.width))
        count = self.term.cells
        for positions, (cells, values) in zip(self.term.order, self.coded_columns):
            weighted = vector if values is None else vector * values
            by_cell = np.bincount(rows.groups * count + cells, weighted, rows.group_count * count)
            sums[:, positions] = by_cell.reshape(-1, count) @ self.coding
        return sums


def cell_coding(term: TermColumns) -> Any:
    return term.cell_coding() if term.codings else None


class Totals(NamedTuple):
    """What merges over blocks. A group's sums have a row for each quantity: its gradient, and last its value."""

    sums: dict[Group, Array]
    weights: dict[Group, float]
    levels: dict[str, LevelCount]

    def merge(self, other: Totals) -> Totals:
        sums, weights = dict(self.sums), dict(self.weights)
        for group in other.sums:
            sums[group] = sums.get(group, 0.0) + other.sums[group]
            weights[group] = weights.get(group, 0.0) + other.weights[group]
        _require_few(sum(each.size for each in sums.values()))
        return Totals(sums, weights, {name: count.merge(other.levels[name]) for name, count in self.levels.items()})

    def means(self, by: Sequence[str]) -> tuple[list[Group], Array]:
        """The groups that have weight, in level order, and their means: by quantity, group and column."""
        ranks = {}
        for name, count in self.levels.items():
            ranks[name] = {level: rank for rank, level in enumerate(count.occurring())}

        def order(group: Group) -> list[tuple[bool, Any]]:
            return [(each is None, ranks.get(name, {}).get(each, each)) for name, each in zip(by, group)]

        groups = sorted((group for group, weight in self.weights.items() if weight > 0), key=order)
        if not groups:
            raise DataError("there is nothing to average: no row is complete and has a positive weight")
        return groups, np.stack([self.sums[group] / self.weights[group] for group in groups], axis=1)


class Quantities(NamedTuple):
    """`add` adds a batch's weighted sums to an array by quantity, group and column, as in `Totals`."""

    size: int
    add: Callable[[WeightedBatch, Array], None]


@dataclass(frozen=True, kw_only=True)
class Averaging:
    """The step of the fold. It holds no rows."""

    estimates: Estimates
    link: Link
    quantities: Sequence[Quantities]
    by: Sequence[str]
    weights: NewWeights | None

    def of_frame(self, frame: ModelFrame) -> Totals:
        design = self.estimates.design
        columns = {name: frame.column(name) for name in self.by}
        codes, groups = _groups(list(columns.values()), frame.size)
        weights = self._weights(frame)
        count = sum(each.size for each in self.quantities)
        _require_few(count * len(groups) * (design.width + 1))
        sums = np.zeros((count, len(groups), design.width + 1))
        batches = design.batches(frame, list(self.estimates.recipe.request.offsets)) if frame.size else ()
        with np.errstate(all="ignore"):
            for batch in batches:
                span = batch.span
                rows = WeightedBatch(self.estimates, self.link, batch, weights[span], codes[span], len(groups))
                start = 0
                for each in self.quantities:
                    each.add(rows, sums[start : start + each.size])
                    start += each.size
        return Totals(
            sums=dict(zip(groups, sums.swapaxes(0, 1))),
            weights=dict(zip(groups, np.bincount(codes, weights, len(groups)).tolist())),
            levels={name: LevelCount.of(value) for name, value in columns.items() if isinstance(value, Factor)},
        )

    def _weights(self, frame: ModelFrame) -> Array:
        if self.weights is None:
            return np.ones(frame.size)
        weights = numbers(self.weights.of(frame.table)[frame.positions(slice(frame.size))])
        if not np.isfinite(weights).all():
            raise DataError("weights is missing or infinite in some of the rows to average. Fill them in, or use 0")
        return weights


def _groups(columns: Sequence[Value], size: int) -> tuple[Array, list[Group]]:
    """The group of each row, and what each group stands for."""
    codes = np.zeros(size, dtype=np.intp)
    groups: list[Group] = [()]
    for column in columns:
        own_codes, distinct = distinct_values(column)
        labels = timestamps(dates(distinct, column.zone)) if isinstance(column, Dates) else distinct
        choices = [None, *labels.tolist()]
        pairs, codes = np.unique(codes * len(choices) + own_codes + 1, return_inverse=True)
        groups = [(*groups[pair // len(choices)], choices[pair % len(choices)]) for pair in pairs.tolist()]
    return codes, groups


def _require_few(derivatives: int) -> None:
    if derivatives > limits.BASIS_CELLS:
        raise ModelError(
            f"these averages need more than {limits.BASIS_CELLS:,} derivatives. Name fewer variables, values or groups"
        )
