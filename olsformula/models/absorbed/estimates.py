"""The estimates of a model whose predictions include absorbed effects, of which only the values are known."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from olsformula.arrays import Array
from olsformula.design.design import Batch
from olsformula.errors import ModelError
from olsformula.models.absorbed.levels import level_codes
from olsformula.models.absorbed.projection import Effects
from olsformula.models.combinations import BlockCombinations, Combinations
from olsformula.models.estimability import Estimability
from olsformula.models.estimates import Estimates

_DEPARTURE_SHARE = 1e-5  # of the columns' spread, by which a new row may depart from an alias
_UNCANCELLED = 1e-5  # what null effects may leave in a row, where each is about 1
_ROUNDING_SHARE = 1e-13  # of an absorbed column's size, which is taken for rounding error in it
_CANCELLED_SHARE = 1e-9  # of a function's largest derivative, below which another is rounding error
_MEAN_SHARE = 1e-2  # of a column's mean, which is added to its spread so that a constant has a size


@dataclass(frozen=True)
class AbsorbedEstimates(Estimates):
    """Predictions include the effects, and have no errors.

    Attributes:
        effects: The model's own, as one column.
        column_effects: Those of the design's columns and of the response.
        components: For each factor, the connected component of each level.
        null_effects: Some that cancel in every fitted row, and so in every row that those determine.
        rows: How many were fitted.
    """

    effects: Effects
    column_effects: Effects
    components: Sequence[Array]
    null_effects: Effects | None
    rows: int

    undetermined_because = (
        "the fit cannot determine {rows}, which get NaN. Each has a level of an absorbed factor that was not fitted, "
        "levels that no chain of fitted rows connects, or a new value of a predictor that was dropped."
    )

    notes_on_averages = (
        "The errors let the absorbed effects move with the coefficients, but leave out the effects' own noise. "
        "They may be too small where a slope is far from zero.",
    )

    def absorbed_columns(self, batch: Batch) -> Array:
        columns = self.column_effects.fitted(batch)[:-1]
        columns[:, self.are_unconnected(batch)] = np.nan
        return columns

    def linearised(self, values: Array, jacobian: Array) -> Combinations:
        """The effects take back all of an absorbed column's derivative, but for rounding."""
        if self.rank == self.design.width:
            return super().linearised(values, jacobian)
        shares = np.abs(jacobian) / self._column_sizes
        is_rounding = shares < _CANCELLED_SHARE * shares.max(axis=1, keepdims=True)
        is_absorbed = self.solution.factor.centred_norms == 0
        return super().linearised(values, np.where(is_rounding & is_absorbed, 0.0, jacobian))

    def predictions(self, batch: Batch, *, is_new: bool) -> Combinations:
        return _Predictions(self, batch, is_new=is_new)

    def require_errors_of_predictions(self, what: str, instead: str) -> None:
        raise ModelError(
            f"{what} would need the uncertainty of the absorbed effects, which is not estimated. {instead}, "
            "or fit the factors as terms, with factor()"
        )

    def are_unconnected(self, batch: Batch) -> Array:
        """Whether the fitted rows leave the sum of each row's effects open."""
        are_apart = self._are_in_different_components(batch)
        if self.null_effects is None:
            return are_apart
        return np.asarray(are_apart | (np.abs(self.null_effects.fitted(batch)[0]) > _UNCANCELLED))

    def _are_in_different_components(self, batch: Batch) -> Array:
        """Between components, the effects have no common origin."""
        factors = self.recipe.request.formula.absorbed
        codes = level_codes(self.recipe, batch)
        found = [each[levels] for each, levels, factor in zip(self.components, codes, factors) if factor.intercept]
        if len(found) < 2:
            return np.zeros(batch.size, dtype=bool)
        return np.asarray(np.ptp(found, axis=0) > 0)

    def departs_from_aliases(self, batch: Batch) -> Array:
        """Whether each row departs from a relation among columns and factors that holds in all fitted rows."""
        if self.rank == self.design.width:
            return np.zeros(batch.size, dtype=bool)
        mix, effects = self._mix_of_aliases
        return np.asarray(np.abs(batch.block.times(mix) - effects.fitted(batch)[0]) > _DEPARTURE_SHARE)

    @cached_property
    def estimability(self) -> Estimability | None:
        """An absorbed column is zero in MX, so what counts as rounding in it is judged by the column itself."""
        if self.rank == self.design.width:
            return None
        found = Estimability.of(self.solution.factor, self.typical_weight)
        is_absorbed = self.solution.factor.centred_norms == 0
        limits = np.where(is_absorbed, found.threshold / (_ROUNDING_SHARE * self._column_sizes), np.inf)
        shares = np.random.default_rng(0).uniform(1, 2, found.mixes.shape)  # so that the mixes still differ
        return found._replace(mixes=np.minimum(found.mixes, limits[:, np.newaxis] * shares))

    @cached_property
    def _column_sizes(self) -> Array:
        """The spread of each column of X, with enough of its mean to cover a constant's rounding."""
        effects = self.column_effects
        spreads = effects.total_norms[:-1] / np.sqrt(self.rows * self.typical_weight)
        sizes = spreads + _MEAN_SHARE * np.abs(effects.shift[:-1])
        return np.where(sizes > 0, sizes, 1.0)

    @cached_property
    def _mix_of_aliases(self) -> tuple[Array, Effects]:
        """A random combination of the null vectors of MX, each in units of its columns' spread, and its effects."""
        null_space = self.solution.factor.null_space()
        sizes = self._column_sizes @ np.abs(null_space)
        mix = null_space @ (np.random.default_rng(0).uniform(1, 2, len(sizes)) / sizes)
        return mix, self.column_effects.combined(np.append(mix, 0.0))


class _Predictions(BlockCombinations):
    estimates: AbsorbedEstimates

    def __init__(self, estimates: AbsorbedEstimates, batch: Batch, *, is_new: bool) -> None:
        self.batch = batch
        self.effects = estimates.effects.fitted(batch)[0]
        super().__init__(estimates, batch.block, batch.plus_offset(self.effects), is_new=is_new)

    def errors_under_each_root(self) -> Sequence[Array]:
        self.estimates.require_errors_of_predictions("the error of a prediction", "Predict without it")
        return super().errors_under_each_root()

    @cached_property
    def undetermined(self) -> Array | None:
        if not self.is_new:
            return None
        estimates, batch = self.estimates, self.batch
        is_unseen = np.isnan(self.effects)
        return np.asarray(is_unseen | estimates.are_unconnected(batch) | estimates.departs_from_aliases(batch))
