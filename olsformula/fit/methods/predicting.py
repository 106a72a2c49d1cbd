"""`predict`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal, overload

import pandas as pd

from olsformula.arrays import T
from olsformula.design.frame import ModelFrame
from olsformula.design.new_weights import new_weights
from olsformula.distributions import checked_level
from olsformula.errors import ModelError, choose, flag, warn
from olsformula.fit.arguments import PerRow, expression
from olsformula.fit.base import FitState
from olsformula.indexes import text_index
from olsformula.inference.effects.prediction import Prediction
from olsformula.inference.effects.term_prediction import TermPrediction
from olsformula.models.links import IDENTITY
from olsformula.models.model import Model
from olsformula.sources.opening import open_source
from olsformula.sources.table import Source


class Predicting(FitState):
    @overload
    def predict(
        self,
        newdata: Any = ...,
        *,
        interval: Literal["none"] | None = ...,
        level: float = ...,
        se_fit: Literal[False] = ...,
        weights: PerRow | float = ...,
        type: Literal["response", "link"] | None = ...,
    ) -> pd.Series[float]: ...
    @overload
    def predict(
        self,
        newdata: Any = ...,
        *,
        interval: Literal["confidence", "prediction"],
        level: float = ...,
        se_fit: bool = ...,
        weights: PerRow | float = ...,
        type: Literal["response", "link", "terms"] | None = ...,
    ) -> pd.DataFrame: ...
    @overload
    def predict(
        self,
        newdata: Any = ...,
        *,
        interval: Literal["none", "confidence", "prediction"] | None = ...,
        level: float = ...,
        se_fit: Literal[True],
        weights: PerRow | float = ...,
        type: Literal["response", "link", "terms"] | None = ...,
    ) -> pd.DataFrame: ...
    @overload
    def predict(
        self,
        newdata: Any = ...,
        *,
        interval: Literal["none", "confidence", "prediction"] | None = ...,
        level: float = ...,
        se_fit: bool = ...,
        weights: PerRow | float = ...,
        type: Literal["terms"],
    ) -> pd.DataFrame: ...
    @overload
    def predict(
        self,
        newdata: Any = ...,
        *,
        interval: Literal["none", "confidence", "prediction"] | None = ...,
        level: float = ...,
        se_fit: bool = ...,
        weights: PerRow | float = ...,
        type: Literal["response", "link", "terms"] | None = ...,
    ) -> pd.Series[float] | pd.DataFrame: ...
    def predict(
        self,
        newdata: Any = None,
        *,
        interval: Literal["none", "confidence", "prediction"] | None = None,
        level: float = 0.95,
        se_fit: bool = False,
        weights: PerRow | float = None,
        type: Literal["response", "link", "terms"] | None = None,
    ) -> Any:
        """Predict new rows, or the fitted ones. The result keeps their index, with NaN for incomplete rows.

        Args:
            newdata: A frame, a dict of columns in which scalars stand for every row, or one row as a Series.
            interval: Adds the columns `lwr` and `upr`: for the mean, or for a new observation.
            level: The interval's coverage.
            se_fit: Adds the column `se.fit`.
            weights: The weights of the new rows, for a prediction interval. By default the fit's own
                expression is evaluated on them.
            type: For `glm`, `"link"` (the default) or `"response"`. `"terms"` gives each term's centred
                part, with the rest as `.attrs["constant"]`.

        Examples:
            >>> from olsformula import examples, ols
            >>> fit = ols("Y ~ X + I(X**2)", examples.quadratic())
            >>> fit.predict({"X": [0, 2]}, interval="prediction").round(2)
                fit   lwr   upr
            0  1.97 -0.68  4.62
            1  3.70  1.05  6.36
        """
        scale = choose("type", type, ("link", "response", "terms")) if type else "link"
        kind = choose("interval", interval, ("none", "confidence", "prediction")) if interval else "none"
        level, se_fit = checked_level(level), flag("se_fit", se_fit)
        if weights is not None and kind != "prediction":
            raise ModelError("weights only widen or narrow a prediction interval. Add interval='prediction'")
        if level != 0.95 and kind == "none":
            warn("level has no effect without an interval. Add interval='confidence'.")
        if kind != "none" or se_fit:
            self._estimates.require_errors_of_predictions("an interval or an error", "Predict without one")
        if scale == "terms" and self._model.absorbed_df:
            raise ModelError("type='terms' would leave out the absorbed factors. Use coef() and fixef()")
        source = None if newdata is None else open_source(newdata)
        if scale == "terms":
            if kind != "none":
                raise ModelError("type='terms' has no intervals. Use se_fit=True")
            terms = TermPrediction(self._model, self._estimates, is_new=source is not None)
            return self._on_rows(source, partial(_terms_frame, self._model.without_rows(), terms, with_errors=se_fit))
        prediction = Prediction(
            estimates=self._estimates,
            is_new=source is not None,
            link=self._model.link if scale == "response" else IDENTITY,
            level=None if kind == "none" else level,
            with_errors=se_fit,
        )
        if kind == "prediction":
            prediction = self._for_new_observations(prediction, weights, source)
        return self._on_rows(source, prediction.of_frame, prediction.weights.columns if prediction.weights else ())

    def _on_rows(self, source: Source | None, result_of: Callable[..., T], also: Sequence[str] = ()) -> T:
        """A result for new rows, or else for the fitted ones. `also` names other columns that it reads."""
        if source is not None:
            return self._estimates.recipe.on_new_rows(source, partial(result_of, padded=True), also)
        data = self._model.data
        return data.per_row(partial(result_of, padded=data.request.na_action == "exclude"), also)

    def _for_new_observations(self, prediction: Prediction, weights: Any, source: Source | None) -> Prediction:
        """With the noise of an observation about its mean, which its weight scales."""
        noise = self._noise_deviation()
        if self._robust:
            warn(
                "only the error of the fitted mean follows robust(): "
                "a new observation is still given constant variance."
            )
        if source is None:
            if weights is None:  # the fitted rows have their own
                return replace(prediction, noise=noise)
            source = self._model.data.source
        given = expression(weights, source) if isinstance(weights, str) else weights
        return replace(prediction, noise=noise, weights=new_weights(given, self._estimates.recipe, source))

    def _noise_deviation(self) -> float:
        """The standard deviation of a new observation of weight 1 about its mean."""
        raise ModelError(
            f"a prediction interval has no meaning for {self._model.function_name} fits. Use interval='confidence'"
        )


def _terms_frame(model: Model, terms: TermPrediction, frame: ModelFrame, *, with_errors: bool, padded: bool) -> Any:
    labels = text_index(model.design.labels)
    if with_errors:
        header = pd.MultiIndex.from_product([["fit", "se.fit"], labels])
        result = frame.labelled(model.of_frame(terms.with_errors, frame), padded, header)
    else:
        result = frame.labelled(model.of_frame(terms.values, frame), padded, labels)
    result.attrs["constant"] = terms.constant
    return result
