"""What one period of a panel is.

Times become whole ticks: the numbers themselves, the positions of ordered levels, or a count of months, days or
microseconds. As in fixest, a period is the greatest common divisor of the gaps between the distinct times.
"""

from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from olsformula.arrays import Array
from olsformula.errors import DataError, listed
from olsformula.language.times import Dates, timestamps
from olsformula.language.values import Factor, Value, exact_integers, has_words, missing, numbers, words

Scale = Literal["number", "level", "month", "day", "microsecond"]
_NUMBER_THE_PERIODS = "Number the periods with whole numbers, or make the column an ordered categorical"
_SATURDAY = 5
_LARGEST_TICK = 2.0**62


class TimeStep(NamedTuple):
    """One period is `length` ticks of the scale."""

    scale: Scale
    length: int = 1
    levels: tuple[str, ...] = ()


def time_step(times: Value, name: str) -> TimeStep:
    """The period of these distinct times. Times that leave it in doubt are refused."""
    if isinstance(times, Factor) and times.kind == "ordered":
        return TimeStep("level", levels=tuple(times.levels))
    scale = _scale_of_dates(times) if isinstance(times, Dates) else "number"
    gaps = np.diff(np.sort(ticks(times, TimeStep(scale), name)))
    if not len(gaps):
        return TimeStep(scale)
    step = TimeStep(scale, int(np.gcd.reduce(gaps)))
    if isinstance(times, Dates) and scale != "month":
        if gaps.min() > step.length:
            raise DataError(
                f"the dates in {name!r} have no regular step, so the previous period is unclear. "
                f"{_NUMBER_THE_PERIODS}, or use .dt.to_period('M')"
            )
        if step == TimeStep("day") and _skips_weekends(times):
            raise DataError(
                f"the dates in {name!r} skip weekends, so the day before a Monday could be Friday or Sunday. "
                f"{_NUMBER_THE_PERIODS}"
            )
    return step


def ticks(times: Value, step: TimeStep, name: str) -> Array:
    """Distinct times as whole numbers on the step's scale."""
    if step.scale == "level":
        counted = _level_positions(times, step.levels, name)
    elif isinstance(times, Dates) == (step.scale == "number"):
        raise DataError(f"the time {name!r} must hold dates in both the fit and the new data, or in neither")
    elif isinstance(times, Dates):
        counted = _date_ticks(times, step.scale)
    else:
        counted = _whole_numbers(times, name)
    if not pd.Index(counted).is_unique:
        raise DataError(f"different values of the time {name!r} fall in one period. Write each period in one way")
    return counted.astype(np.int64)


def _scale_of_dates(times: Dates) -> Scale:
    clock = timestamps(times).tz_localize(None)
    if (clock - clock.normalize()).nunique() > 1:
        return "microsecond"
    is_monthly = clock.day.nunique() == 1 or clock.is_month_end.all()
    return "month" if is_monthly else "day"


def _date_ticks(times: Dates, scale: Scale) -> Array:
    instants = timestamps(times)
    if scale == "microsecond":
        return instants.to_numpy(dtype="M8[us]").view(np.int64)
    clock = instants.tz_localize(None).to_numpy()
    return clock.astype("M8[M]" if scale == "month" else "M8[D]").view(np.int64)


def _skips_weekends(times: Dates) -> bool:
    weekdays = timestamps(times).sort_values().day_of_week.to_numpy()
    starts_another_week = (np.diff(weekdays) < 0).any()
    return bool(starts_another_week and weekdays.max() < _SATURDAY)


def _level_positions(times: Value, levels: tuple[str, ...], name: str) -> Array:
    if isinstance(times, Factor) and times.kind == "ordered" and tuple(times.levels[: len(levels)]) == levels:
        return times.codes  # new data may go on to later periods
    labels = words(times)
    positions = pd.Index(levels).get_indexer(pd.Index(labels))
    if unseen := [label for label, position in zip(labels, positions) if position < 0]:
        raise DataError(
            f"the time {name!r} has the level {listed(unseen, 3)}, which the fit has not seen. "
            "Make it an ordered categorical that begins with the fit's levels"
        )
    return positions


def _whole_numbers(times: Value, name: str) -> Array:
    if has_words(times):
        values = pd.to_numeric(pd.Series(words(times)), errors="coerce").to_numpy(float)
        if missing(values).any():
            raise DataError(
                f"the time {name!r} holds labels such as {listed(words(times[:2]))}, whose order is unclear. "
                f"{_NUMBER_THE_PERIODS}, or convert it with pd.to_datetime"
            )
    else:
        values = numbers(times)
    if not ((np.abs(values) < _LARGEST_TICK) & (values == np.floor(values))).all():
        raise DataError(f"the time {name!r} is not in whole numbers, so its step is unclear. {_NUMBER_THE_PERIODS}")
    exact = exact_integers(times)
    return values if exact is None else exact
