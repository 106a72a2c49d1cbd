"""The methods that measure the influence of rows and the dependence of columns."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Literal

import numpy as np
import pandas as pd

from olsformula.arrays import Array
from olsformula.errors import choose
from olsformula.fit.base import FitState
from olsformula.inference.diagnostics.collinearity import alias_combinations, variance_inflation
from olsformula.inference.diagnostics.influence import Influence, measure
from olsformula.models.leverage import leverage
from olsformula.language.tree import wrapped
from olsformula.models.model import text_index
from olsformula.report.call import call_lines
from olsformula.report.tables import AliasTable, InfluenceTable


class InfluenceMeasures(FitState):
    """As in R, rows of weight zero are left out, and rows excluded as incomplete have no leverage and no DFBETA."""

    def _measured(self, method: str, of: Callable[[Influence], Array]) -> pd.Series[float]:
        return self._not_gls(method).per_row(partial(measure, of), weighted_only=True)

    def _tabled(self, method: str, of: Callable[[Influence], Array], columns: list[str], fill: float) -> pd.DataFrame:
        return self._not_gls(method).per_row(partial(measure, of), columns, fill=fill, weighted_only=True)

    def hatvalues(self) -> pd.Series[float]:
        """The leverages: the weight of each row's response in its own fitted value.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("Y ~ X + I(X**2)", examples.quadratic()).hatvalues().sum().round(6).item()
            3.0
        """
        return self._not_gls("hatvalues").per_row(leverage, fill=0.0, weighted_only=True)

    def rstandard(self, type: Literal["deviance", "pearson"] = "deviance") -> pd.Series[float]:
        """Residuals in units of their own standard error. `type` matters only for `glm`.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("Y ~ X + I(X**2)", examples.quadratic()).rstandard().head(2).round(2).tolist()
            [0.51, -1.18]
        """
        is_pearson = choose("type", type, ("deviance", "pearson")) == "pearson"
        return self._measured("rstandard", Influence.standardized_pearson if is_pearson else Influence.standardized)

    def rstudent(self) -> pd.Series[float]:
        """Residuals in units of the standard error that the other rows give.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("Y ~ X + I(X**2)", examples.quadratic()).rstudent().head(2).round(2).tolist()
            [0.5, -1.19]
        """
        return self._measured("rstudent", Influence.studentized)

    def cooks_distance(self) -> pd.Series[float]:
        """How far all fitted values move when each row is left out, in units of their variance.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("Y ~ X + I(X**2)", examples.quadratic()).cooks_distance().head(2).round(3).tolist()
            [0.031, 0.117]
        """
        return self._measured("cooks_distance", Influence.cooks_distance)

    def dffits(self) -> pd.Series[float]:
        """How far each row's own fitted value moves when it is left out, in standard errors.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("Y ~ X + I(X**2)", examples.quadratic()).dffits().head(2).round(2).tolist()
            [0.3, -0.6]
        """
        return self._measured("dffits", Influence.dffits)

    def dfbeta(self) -> pd.DataFrame:
        """How much each row adds to each coefficient.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("Y ~ X + I(X**2)", examples.quadratic()).dfbeta().shape
            (30, 3)
        """
        return self._tabled("dfbeta", Influence.dfbeta, self._model.kept_names, fill=0.0)

    def dfbetas(self) -> pd.DataFrame:
        """The same as `dfbeta`, in standard errors.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("Y ~ X + I(X**2)", examples.quadratic()).dfbetas().shape
            (30, 3)
        """
        return self._tabled("dfbetas", Influence.dfbetas, self._model.kept_names, fill=0.0)

    def covratio(self) -> pd.Series[float]:
        """The determinant of the coefficients' covariance without each row, over that with it.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("Y ~ X + I(X**2)", examples.quadratic()).covratio().head(2).round(2).tolist()
            [1.48, 1.19]
        """
        return self._measured("covratio", Influence.covratio)

    def influence_measures(self) -> pd.DataFrame:
        """All the measures in one table. The column `inf` marks rows that pass any of R's cut-offs.

        Examples:
            >>> from olsformula import examples, ols
            >>> list(ols("Y ~ X", examples.quadratic()).influence_measures())
            ['dfb.1_', 'dfb.X', 'dffit', 'cov.r', 'cook.d', 'hat', 'inf']
        """
        names = [f"dfb.{'1_' if name == '(Intercept)' else name}" for name in self._model.kept_names]
        names += ["dffit", "cov.r", "cook.d", "hat", "inf"]
        measures = self._tabled("influence_measures", Influence.measures, names, fill=np.nan)
        if not isinstance(measures, pd.DataFrame):  # it is lazy
            return measures.assign(inf=measures["inf"] == 1)
        measures.isetitem(len(names) - 1, measures.to_numpy()[:, -1] == 1)
        table = InfluenceTable(measures)
        table.heading = ["Influence measures of", "\t " + "\n".join(call_lines(self._model)) + " :", ""]
        return table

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
        rows = [model.design.names[column] for column in model.solution.factor.aliased]
        table = AliasTable(alias_combinations(model), text_index(rows), text_index(model.kept_names))
        table.heading = ["Model :", *wrapped(model.formula.tree), ""]
        return table
