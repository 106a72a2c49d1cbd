"""A `glm`'s response as numbers: row by row, and summed over the rows."""

from typing import NamedTuple

import numpy as np

from olsformula.arrays import Array


class Outcomes(NamedTuple):
    """The response as a family reads it. For the binomial, `y` is a proportion and `weights` counts its trials."""

    y: Array
    weights: Array | None
    trials: Array | None = None  # where they were given apart from the weights

    @property
    def weights_or_ones(self) -> Array:
        return np.ones(len(self.y)) if self.weights is None else self.weights


class ResponseTotals(NamedTuple):
    """Sums over the rows, which give the response and its weights a scale."""

    impossible: int  # rows with an outcome that the family cannot have
    fractional: int  # rows whose counts should be whole, and are not
    informative: int  # rows with any weight
    proportions: int  # rows whose outcome lies strictly between 0 and 1
    weight: float
    total: float  # of weight * y
    squares: float  # of weight * y^2

    @property
    def mean(self) -> float:
        return self.total / self.weight if self.weight else 0.0

    @property
    def unit(self) -> float:
        """The scale of the response: 1, or the size of its mean if that is smaller and not 0."""
        return min(abs(self.mean), 1.0) or 1.0
