"""The negative binomial's theta that is most likely, given the means.

With d = (y - mu) / (mu + theta) and r(x) = digamma(x) - log(x), a row's log-likelihood has in theta

    the score        r(y + theta) - r(theta) + log(1 + d) - d,
    the information  r'(theta) - r'(y + theta) - d^2 / (y + theta).

Written so, no large terms cancel when the counts or theta are huge. Newton's method finds the score's root in
log(theta), within a bracket that always holds a maximum.
"""

from __future__ import annotations

import math
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy

from olsformula.arrays import Array, add_each, inner
from olsformula.design.data import ModelData
from olsformula.design.design import Batch, Design
from olsformula.models.folds import fold_batches
from olsformula.models.glm.families import log_ratio
from olsformula.models.glm.iterate import Iterate

_SERIES_FROM = 50.0  # where the asymptotic series of r is exact to rounding
_MOST_STEPS = 100
_LONGEST_STEP = 2.0  # in log(theta)
_LAST_STEP = 1e-5  # after which Newton's error is about its square
_NEGLIGIBLE_EXCESS = 1e-8  # of the variance over the Poisson's, mu / theta, in a typical row


class Theta(NamedTuple):
    """The standard error takes the means as known, as in MASS."""

    estimate: float
    standard_error: float


INFINITE = Theta(math.inf, math.nan)


def moment_theta(data: ModelData, design: Design, point: Iterate) -> float:
    """From E[(y - mu)^2 - y] = mu^2 / theta. Infinite if the counts vary no more than Poisson counts do."""
    squared_means, excess = fold_batches(data, design, partial(_moments, point), add_each)
    return float(squared_means / excess) if excess > 0 else math.inf


def likeliest_theta(data: ModelData, design: Design, point: Iterate, start: float) -> Theta:
    """The maximum that lies uphill from the start, at the point's means."""
    totals = point.totals
    ceiling = math.log(max(totals.squares / totals.total, 1.0) / _NEGLIGIBLE_EXCESS)
    low, high = -math.inf, math.inf
    position = min(math.log(start), ceiling)
    for _ in range(_MOST_STEPS):
        theta = math.exp(position)
        score, information = fold_batches(data, design, partial(_derivatives, point, theta), add_each)
        if score > 0 and position >= ceiling:
            return INFINITE
        if score > 0:
            low = position
        else:
            high = position
        step = _uphill_step(slope=theta * score, curvature=theta * (theta * information - score))
        if abs(step) < _LAST_STEP or high - low < _LAST_STEP**2:
            break
        position = position + step if low < position + step < high else (low + high) / 2
    if not (information > 0 and abs(step) < _LAST_STEP):
        return Theta(theta, math.nan)
    return Theta(theta * math.exp(step), 1 / math.sqrt(information))


def _uphill_step(slope: float, curvature: float) -> float:
    if abs(slope) < _LONGEST_STEP * curvature:
        return slope / curvature
    return math.copysign(_LONGEST_STEP, slope)


def _moments(point: Iterate, batch: Batch) -> tuple[float, float]:
    with np.errstate(all="ignore"):
        outcomes, _, means = point.state(batch)
    y, weights = outcomes.y, outcomes.weights_or_ones
    return inner(weights, means**2), inner(weights, (y - means) ** 2 - y)


def _derivatives(point: Iterate, theta: float, batch: Batch) -> tuple[float, float]:
    """The score and the information of these rows."""
    with np.errstate(all="ignore"):
        outcomes, _, means = point.state(batch)
    y, weights = outcomes.y, outcomes.weights_or_ones
    residuals, shifted_y, shifted_means = y - means, y + theta, means + theta
    relative = residuals / shifted_means  # d
    score = inner(weights, log_ratio(shifted_y, shifted_means, residuals) - relative)
    information = -inner(weights, relative**2 / shifted_y)

    counts, frequencies = _tabulated(y, weights)
    remainders, slopes = _digamma_remainder(np.append(0.0, counts) + theta)  # the first is at theta itself
    score += inner(frequencies, remainders[1:] - remainders[0])
    information += inner(frequencies, slopes[0] - slopes[1:])
    return score, information


def _tabulated(y: Array, weights: Array) -> tuple[Array, Array]:
    """Counts and the weight of each. Small ones repeat, so the costly functions are needed of only a few."""
    if y.max(initial=0) < len(y):
        whole = y.astype(np.intp)
        if np.array_equal(whole, y):
            frequencies = np.bincount(whole, weights)
            return np.arange(len(frequencies)), frequencies
    return y, weights


def _digamma_remainder(x: Array) -> tuple[Array, Array]:
    """r(x) and r'(x), from their asymptotic series unless x is small."""
    inverse = 1 / x
    square = inverse**2
    remainder = -inverse / 2 - square * (1 / 12 - square * (1 / 120 - square * (1 / 252 - square / 240)))
    slope = square / 2 + square * inverse * (1 / 6 - square * (1 / 30 - square * (1 / 42 - square / 30)))
    is_small = x < _SERIES_FROM
    small = x[is_small]
    remainder[is_small] = scipy.special.digamma(small) - np.log(small)
    slope[is_small] = scipy.special.zeta(2, small) - 1 / small  # the trigamma function
    return remainder, slope
