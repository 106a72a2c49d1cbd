"""Streams that this process reads from start to end: files, pyarrow datasets and lazy Polars frames.

Decoding a block and fitting it both release the GIL, so a second thread reads block i + 1 while the caller works on
block i. The caller asks for each block through one queue, and gets it through another. The reader is therefore never
more than one block ahead, which bounds the memory. Its errors travel by the same queue, and are raised in the caller.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Generator, Sequence
from contextlib import closing
from functools import reduce
from queue import SimpleQueue
from threading import Thread
from typing import Any

import pandas as pd

from olsformula.arrays import Merge, T
from olsformula.errors import DataError
from olsformula.progress import tracked
from olsformula.sources.checksums import PassSums, Seen
from olsformula.sources.table import NO_ROWS, PILOT_ROWS, Table

_BATCH_CELLS = 1 << 22
_FEWEST_ROWS, _MOST_ROWS = 4096, 1 << 18


class SequentialStream:
    """A subclass yields the blocks in `_tables`.

    Unless it `notices_edits` itself, the checksums of each pass are compared with those of the one before.
    `description` and `remedy` go into the error if they differ.
    """

    names: Collection[str]
    index_names: Collection[str] = ()
    total_rows: int | None = None
    notices_edits = False
    description = "the dataset"
    remedy = "read it into memory first"
    _seen = Seen()

    def _tables(self, columns: Sequence[str], rows: int, *, labelled: bool) -> Generator[Table]:
        """Blocks of about `rows` rows, none of them empty. Their stored index is read only if `labelled`."""
        raise NotImplementedError

    def _first_tables(self, columns: Sequence[str]) -> Generator[Table]:
        return self._tables(columns, PILOT_ROWS, labelled=True)

    def pilot(self, columns: Sequence[str]) -> Table:
        with closing(self._first_tables(columns)) as tables:
            first = next(tables, None)
            if first is None:
                raise DataError(NO_ROWS)
            if first.size > 1:
                return first
            # In a single row, a column cannot be told from a constant.
            return next((table for table in tables if table.size > 1), first)

    def fold(self, columns: Sequence[str], step: Callable[[Table], T], merge: Merge[T]) -> T:
        with closing(self._pass(columns, by_row=False)) as tables:
            return reduce(merge, map(step, tables))

    def per_row(self, columns: Sequence[str], step: Callable[[Table], Any]) -> Any:
        with closing(self._pass(columns, by_row=True)) as tables:
            return pd.concat([step(table) for table in tables])

    def _pass(self, columns: Sequence[str], *, by_row: bool) -> Generator[Table]:
        """Every block once. At the end it records the checksums, for the next pass to compare with."""
        seen = self._seen
        sums = PassSums()
        is_empty = True
        # A pass by row checks no new column, since those that it only copies to its result may be of any type.
        watched = () if by_row else columns
        read = seen.widened(columns)
        needs_labels = by_row or not self.notices_edits
        with closing(_read_ahead(self._tables(read, _block_rows(len(read)), labelled=needs_labels))) as tables:
            for table in tracked(tables, "rows read", self.total_rows, lambda table: table.size):
                is_empty = False
                if not self.notices_edits:
                    sums = sums.merge(seen.sums_of(table, watched))
                yield table
        if not self.notices_edits:
            self._seen = seen.after(sums, watched, source=self.description, remedy=self.remedy, by_row=by_row)
        if is_empty:
            raise DataError(NO_ROWS)


def _block_rows(columns: int) -> int:
    rows = _BATCH_CELLS // max(columns, 1)
    return min(max(rows, _FEWEST_ROWS), _MOST_ROWS)


def _read_ahead(tables: Generator[Table]) -> Generator[Table]:
    """One thread reads the next table while this one is worked on. More would only take turns with the work.

    The two share nothing but simple queues. An interrupt can leave the lock of a Future or of a Queue held, and the
    reader would then wait for that lock while this thread waits for the reader.
    """
    wanted: SimpleQueue[bool] = SimpleQueue()
    read: SimpleQueue[Table | BaseException | None] = SimpleQueue()
    reader = Thread(target=_serve, args=(tables, wanted, read), name="olsformula reader", daemon=True)
    try:
        reader.start()
        wanted.put(True)
        while (table := read.get()) is not None:
            if isinstance(table, BaseException):
                raise table
            wanted.put(True)
            yield table
    finally:
        wanted.put(False)
        if reader.is_alive():
            reader.join()


def _serve(
    tables: Generator[Table], wanted: SimpleQueue[bool], read: SimpleQueue[Table | BaseException | None]
) -> None:
    """The reader's loop: send a block for each True in `wanted`, None after the last block, and stop at False."""
    try:
        with closing(tables):
            while wanted.get():
                read.put(next(tables, None))
    except BaseException as error:  # it is raised again in the thread that asked
        read.put(error)
