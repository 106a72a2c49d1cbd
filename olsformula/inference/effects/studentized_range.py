"""The studentised range, by the trapezoid rule, which converges very fast on these smooth bell shapes.

The range of k standard normals exceeds w with probability  k * integral of phi(z) (Phi(z)^(k-1) -
(Phi(z) - Phi(z - w))^(k-1)) dz,  and that is averaged over w = q s, where df s^2 is chi-square.
scipy.stats has this distribution too, at a hundred times the cost.
"""

import math

import numpy as np
import scipy

from olsformula.arrays import Array
from olsformula.inference.effects.largest_t import LargestT

_WIDEST = 14.0  # by this |z|, two pairs hardly ever exceed it together


def largest_of_pairs(means: int) -> LargestT:
    """The largest |t| among all pairs of independent, equally precise means. It is their range over sqrt(2)."""
    sizes = np.linspace(0, _WIDEST, 801)
    multiplicities = _normal_range_tail(math.sqrt(2) * sizes, means) / (2 * scipy.special.ndtr(-sizes))
    spline = scipy.interpolate.CubicSpline(sizes, np.log(multiplicities))
    return LargestT(math.comb(means, 2), lambda size: np.exp(spline(np.minimum(size, _WIDEST))))


def _normal_range_tail(widths: Array, means: int) -> Array:
    step = 0.3 if means <= 10 else 0.15
    largest = np.arange(-6, 16, step)
    below = scipy.special.ndtr(largest)
    share_far_below = np.minimum(scipy.special.ndtr(largest - widths[:, np.newaxis]) / below, 1)
    with np.errstate(divide="ignore"):  # given the largest, the chance that another lies more than w below it
        outside = -np.expm1((means - 1) * np.log1p(-share_far_below))
    density = means * np.exp(-(largest**2) / 2) / math.sqrt(2 * math.pi) * below ** (means - 1)
    tails: Array = step * outside @ density
    return tails


def range_tail(q: float, means: int, df: float) -> float:
    """The probability that the range of so many means, over their standard error on `df`, exceeds q."""
    if math.isnan(q) or not df > 0:
        return math.nan
    if means == 2:
        return float(2 * scipy.special.stdtr(df, -q / math.sqrt(2)))
    step = 0.4 if means <= 10 else 0.2
    z = np.arange(-6, 9, step)
    below = scipy.special.ndtr(z)
    scales, shares = _scales(df)
    far_below = scipy.special.ndtr(z - q * scales[:, np.newaxis])
    share_far_below = np.minimum(far_below / below, 1)
    with np.errstate(divide="ignore"):  # given that the largest is z, the chance that another lies below z - w
        outside = -np.expm1((means - 1) * np.log1p(-share_far_below))
    density = means * step * np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi) * below ** (means - 1)
    return min(1.0, float(shares @ outside @ density))


def _scales(df: float) -> tuple[Array, Array]:
    """Values of s, evenly spaced in their logarithm, and their probabilities."""
    if df > 1e8:
        return np.ones(1), np.ones(1)
    low, high = np.log(2 * scipy.special.gammaincinv(df / 2, [1e-14, 1 - 1e-12]) / df) / 2
    logs = np.arange(low, high, min(0.12, 0.55 / math.sqrt(2 * df)))
    shares = np.exp(df * (logs - np.expm1(2 * logs) / 2))
    return np.exp(logs), shares / shares.sum()


def range_quantile(level: float, means: int, df: float) -> float:
    """The q with a tail of 1 - `level`. It lies between the bounds for one pair and for all pairs by Bonferroni."""
    if not df > 0:
        return math.nan
    low, high = -math.sqrt(2) * scipy.special.stdtrit(df, (1 - level) / np.array([2, means * (means - 1)]))
    if means == 2:
        return float(low)
    return float(
        scipy.optimize.brentq(lambda q: math.log(range_tail(q, means, df) / (1 - level)), low, high, xtol=1e-9)
    )
