"""Copies that share no memory with the user's data, which the libraries' own copies often do."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd


def snapshot(given: Any) -> Any:
    """A vector, matrix or constant that no later edit by the user can reach."""
    if isinstance(given, pd.DataFrame):
        return copy_frame(given)
    if isinstance(given, pd.Series):
        values = given.to_numpy(copy=True) if isinstance(given.dtype, np.dtype) else _copy_array(given.array)
        return pd.Series(values, copy_index(given.index), given.dtype, given.name, copy=False)
    if isinstance(given, pd.Index):
        return copy_index(given)
    if isinstance(given, pd.api.extensions.ExtensionArray):
        return _copy_array(given)
    if isinstance(given, np.ndarray):
        return given.copy(order="K")
    if isinstance(given, list):
        is_matrix = given and isinstance(given[0], list | np.ndarray)
        return list(map(snapshot, given)) if is_matrix else list(given)
    if type(given).__module__.startswith("polars.") and is_vector(given):
        return given[np.arange(len(given))]  # its own copies share their memory
    if is_vector(given) and hasattr(given, "__array__"):
        return copy.deepcopy(given)
    return given


def _may_share_numpy_memory(dtype: Any) -> bool:
    """Arrow's arrays count as immutable, so pandas never copies them. Their memory may be NumPy's, though."""
    return isinstance(dtype, pd.ArrowDtype) and dtype.kind in "iufmM"


def _copy_array(array: Any) -> Any:
    return array.take(np.arange(len(array))) if _may_share_numpy_memory(array.dtype) else array.copy()


def copy_index(index: "pd.Index[Any]") -> "pd.Index[Any]":
    return index.view() if isinstance(index, pd.RangeIndex) else index.copy(deep=True)


def copy_frame(frame: pd.DataFrame) -> pd.DataFrame:
    """A copy of all of it. pandas' own deep copy shares the index, and what Arrow holds."""
    own = frame.copy()
    if not isinstance(frame.index, pd.RangeIndex):
        own.index = copy_index(frame.index)
    for block in _blocks(frame):
        if _may_share_numpy_memory(block.dtype):
            own.isetitem(int(block.mgr_locs.as_array[0]), _copy_array(block.values))
    return own


def _blocks(frame: Any) -> Any:
    """The arrays behind a frame. Nothing public tells whose memory they are."""
    return frame._mgr.blocks


def arrays_owned_by_pandas(frame: pd.DataFrame) -> set[int]:
    """The ids of the arrays that pandas made for this frame. One over the user's memory is a view, and has a base."""
    arrays = (block.values for block in _blocks(frame))
    return {id(array) for array in arrays if type(array) is np.ndarray and array.base is None}


def is_vector(given: Any) -> bool:
    return hasattr(given, "__len__") and not isinstance(given, str | bytes | Mapping) and getattr(given, "ndim", 1) > 0
