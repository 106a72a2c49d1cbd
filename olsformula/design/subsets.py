"""A subset that is given as a list of rows: their positions, or their labels."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from olsformula.arrays import Array
from olsformula.errors import DataError, listed
from olsformula.sources.copying import is_vector
from olsformula.sources.table import Source, Table


def listed_rows(given: Any) -> Array | pd.Index[Any]:
    """Numbers are positions, which count from 0 as in Python. An Index, or anything else, gives labels."""
    if isinstance(given, pd.Index):
        return given
    if isinstance(given, list) and given and isinstance(given[0], tuple):
        return pd.MultiIndex.from_tuples(given)
    is_nested = isinstance(given, list | tuple) and any(map(is_vector, given))
    if is_nested or np.ndim(given) != 1:
        raise DataError("the subset must be one list of booleans, positions or labels")
    values = np.asarray(given)
    return values if values.dtype.kind in "iuf" else pd.Index(values)


def row_positions(rows: Array | pd.Index[Any], source: Source) -> Array:
    if not isinstance(source, Table):
        raise DataError("subset must be a condition on the columns when the data are read in blocks")
    if isinstance(rows, pd.Index):
        return positions_of_labels(rows, source.index)
    if look_like_booleans(rows, source.size):
        raise DataError("the subset holds 0 and 1, which would be read as positions. Pass booleans, with .astype(bool)")
    is_position = (rows >= 0) & (rows < source.size) & (rows == np.floor(rows))
    if not is_position.all():
        raise DataError(f"positions in the subset must be whole numbers from 0 to {source.size - 1:,}")
    return rows.astype(np.intp)


def look_like_booleans(numbers: Array, rows: int) -> bool:
    """Whether there is a 0 or a 1 for each row. With up to two rows, those could well be meant as positions."""
    return rows > 2 and len(numbers) == rows and bool(np.isin(numbers, (0, 1)).all())


def positions_of_labels(labels: pd.Index[Any], index: pd.Index[Any]) -> Array:
    found = np.asarray(index.get_indexer_for(labels))
    if (found < 0).any():
        raise DataError(f"the subset names rows that the data lack: {listed(labels[~labels.isin(index)].tolist())}")
    if len(found) > len(labels) and not labels.is_unique:
        raise DataError(
            "labels repeat in both the subset and the data, so they do not say which rows are meant. "
            'Pass booleans, or a condition such as "x > 0"'
        )
    return found
