"""A fit as plain columns, under broom's names."""

from __future__ import annotations

from typing import Any

import numpy as np

from olsformula.arrays import Array
from olsformula.models.capabilities import WithLikelihood
from olsformula.models.estimates import Estimates
from olsformula.models.model import Model


def tidy_columns(estimates: Estimates, intervals: Array | None, *, exponentiate: bool) -> dict[str, Any]:
    """An aliased coefficient has a row of NaN."""
    table = estimates.with_aliased(estimates.coefficients.table())
    columns = dict(zip(("estimate", "std.error", "statistic", "p.value"), table))
    if intervals is not None:
        columns |= zip(("conf.low", "conf.high"), estimates.with_aliased(intervals))
    if exponentiate:
        with np.errstate(over="ignore"):  # under separation, an end is infinite
            columns |= {name: np.exp(columns[name]) for name in columns.keys() & {"estimate", "conf.low", "conf.high"}}
    return {"term": estimates.design.names, **columns}


def likelihood_columns(model: WithLikelihood) -> dict[str, float]:
    return {"logLik": model.loglik, "AIC": model.aic(), "BIC": model.bic()}


def size_columns(model: Model) -> dict[str, float]:
    return {"df.residual": model.df_residual, "nobs": model.nobs}
