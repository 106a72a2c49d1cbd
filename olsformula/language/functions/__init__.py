"""The functions of the formula language. Importing a module enters its functions in the table."""

from olsformula.language.functions import (
    arithmetic,
    choices,
    contrasts,
    dates,
    factors,
    groups,
    intervals,
    polynomials,
    python_names,
    regression_splines,
    row_order,
    sequences,
    splines,
    strings,
    summaries,
    transforms,
)

__all__ = [
    "arithmetic",
    "choices",
    "contrasts",
    "dates",
    "factors",
    "groups",
    "intervals",
    "polynomials",
    "python_names",
    "regression_splines",
    "row_order",
    "sequences",
    "splines",
    "strings",
    "summaries",
    "transforms",
]
