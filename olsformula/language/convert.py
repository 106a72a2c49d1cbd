"""Between Python's containers and the values of the formula language."""

from collections.abc import Iterator, Sequence
from datetime import UTC, date, timedelta
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from olsformula.arrays import Array
from olsformula.errors import DataError
from olsformula.language.long_integers import FIRST_ROUNDED
from olsformula.language.numerals import number_label
from olsformula.language.times import dates, days_of, from_timestamps
from olsformula.language.values import (
    Factor,
    FactorKind,
    Integers,
    Matrix,
    Value,
    integers,
    labelled,
    logical,
    missing,
    numbers,
    text,
    with_distinct_levels,
)

_NUMBER_KINDS = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}
_MOST_LABELS_AT_ONCE = 1000  # more are written only when they are read: see `CategoryLabels`


def as_value(given: Any, name: str) -> Value:
    """Read a column, a list, a matrix or a scalar, without a copy where the type allows."""
    if type(given) is np.ndarray:  # the common case, before the slower tests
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
    if isinstance(value, Integers) and value.exact is not None:
        return _exact_as_python(value, value.exact)
    if not isinstance(value, Factor):
        return value if value is None else np.asarray(value)
    if value.kind == "logical":
        return numbers(value) if (value.codes < 0).any() else value.codes.astype(bool)
    if value.kind == "text":
        return value.per_row(np.array(value.levels, dtype=object), None)
    return pd.Categorical.from_codes(value.codes, pd.Index(value.levels), ordered=value.kind == "ordered")


def _exact_as_python(value: Integers, exact: Array) -> Any:
    """Whole numbers with gaps: floats with NaN, or a nullable type where floats would lose digits."""
    if not _may_be_rounded(value):
        return np.asarray(value)
    if exact.dtype == object:
        return np.where(missing(value), np.array(None), exact)
    return pd.arrays.IntegerArray(exact, missing(value))


def _may_be_rounded(floats: Array) -> bool:
    return bool((np.abs(floats) >= FIRST_ROUNDED).any())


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
            array = np.array(items)
        except ValueError:
            raise DataError(f"the rows of {name!r} differ in length") from None
        has_lost_digits = int in kinds and array.dtype.kind == "f" and _may_be_rounded(array)
        if not has_lost_digits:
            return _from_numpy(array, name)
    return _from_objects(np.fromiter(items, dtype=object, count=len(items)), name)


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
    if kind == "M":  # datetime64
        return dates(days_of(array))
    if kind == "m":  # timedelta64
        return days_of(array)
    if kind == "c":
        raise _complex_numbers_error(name)
    if kind == "V":  # records
        raise _containers_error(name)
    return _from_objects(array.astype(object, copy=False), name)


def _complex_numbers_error(name: str) -> DataError:
    return DataError(f"{name!r} holds complex numbers. Use their real part or their modulus")


def _containers_error(name: str) -> DataError:
    return DataError(f"the cells of {name!r} hold lists or other containers, not single values")


def _from_objects(objects: Array, name: str) -> Value:
    """Python objects are read by what they hold: text, booleans, numbers, times or durations."""
    held = pd.api.types.infer_dtype(objects, skipna=True)
    if held == "string":
        return _from_text(objects, name)
    gaps = pd.isna(objects)
    present = objects[~gaps]
    held = pd.api.types.infer_dtype(present)
    if held == "boolean":
        return logical(np.where(gaps, False, objects).astype(bool), gaps)
    if held in _NUMBER_KINDS:
        return _from_number_objects(objects, gaps, name)
    types = set(map(type, present))
    if all(issubclass(each, date | np.datetime64) for each in types):
        return _from_time_objects(objects, gaps, name)
    if all(issubclass(each, timedelta | np.timedelta64) for each in types):
        return days_of(_with_gaps(np.array(present.tolist(), dtype="m8[us]"), gaps))
    if types == {pd.Period}:
        starts = np.array([period.start_time for period in present], dtype="M8[us]")
        return dates(days_of(_with_gaps(starts, gaps)))
    if any(issubclass(each, complex | np.complexfloating) for each in types):
        raise _complex_numbers_error(name)
    if any(issubclass(each, np.ndarray) for each in types):
        raise _containers_error(name)
    if all(hasattr(each, "__float__") and not issubclass(each, str | bytes) for each in types):
        return _from_number_objects(objects, gaps, name)
    return _from_text(objects, name)


def _with_gaps(times: Array, gaps: Array) -> Array:
    """NumPy's times, with NaT put in at the gaps."""
    spread = np.full(len(gaps), "NaT", dtype=times.dtype)
    spread[~gaps] = times
    return spread


def _from_number_objects(objects: Array, gaps: Array, name: str) -> Value:
    try:
        floats = np.where(gaps, np.nan, objects).astype(np.float64)
    except (OverflowError, TypeError, ValueError) as error:
        raise DataError(f"{name!r} holds values that are not ordinary numbers: {error}") from None
    if not _may_be_rounded(floats) or np.isinf(floats).any():
        return floats
    filled = np.where(gaps, 0, objects)
    exact = np.array([int(item) for item in filled], dtype=object)
    return integers(exact, gaps) if (exact == filled).all() else floats


def _from_time_objects(objects: Array, gaps: Array, name: str) -> Value:
    codes, distinct = pd.factorize(objects[~gaps])  # dates repeat, and each object is slow to convert
    zones = [getattr(item, "tzinfo", None) for item in distinct]
    if all(zone is None for zone in zones):
        return dates(days_of(_with_gaps(np.array(distinct.tolist(), dtype="M8[us]")[codes], gaps)))
    if None in zones:
        raise DataError(f"some times in {name!r} have a zone and some have none. Give them all one zone")
    instants = np.array([item.astimezone(UTC).replace(tzinfo=None) for item in distinct], dtype="M8[us]")
    # By name, since pytz has one object for a zone's summer and another for its winter.
    shares_zone = len({str(item.tzinfo) for item in objects[~gaps]}) == 1
    return dates(days_of(_with_gaps(instants[codes], gaps)), zones[0] if shares_zone else "mixed")


def _from_text(array: Any, name: str) -> Factor:
    try:
        codes, distinct = pd.factorize(array)
    except TypeError as error:
        raise _containers_error(name) from error
    if len(distinct) > _MOST_LABELS_AT_ONCE and pd.api.types.infer_dtype(distinct) == "string":
        return Factor(codes, CategoryLabels(pd.Index(distinct, dtype=distinct.dtype)), "text")
    return with_distinct_levels(Factor(codes, tuple(map(label, distinct.tolist())), "text"))


def _from_extension(array: Any, name: str) -> Value:
    dtype = array.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return _from_categorical(array, name)
    if isinstance(dtype, pd.DatetimeTZDtype):
        return from_timestamps(pd.DatetimeIndex(array))
    if isinstance(dtype, pd.PeriodDtype):
        return as_value(array.to_timestamp(), name)
    if isinstance(dtype, pd.ArrowDtype):
        return _from_arrow(array.__arrow_array__(), name)
    if isinstance(dtype, np.dtype | pd.SparseDtype) or type(array) is pd.arrays.NumpyExtensionArray:
        return _from_numpy(np.asarray(array), name)
    if dtype.kind == "b":
        return logical(array.to_numpy(dtype=bool, na_value=False), np.asarray(array.isna()))
    if dtype.kind in "iu":
        return integers(array.to_numpy(dtype=f"{dtype.kind}8", na_value=0), np.asarray(array.isna()))
    if dtype.kind == "f":
        return _from_numpy(array.to_numpy(dtype=np.float64, na_value=np.nan), name)
    if dtype.type is str:
        return _from_text(array, name)
    return _from_objects(array.to_numpy(dtype=object), name)


def _from_arrow(column: Any, name: str) -> Value:
    """Read the Arrow array behind a pandas column, since pandas' own methods fail on many of Arrow's types."""
    import pyarrow as pa

    types, held = pa.types, column.type
    if types.is_dictionary(held):
        return _from_dictionary(column, name)
    if types.is_nested(held):
        raise _containers_error(name)
    if types.is_integer(held) and column.null_count:
        return integers(column.fill_null(0).to_numpy(), column.is_null().to_numpy())
    if types.is_boolean(held):
        return logical(column.fill_null(False).to_numpy(), column.is_null().to_numpy())
    if types.is_timestamp(held) and held.tz:
        return as_value(column.to_pandas(), name)
    if types.is_string(held) or types.is_large_string(held):
        return _from_text(pd.arrays.ArrowExtensionArray(column), name)
    if types.is_primitive(held) and not types.is_time(held) and not types.is_interval(held):
        return _from_numpy(column.to_numpy(), name)
    return _from_objects(np.fromiter(column.to_pylist(), dtype=object, count=len(column)), name)


def _from_dictionary(column: Any, name: str) -> Factor:
    """Arrow's categorical. Each chunk has its own dictionary, whose entries may repeat or be null."""
    import pyarrow as pa

    dictionaries = pa.chunked_array([chunk.dictionary for chunk in column.chunks], column.type.value_type)
    in_order = _dictionary_entries(dictionaries, name)
    codes, start = [np.empty(0, dtype=np.intp)], 0
    for chunk in column.chunks:
        own_codes = np.append(in_order.codes[start : start + len(chunk.dictionary)], [-1])
        codes.append(own_codes[chunk.indices.cast("int64").fill_null(-1).to_numpy()])
        start += len(chunk.dictionary)
    return Factor(np.concatenate(codes), in_order.levels, "ordered" if column.type.ordered else "factor")


def _dictionary_entries(dictionaries: Any, name: str) -> Factor:
    """The entries as a factor, with the levels in the order in which they first occur."""
    import pyarrow as pa

    if pa.types.is_integer(dictionaries.type):
        encoded = dictionaries.combine_chunks().dictionary_encode()
        categories = pd.Index(encoded.dictionary.to_numpy())
        return Factor(encoded.indices.fill_null(-1).to_numpy(), CategoryLabels(categories), "factor")
    entries = labelled(_from_arrow(dictionaries, name))
    if isinstance(entries.levels, CategoryLabels):  # text, which is coded in that order
        return entries
    return entries.recoded(tuple(entries.levels[code] for code in pd.unique(entries.codes) if code >= 0))


def dictionary_factor(codes: Array, dictionary: Any, kind: FactorKind) -> Factor:
    """Codes into an Arrow array of text without nulls, whose entries may repeat."""
    if len(dictionary) > _MOST_LABELS_AT_ONCE and len(dictionary.unique()) == len(dictionary):
        categories = pd.Index(pd.array(dictionary, dtype="string[pyarrow]"))
        return Factor(codes, CategoryLabels(categories), kind)
    return with_distinct_levels(Factor(codes, tuple(dictionary.to_pylist()), kind))


class CategoryLabels(Sequence[str]):
    """The labels of distinct whole numbers or strings. They are written only if they are read."""

    def __init__(self, categories: "pd.Index[Any]") -> None:
        self.categories = categories

    @cached_property
    def _written(self) -> tuple[str, ...]:
        return _labels_of(self.categories)

    def __len__(self) -> int:
        return len(self.categories)

    def __getitem__(self, position: Any) -> Any:
        return self._written[position]

    def __iter__(self) -> Iterator[str]:
        return iter(self._written)

    def __eq__(self, other: object) -> bool:
        return other is self or other == self._written

    def __hash__(self) -> int:
        return hash(self._written)

    def __reduce__(self) -> tuple[Any, ...]:
        return CategoryLabels, (self.categories,)


def _labels_of(categories: "pd.Index[Any]") -> tuple[str, ...]:
    if isinstance(held := categories.array, pd.arrays.ArrowStringArray):
        return tuple(held.__arrow_array__().to_pylist())  # a tenth of the cost of going through pandas
    return tuple(map(label, categories.tolist()))


def _is_labelled_later(categories: "pd.Index[Any]") -> bool:
    """Whether to hold them as `CategoryLabels`: whole numbers, to keep their values, and many strings, for speed."""
    dtype = categories.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "iu":
        return True
    if dtype == np.float64:
        floats = categories.to_numpy()
        return bool((np.trunc(floats) == floats).all()) and not _may_be_rounded(floats)
    return len(categories) > _MOST_LABELS_AT_ONCE and categories.inferred_type == "string"


def _from_categorical(array: Any, name: str) -> Factor:
    categories = array.categories
    kind: FactorKind = "ordered" if array.ordered else "factor"
    if _is_labelled_later(categories):
        return Factor(array.codes, CategoryLabels(categories), kind)
    if categories.dtype.kind == "M":
        times = labelled(as_value(categories, name))
        levels = tuple(times.levels[code] for code in times.codes)
    else:
        levels = _labels_of(categories)
    return with_distinct_levels(Factor(array.codes, levels, kind))
