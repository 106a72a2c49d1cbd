"""The families of counts."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import scipy

from olsformula.arrays import Array
from olsformula.errors import ModelError
from olsformula.language.numerals import number_label
from olsformula.language.tree import Node
from olsformula.models.glm.families.family import Family, Shape, Support, count_fractions, y_log_ratio
from olsformula.models.glm.outcomes import Outcomes, ResponseTotals
from olsformula.models.links import IDENTITY, INVERSE, LOG, SQRT, Link


class Counts(Family):
    """What the families of counts share, whatever their variance."""

    links: ClassVar[tuple[Link, ...]] = (LOG, IDENTITY, SQRT, INVERSE)
    edge_links = (IDENTITY, SQRT)
    support = Support(0.0, math.inf, includes_bounds=True, description="0 or more")

    def starting_means(self, outcomes: Outcomes, totals: ResponseTotals) -> Array:
        """A tenth of a count is added, or less to a response in units so small that it cannot be a count."""
        return outcomes.y + min(0.1, 100 * totals.unit)


class _VarianceEqualsMean(Counts):
    """What the Poisson and quasipoisson share."""

    canonical_link = LOG
    extra_parameters = 0

    def variance(self, mean: Array) -> Array:
        return mean

    def variance_slope(self, mean: Array) -> Array:
        return np.ones_like(mean)

    def unit_deviance(self, y: Array, mean: Array) -> Array:
        return np.asarray(2 * (y_log_ratio(y, mean) - (y - mean)))

    def log_density(self, outcomes: Outcomes, mean: Array, dispersion: float) -> Array:
        y = outcomes.y
        is_whole = np.abs(y - np.rint(y)) < 1e-7
        density = np.where(is_whole, y * np.log(mean) - mean - scipy.special.gammaln(y + 1), -np.inf)
        return np.asarray(density * outcomes.weights_or_ones)


class Poisson(_VarianceEqualsMean):
    name = "poisson"
    has_dispersion = False
    advice_on_fractions = "Use family='quasipoisson'."

    def fractional_rows(self, outcomes: Outcomes) -> int:
        return count_fractions(outcomes.y)

    def sample(self, random: np.random.Generator, shape: Shape, mean: Array, weights: Array, phi: float) -> Array:
        return random.poisson(mean, shape)


class QuasiPoisson(_VarianceEqualsMean):
    name = "quasipoisson"
    has_dispersion = True
    is_quasi = True


@dataclass(frozen=True)
class NegativeBinomial(Counts):
    """Poisson counts whose means vary by a gamma factor of shape theta. An infinite theta gives the Poisson.

    With theta fixed by the user, R estimates a dispersion as well, though the likelihood has none.
    """

    theta: float

    name = "negative.binomial"
    links = (LOG, SQRT, IDENTITY)
    canonical_link = None
    has_dispersion = True
    extra_parameters = 0

    @classmethod
    def at(cls, theta: float, link: Link) -> Self:
        return cls(link, f'{cls.name}({theta!r}, link = "{link.name}")', theta)

    @classmethod
    def from_call(cls, call: Node) -> Family:
        arguments = cls._arguments(call, ["theta", "link"])
        try:
            theta = float(arguments["theta"].value or arguments["theta"].text)
        except (KeyError, ValueError):
            theta = math.nan
        if not theta > 0:
            raise ModelError(
                f"the {cls.name} family needs a number above 0 for theta, as in '{cls.name}(2)'. "
                "To estimate theta, use glm_nb(formula, data)"
            )
        return cls(cls._link_among(arguments), call.text, theta)

    @property
    def label(self) -> str:
        return f"Negative Binomial({number_label(round(self.theta, 4))})"

    @property
    def _poisson(self) -> Poisson:
        return Poisson(self.link, Poisson.name)

    def variance(self, mean: Array) -> Array:
        return np.asarray(mean * (1 + mean / self.theta))

    def variance_slope(self, mean: Array) -> Array:
        return np.asarray(1 + 2 * mean / self.theta)

    def unit_deviance(self, y: Array, mean: Array) -> Array:
        """2 y log(y (mu + theta) / (mu (y + theta))) - 2 theta log((y + theta) / (mu + theta))."""
        theta = self.theta
        if math.isinf(theta):
            return self._poisson.unit_deviance(y, mean)
        residuals, shifted_y, shifted_mean = y - mean, y + theta, mean + theta
        nonzero_y = np.where(y, y, 1.0)  # any finite logarithm will do where y is 0
        of_counts = y * log_ratio(nonzero_y * shifted_mean, mean * shifted_y, theta * residuals)
        return np.asarray(2 * (of_counts - theta * log_ratio(shifted_y, shifted_mean, residuals)))

    def log_density(self, outcomes: Outcomes, mean: Array, dispersion: float) -> Array:
        """As in MASS, the gamma function extends it to outcomes that are not whole."""
        y, theta = outcomes.y, self.theta
        if math.isinf(theta):
            density = scipy.special.xlogy(y, mean) - mean - scipy.special.gammaln(y + 1)
        else:
            log_choices = -scipy.special.betaln(y + 1, theta) - np.log(y + theta)
            density = log_choices - theta * np.log1p(mean / theta) - scipy.special.xlog1py(y, theta / mean)
        return np.asarray(density * outcomes.weights_or_ones)

    def likelihood_dispersion(self, deviance: float, totals: ResponseTotals) -> float:
        return 1.0

    def sample(self, random: np.random.Generator, shape: Shape, mean: Array, weights: Array, phi: float) -> Array:
        if math.isfinite(self.theta):
            mean = random.gamma(self.theta, mean / self.theta, shape)
        return random.poisson(mean, shape)


class EstimatedNegativeBinomial(NegativeBinomial):
    """The family of `glm_nb`, in which theta accounts for all the dispersion."""

    has_dispersion = False
    extra_parameters = 1
    advice_on_fractions = "For a rate, model the count with an offset. Otherwise use glm(..., family='quasipoisson')."

    @property
    def studentizes_by_sigma(self) -> bool:
        return math.isfinite(self.theta)

    def fractional_rows(self, outcomes: Outcomes) -> int:
        return count_fractions(outcomes.y)


def log_ratio(top: Array, bottom: Array, difference: Array) -> Array:
    """log(top / bottom), given top - bottom. It keeps its digits whether the ratio is near 1 or far from it."""
    return np.asarray(np.copysign(np.log1p(np.abs(difference) / np.minimum(top, bottom)), difference))
