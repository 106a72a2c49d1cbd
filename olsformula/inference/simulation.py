"""New responses drawn from the fitted model."""

import numpy as np

from olsformula.arrays import Array
from olsformula.design.design import Batch
from olsformula.errors import ModelError
from olsformula.models.generalized import GeneralizedModel
from olsformula.models.model import Model


def simulated(count: int, random: np.random.Generator, model: Model, batch: Batch) -> Array:
    """One row for each simulation. A row of weight zero has no distribution, and gets NaN."""
    means, given = model.fitted(batch), model.prior_weights(batch)
    weights = np.ones(batch.size) if given is None else np.where(given > 0, given, 1.0)
    shape, dispersion = (count, batch.size), model.dispersion
    family = model.family.name if isinstance(model, GeneralizedModel) else "gaussian"
    draws: Array
    if family == "gaussian":
        draws = means + random.standard_normal(shape) * np.sqrt(dispersion / weights)
    elif family == "poisson":
        draws = random.poisson(means, shape)
    elif family == "Gamma":
        draws = random.gamma(weights / dispersion, means * dispersion / weights, shape)
    elif family == "inverse.gaussian":
        draws = random.wald(means, weights / dispersion, shape)
    elif family == "binomial" and (weights == np.rint(weights)).all():
        draws = random.binomial(weights.astype(np.int64), means, shape) / weights
    else:
        raise ModelError(f"this {family} fit has no distribution to draw from: it needs a full family and whole trials")
    return draws if given is None else np.where(given > 0, draws, np.nan)
