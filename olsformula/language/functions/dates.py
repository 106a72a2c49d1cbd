"""Functions of dates and times."""

import numpy as np
import pandas as pd

from olsformula.errors import DataError
from olsformula.language.convert import as_value
from olsformula.language.sample import Sample
from olsformula.language.table import function
from olsformula.language.values import Dates, Factor, Value, numbers, word


@function("as.Date", "as.POSIXct")
def as_date(sample: Sample, x: Value, format: Value | None = None) -> Value:
    if not isinstance(x, Factor):
        return numbers(x).view(Dates)
    pattern = "ISO8601" if format is None else word(format, "format")
    days = numbers(as_value(pd.to_datetime(list(x.levels), format=pattern, errors="coerce", utc=True), "the date"))
    if unread := [level for level, day in zip(x.levels, days) if np.isnan(day) and level.strip()]:
        raise DataError(f"{unread[0]!r} is not a date like '2020-12-31'. Give its format, such as format = '%d/%m/%Y'")
    return x.per_row(days, np.nan).view(Dates)
