"""A fit as plain columns, under broom's names."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from olsformula.arrays import Array
from olsformula.inference import goodness
from olsformula.inference.estimates import Estimates
from olsformula.models.generalized import GeneralizedModel


def tidy_columns(estimates: Estimates, intervals: Array | None, exponentiate: bool) -> dict[str, Any]:
    """An aliased coefficient has a row of NaN."""
    columns = dict(zip(("estimate", "std.error", "statistic", "p.value"), estimates.with_aliased(estimates.table())))
    if intervals is not None:
        columns |= zip(("conf.low", "conf.high"), estimates.with_aliased(intervals))
    if exponentiate:
        columns |= {name: np.exp(columns[name]) for name in ("estimate", "conf.low", "conf.high") if name in columns}
    return {"term": estimates.model.design.names, **columns}


def glance_row(estimates: Estimates) -> dict[str, float]:
    model = estimates.model
    loglik = model.loglik()
    penalties = {"AIC": 2, "BIC": math.log(model.likelihood_rows)}
    criteria = {
        "logLik": loglik,
        **{name: goodness.penalised(loglik, model, penalty) for name, penalty in penalties.items()},
    }
    sizes = {"df.residual": model.df_residual, "nobs": model.nobs}
    if isinstance(model, GeneralizedModel):
        null = {"null.deviance": model.null_deviance(), "df.null": model.nobs - model.design.intercept}
        return {**null, **criteria, "deviance": model.deviance, **sizes}
    if model.kind == "gls":
        return {"sigma": model.sigma, "df": model.rank, **criteria, **sizes}
    test = estimates.overall_test()
    overall = dict(
        zip(("statistic", "p.value", "df"), (test.value, test.p_value, test.numdf) if test else (math.nan,) * 3)
    )
    shares = {"r.squared": goodness.r_squared(model), "adj.r.squared": goodness.adjusted_r_squared(model)}
    return {**shares, "sigma": model.sigma, **overall, **criteria, "deviance": model.deviance, **sizes}
