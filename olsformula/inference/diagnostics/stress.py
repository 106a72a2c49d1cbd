"""A simulation study on the fit's own design: what each kind of failure would do to its inference.

The fitted coefficients are taken as true. With the design X = QR and simulated errors u, the estimates miss by
Au, where A = R^-1 Q', and the residuals are e = u - QQ'u. So two products with Q solve all replicates at once.

For a coefficient whose row of A is a, the sandwich variances are sums over the rows, with weights that are the
same in every replicate:

    HC3          sum_i (a_i / (1 - h_i))^2 e_i^2
    Newey-West   sum_i a_i^2 e_i^2 + 2 sum_gap w_gap sum_i a_i a_(i-gap) e_i e_(i-gap), for Bartlett's weights w
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from olsformula.arrays import Array
from olsformula.distributions import critical_value
from olsformula.errors import ModelError, random_generator
from olsformula.inference.covariance.heteroskedastic import leverage_adjusted
from olsformula.inference.covariance.newey_west import bartlett_weights, usual_lag
from olsformula.inference.diagnostics.residuals import Residuals, z_scores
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


class _Refits:
    """Fits to simulated errors, with each coefficient in units of its classical standard error."""

    def __init__(self, *, basis: Array, inverse: Array, leverage: Array, level: float) -> None:
        rank, rows = basis.shape
        self.df = rows - rank
        self.critical_square = float(critical_value(level, self.df)) ** 2
        self.basis = basis.astype(_SINGLE)
        self.inverse = inverse.astype(_SINGLE)
        a = inverse @ basis
        # For each type, the weights of the products of residuals that are 0, 1, ... rows apart.
        newey_west = [a**2]
        for gap, weight in enumerate(bartlett_weights(usual_lag(rows)), 1):
            newey_west.append(2 * weight * a[:, gap:] * a[:, :-gap])
        self.product_weights = {
            "HC3": [(leverage_adjusted("HC3", a, leverage) ** 2).astype(_SINGLE)],
            "NW": [weights.astype(_SINGLE) for weights in newey_west],
        }

    def sums(self, errors: Array, robust_type: str) -> Array:
        """Five sums over the replicates, which are the rows of `errors`, for each coefficient.

        They are of its miss, the square of that, its classical standard error, and whether the classical and the
        robust interval cover the truth.
        """
        coordinates = self.basis @ errors.T
        misses = self.inverse @ coordinates
        residuals = errors - coordinates.T @ self.basis
        squares = residuals * residuals
        classical_variance = np.einsum("rn->r", squares) / self.df
        square_weights, *lagged_weights = self.product_weights[robust_type]
        robust_variance = square_weights @ squares.T
        for gap, weights in enumerate(lagged_weights, 1):
            robust_variance += weights @ (residuals[:, gap:] * residuals[:, :-gap]).T
        squared_misses = misses * misses
        parts = (
            misses,
            squared_misses,
            np.broadcast_to(np.sqrt(classical_variance), misses.shape),
            squared_misses <= self.critical_square * classical_variance,
            squared_misses <= self.critical_square * robust_variance,
        )
        return np.asarray(np.add.reduce(parts, axis=2, dtype=np.float64))


def stress_study(rows: Residuals, *, replicates: int, seed: int | None, level: float) -> Study:
    model = rows.model
    if model.rank <= model.design.intercept:
        raise ModelError("stress needs a model with at least one predictor")
    basis = rows.basis()
    units = model.solution.unit_errors
    makers = _error_makers(rows, basis)
    inverse = model.solution.factor.inverse / units[:, np.newaxis]
    refits = _Refits(basis=basis, inverse=inverse, leverage=rows.leverage, level=level)
    robust_types = dict.fromkeys(SCENARIOS, "HC3") | {"autocorrelated": "NW"}
    random = random_generator(seed)
    step = max(8, _CELLS_AT_ONCE // rows.size)
    sums = np.zeros((len(makers), 5, model.rank))
    starts = range(0, replicates, step)
    for start in tracked(starts, "stress", len(starts)):
        normal = random.standard_normal((min(step, replicates - start), rows.size), dtype=_SINGLE)
        sums += [refits.sums(make(normal), robust_types[scenario]) for scenario, make in makers.items()]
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
    return Study(descriptions, list(robust_types.values()), columns)


def _autocorrelated(normal: Array) -> Array:
    """Each round doubles how far back the errors remember, until what is left is below rounding."""
    errors = normal * math.sqrt(1 - _SERIAL_CORRELATION**2)
    errors[:, 0] = normal[:, 0]
    for gap in (1, 2, 4, 8, 16):
        errors[:, gap:] += _SERIAL_CORRELATION**gap * errors[:, :-gap]
    return errors


def _error_makers(rows: Residuals, basis: Array) -> dict[str, Callable[[Array], Array]]:
    """From standard normals, with a row for each replicate, to errors in units of the fit's sigma."""
    fitted = z_scores(rows.fitted)
    ordered = np.sort(fitted)
    relative_ranks = (ordered.searchsorted(fitted) + ordered.searchsorted(fitted, "right")) / (2 * rows.size)
    fan = 10**relative_ranks
    fan /= math.sqrt(fan @ fan / rows.size)
    curve = rows.whitened(np.maximum(fitted, 0) ** 2)
    curve /= math.sqrt(curve @ curve / rows.size) or 1
    first = int(rows.model.design.intercept)
    # The part of the confounder that goes with the first predictor. Its other part adds 0.75 to the variance.
    seen = 0.5 * math.sqrt(rows.size) * basis[first] * np.sign(rows.model.solution.factor.inverse[first, first])
    spreads, bend, confounded = np.array([fan, curve, seen], _SINGLE)
    return {
        "normal": lambda z: z,
        "skewed": lambda z: (z * z - 1) / math.sqrt(2),
        "heavy-tailed": lambda z: z * np.abs(z) / math.sqrt(3),
        "fan-shaped": lambda z: z * spreads,
        "autocorrelated": _autocorrelated,
        "omitted curve": lambda z: z + bend,
        "omitted confounder": lambda z: z * math.sqrt(1.75) + confounded,
    }
