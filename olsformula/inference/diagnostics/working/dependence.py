"""Whether residuals follow the one before, a grouping that the model lacks, or a slope that differs between groups."""

from __future__ import annotations

import math
from collections.abc import Collection
from functools import partial

import numpy as np

from olsformula.arrays import Array
from olsformula.distributions import f_tail, two_sided_p
from olsformula.inference.diagnostics.check.symptom import Grade, Symptom, graded
from olsformula.inference.diagnostics.omitted import OmittedGrouping
from olsformula.inference.diagnostics.series import Order
from olsformula.inference.diagnostics.working.rows import WorkingRows

_CORRELATIONS = partial(graded, visible=0.05, matters=0.1, alarming=0.5)
_GROUP_CORRELATIONS = partial(graded, visible=0.01, matters=0.05, alarming=math.inf)
# Nearly any real frame has a factor that would add a little, and a model need not hold them all.
_TERM_SHARES = partial(graded, visible=0.05, matters=0.2, alarming=0.5)
_SLOPE_SHARES = partial(graded, visible=0.02, matters=0.05, alarming=0.4)


def grouped_correlation(grouping: OmittedGrouping) -> Symptom:
    """The effect is the correlation of residuals within the groups."""
    correlation = grouping.intraclass_correlation
    grade = _GROUP_CORRELATIONS(grouping.p_value, correlation)
    if grouping.is_term:
        grade = _TERM_SHARES(grouping.p_value, grouping.share)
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
        products += squares / np.maximum(np.bincount(codes)[codes][order.pairs.later] - 1, 1)
    correlation = min(float(products.sum() / squares.sum()), 1.0)
    error = math.sqrt(max(float(products.var()) * len(products), 1e-300))
    p_value = float(two_sided_p(products.sum() / error, len(products) - 1))
    grade = _CORRELATIONS(p_value, correlation)
    if grade is Grade.WARNING and not order.is_certain:
        grade = Grade.LOOK
    return Symptom(grade, p_value, correlation)


def varying_slope(rows: WorkingRows, group: str, has_slopes: Collection[str]) -> Symptom:
    """The effect is the share of the residual variation that a slope for each group explains, beyond chance."""
    codes, weights = rows.groups[group], rows.weights
    totals = np.maximum(np.bincount(codes, weights), 1e-300)
    roots = np.sqrt(weights)
    residuals = rows.residuals - roots * (np.bincount(codes, roots * rows.residuals) / totals)[codes]
    total, groups = float(residuals @ residuals), int(np.count_nonzero(np.bincount(codes)))
    tests = []
    for predictor in rows.predictors:
        x = predictor.values / np.abs(predictor.values).max()
        within = roots * (x - (np.bincount(codes, weights * x) / totals)[codes])
        spreads = np.bincount(codes, within**2)
        varies = spreads > 1e-20 * totals
        slopes = int(np.count_nonzero(varies)) - 1
        df = rows.size - groups - slopes - rows.model.rank
        if predictor.name in has_slopes or slopes < 3 or df < 5:
            continue
        explained = float(np.sum(np.bincount(codes, within * residuals)[varies] ** 2 / spreads[varies]))
        # Errors that fan out make slopes vary more by chance, so the noise is also judged where the slopes lean on it.
        own_slopes = np.bincount(codes, within * residuals) / np.where(varies, spreads, np.inf)
        shares = within**2 / np.where(varies, spreads, np.inf)[codes]
        room = np.maximum(1 - weights / totals[codes] - shares, 0.0)
        left = residuals - own_slopes[codes] * within
        noise_at_ends = float(shares @ left**2) / max(float(shares @ room), 1.0)
        noise = max((total - explained) / df, noise_at_ends, 1e-300)
        p_value = float(f_tail(explained / slopes / noise, slopes, df))
        tests.append(Symptom(p_value=p_value, effect=(explained - slopes * noise) / total, variables=(predictor.name,)))
    if not tests:
        return Symptom()
    best = min(tests, key=lambda test: test.p_value)
    p_value = min(1.0, len(tests) * best.p_value)
    return best._replace(grade=_SLOPE_SHARES(p_value, best.effect), p_value=p_value)
