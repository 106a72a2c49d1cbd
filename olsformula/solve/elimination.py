"""Solve by block elimination of a large factor's dummies, whose block D of the cross-products is diagonal.

With B the factor's cross-products with the other columns and A those among them, only the small matrix
A - B' D^-1 B = U'U needs factoring. The inverse of the whole is then K K', where

    K = [ D^-1/2   -D^-1 B U^-1 ]
        [   0           U^-1    ]

so every level's variance costs no more than its coefficient.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import scipy

from olsformula.arrays import Array
from olsformula.solve.factorisation import Factorisation
from olsformula.solve.problem import Centring, Problem
from olsformula.solve.rank import CLEAR_INFLATION
from olsformula.solve.refine import Estimate
from olsformula.solve.solution import Solution
from olsformula.solve.triangle import column_norms, inverted, skipping_cholesky


def solve_by_elimination(problem: Problem, cross: Any, most_inflation: float) -> Estimate | None:
    """None if a column may be aliased, or too many digits are lost. `cross` is the sparse [Z y]' W [Z y]."""
    size = problem.layout.width + 1
    levels = np.array(problem.layout.diagonal)
    others = np.delete(np.arange(size), levels)  # the last is the response
    squares = cross.diagonal()
    if not squares[:-1].all():
        return None

    mixed = cross[levels][:, others].toarray()  # B
    level_means = mixed / squares[levels, np.newaxis]  # D^-1 B
    factor = skipping_cholesky(cross[others][:, others].toarray() - mixed.T @ level_means)  # U
    if not factor.diagonal()[:-1].all():
        return None

    # K is held as its sparse left columns, `diagonal`, and its dense right ones, `tall`.
    tall = np.zeros((size, len(others) - 1))
    tall[others[:-1]] = inverted(factor[:-1, :-1])
    tall[levels] = -level_means[:, :-1] @ tall[others[:-1]]
    positions = (levels, np.arange(len(levels)))
    diagonal = scipy.sparse.csr_array((squares[levels] ** -0.5, positions), shape=(size, len(levels)))

    # With X = Z (I + N), the uncentred columns have (I - N) K in place of K.
    shifts = problem.centring.sparse(size)
    inflations = (_row_squares(tall, diagonal) * squares)[:-1]
    variances = _row_squares(tall - shifts @ tall, diagonal - shifts @ diagonal)[:-1]
    raw_squares = squares + (shifts.multiply(cross @ shifts + 2 * cross)).sum(axis=0)
    if not inflations.max() < most_inflation or not (variances * raw_squares[:-1]).max() < CLEAR_INFLATION:
        return None

    centred = tall @ factor[:-1, -1] + shifts[:, [-1]].toarray()[:, 0]
    centred[levels] += level_means[:, -1]
    raw = centred - shifts @ centred
    rss = factor[-1, -1] ** 2
    total = squares[-1] - cross[0, size - 1] ** 2 / squares[0] if problem.intercept else raw_squares[-1]
    solution = Solution(
        kept=np.arange(size - 1),
        coefficients=raw[:-1],
        centred_coefficients=centred[:-1],
        unit_errors=np.sqrt(variances),
        residual_norm=float(factor[-1, -1]),
        explained_norm=max(float(total - rss), 0.0) ** 0.5,
        fitted_norm=max(float(raw_squares[-1] - rss), 0.0) ** 0.5,
        layout=problem.layout,
        factorisation=partial(_factor_in_full, cross, problem.centring, problem.exact_columns),
    )
    return Estimate(solution, inflations, partial(_solved, tall[:-1], diagonal[:-1]))


def _solved(tall: Array, diagonal: Any, gradient: Array) -> Array:
    """K K' g."""
    return np.asarray(tall @ (gradient @ tall) + diagonal @ (diagonal.T @ gradient))


def _row_squares(tall: Array, diagonal: Any) -> Array:
    return np.asarray(column_norms(tall.T) ** 2 + diagonal.multiply(diagonal).sum(axis=1))


def _factor_in_full(cross: Any, centring: Centring, exact_columns: Sequence[int]) -> Factorisation:
    return Factorisation.of(skipping_cholesky(cross.toarray()), centring, exact_columns)
