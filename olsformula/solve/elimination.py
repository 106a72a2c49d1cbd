"""Solve by block elimination of a large factor's dummies, whose block D of the cross-products is diagonal.

With B the factor's cross-products with the other columns and A those among them, only the small matrix
A - B' D^-1 B = U'U needs factoring. Where that loses too many digits, one more pass takes U from QR of the other
columns less their means D^-1 B. An error in a mean is orthogonal to what is left, so U is as good as that of
a QR of the whole design.
"""

import math
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from olsformula.arrays import Array
from olsformula.solve import policy
from olsformula.solve.block import Block
from olsformula.solve.eliminated_basis import EliminatedBasis, narrow_pieces
from olsformula.solve.problem import Problem
from olsformula.solve.rank import independent_rows
from olsformula.solve.refine import Estimate
from olsformula.solve.solution import Solution
from olsformula.solve.triangle import (
    back_substituted,
    column_norms,
    merge_triangles,
    norm,
    skipping_cholesky,
    triangle_of,
)

# Below this uncentred variance inflation, r > 1e-7 |xj| in the terms of rank.py, and no column is aliased.
_UNALIASED_INFLATION = 1e14
# A dummy's share in a combination is rounding below the first, and in doubt below the second.
_UNNEEDED_DUMMY = 1e-12
_NEEDED_DUMMY = 1e-7


def eliminate(problem: Problem, cross: Any, most_inflation: float) -> EliminatedBasis | None:
    """None if a level has no weight. `cross` is the sparse [Z y]' W [Z y]."""
    layout = problem.layout
    levels = np.array(layout.diagonal)
    others = np.delete(np.arange(layout.width + 1), levels)  # the last is the response
    squares = cross.diagonal()
    if not squares[levels].all():
        return None
    mixed = cross[levels][:, others].toarray()  # B
    level_means = mixed / squares[levels, np.newaxis]
    basis = EliminatedBasis(
        layout=layout,
        centring=problem.centring,
        exact_columns=list(problem.exact_columns),
        level_norms=np.sqrt(squares[levels]),
        level_means=level_means,
        triangle=skipping_cholesky(cross[others][:, others].toarray() - mixed.T @ level_means),
        is_from_rows=False,
        is_narrow=policy.current.is_narrow(problem.rows, levels=len(levels), others=len(others) - 1),
    )
    if not _has_pivots(basis) or not basis.inflations.max() < most_inflation:
        # Z times this matrix gives the other columns less their means, and minus the means of the response.
        within = np.zeros((layout.width, len(others)))
        within[others[:-1], :-1] = np.eye(len(others) - 1)
        within[levels] = -level_means
        triangle = problem.fold(partial(_within_triangle, within), merge_triangles)
        basis = replace(basis, triangle=triangle, is_from_rows=True)
    return basis


def solve_by_elimination(problem: Problem, basis: EliminatedBasis) -> Estimate | None:
    """None if the rank is in doubt."""
    if basis.is_from_rows:
        basis = basis.without(_aliased_columns(basis))
    if not _has_pivots(basis):
        return None
    unit_errors = basis.coefficient_rows().norms()
    norms = basis.in_design_order(basis.level_norms, column_norms(basis.columns[:, :-1]))
    if not (unit_errors * np.maximum(norms, basis.centred_norms)).max() < math.sqrt(_UNALIASED_INFLATION):
        return None
    return Estimate(_solution(problem, basis, unit_errors[basis.kept]), basis.inflations, basis.solved)


def _aliased_columns(basis: EliminatedBasis) -> list[int]:
    """From left to right: the columns before the factor are judged without it, and the later ones within its levels.

    The list is also empty where this cannot tell. The caller then finds a pivot lacking, and uses the dense triangle.
    """
    bases = {base for base, _, _ in basis.centring.entries}
    if any(base in basis.layout.diagonal for base in bases):
        return []
    others, before = basis.others, basis.span.start
    leading = triangle_of(basis.centred_columns[:, [*range(before), -1]])
    _, kept_before, _ = independent_rows(leading, basis.sizes.select(others[:before]))
    dummies = _aliased_dummies(basis, kept_before)
    candidates = np.append(kept_before, np.arange(before, len(others)))
    within = triangle_of(basis.without(dummies).triangle[:, [*candidates, -1]])
    _, independent, _ = independent_rows(within, basis.sizes.select(others[candidates]))
    kept = candidates[independent]
    aliased = np.delete(others, kept).tolist()
    is_clear = np.isin(kept_before, kept).all() and bases.isdisjoint(aliased)
    return sorted(aliased + dummies) if is_clear else []


def _aliased_dummies(basis: EliminatedBasis, kept_before: Array) -> list[int]:
    """Each combination of earlier columns that is constant within levels aliases the last dummy that it needs."""
    sizes = basis.sizes.select(basis.others[kept_before])
    within = triangle_of(basis.triangle[:, [*kept_before, -1]])
    rows, varying, _ = independent_rows(within, sizes._replace(floors=np.zeros(len(kept_before))))
    constant = np.delete(np.arange(len(kept_before)), varying)
    if not len(constant) or not len(varying):
        return []
    means = basis.level_means[:, kept_before]
    combinations = back_substituted(rows[:, varying], rows[:, constant])
    needs = means[:, constant] - means[:, varying] @ combinations  # levels by combinations
    needs /= np.abs(needs).max(axis=0)
    dummies = []
    while needs.shape[1]:  # Gaussian elimination, from the last level upwards
        largest = np.abs(needs).max(axis=1)
        needed = np.flatnonzero(largest > _UNNEEDED_DUMMY)
        if not len(needed) or largest[needed[-1]] < _NEEDED_DUMMY:
            return []
        last = needed[-1]
        pivot = np.abs(needs[last]).argmax()
        needs = np.delete(needs - np.outer(needs[:, pivot], needs[last] / needs[last, pivot]), pivot, axis=1)
        dummies.append(int(basis.levels[last]))
    return dummies


def _has_pivots(basis: EliminatedBasis) -> bool:
    pivots = np.abs(basis.triangle.diagonal()[:-1])
    return bool((pivots * math.sqrt(_UNALIASED_INFLATION) > basis.centred_norms[basis.others]).all())


def _within_triangle(within: Array, block: Block) -> Array:
    """The triangle of the other columns and the response, less their means within the levels."""
    triangles = (_piece_triangle(within, piece) for _, piece in narrow_pieces(block, within.shape[1]))
    return reduce(merge_triangles, triangles)


def _piece_triangle(within: Array, piece: Block) -> Array:
    columns = piece.times_matrix(within)
    columns[-1] += piece.response
    if piece.weights is not None:
        columns *= np.sqrt(piece.weights)
    return triangle_of(columns.T)


def _solution(problem: Problem, basis: EliminatedBasis, unit_errors: Array) -> Solution:
    width = problem.layout.width
    shifts = problem.centring.sparse(width + 1)[:-1]
    centred = basis.centred_tall @ basis.triangle[:-1, -1] + shifts[:, [-1]].toarray()[:, 0]
    centred[basis.levels] += basis.level_means[:, -1]
    fitted_norm = explained_norm = norm(basis.columns[:, -1])
    if problem.intercept:
        explained_norm = abs(float(triangle_of(basis.centred_columns[:, [0, -1]])[1, 1]))
    return Solution(
        kept=basis.kept,
        coefficients=centred - shifts[:, :-1] @ centred,
        centred_coefficients=centred,
        unit_errors=unit_errors,
        residual_norm=abs(float(basis.triangle[-1, -1])),
        explained_norm=explained_norm,
        fitted_norm=fitted_norm,
        layout=problem.layout,
        factorisation=basis,
    )
