"""Dask frames. A fold is one task for each partition and a tree of merges, on whatever scheduler is active."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial, reduce
from typing import Any

import dask
import distributed
import numpy as np
import pandas as pd
import pyarrow as pa
from dask.diagnostics import ProgressBar

from olsformula.arrays import Merge, T
from olsformula.errors import DataError, OlsFormulaError
from olsformula.language.values import Factor, Value, has_words, missing
from olsformula.progress import QUIET_SECONDS, tracked
from olsformula.sources.checksums import PassSums, Seen
from olsformula.sources.dask_text import columns_turned_to_text
from olsformula.sources.memory import PandasTable
from olsformula.sources.names import by_name, index_levels, sole_label
from olsformula.sources.table import NO_ROWS, PILOT_ROWS, Table

_MERGED_AT_ONCE = 8
_DESCRIPTION = "the Dask frame"
_REMEDY = "call .persist() on it first"


class _Partition(PandasTable):
    """A column of nothing but None has no type of its own, so it takes that of an example from another partition."""

    def __init__(self, frame: pd.DataFrame, examples: Mapping[str, pd.DataFrame]) -> None:
        super().__init__(frame)
        self.examples = examples

    def _read(self, name: str) -> Value:
        value = super()._read(name)
        if name not in self.examples or not len(self.examples[name]):
            return value
        example = PandasTable(self.examples[name]).column(name)
        if type(value) is type(example) and has_words(value) == has_words(example):
            return value
        if missing(value).all():
            return _all_missing(example, self.size)
        if has_words(value) != has_words(example):
            raise DataError(f"the column {name!r} is text in only some partitions. Give it one type with .astype()")
        return value


def _all_missing(example: Value, size: int) -> Value:
    if isinstance(example, Factor):
        return Factor(np.full(size, -1, dtype=np.int8), example.levels, example.kind)
    assert isinstance(example, np.ndarray)
    return np.full_like(example, np.nan, dtype=np.float64, shape=size)


@contextmanager
def _as_data_errors() -> Iterator[None]:
    try:
        yield
    except OlsFormulaError:
        raise
    except (OSError, KeyError, ValueError, pa.ArrowException) as error:
        raise DataError(
            "the Dask frame cannot be computed. See whether its files have changed, or its partitions differ in their "
            f"types. {type(error).__name__}: {error}"
        ) from error


class DaskStream:
    def __init__(self, frame: Any) -> None:
        self.frame = frame.copy()
        self._columns = by_name(frame.columns)
        self.index_names = list(index_levels(dask.dataframe.utils.make_meta(frame).index, self._columns))
        self.names = dict.fromkeys([*self._columns, *self.index_names])
        self._examples: dict[str, pd.DataFrame] = {}
        self._seen = Seen()
        self._turned_to_text = columns_turned_to_text(frame)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, DaskStream) and dask.base.tokenize(self.frame) == dask.base.tokenize(other.frame)

    def _select(self, columns: Sequence[str]) -> Any:
        for name in columns:
            if name in self._turned_to_text:
                raise DataError(
                    f"Dask has turned the {self._turned_to_text[name]} in the column {name!r} into text, which would "
                    "be fitted as a factor. Convert it with .astype(float) or dd.to_datetime, "
                    "or with .astype('category') if these are labels"
                )
        return self.frame[[sole_label(self._columns, name) for name in columns if name in self._columns]]

    def _find_examples(self, columns: Sequence[str]) -> None:
        """Read partitions until each column has shown a value, and keep those values in `_examples`."""
        wanted = [name for name in columns if name in self._columns and name not in self._examples]
        if not wanted:
            return
        for partition in self._select(wanted).partitions:
            with _as_data_errors():
                rows = partition.map_partitions(_first_values, meta=partition, enforce_metadata=False).compute()
            for name in wanted:
                self._examples[name] = rows[[self._columns[name]]].dropna().head(1)
            wanted = [name for name in wanted if not len(self._examples[name])]
            if not wanted:
                return

    def _prepare_opener(self, columns: Sequence[str]) -> Callable[[pd.DataFrame], Table]:
        """The function that turns a partition into a table, which workers can run."""
        self._find_examples(columns)
        return partial(_Partition, examples={name: self._examples[name] for name in columns if name in self._columns})

    def pilot(self, columns: Sequence[str]) -> Table:
        """The head of the first partition with two rows, since in one a column cannot be told from a constant."""
        best = None
        for partition in self._select(columns).partitions:
            with _as_data_errors():
                head = partition.map_partitions(pd.DataFrame.head, PILOT_ROWS).compute()
            if best is None or len(head) > len(best):
                best = head
            if len(best) > 1:
                break
        if best is None or not len(best):
            raise DataError(NO_ROWS)
        first = best.iloc[:1]  # it serves as the example for the columns in which it has a value
        complete = first.columns[first.notna().to_numpy(dtype=bool)[0]]
        self._examples = {str(label): first for label in complete} | self._examples
        return self._prepare_opener(columns)(best)

    def fold(self, columns: Sequence[str], step: Callable[[Table], T], merge: Merge[T]) -> T:
        seen = self._seen
        read = seen.widened(columns)
        step_with_sums = partial(_with_sums, self._prepare_opener(read), partial(seen.sums_of, columns=columns), step)
        # As tasks of their own, the two functions travel to each worker once, and not with each partition.
        shared_step = dask.delayed(step_with_sums, traverse=False)
        shared_merge = dask.delayed(partial(merge), traverse=False)
        with _as_data_errors():
            parts = self._select(read).to_delayed()
            leaves = [dask.delayed(_partial_result)(shared_step, part) for part in parts]
            sums, result = _computed(_tree_of_merges(leaves, shared_merge), leaves)
        self._seen = seen.after(sums, columns, source=_DESCRIPTION, remedy=_REMEDY)
        return result  # type: ignore[no-any-return]

    def per_row(self, columns: Sequence[str], step: Callable[[Table], Any]) -> Any:
        empty = step(self.pilot(columns)).iloc[:0]
        rows_result = partial(_rows_result, self._prepare_opener(columns), step, empty)
        return self._select(columns).map_partitions(
            rows_result, self._check_for_changes(), meta=empty, enforce_metadata=False
        )

    def _check_for_changes(self) -> Any:
        """A task that refuses changed rows. It runs when a lazy result is computed, however much later that is.

        It reads the partitions under keys of its own, or Dask would keep them all in memory until it is done.
        """
        seen = self._seen
        if seen.checksum is None:
            return None
        sums_of = partial(_sums_of, self._prepare_opener(seen.columns), seen)
        selected = self._select(seen.columns)
        sums_by_partition = selected.map_partitions(sums_of, meta=(None, object), enforce_metadata=False)
        require_unchanged = partial(_require_unchanged, seen, by_row=not _is_shuffled(selected))
        return dask.delayed(require_unchanged)(*sums_by_partition.to_delayed())


def _is_shuffled(frame: Any) -> bool:
    """After a shuffle, the order of the rows and the labels that a merge gives them differ from run to run."""
    steps = (type(step).__name__ for step in frame.optimize(fuse=False).expr.walk())
    return any("Shuffle" in step or "P2P" in step for step in steps)


def _first_values(partition: pd.DataFrame) -> pd.DataFrame:
    """The rows that hold each column's first value."""
    if not len(partition):
        return partition
    return partition.iloc[np.unique(partition.notna().to_numpy().argmax(axis=0))]


def _with_sums(
    opener: Callable[[pd.DataFrame], Table],
    sums_of: Callable[[Table], PassSums],
    step: Callable[[Table], T],
    partition: pd.DataFrame,
) -> tuple[PassSums, T]:
    table = opener(partition)
    return sums_of(table), step(table)


def _partial_result(
    step: Callable[[pd.DataFrame], tuple[PassSums, T]], partition: pd.DataFrame
) -> tuple[PassSums, T | None]:
    return step(partition) if len(partition) else (PassSums(), None)


def _tree_of_merges(tasks: list[Any], merge: Any) -> Any:
    """The task at the root, which gives the merged result of them all."""
    while len(tasks) > 1:
        groups = (tasks[start : start + _MERGED_AT_ONCE] for start in range(0, len(tasks), _MERGED_AT_ONCE))
        tasks = [dask.delayed(_merged)(merge, *group) for group in groups]
    return tasks[0]


def _merged(merge: Merge[Any], *results: tuple[PassSums, Any]) -> tuple[PassSums, Any]:
    total = reduce(PassSums.merge, (sums for sums, _ in results))
    present = [result for sums, result in results if sums.new.rows]  # an empty partition has no result
    if not present:
        return total, None
    return total, reduce(merge, present)


def _sums_of(opener: Callable[[pd.DataFrame], Table], seen: Seen, partition: pd.DataFrame) -> pd.Series[Any]:
    return pd.Series([seen.sums_of(opener(partition), ())] if len(partition) else [], dtype=object)


def _require_unchanged(seen: Seen, *parts: pd.Series[Any], by_row: bool) -> None:
    total = reduce(PassSums.merge, (sums for part in parts for sums in part), PassSums())
    seen.after(total, (), source=_DESCRIPTION, remedy=_REMEDY, by_row=by_row)


def _rows_result(
    opener: Callable[[pd.DataFrame], Table],
    step: Callable[[Table], Any],
    empty: Any,
    partition: pd.DataFrame,
    checked: None,
) -> Any:
    """`checked` is the result of the check for changes. It is an argument only so that Dask runs the check first."""
    return step(opener(partition)) if len(partition) else empty


def _computed(root: Any, leaves: list[Any]) -> Any:
    """The root's result, with progress shown: a cluster reports it by futures, and a local scheduler by callbacks."""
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
