"""Times stay times, in their zone, through operators, summaries and shifts."""

import pandas as pd

from tests.oracle.functions.subjects import Case

CLOCK = "'%Y-%m-%d %H:%M'"


def frame():
    times = pd.Series(pd.date_range("2025-01-08 19:30", periods=9, freq="7h", tz="America/Denver"))
    gaps = times.mask(times.index == 2)
    return pd.DataFrame({"t": times, "u": gaps[::-1].reset_index(drop=True), "day": times.dt.date})


CASES = [
    *(f"format({name}(t), {CLOCK})" for name in ("min", "max", "range", "mean", "median", "rev", "c")),
    *(f"format({times}, {CLOCK})" for times in ("pmin(t, u)", "pmax(t, u, na.rm = TRUE)", "t[2]", "c(t[1], t[3])")),
    Case(f"format(t + 1, {CLOCK})", f"format(t + 86400, {CLOCK})"),
    Case(f"format(lag(t), {CLOCK})", f"format(dplyr::lag(t), {CLOCK})"),
    Case("t - u", "as.numeric(t - u, units = 'days')"),
    *("weekdays(day - 1)", "as.character(2 + day)", "day - min(day)", "as.character(day - min(day))"),
    Case("t > '2025-01-09 20:00'", "t > as.POSIXct('2025-01-09 20:00', 'America/Denver')"),
    *("t < u", "day == '2025-01-09'", "day %in% as.Date(c('2025-01-09', NA))"),
    *("as.character(pmin(day, as.Date('2025-01-09')))", "as.character(seq(min(day), max(day), 2))", "t %in% u"),
    "as.character(c(as.Date('2025-01-09'), NA))",
]
