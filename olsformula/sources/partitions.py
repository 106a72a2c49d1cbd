"""The keys of partitioned data, which stand as text in the names of folders: year=2020/region=north."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from olsformula.errors import DataError
from olsformula.sources.metadata import Metadata

_MISSING = "__HIVE_DEFAULT_PARTITION__"
_TIMES = [pa.timestamp(unit, zone) for unit in ("us", "ns") for zone in (None, "UTC")]
_GUESSES = (pa.int64(), pa.uint64(), pa.float64(), pa.bool_(), pa.date32(), *_TIMES)
# Arrow also reads 0x1F, nan and 20-digit identifiers as numbers, but in a folder's name they are words.
_PLAINLY_WRITTEN = re.compile(
    r"""
    true | false
    | -?\d{1,19}(\.\d+)?      # 12 or 1.5
    | -?\d\.\d+e[-+]?\d+      # 1.5e-07
    | \d{4}-[-\d :.+tz]+      # a date or a time
    """,
    re.VERBOSE | re.IGNORECASE,
)


def keys_in(path: str) -> dict[str, str | None]:
    folders = [folder.partition("=") for folder in path.split("/")[:-1] if "=" in folder]
    return {unquote(name): None if text == _MISSING else unquote(text) for name, _, text in folders}


def typed_keys(name: str, texts: Sequence[str | None], metadata: Metadata) -> Any:
    """One key's values, with the type that pandas noted, or else the first type that fits them all."""
    written = pa.array(texts, pa.string())
    if metadata.is_categorical(name):
        return _guessed(written, exactly=True)
    dtype = _noted_type(name, metadata)
    if dtype is None:
        return _guessed(written, exactly=False)
    try:
        if pa.types.is_duration(dtype):
            written = written.cast(pa.int64())
        return written.cast(dtype)
    except pa.ArrowException as error:
        raise DataError(f"the folders named {name}=... should hold values of the type {dtype}. {error}") from error


def _guessed(written: Any, *, exactly: bool) -> Any:
    """With `exactly`, a type must write its values as they are written, so that 007 stays text."""
    for dtype in _GUESSES:
        with suppress(pa.ArrowInvalid):
            values = written.cast(dtype)
            if values.cast(pa.string()).equals(written):
                return values
            if not exactly and all(map(_PLAINLY_WRITTEN.fullmatch, written.drop_null().to_pylist())):
                return values
    return written


def _noted_type(name: str, metadata: Metadata) -> Any:
    """The Arrow type for what pandas noted of the key, or None if it must be guessed."""
    if name not in metadata.pandas_types:
        return None
    held, dtype = metadata.pandas_types[name]["pandas_type"], metadata.pandas_dtype(name)
    if held in ("unicode", "bytes", "time") or dtype.startswith(("str", "large_string")):
        return pa.string()
    if re.fullmatch(r"bool|u?int\d+|float(32|64)", held):
        return pa.type_for_alias(held)
    if times := re.match(r"(datetime|timedelta)64\[(\w+)", dtype):
        kind, unit = times.groups()
        return pa.timestamp(unit, metadata.detail(name, "timezone")) if kind == "datetime" else pa.duration(unit)
    return None
