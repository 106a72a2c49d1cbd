"""The model frame: R evaluates variables on all rows, then takes the subset, then drops incomplete rows."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from olsformula.arrays import Array, inner
from olsformula.design.request import RESPONSE, SUBSET, WEIGHTS, Request
from olsformula.design.subsets import look_like_booleans, positions_of_labels
from olsformula.errors import DataError, counted, listed
from olsformula.language.evaluate import Scope
from olsformula.language.functions.indexing import positions
from olsformula.language.sample import Extent
from olsformula.language.tree import Node
from olsformula.language.values import Dates, Factor, Matrix, Value, has_words, is_logical, missing, numbers
from olsformula.solve import policy
from olsformula.sources.table import Table
from olsformula.threads import side_by_side


@dataclass(slots=True)
class ModelFrame:
    """The evaluated variables, and which of their rows the fit uses.

    The subset selects the `chosen` rows. Those of them that are `complete` are the `kept` rows.
    The values keep their full length, so that dropping rows copies nothing.
    """

    values: dict[str, Value]
    table: Table
    size: int  # the number of kept rows
    kept: Array | None = None  # their positions, unless all are kept
    chosen: Array | None = None  # the positions that the subset chose
    complete: Array | None = None  # whether each chosen row is complete, unless all are
    gaps: dict[str, int] | None = None  # for each variable, the number of rows in which it is missing
    undefined: dict[str, int] | None = None  # how many of those it made itself, as log(-1) does

    def positions(self, span: slice) -> Array | slice:
        """Where a span of the kept rows lies in the table."""
        return span if self.kept is None else self.kept[span]

    @property
    def kept_rows(self) -> Array | slice:
        """Where all the kept rows lie in the table."""
        return self.positions(slice(None))

    def value(self, key: str) -> Value:
        return self.values[key] if self.kept is None else self.values[key][self.kept]

    def column(self, name: str) -> Value:
        """A column of the data, in the kept rows."""
        return self.table.column(name) if self.kept is None else self.table.column(name)[self.kept]

    def index(self, padded: bool = False) -> pd.Index[Any]:
        rows = self.chosen if padded else self.kept
        return self.table.index.view() if rows is None else self.table.index[rows]

    def only(self, rows: Array) -> ModelFrame:
        """The frame of some of the kept rows, as if the subset had not chosen the others."""
        kept = np.flatnonzero(rows) if self.kept is None else self.kept[rows]
        if self.complete is None:
            return ModelFrame(self.values, self.table, len(kept), kept=kept, chosen=kept)
        stays = ~self.complete
        stays[self.complete] = rows
        chosen = np.flatnonzero(stays) if self.chosen is None else self.chosen[stays]
        return ModelFrame(
            self.values, self.table, len(kept), kept=kept, chosen=chosen, complete=self.complete[stays], gaps=self.gaps
        )

    def part(self, span: slice, table: Table, nodes: Mapping[str, Node]) -> ModelFrame:
        """The frame of some consecutive rows of a table without a subset, as their own table would give it."""
        values = {key: value[span] for key, value in self.values.items()}
        if self.complete is None or self.complete[span].all():
            return ModelFrame(values, table, table.size)
        gaps = {key: missing(value) for key, value in values.items()}
        return _without_gaps(values, table, gaps, chosen=None, nodes=nodes)

    def without_zero_weights(self) -> ModelFrame:
        if WEIGHTS not in self.values:
            return self
        has_weight = numbers(self.value(WEIGHTS)) > 0
        return self if has_weight.all() else self.only(has_weight)

    def labelled(self, values: Array, padded: bool, columns: pd.Index[Any] | None = None, fill: float = np.nan) -> Any:
        """A Series, or a DataFrame from one row of `values` for each column. Padding fills the incomplete rows."""
        if padded and self.complete is not None:
            full = np.full((*values.shape[:-1], len(self.complete)), fill)
            full[..., self.complete] = values
            values = full
        if columns is None:
            return pd.Series(values, self.index(padded), copy=False)
        return pd.DataFrame(values.T, self.index(padded), columns, copy=False)


def fitted_frame(request: Request, scope: Scope, table: Table) -> ModelFrame:
    """The frame of the rows to fit."""
    nodes = request.variables
    flags: list[str] = []  # NumPy adds one whenever an operation makes a NaN out of numbers
    with np.errstate(all="ignore", invalid="call", call=lambda kind, _: flags.append(kind)):
        values, table = _evaluated(nodes, scope, table)
        subset = scope.value(request.subset) if request.subset else None
        has_undefined = bool(flags)
        gaps, infinite = _missing_and_infinite(values, table.size)
    chosen = None
    if request.subset and subset is not None:
        chosen = _chosen(request.subset, subset, table, scope.rows)
        nodes = {**nodes, SUBSET: request.subset}
        if is_logical(subset) and len(subset) == table.size:
            gaps[SUBSET] = missing(subset)
    if table.unmatched:
        _check_matched(table, nodes, gaps, chosen)
    frame = _without_gaps(values, table, gaps, chosen=chosen, nodes=nodes)
    if frame.gaps:
        if request.na_action == "fail":
            raise DataError(f"{listed(frame.gaps)} has missing values, and na_action is 'fail'. Fill or drop them")
        if has_undefined:
            frame.undefined = _undefined(nodes, gaps, table, frame.chosen)
    for key in infinite:
        _check_finite(frame, key, nodes[key])
    if WEIGHTS in values:
        _check_weights(frame)
    for key, node in request.offsets.items():
        values[key] = _numbers_of(values[key], f"the offset {node.text}")
    if RESPONSE not in values:  # a one-sided formula
        values[RESPONSE] = np.zeros(table.size)
    return frame


def new_frame(nodes: Mapping[str, Node], scope: Scope, table: Table, as_given: Collection[str] = ()) -> ModelFrame:
    """The frame of rows to predict. The variables `as_given` are columns that keep their own kind."""
    with np.errstate(all="ignore"):
        values, evaluated_on = _evaluated({key: nodes[key] for key in nodes if key not in as_given}, scope, table)
        values |= {key: table.column(nodes[key].head) for key in as_given}
        gaps, _ = _missing_and_infinite(values, table.size)
    if evaluated_on is not table:
        raise DataError(f"{listed([node.text for node in nodes.values()])} cannot be computed for new rows")
    return _without_gaps(values, table, gaps, chosen=None, nodes=nodes)


def _evaluated(nodes: Mapping[str, Node], scope: Scope, table: Table) -> tuple[dict[str, Value], Table]:
    """The variables, and the table that labels their rows. That is another if all are shorter, as with diff."""
    scope.plan_bases(nodes.values())
    values = {key: scope.value(node) for key, node in nodes.items()}
    size = len(next(iter(values.values()))) if values else table.size
    for key, value in values.items():
        if len(value) != size or (size != table.size and scope.rows is not Extent.ALL):
            what = nodes[key].text if not key.startswith("(") else f"{key.strip('()')} {nodes[key].text}"
            if scope.rows is Extent.BLOCK:
                raise nodes[key].error(
                    f"{what} cannot be computed in blocks, because it does not come from the columns row by row. "
                    "Store it as a column first."
                )
            expected = table.size if len(value) == size else size
            raise nodes[key].error(f"{what} has {counted(len(value), 'value')}, but there are {expected:,} rows.")
    return values, table if size == table.size else Table(size)


def _chosen(subset: Node, value: Value, table: Table, rows: Extent) -> Array:
    """The positions of the subset. As in R, a row whose condition is missing is chosen, and counts as incomplete."""
    if not is_logical(value) and rows is Extent.BLOCK:
        raise subset.error("a subset by position cannot be taken in blocks. Write a condition on the columns.")
    if isinstance(value, Factor) and has_words(value):
        labels = pd.Index(value.per_row(np.array(value.levels, dtype=object), None))
        index = table.index.to_flat_index().astype(str)
        if not labels.isin(index).all():
            raise subset.error("the subset is text, but not labels of rows. Write a condition, such as g == 'a'.")
        return positions_of_labels(labels, index)
    if not is_logical(value) and look_like_booleans(numbers(value), table.size):
        raise subset.error(f"the subset holds 0 and 1, which would be read as positions. Write {subset.text} == 1.")
    try:
        if isinstance(value, Factor) and len(value) == table.size:
            return np.flatnonzero(value.codes)
        return positions(value, table.size)
    except DataError as error:
        raise DataError(f"in the subset: {error}") from None


def _missing_and_infinite(values: dict[str, Value], rows: int) -> tuple[dict[str, Array], list[str]]:
    """Where variables are missing, and which may be infinite."""
    gaps, infinite = {}, []
    for key in _unclean(values, rows):
        value = values[key]
        if not isinstance(value, Factor) and np.isinf(value.columns if isinstance(value, Matrix) else value).any():
            infinite.append(key)
        if (absent := missing(value)).any():
            gaps[key] = absent
    return gaps, infinite


def _unclean(values: dict[str, Value], rows: int) -> list[str]:
    def among(keys: list[str]) -> list[str]:
        return [key for key in keys if not _is_clean(values[key])]

    keys = list(values)
    if rows * len(keys) < policy.current.threaded_cells:
        return among(keys)
    middle = len(keys) // 2
    first, second = side_by_side(among, [keys[:middle], keys[middle:]])
    return first + second


def _is_clean(value: Value) -> bool:
    """Whether nothing is missing or infinite, as a finite sum of squares shows in one quick pass."""
    if isinstance(value, Factor):
        return not len(value) or np.minimum.reduce(value.codes) >= 0
    cells = value.columns.ravel("K") if isinstance(value, Matrix) else value
    return cells.dtype.kind != "f" or math.isfinite(inner(cells, cells))


def _without_gaps(
    values: dict[str, Value], table: Table, gaps: dict[str, Array], chosen: Array | None, nodes: Mapping[str, Node]
) -> ModelFrame:
    if chosen is not None:
        gaps = {key: absent[chosen] for key, absent in gaps.items()}
    elif not gaps:
        return ModelFrame(values, table, table.size)
    counts = {nodes[key].text: count for key, absent in gaps.items() if (count := int(np.count_nonzero(absent)))}
    if not counts:
        size = table.size if chosen is None else len(chosen)
        return ModelFrame(values, table, size, kept=chosen, chosen=chosen)
    complete = ~reduce(np.logical_or, gaps.values())
    kept = np.flatnonzero(complete) if chosen is None else chosen[complete]
    return ModelFrame(values, table, len(kept), kept=kept, chosen=chosen, complete=complete, gaps=counts)


def _undefined(nodes: Mapping[str, Node], gaps: dict[str, Array], table: Table, chosen: Array | None) -> dict[str, int]:
    """For each variable, the number of rows in which it is missing although its columns are not."""
    counts = {}
    for key, absent in gaps.items():
        if not (columns := [name for name in nodes[key].names() if name in table.names]):
            continue
        inputs = [missing(table.column(name)) for name in columns]
        lost = absent & ~reduce(np.logical_or, inputs)
        if count := int(np.count_nonzero(lost if chosen is None else lost[chosen])):
            counts[nodes[key].text] = count
    return counts


def _check_matched(table: Table, nodes: Mapping[str, Node], gaps: dict[str, Array], chosen: Array | None) -> None:
    """A Series may lack the labels only of rows that are dropped anyway."""
    for name, absent in table.unmatched.items():
        others = [gap for key, gap in gaps.items() if not set(nodes[key].names()) & set(table.unmatched)]
        is_dropped_anyway = reduce(np.logical_or, others, np.zeros_like(absent))
        lacking = np.flatnonzero(absent & ~is_dropped_anyway)
        if chosen is not None:
            lacking = np.intersect1d(lacking, chosen)
        if len(lacking):
            raise DataError(
                f"{name.strip('()')} is a Series without the row labels {listed(table.index[lacking[:6]].tolist())}. "
                "Give it the data's index, or pass .to_numpy() to match by position"
            )


def _labels(frame: ModelFrame, rows: Array) -> str:
    found: Sequence[Any] = frame.index()[rows][:6].tolist()
    return f"{counted(int(rows.sum()), 'row')} (labelled {listed(found)})"


def _check_finite(frame: ModelFrame, key: str, node: Node) -> None:
    value = frame.value(key)
    rows = np.asarray(np.isinf(value.columns).any(axis=0) if isinstance(value, Matrix) else np.isinf(numbers(value)))
    if rows.any():
        cause = " The log of 0 is -Inf." if "log" in node.text else ""
        raise DataError(
            f"{node.text} is infinite in {_labels(frame, rows)}.{cause} "
            "Leave those rows out with subset=, or set them to NaN"
        )


def _numbers_of(value: Value, what: str) -> Array:
    try:
        return numbers(value)
    except DataError as error:
        raise DataError(f"in {what}: {error}") from None


def _check_weights(frame: ModelFrame) -> None:
    if isinstance(frame.values[WEIGHTS], Dates):
        raise DataError("the weights are dates. Turn them into numbers, such as the days since the first")
    frame.values[WEIGHTS] = _numbers_of(frame.values[WEIGHTS], "the weights")
    if (negative := numbers(frame.value(WEIGHTS)) < 0).any():
        raise DataError(f"the weights are negative in {_labels(frame, negative)}. They must be zero or more")
