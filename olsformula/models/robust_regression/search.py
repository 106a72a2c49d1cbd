"""The search for the coefficients b and the scale s that solve, for the Pearson residuals r = sqrt(w) (y - X b),

    sum of psi(r / s) sqrt(w) x = 0,    s = median |r| / 0.6745.

It starts from least squares. Each step takes s from the residuals, and regresses them on the design with the
weights w psi(u) / u. Since s moves, there is no one deviance that the steps lower, as there is for a `glm`.
So the search has converged when a step moves the fitted values by a negligible share of s.
The bisquare has several fixed points, so steps are accelerated only once they are small.
One outlier can pull the start so far from a small group that all its rows get weight 0 for good. The search then
starts again from Huber's estimate, under which every row keeps some weight.

If more than half of the rows lie on one plane, s may shrink towards 0 without end. A last step fits those rows alone.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from olsformula.arrays import Array
from olsformula.design.data import ModelData
from olsformula.design.design import Batch, Design
from olsformula.design.frame import ModelFrame
from olsformula.models.folds import block_fold, joined, problem_of
from olsformula.models.robust_regression.acceleration import Acceleration
from olsformula.models.robust_regression.psi import Psi, is_within
from olsformula.solve.block import Block
from olsformula.solve.least_squares import solve
from olsformula.solve.solution import Solution

USUAL_ITERATIONS = 500
_NORMAL_QUARTILE = 0.6745  # to the digits that MASS uses
_HALF = np.array([0.5])
_SMALL_STEP = {"huber": 0.02, "bisquare": 0.005}  # as a share of the scale, below which steps are accelerated
_NEGLIGIBLE_STEP = 1e-9  # as a share of the scale, below which the search has converged
_ROUNDING = 2e-15  # of a residual, as a share of a typical response
_NEARLY_EXACT = 1e4  # in units of that rounding
_COLLAPSED_SCALE = 1e-3  # as a share of the first

Discount = Callable[[Array], Array]  # from Pearson residuals to the factors on the rows' weights


class FixedPoint(NamedTuple):
    """Where the search ended."""

    least_squares: Solution
    coefficients: Array  # centred
    scale: float
    iterations: int
    converged: bool
    exact_within: float  # under a scale of 0, the largest residual of a row that is fitted exactly
    undetermined: Array  # the columns that the rows with weight leave free


def fixed_point(data: ModelData, design: Design, psi: Psi, maxit: int) -> FixedPoint:
    least_squares = weighted_step(data, design, np.zeros(design.width), np.ones_like)
    search = partial(_search, data, design, least_squares, maxit=maxit)
    found = search(psi, start=least_squares.centred_coefficients)
    if psi.name == "huber" or not len(found.undetermined):
        return found
    huber = search(Psi.read("huber", None), start=least_squares.centred_coefficients)
    again = search(psi, start=huber.coefficients)
    return again if again.converged and len(again.undetermined) < len(found.undetermined) else found


def _search(
    data: ModelData, design: Design, least_squares: Solution, psi: Psi, *, start: Array, maxit: int
) -> FixedPoint:
    step, coefficients = least_squares, start
    rounding = _ROUNDING * _typical_response(data, design)
    scale = first_scale = _scale(data, design, coefficients)
    root_of_rows = math.sqrt(data.census.weighted)
    is_kept = np.zeros(design.width, dtype=bool)
    is_kept[least_squares.kept] = True

    acceleration = None
    iterations = 0
    converged = scale <= rounding
    while iterations < maxit and not converged:
        iterations += 1
        step = weighted_step(data, design, coefficients, partial(psi.weights, scale=scale))
        change = step.centred_coefficients * is_kept
        movement = step.fitted_norm / root_of_rows  # of a typical fitted value
        if 0 < movement < _SMALL_STEP[psi.name] * scale:
            acceleration = acceleration or Acceleration(_units(least_squares, scale))
            coefficients = acceleration.next_point(coefficients, change)
        else:
            coefficients = coefficients + change
            acceleration = None
        scale = _scale(data, design, coefficients)
        converged = scale <= rounding or movement <= _NEGLIGIBLE_STEP * scale + rounding

    exact_within = _NEARLY_EXACT * rounding
    is_collapsing = not converged and scale < _COLLAPSED_SCALE * first_scale
    if scale <= exact_within or is_collapsing:
        exact = weighted_step(data, design, coefficients, partial(is_within, limit=max(scale, rounding)))
        on_plane = coefficients + exact.centred_coefficients * is_kept
        if _scale(data, design, on_plane) <= rounding:
            coefficients, scale, converged = on_plane, 0.0, True
    undetermined = np.setdiff1d(least_squares.kept, step.kept)
    return FixedPoint(least_squares, coefficients, scale, iterations, converged, exact_within, undetermined)


def _units(least_squares: Solution, scale: float) -> Array:
    """Roughly the coefficients' standard errors, and 1 for an aliased one, which never moves."""
    units = np.ones(len(least_squares.coefficients))
    units[least_squares.kept] = least_squares.unit_errors * scale
    return units


def weighted_step(data: ModelData, design: Design, coefficients: Array, discount: Discount) -> Solution:
    """The regression of the residuals at these coefficients, which gives the change in them."""
    return solve(problem_of(data, design, block_fold(data, design, partial(_working_block, coefficients, discount))))


def _working_block(coefficients: Array, discount: Discount, batch: Batch) -> Block:
    residuals = _residuals(coefficients, batch)
    if batch.weights is None:
        weights = discount(residuals)
    else:
        weights = batch.weights * discount(residuals * np.sqrt(batch.weights))
    # A wild residual of weight 0 must not set the units in which the others are solved.
    return batch.block.overwrite_response(np.where(weights > 0, residuals, 0.0), weights)


def _residuals(coefficients: Array, batch: Batch) -> Array:
    return np.asarray(batch.less_offset(batch.response) - batch.block.times(coefficients))


def _scale(data: ModelData, design: Design, coefficients: Array) -> float:
    sizes_of = partial(_sizes, design, list(data.request.offsets), partial(_residuals, coefficients))
    return float(data.quantiles(sizes_of, _HALF)[0]) / _NORMAL_QUARTILE


def _sizes(design: Design, offsets: list[str], values_of: Callable[[Batch], Array], frame: ModelFrame) -> Array:
    """The absolute values, times the root of their weights, in the rows that have weight."""

    def of_batch(batch: Batch) -> Array:
        sizes = np.abs(values_of(batch))
        return np.asarray(sizes if batch.weights is None else sizes * np.sqrt(batch.weights))

    return joined(design, offsets, of_batch, frame.without_zero_weights())


def _typical_response(data: ModelData, design: Design) -> float:
    """The median size of the responses that are not 0, which no outlier can set."""
    offsets = list(data.request.offsets)

    def sizes_of(frame: ModelFrame) -> Array:
        sizes = _sizes(design, offsets, lambda batch: batch.response, frame)
        return np.asarray(sizes[sizes > 0])

    median = float(data.quantiles(sizes_of, _HALF)[0])
    return 0.0 if math.isnan(median) else median
