"""The regressions behind the diagnostic tests, as the robust covariances see them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from olsformula.arrays import Array, ratio
from olsformula.design.design import Batch
from olsformula.models.capabilities import WithScores
from olsformula.models.instrumental.model import InstrumentalModel
from olsformula.solve.block import Block
from olsformula.solve.triangle import norm


@dataclass(frozen=True)
class AuxiliaryRegression(WithScores):
    """A regression within the span of [J y]. Its basis is J's, so a covariance is that of the coordinates."""

    parent: InstrumentalModel
    combination: Array  # of the centred [J y], which gives the residuals
    coefficient_count: int

    function_name = "ivreg"

    @staticmethod
    def of(parent: InstrumentalModel, residuals: Array, coefficient_count: int) -> AuxiliaryRegression:
        """The regression with these residuals, which are given as coordinates (see `stages`)."""
        stages, joint = parent.stages, parent.stages.joint
        response = np.append(joint.factor.centred[:, -1], joint.residual_norm)
        response_share = ratio(residuals[-1], response[-1]) if residuals[-1] else 0.0
        combination = np.append(stages.joint_coefficients(residuals - response_share * response), response_share)
        solution = replace(joint, residual_norm=norm(residuals))
        return AuxiliaryRegression(parent.data, stages.designs.joint, solution, parent, combination, coefficient_count)

    @property
    def df_residual(self) -> int:
        return self.parent.df_residual + self.parent.rank - self.coefficient_count

    def without_rows(self) -> Self:
        return replace(self, data=self.data.without_rows(), parent=self.parent.without_rows())

    def residuals(self, batch: Batch, kind: str) -> Array:
        block = self.parent.joint_block(batch)
        residuals = block.times(self.combination[:-1]) + self.combination[-1] * block.response
        if kind == "pearson" and batch.weights is not None:
            residuals *= np.sqrt(batch.weights)
        return np.asarray(residuals)

    def scored_block(self, batch: Batch) -> Block:
        return self.parent.joint_block(batch)
