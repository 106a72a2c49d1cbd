"""Least squares within the levels of absorbed factors.

Let D hold the factors' dummies, and M = I - D (D'WD)^- D'W subtract a column's effects. By the theorem of Frisch,
Waugh and Lovell, regressing My on MX gives the coefficients b and the residuals of the model [X D], and the block
of its (X'WX)^-1 that belongs to b. So the solver and the sandwiches are handed blocks of MX, and never see D.

The model's own effects are those of y less those of X times b.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple, TypeAlias

import numpy as np

from olsformula.arrays import Array
from olsformula.design.data import ModelData
from olsformula.design.design import Batch, Design
from olsformula.models.absorbed.estimates import AbsorbedEstimates
from olsformula.models.absorbed.levels import first_levels
from olsformula.models.absorbed.projection import Absorber, Effects, Projected
from olsformula.models.capabilities import WithScores
from olsformula.models.covariance import Covariance
from olsformula.models.folds import block_fold, problem_of
from olsformula.solve.block import Block
from olsformula.solve.least_squares import solve
from olsformula.solve.rank import ROUNDING
from olsformula.solve.solution import Solution

# The response of a least-squares step, less any offset, and its weights.
TargetOf: TypeAlias = Callable[[Batch], tuple[Array, Array | None]]

SINGLETONS = "singletons"  # a key of `Absorption.dropped`
_ABSORBED_SHARE = 1e-7  # of a column's spread, as in lm's test of rank
_TYPICAL_ROWS = 500


def linear_target(batch: Batch) -> tuple[Array, Array | None]:
    return batch.less_offset(batch.response), batch.weights


def columns_of(target_of: TargetOf, batch: Batch) -> tuple[Array, Array | None]:
    """[X y] and the weights, for `Absorber.project`."""
    response, weights = target_of(batch)
    return batch.block.overwrite_response(response, weights).numbers, weights


class Within(NamedTuple):
    """The effects of [X y], and the positions of the columns of which they leave nothing."""

    effects: Effects
    absorbed_columns: tuple[int, ...] = ()

    def model_effects(self, coefficients: Array) -> Effects:
        """Those of y - X b, for these coefficients b."""
        return self.effects.combined(np.append(-coefficients, 1.0))

    def block(self, batch: Batch, response: Array | None = None, weights: Array | None = None) -> Block:
        """A new block of MX, with My as its response if y is given."""
        block = batch.uncentred_block()
        block.weights = weights
        if response is not None:
            block.numbers[-1] = response
        self.effects.subtract_from(block.numbers, batch)
        block.numbers[list(self.absorbed_columns)] = 0.0
        return block


def solve_within(data: ModelData, design: Design, projected: Projected, target_of: TargetOf) -> tuple[Solution, Within]:
    """Least squares of My on MX.

    A column that the factors absorb is left as rounding error, which the solver would take for data. So such columns
    are set to zero as they are found, and the problem is solved again.
    """
    effects, products = projected
    within = Within(effects)
    floors = _floors(data, design, effects, target_of)
    while True:
        fold = block_fold(data, design, partial(_within_block, within, target_of))
        problem = problem_of(data, design, fold)._replace(uncentred_fold=fold)
        needs_pass = products is None or problem.is_small or problem.is_short or within.absorbed_columns
        solution = solve(problem, None if needs_pass else (products,))
        absorbed = _absorbed_columns(solution, floors)
        if set(absorbed) <= set(within.absorbed_columns):
            return solution, within
        within = Within(effects, tuple(sorted({*within.absorbed_columns, *absorbed})))


def _within_block(within: Within, target_of: TargetOf, batch: Batch) -> Block:
    return within.block(batch, *target_of(batch))


def _floors(data: ModelData, design: Design, effects: Effects, target_of: TargetOf) -> Array:
    """For each column, the norm below which nothing is left of it. A constant has no spread, but is rounded too."""
    batch = next(design.batches(data.first_rows(_TYPICAL_ROWS), list(data.request.offsets)))
    numbers, weights = columns_of(target_of, batch)
    total_weight = data.census.weighted * (1.0 if weights is None else float(np.median(weights)))
    sizes = np.median(np.abs(numbers[:-1]), axis=1) * math.sqrt(total_weight)
    spreads = effects.total_norms[:-1]
    return np.asarray(np.maximum(_ABSORBED_SHARE * spreads, 100 * ROUNDING * sizes))


def _absorbed_columns(solution: Solution, floors: Array) -> list[int]:
    """Those that the factors absorb alone, or else the first that they absorb together with earlier columns."""
    factor = solution.factor
    alone = np.flatnonzero(factor.centred_norms <= floors).tolist()
    if factor.centred_norms[alone].any():
        return alone
    remainders = np.abs(factor.kept_columns(factor.centred).diagonal())
    return [*alone, *factor.kept[remainders <= floors[factor.kept]][:1].tolist()]


@dataclass(frozen=True, kw_only=True)
class Absorption:
    """What a model knows of its absorbed factors. It has no value for each row.

    Attributes:
        within: The effects of the columns.
        effects: The model's own, as one column.
        rank: The degrees of freedom that the factors take.
        components: For each factor, the connected component of each level.
        dropped: The numbers of rows left out, by the words that follow "observations dropped as".
        null_effects: Some that cancel in every fitted row, if `components` do not show all such.
    """

    within: Within
    effects: Effects
    rank: int
    components: list[Array]
    dropped: Mapping[str, int]
    null_effects: Effects | None = None

    @staticmethod
    def of(absorber: Absorber, within: Within, coefficients: Array, dropped: Mapping[str, int]) -> Absorption:
        return Absorption(
            within=within,
            effects=within.model_effects(coefficients),
            rank=absorber.rank,
            components=absorber.components,
            dropped={reason: count for reason, count in dropped.items() if count},
            null_effects=absorber.null_effects(),
        )

    @property
    def troubles(self) -> tuple[str, ...]:
        if self.within.effects.converged:
            return ()
        return ("The effects of the absorbed factors did not converge, so the estimates may have few correct digits.",)


@dataclass(frozen=True)
class WithAbsorbed(WithScores):
    """The linear predictor is X b plus an effect of each absorbed factor. The solution is that of MX."""

    absorption: Absorption = field(kw_only=True)

    @property
    def absorbed_df(self) -> int:
        return self.absorption.rank

    @property
    def level_counts(self) -> dict[str, int]:
        """By the factors' names."""
        groupings = self.data.recipe.groupings
        return {factor.written.text: groupings[factor.written.text].size for factor in self.formula.absorbed}

    @property
    def absorbed_names(self) -> list[str]:
        """The labels of the columns that the factors absorb."""
        return [self.design.names[column] for column in self.absorption.within.absorbed_columns]

    @cached_property
    def reference_levels(self) -> Array:
        """For each factor, its level in the first row of each connected component."""
        return first_levels(self.data, self.design, self.absorption.components)

    def predictor(self, batch: Batch) -> Array:
        slopes_part = batch.block.times(self.solution.coefficients)
        return batch.plus_offset(slopes_part + self.absorption.effects.fitted(batch)[0])

    def scored_block(self, batch: Batch) -> Block:
        return self.absorption.within.block(batch)

    def estimates(self, covariance: Covariance) -> AbsorbedEstimates:
        return AbsorbedEstimates(
            **vars(super().estimates(covariance)),
            effects=self.absorption.effects,
            column_effects=self.absorption.within.effects,
            components=self.absorption.components,
            null_effects=self.absorption.null_effects,
            rows=self.nobs,
        )

    def absorbed_df_beside(self, nested: Collection[str]) -> int:
        """The factors' degrees of freedom if the intercepts of those `nested` count as a single one."""
        if not nested:
            return self.absorbed_df
        factors = {factor.written.text: factor for factor in self.formula.absorbed}
        sizes = self.level_counts
        slopes = sum(len(factor.slopes) * sizes[name] for name, factor in factors.items() if name in nested)
        others = [name for name in factors if name not in nested]
        constant = 0 if any(factors[name].intercept for name in others) else 1
        if not others:
            return slopes + constant
        if len(others) == 1 and not factors[others[0]].slopes:
            return slopes + sizes[others[0]]
        return slopes + constant + Absorber(self.data, self.design).rank_without(nested)

    def fixed_effects(self) -> list[Array]:
        """For each factor, its levels by [intercept, slopes].

        Only sums of effects are determined. As in fixest, each intercept after the first factor's is zero at the
        level of the first row, in each connected component.
        """
        effects = [np.array(each[:, :, 0]) for each in self.absorption.effects.by_factor]
        components = self.absorption.components
        with_intercepts = [position for position, each in enumerate(self.formula.absorbed) if each.intercept]
        for position in with_intercepts[1:]:
            first = with_intercepts[0]
            shifts = effects[position][self.reference_levels[position], 0]
            effects[position][:, 0] -= shifts[components[position]]
            effects[first][:, 0] += shifts[components[first]]
        return effects
