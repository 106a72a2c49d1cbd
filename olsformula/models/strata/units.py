"""The units that Error() names: whether they are balanced, and the degrees of freedom of their strata.

Let A_j replace each row by the mean of its unit in grouping j. The strata split the rows' variation into independent
parts only if the units of a grouping have one size, and all the A_j commute. Then A_i A_j averages over the *join*
of i and j, whose groups are the sets of units that shared rows connect. Stratum j is the range of the projection

    P_j = A_j (I - A_1) ... (I - A_j-1).

Its degrees of freedom are the trace. Multiplied out, that is a signed sum of the numbers of groups of joins.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy

from olsformula.arrays import Array, add_each
from olsformula.design.data import ModelData
from olsformula.design.frame import ModelFrame
from olsformula.design.groupings import Grouping
from olsformula.errors import DataError
from olsformula.models.strata.advice import as_mixed_formula


class Units(NamedTuple):
    """`grouping` is None for the one unit that holds all rows, whose stratum is the grand mean."""

    grouping: Grouping | None
    df: int

    @property
    def size(self) -> int:
        return self.grouping.size if self.grouping else 1

    def codes(self, frame: ModelFrame) -> Array:
        """The unit of each kept row."""
        if self.grouping is None:
            return np.zeros(frame.size, dtype=np.intp)
        return self.grouping.kept_codes(frame).astype(np.intp, copy=False)


def balanced_units(data: ModelData, *, has_grand_mean: bool) -> list[Units]:
    """Those of each stratum that has degrees of freedom, in the order of Error(). Unbalanced ones are refused."""
    groupings = list(data.recipe.groupings.values())
    rows = data.census.kept
    sizes, tables = data.fold(partial(_counts, groupings), _merge_counts)
    for grouping, counts in zip(groupings, sizes):
        if counts.min() < counts.max():
            raise _unbalanced(data, f"the units of {grouping.name} have from {counts.min()} to {counts.max()} rows")

    joins: list[list[Array]] = [[] for _ in groupings]  # with each earlier grouping, as a code for each unit
    for (earlier, later), table in zip(combinations(range(len(groupings)), 2), tables):
        join = _connected(table)
        if not _is_orthogonal(table.tocoo(), join, rows):
            names = f"{groupings[earlier].name} and {groupings[later].name}"
            raise _unbalanced(data, f"the units of {names} are neither nested nor evenly crossed")
        joins[later].append(join)

    found = [Units(None, 1)] if has_grand_mean else []
    for grouping, own in zip(groupings, joins):
        if has_grand_mean:
            own.append(np.zeros(grouping.size, dtype=np.intp))
        found.append(Units(grouping, _trace(grouping.size, own)))
    return [units for units in found if units.df]


def _unbalanced(data: ModelData, reason: str) -> DataError:
    if data.census.incomplete:
        reason += f", after dropping {data.census.incomplete} with missing values"
    rows = data.census.kept
    single_rows = [name for name, grouping in data.recipe.groupings.items() if grouping.size == rows]
    formula = as_mixed_formula(data.request.formula, without=single_rows)
    return DataError(
        f"the strata of Error() are unbalanced: {reason}. Their F tests would not hold. "
        f"Fit a mixed model instead: lmer({formula!r}, data)"
    )


_Counts = tuple[tuple[Array, ...], tuple[Any, ...]]


def _counts(groupings: Sequence[Grouping], frame: ModelFrame) -> _Counts:
    """The rows of each unit, and for each pair of groupings the sparse table of the later by the earlier."""
    coded = [(Units(grouping, 0).codes(frame), grouping.size) for grouping in groupings]
    ones = np.ones(frame.size, dtype=np.int64)
    tables = [
        scipy.sparse.csr_array((ones, (later, earlier)), shape=(height, width))
        for (earlier, width), (later, height) in combinations(coded, 2)
    ]
    sizes = [np.bincount(codes, minlength=size) for codes, size in coded]
    return tuple(sizes), tuple(tables)


def _merge_counts(first: _Counts, second: _Counts) -> _Counts:
    return add_each(first[0], second[0]), add_each(first[1], second[1])


def _connected(table: Any) -> Array:
    """For each row of a table, which set of rows its columns connect it to, numbered in order of appearance."""
    cells, (height, width) = table.tocoo(), table.shape
    nodes = height + width  # the rows, and then the columns
    links = scipy.sparse.coo_array((np.ones(cells.nnz), (cells.row, cells.col + height)), shape=(nodes, nodes))
    _, labels = scipy.sparse.csgraph.connected_components(links, directed=False)
    return pd.factorize(labels[:height])[0].astype(np.intp)


def _is_orthogonal(cells: Any, join: Array, rows: int) -> bool:
    """Whether each unit shares its rows evenly among all the other grouping's units in its group of the join."""
    width = cells.shape[1]
    units_in_group = np.bincount(join)[join[cells.row]]
    return bool((cells.data * units_in_group == rows // width).all())


def _trace(size: int, joins: Sequence[Array]) -> int:
    """The trace of the product of I - A over these groupings of `size` units.

    Multiplied out, the product is a sum of multiples of averages, and the trace of each is its number of groups.
    A grouping is keyed by the bytes of its codes, so that equal ones are collected as they arise.
    """
    multiples = Counter({np.arange(size, dtype=np.intp).tobytes(): 1})
    for join in joins:
        for key, multiple in list(multiples.items()):
            if multiple:
                codes = np.frombuffer(key, dtype=np.intp)
                multiples[_joined(codes, join).tobytes()] -= multiple
    return sum(multiple * _group_count(key) for key, multiple in multiples.items())


def _group_count(key: bytes) -> int:
    return int(np.frombuffer(key, dtype=np.intp).max()) + 1


def _joined(first: Array, second: Array) -> Array:
    table = scipy.sparse.coo_array((np.ones(len(first)), (first, second)))
    return np.asarray(_connected(table)[first])
