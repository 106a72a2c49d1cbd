"""Between Python's containers and the values of the formula language."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from olsformula.arrays import Array
from olsformula.errors import DataError
from olsformula.language.numerals import number_label
from olsformula.language.values import (
    Dates,
    Factor,
    Matrix,
    Value,
    labelled,
    logical,
    numbers,
    text,
    with_distinct_levels,
)

_NUMBER_KINDS = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}
_TICKS_PER_DAY = {"D": 1, "h": 24, "m": 1440, "s": 86_400, "ms": 864e5, "us": 864e8, "ns": 864e11}


def as_value(given: Any, name: str) -> Value:
    """Read a column, a list, a matrix or a scalar, without a copy where the type allows."""
    if type(given) is np.ndarray:
        return _from_numpy(given, name)
    if isinstance(given, pd.Series | pd.Index):
        given = given.values if isinstance(given.dtype, np.dtype) else given.array
    if isinstance(given, np.ma.MaskedArray):
        given = given.tolist()  # with None where it is masked
    if isinstance(given, np.ndarray):
        return _from_numpy(given, name)
    if isinstance(given, pd.api.extensions.ExtensionArray):
        return _from_extension(given, name)
    if isinstance(given, Factor | Matrix):
        return given
    if isinstance(given, pd.DataFrame):
        columns = [numbers(as_value(column, name)) for _, column in given.items()]
        return Matrix(np.array(columns), tuple(map(str, given.columns)))
    if pd.api.types.is_scalar(given):
        given = [given]
    if isinstance(given, list | tuple | range):
        return _from_list(given, name)
    if hasattr(given, "__array__"):
        return _from_numpy(np.asarray(given), name)
    raise DataError(f"{name!r} is a {type(given).__name__}, where numbers or text are needed")


def as_python(value: Value | None) -> Any:
    """The value as users see it: a NumPy array, or a Categorical."""
    if isinstance(value, Matrix):
        return value.columns.T
    if not isinstance(value, Factor):
        return value if value is None else np.asarray(value)
    if value.kind == "logical":
        return numbers(value) if (value.codes < 0).any() else value.codes.astype(bool)
    if value.kind == "text":
        return value.per_row(np.array(value.levels, dtype=object), None)
    return pd.Categorical.from_codes(value.codes, pd.Index(value.levels), ordered=value.kind == "ordered")


def label(item: object) -> str:
    """One level as R would write it."""
    if isinstance(item, str):
        return item
    if isinstance(item, bool | np.bool_):
        return "TRUE" if item else "FALSE"
    if isinstance(item, Real):
        return number_label(int(item) if isinstance(item, int | np.integer) else float(item))
    return item.decode(errors="replace") if isinstance(item, bytes) else str(item)


def _from_list(items: Sequence[Any], name: str) -> Value:
    kinds = set(map(type, items))
    if kinds == {str}:
        return text(*items)
    if kinds <= {float, np.float64, int} or (items and pd.api.types.is_list_like(items[0])):
        try:
            return _from_numpy(np.array(items), name)
        except ValueError:
            raise DataError(f"the rows of {name!r} differ in length") from None
    return _from_objects(np.array(items, dtype=object), name)


def _from_numpy(array: Array, name: str) -> Value:
    kind = array.dtype.kind
    if array.ndim == 2 and array.shape[1] != 1 and kind in "fiub":
        return Matrix(np.asarray(array, dtype=np.float64).T)
    if array.ndim != 1:
        if array.ndim and array.size != len(array):
            raise DataError(f"{name!r} has the shape {array.shape}, where a vector or a matrix of numbers is needed")
        array = np.asarray(array).reshape(-1)
    if kind in "fiu":
        return array if array.dtype.isnative else array.astype(np.float64)
    if kind == "b":
        return logical(array)
    if kind in "Mm":
        return _days(array)
    if kind == "c":
        raise DataError(f"{name!r} holds complex numbers. Use their real part or their modulus")
    return _from_objects(array.astype(object, copy=False), name)


def _days(times: Array) -> Array:
    unit = np.datetime_data(times.dtype)[0]
    if unit not in _TICKS_PER_DAY:
        times, unit = times.astype(f"{times.dtype.kind}8[s]"), "s"
    days: Array = times.view(np.int64) / _TICKS_PER_DAY[unit]
    days[np.isnat(times)] = np.nan
    return days.view(Dates) if times.dtype.kind == "M" else days


def _from_objects(objects: Array, name: str) -> Value:
    held = pd.api.types.infer_dtype(objects, skipna=True)
    if held == "string":
        return _from_text(objects, name)
    gaps = pd.isna(objects)
    held = pd.api.types.infer_dtype(objects[~gaps])
    if held == "boolean":
        return logical(np.where(gaps, False, objects).astype(bool), gaps)
    if held in ("date", "datetime", "datetime64"):
        return as_value(pd.to_datetime(objects, utc=True), name)
    if held in ("timedelta", "timedelta64"):
        return as_value(pd.to_timedelta(objects), name)
    if held in _NUMBER_KINDS or all(hasattr(item, "__float__") for item in objects[~gaps]):
        return np.where(gaps, np.nan, objects).astype(np.float64)
    return _from_text(objects, name)


def _from_text(array: Any, name: str) -> Factor:
    try:
        codes, distinct = pd.factorize(array)
    except TypeError as error:
        raise DataError(f"the cells of {name!r} hold lists or other containers, not single values") from error
    return with_distinct_levels(Factor(codes, tuple(map(label, distinct.tolist())), "text"))


def _from_extension(array: Any, name: str) -> Value:
    dtype = array.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return _from_categorical(array, name)
    if isinstance(dtype, np.dtype):
        return _from_numpy(np.asarray(array), name)
    if isinstance(dtype, pd.PeriodDtype):
        return as_value(array.to_timestamp(), name)
    if isinstance(dtype, pd.ArrowDtype) and hasattr(dtype.pyarrow_dtype, "index_type"):
        return as_value(array.__arrow_array__().to_pandas(), name)
    if dtype.kind in "Mm":
        return _days(array.to_numpy(dtype=f"{dtype.kind}8[us]", na_value=np.array("NaT", f"{dtype.kind}8[us]")[()]))
    if dtype.kind in "fiub":
        gaps = np.asarray(array.isna())
        if dtype.kind == "b":
            return logical(array.to_numpy(dtype=bool, na_value=False), gaps)
        plain = array.to_numpy(dtype=np.float64, na_value=np.nan) if gaps.any() else array.to_numpy()
        return _from_numpy(plain, name)
    if dtype.type is str:
        return _from_text(array, name)
    return _from_objects(array.to_numpy(dtype=object), name)


def _from_categorical(array: Any, name: str) -> Factor:
    categories, kind = array.categories, "ordered" if array.ordered else "factor"
    if categories.dtype.kind == "M":
        dates = labelled(as_value(categories, name))
        levels = tuple(dates.levels[code] for code in dates.codes)
    elif isinstance(held := categories.array, pd.arrays.ArrowStringArray):
        levels = tuple(held.__arrow_array__().to_pylist())  # a tenth of the cost of going through pandas
    else:
        levels = tuple(map(label, categories.tolist()))
    return with_distinct_levels(Factor(array.codes, levels, kind))  # type: ignore[arg-type]
