"""A simulation study on the fit's own design: what each kind of failure would do to its inference.

The fitted coefficients are taken as true. Estimates are linear in the errors, so all replicates are solved
by two products with the fit's orthonormal basis.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from olsformula.arrays import Array
from olsformula.distributions import critical_value
from olsformula.errors import ModelError, random_generator
from olsformula.inference.covariance.newey_west import usual_lag
from olsformula.inference.diagnostics.residuals import Residuals
from olsformula.progress import tracked

SCENARIOS = {
    "normal": "independent normal errors, as the model assumes",
    "skewed": "chi-square errors with 1 df (skewness 2.8)",
    "heavy-tailed": "signed squares of normal errors (excess kurtosis 8.7)",
    "fan-shaped": "a standard deviation that grows tenfold with the rank of the fitted value",
    "autocorrelated": "AR(1) errors with correlation 0.6, in the order of the rows",
    "omitted curve": "an upward bend above the mean fitted value, as large on average as the errors",
    "omitted confounder": "an unseen cause with the same variance as the errors, correlated 0.5 with {first}",
}
_SINGLE = np.float32  # twice as fast, and its rounding is far below the Monte Carlo error
_CELLS_AT_ONCE = 1 << 16
MOST_REPLICATES = 1_000_000
_SERIAL_CORRELATION = 0.6


class Study(NamedTuple):
    descriptions: dict[str, str]
    robust_types: list[str]
    columns: dict[str, Array]  # each has a row for each scenario and a column for each coefficient


class _Trial:
    """Fits to simulated errors, with each coefficient in units of its classical standard error."""

    def __init__(self, basis: Array, inverse: Array, leverage: Array, level: float) -> None:
        pulls = inverse @ basis  # each estimate's error is its row times the errors
        lag = usual_lag(basis.shape[1])
        hc3 = (pulls / np.where(leverage < 1, 1 - leverage, np.inf)) ** 2
        lagged = [2 * (1 - gap / (lag + 1)) * pulls[:, gap:] * pulls[:, :-gap] for gap in range(1, lag + 1)]
        self.basis, self.inverse, self.hc3, *self.newey_west = (
            each.astype(_SINGLE) for each in (basis, inverse, hc3, pulls**2, *lagged)
        )
        self.df = basis.shape[1] - len(basis)
        self.bar = float(critical_value(level, self.df)) ** 2

    def sums(self, errors: Array, is_serial: bool) -> Array:
        """Of misses, their squares, standard errors, and the classical and robust intervals that hit."""
        coordinates = self.basis @ errors.T
        misses, residuals = self.inverse @ coordinates, errors - coordinates.T @ self.basis
        squares, (own, *lagged) = residuals * residuals, self.newey_west if is_serial else [self.hc3]
        classical, robust = np.einsum("rn->r", squares) / self.df, own @ squares.T
        for gap, weights in enumerate(lagged, 1):
            robust += weights @ (residuals[:, gap:] * residuals[:, :-gap]).T
        gaps, errors_reported = misses * misses, np.broadcast_to(np.sqrt(classical), misses.shape)
        parts = misses, gaps, errors_reported, gaps <= self.bar * classical, gaps <= self.bar * robust
        return np.asarray(np.add.reduce(parts, axis=2, dtype=np.float64))


def stress_study(rows: Residuals, replicates: int, seed: int | None, level: float) -> Study:
    model = rows.model
    if model.rank <= model.design.intercept:
        raise ModelError("stress needs a model with at least one predictor")
    basis, units = rows.basis(), np.sqrt(model.solution.variances)
    makers = _error_makers(rows, basis)
    trial = _Trial(basis, model.solution.factor.inverse / units[:, np.newaxis], rows.leverage, level)
    random, step = random_generator(seed), max(8, _CELLS_AT_ONCE // rows.size)
    sums = np.zeros((len(makers), 5, model.rank))
    starts = range(0, replicates, step)
    for start in tracked(starts, "stress", len(starts)):
        normal = random.standard_normal((min(step, replicates - start), rows.size), dtype=_SINGLE)
        sums += [trial.sums(make(normal), scenario == "autocorrelated") for scenario, make in makers.items()]
    bias, mean_square, reported, classical_coverage, robust_coverage = sums.transpose(1, 0, 2) / replicates
    spread = np.sqrt((mean_square - bias**2) * replicates / (replicates - 1))
    columns = {
        "bias": bias * units * model.sigma,
        "bias.mcse": spread * units * model.sigma / math.sqrt(replicates),
        "se.ratio": reported / spread,
        "se.ratio.mcse": reported / spread / math.sqrt(2 * (replicates - 1)),
    }
    for label, coverage in (("coverage", classical_coverage), ("robust.coverage", robust_coverage)):
        columns |= {label: coverage, f"{label}.mcse": np.sqrt(coverage * (1 - coverage) / replicates)}
    first = model.kept_names[int(model.design.intercept)]
    descriptions = {scenario: text.replace("{first}", first) for scenario, text in SCENARIOS.items()}
    return Study(descriptions, ["NW" if scenario == "autocorrelated" else "HC3" for scenario in makers], columns)


def _standardized(values: Array) -> Array:
    centred = values - values.mean()
    return np.asarray(centred / (centred.std() or 1))


def _autocorrelated(normal: Array) -> Array:
    """Each round doubles how far back the errors remember, until what is left is below rounding."""
    errors = normal * math.sqrt(1 - _SERIAL_CORRELATION**2)
    errors[:, 0] = normal[:, 0]
    for gap in (1, 2, 4, 8, 16):
        errors[:, gap:] += _SERIAL_CORRELATION**gap * errors[:, :-gap]
    return errors


def _error_makers(rows: Residuals, basis: Array) -> dict[str, Callable[[Array], Array]]:
    """From standard normals, with a row for each replicate, to errors in units of the fit's sigma."""
    fitted = _standardized(rows.fitted)
    ordered = np.sort(fitted)
    fan = 10 ** ((ordered.searchsorted(fitted) + ordered.searchsorted(fitted, "right")) / (2 * rows.size))
    fan /= math.sqrt(fan @ fan / rows.size)
    curve = rows.whitened(np.maximum(fitted, 0) ** 2)
    curve /= math.sqrt(curve @ curve / rows.size) or 1
    first = int(rows.model.design.intercept)
    seen = 0.5 * math.sqrt(rows.size) * basis[first] * np.sign(rows.model.solution.factor.inverse[first, first])
    spreads, bend, confounded = np.array([fan, curve, seen], _SINGLE)
    makers: list[Callable[[Array], Array]] = [
        lambda z: z,
        lambda z: (z * z - 1) / math.sqrt(2),
        lambda z: z * np.abs(z) / math.sqrt(3),
        lambda z: z * spreads,
        _autocorrelated,
        lambda z: z + bend,
        lambda z: z * math.sqrt(1.75) + confounded,
    ]
    return dict(zip(SCENARIOS, makers))
