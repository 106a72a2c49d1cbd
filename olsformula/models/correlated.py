"""Generalised least squares: estimate the structure of the errors, whiten the rows, and solve as usual."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import numpy as np
import scipy

from olsformula import limits
from olsformula.arrays import Array
from olsformula.design.data import ModelData
from olsformula.design.design import Batch, Design
from olsformula.errors import DataError, ModelError, warn
from olsformula.models.linear import LinearModel, fit_linear, normal_loglik
from olsformula.models.model import Model, problem_of
from olsformula.models.structures import ErrorStructure, Structure
from olsformula.models.whitening import Autoregressive, CompoundSymmetry, Correlation, Variance
from olsformula.solve.block import Block, Layout
from olsformula.solve.least_squares import solve
from olsformula.solve.solution import Solution

_MOST_PARAMETERS = 200
_WIDEST = 16.0  # of the parameters as the search sees them
_ROUNDS = 50


class Estimated(NamedTuple):
    structure: Structure
    values: dict[str, float]
    count: int  # type: ignore[assignment]


@dataclass(frozen=True)
class CorrelatedModel(Model):
    """The solution is that of the whitened rows, whose standard deviations have a geometric mean of 1."""

    errors: ErrorStructure
    restricted: bool
    estimated: tuple[Estimated, ...]
    log_likelihood: float
    log_scale: float  # of that geometric mean on nlme's scale
    deviations: Array
    whitened_residuals: Array

    kind = "gls"
    residual_types = ("response", "pearson", "normalized")

    @property
    def likelihood_rows(self) -> int:
        return self.df_residual if self.restricted else self.nobs

    @property
    def _whitened_sigma(self) -> float:
        return math.sqrt(self.solution.rss / self.likelihood_rows)

    @property
    def sigma(self) -> float:
        return float(self._whitened_sigma * np.exp(-self.log_scale))

    @property
    def parameter_count(self) -> int:
        return self.rank + 1 + sum(each.count for each in self.estimated)

    @property
    def settings(self) -> dict[str, str]:
        return {"method": '"REML"' if self.restricted else '"ML"'}

    def loglik(self) -> float:
        return self.log_likelihood

    def refit(self, data: ModelData, design: Design) -> CorrelatedModel:
        return fit_correlated(data, design, self.errors, self.restricted)

    def as_independent(self) -> LinearModel:
        return fit_linear(self.data, self.design)

    def residuals(self, batch: Batch, kind: str) -> Array:
        if kind == "normalized":
            return self.whitened_residuals[batch.span] / self._whitened_sigma
        residuals = batch.response - self.predictor(batch)
        return residuals / (self.deviations[batch.span] * self._whitened_sigma) if kind == "pearson" else residuals


class _Whitener:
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
        return rows[:, self.order] if self.correlation else rows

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
            found.append(
                Estimated(
                    self.structure,
                    {"Phi" if self.structure.name == "corAR1" else "Rho": self.parameter(free)},
                    self.own_count,
                )
            )
        for each, start in zip(self.variances, self.edges):
            values, name = each.parameters(free[start:][: each.count]), each.structure.name
            labels = (
                each.labels if each.structure.groups else {"varPower": ["power"], "varExp": ["expon"]}.get(name, [])
            )
            found.append(
                Estimated(
                    each.structure,
                    dict(zip(labels, (np.exp(values) if name == "varIdent" else values).tolist())),
                    each.count,
                )
            )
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


def fit_correlated(data: ModelData, design: Design, errors: ErrorStructure, restricted: bool) -> CorrelatedModel:
    frame = data.whole("gls")
    if frame.size * (design.width + 1) > limits.BASIS_CELLS:
        raise ModelError(f"gls holds the design in memory, and is limited to {limits.BASIS_CELLS:,} rows times columns")
    plain = fit_linear(data, design)
    if plain.df_residual < 1 or plain.is_perfect:
        raise ModelError("gls estimates the errors' structure from residuals, but this model fits the data exactly")
    columns = plain.of_frame(
        lambda _, batch: batch.block.posed(plain.residuals(batch, "response"), None).dense(), frame
    )
    # The search sees an orthonormal basis and the plain residuals, whose cross-products lose no digits.
    basis = np.vstack([plain.solution.factor.whitener.T @ columns[:-1], columns[-1] / math.sqrt(plain.deviance)])
    model: Model = plain
    previous = None
    for _ in range(_ROUNDS):
        whitener = _Whitener(errors, data, model.of_frame(type(model).fitted, frame))
        free = _most_likely(whitener, whitener.ordered(basis), restricted, previous)
        model = _solved(plain, columns, whitener, free, errors, restricted)
        has_settled = previous is not None and np.allclose(free, previous, 0, 1e-5)
        if has_settled or not any(part.uses_fitted for part in errors.variances):
            break
        previous = free
    else:
        warn("the variance as a function of the fitted values did not settle. Name a column: form = ~ x.")
    if (np.abs(free) > _WIDEST - 4).any():
        warn("a parameter of the errors' structure ran to the edge of its range, so the standard errors may be wrong.")
    assert isinstance(model, CorrelatedModel)
    return model


def _most_likely(whitener: _Whitener, basis: Array, restricted: bool, start: Array | None) -> Array:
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
        bounds = (start[0] - 2 if start[0] > -5 else -_WIDEST, start[0] + 2 if start[0] < 5 else _WIDEST)
        return np.array(
            [scipy.optimize.minimize_scalar(lambda x: misfit(np.array([x])), bounds=bounds, options={"xatol": 1e-7}).x]
        )
    limits_of_search = [(-_WIDEST, _WIDEST)] * count
    found = scipy.optimize.minimize(
        misfit, start, method="L-BFGS-B", bounds=limits_of_search, options={"ftol": 1e-14, "gtol": 1e-7, "eps": 1e-7}
    )
    return np.asarray(found.x)


def _solved(
    plain: LinearModel, columns: Array, whitener: _Whitener, free: Array, errors: ErrorStructure, restricted: bool
) -> CorrelatedModel:
    """The last row of `columns` holds the plain residuals, so what is solved for is the change from the plain fit."""
    data, design = plain.data, plain.design
    rows = whitener.whitened(free, whitener.prepared(free, whitener.ordered(columns)))
    layout = Layout(design.width, design.width + 1)
    blocks = [
        Block(layout, rows[:, start : start + layout.block_rows], [])
        for start in range(0, rows.shape[1], layout.block_rows)
    ]
    change = solve(
        problem_of(data, design, lambda step, merge: reduce(merge, map(step, blocks)))._replace(layout=layout)
    )
    factor = change.factor
    raw = factor.raw.copy()
    raw[:, -1] += raw[:, :-1] @ plain.solution.coefficients
    solution = Solution.of(replace(factor, raw=raw), design.layout, design.intercept)
    residuals = np.empty(rows.shape[1])
    residuals[whitener.order] = rows[-1] - change.centred_coefficients @ rows[:-1]
    logs = whitener.log_deviations(free)
    loglik = normal_loglik(solution.rss, len(logs) - factor.rank * restricted) - whitener.log_determinant(free) / 2
    loglik -= restricted * float(np.log(np.abs(factor.of_kept(factor.raw).diagonal())).sum())
    deviations = np.exp(logs - logs.mean()) * (1 if whitener.root is None else np.linalg.norm(whitener.root, axis=1))
    return CorrelatedModel(
        data,
        design,
        solution,
        errors,
        restricted,
        whitener.estimated(free),
        loglik,
        float(logs.mean()),
        deviations,
        residuals,
    )
