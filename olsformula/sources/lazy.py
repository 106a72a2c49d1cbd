"""Lazy Polars frames, whose query runs anew in each pass."""

from __future__ import annotations

from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager

import pandas as pd
import polars as pl

from olsformula.errors import DataError
from olsformula.sources.polars import PolarsTable
from olsformula.sources.sequential import SequentialStream
from olsformula.sources.table import PILOT_ROWS, Table

_OLDEST_POLARS = (1, 37)  # in older ones, the batches of a query that fails just end, and the fit would lack rows


@contextmanager
def _as_data_errors() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise DataError(
            f"the LazyFrame cannot be collected. Mend its query, or see whether its files have changed. {error}"
        ) from error


class LazyStream(SequentialStream):
    description = "the LazyFrame"
    remedy = "sort it, or call .collect() on it first"

    def __init__(self, frame: pl.LazyFrame) -> None:
        major, minor, *_ = pl.__version__.split(".")
        if (int(major), int(minor)) < _OLDEST_POLARS:
            raise DataError(
                f"a LazyFrame needs Polars 1.37 or later, not {pl.__version__}. "
                "Run pip install --upgrade polars, or call .collect() on it first"
            )
        self.frame = frame
        with _as_data_errors():
            self.names = dict.fromkeys(frame.collect_schema().names())

    def __eq__(self, other: object) -> bool:
        """The same query. Whether two queries give the same rows in the same order is not known."""
        if not isinstance(other, LazyStream):
            return False
        with _as_data_errors():
            return self.frame is other.frame or self.frame.serialize() == other.frame.serialize()

    def _select(self, columns: Sequence[str]) -> pl.LazyFrame:
        """Polars takes a name such as * or ^a$ for a pattern, so columns are chosen by position."""
        positions = {name: position for position, name in enumerate(self.names)}
        return self.frame.select(pl.nth([positions[name] for name in columns] or [0]))

    def _first_tables(self, columns: Sequence[str]) -> Generator[Table]:
        with _as_data_errors():
            head = self._select(columns).head(PILOT_ROWS).collect()
        if len(head):
            yield PolarsTable(head)

    def _tables(self, columns: Sequence[str], rows: int, *, labelled: bool) -> Generator[Table]:
        start = 0
        with _as_data_errors():
            for batch in self._select(columns).collect_batches(chunk_size=rows):
                if len(batch):
                    yield PolarsTable(batch, pd.RangeIndex(start, start + len(batch)))
                    start += len(batch)
