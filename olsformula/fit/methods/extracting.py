"""The methods that read something off a fit."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, ClassVar, Literal, overload

import numpy as np
import pandas as pd

from olsformula.arrays import Array
from olsformula.design.design import Batch
from olsformula.design.frame import ModelFrame
from olsformula.design.matrix import matrix_of_data, matrix_of_new_rows
from olsformula.design.request import RESPONSE, Request
from olsformula.design.variables import find_label
from olsformula.distributions import checked_level
from olsformula.errors import ModelError, choose, listed, texts, warn
from olsformula.fit.base import FitState
from olsformula.fit.covariance import Cluster, robust_kind
from olsformula.indexes import square_frame, text_index
from olsformula.inference.effects.term_prediction import TermPrediction
from olsformula.language.convert import as_python
from olsformula.language.tree import Node
from olsformula.language.values import Matrix
from olsformula.models.model import Model
from olsformula.report.numbers import percent_labels
from olsformula.sources.opening import open_source


class Extracting(FitState):
    _always_has_weights: ClassVar[bool] = False  # so that `weights` gives ones, and not None

    def coef(self) -> pd.Series[float]:
        """The coefficients. One whose column repeats earlier columns is NaN.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("Y ~ X + I(X**2)", examples.quadratic()).coef().round(3)
            (Intercept)    1.971
            X             -0.194
            I(X^2)         0.531
            dtype: float64
        """
        estimates = self._estimates
        values = estimates.with_aliased(estimates.coefficients.values)
        return pd.Series(values, text_index(estimates.design.names), copy=False)

    def fitted(self) -> pd.Series[float]:
        """The fitted values, on the scale of the response.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("Y ~ X + I(X**2)", examples.quadratic()).fitted().head(2).round(2).tolist()
            [7.33, 6.65]
        """
        return self._model.per_row(type(self._model).fitted)

    @overload
    def residuals(self, type: Literal["partial"]) -> pd.DataFrame: ...  # type: ignore[overload-overlap]
    @overload
    def residuals(self, type: str | None = None) -> pd.Series[float]: ...
    def residuals(self, type: str | None = None) -> pd.Series[float] | pd.DataFrame:
        """The residuals, by default the response less the fitted values, and deviance residuals for `glm`.

        `type` is "response", "working", "pearson", "deviance" or "partial", which gives a column for each
        term. `gls` has "response", "pearson" and "normalized", which also undoes the correlation. `glm` also has
        "quantile", for randomised quantile residuals, which are standard normal if the model is right. They need
        the data in memory.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("Y ~ X + I(X**2)", examples.quadratic()).residuals().head(2).round(2).tolist()
            [0.54, -1.32]
        """
        model = self._model
        kind = choose("type", type or model.residual_types[0], (*model.residual_types, "partial"))
        if kind == "partial":
            return model.per_row(TermPrediction(model, self._estimates).partial_residuals, model.design.labels)
        if kind == "quantile":  # blocks of other sizes would get other random draws
            model.data.whole("residuals('quantile')")
        return model.per_row(partial(_residuals, kind))

    def vcov(self, type: str | None = None, *, cluster: Cluster = None, lag: int | None = None) -> pd.DataFrame:
        """The coefficients' covariance: the fit's own, or the one that `robust` gives for the same arguments.

        As in R, the classical one has NaN for aliased coefficients, and a robust one leaves them out.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("Y ~ X", examples.quadratic()).vcov("HC3").shape
            (2, 2)
        """
        model, estimates = self._model, self._estimates
        if type or cluster is not None or lag is not None:
            estimates = self.__class__(model, robust_kind(model, type, cluster, lag))._estimates
        covariance = estimates.coefficients.covariance()
        if not estimates.covariance.is_robust:
            return square_frame(estimates.with_aliased(estimates.with_aliased(covariance).T), model.design.names)
        if negative := [name for name, variance in zip(model.kept_names, covariance.diagonal()) if variance < 0]:
            warn(
                f"the multi-way clustered variance of {listed(negative)} is negative. "
                "robust() gives these the larger one-way variance."
            )
        return square_frame(covariance, model.kept_names)

    def confint(self, parm: str | Sequence[str] | None = None, level: float = 0.95) -> pd.DataFrame:
        """Confidence intervals for all coefficients, or those named. A classical `glm` gets profile intervals.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("Y ~ X + I(X**2)", examples.quadratic()).confint("I(X**2)").round(3)
                    2.5 %  97.5 %
            I(X^2)  0.368   0.693
        """
        names, kept = self._model.design.names, self._model.solution.kept.tolist()
        if isinstance(parm, float) and 0 < parm < 1:
            raise ModelError(f"the first argument names coefficients. Write confint(level={parm})")
        if isinstance(parm, int | np.integer):  # R would count from 1, and Python from 0
            raise ModelError(f"the coefficients are {listed(names)}. Give a name in quotes, not the position {parm}")
        wanted = None if parm is None else texts("parm", parm)
        level = checked_level(level)
        columns = list(range(len(names)))
        if wanted is not None:
            labels = [find_label(each, names, "there is no coefficient") for each in wanted]
            columns = [column for label in labels for column in columns if names[column] == label]
        position = {column: at for at, column in enumerate(kept)}
        estimable = [row for row, column in enumerate(columns) if column in position]
        ends = np.full((len(columns), 2), np.nan)
        ends[estimable] = self._intervals([position[columns[row]] for row in estimable], level).T
        return pd.DataFrame(
            ends, text_index([names[column] for column in columns]), text_index(percent_labels(level)), copy=False
        )

    def _intervals(self, positions: Sequence[int], level: float) -> Array:
        """For these of the kept coefficients."""
        return self._estimates.coefficients.intervals(level)[:, positions]

    def nobs(self) -> int:
        """The number of rows used, without those of weight zero.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("Y ~ X", examples.quadratic(), subset="X > 0").nobs()
            15
        """
        return self._model.nobs

    def df_residual(self) -> int:
        """The residual degrees of freedom.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("Y ~ X", examples.quadratic()).df_residual()
            28
        """
        return self._model.df_residual

    def sigma(self) -> float:
        """The residual standard error.

        Examples:
            >>> from olsformula import examples, ols
            >>> round(ols("Y ~ X + I(X**2)", examples.quadratic()).sigma(), 3)
            1.245
        """
        return self._model.sigma

    def deviance(self) -> float:
        """The residual sum of squares, or the deviance of a `glm`.

        Examples:
            >>> from olsformula import examples, ols
            >>> round(ols("Y ~ X + I(X**2)", examples.quadratic()).deviance(), 2)
            41.82
        """
        return self._model.deviance

    def model_matrix(self, newdata: Any = None) -> pd.DataFrame:
        """The design matrix of the rows used, or of new rows with the fit's own knots, levels and contrasts.

        `newdata` is given as to `predict`. As in R its incomplete rows are left out; the others keep their labels.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("Y ~ X + I(X**2)", examples.quadratic()).model_matrix().head(1)
               (Intercept)    X  I(X^2)
            0          1.0 -3.0     9.0
        """
        if newdata is None:
            return matrix_of_data(self._model.data, self._model.design)
        return matrix_of_new_rows(open_source(newdata), self._estimates.recipe, self._estimates.design)

    def model_frame(self) -> pd.DataFrame:
        """The model's variables in the rows used. A basis such as `poly(x, 2)` has one column for each of its own.

        Examples:
            >>> from olsformula import examples, ols
            >>> list(ols("log(weight) ~ light + soil", examples.plants()).model_frame())
            ['log(weight)', 'light', 'soil']
        """
        return self._model.data.per_row(partial(variables_frame, self._model.data.request))

    def formula(self) -> str:
        """The formula as R writes it, with any `.` spelt out.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("Y~X+I(X**2)", examples.quadratic()).formula()
            'Y ~ X + I(X^2)'
        """
        return self._model.formula.tree.text

    def weights(self, type: str = "prior") -> pd.Series[float] | None:
        """The weights that were given, or None. `type="working"` gives those of a `glm`'s last step.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("Y ~ X", examples.quadratic(), weights="1 + X^2").weights().iloc[0].item()
            10.0
        """
        model, kind = self._model, choose("type", type, ("prior", "working"))
        if not model.data.request.weights and not self._always_has_weights:
            return None
        return model.per_row(partial(_weights, kind))


def _residuals(kind: str, model: Model, batch: Batch) -> Array:
    return model.residuals(batch, kind)


def _weights(kind: str, model: Model, batch: Batch) -> Array:
    weights = model.working_weights(batch) if kind == "working" else model.prior_weights(batch)
    return np.ones(batch.size) if weights is None else weights


def variables_frame(request: Request, frame: ModelFrame, added: Mapping[str, Array] | None = None) -> pd.DataFrame:
    """The model's variables as users see them, and then the `added` columns."""
    columns: dict[str, Any] = {}
    for key, node in request.variables.items():
        value, name = frame.value(key), _column_name(key, node)
        if not isinstance(value, Matrix):
            columns[name] = as_python(value)
        elif len(value.columns) == 1:
            columns[name] = value.columns[0]
        else:
            suffixes = value.names or range(1, len(value.columns) + 1)
            columns |= {f"{name}{suffix}": column for suffix, column in zip(suffixes, value.columns)}
    return pd.DataFrame({**columns, **(added or {})}, frame.index())


def _column_name(key: str, node: Node) -> str:
    """A column keeps its name, without backticks. An argument has R's name for it, such as (weights)."""
    if key not in (RESPONSE, node.text):
        return key
    return node.head if node.kind == "name" else node.text
