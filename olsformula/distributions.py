"""Tail areas and quantiles, from scipy.special: scipy.stats is slow to import and to call."""

import math
from numbers import Real
from typing import Any

import numpy as np
import scipy

from olsformula.errors import ModelError


def _is_infinite(df: Any) -> bool:
    return isinstance(df, float) and math.isinf(df)


def two_sided_p(statistic: Any, df: Any) -> Any:
    """The two-sided p value of t, or of z where `df` is infinite."""
    if _is_infinite(df):
        return 2 * scipy.special.ndtr(-np.abs(statistic))
    return 2 * scipy.special.stdtr(df, -np.abs(statistic))


def critical_value(level: float, df: Any) -> Any:
    """The t or z that gives a two-sided interval of this level."""
    tail = (1 - checked_level(level)) / 2
    if _is_infinite(df):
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
    """The area above F. With infinite `denominator_df`, F times `numerator_df` is chi-square."""
    if _is_infinite(denominator_df):
        return chi_square_tail(statistic * numerator_df, numerator_df)
    return scipy.special.fdtrc(numerator_df, denominator_df, statistic)


def chi_square_tail(statistic: Any, df: Any) -> Any:
    """The area above the statistic, or NaN without degrees of freedom."""
    area = scipy.special.chdtrc(df, np.maximum(statistic, 0))
    return np.where(np.greater(df, 0), area, np.nan)[()]  # a scalar stays a scalar


def checked_level(level: Any) -> float:
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise ModelError(f"level must lie between 0 and 1, such as 0.95, not {level!r}")
    return float(level)
