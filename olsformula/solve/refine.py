"""One step of iterative refinement, where an estimate of the rounding error calls for it.

The step is  b += (X'WX)^-1 X'W (y - X b).  It gains nothing after QR unless both the residuals and their
products with X are computed in twice the precision, as pairs of floats (high, low).

After Cholesky, the factor R has lost digits too. The same pass restores them: with U'U the cross-products of
X R^-1, which are nearly the identity, U R is as accurate as the factor of QR.
"""

import math
import operator
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from olsformula.arrays import Array, add_each
from olsformula.solve import policy
from olsformula.solve.block import Block
from olsformula.solve.eliminated_basis import EliminatedBasis
from olsformula.solve.factorisation import Factorisation
from olsformula.solve.problem import Centring, Problem
from olsformula.solve.solution import Solution
from olsformula.solve.triangle import norm

EPSILON = float(np.finfo(float).eps) / 2
_SPLITTER = 2.0**27 + 1  # Veltkamp's, which splits a float into two halves of 26 bits


class Estimate(NamedTuple):
    """A solution from cross-products, with what it takes to judge and refine it."""

    solution: Solution
    inflations: Array
    solved: Callable[[Array], Array]  # (Z'WZ)^-1 g


def needs_plain_step(problem: Problem, estimate: Estimate, response_squares: float) -> bool:
    """Whether cross-products have cost digits of the coefficients, or of the residual sum of squares.

    Dummies inflate each other by about their count, which costs QR as many digits, so they are allowed more.
    """
    rules, largest = policy.current, np.max(estimate.inflations, initial=1.0)
    dense = estimate.inflations[problem.layout.dense_columns[int(problem.intercept) :]]
    if largest > rules.cholesky_inflation or np.max(dense, initial=1.0) > rules.unrefined_inflation:
        return True
    return bool(EPSILON * response_squares * largest**0.5 > rules.rss_tolerance * estimate.solution.rss)


def has_swamping_residuals(problem: Problem, solution: Solution) -> bool:
    """Whether the rounding error of some huge responses shows in what the ordinary ones determine."""
    size = math.hypot(solution.residual_norm, solution.explained_norm)
    return EPSILON * size > policy.current.large_tolerance * problem.typical_response


def needs_exact_step(problem: Problem, solution: Solution) -> bool:
    """Whether rounding may show in the residuals, or in the coefficient with the least |b| / error.

    The residuals are off by about eps * c, where c = sum |b_j| |x_j| + |r| is the size of what cancels in them.
    A coefficient is off by its unit error times eps * (c + |r| * condition). Small data are cheap to refine,
    so they are held to 12 digits. Large data are held to 8.
    """
    factor = solution.factor
    estimates = [abs(value) for value in factor.among_kept(solution.coefficients).tolist()]
    errors, residual = solution.unit_errors.tolist(), solution.residual_norm
    is_small = problem.is_small
    if is_small:
        norms = factor.norms
        tolerance = policy.current.small_tolerance
        condition = max(map(operator.mul, errors, norms), default=0.0)
    elif has_swamping_residuals(problem, solution):
        return True
    else:
        norms = factor.among_kept(factor.centred_norms).tolist()
        tolerance = policy.current.large_tolerance
        condition = math.sqrt(factor.largest_inflation())
    cancelled = sum(map(operator.mul, estimates, norms)) + residual
    noise = EPSILON * (cancelled + residual * condition)
    least_ratio = min(map(operator.truediv, estimates, errors), default=math.inf)
    if not is_small:  # an estimate near zero is judged against its standard error
        least_ratio = max(least_ratio, residual / math.sqrt(problem.rows or 1))
    return EPSILON * cancelled > tolerance * residual or noise > tolerance * least_ratio


def with_exact_step(problem: Problem, solution: Solution) -> Solution:
    """The step in twice the precision, from the uncentred data, which hold no rounding error of ours."""
    assert problem.uncentred_fold
    if isinstance(solution.factorisation, EliminatedBasis):
        return _with_eliminated_step(problem, solution, solution.factorisation)
    gradient = _exact_coded_gradient if problem.has_large_factor else _exact_gradient
    high, low, residual_norm = problem.uncentred_fold(partial(gradient, solution.coefficients), _add_pairs)
    factor = solution.factor
    with np.errstate(all="ignore"):
        step = (high + low)[factor.kept] @ factor.inverse
        centred = _exactly_centred(solution.coefficients, problem.centring) + factor.centred_inverse @ step
    if not np.isfinite(centred).all():  # the splitting overflowed
        return solution
    return replace(
        solution,
        coefficients=solution.coefficients + factor.padded(factor.inverse @ step),
        centred_coefficients=centred,
        residual_norm=_norm_after_step(residual_norm, norm(step)),
    )


def _with_eliminated_step(problem: Problem, solution: Solution, basis: EliminatedBasis) -> Solution:
    """`with_exact_step`, in which the dummies are never built."""
    assert problem.uncentred_fold
    high, low, residual_norm = problem.uncentred_fold(partial(_exact_coded_gradient, solution.coefficients), _add_pairs)
    with np.errstate(all="ignore"):
        step = basis.of_matrix((high + low)[np.newaxis])[0]
        of_levels, narrow = np.split(step, [basis.level_count])
        direct = basis.in_design_order(of_levels / basis.level_norms, np.zeros(len(narrow)))
        centred = _exactly_centred(solution.coefficients, problem.centring) + (direct + basis.centred_tall @ narrow)
    if not np.isfinite(centred).all():  # the splitting overflowed
        return solution
    return replace(
        solution,
        coefficients=solution.coefficients + (direct + basis.tall @ narrow),
        centred_coefficients=centred,
        residual_norm=_norm_after_step(residual_norm, norm(step)),
    )


def _norm_after_step(residual_norm: float, gain: float) -> float:
    """sqrt(|r|^2 - gain^2), without the squares, which may be beyond a float."""
    return math.sqrt(max(residual_norm - gain, 0.0)) * math.sqrt(residual_norm + gain)


def _exactly_centred(coefficients: Array, centring: Centring) -> Array:
    """(I + N) b, rounded only once."""
    high, low = coefficients.copy(), np.zeros(len(coefficients))
    for base, column, shift in centring.entries:
        if column < len(coefficients):
            product, product_error = _exact_product(coefficients[column], np.asarray(shift))
            high[base], sum_error = _two_sum(high[base], product)
            low[base] += product_error + sum_error
    return np.asarray(high + low)


def with_plain_step(problem: Problem, estimate: Estimate) -> Solution:
    """Restores what cross-products lose: digits of the coefficients, and the residual sum of a close fit."""
    solution, width = estimate.solution, problem.layout.width
    shifts = problem.centring.sparse(width + 1)
    response_centre = shifts[:-1, [-1]].toarray()[:, 0]
    is_refactored = not problem.layout.cells and width > 0 and len(solution.kept) == width
    inverse = solution.factor.centred_inverse if is_refactored else None
    gradient, squares, products = problem.fold(
        partial(_plain_gradient, solution.centred_coefficients - response_centre, inverse), add_each
    )
    step = estimate.solved(gradient)
    is_kept = np.isin(np.arange(width), solution.kept)
    refined = replace(
        solution,
        coefficients=solution.coefficients + np.where(is_kept, step - shifts[:-1, :-1] @ step, 0.0),
        centred_coefficients=solution.centred_coefficients + step,
        residual_norm=math.sqrt(max(squares - step @ gradient, 0.0)),
    )
    return _refactored(problem, refined, products, response_centre) if is_refactored else refined


def _refactored(problem: Problem, solution: Solution, products: Array, response_centre: Array) -> Solution:
    """The solution with U R as its factor, where `products` is U'U."""
    size = len(products) + 1
    triangle = np.zeros((size, size))
    triangle[:-1, :-1] = np.linalg.cholesky(products).T @ solution.factor.centred[:, :-1]
    triangle[:-1, -1] = triangle[:-1, :-1] @ (solution.centred_coefficients - response_centre)
    triangle[-1, -1] = solution.residual_norm
    factor = Factorisation.of(triangle, problem.centring, problem.exact_columns)
    return replace(solution, factorisation=factor, unit_errors=factor.unit_errors)


def _plain_gradient(coefficients: Array, inverse: Array | None, block: Block) -> tuple[Array, float, Array | float]:
    """Z'Wr, r'Wr, and the weighted cross-products of Z K if the inverse factor K is given."""
    residuals = block.response - block.times(coefficients)
    weighted = residuals if block.weights is None else residuals * block.weights
    # NumPy adds in pairs, which keeps a digit more than the running totals of BLAS.
    gradient = block.transposed_times(weighted) if block.coded_columns else (block.numbers[:-1] * weighted).sum(axis=1)
    squares = float((weighted * residuals).sum())
    if inverse is None:
        return gradient, squares, 0.0
    basis = block.times_matrix(inverse)
    if block.weights is not None:
        basis *= np.sqrt(block.weights)
    return gradient, squares, basis @ basis.T


def _exact_gradient(coefficients: Array, block: Block) -> tuple[Array, Array, float]:
    """X'Wr as a pair (high, low), and the weighted norm of r = y - X b."""
    total = np.zeros(len(coefficients)), np.zeros(len(coefficients)), 0.0
    with np.errstate(all="ignore"):
        for piece in block.in_pieces():
            columns = piece.dense()
            high, low, size = _exact_residuals(columns, np.append(-coefficients, 1.0)[:, np.newaxis], piece.weights)
            sums, errors = _exact_sum(*_exact_product(columns[:-1], high), axis=1)
            total = _add_pairs(total, (sums, errors + columns[:-1] @ low, size))
    return total


def _exact_residuals(columns: Array, multipliers: Array, weights: Array | None) -> tuple[Array, Array, float]:
    """W r as a pair (high, low), and the weighted norm of r, which is the sum of the columns' multiples."""
    products, errors = _exact_product(columns, multipliers)
    residuals, low = _two_sum(*_exact_sum(products, errors, axis=0))
    if weights is None:
        return residuals, low, norm(residuals)
    high, error = _exact_product(residuals, weights)
    return high, low * weights + error, norm(residuals * np.sqrt(weights))


def _exact_coded_gradient(coefficients: Array, block: Block) -> tuple[Array, Array, float]:
    """`_exact_gradient`, with one look-up and one sum by cell for each coded column."""
    layout, rows = block.layout, len(block.response)
    stored = -layout.stored(coefficients)
    stored[layout.dense - 1] = 1.0  # the response
    coded = block.coded_columns
    columns = np.vstack([block.numbers, *(np.ones(rows) if values is None else values for _, values in coded)])
    of_dense = np.broadcast_to(stored[: layout.dense, np.newaxis], block.numbers.shape)
    multipliers = np.vstack([of_dense, *(stored[start:].take(each.codes) for start, each in zip(layout.starts, coded))])
    with np.errstate(all="ignore"):
        high, low, size = _exact_residuals(columns, multipliers, block.weights)
        products, errors = _exact_product(columns, high)
        coarse = _on_grid(products, axis=1)
        fine = products - coarse + errors + columns * low
        return _column_sums(block, coarse), _column_sums(block, fine), size


def _column_sums(block: Block, terms: Array) -> Array:
    """The sums for the design's columns, from a row of terms for each dense column and each coded one."""
    layout = block.layout
    of_coded = zip(block.coded_columns, terms[layout.dense :], layout.cells)
    by_cell = [np.bincount(column.codes, row, cells) for column, row, cells in of_coded]
    return layout.contracted(np.concatenate([terms[: layout.dense].sum(axis=1), *by_cell]))


def _add_pairs(first: tuple[Array, Array, float], second: tuple[Array, Array, float]) -> tuple[Array, Array, float]:
    high, low = _two_sum(first[0], second[0])
    return high, low + first[1] + second[1], math.hypot(first[2], second[2])


def _two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    """Knuth's sum: a + b as it is rounded, and the error of that rounding."""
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


def _on_grid(values: Array, axis: int) -> Array:
    """The values rounded to the last bit of a power of two that exceeds their sum, so that adding them is exact."""
    grid = np.ldexp(4.0, np.frexp(np.abs(values).sum(axis=axis, keepdims=True))[1])
    return np.asarray((values + grid) - grid)


def _exact_sum(values: Array, errors: Array, axis: int) -> tuple[Array, Array]:
    """Values rounded to one coarse grid add up without rounding, and what is left of them is tiny."""
    coarse = _on_grid(values, axis)
    return coarse.sum(axis=axis), (values - coarse + errors).sum(axis=axis)
