"""Cleveland's lowess, for the trend lines of diagnostic plots."""

import numpy as np

from olsformula.arrays import Array

_MOST_ROWS = 2000
_POINTS = 50


def lowess(x: Array, y: Array, span: float = 2 / 3, rounds: int = 3) -> tuple[Array, Array]:
    """Local lines with tricube weights, refitted to resist outliers. Large data are sampled."""
    rows = np.random.default_rng(0).integers(len(x), size=_MOST_ROWS) if len(x) > _MOST_ROWS else np.arange(len(x))
    rows = rows[np.isfinite(x[rows]) & np.isfinite(y[rows])]
    x, y = x[rows], y[rows]
    if len(x) < 3:
        return x[:0], y[:0]
    ordered = np.sort(x)
    even = np.linspace(ordered[0], ordered[-1], _POINTS // 2)
    grid = np.unique(
        ordered[np.append(np.linspace(0, len(x) - 1, _POINTS).astype(np.intp), ordered.searchsorted(even[:-1]))]
    )
    offsets = x - grid[:, np.newaxis]
    distances, neighbours = np.abs(offsets), max(2, int(span * len(x))) - 1
    near = np.minimum(distances / np.maximum(np.partition(distances, neighbours, axis=1)[:, [neighbours]], 1e-300), 1)
    near = 1 - near * near * near
    weights = closeness = near * near * near
    for _ in range(rounds + 1):
        shares = weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)
        centres = np.einsum("gn,gn->g", shares, offsets)
        deviations = offsets - centres[:, np.newaxis]
        moments = shares * deviations
        spreads = np.einsum("gn,gn->g", moments, deviations)
        curve = shares @ y - centres * (moments @ y) / np.where(spreads > 1e-6 * np.ptp(x) ** 2, spreads, np.inf)
        misfits = np.abs(y - np.interp(x, grid, curve))
        weights = closeness * (1 - np.minimum(misfits / max(6 * float(np.median(misfits)), 1e-300), 1) ** 2) ** 2
    return grid, curve
