"""Whether the residuals bend or fan out.

These are score tests with sandwich variances, since the rows of such a fit need not be independent or share a variance.
Least squares has exact F tests instead, in `diagnostics.check`. The two share their effects and thresholds.
Where several tests are tried, the least p-value gets Bonferroni's correction.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from olsformula.arrays import Array
from olsformula.distributions import f_tail, two_sided_p
from olsformula.inference.diagnostics.check.predictors import Predictor, factor_codes
from olsformula.inference.diagnostics.check.spread import spread_ratio, thirds_of
from olsformula.inference.diagnostics.check.symptom import (
    ALPHA,
    CURVE_SHARE,
    FITTED,
    SPREAD_RATIO,
    Symptom,
    Thresholds,
)
from olsformula.inference.diagnostics.one_way import f_statistic, group_count, group_means
from olsformula.inference.diagnostics.residuals import z_scores
from olsformula.inference.diagnostics.working.rows import WorkingRows

_BINARY_CURVE_SHARE = Thresholds(visible=0.002, matters=0.005, alarming=0.15)  # most of the variation is noise
_FEWEST_IN_LEVEL = 8
_FEWEST_IN_GROUP = 15  # with fewer, taking out its mean ties the sizes of a group's residuals together


def curvature(
    rows: WorkingRows, predictors: Sequence[Predictor], *, least_variance: float = 0.0, is_binary: bool = False
) -> Symptom:
    """The effect is the share of the residuals' sum of squares that a curve in the variable explains.

    A score's variance is the larger of the model's and the sandwich's, so that a wrong variance is not taken for a
    curve. `least_variance` is that of a residual, for a family that fixes it.
    """
    residuals = rows.residualized(rows.residuals[np.newaxis])[0]
    total = float(residuals @ residuals)
    df = rows.size * rows.model.df_residual / rows.model.nobs - 1
    tests = []
    for predictor in predictors:
        for direction in _new_curves(rows, predictor):
            score = float(direction @ residuals)
            left = residuals - score * direction
            leverage = np.minimum(rows.leverage + direction**2, 0.99)
            sandwich = rows.variance_of_sum(direction * left / np.sqrt(1 - leverage))
            variance = max(sandwich, float(left @ left) / df, least_variance, 1e-300)
            effective_rows = 2 + 3 / float(np.sum(direction**4))
            p_value = two_sided_p(score / math.sqrt(variance), min(df, effective_rows, rows.independent_count - 1))
            tests.append(Symptom(p_value=float(p_value), effect=score**2 / total, variables=(predictor.name,)))
    if not tests:
        return Symptom()
    p_value = min(1.0, len(tests) * min(test.p_value for test in tests))
    significant = [test for test in tests if test.p_value * len(tests) < ALPHA]
    best = max(significant, key=_merit) if significant else min(tests, key=lambda test: test.p_value)
    thresholds = _BINARY_CURVE_SHARE if is_binary else CURVE_SHARE
    return best._replace(grade=thresholds.grade(p_value, best.effect - 1 / df), p_value=p_value)


def _merit(test: Symptom) -> float:
    """A curve in a named predictor is easier to act on than one in the fitted values."""
    return 0.7 * test.effect if FITTED in test.variables else test.effect


def _new_curves(rows: WorkingRows, predictor: Predictor) -> Array:
    """What each of a few curves in the predictor adds to the model's columns, as a row of length 1.

    The curves in the ranks keep their power when a few values lie far out.
    """
    x, ranks = z_scores(predictor.values), predictor.ranks
    curves = np.array([x * x, x * x * x, ranks, ranks * ranks]) * np.sqrt(rows.weights)
    directions = rows.residualized(curves)
    lengths = np.linalg.norm(directions, axis=1)
    is_new = lengths > 1e-3 * np.linalg.norm(curves, axis=1)
    return np.asarray(directions[is_new] / lengths[is_new, np.newaxis])


def changing_spread(rows: WorkingRows, residuals: Array, predictors: Sequence[Predictor]) -> Symptom:
    """The effect is the widest spread over the narrowest, among thirds of a variable or a factor's levels."""
    values = residuals / np.sqrt(np.maximum(1 - rows.leverage, 0.01))
    spreads = np.abs(values - np.median(values))  # about the median, as Brown and Forsythe do, so skew does no harm
    spreads = np.minimum(spreads, np.quantile(spreads, 0.99))
    spreads = np.where(rows.leverage < 0.99, spreads, spreads.mean())
    if not spreads.std():
        return Symptom()
    tests = [*_spread_trends(rows, spreads, predictors), *_spread_differences(rows, spreads)]
    return SPREAD_RATIO.most_significant(tests)


def _spread_trends(rows: WorkingRows, spreads: Array, predictors: Sequence[Predictor]) -> Iterator[Symptom]:
    centred = spreads - spreads.mean()
    for predictor in predictors:
        trend = predictor.ranks / np.linalg.norm(predictor.ranks)
        slope = float(trend @ centred)
        variance = max(rows.variance_of_sum(trend * (centred - slope * trend)), 1e-300)
        p_value = float(two_sided_p(slope / math.sqrt(variance), rows.independent_count - 2))
        thirds = thirds_of(predictor.ranks)
        yield Symptom(p_value=p_value, effect=spread_ratio(spreads, thirds), variables=(predictor.name,))


def _spread_differences(rows: WorkingRows, spreads: Array) -> Iterator[Symptom]:
    codings = factor_codes(rows.model, rows.frame) | rows.groups
    centred = spreads - spreads.mean()
    for key, codes in codings.items():
        levels = group_count(codes)
        fewest = _FEWEST_IN_GROUP if key in rows.groups else _FEWEST_IN_LEVEL
        if not 2 <= levels <= rows.size / fewest:
            continue
        statistic = f_statistic(centred, codes, levels - 1, rows.size - levels)
        p_value = float(f_tail(statistic, levels - 1, rows.size - levels))
        # Among many small groups, chance alone makes some far wider than others.
        reliability = max(1 - 1 / max(statistic, 1e-300), 0.0)
        shrunk = spreads.mean() + reliability * group_means(centred, codes)
        yield Symptom(p_value=p_value, effect=spread_ratio(shrunk, codes), variables=(key,))
