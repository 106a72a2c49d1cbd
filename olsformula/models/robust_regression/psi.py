"""How much a row counts. For a residual u in units of the scale, and the tuning constant k, the weight psi(u) / u is

Huber's      min(1, k / |u|),
the bisquare (1 - (u / k)^2)^2 up to |u| = k, and 0 beyond.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from olsformula.arrays import Array
from olsformula.errors import ModelError, choose, real_number

# Each gives 95% of the efficiency of least squares when the errors are normal.
USUAL_CONSTANTS = {"huber": 1.345, "bisquare": 4.685}


class Psi(NamedTuple):
    name: str
    k: float

    @staticmethod
    def read(name: object, k: object) -> Psi:
        """R's spelling, as in "psi.huber", will do."""
        chosen = choose("psi", name.removeprefix("psi.") if isinstance(name, str) else name, USUAL_CONSTANTS)
        constant = USUAL_CONSTANTS[chosen] if k is None else real_number("k", k)
        if constant <= 0:
            raise ModelError(f"k must be above 0, not {k!r}. The usual one is {USUAL_CONSTANTS[chosen]}")
        return Psi(chosen, constant)

    def weights(self, residuals: Array, scale: float) -> Array:
        """psi(u) / u."""
        limit = self.k * scale
        if self.name == "huber":
            return np.asarray(limit / np.maximum(np.abs(residuals), limit))
        return np.asarray(np.square(1 - _squared_shares(residuals, limit)))

    def slopes(self, residuals: Array, scale: float) -> Array:
        """psi'(u)."""
        limit = self.k * scale
        if self.name == "huber":
            return is_within(residuals, limit)
        squares = _squared_shares(residuals, limit)
        return np.asarray((1 - squares) * (1 - 5 * squares))


def is_within(residuals: Array, limit: float) -> Array:
    """1 where a residual is no larger than the limit, and 0 elsewhere."""
    return np.where(np.abs(residuals) <= limit, 1.0, 0.0)


def _squared_shares(residuals: Array, limit: float) -> Array:
    """(u / k)^2, but at most 1."""
    return np.asarray(np.square(np.minimum(np.abs(residuals), limit) / limit))
