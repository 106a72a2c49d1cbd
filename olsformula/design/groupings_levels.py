"""The distinct values of one variable, and their lookup. No label is written for a number."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from olsformula.arrays import Array
from olsformula.language.convert import CategoryLabels
from olsformula.language.numerals import respelt
from olsformula.language.times import Dates, Zone, dates, timestamps
from olsformula.language.values import Factor, Value, distinct_values, exact_integers, has_words, labelled, missing

LevelKind = Literal["numbers", "text", "logical", "dates"]
_CELLS_PER_ROW = 4  # whole numbers are their own codes if they span no more than this many for each row
_CHUNK_ROWS = 1 << 16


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
        return Levels, (self.keys, self.kind, self.zone)

    @property
    def labels(self) -> pd.Index[Any]:
        """The levels as the user gave them."""
        if self.kind == "dates":
            return timestamps(dates(self.keys.to_numpy(), "UTC" if self.zone == "mixed" else self.zone))  # type: ignore[arg-type]
        return self.keys.astype(bool) if self.kind == "logical" else self.keys

    def find(self, value: Value) -> Array:
        """The code of each row, or -1 if it is missing or not among these levels."""
        if self.kind == "text":
            factor = labelled(value)
            return translated(factor.codes, self._find_words(factor))
        if isinstance(value, Factor):
            codes, own = coded(value)
            found = self._find_numerals(own.keys) if own.kind == "text" else self._find_numbers(own.keys.to_numpy())
            return translated(codes, found)
        exact = exact_integers(value)
        if exact is None:
            return self._find_numbers(np.asarray(value).ravel())
        found = self._find_numbers(exact)
        return found if exact is value else np.where(missing(value), -1, found)

    @cached_property
    def _table(self) -> pd.Index[Any]:
        """pandas fills its hash table at the first lookup, which threads must not share."""
        table = pd.Index(self.keys.to_numpy(), dtype=object if self.kind == "text" else None)
        table.get_indexer(table[:1].copy())
        return table

    def _find_words(self, factor: Factor) -> Array:
        words = pd.Index(list(factor.levels), dtype=object)
        found = self._table.get_indexer(words)
        if factor.kind != "text" and len(lacking := np.flatnonzero(found < 0)):
            found[lacking] = self._table.get_indexer(pd.Index(map(respelt, words[lacking]), dtype=object))
        return found

    def _find_numerals(self, words: pd.Index[Any]) -> Array:
        numbers = pd.Index([_number(word) for word in words.tolist()], dtype=object)
        return self._table.astype(object).get_indexer(numbers)

    def _find_numbers(self, numbers: Array) -> Array:
        dtype: Any = self.keys.dtype
        if dtype.kind == "O":
            return self._table.get_indexer(pd.Index(numbers, dtype=object))
        if numbers.dtype == dtype:
            return self._table.get_indexer(pd.Index(numbers, copy=False))
        if numbers.dtype.kind == "O":
            return self._table.astype(object).get_indexer(pd.Index(numbers, dtype=object))
        with np.errstate(invalid="ignore", over="ignore"):
            converted = numbers.astype(dtype)
            is_exact = (converted.astype(numbers.dtype) == numbers) & ((converted < 0) == (numbers < 0))
        return np.where(is_exact, self._table.get_indexer(pd.Index(converted, copy=False)), -1)


def _number(word: str) -> float | None:
    for read in (int, float, ("FALSE", "TRUE").index):
        try:
            return read(word)
        except ValueError:
            continue
    return None


def coded(value: Value) -> tuple[Array, Levels]:
    """A code for each row, with -1 for a missing value, and the levels, some of which may have no row."""
    if isinstance(value, Factor):
        return value.codes, _levels_of_factor(value)
    exact = exact_integers(value)
    if exact is value and exact is not None and len(exact):
        least, most = int(exact.min()), int(exact.max())
        if most - least < _CELLS_PER_ROW * len(exact) and most < np.iinfo(np.int64).max:
            return _counted_from(least, exact), Levels(pd.RangeIndex(least, most + 1))
    codes, distinct = distinct_values(value, sort=True)
    if isinstance(value, Dates):
        return codes, Levels(pd.Index(distinct), "dates", value.zone)
    return codes, Levels(pd.Index(distinct.astype(np.float64) if distinct.dtype.kind == "f" else distinct))


def _counted_from(least: int, whole: Array) -> Array:
    if least == 0 and whole.dtype.kind == "i":
        return whole
    codes = np.empty(len(whole), dtype=code_type(_CELLS_PER_ROW * len(whole)))
    return np.subtract(whole, least, out=codes, dtype=np.int64, casting="unsafe")


def _levels_of_factor(factor: Factor) -> Levels:
    if not has_words(factor):
        return Levels(pd.RangeIndex(2), "logical")
    if isinstance(factor.levels, CategoryLabels):
        categories = factor.levels.categories
        return Levels(categories, "numbers" if categories.dtype.kind in "iuf" else "text")
    return Levels(pd.Index(list(factor.levels), dtype=object), "text")


def code_type(count: int) -> type[np.signedinteger[Any]]:
    return np.int32 if count <= np.iinfo(np.int32).max else np.int64


def chunks(rows: int) -> list[slice]:
    """NumPy widens codes before it indexes with them, so a long array is taken piece by piece."""
    return [slice(start, start + _CHUNK_ROWS) for start in range(0, rows, _CHUNK_ROWS)]


def translated(codes: Array, new_codes: Array) -> Array:
    """`new_codes[codes]`, in which -1 stays -1."""
    table = np.append(new_codes, -1).astype(code_type(int(new_codes.max(initial=0))))
    result = np.empty(len(codes), dtype=table.dtype)
    for chunk in chunks(len(codes)):
        table.take(codes[chunk], out=result[chunk], mode="wrap")
    return result


def renumbered(codes: Array, stays: Array) -> Array:
    """The codes once only the levels marked in `stays` are left."""
    if stays.all():
        return codes
    return translated(codes, np.where(stays, np.cumsum(stays) - 1, -1))


def occurring(codes: Array, count: int) -> Array:
    """For each of `count` levels, whether a row has it."""
    occurs = np.zeros(count + 1, dtype=bool)  # a missing value's -1 marks the spare last cell
    for chunk in chunks(len(codes)):
        occurs[codes[chunk].astype(np.intp, copy=False)] = True
    return occurs[:count]
