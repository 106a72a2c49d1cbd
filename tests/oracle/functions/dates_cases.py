"""Dates and times, in zones on either side of UTC and across changes of the clock."""

import pandas as pd

from tests.oracle.functions.subjects import Case

CLOCK = [
    "2025-03-08 23:30:00",
    "2025-03-09 03:15:00",
    None,
    "2024-12-31 18:00:05",
    "2025-01-01 00:00:00",
    "2024-02-29 12:00:00",
    "1969-12-31 06:45:00",
    "2025-11-02 23:59:59",
    "2025-03-09 00:00:00",
    "2025-03-08 23:30:00",
]


def frame():
    clock = pd.Series(pd.to_datetime(CLOCK))
    return pd.DataFrame(
        {
            "t": clock.dt.tz_localize("America/Denver"),
            "east": clock.dt.tz_localize("Asia/Kolkata"),
            "plain": clock,
            "day": [None if pd.isna(each) else each.date() for each in clock],
            "iso": CLOCK,
            "british": clock.dt.strftime("%d/%m/%Y %H.%M"),
            "offset": clock.dt.strftime("%Y-%m-%d %H:%M:%S-0700"),
            "k": [3, -400, 0, None, 20000, 59, 1, 365, 2, 3],
        }
    )


FUNCTIONS_OF_TIMES = [
    "{}",
    "as.character({})",
    "factor({})",
    "weekdays({})",
    "weekdays({}, TRUE)",
    "months({})",
    "months({}, abbreviate = TRUE)",
    "format({}, '%Y-%m')",
    "format({}, '%H')",
    "format({}, format = '%a %A %b %B %C %d %D %e %F %g %G %h %j %u %U %V %w %W %y %%')",
    "format({}, '%I %k %l %M %p %R %S %T')",
    "as.POSIXct({})",
]

CASES = [
    *(call.format(x) for call in FUNCTIONS_OF_TIMES for x in ("t", "east", "plain", "day")),
    "format(t, '%H %z %Z')",
    "format(t, '%d %H', tz = 'Europe/Paris')",
    "format(plain, '%H', 'UTC')",
    Case("strftime(t, '%d %H')", r="strftime(t, '%d %H', tz = 'America/Denver')"),
    "strftime(t, '%d %H', 'Asia/Tokyo')",
    "strftime(iso, '%m')",
    Case("format(t, '%H', tz = 'Mars/Olympus')", refused="not a time zone"),
    Case("format(plain, '%H', tz = 'Asia/Tokyo')", refused="no zone"),
    Case("format(t, '%OS3')", refused="not supported"),
    Case("format(k, 'd')", refused="is for dates"),
    Case("as.Date(t)", r="as.Date(t, tz = 'America/Denver')"),
    Case("factor(as.Date(east))", r="factor(as.Date(east, tz = 'Asia/Kolkata'))"),
    "as.Date(t, tz = 'UTC')",
    "as.Date(t, 'Asia/Tokyo')",
    "as.Date(plain)",
    "as.Date(day)",
    "as.Date(iso)",
    "as.Date(offset)",
    "as.Date(factor(iso))",
    "as.Date('2020/3/1')",
    "as.Date(british, '%d/%m/%Y %H.%M')",
    "as.Date(british, format = '%d/%m/%Y')",
    "as.Date(iso, '%F %T')",
    "as.Date(c('01Mar68', '01Mar69', NA), '%d%b%y')",
    "as.Date(k)",
    Case("weekdays(k)", refused="dates are needed"),
    "as.Date(k, '1899-12-30')",
    "weekdays(as.Date(k, origin = as.Date('2000-01-01')))",
    "as.Date('tomorrow')",
    Case("as.Date(british)", refused="Give its format"),
    Case("as.Date(iso, '%d.%m.%Y')", refused="not a date in the format"),
    Case("as.Date(day, format = '%Y')", refused="only to text"),
    Case("as.Date(iso, origin = '2000-01-01')", refused="only to numbers"),
    Case("as.Date(iso, tz = 'UTC')", refused="only to times"),
    "as.POSIXct(iso)",
    "as.POSIXct(offset)",
    "as.POSIXct(iso, 'America/Denver')",
    "as.POSIXct(british, tz = 'Asia/Tokyo', format = '%d/%m/%Y %H.%M')",
    "as.POSIXct(offset, format = '%Y-%m-%d %H:%M:%S%z')",
    Case("as.POSIXct(offset, 'Asia/Tokyo')", r="as.POSIXct(offset, 'Asia/Tokyo', format = '%F %T%z')"),
    "format(as.POSIXct(t, 'Asia/Tokyo'), '%H')",
    "as.POSIXct(k * 3600)",
    "format(as.POSIXct(k * 3600, 'Asia/Tokyo', origin = '2001-02-03'), '%F %H')",
    Case("t >= '2025-03-09'", r="t >= as.POSIXct('2025-03-09', 'America/Denver')"),
    Case("'2025-03-08 23:30' == east", r="as.POSIXct('2025-03-08 23:30', 'Asia/Kolkata') == east"),
    Case("t < as.Date('2025-01-01')", r="t < as.POSIXct('2025-01-01', 'America/Denver')"),
    Case("t %in% '2025-03-08 23:30'", r="t %in% as.POSIXct('2025-03-08 23:30', 'America/Denver')"),
    "t > east",
    "plain > '2025-03-08 12:00'",
    "day == '2025-03-09'",
    "weekdays(day + 1)",
    Case("format(t + 1, '%d %H')", r="format(t + 86400, '%d %H')"),
    "format(max(t, na.rm = TRUE), '%d %H')",
    "cut(day, as.Date(c('2024-01-01', '2025-01-01', '2025-03-09')))",
    Case(
        "cut(t, c('2024-01-01', '2025-01-01', '2025-03-09'))",
        r="cut(t, as.POSIXct(c('2024-01-01', '2025-01-01', '2025-03-09'), 'America/Denver'))",
    ),
    Case("cut(day, 'month')", refused="calendar periods"),
    "findInterval(day, as.Date(c('2024-01-01', '2025-01-01')))",
]
