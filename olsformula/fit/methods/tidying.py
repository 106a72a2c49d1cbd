"""`tidy`, `glance` and `augment`, with broom's columns."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from olsformula.arrays import Array
from olsformula.design.design import Batch
from olsformula.design.frame import ModelFrame
from olsformula.distributions import checked_level
from olsformula.errors import flag, warn
from olsformula.fit.methods.extracting import Extracting, variables_frame
from olsformula.fit.methods.summarising import Summarising
from olsformula.indexes import text_index
from olsformula.inference.effects.prediction import Prediction
from olsformula.models.model import Model
from olsformula.report.broom import tidy_columns
from olsformula.sources.opening import open_source
from olsformula.sources.table import Source, Table, column_names


class Tidying(Extracting, Summarising):
    def tidy(self, conf_int: bool = False, conf_level: float = 0.95, exponentiate: bool = False) -> pd.DataFrame:
        """One row for each coefficient. `exponentiate` turns estimates and intervals into ratios.

        Examples:
            >>> from olsformula import examples, ols
            >>> list(ols("Y ~ X", examples.quadratic()).tidy(conf_int=True))
            ['term', 'estimate', 'std.error', 'statistic', 'p.value', 'conf.low', 'conf.high']
        """
        return pd.DataFrame(self._tidy_columns(conf_int=conf_int, conf_level=conf_level, exponentiate=exponentiate))

    def _tidy_columns(self, *, conf_int: bool, conf_level: float, exponentiate: bool) -> dict[str, Any]:
        self._warn_if_perfect()
        level, intervals = checked_level(conf_level), None
        if flag("conf_int", conf_int):
            intervals = self._intervals(range(self._model.rank), level)
        elif level != 0.95:
            warn("conf_level has no effect without intervals. Add conf_int=True.")
        return tidy_columns(self._estimates, intervals, exponentiate=flag("exponentiate", exponentiate))

    def glance(self) -> pd.DataFrame:
        """One row of statistics of the whole fit.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("Y ~ X + I(X**2)", examples.quadratic()).glance()[["r.squared", "nobs"]].round(3)
               r.squared  nobs
            0      0.635    30
        """
        return pd.DataFrame({name: np.array([value]) for name, value in self._glance_row().items()}, copy=False)

    def _glance_row(self) -> dict[str, Any]:
        self._warn_if_perfect()
        return self._plain_summary()._glance_row()

    def augment(self, newdata: Any = None) -> pd.DataFrame:
        """The model's variables with `.fitted`, `.resid` and the influence measures, or new data with `.fitted`.

        For `glm`, fitted values are on the link's scale. `gls` has no influence measures.

        Examples:
            >>> from olsformula import examples, ols
            >>> list(ols("Y ~ X", examples.quadratic()).augment())
            ['Y', 'X', '.fitted', '.resid', '.hat', '.sigma', '.cooksd', '.std.resid']
        """
        if newdata is None:
            names, statistic = self._augmenting()
            return self._model.data.per_row(partial(_augmented, self._model.without_rows(), names, statistic))
        source, prediction = open_source(newdata), self._prediction_of_new_rows()

        def with_fitted(frame: ModelFrame) -> pd.DataFrame:
            table: Table = frame.table
            columns = {name: table.original(name) for name in column_names(table)}
            return pd.DataFrame({**columns, ".fitted": prediction(frame).to_numpy()}, table.index)

        augmented: pd.DataFrame = self._on_new_rows(source, with_fitted, list(source.names))
        return augmented

    def _prediction_of_new_rows(self) -> Callable[[ModelFrame], pd.Series[float]]:
        return partial(Prediction(estimates=self._estimates, is_new=True).of_frame, padded=True)

    def _on_new_rows(self, source: Source, step: Callable[[ModelFrame], Any], also: Sequence[str] = ()) -> Any:
        """A result for new rows, from the variables that such a prediction needs."""
        return self._estimates.recipe.on_new_rows(source, step, also)

    def _augmenting(self) -> tuple[list[str], Callable[[Any, Batch], Array]]:
        """The columns that `augment` adds, and the statistic that gives them."""
        return [".fitted", ".resid"], _fitted_and_residuals


def _augmented(
    model: Model, names: list[str], statistic: Callable[[Model, Batch], Array], frame: ModelFrame
) -> pd.DataFrame:
    values = model.of_frame(statistic, frame)
    padded = model.data.request.na_action == "exclude"
    added = frame.labelled(values, padded, text_index(names))
    shown = ModelFrame(frame.values, frame.table, len(added), frame.chosen) if padded else frame
    return variables_frame(model.data.request, shown, dict(zip(added.columns, added.to_numpy().T)))


def _fitted_and_residuals(model: Model, batch: Batch) -> Array:
    return np.array([model.predictor(batch), model.residuals(batch, model.residual_types[0])])
