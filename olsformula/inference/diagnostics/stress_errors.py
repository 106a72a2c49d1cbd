"""The errors of each scenario of `stress`, in units of the fit's sigma.

From standard normals z, row i gets the error shift_i + spread_i shape(z_i), where the shape has mean 0 and variance 1.
Serial errors are instead a Markov chain: with phi_i the correlation with the row before,

    u_i = phi_i u_(i-1) + sqrt(1 - phi_i^2) z_i.

Rows that are d periods apart correlate 0.6^d. So any subset of the rows is such a chain too, and a panel is one chain
whose units are far apart in time.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from olsformula.arrays import Array
from olsformula.design.panel_rows import panel_of_rows
from olsformula.inference.covariance.newey_west import usual_lag
from olsformula.inference.diagnostics.residuals import Residuals, z_scores

SINGLE = np.float32  # twice as fast, and its rounding is far below the Monte Carlo error
SERIAL_CORRELATION = 0.6
_FAR = 10_000  # periods across which nothing is correlated, and which no lag reaches
_CORRELATIONS = np.append(SERIAL_CORRELATION ** np.arange(32), 0).astype(SINGLE)  # further ones are below rounding


class Timeline(NamedTuple):
    """The rows in the order of time, and what `robust("NW")` does with them."""

    order: Array | slice
    periods: Array
    lag: int
    variance_factor: float
    df: int


def timeline_of(rows: Residuals) -> Timeline:
    model = rows.model
    df = rows.size - model.rank
    names = model.data.request.panel
    if not names:
        return Timeline(slice(None), np.arange(rows.size), usual_lag(rows.size), variance_factor=1, df=df)
    panel, step = panel_of_rows(rows.frame, names, "stress")
    order, waits = panel.in_order(step, longest_wait=_FAR)
    count = len(panel.times)
    if count < 2:
        return Timeline(order, waits.cumsum(), lag=0, variance_factor=1, df=df)
    factor = (rows.size - 1) / df * count / (count - 1)
    return Timeline(order, waits.cumsum(), lag=int(count**0.25), variance_factor=factor, df=min(df, count - 1))


def serial_correlations(distances: Array) -> Array:
    return _CORRELATIONS.take(distances, mode="clip")


class Chain:
    """AR(1) errors at increasing periods."""

    def __init__(self, periods: Array) -> None:
        self._links = {gap: serial_correlations(periods[gap:] - periods[:-gap]) for gap in (1, 2, 4, 8, 16)}
        self.with_previous = np.zeros(len(periods), SINGLE)
        self.with_previous[1:] = self._links[1]
        self.innovation_spread = np.sqrt(1 - self.with_previous**2)

    def remembered(self, values: Array) -> Array:
        """Each column plus the earlier ones, times their correlations with it. Each round doubles the reach."""
        sums = values.copy()
        for gap, link in self._links.items():
            sums[:, gap:] += link * sums[:, :-gap]
        return sums

    def errors(self, normal: Array) -> Array:
        return self.remembered(normal * self.innovation_spread)


class Scenario(NamedTuple):
    """`spread` and `shift` have a value for each row. None is a spread of 1, or no shift."""

    shape: Callable[[Array], Array] = np.asarray
    spread: Array | None = None
    shift: Array | None = None
    is_serial: bool = False

    @property
    def robust_type(self) -> str:
        return "NW" if self.is_serial else "HC3"

    def errors(self, shaped: Array, chain: Chain, rows: Array | slice) -> Array:
        """The errors of some rows, from shaped normals with a column for each."""
        if self.is_serial:
            return chain.errors(shaped)
        errors = shaped if self.spread is None else shaped * self.spread[rows]
        return errors if self.shift is None else errors + self.shift[rows]


def scenarios_on(rows: Residuals, basis: Array, order: Array | slice) -> dict[str, Scenario]:
    """`basis` is in the order of the rows, and the scenarios are in the given order."""
    fitted = z_scores(rows.fitted)
    _, value_of_row, counts = np.unique(fitted, return_inverse=True, return_counts=True)
    relative_ranks = (counts.cumsum() - counts / 2)[value_of_row] / rows.size
    fan = 10**relative_ranks
    fan /= math.sqrt(fan @ fan / rows.size)
    curve = rows.whitened(np.maximum(fitted, 0) ** 2)
    curve /= math.sqrt(curve @ curve / rows.size) or 1
    first = int(rows.model.design.intercept)
    # The part of the confounder that goes with the first predictor. Its other part adds 0.75 to the variance.
    seen = 0.5 * math.sqrt(rows.size) * basis[first] * np.sign(rows.model.solution.factor.inverse[first, first])
    fan, curve, seen = (values[order].astype(SINGLE) for values in (fan, curve, seen))
    return {
        "normal": Scenario(),
        "skewed": Scenario(shape=lambda z: (z * z - 1) / math.sqrt(2)),
        "heavy-tailed": Scenario(shape=lambda z: z * np.abs(z) / math.sqrt(3)),
        "fan-shaped": Scenario(spread=fan),
        "autocorrelated": Scenario(is_serial=True),
        "omitted curve": Scenario(shift=curve),
        "omitted confounder": Scenario(spread=np.full(rows.size, math.sqrt(1.75), SINGLE), shift=seen),
    }
