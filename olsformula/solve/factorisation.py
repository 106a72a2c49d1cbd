"""The QR factorisation of a design, with its rank decided. All that needs no rows is computed from it.

X is the design, Z its centred columns, and W the weights. For the columns that are not aliased,
W^1/2 X = Q R, with Q orthonormal and R upper triangular. Below, Q'v stands for Q' W^1/2 v. Then

    b = R^-1 Q'y        (X'WX)^-1 = R^-1 R^-T

Q is never stored. Centring leaves it as it is, so its rows can be computed from those of Z, without the
cancellation that large means would cause in X R^-1.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from olsformula.arrays import Array
from olsformula.solve.problem import Centring
from olsformula.solve.rank import CLEAR_INFLATION, Sizes, independent_rows, norms_of
from olsformula.solve.triangle import back_substituted, column_norms, inverted, squared, triangle_of


@dataclass(frozen=True)
class Factorisation:
    """Build one with `of`. The symbols are those of the module's docstring."""

    kept: Array  # the positions of the columns that are not aliased
    centred: Array  # Q'[Z y], with y centred too
    raw: Array  # Q'[X y]
    inverse: Array  # R^-1
    unit_errors: Array  # the standard errors if sigma were 1: the roots of the diagonal of (X'WX)^-1
    norms: list[float]  # of the kept columns of X
    residual_norm: float
    measure: Callable[[], Sizes]  # computes `sizes`, which are needed only where rank is in doubt

    @staticmethod
    def of(triangle: Array, centring: Centring, exact_columns: Sequence[int]) -> Factorisation:
        """From a triangular factor, perhaps without its rows of zeros, of the centred columns."""
        raw = centring.undone(triangle)
        norms = norms_of(raw[:, :-1], triangle[:, :-1]).tolist()
        return _ranked(triangle, raw, centring, norms, partial(Sizes.of, raw, triangle, centring, exact_columns))

    def of_columns(self, columns: Array) -> Factorisation:
        """The factorisation of a model with only these columns, in this order."""
        triangle = triangle_of(self.columns_and_response(columns))
        norms = self.sizes.norms[columns].tolist()
        return _ranked(triangle, triangle, Centring(), norms, partial(self.sizes.select, columns))

    @cached_property
    def sizes(self) -> Sizes:
        return self.measure()

    def columns_and_response(self, columns: Array) -> Array:
        """A short matrix with the cross-products of these columns and the response."""
        matrix = np.zeros((self.rank + 1, len(columns) + 1), order="F")
        matrix[:-1, :-1] = self.raw[:, columns]
        matrix[:-1, -1] = self.effects
        matrix[-1, -1] = self.residual_norm
        return matrix

    @property
    def rss(self) -> float:
        return self.residual_norm * self.residual_norm

    @property
    def variances(self) -> Array:
        return squared(self.unit_errors)

    @property
    def rank(self) -> int:
        return len(self.kept)

    @property
    def width(self) -> int:
        return int(self.raw.shape[1]) - 1

    @property
    def effects(self) -> Array:
        """Q'y: the square of each is what its column adds to the fit, after those before it."""
        return self.raw[:, -1]

    def kept_columns(self, rows: Array) -> Array:
        """The square triangle of the kept columns, from `raw` or `centred`."""
        if len(rows) == rows.shape[1] - 1:
            return rows[:, :-1]
        return rows[:, self.kept]

    def among_kept(self, values: Array) -> Array:
        """Those of the kept columns, from one value for each column."""
        return values if len(values) == len(self.kept) else values[self.kept]

    def padded(self, values: Array) -> Array:
        """Values for the kept columns, along the first axis, with zeros for the aliased ones."""
        if len(values) == self.raw.shape[1] - 1:
            return values
        full = np.zeros((self.width, *values.shape[1:]))
        full[self.kept] = values
        return full

    def coefficients(self, *, centred: bool = False) -> Array:
        """b, or the coefficients of Z. Those of aliased columns are zero."""
        rows = self.centred if centred else self.raw
        return self.padded(back_substituted(self.kept_columns(rows), self.effects))

    @cached_property
    def centred_inverse(self) -> Array:
        """K, the inverse of the centred triangle, with rows of zeros for aliased columns. Q = W^1/2 Z K."""
        return self.padded(inverted(self.kept_columns(self.centred)))

    @cached_property
    def aliased(self) -> Array:
        return np.delete(np.arange(self.width), self.kept)

    def null_space(self, *, centred: bool = False) -> Array:
        """One column for each aliased one: the combination of columns that is zero in every fitted row."""
        rows = self.centred if centred else self.raw
        vectors = -self.padded(back_substituted(self.kept_columns(rows), rows[:, self.aliased]))
        vectors[self.aliased, np.arange(len(self.aliased))] = 1.0
        return vectors

    @cached_property
    def centred_norms(self) -> Array:
        return column_norms(self.centred[:, :-1])

    @cached_property
    def inflations(self) -> Array:
        """The variance inflation of each centred column, about zero."""
        return squared(column_norms(self.centred_inverse.T) * self.centred_norms)

    def largest_inflation(self) -> float:
        """About the squared condition number."""
        return float(np.max(self.inflations, initial=1.0))


def _ranked(
    triangle: Array, raw: Array, centring: Centring, norms: list[float], measure: Callable[[], Sizes]
) -> Factorisation:
    """Keep every column if all are clearly independent. Otherwise test them one by one."""
    square = raw[:-1, :-1]
    pivots = square.diagonal().tolist()
    clear = CLEAR_INFLATION**0.5
    if len(pivots) == len(norms) and all(abs(r) * clear > norm for r, norm in zip(pivots, norms)):
        inverse = inverted(square)
        errors = column_norms(inverse.T)
        if all(error * norm < clear for error, norm in zip(errors.tolist(), norms)):
            return Factorisation(
                kept=np.arange(len(norms)),
                centred=triangle[:-1],
                raw=raw[:-1],
                inverse=inverse,
                unit_errors=errors,
                norms=norms,
                residual_norm=abs(raw.item(-1)),
                measure=measure,
            )
    rows, kept, residual_norm = independent_rows(triangle, measure())
    raw = centring.undone(rows)
    inverse = inverted(raw[:, kept])
    return Factorisation(
        kept=kept,
        centred=rows,
        raw=raw,
        inverse=inverse,
        unit_errors=column_norms(inverse.T),
        norms=[norms[column] for column in kept],
        residual_norm=residual_norm,
        measure=measure,
    )
