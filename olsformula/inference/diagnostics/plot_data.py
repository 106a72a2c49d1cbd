"""The numbers behind the plots of a fit."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import cached_property, partial
from typing import cast

import numpy as np

from olsformula.arrays import Array
from olsformula.inference.diagnostics.influence import GlmInfluence, Influence, measure
from olsformula.inference.diagnostics.working.counts import counts_and_moments
from olsformula.language.tree import name_text
from olsformula.language.values import Factor, Matrix, Value, labelled
from olsformula.models.capabilities import Refittable, WithLeverages, WithSampler, WithScores
from olsformula.models.generalized import ReweightedModel
from olsformula.models.glm.quantile_residuals import quantile_residuals, zero_probabilities
from olsformula.models.model import Model

_MOST_COUNTS = 30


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
    def observed(self) -> Array:
        return self.model.of_frame(type(self.model).observed, self.frame)

    @cached_property
    def residuals(self) -> Array:
        return self._residuals(self.residual_type)

    @cached_property
    def standardized(self) -> Array:
        if not isinstance(self.model, WithLeverages):
            return self._residuals("pearson") / (self.model.sigma or np.nan)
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

    @property
    def has_leverages(self) -> bool:
        return isinstance(self.model, WithLeverages)

    @cached_property
    def with_leverage_one(self) -> Array:
        """The rows that the fit passes through whatever their response, so that they have no standardized residual."""
        return np.flatnonzero(self.leverage == 1) if self.has_leverages else np.arange(0)

    @property
    def without_residual(self) -> Array:
        return np.asarray(self.with_leverage_one[np.isnan(self.standardized[self.with_leverage_one])])

    @property
    def has_constant_leverage(self) -> bool:
        return bool(np.ptp(self.leverage) < 1e-8 * self.leverage.mean())

    def of_influence(self) -> Diagnostics:
        """The same rows, with the residuals that Cook's distance is made of."""
        return self

    def cells(self) -> tuple[str, Factor] | None:
        """The combinations of the levels of the model's factors, with their name. None if it has no factor."""
        keys = [key for key, variable in self.model.design.variables.items() if variable.levels]
        if not keys:
            return None
        factors = [self._in_model_order(key) for key in keys]
        codes = np.zeros(self.frame.size, dtype=np.intp)
        for factor in factors:
            _, examples, codes = np.unique(
                codes * len(factor.levels) + factor.codes, return_index=True, return_inverse=True
            )
        levels = [":".join(factor.levels[factor.codes[row]] for factor in factors) for row in examples]
        return ":".join(keys), Factor(codes, levels, factors[0].kind)

    def variable(self, key: str) -> Array | Factor | None:
        """A variable of the model or a column of the data. None if there is none that one axis can show."""
        variables = self.model.design.variables
        if key in variables and variables[key].levels:
            return self._in_model_order(key)
        columns = {spelling: each for each in self.frame.table.names for spelling in (each, name_text(each))}
        if key in self.frame.values:
            value = self.frame.value(key)
        elif key in columns:
            value = self.frame.column(columns[key])
        else:
            return None
        if isinstance(value, Matrix):
            return value.columns[0] if len(value.columns) == 1 else None
        predictors = [node for each, node in self.model.formula.variables.items() if each in variables]
        is_predictor = any(columns.get(key) in node.names() for node in predictors)
        return value if is_predictor or key in variables else as_groups(value)

    def _in_model_order(self, key: str) -> Factor:
        factor = cast(Factor, self.frame.value(key))
        levels = self.model.design.variables[key].levels
        places = {level: place for place, level in enumerate(levels)}
        return Factor(factor.per_row([places.get(level, -1) for level in factor.levels], -1), levels, factor.kind)

    def with_labels(self, labels: Sequence[Hashable]) -> Array:
        """The rows that have these labels."""
        return np.flatnonzero(self.frame.index().isin(labels))

    def label(self, row: int) -> str:
        return str(self.frame.table.index[row if self.frame.kept is None else self.frame.kept[row]])

    def _residuals(self, kind: str) -> Array:
        return self.model.of_frame(lambda model, batch: model.residuals(batch, kind), self.frame)

    @cached_property
    def _influence(self) -> dict[str, Array]:
        statistic = partial(measure, self.influence_type, _plotted_measures)
        rows = cast(WithLeverages, self.model).of_frame(statistic, self.frame)
        return dict(zip(("standardized", "pearson", "leverage", "cooks_distance"), rows))


def as_groups(value: Array | Factor) -> Array | Factor:
    """Numbers that repeat are taken for the names of groups."""
    if isinstance(value, Factor) or 2 * len(np.unique(value)) > len(value):
        return value
    return labelled(value)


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


class CheckDiagnostics(Diagnostics):
    """With weights, the residuals that `check` tests are the weighted ones."""

    residual_type = "pearson"


class QuantileDiagnostics(Diagnostics):
    """Quantile residuals are normal under any family, so they are read as those of least squares are."""

    fitted_label = "Linear predictor"
    residual_label = standardized_label = quantile_label = "Quantile residuals"
    resists_outliers = False
    influence_type = GlmInfluence

    @cached_property
    def residuals(self) -> Array:
        return cast(ReweightedModel, self.model).of_frame(quantile_residuals, self.frame)

    @cached_property
    def standardized(self) -> Array:
        return self.residuals

    def of_influence(self) -> Diagnostics:
        return GlmDiagnostics(self.model) if self.has_leverages else self


def diagnostics_of_check(model: Model) -> Diagnostics:
    """A response with a distribution of its own, and not additive errors, has quantile residuals."""
    has_distribution = isinstance(model, WithScores) and isinstance(model, WithSampler)
    if has_distribution and isinstance(model, Refittable) and not model.has_additive_errors:
        return QuantileDiagnostics(model)
    return CheckDiagnostics(model)


def count_frequencies(rows: Diagnostics) -> tuple[Array, Array]:
    """How many rows have each count from 0, and how many a negative binomial with the fit's moments expects."""
    counts, means, variances = cast(ReweightedModel, rows.model).of_frame(counts_and_moments, rows.frame)
    edges = np.arange(min(round(counts.max()), _MOST_COUNTS) + 2) - 0.5
    excess = np.maximum(variances / means - 1, 0)  # 0 for the Poisson
    probabilities = zero_probabilities(means, variances)
    expected = []
    for count in range(len(edges) - 1):
        expected.append(probabilities.sum())
        probabilities = probabilities * (means + count * excess) / ((count + 1) * (1 + excess))
    return np.histogram(counts, edges)[0], np.array(expected)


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
