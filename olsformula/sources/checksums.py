"""Notice that a stream's rows have changed between passes, where nothing but the rows can tell.

Each row is hashed, one column after another, and the hashes are summed modulo 2^64. The sum depends neither on the
order of the rows nor on how they fall into blocks, which joins and shuffles leave open. A second sum takes each
row's label into its hash, for the results that are given row by row.

A pass reads every column that an earlier pass read, and new ones after those. So it finds the old sums on its way
to the new ones.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from olsformula.arrays import Array
from olsformula.errors import DataError
from olsformula.language.values import Factor, Value, exact_integers
from olsformula.sources.table import Table

_ODD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_MISSING = np.float64(np.nan).view(np.uint64)
_LARGEST_EXACT_FLOAT = 2**53
_NO_FIXED_ORDER = -1
_ROWS_IN_CACHE = 1 << 15


class Checksum(NamedTuple):
    rows: int = 0
    values: int = 0
    labelled: int = 0

    @staticmethod
    def of(hashes: Array, labels: Array) -> Checksum:
        scrambled = hashes.copy()
        _mix(scrambled, [hashes, hashes])
        values = int(scrambled.sum())
        _mix(scrambled, [labels, hashes])
        return Checksum(len(hashes), values, int(scrambled.sum()))

    def merge(self, other: Checksum) -> Checksum:
        return Checksum(*((ours + theirs) % 2**64 for ours, theirs in zip(self, other)))


class Tally(NamedTuple):
    """The checksums of the columns that were read before, and of all that are read now."""

    old: Checksum = Checksum()
    new: Checksum = Checksum()

    def merge(self, other: Tally) -> Tally:
        return Tally(self.old.merge(other.old), self.new.merge(other.new))


class Seen(NamedTuple):
    """What the passes so far have read."""

    columns: tuple[str, ...] = ()
    checksum: Checksum | None = None

    def widened(self, columns: Sequence[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self.columns, *columns]))

    def tally(self, table: Table, columns: Sequence[str]) -> Tally:
        hashes = np.zeros(table.size, dtype=np.uint64)
        labels = _label_bits(table.index)
        _mix(hashes, [_bits(table.column(name)) for name in self.columns])
        old = Checksum() if self.checksum is None else Checksum.of(hashes, labels)
        added = self.widened(columns)[len(self.columns) :]
        if self.checksum is not None and not added:
            return Tally(old, old)
        _mix(hashes, [_bits(table.column(name)) for name in added])
        return Tally(old, Checksum.of(hashes, labels))

    def after(self, tally: Tally, columns: Sequence[str], source: str, remedy: str, *, by_row: bool = False) -> Seen:
        """What has been seen once a pass is over, if that pass found the old columns as they were."""
        before, now = self.checksum, tally.old
        if before is None:
            return Seen(self.widened(columns), tally.new)
        if before.rows != now.rows:
            change = f"it had {before.rows:,} rows and now has {now.rows:,}"
        elif before.values != now.values:
            change = "its values differ"
        elif before.labelled == now.labelled:
            return Seen(self.widened(columns), tally.new)
        elif by_row:
            change = "its rows come in another order, or with other labels"
        else:
            return Seen(self.widened(columns), tally.new._replace(labelled=_NO_FIXED_ORDER))
        raise DataError(
            f"{source} has changed since the fit began: {change}. "
            f"Fit again once nothing is writing to its data. If it differs each time it is computed, {remedy}"
        )


def _mix(hashes: Array, columns: Sequence[Array]) -> None:
    """A product carries each bit's effect upwards, and reversing the bytes brings it down for the next."""
    for start in range(0, len(hashes), _ROWS_IN_CACHE):
        rows = slice(start, start + _ROWS_IN_CACHE)
        block = hashes[rows]
        product = np.empty_like(block)
        for bits in columns:
            np.add(block, bits[rows], out=product)
            product *= _ODD_MULTIPLIER
            block[:] = product.view(product.dtype.newbyteorder())


def _bits(value: Value) -> Array:
    """64 bits for each row, which are the same whatever type the other rows of its block force on it."""
    if isinstance(value, Factor):
        levels = pd.util.hash_array(np.array(value.levels, dtype=object), categorize=False)
        return np.append(levels, _MISSING).take(value.codes)
    floats = np.asarray(value, dtype=np.float64)
    bits = floats.view(np.uint64)
    exact = exact_integers(value)
    if exact is not None and (rounded := np.abs(floats) >= _LARGEST_EXACT_FLOAT).any():
        bits = bits.copy()
        bits[rounded] = pd.util.hash_array(exact[rounded], categorize=False)
    return bits


def _label_bits(index: pd.Index[Any]) -> Array:
    if index.dtype == np.int64:
        return index.to_numpy().view(np.uint64)
    return pd.util.hash_pandas_object(index).to_numpy()
