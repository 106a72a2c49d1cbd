"""Whether residuals follow the one before, a grouping that the model lacks, or a slope that differs between groups."""

from __future__ import annotations

import math
from collections.abc import Collection

import numpy as np

from olsformula.arrays import Array
from olsformula.distributions import f_tail, two_sided_p
from olsformula.inference.diagnostics.check.predictors import Predictor
from olsformula.inference.diagnostics.check.symptom import (
    FACTOR_SHARE,
    FEWEST_DF,
    INTRACLASS_CORRELATION,
    SERIAL_CORRELATION,
    Grade,
    Symptom,
    Thresholds,
)
from olsformula.inference.diagnostics.omitted import OmittedGrouping
from olsformula.inference.diagnostics.one_way import group_count
from olsformula.inference.diagnostics.series import Order
from olsformula.inference.diagnostics.working.rows import WorkingRows

_SLOPE_SHARE = Thresholds(visible=0.02, matters=0.05, alarming=0.4)
_LONG_PANEL = 30  # periods, from which the bias of a lagged response is small


def grouped_correlation(grouping: OmittedGrouping) -> Symptom:
    """The effect is the correlation of residuals within the groups."""
    correlation = grouping.intraclass_correlation
    if grouping.is_term:
        grade = FACTOR_SHARE.grade(grouping.p_value, grouping.share)
    else:
        grade = INTRACLASS_CORRELATION.grade(grouping.p_value, correlation)
    return Symptom(grade, grouping.p_value, correlation, variables=(grouping.name,))


def serial_correlation(rows: WorkingRows, residuals: Array, order: Order) -> Symptom:
    """The effect is the correlation of a residual with the one before.

    Taking out the mean of T rows makes independent errors correlate -1 / (T - 1), which is added back. Random effects
    take out less, and slopes more, so only a positive correlation counts.
    """
    later, earlier = residuals[order.pairs.later], residuals[order.pairs.earlier]
    squares = (later**2 + earlier**2) / 2
    products = later * earlier
    if rows.model.formula.absorbed and order.unit in rows.groups:
        codes = rows.groups[order.unit]
        periods = np.bincount(codes)[codes[order.pairs.later]]
        products += squares / np.maximum(periods - 1, 1)
    correlation = min(float(products.sum() / squares.sum()), 1.0)
    error = math.sqrt(max(float(products.var()) * len(products), 1e-300))
    p_value = float(two_sided_p(products.sum() / error, len(products) - 1))
    grade = SERIAL_CORRELATION.grade(p_value, correlation)
    if grade is Grade.WARNING and not order.is_certain:
        grade = Grade.LOOK
    return Symptom(grade, p_value, correlation)


def periods_of_short_panel(rows: WorkingRows, order: Order) -> float | None:
    """The periods per unit, if they are so few that absorbing the units biases a lagged response.

    A unit's mean holds the errors that its lagged responses hold too (Nickell, 1981).
    """
    if not order.has_lagged_response or order.unit not in rows.groups:
        return None
    periods = rows.size / group_count(rows.groups[order.unit])
    return periods if periods < _LONG_PANEL else None


def varying_slope(rows: WorkingRows, group: str, has_slopes: Collection[str]) -> Symptom:
    """The effect is the share of the residual variation that a slope for each group explains, beyond chance."""
    candidates = [predictor for predictor in rows.predictors if predictor.name not in has_slopes]
    tests = [test for predictor in candidates if (test := _slope_test(rows, rows.groups[group], predictor))]
    return _SLOPE_SHARE.most_significant(tests)


def _slope_test(rows: WorkingRows, codes: Array, predictor: Predictor) -> Symptom | None:
    """The F test of a line through each group's residuals, or None if too few groups have room for one."""
    weights, roots = rows.weights, np.sqrt(rows.weights)
    totals = np.maximum(np.bincount(codes, weights), 1e-300)

    def within_groups(whitened: Array) -> Array:
        return np.asarray(whitened - roots * (np.bincount(codes, roots * whitened) / totals)[codes])

    residuals = within_groups(rows.residuals)
    x = within_groups(roots * predictor.values / np.abs(predictor.values).max())
    x_squares = np.bincount(codes, x**2)
    has_slope = x_squares > 1e-20 * totals
    x_squares[~has_slope] = np.inf  # which gives the group a slope of 0
    df_slopes = int(np.count_nonzero(has_slope)) - 1
    df = rows.size - group_count(codes) - df_slopes - rows.model.rank
    if df_slopes < 3 or df < FEWEST_DF:
        return None
    products = np.bincount(codes, x * residuals)
    slopes = products / x_squares
    explained, total = float(slopes @ products), float(residuals @ residuals)

    # Errors that fan out make slopes vary more by chance, so the noise is also judged where the slopes lean on it.
    slope_leverage = x**2 / x_squares[codes]
    one_minus_h = np.maximum(1 - weights / totals[codes] - slope_leverage, 0.0)
    left = residuals - slopes[codes] * x
    noise_at_ends = float(slope_leverage @ left**2) / max(float(slope_leverage @ one_minus_h), 1.0)
    noise = max((total - explained) / df, noise_at_ends, 1e-300)
    p_value = float(f_tail(explained / df_slopes / noise, df_slopes, df))
    return Symptom(p_value=p_value, effect=(explained - df_slopes * noise) / total, variables=(predictor.name,))
