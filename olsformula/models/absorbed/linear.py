"""Least squares with absorbed factors."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from functools import partial
from typing import Self

from olsformula.arrays import Array, ratio
from olsformula.design.data import ModelData
from olsformula.design.design import Batch, Design
from olsformula.design.request import Request
from olsformula.models.absorbed.data import grouped, prepare_absorbed, slopes_design
from olsformula.models.absorbed.projection import Absorber
from olsformula.models.absorbed.scaling import project_at_any_scale
from olsformula.models.absorbed.within import (
    SINGLETONS,
    Absorption,
    WithAbsorbed,
    columns_of,
    linear_target,
    solve_within,
)
from olsformula.models.capabilities import Refittable
from olsformula.models.linear import LeastSquaresModel, require_numeric_response
from olsformula.solve.block import Block
from olsformula.sources.table import Source


class LinearWithAbsorbed(WithAbsorbed, Refittable):
    """What least squares in one stage and in two share, beside absorbed factors. It comes first among the bases."""

    @abstractmethod
    def _refit_grouped(self, data: ModelData, singletons: int, design: Design) -> Self:
        """As `refit`, for data that have their groupings."""

    def prepared(self, request: Request, source: Source) -> ModelData:
        return prepare_absorbed(request, source)[0]

    def refit(self, data: ModelData, design: Design) -> Self:
        singletons = self.absorption.dropped.get(SINGLETONS, 0)
        if not data.recipe.groupings:
            data, singletons = grouped(data)
        return self._refit_grouped(data, singletons, design)

    @property
    def _total_norm(self) -> float:
        """Of the response less any offset, about its mean."""
        return float(self.absorption.within.effects.total_norms[-1])

    @property
    def r_squared(self) -> float:
        """With what the factors explain."""
        return 1 - ratio(self.deviance_root, self._total_norm) ** 2

    @property
    def adjusted_r_squared(self) -> float:
        return 1 - self.per_degree_of_freedom((1 - self.r_squared) * (self.nobs - 1))

    @property
    def within_r_squared(self) -> float:
        """The share that the terms explain of what the factors leave: the R squared of the next base class."""
        share: float = super().r_squared  # type: ignore[misc]
        return share


@dataclass(frozen=True)
class AbsorbedLinearModel(LinearWithAbsorbed, LeastSquaresModel):
    def _refit_grouped(self, data: ModelData, singletons: int, design: Design) -> AbsorbedLinearModel:
        return fit_absorbed(data, singletons, design)

    def block_and_scores(self, batch: Batch) -> tuple[Block, Array]:
        """The residuals are My - MX b, so the effects are looked up only once."""
        block = self.absorption.within.block(batch, batch.less_offset(batch.response))
        residuals = block.response - block.times(self.solution.coefficients)
        scores = residuals if batch.weights is None else residuals * batch.weights
        return block, scores

    @property
    def _fitted_norm(self) -> float:
        return max(self._total_norm, self.solution.fitted_norm)


def fit_absorbed(data: ModelData, singletons: int, terms_of: Design | None = None) -> AbsorbedLinearModel:
    """`data` have their groupings. The terms are the formula's, unless a design gives others."""
    require_numeric_response(data)
    design = slopes_design(data, terms_of)
    absorber = Absorber(data, design)
    projected = project_at_any_scale(absorber, design, partial(columns_of, linear_target))
    solution, within = solve_within(data, design, projected, linear_target)
    absorption = Absorption.of(absorber, within, solution.coefficients, dropped={SINGLETONS: singletons})
    return AbsorbedLinearModel(data, design, solution, absorption=absorption, troubles=absorption.troubles)
