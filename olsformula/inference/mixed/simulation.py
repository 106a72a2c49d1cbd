"""New responses from a mixed model: X b + Z u + e."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from olsformula.arrays import Array
from olsformula.design.design import Batch
from olsformula.models.mixed.model import MixedModel


def drawn_effects(model: MixedModel, count: int, random: np.random.Generator) -> list[Array]:
    """For each grouping, u as draws by levels by effects."""
    effects = []
    for relative, modes in zip(model.relative_covariances, model.modes):
        # The root of the correlations, which may be singular, is the same in any units.
        deviations = np.sqrt(relative.diagonal())
        units = np.where(deviations > 0, deviations, 1)
        variances, axes = np.linalg.eigh(relative / np.outer(units, units))
        root = axes * np.sqrt(np.maximum(variances, 0)) @ axes.T
        effects.append(random.standard_normal((count, *modes.shape)) @ root * (model.sigma * deviations))
    return effects


def simulated(model: MixedModel, batch: Batch, *, effects: Sequence[Array], random: np.random.Generator) -> Array:
    """A row of responses for each draw of the effects. A row of weight zero has no distribution, and gets NaN."""
    responses = random.normal(0, model.sigma, (len(effects[0]), batch.size))
    if batch.weights is not None:
        responses /= np.sqrt(np.where(batch.weights > 0, batch.weights, np.nan))
    for codes, columns, drawn in zip(model.random.codes(batch), model.random.effects(batch), effects):
        for effect, column in enumerate(columns):
            responses += drawn[:, codes, effect] * column
    return np.asarray(responses + model.population_predictor(batch))
