"""How well a model fits."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from olsformula.arrays import Array
from olsformula.design.design import Batch
from olsformula.design.frame import ModelFrame
from olsformula.inference.estimates import ratio
from olsformula.language.quantiles import QuantileSearch, Scan, quantiles
from olsformula.models.model import Model

_QUARTILES = np.linspace(0, 1, 5)


def r_squared(model: Model) -> float:
    solution = model.solution
    if model.rank <= model.design.intercept:
        return 0.0
    return ratio(solution.explained_norm, math.hypot(solution.explained_norm, solution.residual_norm)) ** 2


def adjusted_r_squared(model: Model) -> float:
    if model.rank == model.design.intercept:
        return 0.0
    return 1 - model.per_degree_of_freedom((1 - r_squared(model)) * (model.nobs - model.design.intercept))


def information_criterion(model: Model, penalty: float) -> float:
    return penalised(model.loglik(), model, penalty)


def penalised(loglik: float, model: Model, penalty: float) -> float:
    return -2 * loglik + penalty * model.parameter_count


def bic(model: Model) -> float:
    return information_criterion(model, math.log(model.likelihood_rows))


def weighted_residuals(model: Model, batch: Batch) -> Array:
    return model.residuals(batch, "pearson")


def five_numbers(model: Model, statistic: Callable[[Model, Batch], Array]) -> Array:
    """The extremes and the exact quartiles of a statistic of the rows."""
    if model.data.in_memory:
        return quantiles(model.of_frame(statistic, model.data.whole("quartiles")), _QUARTILES)
    search, travelling = QuantileSearch(_QUARTILES), model.without_rows()
    while search.result is None:
        search = search.advance(
            model.data.fold(partial(_scan, search, partial(travelling.of_frame, statistic)), Scan.merge)
        )
    return search.result


def _scan(search: QuantileSearch, values_of: Callable[[ModelFrame], Array], frame: ModelFrame) -> Scan:
    return search.scan(values_of(frame))


def weights_vary(model: Model) -> bool:
    least, most = model.fold(_weight_range, lambda a, b: (min(a[0], b[0]), max(a[1], b[1])))
    return least < most


def _weight_range(model: Model, batch: Batch) -> tuple[float, float]:
    weights = np.ones(1) if batch.weights is None else batch.weights
    return weights.min(initial=np.inf), weights.max(initial=-np.inf)
