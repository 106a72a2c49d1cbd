"""Dates and times: days since 1970, and what a clock in their zone shows."""

from __future__ import annotations

from datetime import tzinfo
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from olsformula.arrays import Array
from olsformula.errors import DataError

Zone: TypeAlias = tzinfo | Literal["mixed"] | None

_MICROSECONDS_PER_DAY = 86_400_000_000
_TICKS_PER_DAY = {"D": 1, "h": 24, "m": 1440, "s": 86_400, "ms": 864e5, "us": 864e8}
_DAYS_WITH_MICROSECONDS = 2**16  # further from 1970, a float holds only the milliseconds
_MOST_DAYS = 2_932_897  # to the end of the year 9999
_LEAST_DAYS = -719_162  # to the start of the year 1


class Dates(np.ndarray[Any, np.dtype[np.float64]]):
    """Days since the start of 1970: in UTC if there is a zone, and otherwise by the clock."""

    zone: Zone = None

    def __array_finalize__(self, source: Any) -> None:
        self.zone = getattr(source, "zone", None)

    def __reduce__(self) -> tuple[Any, ...]:
        return dates, (np.asarray(self), self.zone)


def dates(days: Array, zone: Zone = None) -> Dates:
    """Mark a count of days as dates."""
    marked = np.asarray(days, dtype=np.float64).view(Dates)
    marked.zone = zone
    return marked


def days_of(times: Array) -> Array:
    """NumPy's times or durations in days. The same time gives the same number in every unit."""
    unit = np.datetime_data(times.dtype)[0]
    if unit == "ns":
        microseconds, nanoseconds = np.divmod(times.astype(np.int64), 1000)
        days = (microseconds + nanoseconds / 1000) / _MICROSECONDS_PER_DAY
    else:
        unit = unit if unit in _TICKS_PER_DAY else "us"
        days = times.astype(f"{times.dtype.kind}8[{unit}]").view(np.int64) / _TICKS_PER_DAY[unit]
    days[np.isnat(times)] = np.nan
    return np.asarray(days)


def from_timestamps(times: pd.DatetimeIndex) -> Dates:
    """pandas' times as days, with their zone."""
    instants = times if times.tz is None else times.tz_convert(None)
    return dates(days_of(instants.to_numpy()), times.tz)


def timestamps(times: Dates) -> pd.DatetimeIndex:
    """The times as pandas holds them, in their zone."""
    if times.zone == "mixed":
        raise DataError(
            "the times are in several zones, so they share no clock. "
            "Give them one with pd.to_datetime(..., utc=True).dt.tz_convert(zone)"
        )
    absent = np.isnan(np.asarray(times))
    days = np.where(absent, 0.0, times)
    if ((days < _LEAST_DAYS) | (days >= _MOST_DAYS)).any():
        raise DataError("a date lies outside the years 1 to 9999. Numbers are read as days since 1970")
    whole_days = np.floor(days)
    resolution = np.where(np.abs(days) < _DAYS_WITH_MICROSECONDS, 1, 1000)  # in microseconds
    time_of_day = np.rint((days - whole_days) * _MICROSECONDS_PER_DAY / resolution).astype(np.int64) * resolution
    instants = (whole_days.astype(np.int64) * _MICROSECONDS_PER_DAY + time_of_day).view("M8[us]")
    instants[absent] = np.datetime64("NaT", "us")
    index = pd.DatetimeIndex(instants)
    return index if times.zone is None else index.tz_localize("UTC").tz_convert(times.zone)


def by_the_clock(times: Dates) -> Dates:
    """What a clock in their zone shows, as times without a zone."""
    if times.zone is None:
        return times
    return from_timestamps(timestamps(times).tz_localize(None))


def in_zone(times: Dates, zone: Zone) -> Dates:
    """The same instants in another zone. Where either side has none, the clock's reading is kept instead."""
    if zone is None:
        return by_the_clock(times)
    if times.zone is not None:
        return dates(times, zone)
    if zone == "mixed":
        raise DataError("a time without a zone cannot stand beside times in several zones. Give them all one zone")
    # An hour that the clock shows twice is read as the first, and one that it skips as the next that exists.
    first_of_two = np.ones(len(times), dtype=bool)
    return from_timestamps(timestamps(times).tz_localize(zone, ambiguous=first_of_two, nonexistent="shift_forward"))


def time_labels(times: Dates) -> list[str]:
    """Each time as R's `as.character` writes it, which leaves out midnight and the zone."""
    written = np.datetime_as_string(timestamps(times).tz_localize(None).to_numpy(), unit="us").tolist()
    return [each.rstrip("0").removesuffix(".").removesuffix("T00:00:00").replace("T", " ") for each in written]
