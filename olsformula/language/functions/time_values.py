"""Times stay times, in their zone, when a function chooses among them or moves them."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from olsformula.language.functions.dates import read_times
from olsformula.language.times import Dates, dates
from olsformula.language.values import Value

V = TypeVar("V", bound=Value | None)


def on_common_clock(values: Sequence[V]) -> Sequence[V | Dates]:
    """If one of the values holds times, all of them as times in the first zone that is given."""
    times = [value for value in values if isinstance(value, Dates)]
    if not times:
        return values
    zone = next((each.zone for each in times if each.zone is not None), None)
    return [value if value is None else read_times(value, zone) for value in values]


def like_times(result: V, *sources: Value | None) -> V | Dates:
    """The result as times, if one of the values that it was made from holds times."""
    for source in sources:
        if isinstance(source, Dates) and isinstance(result, np.ndarray):
            return dates(result, source.zone)
    return result
