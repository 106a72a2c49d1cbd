"""What `compare` says about each fit as a whole, under the coefficients."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple


class FitRow(NamedTuple):
    """One fit's part of a row. Fits that give the same label share the row.

    Attributes:
        label: What stands in the margin.
        value: A bool shows as Yes or No, an int as a count, a float with decimals, and NaN as a blank.
        name: The name by which `statistics=` asks for it. A row without one describes the model, and is always shown.
        otherwise: The value for fits that lack the row, such as False for a factor that they do not absorb.
        is_default: Whether a row with a name is shown when `statistics=` is not given.
        typeset: The label in HTML and LaTeX, if it differs: R² for R2.
        place: Rows without a name are sorted by it, and otherwise stand in the order in which fits give them.
    """

    label: str
    value: float | str
    name: str | None = None
    otherwise: float | str = math.nan
    is_default: bool = True
    typeset: str | None = None
    place: int = 0


_GLANCE_LABELS = {
    "nobs": "N",
    "r.squared": "R2",
    "adj.r.squared": "Adj. R2",
    "sigma": "Residual SE",
    "statistic": "F",
    "p.value": "p (F)",
    "logLik": "Log-likelihood",
    "AIC": "AIC",
    "BIC": "BIC",
    "deviance": "Deviance",
    "null.deviance": "Null deviance",
    "df": "Model df",
    "df.null": "Null df",
    "df.residual": "Residual df",
}
_TYPESET = {"r.squared": "R²", "adj.r.squared": "Adj. R²"}
_DEFAULTS = ("nobs", "r.squared", "adj.r.squared", "AIC")
_COUNTS = ("nobs", "df", "df.null", "df.residual")


def glance_rows(glance: Mapping[str, float]) -> list[FitRow]:
    """A row for each of broom's statistics, which is blank where the fit has none."""
    rows = []
    for name, label in _GLANCE_LABELS.items():
        value = float(glance.get(name, math.nan))
        if name in _COUNTS and value.is_integer():
            value = int(value)
        rows.append(FitRow(label, value, name, is_default=name in _DEFAULTS, typeset=_TYPESET.get(name)))
    return rows
