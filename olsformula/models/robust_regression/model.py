"""Linear models by M-estimation, in which a row counts for less the farther it lies from the fit.

For n rows, p coefficients, the scale s and the residuals u in units of s, Huber's (1981) covariance is
tau^2 (X'WX)^-1. W holds the prior weights alone, and

    tau = s kappa sqrt(sum of psi(u)^2 / (n - p)) / mean psi'(u),
    kappa = 1 + (p / n) var psi'(u) / (mean psi'(u))^2.

So the solution is that of least squares, moved to the robust coefficients.
"""

from __future__ import annotations

import math
import operator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from olsformula.arrays import Array, inner
from olsformula.design.data import ModelData
from olsformula.design.design import Batch, Design
from olsformula.errors import counted, listed
from olsformula.models.capabilities import Refittable, WithScores
from olsformula.models.linear import LinearModel, fit_linear, require_numeric_response
from olsformula.models.robust_regression.psi import USUAL_CONSTANTS, Psi, is_within
from olsformula.models.robust_regression.search import USUAL_ITERATIONS, FixedPoint, fixed_point

_ZERO_SCALE = (
    "The scale is 0, since more than half of the rows are fitted exactly. Any other row has weight 0, and standard "
    "errors and tests have no meaning. If the response has few distinct values, use ols or glm."
)


@dataclass(frozen=True)
class RobustModel(WithScores, Refittable):
    """`exact_within` is the largest residual that keeps its weight if the scale is 0."""

    psi: Psi
    maxit: int
    scale: float
    iterations: int
    converged: bool
    exact_within: float
    has_sandwich_bread: bool = False  # see `sandwich.with_bread`

    function_name = "rlm"
    default_cluster_type = "HC0"
    residual_types = ("response", "working", "pearson")

    @property
    def description(self) -> str:
        return f"rlm, {self.psi.name} with k = {self.psi.k}"

    @property
    def settings(self) -> dict[str, str]:
        settings = {}
        if self.psi.name != "huber":
            settings["psi"] = f"psi.{self.psi.name}"
        if self.psi.k != USUAL_CONSTANTS[self.psi.name]:
            settings["k"] = f"{self.psi.k:.15g}"
        if self.maxit != USUAL_ITERATIONS:
            settings["maxit"] = str(self.maxit)
        return settings

    @property
    def sigma(self) -> float:
        return self.scale if self.df_residual else math.nan

    @property
    def deviance(self) -> float:
        return self.residual_squares

    @cached_property
    def residual_squares(self) -> float:
        return float(self.fold(_residual_squares, operator.add))

    @property
    def dispersion(self) -> float:
        return self.dispersion_root * self.dispersion_root

    @property
    def dispersion_root(self) -> float:
        return self.tau

    @cached_property
    def tau(self) -> float:
        if not self.scale or not self.df_residual:
            return math.nan
        psi_squares, slopes, slope_squares = self.fold(_sums_of_psi, operator.add).tolist()
        rows = self.nobs
        mean = slopes / rows
        if mean <= 0:
            return math.nan
        variance = (slope_squares - slopes * mean) / max(rows - 1, 1)
        kappa = 1 + self.rank / rows * variance / mean**2
        return float(self.scale * kappa * math.sqrt(psi_squares / self.df_residual) / mean)

    def discounts(self, pearson_residuals: Array) -> Array:
        """psi(u) / u: 1 for a row that counts in full, and 0 for one that is ignored."""
        if not self.scale:
            return is_within(pearson_residuals, self.exact_within)
        return self.psi.weights(pearson_residuals, self.scale)

    def robustness_weights(self, batch: Batch) -> Array:
        return self.discounts(self.pearson_residuals(batch))

    def working_weights(self, batch: Batch) -> Array:
        weights = self.robustness_weights(batch)
        return weights if batch.weights is None else weights * batch.weights

    def refit(self, data: ModelData, design: Design) -> RobustModel:
        return fit_robust(data, design, self.psi, self.maxit)

    def as_independent(self) -> LinearModel:
        return fit_linear(self.data, self.design)

    def refit_troubles(self) -> tuple[str, ...]:
        """A scale of 0 spoils the standard errors, but not the coefficients."""
        return () if self.converged else ("did not converge",)


def _residual_squares(model: RobustModel, batch: Batch) -> float:
    residuals = model.pearson_residuals(batch)
    with np.errstate(over="ignore"):
        return inner(residuals, residuals)


def _sums_of_psi(model: RobustModel, batch: Batch) -> Array:
    """Of psi^2, psi' and psi'^2, over the rows that have weight."""
    residuals = model.pearson_residuals(batch)
    if batch.weights is not None:
        residuals = residuals[batch.weights > 0]
    psi = residuals * model.discounts(residuals) / model.scale
    slopes = model.psi.slopes(residuals, model.scale)
    return np.array([inner(psi, psi), slopes.sum(), inner(slopes, slopes)])


def fit_robust(data: ModelData, design: Design, psi: Psi, maxit: int) -> RobustModel:
    require_numeric_response(data)
    found = fixed_point(data, design, psi, maxit)
    return RobustModel(
        data,
        design,
        found.least_squares.moved_to(found.coefficients, design.intercept),
        psi=psi,
        maxit=maxit,
        scale=found.scale,
        iterations=found.iterations,
        converged=found.converged,
        exact_within=found.exact_within,
        troubles=_troubles(found, design),
    )


def _troubles(found: FixedPoint, design: Design) -> tuple[str, ...]:
    troubles = []
    if not found.converged:
        troubles.append(
            f"rlm did not converge in {counted(found.iterations, 'step')}, so the estimates may be wrong. "
            "Raise maxit=, or try a larger k=."
        )
    if not found.scale:
        troubles.append(_ZERO_SCALE)
    elif len(found.undetermined):
        names = [design.names[column] for column in found.undetermined.tolist()]
        troubles.append(
            f"Every row that determines {listed(names)} has weight 0, so the estimates that rest on those rows are "
            "arbitrary. Look at weights('working'), or use psi='huber'."
        )
    return tuple(troubles)
