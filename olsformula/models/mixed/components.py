"""The variances and correlations of a mixed model, as they are reported."""

from __future__ import annotations

from itertools import combinations
from typing import NamedTuple

import numpy as np

from olsformula.arrays import Array
from olsformula.models.mixed.model import MixedModel

RESIDUAL = "Residual"


class Component(NamedTuple):
    """A variance with its root, or a covariance with its correlation. The names are those of lme4's columns."""

    grp: str
    var1: str | None
    var2: str | None
    vcov: float
    sdcor: float


def deviations_and_correlations(covariance: Array) -> tuple[Array, Array]:
    """The correlations of an effect that does not vary are NaN."""
    deviations = np.sqrt(covariance.diagonal())
    with np.errstate(invalid="ignore", divide="ignore"):
        return deviations, np.clip(covariance / np.outer(deviations, deviations), -1, 1)


def components(model: MixedModel) -> list[Component]:
    """For each term its variances and then its covariances, and last the residual variance."""
    found = []
    for term in model.random.terms:
        covariance, names = model.covariance_of(term), term.names
        deviations, correlations = deviations_and_correlations(covariance)
        for at, name in enumerate(names):
            found.append(Component(term.label, name, None, covariance.item(at, at), deviations.item(at)))
        for pair in combinations(range(len(names)), 2):
            first, second = (names[at] for at in pair)
            found.append(Component(term.label, first, second, covariance.item(pair), correlations.item(pair)))
    return [*found, Component(RESIDUAL, None, None, model.dispersion, model.sigma)]
