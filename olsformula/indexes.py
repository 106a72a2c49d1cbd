"""The pandas indexes that label results."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pandas as pd

from olsformula.arrays import Array

_OBJECT = np.dtype(object)  # inferring a string type would take longer than building the index
_MOST_SHARED_LABELS = 64


def text_index(labels: Sequence[str]) -> pd.Index[str]:
    """An index of these labels. Building one costs a tenth of a small fit, so short ones are shared."""
    if len(labels) > _MOST_SHARED_LABELS:
        return _object_index(tuple(labels))
    return _shared_index(tuple(labels)).view()  # a view has a name of its own, which the user may set


def _object_index(labels: tuple[str, ...]) -> pd.Index[str]:
    return pd.Index(labels, dtype=_OBJECT)


_shared_index = lru_cache(maxsize=256)(_object_index)


def square_frame(matrix: Array, names: list[str]) -> pd.DataFrame:
    labels = text_index(names)
    return pd.DataFrame(matrix, labels, labels.view(), copy=False)
