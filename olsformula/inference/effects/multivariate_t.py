"""The largest |t| of statistics with any correlation matrix, singular or not.

One of the normals Z_i is the largest in size, so the events "Z_i is the largest, and exceeds w" split the tail.
Write each other as  Z_j = r_ij Z_i + E_j,  where E is independent of Z_i. A positive Z_i is the largest when it
exceeds the threshold

    M_i = max over j of  E_j / (1 - r_ij)  and  -E_j / (1 + r_ij).

Hence  P(max |Z| > w) = 2 * sum over i of the mean of Phi(-max(w, M_i)).  The mean is taken over a fixed set of
Sobol points. The thresholds do not depend on w, so one set of them gives the whole distribution, and the relative
error shrinks in the tail, where the p-values that matter are.

With many statistics few such points can be afforded, and a cheaper estimate serves for all but the far tail. Write
Z = A U for independent normals U. The squared length of U is chi-square, whatever its direction u, so the tail is
the mean over directions of  P(chi-square > (w / max |A u|)^2).
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np
import scipy

from olsformula.arrays import Array
from olsformula.errors import ModelError
from olsformula.inference.effects.largest_t import LargestT

_MOST_STATISTICS = 500
_WORK = 2**27  # about the number of array cells that an estimate may compute
_WORK_OF_A_NORMAL = 10  # of drawing one, in cells
_FEW_STATISTICS = 16
_SMALL_TAIL = 0.003  # where the two estimates weigh the same
_MOST_POINTS, _MOST_DIRECTIONS = 2**17, 2**20
_DIRECTION_BINS, _DIRECTION_KNOTS = 2000, 241
_BLOCK = 2**11  # points at a time, to stay in the processor's cache
_STEP, _WIDEST = 0.002, 12.0  # of the table of w
_ROUNDING = 1e-10


def largest_of_correlated(correlation: Array) -> LargestT:
    if len(correlation) > _MOST_STATISTICS:
        raise ModelError(
            f"the multivariate t adjusts at most {_MOST_STATISTICS} estimates, not {len(correlation):,}. "
            "Use adjust='sidak'"
        )
    correlation = _without_repeats(correlation)
    count = len(correlation)
    if count == 1:
        return LargestT(1, np.ones_like)
    sizes = np.arange(0, _WIDEST, _STEP)
    shares = _threshold_shares(correlation, len(sizes))
    single = 2 * scipy.special.ndtr(-sizes)
    up_to_size = np.cumsum(shares) - shares / 2  # half of a bin lies on each side of its centre
    beyond_size = np.cumsum((shares * single)[::-1])[::-1] - shares * single / 2
    tails = count * (up_to_size * single + beyond_size)
    # The tail at 0 is known to be 1. Its error is taken from the others as far as they share in it.
    tails /= 1 + (tails[0] - 1) * tails / tails[0]
    if count > _FEW_STATISTICS:
        by_direction = _tails_by_direction(correlation, sizes)
        weights = by_direction**2 / (by_direction**2 + _SMALL_TAIL**2)
        tails = weights * by_direction + (1 - weights) * tails
    multiplicities = tails / single
    return LargestT(count, lambda size: np.interp(size, sizes, multiplicities))


def _without_repeats(correlation: Array) -> Array:
    """A statistic that equals an earlier one, but for its sign, adds nothing to the largest."""
    repeats = np.tril(np.abs(correlation) > 1 - _ROUNDING, -1).any(axis=1)
    return correlation[np.ix_(~repeats, ~repeats)]


def _threshold_shares(correlation: Array, bins: int) -> Array:
    """The share of all thresholds M_i that is nearest to each multiple of the step."""
    counts = np.zeros(bins)
    loadings = _loadings(correlation)
    for independent in _normal_points(loadings.shape[1], _WORK / correlation.size):
        normals = loadings @ independent
        thresholds = np.array([_thresholds(normals, row, own) for own, row in enumerate(correlation)])
        nearest = np.rint(np.minimum(thresholds / _STEP, bins - 1)).astype(np.intp)
        counts += np.bincount(nearest.ravel(), minlength=bins)
    shares: Array = counts / counts.sum()
    return shares


def _thresholds(normals: Array, correlations: Array, own: int) -> Array:
    """M_i at each point, and at its mirror image, for i = `own`."""
    slopes = correlations[:, np.newaxis].copy()
    residuals = normals - slopes * normals[own]
    residuals[own] = slopes[own] = 0
    upward, downward = residuals / (1 - slopes), residuals / (1 + slopes)
    at_points = np.maximum(upward.max(axis=0), -downward.min(axis=0))
    at_images = np.maximum(-upward.min(axis=0), downward.max(axis=0))
    return np.concatenate([at_points, at_images])


def _tails_by_direction(correlation: Array, sizes: Array) -> Array:
    loadings = _loadings(correlation)
    rank = loadings.shape[1]
    counts = np.zeros(_DIRECTION_BINS)
    affordable = _WORK / (len(correlation) + _WORK_OF_A_NORMAL * rank)
    for independent in _normal_points(rank, affordable, most=_MOST_DIRECTIONS):
        largest = np.abs(loadings @ independent).max(axis=0) / np.linalg.norm(independent, axis=0)
        counts += np.histogram(largest, _DIRECTION_BINS, range=(0, 1 + _ROUNDING))[0]
    occupied = np.flatnonzero(counts)
    centres = (occupied + 0.5) / _DIRECTION_BINS
    knots = np.linspace(0, _WIDEST, _DIRECTION_KNOTS)
    tails = scipy.special.chdtrc(rank, (knots[:, np.newaxis] / centres) ** 2) @ counts[occupied] / counts.sum()
    return np.asarray(scipy.interpolate.CubicSpline(knots, tails)(sizes))


def _loadings(correlation: Array) -> Array:
    """The matrix A of Z = A U, with a column for each dimension. The largest come first, as Sobol's best do."""
    variances, axes = np.linalg.eigh(correlation)
    kept = np.flatnonzero(variances > _ROUNDING)[::-1]
    loadings: Array = axes[:, kept] * np.sqrt(variances[kept])
    return loadings


def _normal_points(rank: int, affordable: float, most: int = _MOST_POINTS) -> Iterator[Array]:
    """Blocks of evenly spread values of U, a column for each point. They are the same at every call."""
    points = min(most, max(_BLOCK, 2 ** round(math.log2(affordable))))
    sequence = scipy.stats.qmc.Sobol(rank, seed=0)
    for _ in range(points // _BLOCK):
        yield scipy.special.ndtri(np.maximum(sequence.random(_BLOCK), _ROUNDING)).T
