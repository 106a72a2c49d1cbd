"""The rows of one table, split into groups that are each fitted alone."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from olsformula.arrays import Array
from olsformula.design.request import LISTED_ROWS, SUBSET, Request
from olsformula.design.subsets import row_positions
from olsformula.errors import DataError, ModelError
from olsformula.language.tree import Node
from olsformula.sources.frozen import frozen
from olsformula.sources.splitting import split_rows
from olsformula.sources.table import Source, Table


class Split(NamedTuple):
    """Vectors that were given beside the data are columns of `table`, so that each group gets its own part."""

    request: Request
    table: Table
    groups: dict[Any, Array]  # the positions of each group's rows, by its key
    hand_over: Callable[[], None]  # to be called once all groups are fitted

    @staticmethod
    def of(request: Request, source: Source, by: Sequence[str]) -> Split:
        if not isinstance(source, Table) or request.data_name is None:
            raise ModelError("by= needs a frame in memory")
        source = frozen(source, copy_columns=True)
        request = _with_subset_as_booleans(request, source)
        table, constants = request.bound(source)
        assert isinstance(table, Table)
        not_columns = {name: given for name, given in request.env.items() if name not in table.names}
        groups = split_rows(source, by)
        return Split(replace(request, env=not_columns | constants), table, groups, source.hand_over)

    @property
    def rows_without_group(self) -> int:
        return self.table.size - sum(map(len, self.groups.values()))


def shared_by_fits(source: Source) -> Source:
    """Data in memory are guarded against edits once, for all the fits that will read them."""
    return frozen(source) if isinstance(source, Table) else source


def _with_subset_as_booleans(request: Request, table: Table) -> Request:
    """A list of rows refers to the whole table, and booleans are what can be split among the groups."""
    if not request.subset or request.subset.head != LISTED_ROWS:
        return request
    env = dict(request.env)
    counts = np.bincount(row_positions(env.pop(LISTED_ROWS), table), minlength=table.size)
    if (counts > 1).any():
        raise DataError("with by=, the subset may list each row only once. Pass the rows themselves, as df.iloc[rows]")
    return replace(request, subset=Node("name", request.subset.text, SUBSET), env=env | {SUBSET: counts > 0})
