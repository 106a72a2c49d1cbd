"""The methods that read something off a fit."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from olsformula.arrays import Array
from olsformula.design.design import Batch
from olsformula.design.frame import ModelFrame
from olsformula.design.request import RESPONSE, Request
from olsformula.design.variables import find_label
from olsformula.errors import choose
from olsformula.fit.base import FitState
from olsformula.inference import goodness
from olsformula.language.convert import as_python
from olsformula.language.values import Matrix
from olsformula.models.model import Model, text_index
from olsformula.report.numbers import percent_labels
from olsformula.report.summary import square_frame


class Extract(FitState):
    def coef(self) -> pd.Series[float]:
        """The coefficients. One whose column repeats earlier columns is NaN.

        >>> ols("Y ~ X + I(X**2)", quadratic).coef().round(3)
        (Intercept)    1.971
        X             -0.194
        I(X^2)         0.531
        dtype: float64
        """
        estimates = self._estimates
        return pd.Series(estimates.with_aliased(estimates.values), text_index(self._model.design.names), copy=False)

    def fitted(self) -> pd.Series[float]:
        """The fitted values, on the scale of the response.

        >>> ols("Y ~ X + I(X**2)", quadratic).fitted().head(2).round(2).tolist()
        [7.33, 6.65]
        """
        return self._model.per_row(type(self._model).fitted)

    def residuals(self, type: str | None = None) -> pd.Series[float]:
        """The residuals, by default the response less the fitted values, and deviance residuals for `glm`.

        `type` is "response", "working", "pearson", "deviance" or "partial", which gives a column for each
        term. `gls` has "response", "pearson" and "normalized", which also undoes the correlation.

        >>> ols("Y ~ X + I(X**2)", quadratic).residuals().head(2).round(2).tolist()
        [0.54, -1.32]
        """
        model = self._model
        kind = choose("type", type or model.residual_types[0], (*model.residual_types, "partial"))
        return model.per_row(partial(_residuals, kind))

    def vcov(self) -> pd.DataFrame:
        estimates = self._estimates
        return square_frame(estimates.with_aliased(estimates.with_aliased(estimates.covariance()).T), self._model.design.names)

    def confint(self, parm: str | Sequence[str] | None = None, level: float = 0.95) -> pd.DataFrame:
        names, estimates = self._model.design.names, self._estimates
        table = pd.DataFrame(estimates.with_aliased(estimates.intervals(level)).T, text_index(names), text_index(percent_labels(level)))
        return table

    def nobs(self) -> int:
        """The number of rows used, without those of weight zero.

        >>> ols("Y ~ X", quadratic, subset="X > 0").nobs()
        15
        """
        return self._model.nobs

    def df_residual(self) -> int:
        """The residual degrees of freedom.

        >>> ols("Y ~ X", quadratic).df_residual()
        28
        """
        return self._model.df_residual

    def sigma(self) -> float:
        """The residual standard error.

        >>> round(ols("Y ~ X + I(X**2)", quadratic).sigma(), 3)
        1.245
        """
        return self._model.sigma

    def deviance(self) -> float:
        """The residual sum of squares, or the deviance of a `glm`.

        >>> round(ols("Y ~ X + I(X**2)", quadratic).deviance(), 2)
        41.82
        """
        return self._model.deviance

    def loglik(self) -> float:
        """The log-likelihood. For `gls` by REML it is the restricted one, and for a quasi family NaN.

        >>> round(ols("Y ~ X + I(X**2)", quadratic).loglik(), 2)
        -47.55
        """
        return self._model.loglik()

    def aic(self, k: float = 2) -> float:
        """Akaike's information criterion, with a penalty of `k` for each parameter.

        >>> round(ols("Y ~ X + I(X**2)", quadratic).aic(), 1)
        103.1
        """
        return goodness.information_criterion(self._model, k)

    def bic(self) -> float:
        """The Bayesian information criterion.

        >>> round(ols("Y ~ X + I(X**2)", quadratic).bic(), 1)
        108.7
        """
        return goodness.bic(self._model)

    def model_matrix(self) -> pd.DataFrame:
        """The design matrix of the rows used.

        >>> ols("Y ~ X + I(X**2)", quadratic).model_matrix().head(1)
           (Intercept)    X  I(X^2)
        0          1.0 -3.0     9.0
        """
        return self._model.per_row(_design_rows, self._model.design.names, pad=False)

    def model_frame(self) -> pd.DataFrame:
        """The model's variables in the rows used. A basis such as `poly(x, 2)` has one column for each of its own.

        >>> list(ols("log(weight) ~ light + soil", plants).model_frame())
        ['log(weight)', 'light', 'soil']
        """
        return self._model.data.per_row(partial(variables_frame, self._model.data.request))

    def formula(self) -> str:
        """The formula as R writes it, with any `.` spelt out.

        >>> ols("Y~X+I(X**2)", quadratic).formula()
        'Y ~ X + I(X^2)'
        """
        return self._model.formula.tree.text

    def weights(self, type: str = "prior") -> pd.Series[float] | None:
        """The weights that were given, or None. `type="working"` gives those of a `glm`'s last step.

        >>> ols("Y ~ X", quadratic, weights="1 + X^2").weights().iloc[0].item()
        10.0
        """
        model = self._model
        if not model.data.request.weights and model.kind == "ols":
            return None
        return model.per_row(partial(_weights, choose("type", type, ("prior", "working"))))


def _residuals(kind: str, model: Model, batch: Batch) -> Array:
    return model.residuals(batch, kind)


def _weights(kind: str, model: Model, batch: Batch) -> Array:
    weights = model.solver_weights(batch) if kind == "working" else model.prior_weights(batch)
    return np.ones(batch.size) if weights is None else weights


def _design_rows(model: Model, batch: Batch) -> Array:
    return batch.uncentred_block().posed(np.zeros(batch.size), None).dense()[:-1]


def variables_frame(request: Request, frame: ModelFrame) -> pd.DataFrame:
    columns = {}
    for key, node in request.variables.items():
        value = frame.value(key)
        name = (node.head if node.kind == "name" else node.text) if key in (RESPONSE, node.text) else key
        if isinstance(value, Matrix):
            suffixes = [""] if len(value.columns) == 1 else value.names or range(1, len(value.columns) + 1)
            columns.update((f"{name}{suffix}", column) for suffix, column in zip(suffixes, value.columns))
        else:
            columns[name] = as_python(value)
    return pd.DataFrame(columns, frame.index())
