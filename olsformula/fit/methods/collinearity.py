"""The methods that measure how the columns depend on each other."""

from __future__ import annotations

import numpy as np
import pandas as pd

from olsformula.fit.base import FitState
from olsformula.indexes import text_index
from olsformula.inference.diagnostics.collinearity import alias_combinations, aliased_names, variance_inflation
from olsformula.language.tree import wrapped
from olsformula.report.tables import AliasTable


class Collinearity(FitState):
    def vif(self) -> pd.Series[float] | pd.DataFrame:
        """Variance inflation factors. If a term has several columns, a table of generalised ones, as car gives.

        Examples:
            >>> from olsformula import examples, ols
            >>> list(ols("weight ~ light + soil", examples.plants()).vif())
            ['GVIF', 'Df', 'GVIF^(1/(2*Df))']
        """
        design, inflation = self._model.design, variance_inflation(self._model)
        df = np.array([term.width for term in design.terms])
        if df.max() == 1:
            return pd.Series(inflation, text_index(design.labels))
        return pd.DataFrame(
            np.array([inflation, df, inflation ** (1 / (2 * df))]).T,
            text_index(design.labels),
            text_index(["GVIF", "Df", "GVIF^(1/(2*Df))"]),
        )

    def alias(self) -> pd.DataFrame:
        """For each NA coefficient, the combination of other columns that its column equals.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("Y ~ X + I(2 * X + 1)", examples.quadratic()).alias().round(6).to_numpy().tolist()
            [[1.0, 2.0]]
        """
        model = self._model
        table = AliasTable(alias_combinations(model), text_index(aliased_names(model)), text_index(model.kept_names))
        table.heading = ["Model :", *wrapped(model.formula.tree), ""]
        return table
