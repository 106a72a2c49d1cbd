"""A simulation study on the fit's own design: what each kind of failure would do to its inference.

The fitted coefficients are taken as true. `stress_errors` makes each scenario's errors, and `stress_refits` fits them.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from olsformula import limits
from olsformula.arrays import Array
from olsformula.distributions import critical_value
from olsformula.errors import ModelError, random_generator
from olsformula.inference.diagnostics.residuals import Residuals
from olsformula.inference.diagnostics.stress_errors import SINGLE, scenarios_on, timeline_of
from olsformula.inference.diagnostics.stress_refits import Refits, Refitted
from olsformula.progress import tracked

MOST_REPLICATES = 1_000_000
MOST_ROWS_SIMULATED_WHOLE = 20_000
_HIGH_LEVERAGE = 0.001  # a row's leverage bounds its share of any estimate's variance
_CELLS_AT_ONCE = 1 << 16


class Study(NamedTuple):
    scenarios: list[str]
    robust_types: list[str]
    columns: dict[str, Array]  # each has a row for each scenario and a column for each coefficient
    rows: int
    simulated_rows: int  # the others enter by their limiting distribution
    confounded: str  # the coefficient that the confounder goes with
    panel: tuple[str, ...]

    @property
    def worst(self) -> Array:
        """In each scenario, the coefficient with the lowest classical coverage, and of those the most biased."""
        relative_bias = np.abs(self.columns["bias"]) / np.maximum(self.columns["bias.mcse"], np.finfo(float).tiny)
        return np.lexsort((-relative_bias, self.columns["coverage"]))[:, 0]


def stress_study(rows: Residuals, *, replicates: int, seed: int | None, level: float) -> Study:
    model = rows.model
    if model.rank <= model.design.intercept:
        raise ModelError("stress needs a model with at least one predictor")
    random = random_generator(seed)
    timeline = timeline_of(rows)
    classical_critical = float(critical_value(level, rows.size - model.rank))
    robust_criticals = {"HC3": classical_critical, "NW": float(critical_value(level, timeline.df))}
    basis = _single_precision_basis(rows)
    scenarios = scenarios_on(rows, basis, timeline.order)
    leverage = rows.leverage[timeline.order]
    simulated = np.arange(rows.size)
    if rows.size > MOST_ROWS_SIMULATED_WHOLE:
        simulated = np.flatnonzero(leverage > _HIGH_LEVERAGE)
    units = model.solution.unit_errors
    refits = Refits(
        basis=basis[:, timeline.order],
        inverse=model.solution.factor.inverse / units[:, np.newaxis],
        leverage=leverage,
        timeline=timeline,
        simulated=simulated,
    )
    moments = [refits.limit(each) for each in scenarios.values()] if len(simulated) < rows.size else []
    step = max(8, _CELLS_AT_ONCE // max(len(simulated), model.rank))
    sums = np.zeros((len(scenarios), 5, model.rank))
    starts = range(0, replicates, step)
    for start in tracked(starts, "stress", len(starts)):
        normal = random.standard_normal((min(step, replicates - start), len(simulated)), dtype=SINGLE)
        if moments:
            rest = random.standard_normal((model.rank, len(normal)))
            fits = [
                refits.with_limit(each, limit, normal, rest=rest) for each, limit in zip(scenarios.values(), moments)
            ]
        else:
            fits = [refits.of_all_rows(scenario, normal) for scenario in scenarios.values()]
        for total, scenario, refitted in zip(sums, scenarios.values(), fits):
            total += _sums(refitted, classical_critical, robust_criticals[scenario.robust_type])
    return Study(
        scenarios=list(scenarios),
        robust_types=[scenario.robust_type for scenario in scenarios.values()],
        columns=_columns(sums, replicates, standard_errors=units * model.sigma),
        rows=rows.size,
        simulated_rows=len(simulated),
        confounded=model.kept_names[int(model.design.intercept)],
        panel=tuple(model.data.request.panel),
    )


def _single_precision_basis(rows: Residuals) -> Array:
    """Q', rounded batch by batch. On large data, getting the memory for it takes longer than the arithmetic."""
    model = rows.model
    if rows.size * model.rank > limits.BASIS_CELLS:
        raise ModelError(f"stress is limited to {limits.BASIS_CELLS:,} rows times coefficients")
    basis = np.empty((model.rank, rows.size), SINGLE)
    for batch in model.design.batches(rows.frame, list(model.data.request.offsets)):
        basis[:, batch.span] = model.solution.basis(batch.block)
    if rows.root_weights is not None:
        basis *= rows.root_weights
    return basis


def _sums(refitted: Refitted, classical_critical: float, robust_critical: float) -> Array:
    """Five sums over the replicates, for each coefficient.

    They are of its miss, the square of that, its classical standard error, and whether the classical and the robust
    interval cover the truth.
    """
    misses = refitted.misses.astype(float)
    squared_misses = misses * misses
    parts = (
        misses,
        squared_misses,
        np.broadcast_to(np.sqrt(refitted.classical_variance), misses.shape),
        squared_misses <= classical_critical**2 * refitted.classical_variance,
        squared_misses <= robust_critical**2 * refitted.robust_variance,
    )
    return np.asarray(np.add.reduce(parts, axis=2))


def _columns(sums: Array, replicates: int, *, standard_errors: Array) -> dict[str, Array]:
    bias, mean_square, reported, classical_coverage, robust_coverage = sums.transpose(1, 0, 2) / replicates
    spread = np.sqrt((mean_square - bias**2) * replicates / (replicates - 1))
    columns = {
        "bias": bias * standard_errors,
        "bias.mcse": spread * standard_errors / math.sqrt(replicates),
        "se.ratio": reported / spread,
        "se.ratio.mcse": reported / spread / math.sqrt(2 * (replicates - 1)),
    }
    for label, coverage in (("coverage", classical_coverage), ("robust.coverage", robust_coverage)):
        columns |= {label: coverage, f"{label}.mcse": np.sqrt(coverage * (1 - coverage) / replicates)}
    return columns
