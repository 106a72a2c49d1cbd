"""Eta squared: the share of a sum of squares that belongs to a term.

The partial share is S / (S + E), for the term's sum of squares S and the residuals' E. The plain share is S over
the total of the table. Either is read as an F ratio, eta^2 / (1 - eta^2) * residual df / df. The noncentrality
lambda at which that ratio is just significant gives the limit lambda / (lambda + residual df) (Steiger, 2004).
"""

from __future__ import annotations

import math

import numpy as np
import scipy

from olsformula.design.design import INTERCEPT
from olsformula.errors import ModelError
from olsformula.inference.results import Column, Role, Tabulated

_LARGE_NONCENTRALITY = 1e6


def eta_squared_table(squares: Tabulated, *, partial: bool, level: float) -> Tabulated:
    """From an analysis of variance whose last row is the residuals'. The upper limit is always 1."""
    df, sums = squares.columns["Df"].values, squares.columns["Sum Sq"].values
    terms = [row for row, label in enumerate(squares.rows[:-1]) if label != INTERCEPT]
    if not terms:
        raise ModelError("the model has no term whose effect could be measured")
    residual_df, residual_sum = df[-1], sums[-1]
    totals = residual_sum + (sums[terms] if partial else np.nansum(sums[terms]))
    with np.errstate(all="ignore"):
        shares = sums[terms] / totals
    lower = [_lower_limit(share, term_df, residual_df, level) for share, term_df in zip(shares, df[terms])]
    name = "Eta2_partial" if partial and len(terms) > 1 else "Eta2"
    columns = {
        name: Column(Role.ESTIMATE, shares),
        "CI": Column(Role.NUMBER, np.full(len(terms), level)),
        "CI_low": Column(Role.LIMIT, lower),
        "CI_high": Column(Role.LIMIT, np.where(np.isnan(lower), np.nan, 1.0)),
    }
    return Tabulated(rows=[squares.rows[row] for row in terms], columns=columns)


def _lower_limit(share: float, df: float, residual_df: float, level: float) -> float:
    if math.isnan(share) or residual_df == 0:
        return math.nan
    if share == 1:
        return 1.0
    ratio = share / (1 - share) * residual_df / df

    def excess(noncentrality: float) -> float:
        return _noncentral_f_below(ratio, df, residual_df, noncentrality) - level

    if excess(0) <= 0:
        return 0.0
    too_large = ratio * df + 1
    while excess(too_large) > 0:
        too_large *= 2
    noncentrality = float(scipy.optimize.brentq(excess, 0, too_large))
    return noncentrality / (noncentrality + residual_df)


def _noncentral_f_below(ratio: float, df: float, residual_df: float, noncentrality: float) -> float:
    if noncentrality == 0:
        return float(scipy.special.fdtr(df, residual_df, ratio))
    if noncentrality < _LARGE_NONCENTRALITY:
        with np.errstate(divide="ignore"):  # which SciPy 1.13 does on its way to 1, for a huge ratio
            return float(scipy.stats.ncf.cdf(ratio, df, residual_df, noncentrality))
    # The series is too long here, and the numerator is all but a scaled chi-square (Patnaik, 1949).
    mean = df + noncentrality
    return float(scipy.special.fdtr(mean**2 / (mean + noncentrality), residual_df, ratio * df / mean))
