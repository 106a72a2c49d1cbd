"""Link functions. Probabilities stay a rounding error away from 0 and 1, as R's do, so that weights stay finite."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from olsformula.arrays import Array

TINY = float(np.finfo(float).eps)
_LEAST_MEAN = 1e-100  # far below any response's units, and its cube is still a number
_WIDEST_PROBIT = 8.125890664701906  # where the normal tail is TINY


@dataclass(frozen=True)
class Link:
    name: str
    apply: Callable[[Array], Array]
    inverse: Callable[[Array], Array]
    slope: Callable[[Array, Array], Array]  # d mean / d predictor, from the predictor and the mean
    bend: Callable[[Array, Array], Array]  # d log |slope| / d predictor
    is_valid: Callable[[Array], Array] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return link_named, (self.name,)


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
    "identity": Link(
        name="identity",
        apply=lambda mean: mean,
        inverse=lambda eta: eta,
        slope=lambda eta, mean: np.ones(len(eta)),
        bend=lambda eta, mean: np.zeros(len(eta)),
    ),
    "log": Link(
        name="log",
        apply=np.log,
        inverse=lambda eta: np.maximum(np.exp(eta), _LEAST_MEAN),
        slope=lambda eta, mean: mean,
        bend=lambda eta, mean: np.ones(len(eta)),
    ),
    "sqrt": Link(
        name="sqrt",
        apply=np.sqrt,
        inverse=np.square,
        slope=lambda eta, mean: 2 * eta,
        bend=lambda eta, mean: 1 / eta,
        is_valid=lambda eta: eta > 0,
    ),
    "inverse": Link(
        name="inverse",
        apply=np.reciprocal,
        inverse=np.reciprocal,
        slope=lambda eta, mean: -(mean**2),
        bend=lambda eta, mean: -2 * mean,
        is_valid=lambda eta: eta != 0,
    ),
    "1/mu^2": Link(
        name="1/mu^2",
        apply=lambda mean: 1 / mean**2,
        inverse=lambda eta: 1 / np.sqrt(eta),
        slope=lambda eta, mean: -(mean**3) / 2,
        bend=lambda eta, mean: -1.5 / eta,
        is_valid=lambda eta: eta > 0,
    ),
    "logit": Link(
        name="logit",
        apply=lambda mean: np.log(mean / (1 - mean)),
        inverse=_logistic,
        slope=lambda eta, mean: mean * (1 - mean),
        bend=lambda eta, mean: 1 - 2 * mean,
    ),
    "probit": Link(
        name="probit",
        apply=lambda mean: scipy.special.ndtri(mean),
        inverse=lambda eta: scipy.special.ndtr(np.clip(eta, -_WIDEST_PROBIT, _WIDEST_PROBIT)),
        slope=lambda eta, mean: _at_least_tiny(np.exp(-(eta**2) / 2) / np.sqrt(2 * np.pi)),
        bend=lambda eta, mean: -eta,
    ),
    "cauchit": Link(
        name="cauchit",
        apply=lambda mean: np.tan(np.pi * (mean - 0.5)),
        inverse=lambda eta: _inside(np.arctan2(1, -eta) / np.pi),
        slope=lambda eta, mean: _at_least_tiny(1 / (np.pi * (1 + eta**2))),
        bend=lambda eta, mean: -2 * eta / (1 + eta**2),
    ),
    "cloglog": Link(
        name="cloglog",
        apply=lambda mean: np.log(-np.log1p(-mean)),
        inverse=lambda eta: _inside(-np.expm1(-np.exp(eta))),
        slope=lambda eta, mean: _at_least_tiny(np.exp(eta - np.exp(np.minimum(eta, 700)))),
        bend=lambda eta, mean: 1 - np.exp(np.minimum(eta, 700)),
    ),
}
IDENTITY = LINKS["identity"]


def link_named(name: str) -> Link:
    return LINKS[name]
