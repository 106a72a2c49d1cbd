"""Choose the way to solve: cross-products where they keep enough digits, and QR otherwise.

Cross-products are several times faster, but lose digits in proportion to the largest variance inflation.
QR loses only its square root. Small data always get QR, where it costs microseconds.
"""

import operator
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from olsformula.arrays import Array, Merge, add_each
from olsformula.solve import policy
from olsformula.solve.block import Block
from olsformula.solve.elimination import solve_by_elimination
from olsformula.solve.factorisation import Factorisation
from olsformula.solve.problem import Problem
from olsformula.solve.rank import ordinary_floors
from olsformula.solve.refine import (
    Estimate,
    has_swamping_residuals,
    needs_exact_step,
    needs_plain_step,
    with_exact_step,
    with_plain_step,
)
from olsformula.solve.solution import Solution
from olsformula.solve.triangle import (
    block_trapezoid,
    block_triangle,
    is_squarable,
    merge_trapezoids,
    merge_triangles,
    skipping_cholesky,
)


def first_pass(problem: Problem) -> tuple[Callable[[Block], Any], Merge[Any]]:
    """The step and merge of the pass that `solve` starts with, for a caller that has more to do in it."""
    if problem.is_short:
        return block_trapezoid, merge_trapezoids
    return (block_triangle, merge_triangles) if problem.is_small else (_cross_products, _add_products)


def _cross_products(block: Block) -> tuple[Array, ...]:
    with np.errstate(over="ignore", invalid="ignore"):  # what overflows is solved by QR
        return block.cross()


def _add_products(first: tuple[Array, ...], second: tuple[Array, ...]) -> tuple[Array, ...]:
    with np.errstate(over="ignore", invalid="ignore"):
        return add_each(first, second)


def solve(problem: Problem, reduced: Any = None) -> Solution:
    if reduced is None:
        reduced = problem.fold(*first_pass(problem))
    if not (problem.is_small or problem.is_short):
        if solution := _from_cross_products(problem, reduced):
            return solution
        reduced = problem.fold(block_triangle, merge_triangles)
    factor = Factorisation.of(reduced, problem.centring, problem.exact_columns)
    solution = Solution.of(factor, problem.layout, problem.intercept)
    if problem.uncentred_fold and needs_exact_step(problem, solution):
        return with_exact_step(problem, solution)
    return solution


def _from_cross_products(problem: Problem, parts: tuple[Array, ...]) -> Solution | None:
    layout, rules = problem.layout, policy.current
    if not all(np.isfinite(part).all() for part in parts):
        return None
    cross = layout.assemble(parts)
    squares = cross.diagonal()
    if not _squares_hold(problem, squares):
        return None
    most_inflation = rules.most_inflation(problem.rows, layout.width, has_codes=bool(layout.cells))
    estimate = None
    if len(layout.diagonal) >= rules.eliminated_levels:
        estimate = solve_by_elimination(problem, cross, most_inflation)
    estimate = estimate or _by_cholesky(problem, cross.toarray() if layout.cells else cross, most_inflation)
    if not estimate:
        return None
    solution = estimate.solution
    if problem.uncentred_fold and has_swamping_residuals(problem, solution):
        solution = with_exact_step(problem, solution)
    elif problem.uncentred_fold and needs_plain_step(problem, estimate, squares[-1]):
        solution = with_plain_step(problem, estimate)
    return replace(solution, from_cross_products=True)


def _squares_hold(problem: Problem, squares: Array) -> bool:
    """Whether no sum of squares is near the ends of a float. One pass tells true zeros from tiny values."""
    is_zero = squares == 0
    if not is_squarable(np.sqrt(np.abs(squares[~is_zero]))).all():
        return False
    if not is_zero.any():
        return True
    mix = np.random.default_rng(0).uniform(1, 2, len(squares)) * is_zero
    return not problem.fold(partial(_has_values, mix), operator.or_)


def _has_values(mix: Array, block: Block) -> bool:
    values = block.times(mix[:-1]) + mix[-1] * block.response
    return bool((values if block.weights is None else values[block.weights > 0]).any())


def _by_cholesky(problem: Problem, cross: Array, most_inflation: float) -> Estimate | None:
    factor = Factorisation.of(skipping_cholesky(cross), problem.centring, problem.exact_columns)
    if not factor.largest_inflation() < most_inflation or not _aliases_hold(problem, factor):
        return None
    solution = Solution.of(factor, problem.layout, problem.intercept)
    return Estimate(
        solution, factor.inflations, lambda gradient: factor.centred_inverse @ (gradient @ factor.centred_inverse)
    )


def _aliases_hold(problem: Problem, factor: Factorisation) -> bool:
    """Cross-products cannot tell dependent from nearly dependent. One pass tries a mix of the dependences."""
    if factor.rank == factor.width:
        return True
    norms = factor.centred_norms[factor.aliased]
    if not norms.any():
        return True
    allowed = np.minimum(1e-10 * norms, ordinary_floors(factor.centred_norms, problem.centring)[factor.aliased])
    mix = np.random.default_rng(0).uniform(1, 2, len(norms)) / np.where(allowed, allowed, np.inf)
    squares = problem.fold(partial(_weighted_squares, factor.null_space(centred=True) @ mix), operator.add)
    return bool(squares < len(norms))


def _weighted_squares(coefficients: Array, block: Block) -> float:
    values = block.times(coefficients)
    return float(values @ (values if block.weights is None else values * block.weights))
