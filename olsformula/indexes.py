"""The pandas indexes that label results."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pandas as pd

from olsformula.arrays import Array

_OBJECT = np.dtype(object)


def text_index(labels: Sequence[str]) -> pd.Index[str]:
    """Building an index costs a tenth of a small fit, and inferring a string type more, so short ones are shared."""
    return (_object_index if len(labels) > 64 else _shared_index)(tuple(labels)).view()


def _object_index(labels: tuple[str, ...]) -> pd.Index[str]:
    return pd.Index(labels, dtype=_OBJECT)


_shared_index = lru_cache(maxsize=256)(_object_index)


def square_frame(matrix: Array, names: list[str]) -> pd.DataFrame:
    labels = text_index(names)
    return pd.DataFrame(matrix, labels, labels.view(), copy=False)
