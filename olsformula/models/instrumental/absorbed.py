"""Two-stage least squares within the levels of absorbed factors.

The factors' dummies are both regressors and instruments. So by the theorem of Frisch, Waugh and Lovell, both stages
may be fitted to the columns less their effects.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from olsformula.arrays import Array
from olsformula.design.data import ModelData
from olsformula.design.design import Batch, Design
from olsformula.models.absorbed.data import slopes_design
from olsformula.models.absorbed.linear import LinearWithAbsorbed
from olsformula.models.absorbed.projection import Absorber, Effects
from olsformula.models.absorbed.scaling import project_at_any_scale
from olsformula.models.absorbed.within import (
    SINGLETONS,
    Absorption,
    WithAbsorbed,
    Within,
    columns_of,
    linear_target,
    solve_within,
)
from olsformula.models.instrumental.auxiliary import AuxiliaryRegression
from olsformula.models.instrumental.columns import Designs
from olsformula.models.instrumental.model import InstrumentalModel, fields_of
from olsformula.models.instrumental.stages import solve_stages
from olsformula.models.linear import require_numeric_response
from olsformula.solve.block import Block


@dataclass(frozen=True)
class AbsorbedInstrumentalModel(LinearWithAbsorbed, InstrumentalModel):
    joint_within: Within | None = None  # the effects of [J y], which a loaded fit does not have

    def _refit_grouped(self, data: ModelData, singletons: int, design: Design) -> AbsorbedInstrumentalModel:
        return fit_absorbed_instrumental(data, singletons, design)

    def joint_block(self, batch: Batch) -> Block:
        rows = self._joint_batch(batch)
        assert self.joint_within is not None
        return self.joint_within.block(rows, rows.less_offset(rows.response))

    def scored_block(self, batch: Batch) -> Block:
        """The rows of PX, with the residuals as the response.

        Both are combinations of [J y]. Their effects are combined first, so that fewer are looked up.
        """
        combinations, effects = self._scored_combinations
        numbers = combinations @ columns_of(linear_target, self._joint_batch(batch))[0]
        effects.subtract_from(numbers, batch)
        return Block(self.design.layout, numbers, [])

    def block_and_scores(self, batch: Batch) -> tuple[Block, Array]:
        block = self.scored_block(batch)
        scores = block.response.copy() if batch.weights is None else block.response * batch.weights
        return block, scores

    def _joint_batch(self, batch: Batch) -> Batch:
        return Batch(self.stages.designs.joint, batch.frame, batch.span, list(self.data.request.offsets))

    @cached_property
    def _scored_combinations(self) -> tuple[Array, Effects]:
        """The matrix that turns [J y] into [PX, y - X b], and the effects of those columns."""
        stages, designs = self.stages, self.stages.designs
        combinations = np.zeros((self.design.width + 1, designs.joint.width + 1))
        combinations[:-1, :-1] = stages.joint_coefficients(stages.projected(stages.regressors[:, :-1])).T
        combinations[-1, designs.positions(self.design)] = -self.solution.coefficients
        combinations[-1, -1] = 1.0
        assert self.joint_within is not None
        effects = self.joint_within.effects
        values = [np.tensordot(combinations, each, axes=1) for each in effects.values]
        return combinations, replace(effects, values=values, shift=combinations @ effects.shift)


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
    projected = project_at_any_scale(absorber, designs.joint, partial(columns_of, linear_target))
    joint, joint_within = solve_within(data, designs.joint, projected, linear_target)
    stages = solve_stages(designs, joint, centre=0.0)
    within = _of_columns(joint_within, designs.positions(design))
    absorption = Absorption.of(absorber, within, stages.second.coefficients, dropped={SINGLETONS: singletons})
    return AbsorbedInstrumentalModel(
        data,
        design,
        stages.second,
        **fields_of(stages),
        joint_within=joint_within,
        absorption=absorption,
        troubles=absorption.troubles,
    )


def _of_columns(within: Within, columns: Array) -> Within:
    """The part for these columns and the response."""
    effects = within.effects
    chosen = np.append(columns, [-1])
    part = replace(
        effects,
        values=[each[chosen] for each in effects.values],
        shift=effects.shift[chosen],
        total_norms=effects.total_norms[chosen],
    )
    absorbed = np.flatnonzero(np.isin(columns, within.absorbed_columns))
    return Within(part, tuple(absorbed.tolist()))
