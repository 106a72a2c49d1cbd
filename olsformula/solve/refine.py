"""One step of iterative refinement, where an estimate of the rounding error calls for it.

The step is  b += (X'WX)^-1 X'W (y - X b).  It gains nothing after QR unless both the residuals and their
products with X are computed in twice the precision, as pairs of floats (high, low).
"""

import math
import operator
from dataclasses import replace
from functools import partial

import numpy as np

from olsformula.arrays import Array, add_each
from olsformula.solve import policy
from olsformula.solve.block import Block
from olsformula.solve.problem import Fold, Problem
from olsformula.solve.solution import Solution
from olsformula.solve.triangle import column_norms

EPSILON = float(np.finfo(float).eps) / 2
_SPLITTER = 2.0**27 + 1


def needs_exact_step(problem: Problem, solution: Solution) -> bool:
    """Small data are cheap to refine, so they are held to 12 digits. Large data are held to 8."""
    factor = solution.factor
    estimates = list(map(abs, factor.among_kept(solution.coefficients).tolist()))
    errors, residual = list(map(math.sqrt, solution.variances.tolist())), math.sqrt(solution.rss)
    if problem.is_small:
        norms = factor.norms
        tolerance, condition = policy.current.small_tolerance, max(map(operator.mul, errors, norms), default=0.0)
    else:
        norms = factor.among_kept(column_norms(factor.centred)[:-1]).tolist()
        tolerance, condition = policy.current.large_tolerance, math.sqrt(factor.largest_inflation())
    cancelled = sum(map(operator.mul, estimates, norms)) + residual
    noise = EPSILON * (cancelled + residual * condition)
    least_ratio = min(map(operator.truediv, estimates, errors), default=math.inf)
    if not problem.is_small:  # an estimate near zero is judged against its standard error
        least_ratio = max(least_ratio, residual / math.sqrt(problem.rows or 1))
    return EPSILON * cancelled > tolerance * residual or noise > tolerance * least_ratio


def with_exact_step(uncentred_fold: Fold, solution: Solution) -> Solution:
    high, low, squares = uncentred_fold(partial(_exact_gradient, solution.coefficients), _add_pairs)
    factor = solution.factor
    step = (high + low)[factor.kept] @ factor.inverse
    if not np.isfinite(step).all():  # the splitting overflowed
        return solution
    coefficients = solution.coefficients + factor.spread(factor.inverse @ step)
    return replace(solution, coefficients=coefficients, rss=max(float(squares - step @ step), 0.0))


def with_plain_step(problem: Problem, solution: Solution) -> Solution:
    """Restores what cross-products lose: digits of the coefficients, and the residual sum of a close fit."""
    level = np.zeros(problem.layout.width)
    for base, column, shift in problem.centring.entries:
        level[base] += shift * (column == len(level))
    gradient, squares = problem.fold(partial(_plain_gradient, solution.centred_coefficients - level), add_each)
    factor = solution.factor
    step = gradient @ factor.whitener
    return replace(
        solution,
        coefficients=solution.coefficients + factor.spread(factor.inverse @ step),
        centred_coefficients=solution.centred_coefficients + factor.whitener @ step,
        rss=max(float(squares - step @ step), 0.0),
    )


def _plain_gradient(coefficients: Array, block: Block) -> tuple[Array, float]:
    residuals = block.response - block.times(coefficients)
    weighted = residuals if block.weights is None else residuals * block.weights
    return block.transposed_times(weighted), float(weighted @ residuals)


def _exact_gradient(coefficients: Array, block: Block) -> tuple[Array, Array, float]:
    total = np.zeros(len(coefficients)), np.zeros(len(coefficients)), 0.0
    with np.errstate(all="ignore"):
        for piece in block.in_pieces():
            columns = piece.dense()
            high, low = _exact_sum(*_exact_product(columns, np.append(-coefficients, 1.0)[:, np.newaxis]), axis=0)
            residuals, low = _two_sum(high, low)
            high = residuals
            if piece.weights is not None:
                high, error = _exact_product(residuals, piece.weights)
                low = low * piece.weights + error
            sums, errors = _exact_sum(*_exact_product(columns[:-1], high), axis=1)
            total = _add_pairs(total, (sums, errors + columns[:-1] @ low, float(high @ residuals)))
    return total


def _add_pairs(first: tuple[Array, Array, float], second: tuple[Array, Array, float]) -> tuple[Array, Array, float]:
    high, low = _two_sum(first[0], second[0])
    return high, low + first[1] + second[1], first[2] + second[2]


def _two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def _halves(a: Array) -> tuple[Array, Array]:
    scaled = _SPLITTER * a
    high = scaled - (scaled - a)
    return high, a - high


def _exact_product(a: Array, b: Array) -> tuple[Array, Array]:
    """Dekker's product: halves of 26 bits multiply without rounding."""
    (a_high, a_low), (b_high, b_low) = _halves(a), _halves(b)
    product = a * b
    return product, ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low


def _exact_sum(values: Array, errors: Array, axis: int) -> tuple[Array, Array]:
    """Values rounded to one coarse grid add up without rounding, and what is left of them is tiny."""
    grid = np.ldexp(4.0, np.frexp(np.abs(values).sum(axis=axis, keepdims=True))[1])
    coarse = (values + grid) - grid
    return coarse.sum(axis=axis), (values - coarse + errors).sum(axis=axis)
