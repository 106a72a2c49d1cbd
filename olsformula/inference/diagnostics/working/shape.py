"""Whether the residuals bend, fan out, or have other than a normal shape.

Where several tests are tried, the least p-value gets Bonferroni's correction.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from olsformula.arrays import Array
from olsformula.distributions import f_tail, two_sided_p
from olsformula.inference.diagnostics.residual_tests import SHAPIRO_ROWS, shapiro_wilk
from olsformula.inference.diagnostics.residuals import z_scores
from olsformula.inference.diagnostics.working.rows import FITTED, Predictor, WorkingRows
from olsformula.inference.diagnostics.working.symptom import ALPHA, Sizes, Symptom
from olsformula.language.values import Factor

CURVE_SHARES = Sizes(slight=0.003, large=0.01, alarming=0.1)
BINARY_CURVE_SHARES = Sizes(slight=0.001, large=0.004, alarming=0.03)  # most of a 0/1 outcome's variation is noise
_SPREAD_RATIOS = Sizes(slight=1.15, large=1.3, alarming=2.0)
_SKEWNESSES = Sizes(slight=0.35, large=0.5, alarming=1.0)


def curvature(
    rows: WorkingRows, predictors: Sequence[Predictor], sizes: Sizes = CURVE_SHARES, least_variance: float = 0.0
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
            tests.append(Symptom(p_value=float(p_value), effect=score**2 / total, variable=predictor.name))
    if not tests:
        return Symptom()
    p_value = min(1.0, len(tests) * min(test.p_value for test in tests))
    significant = [test for test in tests if test.p_value * len(tests) < ALPHA]
    best = max(significant, key=_merit) if significant else min(tests, key=lambda test: test.p_value)
    return best._replace(grade=sizes.grade(p_value, best.effect), p_value=p_value)


def _merit(test: Symptom) -> float:
    """A curve in a named predictor is easier to act on than one in the fitted values."""
    return 0.7 * test.effect if test.variable == FITTED else test.effect


def _new_curves(rows: WorkingRows, predictor: Predictor) -> Array:
    """Of length 1. The curves in the ranks keep their power when a few values lie far out."""
    x, ranks = z_scores(predictor.values), predictor.ranks
    curves = np.array([x * x, x * x * x, ranks, ranks * ranks]) * np.sqrt(rows.weights)
    directions = rows.residualized(curves)
    lengths = np.linalg.norm(directions, axis=1)
    is_new = lengths > 1e-3 * np.linalg.norm(curves, axis=1)
    return np.asarray(directions[is_new] / lengths[is_new, np.newaxis])


def standardized(rows: WorkingRows, residuals: Array) -> Array:
    return np.asarray(residuals / np.sqrt(np.maximum(1 - rows.leverage, 0.01)))


def changing_spread(rows: WorkingRows, residuals: Array, predictors: Sequence[Predictor]) -> Symptom:
    """The effect is the widest spread over the narrowest, among thirds of a variable or a factor's levels."""
    values = standardized(rows, residuals)
    spreads = np.abs(values - np.median(values))  # about the median, as Brown and Forsythe do, so skew does no harm
    spreads = np.minimum(spreads, np.quantile(spreads, 0.99))
    spreads = np.where(rows.leverage < 0.99, spreads, spreads.mean())
    if not spreads.std():
        return Symptom()
    tests = [*_spread_trends(rows, spreads, predictors), *_spread_differences(rows, spreads)]
    if not tests:
        return Symptom()
    best = min(tests, key=lambda test: test.p_value)
    p_value = min(1.0, len(tests) * best.p_value)
    return best._replace(grade=_SPREAD_RATIOS.grade(p_value, best.effect), p_value=p_value)


def _spread_trends(rows: WorkingRows, spreads: Array, predictors: Sequence[Predictor]) -> Iterator[Symptom]:
    centred = spreads - spreads.mean()
    for predictor in predictors:
        trend = predictor.ranks / np.linalg.norm(predictor.ranks)
        slope = float(trend @ centred)
        variance = max(rows.variance_of_sum(trend * (centred - slope * trend)), 1e-300)
        p_value = float(two_sided_p(slope / math.sqrt(variance), rows.independent_count - 2))
        thirds = np.digitize(predictor.ranks, [-1 / 3, 0, 1 / 3] if rows.size > 400 else [-1 / 3, 1 / 3])
        yield Symptom(p_value=p_value, effect=_spread_ratio(spreads, thirds), variable=predictor.name)


def _spread_differences(rows: WorkingRows, spreads: Array) -> Iterator[Symptom]:
    factors = {key: rows.frame.value(key) for key, each in rows.model.design.variables.items() if each.levels}
    codings = {key: factor.codes for key, factor in factors.items() if isinstance(factor, Factor)} | rows.groups
    centred = spreads - spreads.mean()
    for key, codes in codings.items():
        sizes = np.bincount(codes)
        levels = int(np.count_nonzero(sizes))
        if not 2 <= levels <= rows.size / 8:
            continue
        between = float(np.sum(np.bincount(codes, centred) ** 2 / np.maximum(sizes, 1)))
        within = max(float(centred @ centred) - between, 1e-300)
        statistic = (between / (levels - 1)) / (within / (rows.size - levels))
        p_value = float(f_tail(statistic, levels - 1, rows.size - levels))
        # Among many small groups, chance alone makes some far wider than others.
        means = np.bincount(codes, centred)[codes] / sizes[codes]
        shrunk = spreads.mean() + means * max(1 - 1 / max(statistic, 1e-300), 0.0)
        yield Symptom(p_value=p_value, effect=_spread_ratio(shrunk, codes), variable=key)


def _spread_ratio(spreads: Array, groups: Array) -> float:
    """The widest group's spread over the narrowest's. Among many groups, the ninth decile over the first."""
    sizes = np.bincount(groups)
    means = ((np.bincount(groups, spreads) + spreads.mean()) / (sizes + 1))[sizes > 0]
    low, high = np.quantile(means, [0, 1] if len(means) <= 10 else [0.1, 0.9])
    return float(high / low)


def non_normality(values: Array, of: str = "") -> Symptom:
    """The effect is the skewness, and the detail the excess kurtosis."""
    if len(values) < 8 or not np.ptp(values):
        return Symptom()
    z = z_scores(values)
    skewness, kurtosis = float(np.mean(z * z * z)), float(np.mean(np.square(z * z))) - 3
    p_value = shapiro_wilk(z[:: math.ceil(len(z) / SHAPIRO_ROWS)]).p_value
    return Symptom(_SKEWNESSES.grade(p_value, max(abs(skewness), abs(kurtosis) / 2)), p_value, skewness, of, kurtosis)
