"""What pandas and Polars note in an Arrow schema, because Arrow's or Parquet's own types cannot say it."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

_ENUM_KEYS = (b"_PL_ENUM_VALUES2", b"_PL_ENUM_VALUES")
_CATEGORICAL_KEYS = (b"_PL_CATEGORICAL2", b"_PL_CATEGORICAL")
_NO_NAMES = (None, "__null_dask_index__")


class IndexLevel(NamedTuple):
    """One level of a pandas index. It is stored as a column, unless it is a range."""

    column: str
    name: str | None
    steps: range | None = None  # its labels, if it is a range


@dataclass(frozen=True)
class Metadata:
    """The notes in one schema. Each mapping is keyed by the name of the stored column."""

    pandas_types: dict[str, dict[str, Any]] = field(default_factory=dict)
    index_levels: tuple[IndexLevel, ...] = ()
    enums: dict[str, tuple[str, ...]] = field(default_factory=dict)
    texts: frozenset[str] = frozenset()  # dictionaries that are only text in a compact form

    @staticmethod
    def of(schema: Any) -> Metadata:
        pandas = schema.pandas_metadata or {}
        types = {str(entry.get("field_name", entry["name"])): entry for entry in pandas.get("columns", [])}
        stored_levels = enumerate(pandas.get("index_columns", []))
        levels = tuple(_index_level(stored, position, types) for position, stored in stored_levels)
        enums, texts = {}, set()
        for column in schema:
            notes = column.metadata
            if not notes:
                continue
            if key := next((key for key in _ENUM_KEYS if key in notes), None):
                enums[column.name] = _enum_levels(notes[key])
            elif any(key in notes for key in _CATEGORICAL_KEYS):
                texts.add(column.name)
        return Metadata(types, levels, enums, frozenset(texts))

    def with_dictionaries(self, schema: Any) -> Metadata:
        """What a dataset's schema calls a dictionary is categorical, however the files hold it."""
        declared = {
            column.name: {"pandas_type": "categorical", "metadata": {"ordered": column.type.ordered}}
            for column in schema
            if hasattr(column.type, "ordered") and not self.is_categorical(column.name)
        }
        return replace(self, pandas_types=self.pandas_types | declared)

    def pandas_dtype(self, column: str) -> str:
        return str(self.pandas_types.get(column, {}).get("numpy_type", ""))

    def is_categorical(self, column: str) -> bool:
        return self.pandas_types.get(column, {}).get("pandas_type") == "categorical"

    def detail(self, column: str, key: str) -> Any:
        """A parameter of the column's pandas type, such as `ordered` or `timezone`."""
        return (self.pandas_types.get(column, {}).get("metadata") or {}).get(key)


def _index_level(stored: str | dict[str, Any], position: int, types: dict[str, dict[str, Any]]) -> IndexLevel:
    if isinstance(stored, str):
        column, name, steps = stored, types.get(stored, {}).get("name"), None
    else:
        column, name = f"__index_level_{position}__", stored["name"]
        steps = range(stored["start"], stored["stop"], stored["step"])
    if name in _NO_NAMES or str(name).startswith("__index_level_"):
        return IndexLevel(column, None, steps)
    if steps is not None and str(name) not in types:
        column = str(name)  # a range is stored nowhere, so it goes by its own name unless a column has that
    return IndexLevel(column, str(name), steps)


def _enum_levels(written: bytes) -> tuple[str, ...]:
    """Polars writes each level as its length in bytes, a semicolon, and the level."""
    levels, position = [], 0
    while position < len(written):
        start = written.index(b";", position) + 1
        position = start + int(written[position : start - 1])
        levels.append(written[start:position].decode())
    return tuple(levels)
