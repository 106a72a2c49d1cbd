"""A simulation study on the fit's own design: what each kind of failure would do to its inference.

The fitted coefficients are taken as true. Estimates are linear in the errors, so all replicates are solved
by two products with the fit's orthonormal basis.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from olsformula.arrays import Array
from olsformula.errors import ModelError
from olsformula.inference.distributions import critical_value
from olsformula.inference.residuals import Residuals
from olsformula.inference.sandwich import usual_lag
from olsformula.progress import tracked

SCENARIOS = {
    "normal": "independent normal errors, as the model assumes",
    "skewed": "chi-square errors with 1 df (skewness 2.8)",
    "heavy-tailed": "signed squares of normal errors (excess kurtosis 8.7)",
    "fan-shaped": "a standard deviation that grows tenfold with the rank of the fitted value",
    "autocorrelated": "AR(1) errors with correlation 0.6, in the order of the rows",
    "omitted curve": "a bend in the fitted values, with the same variance as the errors",
    "omitted confounder": "an unseen cause with the same variance as the errors, correlated 0.5 with {first}",
}
_CELLS_AT_ONCE = 1 << 15
_MOST_REPLICATES = 1_000_000
_SERIAL_CORRELATION = 0.6


class Study(NamedTuple):
    descriptions: dict[str, str]
    robust_types: list[str]
    columns: dict[str, Array]  # each has a row for each scenario and a column for each coefficient


def stress_study(rows: Residuals, replicates: int, seed: int | None, level: float) -> Study:
    model = rows.model
    if replicates != int(replicates) or not 2 <= replicates <= _MOST_REPLICATES:
        raise ModelError(f"nsim must be a whole number from 2 to {_MOST_REPLICATES:,}, not {replicates}")
    if model.rank <= model.design.intercept:
        raise ModelError("stress needs a model with at least one predictor")
    basis, inverse = rows.basis(), model.solution.factor.inverse
    pulls = inverse @ basis  # each estimate's error is its row times the errors
    leverage = np.einsum("pn,pn->n", basis, basis)
    adjusted = pulls / np.where(leverage < 1 - 1e-12, 1 - leverage, np.inf)
    lag, critical = usual_lag(rows.size), critical_value(level, model.df_residual)
    hc3 = [(adjusted * adjusted).T]
    newey_west = [(pulls * pulls).T] + [
        2 * (1 - gap / (lag + 1)) * (pulls[:, gap:] * pulls[:, :-gap]).T for gap in range(1, lag + 1)
    ]
    makers = _error_makers(rows, basis)
    random, step = np.random.default_rng(seed), max(8, _CELLS_AT_ONCE // rows.size)
    sums = np.zeros((len(makers), 5, model.rank))
    starts = range(0, int(replicates), step)
    for start in tracked(starts, "stress", len(starts)):
        normal = random.standard_normal((min(step, int(replicates) - start), rows.size))
        for totals, (scenario, make) in zip(sums, makers.items()):
            errors = make(normal)
            coordinates = errors @ basis.T
            misses, residuals = coordinates @ inverse.T, errors - coordinates @ basis
            squares = residuals * residuals
            classical = np.sqrt(squares.sum(axis=1, keepdims=True) / model.df_residual * model.solution.variances)
            own, *lagged = newey_west if scenario == "autocorrelated" else hc3
            robust = squares @ own + sum(
                (residuals[:, gap:] * residuals[:, :-gap]) @ each for gap, each in enumerate(lagged, 1)
            )
            covered = [np.abs(misses) <= critical * classical, misses * misses <= critical**2 * robust]
            totals += np.array([misses, misses * misses, classical, *covered]).sum(axis=1)
    bias, mean_square, reported, classical_coverage, robust_coverage = sums.transpose(1, 0, 2) / replicates
    spread = np.sqrt((mean_square - bias**2) * replicates / (replicates - 1))
    columns = {
        "bias": bias * model.sigma,
        "bias.mcse": spread * model.sigma / math.sqrt(replicates),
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


def _error_makers(rows: Residuals, basis: Array) -> dict[str, Callable[[Array], Array]]:
    """From standard normals, with a row for each replicate, to errors in units of the fit's sigma."""
    fitted = _standardized(rows.fitted)
    ordered = np.sort(fitted)
    fan = 10 ** ((ordered.searchsorted(fitted) + ordered.searchsorted(fitted, "right")) / (2 * rows.size))
    fan /= math.sqrt(fan @ fan / rows.size)
    curve = rows.whitened(_standardized(fitted**2))
    curve /= math.sqrt(curve @ curve / rows.size) or 1
    seen = (
        0.5
        * math.sqrt(rows.size)
        * basis[int(rows.model.design.intercept)]
        * np.sign(rows.model.solution.factor.inverse.diagonal()[int(rows.model.design.intercept)])
    )
    fresh = math.sqrt(1 - _SERIAL_CORRELATION**2)
    bands = np.array(
        [np.append(1.0, np.full(rows.size - 1, 1 / fresh)), np.full(rows.size, -_SERIAL_CORRELATION / fresh)]
    )
    makers: list[Callable[[Array], Array]] = [
        lambda z: z,
        lambda z: (z * z - 1) / math.sqrt(2),
        lambda z: z * np.abs(z) / math.sqrt(3),
        lambda z: z * fan,
        lambda z: lapack.dtbtrs(bands, z.T, uplo="L")[0].T,
        lambda z: z + curve,
        lambda z: z * math.sqrt(1.75) + seen,
    ]
    return dict(zip(SCENARIOS, makers))
