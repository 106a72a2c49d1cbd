"""The numbers behind the plots of a fit."""

from __future__ import annotations

from functools import cached_property, partial
from typing import cast

import numpy as np

from olsformula.arrays import Array
from olsformula.inference.diagnostics.influence import GlmInfluence, Influence, measure
from olsformula.language.values import Matrix, Value
from olsformula.models.capabilities import WithLeverages
from olsformula.models.model import Model


class Diagnostics:
    """One value for each row with weight, and the words for them. Leverages are computed only if a plot needs them."""

    fitted_label = "Fitted values"
    residual_label = "Residuals"
    standardized_label = "Standardized residuals"
    quantile_label = "Standardized residuals"
    residual_type = "response"
    is_half_normal = False  # whether the Q-Q plot shows absolute values
    resists_outliers = True  # whether the smoother does
    influence_type = Influence

    def __init__(self, model: Model) -> None:
        self.model = model
        self.frame = model.data.whole("a plot").without_zero_weights()

    @cached_property
    def fitted(self) -> Array:
        return self.model.of_frame(type(self.model).predictor, self.frame)

    @cached_property
    def residuals(self) -> Array:
        return self._residuals(self.residual_type)

    @cached_property
    def standardized(self) -> Array:
        if not isinstance(self.model, WithLeverages):
            return self._residuals("pearson") / self.model.sigma
        return self._influence["standardized"]

    @property
    def pearson(self) -> Array:
        """Standardized Pearson residuals."""
        return self.standardized

    @property
    def leverage(self) -> Array:
        return self._influence["leverage"]

    @property
    def cooks_distance(self) -> Array:
        return self._influence["cooks_distance"]

    def label(self, row: int) -> str:
        return str(self.frame.table.index[row if self.frame.kept is None else self.frame.kept[row]])

    def _residuals(self, kind: str) -> Array:
        return self.model.of_frame(lambda model, batch: model.residuals(batch, kind), self.frame)

    @cached_property
    def _influence(self) -> dict[str, Array]:
        statistic = partial(measure, self.influence_type, _plotted_measures)
        rows = cast(WithLeverages, self.model).of_frame(statistic, self.frame)
        return dict(zip(("standardized", "pearson", "leverage", "cooks_distance"), rows))


def _plotted_measures(of: Influence) -> Array:
    return np.array([of.standardized(), of.standardized_pearson(), of.leverage, of.cooks_distance()])


class GlmDiagnostics(Diagnostics):
    """As in R. The rarer outcome is no outlier, so the smoother does not resist any."""

    fitted_label = "Predicted values"
    residual_label = "Pearson residuals"
    standardized_label = "Std. Pearson resid."
    quantile_label = "|Std. deviance resid.|"
    residual_type = "pearson"
    is_half_normal = True
    resists_outliers = False
    influence_type = GlmInfluence

    @property
    def pearson(self) -> Array:
        return self._influence["pearson"]


class GlsDiagnostics(Diagnostics):
    residual_label = "Pearson residuals"
    standardized_label = quantile_label = "Normalized residuals"
    residual_type = "pearson"

    @cached_property
    def standardized(self) -> Array:
        return self._residuals("normalized")


class MixedDiagnostics(Diagnostics):
    residual_label = "Pearson residuals"
    standardized_label = quantile_label = "Scaled residuals"
    residual_type = "pearson"


def added_variable(model: Model, position: int) -> tuple[Array, Array, float]:
    """A kept column and the response, each with the other columns regressed out, and the slope between them."""
    solution = model.solution
    frame = model.data.whole("a plot").without_zero_weights()
    # Column j of X (X'WX)^-1, over entry jj of (X'WX)^-1, is x_j with the other columns regressed out.
    unit_error = solution.unit_errors[position]
    direction = solution.factor.centred_inverse @ (solution.factor.inverse[position] / unit_error) / unit_error
    x, residuals = model.of_frame(
        lambda _, batch: np.array([batch.block.times(direction), model.residuals(batch, "working")]), frame
    )
    slope = float(solution.coefficients[solution.kept[position]])
    return x, residuals + slope * x, slope


def component_and_residual(model: Model, position: int) -> tuple[str, Value, Array, Array]:
    """A main effect's variable, its part of the fit about its mean, and that part plus the residuals."""
    term = model.design.terms[position]
    frame = model.data.whole("a plot").without_zero_weights()
    coefficients = np.zeros(model.design.width)
    coefficients[term.span] = model.solution.coefficients[term.span]
    part, residuals = model.of_frame(
        lambda _, batch: np.array([batch.block.times(coefficients), model.residuals(batch, "working")]), frame
    )
    label = term.coded.term[0]
    value = frame.value(label)
    if isinstance(value, Matrix) and len(value.columns) > 1:
        columns = [name for name in model.formula.variables[label].names() if name in frame.table.names]
        if len(columns) == 1:  # a basis, such as poly(x, 2), is drawn against its x
            label, value = columns[0], frame.column(columns[0])
        else:
            value = part
    component = part - part.mean()
    return label, value, component, component + residuals
