"""Link functions g, which tie the mean mu to the linear predictor: eta = g(mu).

Probabilities stay a rounding error away from 0 and 1, as R's do, so that weights stay finite.
"""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
import scipy

from olsformula.arrays import Array

TINY = float(np.finfo(float).eps)
_LEAST_MEAN = 1e-100  # far below any response's units, and its cube is still a number
_WIDEST_LOGIT = 30
_WIDEST_PROBIT = 8.125890664701906  # where the normal tail is TINY
_LARGEST_EXPONENT = 700  # whose exponential is still a number


class Link(ABC):
    """Each link has one instance, which `LINKS` holds under its name."""

    name: ClassVar[str]
    asymptotes: ClassVar[tuple[float, ...]] = ()  # the finite means that only an infinite predictor reaches
    needs_range_check: ClassVar[bool] = True  # False if no predictor gives a mean that its families cannot have

    @abstractmethod
    def apply(self, mean: Array) -> Array:
        """The predictor, g(mu)."""

    @abstractmethod
    def inverse(self, predictor: Array) -> Array:
        """The mean that a predictor gives."""

    @abstractmethod
    def slope(self, predictor: Array, mean: Array) -> Array:
        """mu' = d mu / d eta, from whichever of the two arguments is cheaper."""

    @abstractmethod
    def relative_curvature(self, predictor: Array, mean: Array) -> Array:
        """mu'' / mu', which Newton's method needs."""

    def allows(self, predictor: Array) -> bool:
        """Whether all the predictors are ones that g can give."""
        return True

    def means_for_weights(self, means: Array, unit: float) -> Array:
        """The means at which working weights are computed. `unit` is the scale of the response."""
        return means

    def __reduce__(self) -> tuple[Any, ...]:
        return link_named, (self.name,)


class Identity(Link):
    name = "identity"

    def apply(self, mean: Array) -> Array:
        return mean

    def inverse(self, predictor: Array) -> Array:
        return predictor

    def slope(self, predictor: Array, mean: Array) -> Array:
        return np.ones(len(predictor))

    def relative_curvature(self, predictor: Array, mean: Array) -> Array:
        return np.zeros(len(predictor))


class Log(Link):
    name = "log"
    asymptotes = (0.0,)

    def apply(self, mean: Array) -> Array:
        return np.asarray(np.log(mean))

    def inverse(self, predictor: Array) -> Array:
        return np.asarray(np.maximum(np.exp(predictor), _LEAST_MEAN))

    def slope(self, predictor: Array, mean: Array) -> Array:
        return mean

    def relative_curvature(self, predictor: Array, mean: Array) -> Array:
        return np.ones(len(predictor))

    def means_for_weights(self, means: Array, unit: float) -> Array:
        """Kept off zero, since a weight that vanished would alias columns."""
        return np.asarray(np.maximum(means, TINY * unit))


class SquareRoot(Link):
    name = "sqrt"

    def apply(self, mean: Array) -> Array:
        return np.asarray(np.sqrt(mean))

    def inverse(self, predictor: Array) -> Array:
        return predictor**2

    def slope(self, predictor: Array, mean: Array) -> Array:
        return 2 * predictor

    def relative_curvature(self, predictor: Array, mean: Array) -> Array:
        return 1 / predictor

    def allows(self, predictor: Array) -> bool:
        return bool((predictor > 0).all())


class Inverse(Link):
    name = "inverse"
    asymptotes = (0.0,)

    def apply(self, mean: Array) -> Array:
        return 1 / mean

    def inverse(self, predictor: Array) -> Array:
        return 1 / predictor

    def slope(self, predictor: Array, mean: Array) -> Array:
        return -(mean**2)

    def relative_curvature(self, predictor: Array, mean: Array) -> Array:
        return -2 * mean

    def allows(self, predictor: Array) -> bool:
        return bool((predictor != 0).all())


class InverseSquare(Link):
    name = "1/mu^2"
    asymptotes = (0.0,)

    def apply(self, mean: Array) -> Array:
        return np.asarray(1 / mean**2)

    def inverse(self, predictor: Array) -> Array:
        return np.asarray(1 / np.sqrt(predictor))

    def slope(self, predictor: Array, mean: Array) -> Array:
        return np.asarray(-(mean**3) / 2)

    def relative_curvature(self, predictor: Array, mean: Array) -> Array:
        return -1.5 / predictor

    def allows(self, predictor: Array) -> bool:
        return bool((predictor > 0).all())


class Logit(Link):
    name = "logit"
    asymptotes = (0.0, 1.0)
    needs_range_check = False

    def apply(self, mean: Array) -> Array:
        return np.asarray(np.log(mean / (1 - mean)))

    def inverse(self, predictor: Array) -> Array:
        odds: Array = np.exp(predictor)
        if np.count_nonzero(np.abs(predictor) > _WIDEST_LOGIT):
            odds = np.where(predictor < -_WIDEST_LOGIT, TINY, odds)
            odds = np.where(predictor > _WIDEST_LOGIT, 1 / TINY, odds)
        return np.asarray(odds / (1.0 + odds))

    def slope(self, predictor: Array, mean: Array) -> Array:
        return np.asarray(mean * (1.0 - mean))

    def relative_curvature(self, predictor: Array, mean: Array) -> Array:
        return np.asarray(1 - 2 * mean)


class Probit(Link):
    name = "probit"
    asymptotes = (0.0, 1.0)

    def apply(self, mean: Array) -> Array:
        return np.asarray(scipy.special.ndtri(mean))

    def inverse(self, predictor: Array) -> Array:
        return np.asarray(scipy.special.ndtr(np.clip(predictor, -_WIDEST_PROBIT, _WIDEST_PROBIT)))

    def slope(self, predictor: Array, mean: Array) -> Array:
        return _at_least_tiny(np.exp(-(predictor**2) / 2) / np.sqrt(2 * np.pi))

    def relative_curvature(self, predictor: Array, mean: Array) -> Array:
        return -predictor


class Cauchit(Link):
    name = "cauchit"
    asymptotes = (0.0, 1.0)

    def apply(self, mean: Array) -> Array:
        return np.asarray(np.tan(np.pi * (mean - 0.5)))

    def inverse(self, predictor: Array) -> Array:
        return _off_zero_and_one(np.arctan2(1, -predictor) / np.pi)

    def slope(self, predictor: Array, mean: Array) -> Array:
        return _at_least_tiny(1 / (np.pi * (1 + predictor**2)))

    def relative_curvature(self, predictor: Array, mean: Array) -> Array:
        return np.asarray(-2 * predictor / (1 + predictor**2))


class ComplementaryLogLog(Link):
    name = "cloglog"
    asymptotes = (0.0, 1.0)

    def apply(self, mean: Array) -> Array:
        return np.asarray(np.log(-np.log1p(-mean)))

    def inverse(self, predictor: Array) -> Array:
        return _off_zero_and_one(-np.expm1(-np.exp(predictor)))

    def slope(self, predictor: Array, mean: Array) -> Array:
        return _at_least_tiny(np.exp(predictor - np.exp(np.minimum(predictor, _LARGEST_EXPONENT))))

    def relative_curvature(self, predictor: Array, mean: Array) -> Array:
        return np.asarray(1 - np.exp(np.minimum(predictor, _LARGEST_EXPONENT)))


def _off_zero_and_one(probabilities: Array) -> Array:
    return np.clip(probabilities, TINY, 1 - TINY)


def _at_least_tiny(values: Array) -> Array:
    return np.maximum(values, TINY)


IDENTITY: Link = Identity()
LOG: Link = Log()
SQRT: Link = SquareRoot()
INVERSE: Link = Inverse()
INVERSE_SQUARE: Link = InverseSquare()
LOGIT: Link = Logit()
PROBIT: Link = Probit()
CAUCHIT: Link = Cauchit()
CLOGLOG: Link = ComplementaryLogLog()
LINKS = {link.name: link for link in (IDENTITY, LOG, SQRT, INVERSE, INVERSE_SQUARE, LOGIT, PROBIT, CAUCHIT, CLOGLOG)}


def link_named(name: str) -> Link:
    return LINKS[name]
