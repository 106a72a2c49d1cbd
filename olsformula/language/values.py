"""What an expression evaluates to: numbers, a factor or a matrix. Dates and text are cases of these."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from olsformula.arrays import Array
from olsformula.errors import DataError
from olsformula.language.numerals import number_label, respelt
from olsformula.language.text import why_not_numbers

FactorKind = Literal["text", "factor", "ordered", "logical"]
LOGICAL_LEVELS = ("FALSE", "TRUE")


@dataclass(frozen=True, slots=True)
class Matrix:
    """Each row of `columns` is one column of the matrix."""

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
    """Codes into levels, with -1 for a missing value. The levels of text are in no particular order."""

    codes: Array
    levels: Sequence[str]
    kind: FactorKind
    contrast: Contrast | None = None

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Array | slice) -> Factor:
        return Factor(self.codes[rows], self.levels, self.kind, self.contrast)

    def per_row(self, by_level: Sequence[Any] | Array, missing: Any) -> Array:
        """Spread one value for each level over the rows."""
        return np.asarray(np.append(by_level, missing).take(self.codes))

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
        if len(set(self.codes[: 20 + 15 * count].tolist()) - {-1}) == count:  # the first rows usually hold them all
            return tuple(self.levels)
        seen = np.zeros(count + 1, dtype=bool)
        seen[self.codes] = True
        return tuple(level for level, occurs in zip(self.levels, seen.tolist()) if occurs)


class Dates(np.ndarray[Any, np.dtype[np.float64]]):
    """Days since 1970, which remember that their labels are dates."""


Value: TypeAlias = Array | Factor | Matrix


def logical(truth: Array, missing: Array | None = None) -> Factor:
    codes = truth.view(np.int8)
    return Factor(codes if missing is None else np.where(missing, np.int8(-1), codes), LOGICAL_LEVELS, "logical")


def text(*words: str) -> Factor:
    levels = {word: code for code, word in enumerate(dict.fromkeys(words))}
    return Factor(np.array([levels[word] for word in words], dtype=np.intp), tuple(levels), "text")


def is_logical(value: Value | None) -> bool:
    return isinstance(value, Factor) and value.kind == "logical"


def has_words(value: Value | None) -> bool:
    """Whether it is text or a factor, as opposed to something that arithmetic can use."""
    return isinstance(value, Factor) and value.kind != "logical"


def missing(value: Value) -> Array:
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


def labelled(value: Value | None) -> Factor:
    """The value as a factor. Numbers get R's labels, in numeric order."""
    if isinstance(value, Factor):
        return value
    plain = np.asarray(value) if isinstance(value, np.ndarray) else numbers(value)
    codes, distinct = pd.factorize(plain, sort=True)
    if isinstance(value, Dates):
        labels = pd.to_datetime(np.round(distinct * 86_400_000), unit="ms").astype(str).tolist()
    else:
        labels = [number_label(number) for number in distinct.tolist()]
    return with_distinct_levels(Factor(codes, tuple(labels), "factor"))


def with_distinct_levels(factor: Factor) -> Factor:
    """Join levels that have one label."""
    distinct = dict.fromkeys(factor.levels)
    return factor if len(distinct) == len(factor.levels) else factor.recoded(tuple(distinct))


def scalar(value: Value | float | None, argument: str) -> float:
    """An argument that must be one number."""
    if isinstance(value, int | float):
        return value
    values = numbers(value)
    if len(values) != 1 or np.isnan(values[0]):
        raise DataError(f"{argument} must be one number")
    return float(values[0])


def whole_number(value: Value | int | None, argument: str, least: int, most: int) -> int:
    number = scalar(value, argument)
    if not least <= number <= most or number != int(number):
        raise DataError(f"{argument} must be a whole number from {least} to the limit of {most:,}, not {number:g}")
    return int(number)


def flag(value: Value | bool, argument: str) -> bool:
    return bool(scalar(value, argument))


def words(value: Value | None) -> list[str]:
    """The label of each element."""
    factor = labelled(value)
    return [factor.levels[code] if code >= 0 else "NA" for code in factor.codes.tolist()]


def word(value: Value | str, argument: str) -> str:
    """An argument that must be one piece of text."""
    if isinstance(value, str):
        return value
    if len(value) != 1:
        raise DataError(f"{argument} must be one value")
    return words(value)[0]
