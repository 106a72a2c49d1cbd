"""Whether residuals follow the one before, a grouping that the model lacks, or a slope that differs between groups."""

from __future__ import annotations

import math
from collections.abc import Collection

import numpy as np

from olsformula.arrays import Array
from olsformula.distributions import f_tail, two_sided_p
from olsformula.inference.diagnostics.omitted import OmittedGrouping
from olsformula.inference.diagnostics.series import Order
from olsformula.inference.diagnostics.working.rows import WorkingRows
from olsformula.inference.diagnostics.working.symptom import Sizes, Symptom

_CORRELATIONS = Sizes(slight=0.05, large=0.1, alarming=0.4)
_GROUP_CORRELATIONS = Sizes(slight=0.01, large=0.05, alarming=0.3)
_SLOPE_SHARES = Sizes(slight=0.02, large=0.05, alarming=0.25)


def grouped_correlation(grouping: OmittedGrouping) -> Symptom:
    """The effect is the correlation of residuals within the groups.

    Differences between the few values of a numeric predictor are a curve, which is for linearity to warn of.
    """
    correlation = grouping.intraclass_correlation
    grade = _GROUP_CORRELATIONS.grade(grouping.p_value, correlation)
    if grade == "warning" and grouping.is_predictor and grouping.is_term:
        grade = "look"
    return Symptom(grade, grouping.p_value, correlation, grouping.name)


def serial_correlation(rows: WorkingRows, residuals: Array, order: Order) -> Symptom:
    """The effect is the correlation of a residual with the one before. The variable is the unit of a panel.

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
    grade = _CORRELATIONS.grade(p_value, correlation)
    if grade == "warning" and not order.is_certain:
        grade = "look"
    return Symptom(grade, p_value, correlation, order.unit or "")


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
        noise = max(total - explained, 1e-300) / df
        p_value = float(f_tail(explained / slopes / noise, slopes, df))
        tests.append(Symptom(p_value=p_value, effect=(explained - slopes * noise) / total, variable=predictor.name))
    if not tests:
        return Symptom()
    best = min(tests, key=lambda test: test.p_value)
    p_value = min(1.0, len(tests) * best.p_value)
    return best._replace(grade=_SLOPE_SHARES.grade(p_value, best.effect), p_value=p_value)
