"""The factor of a design with its rank decided. All that needs no rows is computed from it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from olsformula.arrays import Array
from olsformula.solve.problem import Centring
from olsformula.solve.rank import Sizes, echelon
from olsformula.solve.triangle import back_substituted, column_norms, inverted, triangle_of


@dataclass(frozen=True)
class Factorisation:
    """With Q an orthonormal basis of the kept columns, `raw` is Q'[X y] and `centred` is Q'[Z y - shift]."""

    kept: Array
    centred: Array
    raw: Array
    inverse: Array  # of the triangle of kept raw columns
    rss: float
    sizes: Sizes  # of all columns, without the response

    @staticmethod
    def of(triangle: Array, centring: Centring, powers: Array) -> Factorisation:
        """From a square factor of the centred columns."""
        raw = centring.undone(triangle)
        sizes = Sizes.of(column_norms(raw)[:-1], column_norms(triangle)[:-1], powers)
        return _ranked(triangle, raw, centring, sizes)

    def of_columns(self, columns: Array) -> Factorisation:
        """The factorisation of a model with only these columns, in this order."""
        triangle = triangle_of(self.with_response(columns))
        return _ranked(triangle, triangle, Centring(), self.sizes.select(columns))

    def with_response(self, columns: Array) -> Array:
        """A short matrix with the cross-products of these columns and the response."""
        matrix = np.zeros((self.rank + 1, len(columns) + 1), order="F")
        matrix[:-1, :-1] = self.raw[:, columns]
        matrix[:-1, -1] = self.effects
        matrix[-1, -1] = self.rss**0.5
        return matrix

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

    def of_kept(self, rows: Array) -> Array:
        return rows[:, :-1] if self.rank == self.width else rows[:, self.kept]

    def spread(self, values: Array) -> Array:
        """Values for the kept columns, along the first axis, with zeros for the aliased ones."""
        if self.rank == self.width:
            return values
        full = np.zeros((self.width, *values.shape[1:]))
        full[self.kept] = values
        return full

    def coefficients(self, centred: bool = False) -> Array:
        return self.spread(back_substituted(self.of_kept(self.centred if centred else self.raw), self.effects))

    @cached_property
    def whitener(self) -> Array:
        """K with Q = Z K, so that Z K K' Z' is the hat matrix."""
        return self.spread(inverted(self.of_kept(self.centred)))

    @cached_property
    def aliased(self) -> Array:
        return np.delete(np.arange(self.width), self.kept)

    def null_space(self, centred: bool = False) -> Array:
        """One column for each aliased one: the combination of columns that is zero in every fitted row."""
        rows = self.centred if centred else self.raw
        vectors = -self.spread(back_substituted(self.of_kept(rows), rows[:, self.aliased]))
        vectors[self.aliased, np.arange(len(self.aliased))] = 1.0
        return vectors

    def largest_inflation(self) -> float:
        """The largest variance inflation among the centred columns: about the squared condition number."""
        norms = column_norms(self.centred[:, :-1])
        return float(np.max((column_norms(self.whitener.T) * norms) ** 2, initial=1.0))


def _ranked(triangle: Array, raw: Array, centring: Centring, sizes: Sizes) -> Factorisation:
    inverse = inverted(raw[:-1, :-1])
    if sizes.all_pass(raw[:-1, :-1], inverse):
        return Factorisation(np.arange(len(inverse)), triangle[:-1], raw[:-1], inverse, float(raw[-1, -1]) ** 2, sizes)
    rows, kept, rss = echelon(triangle, sizes)
    raw = centring.undone(rows)
    return Factorisation(kept, rows, raw, inverted(raw[:, kept]), rss, sizes)
