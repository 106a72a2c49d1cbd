"""Notice that a stream's rows have changed between passes, when nothing but the rows can tell.

The hash of a row starts at h = 0 and takes in the 64 bits u of each column in turn:

    h <- reverse_bytes(m (h + u) mod 2^64),   with m odd.

Each step can be undone, so a change to one cell always changes h. The checksum is the sum of the rows' hashes modulo
2^64. It depends neither on the order of the rows nor on how they fall into blocks, which joins and shuffles leave
open. A second sum also takes in each row's label, for the results that are given row by row.

A pass hashes the columns of the earlier passes first, and its new ones after those. So one pass gives both the
checksum to compare with the last pass, and the checksum that the next pass will be compared with.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from olsformula.arrays import Array
from olsformula.errors import DataError
from olsformula.language.long_integers import FIRST_ROUNDED
from olsformula.language.values import Factor, Value, exact_integers
from olsformula.sources.table import Table

_ODD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_MISSING = np.float64(np.nan).view(np.uint64)
_NO_FIXED_ORDER = -1  # equals no sum, so that every later result by row is refused
_ROWS_IN_CACHE = 1 << 15


class Checksum(NamedTuple):
    """The number of rows, the sum of their hashes, and that sum with their labels hashed in."""

    rows: int = 0
    values: int = 0
    labelled: int = 0

    @staticmethod
    def of(hashes: Array, labels: Array) -> Checksum:
        # A hash is nearly linear in its last column, so a plain sum could miss that two rows swapped their cells there.
        scrambled = hashes.copy()
        _mix_into(scrambled, [hashes, hashes])
        values = int(scrambled.sum())
        _mix_into(scrambled, [labels, hashes])
        return Checksum(len(hashes), values, int(scrambled.sum()))

    def merge(self, other: Checksum) -> Checksum:
        return Checksum(*((ours + theirs) % 2**64 for ours, theirs in zip(self, other)))


class PassSums(NamedTuple):
    """The checksums of one pass: over the columns that earlier passes read, and over those with the new ones."""

    old: Checksum = Checksum()
    new: Checksum = Checksum()

    def merge(self, other: PassSums) -> PassSums:
        return PassSums(self.old.merge(other.old), self.new.merge(other.new))


class Seen(NamedTuple):
    """The columns that the passes so far have read, and their checksum, which is None before the first pass."""

    columns: tuple[str, ...] = ()
    checksum: Checksum | None = None

    def widened(self, columns: Sequence[str]) -> tuple[str, ...]:
        """The columns to read next: those read before, then the new ones among these."""
        return tuple(dict.fromkeys([*self.columns, *columns]))

    def sums_of(self, table: Table, columns: Sequence[str]) -> PassSums:
        """One block's share of this pass's checksums."""
        hashes = np.zeros(table.size, dtype=np.uint64)
        labels = _label_bits(table.index)
        _mix_into(hashes, [_bits(table.column(name)) for name in self.columns])
        old = Checksum() if self.checksum is None else Checksum.of(hashes, labels)
        added = self.widened(columns)[len(self.columns) :]
        if self.checksum is not None and not added:
            return PassSums(old, old)
        _mix_into(hashes, [_bits(table.column(name)) for name in added])
        return PassSums(old, Checksum.of(hashes, labels))

    def after(self, sums: PassSums, columns: Sequence[str], *, source: str, remedy: str, by_row: bool = False) -> Seen:
        """The record once a pass is over. It is an error if the pass found the old columns changed.

        With `by_row`, the pass gives a result for each row, so the rows must also have kept their labels.
        """
        checksum = sums.new
        if self.checksum is not None:
            if change := _describe_change(self.checksum, sums.old, labels_matter=by_row):
                raise DataError(
                    f"{source} has changed since the fit began: {change}. "
                    f"Fit again once nothing is writing to its data. If it differs each time it is computed, {remedy}"
                )
            if self.checksum.labelled != sums.old.labelled:
                checksum = checksum._replace(labelled=_NO_FIXED_ORDER)
        return Seen(self.widened(columns), checksum)


def _describe_change(before: Checksum, now: Checksum, *, labels_matter: bool) -> str | None:
    if before.rows != now.rows:
        return f"it had {before.rows:,} rows and now has {now.rows:,}"
    if before.values != now.values:
        return "its values differ"
    if labels_matter and before.labelled != now.labelled:
        return "its rows come in another order, or with other labels"
    return None


def _mix_into(hashes: Array, columns: Sequence[Array]) -> None:
    """Take these columns into the hashes, which are overwritten.

    The product carries each bit's effect upwards, and reversing the bytes brings it down for the next column.
    """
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
    if exact is not None and (rounded := np.abs(floats) >= FIRST_ROUNDED).any():
        bits = bits.copy()
        bits[rounded] = pd.util.hash_array(exact[rounded], categorize=False)
    return bits


def _label_bits(index: pd.Index[Any]) -> Array:
    if index.dtype == np.int64:
        return index.to_numpy().view(np.uint64)
    return pd.util.hash_pandas_object(index).to_numpy()
