"""The least-squares step of a `glm` with absorbed factors. Each has new weights, and so projects the columns anew."""

from __future__ import annotations

import operator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from olsformula.arrays import Array
from olsformula.design.data import ModelData
from olsformula.design.design import Batch, Design
from olsformula.models.absorbed.projection import Absorber, Effects
from olsformula.models.absorbed.within import TargetOf, Within, columns_of, solve_within
from olsformula.models.folds import fold_batches
from olsformula.models.glm.iterate import Iterate
from olsformula.models.glm.least_squares_step import LeastSquaresStep
from olsformula.solve.solution import Solution


class _Solved(NamedTuple):
    point: Iterate
    solution: Solution
    within: Within


class AbsorbingStep(LeastSquaresStep):
    """Regresses a point's working response on the design and the factors."""

    def __init__(self, data: ModelData, design: Design, origin: Iterate) -> None:
        super().__init__(data, design, origin)
        self.absorber = Absorber(data, design)
        self._latest: _Solved | None = None

    def deviance_and_reduction(self, point: Iterate) -> tuple[float, Any]:
        """There is no reduction, since the rows are reduced only once their effects are known."""
        return fold_batches(self.data, self.design, point.deviance_of, operator.add), None

    def solve(self, point: Iterate, reduction: Any = None) -> Solution:
        return self.solve_within(point)[0]

    def step(self, point: Iterate, reduction: Any = None) -> tuple[Solution, Iterate]:
        solution, within = self.solve_within(point)
        return solution, _arrival(point, solution, within)

    def nearest_to_ones(self, origin: Iterate) -> Iterate:
        return _arrival(origin, *self._regress(_ones, start=None))

    def solve_within(self, point: Iterate) -> tuple[Solution, Within]:
        """The step from the point, and the columns' effects under its weights."""
        latest = self._latest
        if latest is None or latest.point is not point:
            start = None if latest is None else latest.within.effects
            latest = self._latest = _Solved(point, *self._regress(point.working_target, start))
        return latest.solution, latest.within

    def _regress(self, target_of: TargetOf, start: Effects | None) -> tuple[Solution, Within]:
        projected = self.absorber.project(partial(columns_of, target_of), start)
        return solve_within(self.data, self.design, projected, target_of)


def _arrival(point: Iterate, solution: Solution, within: Within) -> Iterate:
    coefficients = solution.centred_coefficients
    return point.at(coefficients, within.model_effects(coefficients))


def _ones(batch: Batch) -> tuple[Array, Array | None]:
    return np.ones(batch.size), batch.weights
