"""Choose the way to solve: cross-products where they keep enough digits, and QR otherwise.

Cross-products are several times faster, but lose digits in proportion to the largest variance inflation.
QR loses only its square root. Small data always get QR, where it costs microseconds.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from olsformula.arrays import Array, Merge, add_each
from olsformula.solve import policy
from olsformula.solve.absorbed import solve_absorbed
from olsformula.solve.block import Block
from olsformula.solve.factorisation import Factorisation
from olsformula.solve.problem import Problem
from olsformula.solve.refine import EPSILON, needs_exact_step, with_exact_step, with_plain_step
from olsformula.solve.solution import Solution
from olsformula.solve.triangle import (
    block_trapezoid,
    block_triangle,
    column_norms,
    merge_trapezoids,
    merge_triangles,
    skipping_cholesky,
)


def first_pass(problem: Problem) -> tuple[Callable[[Block], Any], Merge[Any]]:
    """The step and merge of the pass that `solve` starts with, for a caller that has more to do in it."""
    if problem.is_short:
        return block_trapezoid, merge_trapezoids
    return (block_triangle, merge_triangles) if problem.is_small else (Block.cross, add_each)


def solve(problem: Problem, reduced: Any = None) -> Solution:
    if reduced is None:
        reduced = problem.fold(*first_pass(problem))
    if not (problem.is_small or problem.is_short):
        if solution := _from_cross_products(problem, problem.layout.assemble(reduced)):
            return solution
        reduced = problem.fold(block_triangle, merge_triangles)
    factor = Factorisation.of(reduced, problem.centring, problem.spared)
    solution = Solution.of(factor, problem.layout, problem.intercept)
    if problem.uncentred_fold and needs_exact_step(problem, solution):
        return with_exact_step(problem.uncentred_fold, solution)
    return solution


def _from_cross_products(problem: Problem, cross: Any) -> Solution | None:
    layout = problem.layout
    most_inflation = policy.current.most_inflation(problem.rows, layout.width, has_codes=bool(layout.cells))
    squares = cross.diagonal()
    if not ((squares < 1e280) & ((squares > 1e-280) | (squares == 0))).all():
        return None
    found = (
        solve_absorbed(problem, cross, most_inflation)
        if len(layout.diagonal) >= policy.current.absorbed_levels
        else None
    )
    found = found or _by_cholesky(problem, cross.toarray() if layout.cells else cross, most_inflation)
    if not found:
        return None
    solution, inflation = found
    is_rough = (
        inflation > policy.current.cholesky_inflation
        or EPSILON * squares[-1] * inflation**0.5 > policy.current.rss_tolerance * solution.rss
    )
    return with_plain_step(problem, solution) if is_rough and problem.uncentred_fold else solution


def _by_cholesky(problem: Problem, cross: Array, most_inflation: float) -> tuple[Solution, float] | None:
    factor = Factorisation.of(skipping_cholesky(cross), problem.centring, problem.spared)
    inflation = factor.largest_inflation()
    if not inflation < most_inflation or not _aliases_hold(problem, factor):
        return None
    return Solution.of(factor, problem.layout, problem.intercept), inflation


def _aliases_hold(problem: Problem, factor: Factorisation) -> bool:
    """Cross-products cannot tell dependent from nearly dependent. One pass tries a mix of the dependences."""
    if factor.rank == factor.width:
        return True
    norms = column_norms(factor.centred)[factor.aliased]
    if not norms.any():
        return True
    mix = np.random.default_rng(0).uniform(1, 2, len(norms)) / np.where(norms, norms, np.inf)
    squares = problem.fold(partial(_weighted_squares, factor.null_space(centred=True) @ mix), operator.add)
    return bool(squares < 1e-20 * len(norms))


def _weighted_squares(coefficients: Array, block: Block) -> float:
    values = block.times(coefficients)
    return float(values @ (values if block.weights is None else values * block.weights))
