"""`tidy`, `glance` and `augment`, with broom's columns."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from olsformula.arrays import Array
from olsformula.design.design import Batch
from olsformula.design.frame import ModelFrame
from olsformula.errors import flag, warn
from olsformula.fit.methods.extracting import Extract, variables_frame
from olsformula.distributions import checked_level
from olsformula.inference.diagnostics.influence import Influence, measure
from olsformula.inference.effects.prediction import Prediction, on_new_rows
from olsformula.models.model import Model, text_index
from olsformula.report.broom import glance_row, tidy_columns
from olsformula.sources.opening import open_source
from olsformula.sources.table import Table, column_names

_AUGMENTED = [".fitted", ".resid", ".hat", ".sigma", ".cooksd", ".std.resid"]


class Tidying(Extract):
    def tidy(self, conf_int: bool = False, conf_level: float = 0.95, exponentiate: bool = False) -> pd.DataFrame:
        """One row for each coefficient. `exponentiate` turns estimates and intervals into ratios.

        Examples:
            >>> from olsformula import examples, ols
            >>> list(ols("Y ~ X", examples.quadratic()).tidy(conf_int=True))
            ['term', 'estimate', 'std.error', 'statistic', 'p.value', 'conf.low', 'conf.high']
        """
        return pd.DataFrame(self._tidy_columns(conf_int, conf_level, exponentiate))

    def _tidy_columns(self, conf_int: bool, conf_level: float, exponentiate: bool) -> dict[str, Any]:
        level, intervals = checked_level(conf_level), None
        if flag("conf_int", conf_int):
            intervals = self._intervals(range(self._model.rank), level)
        elif level != 0.95:
            warn("conf_level has no effect without intervals. Add conf_int=True.")
        return tidy_columns(self._estimates, intervals, flag("exponentiate", exponentiate))

    def glance(self) -> pd.DataFrame:
        """One row of statistics of the whole fit.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("Y ~ X + I(X**2)", examples.quadratic()).glance()[["r.squared", "nobs"]].round(3)
               r.squared  nobs
            0      0.635    30
        """
        return pd.DataFrame(
            {name: np.array([value]) for name, value in glance_row(self._estimates).items()}, copy=False
        )

    def augment(self, newdata: Any = None) -> pd.DataFrame:
        """The model's variables with `.fitted`, `.resid` and the influence measures, or new data with `.fitted`.

        For `glm`, fitted values are on the link's scale. `gls` has no influence measures.

        Examples:
            >>> from olsformula import examples, ols
            >>> list(ols("Y ~ X", examples.quadratic()).augment())
            ['Y', 'X', '.fitted', '.resid', '.hat', '.sigma', '.cooksd', '.std.resid']
        """
        if newdata is None:
            return self._model.data.per_row(partial(_augmented, self._model.without_rows()))
        source, prediction = open_source(newdata), Prediction.of(self._estimates, "none", 0.95, False, False, True)

        def with_fitted(frame: ModelFrame) -> pd.DataFrame:
            table: Table = frame.table
            columns = {name: table.original(name) for name in column_names(table)}
            return pd.DataFrame({**columns, ".fitted": prediction.of_frame(frame, None, True).to_numpy()}, table.index)

        return on_new_rows(self._model, source, list(source.names), with_fitted)


def _augmented(model: Model, frame: ModelFrame) -> pd.DataFrame:
    is_plain = model.kind == "gls"
    values = model.of_frame(_fitted_and_residuals if is_plain else partial(measure, Influence.augmented), frame)
    padded = model.data.request.na_action == "exclude"
    added = frame.labelled(values, padded, text_index(_AUGMENTED[: len(values)]))
    shown = ModelFrame(frame.values, frame.table, len(added), frame.chosen) if padded else frame
    return variables_frame(model.data.request, shown, dict(zip(added.columns, added.to_numpy().T)))


def _fitted_and_residuals(model: Model, batch: Batch) -> Array:
    return np.array([model.fitted(batch), model.residuals(batch, "response")])
