"""Randomised quantile residuals (Dunn and Smyth, 1996), which are standard normal if a `glm` is right.

With F the fitted distribution function of a row, its residual is the normal quantile of F(y). Where F jumps at y, as
it does for a count, the probability is drawn uniformly from the jump. A quasi family has no F. Its counts are given
the negative binomial of the same mean and variance, and otherwise the deviance residual stands in.
"""

from __future__ import annotations

import zlib
from typing import TYPE_CHECKING

import numpy as np
import scipy

from olsformula.arrays import Array
from olsformula.design.design import Batch
from olsformula.models.glm.families import Binomial, Counts, Gamma

if TYPE_CHECKING:
    from olsformula.models.generalized import ReweightedModel

_SMALLEST_TAIL = 1e-300


def quantile_residuals(model: ReweightedModel, batch: Batch) -> Array:
    """The draws are seeded by the batch's outcomes, so a fit always gives the same ones, and each batch its own."""
    outcomes, family = model.family.outcomes(batch), model.family
    y, weights, means = outcomes.y, outcomes.weights_or_ones, model.fitted(batch)
    draws = np.random.default_rng(zlib.crc32(y.tobytes())).uniform(size=batch.size)
    special = scipy.special
    with np.errstate(all="ignore"):
        if isinstance(family, Gamma):
            shapes = weights / model.dispersion
            scaled = shapes * y / means
            return _normal_quantiles(special.gammainc(shapes, scaled), special.gammaincc(shapes, scaled))
        if isinstance(family, Binomial) and is_whole(weights) and is_whole(weights * y):
            successes, trials = np.rint(weights * y), np.rint(weights).astype(np.int64)
            below = np.where(successes > 0, special.bdtr(successes - 1, trials, means), 0.0)
            above = special.bdtrc(successes, trials, means)
        elif isinstance(family, Counts) and is_whole(weights * y):
            below, above = _count_tails(np.rint(weights * y), *count_moments(model, batch))
        else:
            return np.asarray(model.residuals(batch, "deviance") / model.dispersion_root)
        jumps = np.maximum(1 - below - above, 0.0)
        return _normal_quantiles(below + draws * jumps, above + (1 - draws) * jumps)


def is_whole(values: Array) -> bool:
    return bool((np.abs(values - np.rint(values)) < 1e-6).all())


def count_moments(model: ReweightedModel, batch: Batch) -> tuple[Array, Array]:
    """The mean and variance of w y, which is the count if y is a rate and w its exposure."""
    means, weights = model.fitted(batch), model.family.outcomes(batch).weights_or_ones
    return weights * means, weights * model.dispersion * model.family.variance(means)


def zero_probabilities(means: Array, variances: Array) -> Array:
    """Of the negative binomial with these moments, or of the Poisson where the variance is no more than the mean."""
    excess = np.maximum(variances / np.maximum(means, _SMALLEST_TAIL) - 1, 1e-12)
    return np.asarray(np.exp(-means * np.log1p(excess) / excess))


def _count_tails(counts: Array, means: Array, variances: Array) -> tuple[Array, Array]:
    """The probabilities of a smaller count and of a larger one."""
    special = scipy.special
    if (variances <= means * (1 + 1e-6)).all():
        below, above = special.pdtr(counts - 1, means), special.pdtrc(counts, means)
    else:
        excess = np.maximum(variances / means - 1, 1e-9)
        sizes = means / excess
        below = special.betainc(sizes, counts, 1 / (1 + excess))
        above = special.betainc(counts + 1, sizes, excess / (1 + excess))
    return np.where(counts > 0, below, 0.0), above


def _normal_quantiles(lower: Array, upper: Array) -> Array:
    """From the smaller tail, which keeps its digits."""
    sizes = -scipy.special.ndtri(np.maximum(np.minimum(lower, upper), _SMALLEST_TAIL))
    return np.asarray(np.where(lower < upper, -sizes, sizes))
