"""Two-stage least squares within the levels of absorbed factors.

The factors' dummies are both regressors and instruments. So by the theorem of Frisch, Waugh and Lovell, both stages
may be fitted to the columns less their effects.
"""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from olsformula.arrays import Array, ratio
from olsformula.design.data import ModelData
from olsformula.design.design import Batch, Design
from olsformula.models.absorbed.data import grouped, slopes_design
from olsformula.models.absorbed.projection import Absorber, Effects
from olsformula.models.absorbed.within import Absorption, WithAbsorbed, Within, columns_of, solve_within
from olsformula.models.instrumental.auxiliary import AuxiliaryRegression
from olsformula.models.instrumental.columns import Designs
from olsformula.models.instrumental.model import InstrumentalModel, fields_of
from olsformula.models.instrumental.stages import solve_stages
from olsformula.models.linear import require_numeric_response
from olsformula.solve.block import Block

_SINGLETONS = "singletons"


@dataclass(frozen=True)
class AbsorbedInstrumentalModel(WithAbsorbed, InstrumentalModel):
    joint_within: Within | None = None  # the effects of [J y], which a loaded fit does not have

    def refit(self, data: ModelData, design: Design) -> AbsorbedInstrumentalModel:
        singletons = self.absorption.dropped.get(_SINGLETONS, 0)
        if not data.recipe.groupings:
            data, singletons = grouped(data)
        return fit_absorbed_instrumental(data, singletons, design)

    @property
    def r_squared(self) -> float:
        """With what the factors explain."""
        total_norm = math.sqrt(self.absorption.within.effects.total_squares[-1])
        return 1 - ratio(self.deviance_root, total_norm) ** 2

    @property
    def adjusted_r_squared(self) -> float:
        return 1 - self.per_degree_of_freedom((1 - self.r_squared) * (self.nobs - 1))

    @property
    def within_r_squared(self) -> float:
        return super().r_squared

    def joint_block(self, batch: Batch) -> Block:
        rows = self._joint_batch(batch)
        assert self.joint_within is not None
        return self.joint_within.block(rows, rows.less_offset(rows.response))

    def scored_block(self, batch: Batch) -> Block:
        """The rows of PX. The effects are combined first, so that only those of X's columns are looked up."""
        combinations, effects = self._projection_within
        numbers = np.zeros((self.design.width + 1, batch.size))
        numbers[:-1] = self._joint_batch(batch).block.times_matrix(combinations)
        effects.subtract_from(numbers[:-1], batch)
        return Block(self.design.layout, numbers, [])

    def _joint_batch(self, batch: Batch) -> Batch:
        return Batch(self.stages.designs.joint, batch.frame, batch.span, list(self.data.request.offsets))

    @cached_property
    def _projection_within(self) -> tuple[Array, Effects]:
        """The combinations of J that give PX, and their effects."""
        stages = self.stages
        combinations = stages.joint_coefficients(stages.projected(stages.regressors[:, :-1]))
        assert self.joint_within is not None
        effects = self.joint_within.effects
        values = [np.tensordot(combinations.T, each[:-1], axes=1) for each in effects.values]
        return combinations, replace(effects, values=values, shift=effects.shift[:-1] @ combinations)


@dataclass(frozen=True)
class AbsorbedAuxiliaryRegression(AuxiliaryRegression, WithAbsorbed):
    def absorbed_df_beside(self, nested: Collection[str]) -> int:
        """The sandwich adds this to `rank`, which counts all of J and not only this regression's columns."""
        return super().absorbed_df_beside(nested) + self.coefficient_count - self.rank


def auxiliary_regression(model: InstrumentalModel, residuals: Array, coefficient_count: int) -> AuxiliaryRegression:
    """With the model's absorbed factors, if it has any. `residuals` are coordinates."""
    regression = AuxiliaryRegression.of(model, residuals, coefficient_count)
    if not isinstance(model, WithAbsorbed):
        return regression
    fields: dict[str, Any] = vars(regression)
    return AbsorbedAuxiliaryRegression(**fields, absorption=model.absorption)


def fit_absorbed_instrumental(
    data: ModelData, singletons: int, terms_of: Design | None = None
) -> AbsorbedInstrumentalModel:
    """`data` have their groupings. The terms are the formula's, unless a design gives others."""
    require_numeric_response(data)
    design = slopes_design(data, terms_of)
    centred = Designs.of(data, design)
    designs = Designs(design, slopes_design(data, centred.instruments), slopes_design(data, centred.joint))
    absorber = Absorber(data, designs.joint)
    effects = absorber.project(partial(columns_of, _target))
    joint, joint_within = solve_within(data, designs.joint, effects, _target)
    stages = solve_stages(designs, joint, level=0.0)
    within = _of_columns(joint_within, designs.positions(design))
    absorption = Absorption.of(absorber, within, stages.second.coefficients, dropped={_SINGLETONS: singletons})
    return AbsorbedInstrumentalModel(
        data,
        design,
        stages.second,
        **fields_of(stages),
        joint_within=joint_within,
        absorption=absorption,
        troubles=absorption.troubles,
    )


def _target(batch: Batch) -> tuple[Array, Array | None]:
    return batch.less_offset(batch.response), batch.weights


def _of_columns(within: Within, columns: Array) -> Within:
    """The part for these columns and the response."""
    effects, chosen = within.effects, np.append(columns, -1)
    part = replace(
        effects,
        values=[each[chosen] for each in effects.values],
        shift=effects.shift[chosen],
        total_squares=effects.total_squares[chosen],
    )
    return Within(part, tuple(np.flatnonzero(np.isin(columns, within.absorbed_columns)).tolist()))
