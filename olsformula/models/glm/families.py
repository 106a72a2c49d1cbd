"""The families of generalised linear models: variance, deviance, starting values and likelihood."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy

from olsformula.arrays import Array
from olsformula.errors import ModelError, did_you_mean, listed
from olsformula.language.parser import parse
from olsformula.models.links import LINKS, Link


class Outcomes(NamedTuple):
    """The response as a family reads it. For the binomial, `y` is a proportion and `weights` counts its trials."""

    y: Array
    weights: Array | None
    trials: Array | None = None  # where they were given apart from the weights

    @property
    def every_weight(self) -> Array:
        return np.ones(len(self.y)) if self.weights is None else self.weights


class ResponseTotals(NamedTuple):
    """Sums over the rows, which give the response and its weights a scale."""

    impossible: int  # rows with an outcome that the family cannot have
    fractional: int  # rows whose counts are not whole
    informative: int  # rows with any weight
    proportions: int  # rows of a binomial response that are neither 0 nor 1
    weight: float
    total: float  # of weight * y
    squares: float  # of weight * y^2

    @property
    def mean(self) -> float:
        return self.total / self.weight if self.weight else 0.0

    @property
    def unit(self) -> float:
        """1, unless the response is small on average."""
        return min(abs(self.mean), 1.0) or 1.0


class Distribution(NamedTuple):
    links: tuple[str, ...]  # the first is the default
    canonical_link: str
    edge_links: tuple[str, ...]  # under which the best fit can put a mean on one of the bounds
    variance: Callable[[Array], Array]
    variance_slope: Callable[[Array], Array]
    unit_deviance: Callable[[Array, Array], Array]
    start: Callable[[Outcomes, ResponseTotals], Array]
    log_density: Callable[[Outcomes, Array, float], Array]  # of the outcomes, given means and dispersion
    bounds: tuple[float, float]  # which a mean may not reach, and an outcome may not pass
    has_dispersion: bool


def _y_log_ratio(y: Array, mean: Array) -> Array:
    """y log(y / mean), which is 0 where y is."""
    return np.asarray(y * np.log(np.maximum(y, 1e-300) / np.where(y, mean, 1.0)))


def _binomial_deviance(y: Array, mean: Array) -> Array:
    if not np.count_nonzero(y * (1 - y)):
        return np.asarray(-2 * np.log(np.abs(1 - y - mean)))
    return np.asarray(2 * (_y_log_ratio(y, mean) + _y_log_ratio(1 - y, 1 - mean)))


def _binomial_density(outcomes: Outcomes, mean: Array, dispersion: float) -> Array:
    weights, gammaln = outcomes.every_weight, scipy.special.gammaln
    given = weights if outcomes.trials is None else outcomes.trials
    trials, successes = np.rint(given), np.rint(given * outcomes.y)
    ways = (
        0.0
        if trials.max(initial=0) <= 1
        else gammaln(trials + 1) - gammaln(successes + 1) - gammaln(trials - successes + 1)
    )
    density = ways + successes * np.log(mean) + (trials - successes) * np.log1p(-mean)
    return np.asarray(density * weights / np.where(given, given, 1))


def _poisson_density(outcomes: Outcomes, mean: Array, dispersion: float) -> Array:
    y = outcomes.y
    density = np.where(np.abs(y - np.rint(y)) < 1e-7, y * np.log(mean) - mean - scipy.special.gammaln(y + 1), -np.inf)
    return np.asarray(density * outcomes.every_weight)


def _normal_density(outcomes: Outcomes, mean: Array, dispersion: float) -> Array:
    weights = outcomes.every_weight
    density = np.log(weights / (2 * np.pi * dispersion)) - weights * (outcomes.y - mean) ** 2 / dispersion
    return np.asarray(np.where(weights > 0, density / 2, 0.0))


def _gamma_density(outcomes: Outcomes, mean: Array, dispersion: float) -> Array:
    scaled = outcomes.y / (mean * dispersion)
    density = np.log(scaled) / dispersion - scaled - np.log(outcomes.y) - math.lgamma(1 / dispersion)
    return np.asarray(density * outcomes.every_weight)


def _inverse_gaussian_density(outcomes: Outcomes, mean: Array, dispersion: float) -> Array:
    y = outcomes.y
    density = -np.log(2 * np.pi * dispersion * y**3) - (y - mean) ** 2 / (dispersion * y * mean**2)
    return np.asarray(density / 2 * outcomes.every_weight)


def _binomial_start(outcomes: Outcomes, totals: ResponseTotals) -> Array:
    """Half a success and half a failure are added. The weights of a 0/1 response may be a survey's, not trials."""
    trials = outcomes.trials
    if trials is None and totals.proportions:
        trials = outcomes.weights
    if trials is None:
        return (outcomes.y + 0.5) / 2
    return np.asarray((trials * outcomes.y + 0.5) / (trials + 1))


def _poisson_start(outcomes: Outcomes, totals: ResponseTotals) -> Array:
    """A tenth of a count is added, or less to a response in units so small that it cannot be a count."""
    return outcomes.y + min(0.1, 100 * totals.unit)


DISTRIBUTIONS = {
    "gaussian": Distribution(
        links=("identity", "log", "inverse", "sqrt"),
        canonical_link="identity",
        edge_links=(),
        variance=np.ones_like,
        variance_slope=np.zeros_like,
        unit_deviance=lambda y, mean: (y - mean) ** 2,
        start=lambda outcomes, totals: outcomes.y,
        log_density=_normal_density,
        bounds=(-np.inf, np.inf),
        has_dispersion=True,
    ),
    "binomial": Distribution(
        links=("logit", "probit", "cloglog", "cauchit", "log", "identity"),
        canonical_link="logit",
        edge_links=("log", "identity"),
        variance=lambda mean: mean * (1 - mean),
        variance_slope=lambda mean: 1 - 2 * mean,
        unit_deviance=_binomial_deviance,
        start=_binomial_start,
        log_density=_binomial_density,
        bounds=(0, 1),
        has_dispersion=False,
    ),
    "poisson": Distribution(
        links=("log", "identity", "sqrt", "inverse"),
        canonical_link="log",
        edge_links=("identity", "sqrt"),
        variance=lambda mean: mean,
        variance_slope=np.ones_like,
        unit_deviance=lambda y, mean: 2 * (_y_log_ratio(y, mean) - (y - mean)),
        start=_poisson_start,
        log_density=_poisson_density,
        bounds=(0, np.inf),
        has_dispersion=False,
    ),
    "Gamma": Distribution(
        links=("inverse", "identity", "log", "sqrt"),
        canonical_link="inverse",
        edge_links=(),
        variance=np.square,
        variance_slope=lambda mean: 2 * mean,
        unit_deviance=lambda y, mean: 2 * ((y - mean) / mean - np.log(y / mean)),
        start=lambda outcomes, totals: outcomes.y,
        log_density=_gamma_density,
        bounds=(0, np.inf),
        has_dispersion=True,
    ),
    "inverse.gaussian": Distribution(
        links=("1/mu^2", "inverse", "identity", "log", "sqrt"),
        canonical_link="1/mu^2",
        edge_links=(),
        variance=lambda mean: mean**3,
        variance_slope=lambda mean: 3 * mean**2,
        unit_deviance=lambda y, mean: (y - mean) ** 2 / (y * mean**2),
        start=lambda outcomes, totals: outcomes.y,
        log_density=_inverse_gaussian_density,
        bounds=(0, np.inf),
        has_dispersion=True,
    ),
}
_NAMES = (*DISTRIBUTIONS, "quasibinomial", "quasipoisson")


@dataclass(frozen=True)
class Family:
    """Only names are stored, so that a fit pickles."""

    name: str
    link_name: str
    text: str  # as the user wrote it

    @staticmethod
    def read(given: str) -> Family:
        if not isinstance(given, str):
            raise ModelError(
                "family is text as R writes it, such as 'binomial' or 'Gamma(link = \"log\")', "
                f"not an object of type {type(given).__name__}"
            )
        tree = parse(given)
        written = str(tree.value or tree.head)
        name = next((name for name in _NAMES if name.lower() == written.lower().replace("_", ".")), None)
        if name is None or len(tree.parts) > 1 or tree.tags not in ((), ("",), ("link",)):
            advice = did_you_mean(written, _NAMES) if name is None else ""
            raise ModelError(
                f"{given!r} is not a family.{advice or f' Choose from {listed(_NAMES, 7)}, with link = at most'}"
            )
        links = DISTRIBUTIONS[name.removeprefix("quasi")].links
        link = str(tree.parts[0].value or tree.parts[0].text) if tree.parts else links[0]
        if link not in links:
            raise ModelError(f"the {name} family has no link {link!r}. Choose from {listed(links, 7)}")
        return Family(name, link, tree.text)

    @property
    def distribution(self) -> Distribution:
        return DISTRIBUTIONS[self.name.removeprefix("quasi")]

    @property
    def link(self) -> Link:
        return LINKS[self.link_name]

    @property
    def is_canonical(self) -> bool:
        return self.link_name == self.distribution.canonical_link

    @property
    def has_edge(self) -> bool:
        """Whether finite coefficients can put a mean on a bound, and do so at a finite deviance."""
        return self.link_name in self.distribution.edge_links

    @property
    def is_quasi(self) -> bool:
        return self.name.startswith("quasi")

    @property
    def is_binomial(self) -> bool:
        return self.name.endswith("binomial")

    @property
    def has_dispersion(self) -> bool:
        return self.is_quasi or self.distribution.has_dispersion
