"""The functions of the formula language. Importing a module enters its functions in the table."""

from olsformula.language.functions import (
    arithmetic,
    contrasts,
    dates,
    factors,
    groups,
    intervals,
    polynomials,
    regression_splines,
    sequences,
    splines,
    strings,
    summaries,
)

__all__ = [
    "arithmetic",
    "contrasts",
    "dates",
    "factors",
    "groups",
    "intervals",
    "polynomials",
    "regression_splines",
    "sequences",
    "splines",
    "strings",
    "summaries",
]
