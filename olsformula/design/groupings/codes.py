"""Operations on codes, which number the levels from 0. The code -1 marks a row without a level."""

from typing import Any

import numpy as np

from olsformula.arrays import Array

CHUNK_ROWS = 1 << 16


def code_type(count: int) -> type[np.signedinteger[Any]]:
    """The type of the codes of so many levels."""
    return np.int32 if count <= np.iinfo(np.int32).max else np.int64


def chunks(rows: int) -> list[slice]:
    """NumPy widens codes before it indexes with them, so a long array is taken piece by piece."""
    return [slice(start, start + CHUNK_ROWS) for start in range(0, rows, CHUNK_ROWS)]


def translated(codes: Array, new_codes: Array) -> Array:
    """`new_codes[codes]`, in which -1 stays -1."""
    table = np.append(new_codes, [-1]).astype(code_type(int(new_codes.max(initial=0))))
    result = np.empty(len(codes), dtype=table.dtype)
    for chunk in chunks(len(codes)):
        table.take(codes[chunk], out=result[chunk], mode="wrap")  # so that -1 takes the last entry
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


def paired(first: Array, second: Array, second_count: int) -> Array:
    """One number for each pair of codes, or -1 if either is -1."""
    numbers = first.astype(np.int64)
    numbers *= second_count
    numbers += second
    numbers[(first < 0) | (second < 0)] = -1
    return numbers


def ranks_of(order: Array) -> Array:
    """Where each item stands in an order."""
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order))
    return ranks
