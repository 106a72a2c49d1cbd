"""Tests of the instruments. Each asks whether a vector has a part in the span that some columns add to others.

| Test             | Vector          | Columns              | Added to                  |
|------------------|-----------------|----------------------|---------------------------|
| Weak instruments | an endogenous x | the instruments Z    | the exogenous regressors  |
| Wu-Hausman       | y               | the first stages, PX | the regressors X          |
| Sargan           | y - X b         | the instruments Z    | PX                        |

The first two are Wald's F in that regression. Sargan's is a score test, and with a robust meat it is Hansen's J.
With several endogenous regressors, each F may be large while the instruments cannot tell the regressors apart.
Sanderson and Windmeijer's (2016) conditional F tests what is left of one after two-stage least squares on the others.

All vectors are the coordinates of `models.instrumental.stages`.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy

from olsformula.arrays import Array, ratio
from olsformula.distributions import f_tail
from olsformula.inference.covariance.kinds import Clustered, Heteroskedastic, RobustKind
from olsformula.models.covariance import ModelBased
from olsformula.models.instrumental.absorbed import auxiliary_regression
from olsformula.models.instrumental.model import InstrumentalModel
from olsformula.models.instrumental.stages import NEGLIGIBLE_SHARE
from olsformula.solve.triangle import column_norms, norm


class InstrumentTest(NamedTuple):
    df1: float
    df2: float = math.nan
    statistic: float = math.nan
    p_value: float = math.nan
    conditional_statistic: float = math.nan  # only for one of several first stages


def instrument_tests(model: InstrumentalModel, robust: RobustKind | None) -> Array:
    """A row for the first stage of each endogenous regressor, then Wu-Hausman's and Sargan's."""
    return np.array([*_first_stage_tests(model, robust), _wu_hausman(model, robust), _sargan(model, robust)], float)


def _first_stage_tests(model: InstrumentalModel, robust: RobustKind | None) -> list[InstrumentTest]:
    stages = model.stages
    # Centring by an exogenous column changes no test, but centring by an endogenous one would.
    columns, as_given = stages.regressors.copy(), stages.centred_by_endogenous()
    columns[:, as_given] = stages.uncentred[:, as_given]
    base = np.linalg.qr(columns[:, stages.exogenous])[0]
    added = _added_basis(base, stages.instrument_basis)
    endogenous = columns[:, stages.endogenous]
    tests = [_wald_test(model, robust, column, base, added) for column in endogenous.T]
    if len(tests) < 2:
        return tests
    conditional = _conditional_statistics(model, robust, endogenous, base, added)
    return [test._replace(conditional_statistic=statistic) for test, statistic in zip(tests, conditional)]


def _conditional_statistics(
    model: InstrumentalModel, robust: RobustKind | None, endogenous: Array, base: Array, added: Array
) -> list[float]:
    scaled = endogenous / column_norms(added.T @ endogenous)
    statistics = []
    for position, column in enumerate(scaled.T):
        others = np.delete(scaled, position, axis=1)
        coefficients = np.linalg.lstsq(added.T @ others, column @ added, rcond=None)[0]
        test = _wald_test(model, robust, column - others @ coefficients, base, added)
        statistics.append(test.statistic * test.df1 / (test.df1 - len(coefficients)))
    return statistics


def _wu_hausman(model: InstrumentalModel, robust: RobustKind | None) -> InstrumentTest:
    stages = model.stages
    regressors = stages.regressors[:, model.solution.kept]
    base = np.linalg.qr(regressors)[0]
    added = _added_basis(base, np.linalg.qr(stages.projected(regressors))[0])
    return _wald_test(model, robust, stages.regressors[:, -1], base, added)


def _sargan(model: InstrumentalModel, robust: RobustKind | None) -> InstrumentTest:
    stages = model.stages
    projected = stages.projected(stages.regressors[:, model.solution.kept])
    added = _added_basis(np.linalg.qr(projected)[0], stages.instrument_basis)
    count, departures = added.shape[1], stages.residuals @ added
    if not count:
        return InstrumentTest(0)
    if robust is None:
        statistic = model.nobs * ratio(norm(departures), norm(stages.residuals)) ** 2
    else:
        regression = auxiliary_regression(model, stages.residuals, model.rank)
        statistic = _without_small_sample_factor(robust).of(regression).squared_distance(added[:-1].T, departures)
    return InstrumentTest(count, statistic=statistic, p_value=float(scipy.special.chdtrc(count, statistic)))


def _without_small_sample_factor(robust: RobustKind) -> RobustKind:
    if isinstance(robust, Heteroskedastic):
        return replace(robust, name="HC0")
    if isinstance(robust, Clustered):
        return replace(robust, name="CR0")
    return robust


def _added_basis(base: Array, others: Array) -> Array:
    """Orthonormal columns for what the orthonormal `others` add to the span of the orthonormal `base`."""
    axes, lengths, _ = np.linalg.svd(others - base @ (base.T @ others), full_matrices=False)
    return np.asarray(axes[:, lengths > NEGLIGIBLE_SHARE])


def _wald_test(
    model: InstrumentalModel, robust: RobustKind | None, response: Array, base: Array, added: Array
) -> InstrumentTest:
    count = added.shape[1]
    remainder = response - base @ (response @ base)
    departures = remainder @ added
    residuals = remainder - added @ departures
    regression = auxiliary_regression(model, residuals, base.shape[1] + count)
    if not count or regression.df_residual <= 0:
        return InstrumentTest(count, regression.df_residual)
    classical = ModelBased(df=regression.df_residual, deviation=norm(residuals) / math.sqrt(regression.df_residual))
    covariance = robust.of(regression) if robust else classical
    statistic = covariance.squared_distance(added[:-1].T, departures) / count
    return InstrumentTest(count, covariance.df, statistic, float(f_tail(statistic, count, covariance.df)))
