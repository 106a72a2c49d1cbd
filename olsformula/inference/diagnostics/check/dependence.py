"""Whether residuals resemble those of their group, or the one before them in a series."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from olsformula.arrays import Array
from olsformula.distributions import f_tail, two_sided_p
from olsformula.inference.diagnostics.check.symptom import (
    FACTOR_SHARE,
    INTRACLASS_CORRELATION,
    SERIAL_CORRELATION,
    Grade,
    Symptom,
)
from olsformula.inference.diagnostics.check.trial import Trial, orthonormal
from olsformula.inference.diagnostics.one_way import between_squares, group_count


class Groups(NamedTuple):
    """`codes` has an entry for each row of the data."""

    name: str
    codes: Array
    is_cluster: bool  # too many levels for a term
    multiplicity: float  # the factor by which a p-value must grow, since other columns were tried
    is_material: bool = True  # whether allowing for it changes the estimates or their standard errors


class Structure(NamedTuple):
    """How the rows hang together. `earlier` holds, for each row of the data, the one before it in time, or -1."""

    groups: Groups | None = None
    earlier: Array | None = None

    def pairs(self, trial: Trial) -> tuple[Array, Array]:
        """The later and the earlier of each two consecutive rows of a trial."""
        if self.earlier is None:
            return np.empty(0, np.intp), np.empty(0, np.intp)
        before = self.earlier[trial.positions]
        order = np.argsort(trial.positions, kind="stable")
        found = order[np.minimum(np.searchsorted(trial.positions, before, sorter=order), trial.size - 1)]
        later = np.flatnonzero(trial.positions[found] == before)
        return later, found[later]


class Dependence:
    """By how much dependence between rows raises the variance of an inner product with the residuals."""

    def __init__(self, trial: Trial, structure: Structure) -> None:
        self._later, self._earlier = structure.pairs(trial)
        groups = structure.groups
        self._codes = groups.codes[trial.positions] if groups and groups.is_cluster else None

    def inflation(self, direction: Array, residuals: Array) -> float:
        return max(self._serial(direction, residuals), self._clustered(direction, residuals))

    def _serial(self, direction: Array, residuals: Array) -> float:
        """(1 + ab) / (1 - ab), as if the two were AR(1) series with the correlations a and b."""
        if not len(self._later):
            return 1.0
        product = 1.0
        for values in (direction, residuals):
            product *= float(values[self._later] @ values[self._earlier]) / max(float(values @ values), 1e-300)
        product = min(max(product, 0.0), 0.95)
        return (1 + product) / (1 - product)

    def _clustered(self, direction: Array, residuals: Array) -> float:
        if self._codes is None:
            return 1.0
        scores = direction * residuals
        totals = np.bincount(self._codes, scores)
        return max(float(totals @ totals) / max(float(scores @ scores), 1e-300), 1.0)


def serial_symptom(trial: Trial, structure: Structure) -> Symptom:
    """Breusch and Godfrey's test. The effect is the correlation of each residual with the one before."""
    later, earlier = structure.pairs(trial)
    if len(later) < 5:
        return Symptom()
    residuals = trial.scaled
    previous = np.zeros((1, trial.size))
    previous[0, later] = residuals[earlier]
    basis = orthonormal(trial.residualized(previous), previous)
    if not len(basis):
        return Symptom()
    slope = float(basis[0] @ residuals)
    left = residuals - slope * basis[0]
    variance = max(float(left @ left) / (trial.df - 1), float(np.sum((basis[0] * left) ** 2)), 1e-300)
    p_value = float(two_sided_p(slope / math.sqrt(variance), trial.df - 1))
    share_paired = len(later) / (trial.size - 1)  # below 1 in a panel
    correlation = float(np.clip(residuals @ previous[0] / share_paired, -1, 1))
    # A lagged response hides the correlation from the residuals, but not from the test.
    size = max(abs(correlation), abs(slope))
    grade = SERIAL_CORRELATION.grade(p_value, size)
    return Symptom(grade, p_value, correlation, severity=size)


def group_symptom(trial: Trial, structure: Structure) -> Symptom:
    """The effect is the share of the residual variation between groups, and the detail the intraclass correlation."""
    if not (groups := structure.groups):
        return Symptom()
    codes = groups.codes[trial.positions]
    levels = group_count(codes)
    if not 1 < levels < trial.size:
        return Symptom()
    centred = trial.scaled - trial.scaled.mean()
    share = between_squares(centred, codes) / float(centred @ centred)
    statistic = (share / (levels - 1)) / (max(1 - share, 1e-12) / (trial.size - levels))
    p_value = min(1.0, groups.multiplicity * float(f_tail(statistic, levels - 1, trial.size - levels)))
    correlation = max((statistic - 1) / (statistic + trial.size / levels - 1), 0.0)
    if groups.is_cluster:
        grade = INTRACLASS_CORRELATION.grade(p_value, correlation)
    else:
        grade = FACTOR_SHARE.grade(p_value, share)
        if p_value > 0.001:
            grade = min(grade, Grade.LOOK)
    if not groups.is_material:
        grade = min(grade, Grade.LOOK)
    return Symptom(grade, p_value, share, severity=share, variables=(groups.name,), detail=correlation)
