"""The profile likelihood of a power of the response.

With y divided by its geometric mean, the power p gives z = (y^p - 1) / p, or log y for p = 0, and the
log-likelihood -n/2 log RSS(z). The interval holds the powers within half a chi-square quantile of the maximum.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
import scipy

from olsformula.arrays import Array
from olsformula.distributions import checked_level
from olsformula.errors import ModelError
from olsformula.inference.diagnostics.residuals import Residuals

_NODES = 33
_CELLS_AT_ONCE = 1 << 22


class PowerProfile(NamedTuple):
    powers: Array
    logliks: Array
    best: float
    interval: tuple[float, float]
    cutoff: float


def power_profile(residuals: Residuals, powers: Array, level: float) -> PowerProfile:
    """The residual sum is smooth in the power, so a spline through the profile locates its top and its interval."""
    model = residuals.model
    if model.data.request.offsets:
        raise ModelError("an offset is on the response's own scale, so Box-Cox cannot change that scale")
    if (lowest := residuals.response.min()) <= 0:
        raise ModelError(
            f"Box-Cox needs a positive response, but {model.formula.response.text} goes down to {lowest:g}"
        )
    if powers.ndim != 1 or not 0 < len(powers) <= 10_000 or not (np.abs(powers) <= 20).all():
        raise ModelError("give up to 10,000 powers between -20 and 20")
    logs = np.log(residuals.response)
    logs -= logs.mean()  # scaling by the geometric mean takes the place of the Jacobian

    def loglik(tried: Array) -> Array:
        parts = np.array_split(tried, min(len(tried), 1 + len(tried) * len(logs) // _CELLS_AT_ONCE))
        return np.concatenate([-len(logs) / 2 * np.log(_rss(residuals, logs, part)) for part in parts])

    logliks = loglik(powers)
    drop = float(scipy.special.chdtri(1, 1 - checked_level(level))) / 2
    known, positions = np.unique(powers, return_index=True)
    if len(known) < _NODES:
        known = np.linspace(min(known[0], -2), max(known[-1], 2), _NODES)
        heights = loglik(known)
    else:
        heights = logliks[positions]
    curve = scipy.interpolate.CubicSpline(known, np.exp(-2 * (heights - heights.max()) / len(logs)))
    return _maximised(curve, powers, logliks, rows=len(logs), top=float(heights.max()), drop=drop)


def _rss(residuals: Residuals, logs: Array, powers: Array) -> Array:
    transformed = np.expm1(np.outer(powers, logs))
    transformed /= np.where(powers, powers, 1)[:, np.newaxis]
    transformed[powers == 0] = logs
    transformed = residuals.whitened(transformed)
    totals = np.einsum("kn,kn->k", transformed, transformed)
    rss: Array = totals - residuals.explained_squares(transformed)
    if (rss < 1e-6 * totals).any():
        rss = np.sum(residuals.residualized(transformed) ** 2, axis=1)
    return np.maximum(rss, 1e-300)


def _maximised(curve: Any, powers: Array, logliks: Array, *, rows: int, top: float, drop: float) -> PowerProfile:
    """`curve` is the residual sum of squares relative to its least known value."""
    ends = curve.x[[0, -1]]
    candidates = np.append(curve.derivative().roots(extrapolate=False), ends)
    best = float(candidates[np.nanargmin(curve(candidates))])
    least = max(float(curve(best)), 1e-300)
    crossings = curve.solve(least * math.exp(2 * drop / rows), extrapolate=False)
    interval = (
        float(crossings[crossings < best].max(initial=-np.inf)),
        float(crossings[crossings > best].min(initial=np.inf)),
    )
    return PowerProfile(powers, logliks, best, interval, top - rows / 2 * math.log(least) - drop)
