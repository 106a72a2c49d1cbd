"""What an expression evaluates to: numbers, a factor or a matrix. Dates and text are cases of these."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, TypeGuard

import numpy as np
import pandas as pd

from olsformula.arrays import Array
from olsformula.errors import DataError
from olsformula.language.numerals import number_label, respelt
from olsformula.language.text import why_not_numbers
from olsformula.language.times import Dates as Dates
from olsformula.language.times import dates, time_labels

FactorKind = Literal["text", "factor", "ordered", "logical"]
LOGICAL_LEVELS = ("FALSE", "TRUE")


@dataclass(frozen=True, slots=True)
class Matrix:
    """A variable with several columns, such as poly(x, 2). `columns[j]` is column j."""

    columns: Array
    names: tuple[str, ...] | None = None

    def __len__(self) -> int:
        return int(self.columns.shape[1])

    def __getitem__(self, rows: Array | slice) -> Matrix:
        return Matrix(self.columns[:, rows], self.names)


@dataclass(frozen=True, slots=True)
class Contrast:
    """How a factor was asked to be coded: by a named scheme or by a matrix."""

    scheme: str | Matrix
    base: int | str | None = None
    columns: int | None = None


@dataclass(frozen=True, slots=True)
class Factor:
    """Codes into levels, with -1 for a missing value. The levels of text are in no particular order.

    A table that is indexed by codes gets one spare entry at its end, which is the one that -1 picks.
    """

    codes: Array
    levels: Sequence[str]
    kind: FactorKind
    contrast: Contrast | None = None

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Array | slice) -> Factor:
        return Factor(self.codes[rows], self.levels, self.kind, self.contrast)

    def per_row(self, by_level: Sequence[Any] | Array, missing: Any) -> Array:
        """For each row, the entry of `by_level` for its level, or `missing` if it has none."""
        return np.asarray(np.append(by_level, [missing]).take(self.codes))

    def recoded(self, levels: Sequence[str]) -> Factor:
        """The same labels as codes into other levels. A label that they lack becomes missing."""
        if levels == self.levels:
            return self
        position = {level: code for code, level in enumerate(levels)}
        codes = [position[old] if old in position else position.get(respelt(old), -1) for old in self.levels]
        return Factor(np.array([*codes, -1], dtype=np.int32).take(self.codes), levels, self.kind, self.contrast)

    def present(self) -> tuple[str, ...]:
        """The levels that occur."""
        count = len(self.levels)
        first_codes = self.codes[: 20 + 15 * count]  # enough rows to hold all the levels, if they are shuffled
        if len(set(first_codes.tolist()) - {-1}) == count:
            return tuple(self.levels)
        seen = np.zeros(count + 1, dtype=bool)  # a missing value's -1 marks the spare last cell
        seen[self.codes] = True
        return tuple(level for level, occurs in zip(self.levels, seen.tolist()) if occurs)


class Integers(np.ndarray[Any, np.dtype[np.float64]]):
    """Whole numbers as floats, with NaN where one is missing.

    A float has 53 bits, so `exact` keeps all the digits, by which ids are told apart. Rows that are selected
    keep theirs. Whatever is computed from them is a plain array.
    """

    exact: Array | None = None

    def __getitem__(self, rows: Any) -> Any:
        selected = np.asarray(self)[rows]
        if self.exact is None or not isinstance(selected, np.ndarray):
            return selected
        return _with_digits(selected, self.exact[rows])

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return np.asarray(array)[()]

    def __reduce__(self) -> tuple[Any, ...]:
        return _with_digits, (np.asarray(self), self.exact)

    def copy(self, order: Any = "C") -> Any:
        return _with_digits(np.array(self), None if self.exact is None else self.exact.copy())


def _with_digits(rounded: Array, exact: Array | None) -> Integers:
    marked = rounded.view(Integers)
    marked.exact = exact
    return marked


def integers(exact: Array, absent: Array) -> Array:
    """Whole numbers, of a NumPy type or Python's own, of which those marked `absent` are missing."""
    if exact.dtype.kind in "iu" and not absent.any():
        return exact
    rounded = exact.astype(np.float64)
    rounded[absent] = np.nan
    return _with_digits(rounded, exact)


def exact_integers(value: Value | None) -> Array | None:
    """All the digits, if the value is of a type of whole numbers. Missing rows hold an arbitrary number."""
    if isinstance(value, Integers):
        return value.exact
    return value if isinstance(value, np.ndarray) and value.dtype.kind in "iu" else None


Value: TypeAlias = Array | Factor | Matrix


def logical(truth: Array, missing: Array | None = None) -> Factor:
    """TRUE and FALSE as a factor. Rows marked in `missing` are NA."""
    codes = truth.view(np.int8)
    return Factor(codes if missing is None else np.where(missing, np.int8(-1), codes), LOGICAL_LEVELS, "logical")


def text(*words: str) -> Factor:
    """A vector of these strings."""
    levels = {word: code for code, word in enumerate(dict.fromkeys(words))}
    return Factor(np.array([levels[word] for word in words], dtype=np.intp), tuple(levels), "text")


def is_logical(value: Value | None) -> TypeGuard[Factor]:
    return isinstance(value, Factor) and value.kind == "logical"


def is_categorical(value: Value | None) -> TypeGuard[Factor]:
    """Whether R would call it a factor. Text and logical values are held as a `Factor` too, but are none."""
    return isinstance(value, Factor) and value.kind in ("factor", "ordered")


def has_words(value: Value | None) -> TypeGuard[Factor]:
    """Whether it is text or a factor, as opposed to something that arithmetic can use."""
    return isinstance(value, Factor) and value.kind != "logical"


def missing(value: Value) -> Array:
    """For each row, whether its value is missing. In a matrix, one missing cell is enough."""
    if isinstance(value, Factor):
        return value.codes < 0
    return np.asarray(np.isnan(value.columns).any(axis=0) if isinstance(value, Matrix) else np.isnan(value))


def numbers(value: Value | None) -> Array:
    """The value as one vector of float64."""
    if isinstance(value, np.ndarray):
        return np.asarray(value, dtype=np.float64)
    if isinstance(value, Matrix):
        if len(value.columns) != 1:
            raise DataError(f"one column is needed, but this has {len(value.columns)}")
        return np.asarray(value.columns[0])
    if value is None:
        raise DataError("numbers are needed, but this is NULL")
    if value.kind != "logical":
        nature = "text" if value.kind == "text" else "a factor"
        raise DataError(f"numeric values are needed, but this is {nature}. {why_not_numbers(value.levels)}")
    return np.where(value.codes < 0, np.nan, value.codes)


def distinct_values(value: Value | None, sort: bool = False) -> tuple[Array, Array]:
    """Codes, with -1 for a missing value, and what each stands for: a level, or a number with all its digits."""
    if isinstance(value, Factor):
        return value.codes, np.array(value.levels, dtype=object)
    if isinstance(value, Integers) and value.exact is not None:
        present = ~missing(value)
        codes = np.full(len(value), -1)
        codes[present], distinct = pd.factorize(value.exact[present], sort=sort)
        return codes, distinct
    return pd.factorize(np.asarray(value) if isinstance(value, np.ndarray) else numbers(value), sort=sort)


def labelled(value: Value | None) -> Factor:
    """The value as a factor. Numbers get R's labels, in numeric order."""
    if isinstance(value, Factor):
        return value
    codes, distinct = distinct_values(value, sort=True)
    if isinstance(value, Dates):
        labels = time_labels(dates(distinct, value.zone))
    else:
        labels = [number_label(number) for number in distinct.tolist()]
    return with_distinct_levels(Factor(codes, tuple(labels), "factor"))


def all_levels(*lists: Iterable[str]) -> tuple[str, ...]:
    """The levels of all the lists, each once, in the order in which they first come."""
    return tuple(dict.fromkeys(level for levels in lists for level in levels))


def spellings(value: Value) -> set[str]:
    """The labels that occur, with round numbers written both as 100000 and as 1e+05."""
    present = labelled(value).present()
    return {*present, *map(respelt, present)}


def with_distinct_levels(factor: Factor) -> Factor:
    """Join levels that have one label."""
    distinct = dict.fromkeys(factor.levels)
    return factor if len(distinct) == len(factor.levels) else factor.recoded(tuple(distinct))


def words(value: Value | None) -> list[str]:
    """The label of each element."""
    factor = labelled(value)
    return [factor.levels[code] if code >= 0 else "NA" for code in factor.codes.tolist()]
