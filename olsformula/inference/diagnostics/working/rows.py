"""The rows of a fit as its last least-squares step saw them.

With working weights W, the Pearson residuals e are orthogonal to W^1/2 X. So d'e is the score for adding a column
to the model, where d is W^1/2 times that column with X and any absorbed factors regressed out. With instruments,
X is replaced by its first stages. In a mixed model e is conditional on the random effects.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from olsformula.arrays import Array
from olsformula.design.design import Batch
from olsformula.design.frame import ModelFrame
from olsformula.inference.diagnostics.check.predictors import Predictor, numeric_values, varies
from olsformula.inference.diagnostics.check.symptom import FITTED
from olsformula.models.capabilities import WithLeverages, WithScores
from olsformula.models.model import Model

_ENOUGH_ROWS = 30_000  # to find any departure that is large enough to matter
_SAMPLE_CELLS = 10_000_000
_ROWS_IN_RUN = 100
_MANY_GROUPS = 200
_FEWEST_CLUSTERS = 15
_SWEEPS = 20
_TIE = 1e-10  # of the range of the fitted values


class WorkingRows:
    """Rows of weight zero are absent."""

    def __init__(self, model: Model, frame: ModelFrame | None = None) -> None:
        self.model = model
        self.frame = frame or model.data.whole("check").without_zero_weights()
        self.size = self.frame.size

    def of_rows(self, statistic: Callable[[Any, Batch], Array]) -> Array:
        with np.errstate(all="ignore"):
            return self.model.of_frame(statistic, self.frame)

    @cached_property
    def residuals(self) -> Array:
        """Pearson's, over the root of the model's dispersion."""
        pearson = self.of_rows(type(self.model).pearson_residuals)
        return np.asarray(np.nan_to_num(pearson) / self.model.dispersion_root)

    @cached_property
    def weights(self) -> Array:
        return self.of_rows(_working_weights)

    @cached_property
    def groups(self) -> dict[str, Array]:
        """The level of each row in each absorbed or random factor."""
        rows = self.frame.kept_rows
        return {key: each.all_codes(self.frame)[rows] for key, each in self.model.data.recipe.groupings.items()}

    @cached_property
    def unit(self) -> str | None:
        """The factor within which rows are likeliest to depend on each other: the panel's unit, or the first."""
        panel = self.model.data.request.panel
        if panel and panel[0] in self.groups:
            return panel[0]
        return next(iter(self.groups), None)

    @cached_property
    def clusters(self) -> Array | None:
        """The units, if there are enough of them to estimate a variance."""
        if self.unit is None:
            return None
        levels, codes = np.unique(self.groups[self.unit], return_inverse=True)
        return codes if len(levels) >= _FEWEST_CLUSTERS else None

    @cached_property
    def leverage(self) -> Array:
        """Of the absorbed factors' part, only the largest share that the row has in one of its levels is counted."""
        if isinstance(self.model, WithLeverages):
            return np.minimum(self.of_rows(type(self.model).leverages), 1.0)
        leverage = self.weights * self.of_rows(lambda model, batch: np.square(_basis(model, batch)).sum(axis=0))
        if self.model.formula.absorbed:
            shares = [self.weights / np.bincount(codes, self.weights)[codes] for codes in self.groups.values()]
            leverage += np.max(shares, axis=0)
        return np.asarray(np.minimum(leverage, 1.0))

    @cached_property
    def sample(self) -> WorkingRows:
        """Of large data, whole units if there are many, or else runs of neighbouring rows."""
        rank = max(self.model.rank, 1)
        wanted = max(min(_ENOUGH_ROWS, _SAMPLE_CELLS // rank), 5 * rank)
        if self.size <= 1.5 * wanted:
            return self
        blocks = np.arange(self.size) // _ROWS_IN_RUN
        if self.unit and self.groups[self.unit].max() >= _MANY_GROUPS:
            blocks = self.groups[self.unit]
        is_chosen = np.random.default_rng(0).uniform(size=blocks.max() + 1) < wanted / self.size
        return type(self)(self.model, self.frame.only(is_chosen[blocks]))

    @cached_property
    def predictors(self) -> list[Predictor]:
        """The numeric variables of the model's terms."""
        keys = [key for key in self.model.design.variables if key in self.model.formula.used]
        return self._as_predictors(numeric_values(self.model, self.frame, keys))

    @cached_property
    def fitted(self) -> list[Predictor]:
        """The linear predictor, unless it is constant."""
        return self._as_predictors({FITTED: _with_ties_restored(self.of_rows(type(self.model).predictor))})

    def _as_predictors(self, variables: dict[str, Array]) -> list[Predictor]:
        return [
            Predictor(key, values, ranks=(2 * scipy.stats.rankdata(values) - 1) / self.size - 1)
            for key, values in variables.items()
            if varies(values, self.size, tolerance=1e-12)
        ]

    def residualized(self, vectors: Array) -> Array:
        """What the model's columns leave of each row of `vectors`, which carry the root of the weights."""
        basis, inverse = self._projection
        vectors = self._within(vectors)
        return np.asarray(vectors - (vectors @ basis.T) @ inverse @ basis)

    @cached_property
    def _projection(self) -> tuple[Array, Array]:
        """The weighted columns, as rows, and the inverse of their cross products."""
        basis = self._within(self.of_rows(_basis) * np.sqrt(self.weights))
        return basis, np.linalg.pinv(basis @ basis.T, hermitian=True)

    def _within(self, vectors: Array) -> Array:
        """The vectors less their means in the absorbed levels. A few sweeps are exact enough for a test."""
        if not self.model.formula.absorbed:
            return vectors
        roots, left = np.sqrt(self.weights), vectors.copy()
        totals = [np.maximum(np.bincount(codes, self.weights), 1e-300) for codes in self.groups.values()]
        sweeps = _SWEEPS if len(totals) > 1 else 1
        for vector in left:
            for _ in range(sweeps):
                before = vector @ vector
                for codes, total in zip(self.groups.values(), totals):
                    vector -= roots * (np.bincount(codes, roots * vector) / total)[codes]
                if vector @ vector >= (1 - 1e-6) * before:
                    break
        return left

    def variance_of_sum(self, terms: Array) -> float:
        """The larger of the estimates for independent rows and for independent units."""
        variance = float(terms @ terms)
        if self.clusters is None:
            return variance
        sums = np.bincount(self.clusters, terms)
        return max(variance, float(sums @ sums))

    @property
    def independent_count(self) -> int:
        """The number of clusters, or else of rows."""
        return self.size if self.clusters is None else int(self.clusters.max()) + 1


def _with_ties_restored(fitted: Array) -> Array:
    """Values that differ only by rounding error become equal, so that it does not decide their ranks."""
    distinct, positions = np.unique(fitted, return_inverse=True)
    starts_run = np.append(True, np.diff(distinct) > _TIE * np.ptp(distinct))
    return np.asarray(distinct[starts_run][np.cumsum(starts_run) - 1][positions])


def _working_weights(model: Model, batch: Batch) -> Array:
    weights = model.working_weights(batch)
    return np.ones(batch.size) if weights is None else weights


def _basis(model: Model, batch: Batch) -> Array:
    block = model.scored_block(batch) if isinstance(model, WithScores) else batch.block
    return model.solution.basis(block)
