"""Intervals from the R draws t* of an estimate t (Davison and Hinkley, 1997, chapter 5).

With z the normal quantile of an end's probability p, that end is

    norm   2 t - mean(t*) + z sd(t*),
    basic  2 t less the quantile of t* at 1 - p,
    perc   the quantile of t* at p,
    bca    the quantile of t* at Phi(w + (w + z) / (1 - a (w + z))).

Phi(w) is the share of draws below t, and the acceleration a is a sixth of the estimate's skewness. The kth smallest
draw is the quantile at k / (R + 1), and others are interpolated on the scale of normal quantiles.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import scipy

from olsformula.arrays import Array

TYPES = ("bca", "perc", "norm", "basic")


class Interval(NamedTuple):
    ends: Array
    lacks_draws: bool = False  # whether an end lies beyond the most extreme draw


def interval(kind: str, estimate: float, draws: Array, level: float, acceleration: float = 0.0) -> Interval:
    if len(draws) < 2:
        return Interval(np.full(2, np.nan))
    if draws.min() == draws.max():
        return Interval(np.full(2, draws[0]))
    quantiles = scipy.special.ndtri((1 + level) / 2) * np.array([-1.0, 1.0])
    if kind == "norm":
        return Interval(2 * estimate - draws.mean() + quantiles * draws.std(ddof=1))
    if kind == "bca":
        bias = scipy.special.ndtri(np.mean(draws < estimate))
        if not np.isfinite(bias):
            return Interval(np.full(2, np.nan), lacks_draws=True)
        shifted = bias + quantiles
        # Past its pole the formula would turn back, where the end belongs at infinity.
        quantiles = bias + shifted / np.maximum(1 - acceleration * shifted, np.finfo(float).eps)
    scores = scipy.special.ndtri(np.arange(1, len(draws) + 1) / (len(draws) + 1))
    ends = np.interp(quantiles, scores, np.sort(draws))
    if kind == "basic":
        ends = 2 * estimate - ends[::-1]
    return Interval(ends, lacks_draws=bool(quantiles[0] < scores[0] or quantiles[1] > scores[-1]))


def acceleration(changes: Array) -> float:
    """sum u^3 / (6 (sum u^2)^1.5), where u is the mean of the jackknife's `changes` less each."""
    changes = changes[~np.isnan(changes)]
    if not len(changes) or changes.min() == changes.max():
        return 0.0
    influences = (changes.mean() - changes) / np.ptp(changes)
    return float(np.sum(influences**3) / (6 * np.sum(influences**2) ** 1.5))
