"""Whether counts and proportions vary as their family says, and whether counts have as many zeros."""

from __future__ import annotations

import math

import numpy as np
import scipy

from olsformula.arrays import Array
from olsformula.design.design import Batch
from olsformula.inference.diagnostics.check.symptom import Grade, Symptom, Thresholds
from olsformula.inference.diagnostics.working.rows import WorkingRows
from olsformula.models.generalized import ReweightedModel
from olsformula.models.glm.quantile_residuals import count_moments, is_whole, zero_probabilities

_OVERDISPERSION = Thresholds(visible=1.1, matters=1.25, alarming=2.0)
_UNDERDISPERSION = Thresholds(visible=1.25, matters=2.0, alarming=5.0)  # which only makes tests too cautious
_SEPARATED = 1e-6  # a row with a smaller variance is predicted perfectly, and says nothing of dispersion
_ZERO_RATIO = Thresholds(visible=1.08, matters=1.2, alarming=3.0)


def dispersion(rows: WorkingRows) -> Symptom:
    """The effect is Pearson's statistic over its degrees of freedom.

    A squared residual has variance 2 plus the excess kurtosis, which is large for a small mean. So the test weighs
    each by the inverse of that, and refers the sum to the chi-squared distribution of the same mean and variance.
    """
    model, squares = rows.model, rows.residuals**2
    precisions = 1 / np.maximum(2 + rows.of_rows(_excess_kurtosis), 1.0)
    df_residual = max(model.df_residual - int(np.count_nonzero(precisions < _SEPARATED)), 1)
    share_free = model.df_residual / rows.size
    df = 2 * share_free * float(precisions.sum())
    weighted_ratio = float(precisions @ squares) / (share_free * float(precisions.sum()))
    upper = float(scipy.special.chdtrc(df, df * weighted_ratio))
    p_value = 2 * min(upper, 1 - upper)
    ratio = float(squares.sum()) / df_residual
    if ratio >= 1:
        return Symptom(_OVERDISPERSION.grade(p_value, ratio), p_value, ratio)
    return Symptom(_UNDERDISPERSION.grade(p_value, 1 / max(ratio, 1e-300)), p_value, ratio)


def variance_to_mean(rows: WorkingRows) -> float:
    """The average over the rows of the model's variance over its mean, which is 1 for the Poisson."""

    def ratios(model: ReweightedModel, batch: Batch) -> Array:
        means = model.fitted(batch)
        return np.asarray(model.dispersion * model.family.variance(means) / means)

    return float(rows.of_rows(ratios).mean())


def _excess_kurtosis(model: ReweightedModel, batch: Batch) -> Array:
    """(V'^2 + V V'') / (w V) in an exponential family, without V'', which only adds a constant."""
    means, family = model.fitted(batch), model.family
    variances = family.variance(means) * family.outcomes(batch).weights_or_ones
    return np.asarray(family.variance_slope(means) ** 2 / np.maximum(variances, 1e-300))


def excess_zeros(rows: WorkingRows) -> Symptom:
    """The effect is the number of zeros over the number expected, which is the detail."""
    counts, means, variances = rows.of_rows(counts_and_moments)
    if not is_whole(counts):
        return Symptom()
    chances = zero_probabilities(means, variances)
    observed, expected = int(np.count_nonzero(counts == 0)), max(float(chances.sum()), 1e-300)
    # The fitted means follow the zeros, which takes this much from the variance of their number.
    followed = float(chances @ means) ** 2 / float(variances.sum())
    variance = max(float(chances @ (1 - chances)) - followed, 1e-300)
    p_value = float(scipy.special.ndtr((expected - observed + 0.5) / math.sqrt(variance)))
    if expected < 10 and observed:
        p_value = float(scipy.special.pdtrc(observed - 1, expected))
    ratio = observed / expected
    grade = _ZERO_RATIO.grade(p_value, ratio) if observed >= 3 else Grade.OK
    return Symptom(grade, p_value, ratio, detail=expected)


def counts_and_moments(model: ReweightedModel, batch: Batch) -> Array:
    """The count in each row, and the mean and the variance that the model gives it."""
    outcomes = model.family.outcomes(batch)
    return np.array([outcomes.y * outcomes.weights_or_ones, *count_moments(model, batch)])
