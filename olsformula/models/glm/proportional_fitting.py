"""A start for a log-linear model with absorbed factors, close enough to need only one or two full steps.

With the other parameters held, the best effects of a factor multiply each level's means by its observed total
over its fitted total. That is iterative proportional fitting. After each round over the factors the coefficients
take a Newton step, with the effects of the largest factor eliminated:

    (X'MX - S' T^-1 S) d = X'(y - mu),

where M = diag(mu), S holds the sums of mu x in each level, and T the levels' totals. Those effects move by
-T^-1 S d. No part of a round raises the deviance, and a round costs a small share of a full step.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from olsformula.arrays import Array
from olsformula.design.data import ModelData
from olsformula.design.design import Batch, Design
from olsformula.design.groupings import Grouping
from olsformula.models.glm.families import Family

_MOST_ROUNDS = 12
_MOST_HALVINGS = 10
_SLOW_SHARE = 0.5  # of the last round's gain. Above it, full steps are the quicker way on
_LEAST_INFORMATION = 1e-9  # in a direction of the coefficients, as a share of that without the factor
_SETTLED_GAIN = 1e-2  # for each row, below which the information hardly changes


class ProportionalFitting:
    """The parameters, and the weighted mean that they give each row in memory. Every level must have a count."""

    def __init__(self, data: ModelData, design: Design, family: Family, groupings: Sequence[Grouping]) -> None:
        self._data, self._design = data, design
        self._codes = [grouping.kept_codes(data.sample) for grouping in groupings]
        self._spans = [batch.span for batch in self._batches()]
        self._order = sorted(range(len(groupings)), key=lambda factor: groupings[factor].size)
        self._largest = self._order[-1]
        self.coefficients = np.zeros(design.width)
        self.effects = [np.zeros(grouping.size) for grouping in groupings]
        self._means = np.empty(data.sample.size)
        self._totals = [np.zeros(grouping.size) for grouping in groupings]
        self._column_totals = np.zeros(design.width)  # X'y
        self._level_means = np.empty(0)  # S' T^-1
        self._inverse_root = np.empty(0)  # times its transpose, it is the inverse of X'MX - S' T^-1 S
        for batch in self._batches():
            outcomes = family.outcomes(batch)
            weights = outcomes.weights_or_ones
            counts = outcomes.y * weights
            self._means[batch.span] = weights if batch.offset is None else weights * np.exp(batch.offset)
            self._column_totals += batch.block.transposed_times(counts)
            for factor, totals in enumerate(self._totals):
                np.add.at(totals, self._levels(factor, batch.span), counts)

    def run(self, tolerance: float) -> None:
        """Go on until the next round would lower the deviance by less than the tolerance, or progress is slow."""
        last_gain = np.inf
        for _ in range(_MOST_ROUNDS):
            gain = sum(self._match_totals(factor) for factor in self._order)
            if not np.isfinite(gain):
                return
            is_settled = last_gain < _SETTLED_GAIN * len(self._means)
            gradient = self._gradient() if is_settled else self._gradient_with_new_information()
            newton_step = self._inverse_root @ (gradient @ self._inverse_root)
            gain += self._move_coefficients(newton_step)
            share = gain / last_gain
            next_gain = gain * share  # if the gains go on shrinking at this rate
            if np.isfinite(last_gain) and (share > _SLOW_SHARE or not next_gain > tolerance):
                return
            last_gain = gain

    def _batches(self) -> Iterator[Batch]:
        return self._design.batches(self._data.sample, list(self._data.request.offsets))

    def _levels(self, factor: int, span: slice) -> Array:
        return self._codes[factor][span].astype(np.intp, copy=False)

    def _match_totals(self, factor: int) -> float:
        """Scale the means so that each level of the factor has its observed total. Returns the fall in deviance."""
        totals = self._totals[factor]
        fitted = np.zeros(len(totals))
        for span in self._spans:
            np.add.at(fitted, self._levels(factor, span), self._means[span])
        ratios = totals / fitted
        for span in self._spans:
            self._means[span] *= ratios.take(self._levels(factor, span))
        change = np.log(ratios)
        self.effects[factor] += change
        return float(2 * np.sum(totals * change - (totals - fitted)))

    def _gradient(self) -> Array:
        fitted = sum(batch.block.transposed_times(self._means[batch.span]) for batch in self._batches())
        return np.asarray(self._column_totals - fitted)

    def _gradient_with_new_information(self) -> Array:
        """The gradient, from a pass that also renews `_level_means` and `_inverse_root`."""
        width, totals = self._design.width, self._totals[self._largest]
        cross, sums = np.zeros((width, width)), np.zeros((width, len(totals)))
        for batch in self._batches():
            columns, levels = batch.block.numbers[:-1], self._levels(self._largest, batch.span)
            weighted = columns * self._means[batch.span]
            cross += weighted @ columns.T
            for by_level, column in zip(sums, weighted):
                np.add.at(by_level, levels, column)
        self._level_means = sums / totals
        norms = np.sqrt(np.where(cross.diagonal() > 0, cross.diagonal(), 1.0))
        information = (cross - self._level_means @ sums.T) / np.outer(norms, norms)
        values, vectors = np.linalg.eigh(np.nan_to_num(information))
        is_informed = values > _LEAST_INFORMATION
        self._inverse_root = vectors[:, is_informed] / np.sqrt(values[is_informed]) / norms[:, np.newaxis]
        return np.asarray(self._column_totals - sums.sum(axis=1))

    def _move_coefficients(self, step: Array) -> float:
        """The step is halved until it lowers the deviance. Returns the fall."""
        means = np.empty_like(self._means)
        for _ in range(_MOST_HALVINGS):
            shifts = step @ self._level_means
            for batch in self._batches():
                change = batch.block.times(step) - shifts.take(self._levels(self._largest, batch.span))
                means[batch.span] = self._means[batch.span] * np.exp(change)
            counts_times_change = self._column_totals @ step - np.sum(self._totals[self._largest] * shifts)
            gain = 2 * (counts_times_change - (means.sum() - self._means.sum()))
            if gain >= 0:
                self._means = means
                self.coefficients += step
                self.effects[self._largest] -= shifts
                return float(gain)
            step = step / 2
        return 0.0
