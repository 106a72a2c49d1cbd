"""The parameters of a `gls`'s errors, and the search for the most likely ones."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
import scipy

from olsformula.arrays import Array
from olsformula.design.data import ModelData
from olsformula.errors import DataError, ModelError
from olsformula.models.structures import ErrorStructure, Structure
from olsformula.models.whitening import Autoregressive, CompoundSymmetry, Correlation, Variance

_MOST_PARAMETERS = 200
WIDEST = 16.0  # of the parameters as the search sees them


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

    def ordered(self, rows: Array) -> Array:
        return rows[:, self.order] if (np.diff(self.order) < 0).any() else rows

    def log_deviations(self, free: Array) -> Array:
        parts = (each.log_deviations(free[start:][: each.count]) for each, start in zip(self.variances, self.edges))
        return sum(parts, np.zeros(len(self.order)))

    def prepared(self, free: Array, rows: Array, compress: bool = False) -> tuple[Array, ...]:
        """All that does not depend on the correlation's parameter. The rows are in `order`."""
        if self.variances:
            logs = self.log_deviations(free)[self.order]
            rows = rows * np.exp(np.clip(logs.mean() - logs, -100, 100))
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


def most_likely(whitener: Whitener, basis: Array, restricted: bool, start: Array | None) -> Array:
    count, rows = int(whitener.edges[-1]), basis.shape[1] - (len(basis) - 1) * restricted
    if not count:
        return np.zeros(0)
    constant = whitener.prepared(np.zeros(count), basis, compress=True) if count == whitener.own_count else None

    def misfit(free: Array) -> float:
        """Minus the profiled log-likelihood for each row, less a constant."""
        whitened = whitener.whitened(free, constant or whitener.prepared(free, basis))
        factor, failed = scipy.linalg.lapack.dpotrf(whitened @ whitened.T)
        if failed:
            return 1e3
        logs = np.log(factor.diagonal())
        return float(logs[-1] + (whitener.log_determinant(free) / 2 + restricted * logs[:-1].sum()) / rows)

    if start is None:
        start = np.zeros(count)
        if whitener.own_count:  # a coarse look first: with gaps in time the likelihood can be flat at zero
            trials = np.outer([-5, -3, -1.5, -0.5, 0.5, 1.5, 3, 5], np.eye(count)[0])
            start = min(trials, key=misfit)
    if count == whitener.own_count:
        bounds = (start[0] - 2 if start[0] > -5 else -WIDEST, start[0] + 2 if start[0] < 5 else WIDEST)
        return np.array([scipy.optimize.fminbound(lambda x: misfit(np.array([x])), *bounds, xtol=1e-7)])
    limits_of_search = [(-WIDEST, WIDEST)] * count
    found = scipy.optimize.minimize(
        misfit, start, method="L-BFGS-B", bounds=limits_of_search, options={"ftol": 1e-14, "gtol": 1e-7, "eps": 1e-7}
    )
    return np.asarray(found.x)
