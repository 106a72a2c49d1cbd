"""Minimise (y - X b)' W (y - X b), by way of a triangle R with R'R = [X y]' W [X y].

R comes from Cholesky of the cross-products where they keep enough digits, and otherwise from QR of the rows.
Cross-products are several times faster, but their rounding error grows as the largest variance inflation,
and that of QR only as its square root. Small data always get QR, where it costs microseconds.
One step of refinement follows where an estimate of the error calls for it.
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
from olsformula.solve.elimination import eliminate, solve_by_elimination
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

_ALIASED_SHARE = 1e-10  # of a column's norm, that its combination with the others may leave


def first_pass(problem: Problem) -> tuple[Callable[[Block], Any], Merge[Any]]:
    """The step and merge of the pass that `solve` starts with, for a caller that has more to do in it."""
    if problem.is_short:
        return block_trapezoid, merge_trapezoids
    if problem.is_small:
        return block_triangle, merge_triangles
    return _cross_products, _add_products


def _cross_products(block: Block) -> tuple[Array, ...]:
    with np.errstate(over="ignore", invalid="ignore"):  # what overflows is solved by QR
        return block.cross()


def _add_products(first: tuple[Array, ...], second: tuple[Array, ...]) -> tuple[Array, ...]:
    with np.errstate(over="ignore", invalid="ignore"):
        return add_each(first, second)


def solve(problem: Problem, reduced: Any = None) -> Solution:
    """`reduced` is the result of `first_pass`, if the caller has made that pass already."""
    if reduced is None:
        reduced = problem.fold(*first_pass(problem))
    if not (problem.is_small or problem.is_short):
        if solution := _from_cross_products(problem, reduced):
            return solution
        reduced = problem.fold(block_triangle, merge_triangles)
    return _from_triangle(problem, reduced)


def _from_triangle(problem: Problem, triangle: Array) -> Solution:
    factor = Factorisation.of(triangle, problem.centring, problem.exact_columns)
    solution = Solution.of(factor, problem.layout, problem.intercept)
    if problem.uncentred_fold and needs_exact_step(problem, solution):
        return with_exact_step(problem, solution)
    return solution


def _from_cross_products(problem: Problem, parts: tuple[Array, ...]) -> Solution | None:
    """None if the cross-products are out of range, or have lost too many digits."""
    layout, rules = problem.layout, policy.current
    if not all(np.isfinite(part).all() for part in parts):
        return None
    cross = layout.assemble(parts)
    squares = cross.diagonal()
    if not _squares_are_in_range(problem, squares):
        return None
    most_inflation = rules.most_inflation(problem.rows, layout.width, has_codes=bool(layout.cells))
    basis = eliminate(problem, cross, most_inflation) if problem.has_large_factor else None
    estimate = None if basis is None else solve_by_elimination(problem, basis)
    if basis is not None and basis.is_from_rows:
        if estimate is None:  # only the triangle tells which columns are aliased, from left to right
            return _from_triangle(problem, basis.dense_triangle())
        return with_exact_step(problem, estimate.solution) if problem.uncentred_fold else estimate.solution
    if estimate is None:
        dense = cross.toarray() if layout.cells else cross
        estimate = _by_cholesky(problem, dense, most_inflation)
    if estimate is None:
        return None
    solution = estimate.solution
    if problem.uncentred_fold and has_swamping_residuals(problem, solution):
        solution = with_exact_step(problem, solution)
    elif problem.uncentred_fold and needs_plain_step(problem, estimate, squares[-1]):
        solution = with_plain_step(problem, estimate)
    return replace(solution, from_cross_products=True)


def _squares_are_in_range(problem: Problem, squares: Array) -> bool:
    """Whether no sum of squares is near the ends of a float. One pass tells true zeros from tiny values."""
    is_zero = squares == 0
    if not is_squarable(np.sqrt(np.abs(squares[~is_zero]))).all():
        return False
    if not is_zero.any():
        return True
    # A random combination of the columns whose squares are zero has a value wherever any of them has.
    mix = np.where(is_zero, np.random.default_rng(0).uniform(1, 2, len(squares)), 0.0)
    return not problem.fold(partial(_has_values, mix), operator.or_)


def _has_values(mix: Array, block: Block) -> bool:
    values = block.times(mix[:-1]) + mix[-1] * block.response
    return bool((values if block.weights is None else values[block.weights > 0]).any())


def _by_cholesky(problem: Problem, cross: Array, most_inflation: float) -> Estimate | None:
    factor = Factorisation.of(skipping_cholesky(cross), problem.centring, problem.exact_columns)
    if not factor.largest_inflation() < most_inflation or not _aliases_are_exact(problem, factor):
        return None
    solution = Solution.of(factor, problem.layout, problem.intercept)
    return Estimate(solution, factor.inflations, partial(_inverse_times, factor))


def _inverse_times(factor: Factorisation, gradient: Array) -> Array:
    """(Z'WZ)^-1 g."""
    return np.asarray(factor.centred_inverse @ (gradient @ factor.centred_inverse))


def _aliases_are_exact(problem: Problem, factor: Factorisation) -> bool:
    """Whether the columns that Cholesky skipped are truly dependent on the others.

    Cross-products cannot tell dependent from nearly dependent. So one pass computes Z n, for a random
    combination n of the null vectors, and checks that it is only rounding error.
    """
    if factor.rank == factor.width:
        return True
    norms = factor.centred_norms[factor.aliased]
    if not norms.any():
        return True
    allowed = np.minimum(
        _ALIASED_SHARE * norms, ordinary_floors(factor.centred_norms, problem.centring)[factor.aliased]
    )
    mix = np.random.default_rng(0).uniform(1, 2, len(norms)) / np.where(allowed > 0, allowed, np.inf)
    squares = problem.fold(partial(_weighted_squares, factor.null_space(centred=True) @ mix), operator.add)
    return bool(squares < len(norms))


def _weighted_squares(coefficients: Array, block: Block) -> float:
    values = block.times(coefficients)
    return float(values @ (values if block.weights is None else values * block.weights))
