"""The distribution of the largest of several |t| statistics that share one estimate of scale.

Write T_i = Z_i / s for standard normals Z_i, where df s^2 is chi-square. The largest |Z_i| exceeds w with
probability  m(w) * 2 Phi(-w).  The multiplicity m(w) rises smoothly from 1 at w = 0 to the number of statistics, so
a table of it serves a whole family. The tail of the largest |T_i| at t is that probability averaged over w = t s,
by the trapezoid rule in log s, which converges very fast on these smooth bell shapes.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy

from olsformula.arrays import Array
from olsformula.distributions import t_quantile, two_sided_p

_NORMAL_DF = 1e8  # beyond this, s is taken to be 1
_BLOCK = 2048  # statistics at a time, to bound memory


@dataclass(frozen=True)
class LargestT:
    count: int  # of statistics
    multiplicity: Callable[[Array], Array]  # m(w)

    def tail(self, statistics: Array, df: float) -> Array:
        """The probability that the largest |T| exceeds the size of each statistic."""
        scales, shares = _scales(df)
        sizes = np.abs(statistics)
        tails = np.empty(len(sizes))
        for start in range(0, len(sizes), _BLOCK):
            block = slice(start, start + _BLOCK)
            tails[block] = self._normal_tail(np.outer(sizes[block], scales)) @ shares
        single = two_sided_p(sizes, df)
        # Far out, the scales that matter are too rare to be on the grid, and these bounds take over.
        return np.clip(tails, single, np.minimum(1, self.count * single))

    def critical_value(self, level: float, df: float) -> float:
        """The t with a tail of 1 - `level`. It lies between that of one statistic and Bonferroni's."""
        scales, shares = _scales(df)

        def excess(t: float) -> float:
            return float(self._normal_tail(t * scales) @ shares) - (1 - level)

        single, bonferroni = t_quantile((1 - level) / np.array([2, 2 * self.count]), df)
        if excess(single) <= 0:
            return float(single)
        if excess(bonferroni) >= 0:
            return float(bonferroni)
        return float(scipy.optimize.brentq(excess, single, bonferroni, xtol=1e-11))

    def _normal_tail(self, sizes: Array) -> Array:
        tails: Array = self.multiplicity(sizes) * 2 * scipy.special.ndtr(-sizes)
        return tails


def _scales(df: float) -> tuple[Array, Array]:
    """Values of s, evenly spaced in their logarithm, and their probabilities."""
    if df > _NORMAL_DF:
        return np.ones(1), np.ones(1)
    squares = 2 * scipy.special.gammaincinv(df / 2, [1e-30, 1 - 1e-13]) / df
    low, high = np.log(np.maximum(squares, 1e-300)) / 2
    logs = np.arange(low, high, min(0.06, 0.4 / math.sqrt(2 * df)))
    shares = np.exp(df * (logs - np.expm1(2 * logs) / 2))
    return np.exp(logs), shares / shares.sum()
