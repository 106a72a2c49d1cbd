"""Generalised least squares: y = X b + e, where Var(e) = sigma^2 V and V has parameters of its own.

Those parameters maximise the likelihood, or under REML the likelihood of the residuals (see `gls.most_likely`).
The rows are then whitened, which multiplies them by a root of the inverse of V, and least squares on them gives

    b = (X' V^-1 X)^-1 X' V^-1 y.

Where V depends on the fitted values, the two steps alternate until its parameters settle.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from olsformula import limits
from olsformula.arrays import Array
from olsformula.design.data import COPY, ModelData
from olsformula.design.design import Batch, Design
from olsformula.design.frame import ModelFrame
from olsformula.errors import ModelError, counted, warn
from olsformula.language.tree import Node
from olsformula.models.capabilities import Refittable, WithRemlOption
from olsformula.models.covariance import Covariance
from olsformula.models.folds import problem_of
from olsformula.models.gls.most_likely import AT_EDGE, NegativeLogLikelihood, most_likely
from olsformula.models.gls.structures import ErrorStructure
from olsformula.models.gls.uncertainty import satterthwaite_at
from olsformula.models.gls.whitener import Estimated, Whitener
from olsformula.models.linear import LinearModel, fit_linear, normal_loglik_of_norm
from olsformula.models.model import Model
from olsformula.models.satterthwaite import LikelihoodSatterthwaite
from olsformula.solve.block import Block, Layout
from olsformula.solve.least_squares import solve
from olsformula.solve.solution import Solution

_MOST_ROUNDS = 50
# Changes from one round to the next, within which the fit has settled.
_SETTLED_PARAMETERS = 1e-5
_SETTLED_LOGLIK = 1e-6


@dataclass(frozen=True)
class CorrelatedModel(WithRemlOption, Refittable):
    """The solution is that of the whitened rows, whose standard deviations have a geometric mean of 1."""

    errors: ErrorStructure
    estimated: tuple[Estimated, ...]
    free: Array  # the same estimates, as the search sees them
    best_loglik: float
    log_scale: float  # of that geometric mean on nlme's scale
    deviations: Array  # of each row, as a multiple of the whitened rows' sigma
    whitened_residuals: Array

    function_name = "gls"
    residual_types = ("response", "pearson", "normalized")

    @property
    def likelihood_rows(self) -> int:
        return self.df_residual if self.restricted else self.nobs

    @property
    def _whitened_sigma(self) -> float:
        return self.solution.residual_norm / math.sqrt(self.likelihood_rows)

    @property
    def sigma(self) -> float:
        with np.errstate(over="ignore"):  # it is the deviation at a covariate of 0, which may be far from the data
            return float(self._whitened_sigma * np.exp(-self.log_scale))

    @property
    def parameter_count(self) -> int:
        return self.rank + 1 + self._free_count

    @property
    def _free_count(self) -> int:
        return sum(each.free_count for each in self.estimated)

    def refit_troubles(self) -> tuple[str, ...]:
        """A maximum on the edge is still the estimate."""
        return tuple(trouble for trouble in self.troubles if trouble != AT_EDGE)

    def covariance_of_means(self) -> Covariance:
        if not self._free_count:  # V is known, so the residual degrees of freedom are exact
            return self.covariance()
        if self.satterthwaite is None:
            raise ModelError(
                f"the degrees of freedom of a gls's means are limited to {limits.BASIS_CELLS:,} variance parameters "
                "times squared coefficients. Simplify the variance function"
            )
        return replace(self.covariance(), satterthwaite=self.satterthwaite)

    @cached_property
    def satterthwaite(self) -> LikelihoodSatterthwaite | None:
        """None if V has no free parameter, or if the derivatives would be too large to hold."""
        if not self._free_count or (self._free_count + 1) * self.rank**2 > limits.BASIS_CELLS:
            return None
        frame = self.data.whole("gls")
        whitener = Whitener(self.errors, self.data, self.of_frame(type(self).fitted, frame))
        basis = whitener.ordered(_orthonormal(self, _columns_and_residuals(self, frame)))
        return satterthwaite_at(NegativeLogLikelihood(whitener, basis, restricted=self.restricted), self.free)

    def log_likelihood(self) -> float:
        return self.best_loglik

    def refit(self, data: ModelData, design: Design) -> CorrelatedModel:
        model = fit_correlated(data, design, self.errors, restricted=self.restricted)
        for trouble in model.troubles:
            warn(trouble)
        return model

    def dependent_within(self) -> tuple[Node, ...]:
        correlation = self.errors.correlation
        if self.errors.known is not None or (correlation and not correlation.groups):
            return super().dependent_within()  # which refuses, as all the rows are one group
        return correlation.groups if correlation else ()

    def refit_resample(self, data: ModelData) -> CorrelatedModel:
        """The copies of a group that was drawn twice are not correlated with each other."""
        errors = self.errors
        if correlation := errors.correlation:
            errors = errors._replace(correlation=correlation._replace(groups=(*correlation.groups, COPY)))
        return fit_correlated(data, self.design, errors, restricted=self.restricted)

    def as_independent(self) -> LinearModel:
        return fit_linear(self.data, self.design)

    def residuals(self, batch: Batch, kind: str) -> Array:
        if kind == "normalized":
            return self.whitened_residuals[batch.span] / self._whitened_sigma
        residuals = batch.response - self.predictor(batch)
        return residuals / (self.deviations[batch.span] * self._whitened_sigma) if kind == "pearson" else residuals


def fit_correlated(data: ModelData, design: Design, errors: ErrorStructure, *, restricted: bool) -> CorrelatedModel:
    frame = data.whole("gls")
    if frame.size * (design.width + 1) > limits.BASIS_CELLS:
        raise ModelError(f"gls holds the design in memory, and is limited to {limits.BASIS_CELLS:,} rows times columns")
    plain = fit_linear(data, design)
    if plain.df_residual < 1 or plain.is_perfect:
        raise ModelError("gls estimates the errors' structure from residuals, but this model fits the data exactly")
    columns = _columns_and_residuals(plain, frame)
    # The search sees an orthonormal basis and the plain residuals, whose cross-products lose no digits.
    basis = _orthonormal(plain, columns)
    model: Model = plain
    previous, previous_loglik = None, math.inf
    for _ in range(_MOST_ROUNDS):
        whitener = Whitener(errors, data, model.of_frame(type(model).fitted, frame))
        _require_enough_residuals(plain.df_residual, whitener.free_count)
        free, troubles = most_likely(whitener, whitener.ordered(basis), restricted=restricted, start=previous)
        model = _solved(plain, columns, whitener, free, errors, restricted=restricted)
        # The parameters can pause while the fitted values still move, which the likelihood shows.
        has_paused = previous is not None and np.allclose(free, previous, rtol=0, atol=_SETTLED_PARAMETERS)
        has_settled = has_paused and math.isclose(model.best_loglik, previous_loglik, abs_tol=_SETTLED_LOGLIK)
        if has_settled or not any(part.uses_fitted for part in errors.variances):
            break
        previous, previous_loglik = free, model.best_loglik
    else:
        troubles += (
            "The fit did not converge: the variance as a function of the fitted values did not settle. "
            "Name a column: form = ~ x.",
        )
    assert isinstance(model, CorrelatedModel)
    return replace(model, troubles=troubles)


def _require_enough_residuals(df_residual: int, free_count: int) -> None:
    if df_residual <= free_count:
        raise ModelError(
            f"the residuals have {counted(df_residual, 'degree')} of freedom, too few to estimate sigma and "
            f"{counted(free_count, 'parameter')} of the errors' structure. Drop terms, or simplify the structure"
        )


def _columns_and_residuals(model: Model, frame: ModelFrame) -> Array:
    """A row for each column of the centred design, and a last one for the residuals."""
    return model.of_frame(
        lambda _, batch: batch.block.overwrite_response(model.residuals(batch, "response"), None).dense(), frame
    )


def _orthonormal(model: Model, columns: Array) -> Array:
    """Those rows, combined so that they are orthonormal under the model's own whitening."""
    solution = model.solution
    return np.vstack([solution.factor.centred_inverse.T @ columns[:-1], columns[-1] / solution.residual_norm])


def _least_squares(data: ModelData, design: Design, rows: Array) -> Solution:
    """For a dense [X y], held as columns by rows."""
    layout = Layout(design.width, design.width + 1)
    starts = range(0, rows.shape[1], layout.block_rows)
    blocks = [Block(layout, rows[:, start : start + layout.block_rows], []) for start in starts]
    problem = problem_of(data, design, lambda step, merge: reduce(merge, map(step, blocks)))
    return solve(problem._replace(layout=layout))


def _solved(
    plain: LinearModel, columns: Array, whitener: Whitener, free: Array, errors: ErrorStructure, *, restricted: bool
) -> CorrelatedModel:
    """The last row of `columns` holds the plain residuals, so what is solved for is the change from the plain fit."""
    data, design = plain.data, plain.design
    rows = whitener.whitened(free, whitener.prepared(free, whitener.ordered(columns)))
    change = _least_squares(data, design, rows)
    factor = change.factor
    raw = factor.raw.copy()
    raw[:, -1] += raw[:, :-1] @ plain.solution.coefficients
    solution = Solution.of(replace(factor, raw=raw), design.layout, design.intercept)
    residuals = np.empty(rows.shape[1])
    residuals[whitener.order] = rows[-1] - change.centred_coefficients @ rows[:-1]
    logs = whitener.log_deviations(free)
    likelihood_rows = len(logs) - factor.rank if restricted else len(logs)
    loglik = normal_loglik_of_norm(solution.residual_norm, likelihood_rows) - whitener.log_determinant(free) / 2
    if restricted:  # less log |X' V^-1 X| / 2
        loglik -= float(np.log(np.abs(factor.kept_columns(factor.raw).diagonal())).sum())
    deviations = np.exp(logs - logs.mean())
    if whitener.known_root is not None:
        deviations *= np.linalg.norm(whitener.known_root, axis=1)
    return CorrelatedModel(
        data,
        design,
        solution,
        errors=errors,
        restricted=restricted,
        estimated=whitener.estimated(free),
        free=free,
        best_loglik=loglik,
        log_scale=float(logs.mean()) + whitener.log_origin(free),
        deviations=deviations,
        whitened_residuals=residuals,
    )
