"""Link functions. Means stay a rounding error away from 0 and 1, as R's do, so that weights stay finite."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy

from olsformula.arrays import Array

TINY = float(np.finfo(float).eps)
_WIDEST_PROBIT = 8.125890664701906  # where the normal tail is TINY


class Link(NamedTuple):
    apply: Callable[[Array], Array]
    inverse: Callable[[Array], Array]
    slope: Callable[[Array, Array], Array]  # d mean / d predictor, from the predictor and the mean
    is_valid: Callable[[Array], Array] | None = None


def _logistic(predictor: Array) -> Array:
    odds: Array = np.exp(predictor)
    if len(odds) and max(-predictor.min(), predictor.max()) > 30:
        odds = np.where(predictor < -30, TINY, np.where(predictor > 30, 1 / TINY, odds))
    return np.asarray(odds / (1 + odds))


def _inside(probabilities: Array) -> Array:
    return np.clip(probabilities, TINY, 1 - TINY)


def _at_least_tiny(values: Array) -> Array:
    return np.maximum(values, TINY)


LINKS = {
    "identity": Link(lambda mean: mean, lambda eta: eta, lambda eta, mean: np.ones(len(eta))),
    "log": Link(np.log, lambda eta: _at_least_tiny(np.exp(eta)), lambda eta, mean: mean),
    "sqrt": Link(np.sqrt, np.square, lambda eta, mean: 2 * eta, lambda eta: eta > 0),
    "inverse": Link(np.reciprocal, np.reciprocal, lambda eta, mean: -(mean**2), lambda eta: eta != 0),
    "1/mu^2": Link(
        lambda mean: 1 / mean**2, lambda eta: 1 / np.sqrt(eta), lambda eta, mean: -(mean**3) / 2, lambda eta: eta > 0
    ),
    "logit": Link(lambda mean: np.log(mean / (1 - mean)), _logistic, lambda eta, mean: mean * (1 - mean)),
    "probit": Link(
        lambda mean: scipy.special.ndtri(mean),
        lambda eta: scipy.special.ndtr(np.clip(eta, -_WIDEST_PROBIT, _WIDEST_PROBIT)),
        lambda eta, mean: _at_least_tiny(np.exp(-(eta**2) / 2) / np.sqrt(2 * np.pi)),
    ),
    "cauchit": Link(
        lambda mean: np.tan(np.pi * (mean - 0.5)),
        lambda eta: _inside(np.arctan2(1, -eta) / np.pi),
        lambda eta, mean: _at_least_tiny(1 / (np.pi * (1 + eta**2))),
    ),
    "cloglog": Link(
        lambda mean: np.log(-np.log1p(-mean)),
        lambda eta: _inside(-np.expm1(-np.exp(eta))),
        lambda eta, mean: _at_least_tiny(np.exp(eta - np.exp(np.minimum(eta, 700)))),
    ),
}
