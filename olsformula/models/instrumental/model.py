"""The model that `ivreg` fits. `stages` has its mathematics."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from olsformula.arrays import Array, ratio
from olsformula.design.absent import AbsentRowsError
from olsformula.design.data import ModelData
from olsformula.design.design import Batch, Design
from olsformula.models.capabilities import Refittable, WithScores
from olsformula.models.instrumental.columns import Designs, with_dense_columns
from olsformula.models.instrumental.stages import Stages, solve_stages
from olsformula.models.linear import linear_problem
from olsformula.solve.block import Block
from olsformula.solve.least_squares import solve

_PERFECT_SHARE = 1e-14  # of the fitted values' norm, below which the residuals are rounding error


@dataclass(frozen=True)
class InstrumentalModel(WithScores, Refittable):
    """The solution is the second stage's. `endogenous` and `excluded` are labels of columns."""

    endogenous: list[str]
    excluded: list[str]
    total_norm: float
    fitted_stages: Stages | None = None  # a loaded fit has none

    function_name = "ivreg"

    @property
    def stages(self) -> Stages:
        if self.fitted_stages is None:
            raise AbsentRowsError
        return self.fitted_stages

    def refit(self, data: ModelData, design: Design) -> InstrumentalModel:
        return fit_instrumental(data, design)

    @property
    def has_additive_errors(self) -> bool:
        """New errors beside the same regressors would no longer be correlated with them."""
        return False

    @property
    def is_perfect(self) -> bool:
        return self.df_residual > 0 and self.solution.residual_norm <= _PERFECT_SHARE * self.solution.fitted_norm

    @property
    def deviance_root(self) -> float:
        return self.solution.residual_norm if self.df_residual else 0.0

    @property
    def dispersion_root(self) -> float:
        return self.sigma

    @property
    def r_squared(self) -> float:
        """One less the residuals' share of the variation. It can be negative."""
        return 1 - ratio(self.solution.residual_norm, self.total_norm) ** 2

    @property
    def adjusted_r_squared(self) -> float:
        return 1 - self.per_degree_of_freedom((1 - self.r_squared) * (self.nobs - self.design.intercept))

    def joint_block(self, batch: Batch) -> Block:
        """The batch's rows of the centred [J y]."""
        block = self.stages.designs.joint.block(batch.frame.values, batch.rows, batch.size)
        return block.overwrite_response(batch.less_offset(batch.response) - self.stages.centre, None)

    def scored_block(self, batch: Batch) -> Block:
        """The rows of PX."""
        stored, first_stages = self._projection
        numbers = batch.block.numbers.copy()
        numbers[stored] = self.joint_block(batch).times_matrix(first_stages)
        return Block(self.design.layout, numbers, batch.block.coded_columns)

    @cached_property
    def _projection(self) -> tuple[Array, Array]:
        """Where a block stores the columns that P changes, and the combinations of J that replace them."""
        stages = self.stages
        columns = stages.changed_by_projection()
        stored = np.searchsorted(self.design.layout.dense_columns, columns)
        return stored, stages.joint_coefficients(stages.projected(stages.regressors[:, columns]))


def fit_instrumental(data: ModelData, design: Design) -> InstrumentalModel:
    designs = Designs.of(data, design)
    problem, centre = linear_problem(data, designs.joint)
    stages = solve_stages(designs, solve(problem), centre)
    design = with_dense_columns(design, stages.changed_by_projection())
    return InstrumentalModel(data, design, replace(stages.second, layout=design.layout), **fields_of(stages))


def fields_of(stages: Stages) -> dict[str, Any]:
    """The fields that an `InstrumentalModel` adds to those of every model."""
    names = stages.designs.regressors.names
    return {
        "endogenous": [names[column] for column in stages.endogenous],
        "excluded": stages.excluded,
        "total_norm": stages.total_norm,
        "fitted_stages": stages,
    }
