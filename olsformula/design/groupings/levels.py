"""The distinct values of one variable, and the lookup of a row's value among them.

Numbers stay numbers here, unlike the levels of a factor, since writing a million labels would take longer than the fit.
"""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from olsformula.arrays import Array
from olsformula.design.groupings.codes import CHUNK_ROWS, chunks, code_type, occurring, ranks_of, renumbered, translated
from olsformula.language.convert import CategoryLabels, label
from olsformula.language.numerals import respelt
from olsformula.language.times import Dates, Zone, dates, timestamps
from olsformula.language.values import Factor, Value, exact_integers, has_words, labelled, missing, numbers

LevelKind = Literal["numbers", "text", "logical", "dates"]
_CELLS_PER_ROW = 4  # whole numbers are their own codes if they span no more than this many for each row
_LARGEST_START = 2**52  # so that every number of a span is exact as a float
_KEYS_PER_WORD = 8  # Arrow hashes about this many keys in the time that Python takes for one string


@dataclass(frozen=True, eq=False)
class Levels:
    """A level's code is its position in `keys`, which holds text or numbers: days for dates, 0 and 1 for booleans."""

    keys: pd.Index[Any]
    kind: LevelKind = "numbers"
    zone: Zone = None

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, chosen: Array) -> Levels:
        return replace(self, keys=self.keys[chosen])

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle leaves out the lookup tables."""
        return Levels, (self.keys, self.kind, self.zone)

    @property
    def labels(self) -> pd.Index[Any]:
        """The levels as the user gave them."""
        if self.kind == "dates":
            return timestamps(dates(self.keys.to_numpy(), UTC if self.zone == "mixed" else self.zone))
        return self.keys.astype(bool) if self.kind == "logical" else self.keys

    def find(self, value: Value) -> Array:
        """The code of each row, or -1 if it is missing or not among these levels."""
        if self.kind == "text":
            return self._find_words(labelled(value))
        if isinstance(value, Factor):
            codes, own = coded(value)
            if own.kind == "text":
                return translated(codes, self._find_objects(_objects(map(_number, own.keys.tolist()))))
            return translated(codes, self._find_numbers(own.keys.to_numpy()))
        exact = exact_integers(value)
        if exact is None:
            return self._find_numbers(np.asarray(value).ravel())
        found = self._find_numbers(exact)
        if exact is value:  # plain integers, of which none can be missing
            return found
        return np.where(missing(value), -1, found)

    @cached_property
    def _hash_table(self) -> pd.Index[Any]:
        """The keys, looked up once: pandas fills its table at the first lookup, which two threads must not race to."""
        table: pd.Index[Any] = pd.Index(self.keys.to_numpy(), dtype=object if self.kind == "text" else None)
        table.get_indexer(table[:1].copy())
        return table

    @cached_property
    def _by_offset(self) -> tuple[int, Array] | None:
        """For whole numbers that lie close together: the least, and a table with the code of least + i at i.

        The table ends in one more -1, for all numbers outside the span.
        """
        keys = self.keys.to_numpy()
        if keys.dtype.kind != "i" or (span := _short_span(keys)) is None:
            return None
        table = np.full(len(span) + 1, -1, dtype=code_type(len(keys)))
        table[keys.astype(np.int64) - span.start] = np.arange(len(keys))
        return span.start, table

    def _find_words(self, factor: Factor) -> Array:
        codes, own = used_levels(factor)  # a block may carry the categories of the whole file
        if own.kind == "text" and _is_quicker_in_arrow(self.keys, own.keys):
            # The keys come first and are distinct, so each is numbered by its own code.
            together, _ = pd.factorize(self.keys.append(own.keys.astype(self.keys.dtype)))
            found = together[len(self) :]
            return translated(codes, np.where(found < len(self), found, -1))
        words = own.keys.to_numpy() if own.kind == "text" else _objects(map(label, own.labels.tolist()))
        found = self._find_objects(words)
        lacking = np.flatnonzero(found < 0)
        if factor.kind != "text" and len(lacking):  # labels that stand for numbers can be spelt in another way
            found[lacking] = self._find_objects(_objects(map(respelt, words[lacking])))
        return translated(codes, found)

    def _find_objects(self, objects: Array) -> Array:
        """Python compares an integer with a float exactly."""
        table = self._hash_table if self._hash_table.dtype == object else self._hash_table.astype(object)
        return table.get_indexer(pd.Index(objects, dtype=object, copy=False))

    def _find_numbers(self, values: Array) -> Array:
        dtype: Any = self.keys.dtype
        if "O" in (dtype.kind, values.dtype.kind):
            return self._find_objects(values)
        if values.dtype.kind == "i" and self._by_offset:
            least, table = self._by_offset
            offsets = np.subtract(values, least, dtype=np.int64).view(np.uint64)  # a negative one becomes huge
            return table.take(np.minimum(offsets, np.uint64(len(table) - 1)).view(np.int64))
        if values.dtype == dtype:
            return self._hash_table.get_indexer(pd.Index(values, copy=False))
        with np.errstate(invalid="ignore", over="ignore"):  # a value that the keys' type cannot hold is no level
            converted = values.astype(dtype)
            is_exact = (converted.astype(values.dtype) == values) & ((converted < 0) == (values < 0))
        return np.where(is_exact, self._hash_table.get_indexer(pd.Index(converted, copy=False)), -1)


def _is_quicker_in_arrow(keys: pd.Index[Any], words: pd.Index[Any]) -> bool:
    """Arrow hashes all the keys anew, but each costs far less than a Python string."""
    are_in_arrow = all(isinstance(each.array, pd.arrays.ArrowStringArray) for each in (keys, words))
    return are_in_arrow and len(keys) < _KEYS_PER_WORD * len(words)


def _objects(items: Iterable[Any]) -> Array:
    return np.fromiter(items, dtype=object)


def _number(word: str) -> float | None:
    """The number that a label stands for, if any. Integers are tried first, so that long ones stay exact."""
    for read in (int, float):
        with suppress(ValueError):
            return read(word)
    return {"FALSE": 0, "TRUE": 1}.get(word)


def coded(value: Value) -> tuple[Array, Levels]:
    """A code for each row, with -1 for a missing value, and the levels, some of which may have no row."""
    if isinstance(value, Factor):
        return value.codes, _levels_of_factor(value)
    exact = exact_integers(value)
    if exact is None:
        codes, keys = _coded_floats(numbers(value))
    elif exact is value:  # plain integers, of which none can be missing
        codes, keys = _coded_integers(exact)
    else:
        present = ~missing(value)
        codes = np.full(len(value), -1)
        codes[present], keys = _coded_integers(exact[present])
    if isinstance(value, Dates):
        return codes, Levels(keys, "dates", value.zone)
    return codes, Levels(keys)


def used_levels(value: Value, rows: Array | slice = slice(None)) -> tuple[Array, Levels]:
    """As `coded`, with only the levels that occur in these rows."""
    codes, levels = coded(value)
    occurs = occurring(codes[rows], len(levels))
    if occurs.all():
        return codes, levels
    return renumbered(codes, occurs), levels[occurs]


def _short_span(values: Array) -> range | None:
    """The whole numbers from the least value to the greatest, unless they are too many."""
    if not len(values) or values.dtype.kind == "O":
        return None
    least, most = np.fmin.reduce(values).item(), np.fmax.reduce(values).item()
    if most - least < _CELLS_PER_ROW * len(values) and abs(least) < _LARGEST_START:
        return range(int(least), int(most) + 1)
    return None


def _coded_integers(whole: Array) -> tuple[Array, pd.Index[Any]]:
    span = _short_span(whole)
    if span is None:
        return _hashed(whole)
    if span.start == 0 and whole.dtype.kind == "i":
        return whole, pd.RangeIndex.from_range(span)
    codes = np.empty(len(whole), dtype=code_type(len(span)))
    np.subtract(whole, span.start, out=codes, dtype=np.int64, casting="unsafe")
    return codes, pd.RangeIndex.from_range(span)


def _coded_floats(floats: Array) -> tuple[Array, pd.Index[Any]]:
    span = _short_span(floats)
    if span is None:
        return _hashed(floats)
    codes = np.empty(len(floats), dtype=code_type(len(span)))
    for chunk in chunks(len(floats)):
        has_fractions = (np.floor(floats[chunk]) < floats[chunk]).any()
        if has_fractions:
            return _hashed(floats)
        codes[chunk] = np.fmax(floats[chunk] - span.start, -1)  # fmax turns NaN into -1
    return codes, pd.Index(np.arange(span.start, span.stop).astype(np.float64))


def _hashed(values: Array) -> tuple[Array, pd.Index[Any]]:
    """The hash table starts small, since one with room for every row would not fit in the processor's cache."""
    codes, distinct = pd.factorize(values, size_hint=min(len(values), CHUNK_ROWS))
    order = np.argsort(distinct)
    return translated(codes, ranks_of(order)), pd.Index(distinct[order])


def _levels_of_factor(factor: Factor) -> Levels:
    if not has_words(factor):
        return Levels(pd.RangeIndex(2), "logical")
    if isinstance(factor.levels, CategoryLabels):
        categories = factor.levels.categories
        return Levels(categories, "numbers" if categories.dtype.kind in "iuf" else "text")
    return Levels(pd.Index(list(factor.levels), dtype=object), "text")
