"""Solve many small problems of one layout at once, as far as they are clear of any doubt about rank or rounding."""

from functools import partial

import numpy as np

from olsformula.arrays import Array
from olsformula.solve import policy
from olsformula.solve.factorisation import Factorisation
from olsformula.solve.problem import Problem
from olsformula.solve.refine import EPSILON
from olsformula.solve.solution import Solution
from olsformula.solve.triangle import is_squarable


def solve_stacked(like: Problem, triangles: Array) -> list[Solution | None]:
    """Solve problems with the layout and centring of `like`, from the triangle of each. None means: use `solve`."""
    width, rules = like.layout.width, policy.current
    most_condition = rules.stacked_inflation**0.5
    raw = triangles + triangles @ like.centring.sparse(width + 1).toarray()
    # A centre that is far from a group's own values counts as part of their size.
    norms = np.hypot.reduce(np.maximum(np.abs(raw), np.abs(triangles)), axis=1)
    pivots = np.abs(raw.diagonal(axis1=1, axis2=2))
    is_clear = ((pivots * most_condition > norms) & is_squarable(norms)).all(axis=1)
    # The identity stands in for a doubtful triangle, so that the whole stack can be inverted.
    is_invertible = is_clear[:, np.newaxis, np.newaxis]
    raw = np.where(is_invertible, raw, np.eye(width + 1))
    centred = np.where(is_invertible, triangles, np.eye(width + 1))
    inverses, effects = np.linalg.inv(raw[:, :-1, :-1]), raw[:, :-1, -1:]
    coefficients = (inverses @ effects)[..., 0]
    centred_coefficients = (np.linalg.inv(centred[:, :-1, :-1]) @ effects)[..., 0]
    errors = np.linalg.norm(inverses, axis=2)
    is_clear &= (errors * norms[:, :-1] < most_condition).all(axis=1)
    is_clear &= (EPSILON * norms[:, -1:] * errors < rules.stacked_tolerance * np.abs(coefficients)).all(axis=1)
    residual_norms = pivots[:, -1].tolist()
    explained_norms = np.linalg.norm(effects[:, int(like.intercept) :, 0], axis=1).tolist()
    fitted_norms = np.linalg.norm(effects[..., 0], axis=1).tolist()
    kept = np.arange(width)
    solutions: list[Solution | None] = [None] * len(triangles)
    for group in np.flatnonzero(is_clear).tolist():
        solutions[group] = Solution(
            kept=kept,
            coefficients=coefficients[group],
            centred_coefficients=centred_coefficients[group],
            unit_errors=errors[group],
            residual_norm=residual_norms[group],
            explained_norm=explained_norms[group],
            fitted_norm=fitted_norms[group],
            layout=like.layout,
            factorisation=partial(Factorisation.of, triangles[group], like.centring, like.exact_columns),
        )
    return solutions
