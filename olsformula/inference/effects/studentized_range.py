"""The studentised range, by the trapezoid rule, which converges very fast on these smooth bell shapes.

The range of k standard normals exceeds w with probability  k * integral of phi(z) (Phi(z)^(k-1) -
(Phi(z) - Phi(z - w))^(k-1)) dz.  That is tabulated once for a family, whatever its degrees of freedom.
scipy.stats has this distribution too, but integrates afresh for each value.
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
