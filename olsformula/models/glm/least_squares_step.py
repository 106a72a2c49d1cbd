"""The weighted least-squares step of the iteration. The search reaches the solver only through this class.

A model that solves the step in another way, such as by absorbing factors, gives `Search` a subclass.
"""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np

from olsformula.arrays import Array
from olsformula.design.data import ModelData
from olsformula.design.design import Batch, Design
from olsformula.models.folds import block_fold, fold_batches, problem_of
from olsformula.models.glm.iterate import Iterate
from olsformula.solve.block import Block
from olsformula.solve.least_squares import first_pass, solve
from olsformula.solve.solution import Solution


class LeastSquaresStep:
    """Regresses a point's working response on the design, with its working weights."""

    def __init__(self, data: ModelData, design: Design, origin: Iterate) -> None:
        self.data, self.design = data, design
        problem = problem_of(data, design, block_fold(data, design, origin.working_block))
        # As in R, a glm keeps columns that least squares would alias: weights near zero would make them come and go.
        self._problem = problem._replace(exact_columns=range(design.width))
        self._reduce_block, self._merge_reductions = first_pass(self._problem)

    def deviance_and_reduction(self, point: Iterate) -> tuple[float, Any]:
        """In one pass: the deviance and, if that is finite, the rows reduced to what `solve` needs of them."""
        return fold_batches(self.data, self.design, partial(self._of_batch, point), self._merged)

    def solve(self, point: Iterate, reduction: Any = None) -> Solution:
        """The step from the point. Its reduction, if given, saves a pass."""
        return solve(self._problem._replace(fold=block_fold(self.data, self.design, point.working_block)), reduction)

    def step(self, point: Iterate, reduction: Any = None) -> tuple[Solution, Iterate]:
        """The solution from the point, and the point at which it arrives."""
        solution = self.solve(point, reduction)
        return solution, point.at(solution.centred_coefficients)

    def nearest_to_ones(self, origin: Iterate) -> Iterate:
        """The point whose predictor, less the offset, is as nearly 1 in every row as the model allows."""
        fold = block_fold(self.data, self.design, _with_response_of_ones)
        return origin.at(solve(problem_of(self.data, self.design, fold)).centred_coefficients)

    def with_coefficients(self, solution: Solution, centred: Array) -> Solution:
        """A solution with the same weights and covariance, but these centred coefficients."""
        return solution.moved_to(centred, self.design.intercept)

    def _of_batch(self, point: Iterate, batch: Batch) -> tuple[float, Any]:
        with np.errstate(all="ignore"):
            state = point.state(batch)
            deviance = point.deviance(*state)
            if not math.isfinite(deviance):
                return deviance, None
            return deviance, self._reduce_block(point.working_block_at(batch, *state).weigh_in_place())

    def _merged(self, first: tuple[float, Any], second: tuple[float, Any]) -> tuple[float, Any]:
        (first_deviance, first_reduction), (second_deviance, second_reduction) = first, second
        deviance = first_deviance + second_deviance
        if not math.isfinite(deviance):
            return deviance, None
        return deviance, self._merge_reductions(first_reduction, second_reduction)


def _with_response_of_ones(batch: Batch) -> Block:
    return batch.block.overwrite_response(np.ones(batch.size), batch.weights)
