"""Dask frames. A fold is one task for each partition and a tree of merges, on whatever scheduler is active."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import dask
import distributed
import pandas as pd
from dask.diagnostics import ProgressBar

from olsformula.arrays import Merge, T
from olsformula.errors import DataError
from olsformula.progress import QUIET_SECONDS, tracked
from olsformula.sources.memory import PandasTable, by_name
from olsformula.sources.table import PILOT_ROWS, Table

_MERGED_AT_ONCE = 8


class DaskStream:
    def __init__(self, frame: Any) -> None:
        self.frame = frame.copy()
        self.names = by_name(frame.columns)
        self._rows: int | None = None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, DaskStream) and dask.base.tokenize(self.frame) == dask.base.tokenize(other.frame)

    def _select(self, columns: Sequence[str]) -> Any:
        return self.frame[[self.names[name] for name in columns]]

    def pilot(self, columns: Sequence[str]) -> Table:
        best = None
        for partition in self._select(columns).partitions:
            head = partition.map_partitions(pd.DataFrame.head, PILOT_ROWS).compute()
            best = head if best is None or len(head) > len(best) else best
            if len(best) > 1:
                break
        if best is None or not len(best):
            raise DataError("there are no rows to fit: the data are empty")
        return PandasTable(best)

    def fold(self, columns: Sequence[str], step: Callable[[Table], T], merge: Merge[T]) -> T:
        shared_step, shared_merge = (dask.delayed(partial(each), traverse=False) for each in (step, merge))
        leaves = tasks = [
            dask.delayed(_partial_result)(shared_step, part) for part in self._select(columns).to_delayed()
        ]
        while len(tasks) > 1:
            groups = (tasks[start : start + _MERGED_AT_ONCE] for start in range(0, len(tasks), _MERGED_AT_ONCE))
            tasks = [dask.delayed(_merged)(shared_merge, *group) for group in groups]
        rows, result = _computed(tasks[0], leaves)
        if self._rows not in (None, rows):
            raise DataError(
                f"the Dask frame had {self._rows:,} rows and now has {rows:,}. Its files must not change during a fit"
            )
        self._rows = rows
        return result  # type: ignore[no-any-return]

    def per_row(self, columns: Sequence[str], step: Callable[[Table], Any]) -> Any:
        empty = step(self.pilot(columns)).iloc[:0]
        return self._select(columns).map_partitions(
            partial(_rows_result, step, empty), meta=empty, enforce_metadata=False
        )


def _partial_result(step: Callable[[Table], T], partition: pd.DataFrame) -> tuple[int, T | None]:
    return len(partition), step(PandasTable(partition)) if len(partition) else None


def _merged(merge: Merge[Any], *results: tuple[int, Any]) -> tuple[int, Any]:
    present = [result for rows, result in results if rows]
    return sum(rows for rows, _ in results), reduce(merge, present) if present else None


def _rows_result(step: Callable[[Table], Any], empty: Any, partition: pd.DataFrame) -> Any:
    return step(PandasTable(partition)) if len(partition) else empty


def _computed(root: Any, leaves: list[Any]) -> Any:
    """A cluster reports progress through futures, and the local schedulers through callbacks."""
    client = getattr(dask.base.get_scheduler(), "__self__", None)
    if not isinstance(client, distributed.Client):
        with ProgressBar(minimum=QUIET_SECONDS, out=sys.stderr, dt=0.005):
            return root.compute()
    futures = client.compute([root, *leaves])
    try:
        for future in tracked(distributed.as_completed(futures[1:], loop=client.loop), "partitions read", len(leaves)):
            if future.status == "error":
                future.result()
        return futures[0].result()
    finally:
        for future in futures:  # which also stops what an interrupt left unfinished
            future.release()
