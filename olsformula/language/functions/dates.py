"""Functions of dates and times. Each reads the clock in the times' own zone."""

import re
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from olsformula.errors import DataError, listed
from olsformula.language.arguments import one_flag, one_word
from olsformula.language.sample import Sample
from olsformula.language.table import function
from olsformula.language.times import Dates, Zone, by_the_clock, dates, from_timestamps, in_zone, timestamps
from olsformula.language.values import Factor, Value, has_words, numbers, with_distinct_levels

_SECONDS_PER_DAY = 86_400
# The letters that may follow % in a format, by what they need to know.
_OF_THE_DAY = "aAbBCdDeFgGhjmuUVwWyYnt%"
_OF_THE_MINUTE = "MRST"
_OF_THE_CLOCK = "HIklp" + _OF_THE_MINUTE
_OF_THE_ZONE = "zZ"
_DIRECTIVE = re.compile(r"%(.?)")
_SHORTHANDS = {"%F": "%Y-%m-%d", "%T": "%H:%M:%S", "%R": "%H:%M", "%D": "%m/%d/%y", "%e": "%d", "%h": "%b"}
_TIME_WITH_OFFSET = re.compile(r"(.*\d[T ]\d[\d:.]*)\s?(?:Z|UTC|[-+]\d\d(?::?\d\d)?)")


def read_times(x: Value, zone: Zone = None) -> Dates:
    """Times, ISO text or days since 1970, as times in this zone. What has no zone is read by that zone's clock."""
    if isinstance(x, Dates):
        return in_zone(x, zone)
    if has_words(x):
        return _from_iso_text(x, zone)
    return dates(numbers(x), zone)


def _distinct_texts(x: Factor) -> tuple[Factor, list[str]]:
    """The factor with blank cells missing and no unused level, and the text of each level."""
    x = x.recoded(tuple(level for level in x.present() if level.strip()))
    return x, [level.strip() for level in x.levels]


def _from_text(x: Factor, format: Value | None, zone: Zone) -> Dates:
    if format is None:
        return _from_iso_text(x, zone)
    pattern = one_word(format, "format")
    x, written = _distinct_texts(x)
    fields = len(_spelt_out(pattern).split())  # as in R, what follows the format's last field is not read
    times = _parsed([" ".join(each.split()[:fields]) for each in written], pattern)
    times = dates(times, zone) if "%z" in pattern else in_zone(times, zone)
    return dates(x.per_row(times, np.nan), zone)


def _from_iso_text(x: Factor, zone: Zone) -> Dates:
    """Without a zone to convert to, an offset is dropped and the clock's reading kept, as in R."""
    x, written = _distinct_texts(x)
    offsets = [_TIME_WITH_OFFSET.fullmatch(each) for each in written]
    clock = [found[1] if found else each for each, found in zip(written, offsets)]
    days = numbers(_parsed(clock, "ISO8601"))
    if zone is not None:
        has_offset = np.array(list(map(bool, offsets)), dtype=bool)
        days[has_offset] = _parsed([found[0] for found in offsets if found], "ISO8601")
        if not has_offset.all():
            days[~has_offset] = in_zone(dates(days[~has_offset]), zone)
    return dates(x.per_row(days, np.nan), zone)


def _spelt_out(pattern: str) -> str:
    return _DIRECTIVE.sub(lambda found: _SHORTHANDS.get(found[0], found[0]), pattern.strip())


def _parsed(written: list[str], pattern: str) -> Dates:
    try:
        times = pd.to_datetime(written, format=_spelt_out(pattern), errors="coerce", utc=True)
    except (ValueError, re.error):
        raise DataError(f"{pattern!r} is not a format of dates, such as '%d/%m/%Y'") from None
    if times.hasnans:
        unread = written[int(times.isna().argmax())]
        if pattern != "ISO8601":
            raise DataError(f"{unread!r} is not a date in the format {pattern!r}")
        raise DataError(f"{unread!r} is not a date like '2020-12-31'. Give its format, such as format = '%d/%m/%Y'")
    return from_timestamps(times.tz_convert(None))


def _zone(tz: Value | None) -> Zone:
    name = "" if tz is None else one_word(tz, "tz")
    try:
        return ZoneInfo(name) if name else None
    except (KeyError, ValueError, OSError):
        raise DataError(f"{name!r} is not a time zone, such as 'UTC' or 'Europe/Paris'") from None


def _in_given_zone(times: Dates, tz: Value | None) -> Dates:
    zone = _zone(tz)
    if zone is None:
        return times
    if times.zone is None and str(zone) not in ("UTC", "GMT"):
        raise DataError("these times have no zone to convert from. Give them one with .dt.tz_localize")
    return dates(times, zone)


def _refuse_unless(applies: bool, given: Value | None, argument: str, subject: str) -> None:
    if given is not None and not applies:
        raise DataError(f"{argument} applies only to {subject}. Leave it out")


def _is_number(x: Value) -> bool:
    return not has_words(x) and not isinstance(x, Dates)


def _after_origin(days: Value, origin: Value | None) -> Dates:
    if origin is not None and len(origin) != 1:
        raise DataError("origin must be one date")
    start = 0.0 if origin is None else numbers(read_times(origin))
    return dates(numbers(days) + start)


@function("as.Date")
def calendar_date(
    sample: Sample, x: Value, format: Value | None = None, origin: Value | None = None, tz: Value | None = None
) -> Dates:
    """The day without its time."""
    if format is not None and not has_words(x) and not any(sample.node.tags):
        # R's second place is the format of text, the origin of numbers, and the zone of times.
        if _is_number(x):
            origin = format
        else:
            tz = format
        format = None
    _refuse_unless(has_words(x), format, "format", "text")
    _refuse_unless(_is_number(x), origin, "origin", "numbers")
    _refuse_unless(isinstance(x, Dates), tz, "tz", "times")
    if isinstance(x, Dates):
        times = by_the_clock(_in_given_zone(x, tz))
    elif has_words(x):
        times = _from_text(x, format, zone=None)
    else:
        times = _after_origin(x, origin)
    return dates(np.floor(times))


@function("as.POSIXct")
def point_in_time(
    sample: Sample, x: Value, tz: Value | None = None, format: Value | None = None, origin: Value | None = None
) -> Dates:
    """Numbers are seconds, as in R. Text and times without a zone are read by the clock in `tz`."""
    _refuse_unless(has_words(x), format, "format", "text")
    _refuse_unless(_is_number(x), origin, "origin", "numbers")
    zone = _zone(tz)
    if isinstance(x, Dates):
        return x if zone is None else in_zone(x, zone)
    if has_words(x):
        return _from_text(x, format, zone)
    return dates(_after_origin(numbers(x) / _SECONDS_PER_DAY, origin), zone)


@function("format", "strftime")
def formatted_date(sample: Sample, x: Value, format: Value | str, tz: Value | None = None) -> Factor:
    pattern = one_word(format, "format")
    letters = set(_DIRECTIVE.findall(pattern))
    if not letters:
        raise DataError("format is for dates, as in format(day, '%Y')")
    if unknown := letters.difference(_OF_THE_DAY, _OF_THE_CLOCK, _OF_THE_ZONE):
        raise DataError(f"the format {listed(sorted(f'%{letter}' for letter in unknown))} is not supported")
    if _is_number(x):
        raise DataError("dates are needed, but these are numbers. If they count days since 1970, write as.Date(...)")
    times = _in_given_zone(x if isinstance(x, Dates) else read_times(x), tz)
    codes, distinct = pd.factorize(_as_coarse_as(letters, timestamps(times)))
    return with_distinct_levels(Factor(codes, tuple(pd.DatetimeIndex(distinct).strftime(pattern)), "text"))


def _as_coarse_as(letters: set[str], times: pd.DatetimeIndex) -> pd.DatetimeIndex:
    """Round the times down to what the format shows, so that few distinct ones are left to write."""
    if not letters.isdisjoint(_OF_THE_ZONE):
        return times.tz_localize("UTC") if times.tz is None else times
    clock = times.tz_localize(None)
    if letters.isdisjoint(_OF_THE_CLOCK):
        return clock.floor("D")
    return clock.floor("h" if letters.isdisjoint(_OF_THE_MINUTE) else "s")


@function("months")
def month_name(sample: Sample, x: Value, abbreviate: Value | bool = False) -> Factor:
    return formatted_date(sample, x, "%b" if one_flag(abbreviate, "abbreviate") else "%B")


@function("weekdays")
def weekday_name(sample: Sample, x: Value, abbreviate: Value | bool = False) -> Factor:
    return formatted_date(sample, x, "%a" if one_flag(abbreviate, "abbreviate") else "%A")
