"""Times stay times, in their zone, when a function chooses among them or moves them."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from olsformula.language.functions.dates import read_times
from olsformula.language.times import Dates, dates
from olsformula.language.values import Value

V = TypeVar("V", bound=Value)


def on_common_clock(values: Sequence[Value | None]) -> Sequence[Value | None]:
    """If any of the values is times, all as times in one zone."""
    times = [value for value in values if isinstance(value, Dates)]
    if not times:
        return values
    zone = next((each.zone for each in times if each.zone is not None), None)
    return [None if value is None else read_times(value, zone) for value in values]


def like_times(result: V, *sources: Value | None) -> V | Dates:
    """The result as times, if any of its sources is."""
    for source in sources:
        if isinstance(source, Dates) and isinstance(result, np.ndarray):
            return dates(result, source.zone)
    return result
