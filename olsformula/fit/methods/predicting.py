"""`predict`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, Literal, overload

import numpy as np
import pandas as pd

from olsformula.arrays import Array
from olsformula.design.frame import ModelFrame
from olsformula.design.request import WEIGHTS
from olsformula.distributions import checked_level
from olsformula.errors import DataError, FormulaError, ModelError, choose, flag, warn
from olsformula.fit.arguments import PerRow, expression
from olsformula.fit.base import FitState
from olsformula.indexes import text_index
from olsformula.inference.effects.prediction import Prediction, checked_weights
from olsformula.inference.effects.term_prediction import TermPrediction
from olsformula.language.convert import as_value
from olsformula.language.evaluate import Scope
from olsformula.language.sample import Extent
from olsformula.language.values import numbers
from olsformula.models.links import IDENTITY
from olsformula.models.model import Model
from olsformula.sources.opening import open_source
from olsformula.sources.table import Source, Table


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
        model = self._model
        scale = choose("type", type, ("link", "response", "terms")) if type else "link"
        kind = choose("interval", interval, ("none", "confidence", "prediction")) if interval else "none"
        level, se_fit = checked_level(level), flag("se_fit", se_fit)
        if weights is not None and kind != "prediction":
            raise ModelError("weights only widen or narrow a prediction interval. Add interval='prediction'")
        if level != 0.95 and kind == "none":
            warn("level has no effect without an interval. Add interval='confidence'.")
        source = None if newdata is None else open_source(newdata)
        padded = source is not None or model.data.request.na_action == "exclude"
        is_new = source is not None
        needed: list[str] = []
        if scale == "terms":
            if kind != "none":
                raise ModelError("type='terms' has no intervals. Use se_fit=True")
            terms = TermPrediction(model, self._estimates, is_new=is_new)
            step = _terms_step(model.without_rows(), terms, with_errors=se_fit, padded=padded)
        else:
            noise, weigh = None, None
            if kind == "prediction":
                noise = self._noise_deviation()
                weigh, needed = self._weigher(weights, source)
            prediction = Prediction(
                estimates=self._estimates,
                is_new=is_new,
                link=model.link if scale == "response" else IDENTITY,
                level=None if kind == "none" else level,
                noise=noise,
                with_errors=se_fit,
            )

            def step(frame: ModelFrame) -> Any:
                return prediction.of_frame(frame, padded=padded, weights=weigh(frame.table) if weigh else None)

        if source is None:
            return model.data.per_row(step, needed)
        return self._estimates.recipe.on_new_rows(source, step, needed)

    def _noise_deviation(self) -> float:
        """The standard deviation of a new observation of weight 1 about its mean."""
        raise ModelError(
            f"a prediction interval has no meaning for {self._model.function_name} fits. Use interval='confidence'"
        )

    def _weigher(self, weights: Any, source: Source | None) -> tuple[Callable[[Table], Array] | None, list[str]]:
        """A function that gives the weights of a table's rows, and the columns that it reads."""
        if self._robust:
            warn(
                "only the error of the fitted mean follows robust(): "
                "a new observation is still given constant variance."
            )
        data = self._model.data
        recipe, node = data.recipe, data.request.weights
        if weights is None and (source is None or node is None):
            return None, []
        if weights is not None and not isinstance(weights, str):
            if np.size(weights) > 1 and not isinstance(source or data.source, Table):
                raise DataError("with data in blocks, weights must be one number or name columns")
            return partial(_given_weights, weights), []
        is_own = weights is None
        node = node if weights is None else expression(weights, source or data.source)
        if node is None or node.head == WEIGHTS:
            raise ModelError(
                "the fit's weights were a vector, so those of new rows are unknown. Pass weights= to predict"
            )
        chosen, rows = node, Extent.ALL if isinstance(source or data.source, Table) else Extent.BLOCK

        def evaluated(table: Table) -> Array:
            scope = recipe.scope(table, Extent.NEW) if is_own else Scope(table, recipe.constants, {}, rows)
            try:
                with np.errstate(all="ignore"):
                    return checked_weights(numbers(scope.value(chosen)), table.size)
            except FormulaError as error:
                raise FormulaError(
                    f"a prediction interval needs the new rows' weights, from weights= or the data, but {error}"
                ) from None

        return evaluated, chosen.names()


def _given_weights(weights: Any, table: Table) -> Array:
    value = table.aligned(weights, "weights")[0] if isinstance(weights, pd.Series) else as_value(weights, "weights")
    return checked_weights(numbers(value), table.size)


def _terms_step(model: Model, terms: TermPrediction, *, with_errors: bool, padded: bool) -> Callable[[ModelFrame], Any]:
    labels = text_index(model.design.labels)
    header = pd.MultiIndex.from_product([["fit", "se.fit"], labels]) if with_errors else labels

    def step(frame: ModelFrame) -> Any:
        result = frame.labelled(
            model.of_frame(terms.with_errors if with_errors else terms.values, frame), padded, header
        )
        result.attrs["constant"] = terms.constant
        return result

    return step
