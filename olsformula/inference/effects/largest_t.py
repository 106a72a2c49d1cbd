"""The distribution of the largest of several |t| statistics that share one estimate of scale.

Write T_i = Z_i / s for standard normals Z_i, where df s^2 is chi-square. The largest |Z_i| exceeds w with
probability  m(w) * 2 Phi(-w).  The multiplicity m(w) rises smoothly from 1 at w = 0 to the number of statistics, so
a table of it serves a whole family. The tail of the largest |T_i| at t is that probability averaged over w = t s,
by the trapezoid rule in log s, which converges very fast on these smooth bell shapes.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from olsformula.arrays import Array, spans
from olsformula.distributions import t_quantile, two_sided_p

_NORMAL_DF = 1e8  # from this on, s is taken to be 1
_BLOCK = 512  # statistics at a time, to bound memory
_TOLERANCE = 1e-10  # of the last step in log t
_MOST_STEPS = 100


@dataclass(frozen=True)
class LargestT:
    count: int  # of statistics
    multiplicity: Callable[[Array], Array]  # m(w)

    def tail(self, statistics: Array, df: Array | float) -> Array:
        """The probability that the largest |T| exceeds the size of each statistic. Each may have its own `df`."""
        sizes = np.abs(statistics)
        df = np.broadcast_to(df, sizes.shape)
        tails = np.empty(len(sizes))
        for block in spans(0, len(sizes), _BLOCK):
            tails[block] = self._mean_tail(sizes[block], *_scales(df[block]))
        single = two_sided_p(sizes, df)
        # Far out, the scales that matter are too rare to be on the grid, and these bounds take over.
        return np.clip(tails, single, np.minimum(1, self.count * single))

    def critical_values(self, level: float, df: Array) -> Array:
        """For each `df`, the t with a tail of 1 - `level`."""
        return np.concatenate([self._critical_values(1 - level, df[block]) for block in spans(0, len(df), _BLOCK)])

    def _critical_values(self, tail: float, df: Array) -> Array:
        """Each lies between that of one statistic and Bonferroni's.

        The log of the tail is concave in log t, so secants that start from Bonferroni's do not pass the root.
        """
        scales, shares = _scales(df)

        def excess(log_t: Any) -> Any:
            return np.log(self._mean_tail(np.exp(log_t), scales, shares) / tail)

        single, bonferroni = t_quantile(tail / 2, df), t_quantile(tail / (2 * self.count), df)
        logs = scipy.optimize.newton(excess, np.log(bonferroni), tol=_TOLERANCE, maxiter=_MOST_STEPS)
        return np.asarray(np.clip(np.exp(logs), single, bonferroni))

    def _mean_tail(self, sizes: Array, scales: Array, shares: Array) -> Array:
        normal_sizes = sizes[:, np.newaxis] * scales
        normal_tails = self.multiplicity(normal_sizes) * 2 * scipy.special.ndtr(-normal_sizes)
        return np.asarray((normal_tails * shares).sum(axis=1))


def _scales(df: Array) -> tuple[Array, Array]:
    """A row for each df: values of s, evenly spaced in their logarithm, and their probabilities."""
    distinct, positions = np.unique(np.minimum(df, _NORMAL_DF), return_inverse=True)
    df = distinct[:, np.newaxis]
    squares = 2 * scipy.special.gammaincinv(df / 2, [1e-30, 1 - 1e-13]) / df
    ends = np.where(df < _NORMAL_DF, np.log(np.maximum(squares, 1e-300)) / 2, 0.0)
    low, high = ends[:, :1], ends[:, 1:]
    step = np.minimum(0.06, 0.4 / np.sqrt(2 * df))
    longest = int(np.max((high - low) / step, initial=0)) + 1
    grid = low + step * np.arange(longest)
    logs = np.minimum(grid, high)  # shorter rows are padded, with no probability
    shares = np.where(grid <= high, np.exp(df * (logs - np.expm1(2 * logs) / 2)), 0.0)
    return np.exp(logs)[positions], (shares / shares.sum(axis=1, keepdims=True))[positions]
