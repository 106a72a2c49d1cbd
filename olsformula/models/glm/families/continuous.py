"""The families of continuous outcomes."""

from __future__ import annotations

import math

import numpy as np

from olsformula.arrays import Array
from olsformula.models.glm.families.family import Family, Shape, Support
from olsformula.models.glm.outcomes import Outcomes, ResponseTotals
from olsformula.models.links import IDENTITY, INVERSE, INVERSE_SQUARE, LOG, SQRT

_POSITIVE = Support(0.0, math.inf, includes_bounds=False, description="above 0")


class Gaussian(Family):
    name = "gaussian"
    links = (IDENTITY, LOG, INVERSE, SQRT)
    canonical_link = IDENTITY
    support = Support(-math.inf, math.inf, includes_bounds=False, description="finite")
    has_dispersion = True
    extra_parameters = 1
    deviance_is_rss = True

    def variance(self, mean: Array) -> Array:
        return np.ones_like(mean)

    def variance_slope(self, mean: Array) -> Array:
        return np.zeros_like(mean)

    def unit_deviance(self, y: Array, mean: Array) -> Array:
        return np.asarray((y - mean) ** 2)

    def log_density(self, outcomes: Outcomes, mean: Array, dispersion: float) -> Array:
        weights = outcomes.weights_or_ones
        twice = np.log(weights / (2 * np.pi * dispersion)) - weights * (outcomes.y - mean) ** 2 / dispersion
        return np.asarray(twice / 2)

    def likelihood_dispersion(self, deviance: float, totals: ResponseTotals) -> float:
        """Weights are precisions here, not counts of rows."""
        return deviance / totals.informative

    def sample(self, random: np.random.Generator, shape: Shape, mean: Array, weights: Array, phi: float) -> Array:
        return np.asarray(mean + random.standard_normal(shape) * np.sqrt(phi / weights))


class Gamma(Family):
    name = "Gamma"
    links = (INVERSE, IDENTITY, LOG, SQRT)
    canonical_link = INVERSE
    support = _POSITIVE
    has_dispersion = True
    extra_parameters = 1

    def variance(self, mean: Array) -> Array:
        return mean**2

    def variance_slope(self, mean: Array) -> Array:
        return 2 * mean

    def unit_deviance(self, y: Array, mean: Array) -> Array:
        return np.asarray(2 * ((y - mean) / mean - np.log(y / mean)))

    def log_density(self, outcomes: Outcomes, mean: Array, dispersion: float) -> Array:
        scaled = outcomes.y / (mean * dispersion)
        density = np.log(scaled) / dispersion - scaled - np.log(outcomes.y) - math.lgamma(1 / dispersion)
        return np.asarray(density * outcomes.weights_or_ones)

    def sample(self, random: np.random.Generator, shape: Shape, mean: Array, weights: Array, phi: float) -> Array:
        return random.gamma(weights / phi, mean * phi / weights, shape)


class InverseGaussian(Family):
    name = "inverse.gaussian"
    links = (INVERSE_SQUARE, INVERSE, IDENTITY, LOG, SQRT)
    canonical_link = INVERSE_SQUARE
    support = _POSITIVE
    has_dispersion = True
    extra_parameters = 1

    def variance(self, mean: Array) -> Array:
        return mean**3

    def variance_slope(self, mean: Array) -> Array:
        return np.asarray(3 * mean**2)

    def unit_deviance(self, y: Array, mean: Array) -> Array:
        return np.asarray((y - mean) ** 2 / (y * mean**2))

    def log_density(self, outcomes: Outcomes, mean: Array, dispersion: float) -> Array:
        y = outcomes.y
        twice = -np.log(2 * np.pi * dispersion * y**3) - self.unit_deviance(y, mean) / dispersion
        return np.asarray(twice / 2 * outcomes.weights_or_ones)

    def sample(self, random: np.random.Generator, shape: Shape, mean: Array, weights: Array, phi: float) -> Array:
        return random.wald(mean, weights / phi, shape)
