"""A family is all that the iteration knows of a distribution."""

import pickle
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
import scipy

from olsformula import glm
from olsformula.models.glm.families import FAMILIES, Counts, family_named, y_log_ratio
from tests.checks import close


@dataclass(frozen=True)
class NegativeBinomial(Counts):
    theta: float = 1.5

    name = "nb"
    canonical_link = None
    has_dispersion = False
    extra_parameters = 0

    def variance(self, mean):
        return mean + mean**2 / self.theta

    def variance_slope(self, mean):
        return 1 + 2 * mean / self.theta

    def unit_deviance(self, y, mean):
        return 2 * (y_log_ratio(y, mean) - y_log_ratio(y + self.theta, mean + self.theta))

    def log_density(self, outcomes, mean, dispersion):
        density = scipy.stats.nbinom.logpmf(outcomes.y, self.theta, self.theta / (self.theta + mean))
        return density * outcomes.weights_or_ones


def test_a_new_family_gets_its_own_estimates(monkeypatch):
    monkeypatch.setitem(FAMILIES, "nb", NegativeBinomial)
    random = np.random.default_rng(0)
    x = random.normal(size=200)
    y = random.negative_binomial(1.5, 1.5 / (1.5 + np.exp(1 + 0.8 * x)))
    design = np.column_stack([np.ones(200), x])

    def misfit(coefficients):
        return -scipy.stats.nbinom.logpmf(y, 1.5, 1.5 / (1.5 + np.exp(design @ coefficients))).sum()

    best = scipy.optimize.minimize(misfit, [0, 0], method="Nelder-Mead", options={"xatol": 1e-9, "fatol": 1e-12})
    means = np.exp(design @ best.x)
    information = design.T * (means / (1 + means / 1.5)) @ design
    fit = glm("y ~ x", pd.DataFrame({"x": x, "y": y}), "nb", epsilon=1e-14)
    close(fit.coef(), best.x, 1e-6)
    close(fit.vcov(), np.linalg.inv(information), 1e-5)
    assert fit.aic() == pytest.approx(2 * best.fun + 4)


@pytest.mark.parametrize("kind", FAMILIES.values())
def test_the_parts_of_a_family_agree_with_its_variance(kind):
    y, mean, step = np.array([0.2, 0.9]), np.array([0.6, 0.3]), 1e-6
    theta = "2, " if kind.name == "negative.binomial" else ""
    for link in kind.links:
        family = family_named(f"{kind.name}({theta}link = '{link.name}')")
        assert pickle.loads(pickle.dumps(family)) == family
        variance, slope = family.variance(mean), link.slope(link.apply(mean), mean)
        close(family.information(mean, slope), slope**2 / variance)
        assert family.is_canonical == np.isclose(*(slope / variance))
    rise = family.unit_deviance(y, mean + step) - family.unit_deviance(y, mean - step)
    close(rise / (2 * step), -2 * (y - mean) / variance, 1e-6)
    rise = family.variance(mean + step) - family.variance(mean - step)
    assert rise / (2 * step) == pytest.approx(family.variance_slope(mean))
