"""What allowing for a fault does to the estimates and their standard errors."""

from __future__ import annotations

import numpy as np

from olsformula.arrays import Array
from olsformula.design.design import INTERCEPT
from olsformula.inference.diagnostics.check.trial import Trial, dummies

_MATERIAL_MOVE = 1 / 3  # of the estimate
_MATERIAL_RATIO = 4 / 3  # of the larger standard error to the smaller


def factor_is_material(base: Trial, codes: Array) -> bool:
    """Whether a factor moves a slope by a third and by two standard errors, or changes a standard error by a third."""
    is_slope = np.array([name != INTERCEPT for name in base.coefficients], dtype=bool)
    trial = base.with_columns(dummies(codes))
    if not is_slope.any() or trial.df < 1:
        return True
    before, after = (np.array(list(each.coefficients.values())) for each in (base, trial))
    has_moved = np.abs(after - before) > np.maximum(_MATERIAL_MOVE * np.abs(before), 2 * base.standard_errors)
    ratios = trial.standard_errors / base.standard_errors
    has_other_error = np.maximum(ratios, 1 / ratios) > _MATERIAL_RATIO
    return bool((has_moved | has_other_error)[is_slope].any())


def clusters_are_material(base: Trial, codes: Array) -> bool:
    """Whether clustering changes some standard error by a third."""
    clusters = dummies(codes)
    inverse = base.rows.model.solution.factor.inverse
    directions = inverse / np.abs(inverse).max(axis=1, keepdims=True, initial=0)
    scores = directions @ base.rows.coordinates(clusters * base.scaled)
    correction = len(clusters) / (len(clusters) - 1) * (base.size - 1)
    variance_ratios = correction * np.sum(scores**2, axis=1) / np.sum(directions**2, axis=1)
    return bool((np.abs(np.log(np.maximum(variance_ratios, 1e-300))) > 2 * np.log(_MATERIAL_RATIO)).any())
