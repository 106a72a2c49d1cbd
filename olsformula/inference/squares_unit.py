"""Sums of squares in a unit near the response's size.

The squares of a response near 1e160 or 1e-170 are beyond a float, but their ratios and logarithms are not. So tests
and criteria are computed from relative sums of squares, and only the table's own columns are turned back.
"""

from __future__ import annotations

import math
from typing import NamedTuple, TypeVar

import numpy as np

from olsformula.arrays import Array
from olsformula.models.model import Model

Numbers = TypeVar("Numbers", float, Array)


class SquaresUnit(NamedTuple):
    """`root` is in the response's units. It is a power of two, so that dividing by it rounds nothing."""

    root: float = 1.0

    @staticmethod
    def of(model: Model) -> SquaresUnit:
        return SquaresUnit.near(max(model.solution.fitted_norm, model.solution.residual_norm))

    @staticmethod
    def near(size: float) -> SquaresUnit:
        _, exponent = math.frexp(size)
        return SquaresUnit(math.ldexp(0.5, exponent))

    def squared(self, norms: Numbers) -> Numbers:
        """The relative squares of lengths that are in the response's units."""
        relative = norms / self.root
        return relative * relative

    def restored(self, relative_squares: Array) -> Array:
        """In the response's squared units, and so perhaps infinite or zero."""
        with np.errstate(over="ignore"):
            return relative_squares * self.root * self.root

    @property
    def log(self) -> float:
        """What the logarithm of a sum of squares has over that of the relative one."""
        return 2 * math.log(self.root)


AS_GIVEN = SquaresUnit()
