"""The plain results that inference hands to the report."""

from collections.abc import Sequence
from typing import Any, NamedTuple


class Tabulated(NamedTuple):
    heading: list[str]
    rows: Sequence[Any]
    columns: dict[str, Any]
    notes: tuple[str, ...] = ()


class Tested(NamedTuple):
    method: str
    name: str
    statistic: float
    parameter: dict[str, float]
    p_value: float
    alternative: str = ""
