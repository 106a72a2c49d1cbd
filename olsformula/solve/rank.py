"""Which columns are aliased, going from left to right as R does.

Let r be the norm of column j after projecting out the kept columns, and c that projection's coefficients.
The column is aliased if r is only the rounding error of the combination,

    r < 1e-13 (|xj| + sum |ci| |xi|),

or if it is small both by R's measure and against the column's own variation,

    r < 1e-7 |xj|  and  r < 1e-4 |xj - mean|.

The second test skips the columns that a problem spares, such as powers, which are nearly dependent yet exact.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from olsformula.arrays import Array
from olsformula.solve.triangle import back_substituted, column_norms

ROUNDING = 1e-13
# Below this uncentred variance inflation, r > 1e-6 |xj| and neither test can hold.
CLEAR_INFLATION = 1e12


def norms_of(raw: Array, centred: Array) -> Array:
    """The uncentred norms, but no less than what centring put in: a column of zeros comes back from it as noise."""
    return np.asarray(np.sqrt(np.add.reduce(np.maximum(raw * raw, centred * centred), -2)))


class Sizes(NamedTuple):
    """For each column: its uncentred norm, and the r at or below which it is aliased whatever c is."""

    norms: Array
    floors: Array

    @staticmethod
    def of(raw: Array, centred: Array, spared: Sequence[int]) -> "Sizes":
        norms = norms_of(raw[:, :-1], centred[:, :-1])
        floors = np.minimum(1e-7 * norms, 1e-4 * column_norms(centred[:, :-1]))
        floors[list(spared)] = 0.0
        return Sizes(norms, floors)

    def select(self, columns: Array) -> "Sizes":
        return Sizes(self.norms[columns], self.floors[columns])


def echelon(triangle: Array, sizes: Sizes) -> tuple[Array, Array, float]:
    """Reduce a triangular factor, whose last column is the response, to one row for each kept column.

    Returns those rows, the kept columns, and the residual sum of squares.
    """
    rows = triangle.copy()
    kept: list[int] = []
    for j, (norm, floor) in enumerate(zip(sizes.norms[: rows.shape[1] - 1].tolist(), sizes.floors.tolist())):
        rank = len(kept)
        rest = rows[rank : j + 1, j]
        r = float(rest @ rest) ** 0.5
        if r > floor and r < 1e-2 * norm:
            combination = back_substituted(rows[:rank, kept], rows[:rank, j])
            floor = ROUNDING * (norm + np.abs(combination) @ sizes.norms[kept])
        if r <= floor:
            rest[:] = 0.0
            continue
        if rank < j:
            _reflect(rows[rank : j + 1, j:], r)
        kept.append(j)
    left_over = rows[len(kept) :, -1]
    return rows[: len(kept)], np.array(kept, dtype=np.intp), float(left_over @ left_over)


def _reflect(rows: Array, norm: float) -> None:
    """A Householder reflection, in place, that leaves only the top of the first column."""
    normal = rows[:, 0].copy()
    normal[0] += np.copysign(norm, normal[0])
    rows -= np.outer(normal, normal @ rows / (norm * abs(normal[0])))
    rows[1:, 0] = 0.0
