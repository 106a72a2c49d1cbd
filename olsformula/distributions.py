"""Tail areas and quantiles, from scipy.special: scipy.stats is slow to import and to call."""

import math
from numbers import Real
from typing import Any

import numpy as np
import scipy

from olsformula.errors import ModelError


def two_sided_p(statistic: Any, df: Any) -> Any:
    """Of t, or of z where `df` is infinite."""
    if isinstance(df, float) and math.isinf(df):
        return 2 * scipy.special.ndtr(-np.abs(statistic))
    return 2 * scipy.special.stdtr(df, -np.abs(statistic))


def critical_value(level: float, df: Any) -> Any:
    """The t or z that gives a two-sided interval of this level."""
    tail = (1 - checked_level(level)) / 2
    if isinstance(df, float) and math.isinf(df):
        return -scipy.special.ndtri(tail)
    return t_quantile(tail, df)


def t_quantile(upper_tail: Any, df: Any) -> Any:
    """The t with this area above it. Older SciPy finds only about 10 digits, and one Newton step gives the rest."""
    t = -scipy.special.stdtrit(df, upper_tail)
    with np.errstate(all="ignore"):  # where t or df is infinite, no step is taken
        log_density = -(df + 1) / 2 * np.log1p(t**2 / df) - scipy.special.betaln(df / 2, 0.5) - np.log(df) / 2
        step = (scipy.special.stdtr(df, -t) - upper_tail) / np.exp(log_density)
    return t + np.where(np.isfinite(step), step, 0)


def f_tail(statistic: Any, numerator_df: Any, denominator_df: Any) -> Any:
    if isinstance(denominator_df, float) and math.isinf(denominator_df):
        return chi_square_tail(statistic * numerator_df, numerator_df)
    return scipy.special.fdtrc(numerator_df, denominator_df, statistic)


def chi_square_tail(statistic: Any, df: Any) -> Any:
    return np.where(np.greater(df, 0), scipy.special.chdtrc(df, np.maximum(statistic, 0)), np.nan)[()]


def checked_level(level: Any) -> float:
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise ModelError(f"level must lie between 0 and 1, such as 0.95, not {level!r}")
    return float(level)
