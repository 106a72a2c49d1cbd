"""Cleveland's lowess, for the trend lines of diagnostic plots.

At each point of a grid, a line is fitted to the nearest `span` of the rows, with the weights (1 - d^3)^3 for a
row at the fraction d of the farthest one's distance. Each further round multiplies them by (1 - u^2)^2, where
u is the row's residual over six times the median absolute residual, and at most 1.
"""

import numpy as np

from olsformula.arrays import Array

_MOST_ROWS = 2000
_POINTS = 50


def lowess(x: Array, y: Array, *, span: float = 2 / 3, rounds: int = 3) -> tuple[Array, Array]:
    """Local lines with tricube weights, refitted to resist outliers. Large data are sampled."""
    rows = np.random.default_rng(0).integers(len(x), size=_MOST_ROWS) if len(x) > _MOST_ROWS else np.arange(len(x))
    rows = rows[np.isfinite(x[rows]) & np.isfinite(y[rows])]
    x, y = x[rows], y[rows]
    if len(x) < 3:
        return x[:0], y[:0]
    grid = _grid(x)
    offsets = (x - grid[:, np.newaxis]) / (np.ptp(x) or 1)  # so that they can be squared in any units
    distances = np.abs(offsets)
    last_neighbour = max(2, int(span * len(x))) - 1
    radii = np.partition(distances, last_neighbour, axis=1)[:, [last_neighbour]]
    relative = np.minimum(distances / np.maximum(radii, 1e-300), 1)
    tricube = 1 - relative * relative * relative
    tricube = tricube * tricube * tricube
    curve = _local_lines(offsets, y, tricube)
    for _ in range(rounds):
        misfits = np.abs(y - np.interp(x, grid, curve))
        limit = max(6 * float(np.median(misfits)), 1e-300)
        bisquare = (1 - (np.minimum(misfits, limit) / limit) ** 2) ** 2
        curve = _local_lines(offsets, y, tricube * bisquare)
    return grid, curve


def _grid(x: Array) -> Array:
    """Values of x, some evenly spaced in rank and some in value, so that sparse tails get points too."""
    ordered = np.sort(x)
    by_rank = np.linspace(0, len(x) - 1, _POINTS).astype(np.intp)
    by_value = ordered.searchsorted(np.linspace(ordered[0], ordered[-1], _POINTS // 2)[:-1])
    return np.unique(ordered[np.append(by_rank, by_value)])


def _local_lines(offsets: Array, y: Array, weights: Array) -> Array:
    """For each row of `weights`, the height of the weighted line at offset 0. It is flat where x hardly varies."""
    shares = weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)
    centres = np.einsum("gn,gn->g", shares, offsets)
    deviations = offsets - centres[:, np.newaxis]
    moments = shares * deviations
    variances = np.einsum("gn,gn->g", moments, deviations)
    slopes = (moments @ y) / np.where(variances > 1e-6, variances, np.inf)
    return np.asarray(shares @ y - centres * slopes)
