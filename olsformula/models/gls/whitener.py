"""The parameters of a `gls`'s errors, and the whitening that they imply."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
import scipy

from olsformula.arrays import Array
from olsformula.design.data import ModelData
from olsformula.errors import DataError, ModelError
from olsformula.models.gls.structures import ErrorStructure, Structure
from olsformula.models.gls.whitening import Autoregressive, CompoundSymmetry, Correlation, Variance

_MOST_PARAMETERS = 200


class Estimated(NamedTuple):
    structure: Structure
    values: dict[str, float]
    free_count: int


class Whitener:
    """Takes free parameters, the correlation's first, and rows along the last axis."""

    def __init__(self, errors: ErrorStructure, data: ModelData, fitted: Array) -> None:
        frame, self.structure = data.sample, errors.correlation
        self.correlation: Correlation | None = None
        if self.structure:
            self.correlation = (Autoregressive if self.structure.name == "corAR1" else CompoundSymmetry)(
                self.structure, frame
            )
            self.class_sizes = np.bincount(self.correlation.classes)
        self.order = self.correlation.order if self.correlation else np.arange(frame.size)
        self.variances = [Variance(each, frame, self.order, fitted) for each in errors.variances]
        self.root = None if errors.known is None else _cholesky(errors.known, data)
        self.own_count = int(bool(self.structure and not self.structure.is_fixed))
        self.edges = np.cumsum([self.own_count, *(variance.count for variance in self.variances)])
        if self.edges[-1] > _MOST_PARAMETERS:
            raise ModelError(
                f"the variance function has {self.edges[-1]:,} parameters, but the limit is {_MOST_PARAMETERS}"
            )

    def parameter(self, free: Array) -> float:
        assert self.correlation and self.structure
        if not self.own_count:
            if (self.structure.value or 0.0) <= self.correlation.lowest < 0:
                raise ModelError(f"with groups this large, the correlation must be above {self.correlation.lowest:.3g}")
            return self.structure.value or 0.0
        return self.correlation.lowest + (1 - self.correlation.lowest) / (1 + math.exp(-free[0]))

    def start(self) -> Array:
        """The free parameters at the values that the structures were given, or else at 0."""
        own = np.zeros(self.own_count)
        if self.own_count and self.correlation and self.structure and self.structure.value is not None:
            share = (self.structure.value - self.correlation.lowest) / (1 - self.correlation.lowest)
            own[0] = scipy.special.logit(max(share, 1e-3))
        return np.concatenate([own, *(variance.start() for variance in self.variances)])

    def ordered(self, rows: Array) -> Array:
        return rows[:, self.order] if (np.diff(self.order) < 0).any() else rows

    def log_deviations(self, free: Array) -> Array:
        parts = (each.log_deviations(free[start:][: each.count]) for each, start in zip(self.variances, self.edges))
        return sum(parts, np.zeros(len(self.order)))

    def scaled(self, free: Array, rows: Array) -> Array:
        """Over standard deviations whose geometric mean is 1. The rows are in `order`, here and below."""
        if not self.variances:
            return rows
        logs = self.log_deviations(free)[self.order]
        return np.asarray(rows * np.exp(np.clip(logs.mean() - logs, -100, 100)))

    def precision_times(self, free: Array, rows: Array) -> Array:
        if self.root is not None:
            return np.asarray(scipy.linalg.cho_solve((self.root, True), rows.T, check_finite=False).T)
        return self.correlation.precision_times(self.parameter(free), rows) if self.correlation else rows

    def prepared(self, free: Array, rows: Array, compress: bool = False) -> tuple[Array, ...]:
        """All that does not depend on the correlation's parameter."""
        rows = self.scaled(free, rows)
        if self.root is not None:
            rows = scipy.linalg.solve_triangular(self.root, rows.T, lower=True, check_finite=False).T
        if not self.correlation:
            return (rows,)
        return (
            self.correlation.compressed(rows)
            if compress
            else (rows, self.correlation.companions(rows), self.correlation.classes)
        )

    def whitened(self, free: Array, prepared: tuple[Array, ...]) -> Array:
        return self.correlation.whitened(self.parameter(free), *prepared) if self.correlation else prepared[0]

    def log_determinant(self, free: Array) -> float:
        if self.correlation:
            return float(self.class_sizes @ self.correlation.mix(self.parameter(free))[2])
        return 0.0 if self.root is None else 2 * float(np.log(self.root.diagonal()).sum())

    def estimated(self, free: Array) -> tuple[Estimated, ...]:
        found = []
        if self.structure:
            name = "Phi" if self.structure.name == "corAR1" else "Rho"
            found.append(Estimated(self.structure, {name: self.parameter(free)}, self.own_count))
        for each, start in zip(self.variances, self.edges):
            found.append(Estimated(each.structure, each.by_name(free[start:][: each.count]), each.count))
        return tuple(found)


def _cholesky(known: Array, data: ModelData) -> Array:
    frame = data.sample
    if known.shape == (frame.table.size,) * 2 and frame.kept is not None:
        known = known[np.ix_(frame.kept, frame.kept)]
    if known.shape != (frame.size,) * 2:
        raise DataError(
            f"the covariance matrix has the shape {known.shape}, but the data have {frame.table.size:,} rows"
        )
    try:
        if np.isfinite(known).all() and np.abs(known - known.T).max() <= 1e-10 * np.abs(known).max():
            return np.linalg.cholesky(known)
    except np.linalg.LinAlgError:
        pass
    raise DataError("the covariance matrix must be finite, symmetric and positive definite")
