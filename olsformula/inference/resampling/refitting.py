"""Replicates of any model that can be refitted, one at a time."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Mapping
from functools import cached_property

import numpy as np

from olsformula.arrays import Array
from olsformula.design.data import COPY
from olsformula.design.request import RESPONSE
from olsformula.errors import ModelWarning, OlsFormulaError
from olsformula.inference.resampling.rescaling import rescaled_residuals
from olsformula.inference.resampling.units import Units
from olsformula.language.values import Value
from olsformula.models.capabilities import Refittable
from olsformula.progress import tracked
from olsformula.solve.solution import Solution

_MOST_JACKKNIFE_REFITS = 200
_NEGLIGIBLE_SHARE = 1e-7  # of a linear dependence among columns


class Refitting:
    """Each method gives the kept coefficients, with a row for each replicate and NaN where there is no estimate.

    Attributes:
        failures: For each reason, how many replicates gave no estimates at all.
    """

    def __init__(self, model: Refittable, units: Units) -> None:
        self.model = model
        self.units = units
        self.estimates: Array = model.solution.coefficients[model.solution.kept]
        self.failures: Counter[str] = Counter()

    @property
    def batch_size(self) -> int:
        """How many replicates to ask for at once."""
        return 1

    @cached_property
    def residuals(self) -> Array:
        """Times the roots of the weights."""
        return self.model.of_frame(type(self.model).pearson_residuals, self.units.frame)

    @cached_property
    def root_weights(self) -> Array:
        weights = self.model.of_frame(
            lambda _, batch: np.ones(batch.size) if batch.weights is None else batch.weights, self.units.frame
        )
        return np.sqrt(weights)

    @cached_property
    def rescaled_residuals(self) -> Array:
        return rescaled_residuals(self.model, self.units, self.residuals, self.root_weights)

    def of_cases(self, drawn: Array) -> Array:
        """`drawn` lists the units of each replicate."""
        return np.array([self._refit_units(units) for units in drawn])

    def of_errors(self, errors: Array) -> Array:
        """The response is the fitted values plus `errors`, which are on the scale of `residuals`."""
        responses = self._fitted + errors / self.root_weights
        return np.array([self._refit(self.units.positions, {RESPONSE: response}) for response in responses])

    def of_signs(self, signs: Array) -> Array:
        """The rescaled residuals of each unit are multiplied by its sign."""
        return self.of_errors(signs[:, self.units.codes] * self.rescaled_residuals)

    def jackknife(self) -> Array:
        """The changes when each unit is left out. Many units are left out in random groups, which skew alike."""
        count = self.units.count
        group_count = min(count, _MOST_JACKKNIFE_REFITS)
        groups = np.random.default_rng(0).permutation(count) % group_count
        left_out = tracked(range(group_count), "jackknife", group_count)
        return np.array([self._refit_units(np.flatnonzero(groups != group)) - self.estimates for group in left_out])

    @cached_property
    def _fitted(self) -> Array:
        return self.model.of_frame(type(self.model).fitted, self.units.frame)

    def _refit_units(self, drawn: Array) -> Array:
        rows, draws = self.units.rows_of(drawn)
        return self._refit(self.units.positions[rows], {COPY.text: draws.astype(float)})

    def _refit(self, positions: Array, replaced: Mapping[str, Value]) -> Array:
        try:
            with warnings.catch_warnings(action="ignore", category=ModelWarning):
                refit = self.model.refit_resample(self.model.data.resampled(positions, replaced))
        except (OlsFormulaError, np.linalg.LinAlgError) as error:
            return self._failed(str(error))
        if troubles := refit.refit_troubles():
            return self._failed(troubles[0])
        return _comparable_coefficients(refit.solution, self.model.solution)

    def _failed(self, reason: str) -> Array:
        self.failures[reason] += 1
        return np.full(len(self.estimates), np.nan)


def _comparable_coefficients(replicate: Solution, original: Solution) -> Array:
    """NaN for each coefficient that takes part in a new linear dependence.

    When the reference level is lost, the solver drops some other dummy, and the rest then compare with that level.
    They have values, but not of the same quantities.
    """
    coefficients = replicate.coefficients.copy()
    if not np.array_equal(replicate.kept, original.kept):
        aliased = np.asarray(replicate.factor.aliased)
        dependences = replicate.factor.null_space()[:, np.isin(aliased, original.kept)]
        shares = np.abs(dependences) * original.factor.sizes.norms[:, np.newaxis]
        coefficients[(shares > _NEGLIGIBLE_SHARE * shares.max(axis=0)).any(axis=1)] = np.nan
        coefficients[aliased] = np.nan
    return np.asarray(coefficients[original.kept])
