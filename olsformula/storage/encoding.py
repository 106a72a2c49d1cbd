"""Python values as strict JSON, exactly.

Null, truth values, text, lists and ordinary numbers stand for themselves. Any other value is an object whose "type"
names a declared form. Reading only looks that name up, so a file can neither import nor call anything else.
"""

from __future__ import annotations

import base64
import math
import zlib
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from olsformula import limits
from olsformula.arrays import Array
from olsformula.errors import ModelError

_LARGEST_EXACT_INTEGER = 2**53  # in a reader that holds every number as a float
_MOST_LISTED = 64  # a longer array of numbers is packed


class Form(NamedTuple):
    name: str
    write: Callable[[Any], Mapping[str, Any]]  # the value's fields
    read: Callable[..., Any]  # takes those fields as keywords


_BY_TYPE: dict[type, Form] = {}
_BY_NAME: dict[str, Form] = {}


def declare_form(name: str, kind: type, write: Callable[[Any], Mapping[str, Any]], read: Callable[..., Any]) -> None:
    """Let values of a type be saved. The name, and those of the fields, are part of the format for good."""
    _BY_TYPE[kind] = _BY_NAME[name] = Form(name, write, read)


def declare_record(name: str, kind: type, /, *fields: str, **renamed: str) -> None:
    """The same for a class that is built from its attributes. `renamed` maps a name in the file to an attribute."""
    attributes = {field: field for field in fields} | renamed
    declare_form(
        name,
        kind,
        lambda value: {field: getattr(value, attribute) for field, attribute in attributes.items()},
        lambda **given: kind(**{attribute: given[field] for field, attribute in attributes.items()}),
    )


def encoded(value: Any) -> Any:
    if isinstance(value, np.number | np.bool_ | np.str_):
        value = value.item()
    if value is None or isinstance(value, bool | str):
        return value
    if isinstance(value, int) and abs(value) <= _LARGEST_EXACT_INTEGER:
        return value
    if isinstance(value, float) and math.isfinite(value):
        return value
    if isinstance(value, list):
        return [encoded(each) for each in value]
    form = _form_of(value)
    return {"type": form.name, **encoded_fields(form.write(value))}


def decoded(stored: Any) -> Any:
    if isinstance(stored, list):
        return [decoded(each) for each in stored]
    if not isinstance(stored, dict):
        return stored
    fields = dict(stored)
    return _BY_NAME[fields.pop("type")].read(**decoded_fields(fields))


def encoded_fields(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: encoded(value) for name, value in fields.items()}


def decoded_fields(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: decoded(value) for name, value in fields.items()}


def _form_of(value: Any) -> Form:
    """That of the nearest class that has one. A named tuple needs its own, or it would come back as a plain tuple."""
    for kind in type(value).__mro__:
        is_undeclared_record = kind is tuple and hasattr(value, "_fields")
        if kind in _BY_TYPE and not is_undeclared_record:
            return _BY_TYPE[kind]
    raise ModelError(
        f"this fit cannot be saved, because it holds a {type(value).__name__}, which has no form in a file. "
        "Compute the variable that needs it as a column, and fit again"
    )


def _write_array(array: Array) -> dict[str, Any]:
    """The order in memory is kept, because the rounding of a matrix product depends on it."""
    order: Any = "F" if array.ndim > 1 and array.strides[0] < array.strides[-1] else "C"
    flat = array.ravel(order)
    fields = {"shape": list(array.shape), "order": order}
    if array.dtype.kind not in "biuf":
        return {"dtype": "object", **fields, "values": list(flat)}
    if array.size <= _MOST_LISTED:
        return {"dtype": array.dtype.name, **fields, "values": flat.tolist()}
    packed = zlib.compress(flat.astype(array.dtype.newbyteorder("<")).tobytes(), level=1)
    return {"dtype": array.dtype.name, **fields, "packed": base64.b64encode(packed).decode()}


def _read_array(dtype: str, shape: list[int], order: Any, values: Any = None, packed: str | None = None) -> Array:
    size = math.prod(shape)
    if not 0 <= size <= limits.BASIS_CELLS:
        raise ValueError("an array is too large")
    if packed is None:
        flat = np.array(values, dtype=dtype)
    else:
        stored_type = np.dtype(dtype).newbyteorder("<")
        most_bytes = size * stored_type.itemsize + 1  # the spare byte shows up data longer than the shape says
        unpacked = zlib.decompressobj().decompress(base64.b64decode(packed), most_bytes)
        flat = np.frombuffer(unpacked, stored_type).astype(dtype)
    return flat.reshape(shape, order=order)


def _write_set(items: set[Any] | frozenset[Any]) -> dict[str, Any]:
    return {"items": sorted(items, key=repr)}


declare_form("integer", int, lambda number: {"digits": str(number)}, lambda digits: int(digits))
declare_form("float", float, lambda number: {"text": repr(number)}, lambda text: float(text))
declare_form("tuple", tuple, lambda items: {"items": list(items)}, lambda items: tuple(items))
declare_form("set", set, _write_set, lambda items: set(items))
declare_form("frozen set", frozenset, _write_set, lambda items: frozenset(items))
declare_form(
    "map",
    dict,
    lambda given: {"keys": list(given), "values": list(given.values())},
    lambda keys, values: dict(zip(keys, values, strict=True)),
)
declare_form("array", np.ndarray, _write_array, _read_array)
