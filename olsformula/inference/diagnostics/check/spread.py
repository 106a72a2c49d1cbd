"""Whether the errors' spread changes, and whether their shape is normal once it is evened out.

The distances of the standardized residuals from their median are regressed on the ranks of each predictor, and on
each factor. That is Brown and Forsythe's test, which skewness does not mislead.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from olsformula.arrays import Array
from olsformula.distributions import f_tail
from olsformula.inference.diagnostics.check.dependence import Dependence
from olsformula.inference.diagnostics.check.symptom import FITTED, SPREAD_RATIO, Grade, Symptom, Thresholds
from olsformula.inference.diagnostics.check.trial import Trial
from olsformula.inference.diagnostics.one_way import f_statistic, group_count, group_means
from olsformula.inference.diagnostics.residual_tests import SHAPIRO_ROWS, shapiro_wilk
from olsformula.inference.diagnostics.residuals import z_scores
from olsformula.language.quantiles import quantiles

SHAPE_SIZE = Thresholds(visible=0.3, matters=0.5, alarming=1.25)
_FEWEST_IN_LEVEL = 5
_WEIGHT_OF_ENDS = 0.3


class _SpreadTest(NamedTuple):
    p_value: float
    variable: str
    scores: Array  # for each row: a number from -1 to 1, or the code of a level
    is_factor: bool
    weight: float = 1.0  # its share of the level, relative to the other tests


def spread_symptom(trial: Trial, dependence: Dependence) -> tuple[Symptom, Array]:
    """The effect is the widest spread over the narrowest, among thirds of a variable or a factor's levels.

    The standardized residuals come too, with their spread evened out if it changes.
    """
    has_residual = trial.leverage < 1 - 1e-6
    values = trial.scaled / np.sqrt(np.maximum(1 - trial.leverage, 1e-8))
    spreads = np.abs(values - np.median(values))
    capped = np.minimum(spreads, quantiles(spreads, np.array([0.99]))[0])
    spreads = np.where(has_residual, capped, spreads.mean())
    tests = []
    if spreads.std() > 1e-9 * spreads.mean():
        centred = spreads - spreads.mean()
        tests = [*_trend_tests(trial, centred, dependence), *_level_tests(trial, centred, dependence)]
    if not tests:
        return Symptom(), values[has_residual]
    best = min(tests, key=lambda test: test.p_value / test.weight)
    p_value = min(1.0, sum(test.weight for test in tests) * best.p_value / best.weight)
    ratio = spread_ratio(spreads, best.scores if best.is_factor else thirds_of(best.scores))
    grade = SPREAD_RATIO.grade(p_value, ratio)
    if grade is Grade.WARNING:
        groups = best.scores if best.is_factor else _sixths(best.scores)
        values = values / _mean_spreads(spreads, groups)[groups]
    symptom = Symptom(grade, p_value, ratio, severity=math.log(ratio, 8), variables=(best.variable,))
    return symptom, values[has_residual]


def shape_symptom(values: Array) -> Symptom:
    """Shapiro and Wilk's test. The effect is the skewness, and the detail the excess kurtosis."""
    if len(values) < 3 or not np.ptp(values):
        return Symptom()
    skewness, kurtosis = moments(values)
    step = math.ceil(len(values) / SHAPIRO_ROWS)
    p_value = shapiro_wilk(z_scores(values)[::step]).p_value
    size = shape_size(skewness, kurtosis)
    grade = SHAPE_SIZE.grade(p_value, size)
    return Symptom(grade, p_value, skewness, severity=size / 4, detail=kurtosis)


def shape_size(skewness: float, kurtosis: float) -> float:
    return max(abs(skewness), abs(kurtosis) / 2)


def moments(values: Array) -> tuple[float, float]:
    """The skewness and the excess kurtosis."""
    z = z_scores(values)
    squares = z * z
    return float(squares @ z) / len(z), float(squares @ squares) / len(z) - 3


def _trend_tests(trial: Trial, centred: Array, dependence: Dependence) -> Iterator[_SpreadTest]:
    """F tests that the centred spreads rise along a predictor, or towards both its ends."""
    total, rows, df = float(centred @ centred), trial.size, trial.df - 1
    for predictor in trial.predictors:
        # The usual fault is a spread that grows with the mean, so that test has the most weight.
        is_mean = predictor.name == FITTED or len(trial.predictors) == 1
        trend_weight = len(trial.predictors) + len(trial.factors) if is_mean else 1.0
        towards_ends = 2 * np.abs(predictor.ranks) - 1
        for scores, weight in ((predictor.ranks, trend_weight), (towards_ends, _WEIGHT_OF_ENDS)):
            variation = float(scores.var())
            if variation <= 1e-3:
                continue
            trend = scores - scores.mean()
            slope = float(trend @ centred) / (variation * rows)
            r_squared = slope**2 * variation * rows / total
            statistic = df * r_squared / max(1 - r_squared, 1e-12)
            statistic /= dependence.inflation(trend, centred - slope * trend)
            yield _SpreadTest(float(f_tail(statistic, 1, df)), predictor.name, scores, is_factor=False, weight=weight)


def _level_tests(trial: Trial, centred: Array, dependence: Dependence) -> Iterator[_SpreadTest]:
    """F tests that the centred spreads differ between the levels of a factor."""
    for key, codes in trial.factors.items():
        groups = group_count(codes)
        if not 2 <= groups <= trial.size / _FEWEST_IN_LEVEL:
            continue
        df_within = min(trial.size - groups, trial.df)
        means = group_means(centred, codes)
        statistic = f_statistic(centred, codes, groups - 1, df_within) / dependence.inflation(means, centred - means)
        yield _SpreadTest(float(f_tail(statistic, groups - 1, df_within)), key, codes, is_factor=True)


def thirds_of(scores: Array) -> Array:
    """The third of the range from -1 to 1 that holds each score. If one holds all, they are split at their mean."""
    thirds = (scores > -1 / 3).astype(np.intp) + (scores > 1 / 3)
    if np.ptp(thirds):
        return np.asarray(thirds)
    return np.asarray(scores > scores.mean(), dtype=np.intp)


def _sixths(scores: Array) -> Array:
    """The sixth of the range from -1 to 1 that holds each score."""
    return np.asarray((scores + 1) * 2.999, dtype=np.intp)


def _mean_spreads(spreads: Array, groups: Array) -> Array:
    """Each group's mean, shrunk towards the overall mean by the weight of one row, so that none is 0."""
    return np.asarray((np.bincount(groups, spreads) + spreads.mean()) / (np.bincount(groups) + 1))


def spread_ratio(spreads: Array, groups: Array) -> float:
    """The widest group's spread over the narrowest's. Among many groups, the ninth decile over the first."""
    means = _mean_spreads(spreads, groups)[np.bincount(groups) > 0]
    if len(means) <= 10:
        return float(means.max() / means.min())
    low, high = quantiles(means, np.array([0.1, 0.9]))
    return float(high / low)
