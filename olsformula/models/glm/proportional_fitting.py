"""A start for a log-linear model with absorbed factors, close enough to need only one or two full steps.

With the other parameters held, the best effects of a factor multiply each level's means by its observed total
over its fitted total. That is iterative proportional fitting. After each round over the factors the coefficients
take a Newton step, with the effects of the last factor eliminated:

    (X'MX - S' T^-1 S) d = X'(y - mu),

where M = diag(mu), S holds the sums of mu x in each level, and T the levels' totals. Those effects move by
-T^-1 S d. No part of a round raises the deviance, and a round costs a small share of a full step.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from olsformula.arrays import Array

_MOST_ROUNDS = 12
_MOST_HALVINGS = 10
_SLOW_SHARE = 0.5  # of the last round's gain. Above it, full steps are the quicker way on
_LEAST_INFORMATION = 1e-9  # in a direction of the coefficients, as a share of that without the factor
_SETTLED_GAIN = 1e-4  # for each row, below which the information hardly changes


class ProportionalFitting:
    """The means, and the parameters that give them. The factor with the most levels should be the last.

    Args:
        columns: X, as columns by rows.
        counts: The outcomes times their weights. Every level's total must be positive.
        means: The weights times the exponential of the offset. They are changed in place.
        codes: For each factor, the level of each row.
    """

    def __init__(self, columns: Array, counts: Array, means: Array, codes: Sequence[Array]) -> None:
        self._columns, self._means, self._codes = columns, means, codes
        self._totals = [np.bincount(levels, counts) for levels in codes]
        self._column_totals = columns @ counts
        self.coefficients = np.zeros(len(columns))
        self.effects = [np.zeros(len(totals)) for totals in self._totals]

    def run(self, tolerance: float) -> None:
        """Go on until the next round would lower the deviance by less than the tolerance, or progress is slow."""
        last_gain = np.inf
        for _ in range(_MOST_ROUNDS):
            gain = sum(self._match_totals(factor) for factor in range(len(self._codes)))
            if not np.isfinite(gain):
                return
            if last_gain > _SETTLED_GAIN * len(self._means):
                self._measure_information()
            gain += self._step_coefficients()
            share = gain / last_gain
            if np.isfinite(last_gain) and (share > _SLOW_SHARE or not gain * share > tolerance):
                return
            last_gain = gain

    def _match_totals(self, factor: int) -> float:
        """Returns the fall in deviance."""
        codes, totals = self._codes[factor], self._totals[factor]
        fitted = np.bincount(codes, self._means)
        ratios = totals / fitted
        self._means *= ratios.take(codes)
        change = np.log(ratios)
        self.effects[factor] += change
        return float(2 * np.sum(totals * change - (totals - fitted)))

    def _measure_information(self) -> None:
        codes, totals, columns = self._codes[-1], self._totals[-1], self._columns
        cross, sums = np.empty((len(columns), len(columns))), np.empty((len(columns), len(totals)))
        for position, column in enumerate(columns):
            weighted = column * self._means
            cross[position] = columns @ weighted
            sums[position] = np.bincount(codes, weighted)
        self._level_means = sums / totals
        norms = np.sqrt(np.where(cross.diagonal() > 0, cross.diagonal(), 1.0))
        information = (cross - self._level_means @ sums.T) / np.outer(norms, norms)
        values, vectors = np.linalg.eigh(np.nan_to_num(information))
        is_informed = values > _LEAST_INFORMATION
        self._inverse_root = vectors[:, is_informed] / np.sqrt(values[is_informed]) / norms[:, np.newaxis]

    def _step_coefficients(self) -> float:
        """Returns the fall in deviance."""
        gradient = self._column_totals - self._columns @ self._means
        step = self._inverse_root @ (gradient @ self._inverse_root)
        fitted_total = self._means.sum()
        for _ in range(_MOST_HALVINGS):
            shifts = step @ self._level_means
            means = step @ self._columns
            means -= shifts.take(self._codes[-1])
            np.exp(means, out=means)
            means *= self._means
            gain = 2 * (self._column_totals @ step - np.sum(self._totals[-1] * shifts) - (means.sum() - fitted_total))
            if gain >= 0:
                self._means = means
                self.coefficients += step
                self.effects[-1] -= shifts
                return float(gain)
            step = step / 2
        return 0.0
