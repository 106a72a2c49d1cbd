"""Solve many small problems of one layout at once, as far as they are clear of any doubt about rank or rounding."""

from functools import partial

import numpy as np

from olsformula.arrays import Array
from olsformula.solve import policy
from olsformula.solve.factorisation import Factorisation
from olsformula.solve.problem import Problem
from olsformula.solve.rank import norms_of
from olsformula.solve.solution import Solution


def solve_stacked(like: Problem, triangles: Array) -> list[Solution | None]:
    """From the square factor of each. None marks a problem that needs `solve`."""
    width = like.layout.width
    raw = triangles + triangles @ like.centring.sparse(width + 1).toarray()
    squares, effects = norms_of(raw, triangles) ** 2, raw[:, :-1, -1:]
    is_clear = (raw.diagonal(axis1=1, axis2=2) ** 2 * policy.current.stacked_inflation > squares).all(axis=1)
    inverses, centred_inverses = (
        np.linalg.inv(np.where(is_clear[:, np.newaxis, np.newaxis], each[:, :-1, :-1], np.eye(width)))
        for each in (raw, triangles)
    )
    variances = np.einsum("gij,gij->gi", inverses, inverses)
    is_clear &= (variances * squares[:, :-1] < policy.current.stacked_inflation).all(axis=1)
    sums = (raw[:, -1, -1] ** 2).tolist(), np.sum(effects[:, int(like.intercept) :, 0] ** 2, axis=1).tolist()
    results, kept = (
        zip((inverses @ effects)[..., 0], (centred_inverses @ effects)[..., 0], variances, *sums),
        np.arange(width),
    )
    return [
        Solution(kept, *result, like.layout, partial(Factorisation.of, triangle, like.centring, like.spared))
        if clear
        else None
        for clear, result, triangle in zip(is_clear.tolist(), results, triangles)
    ]
