"""The methods that measure the influence of rows, for a model that has leverages."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
import pandas as pd

from olsformula.arrays import Array
from olsformula.design.design import Batch
from olsformula.errors import choose, real_number, whole_number
from olsformula.fit.methods.plotting import chosen_panels
from olsformula.fit.methods.tidying import Tidying
from olsformula.inference.diagnostics import residual_tests
from olsformula.inference.diagnostics.influence import Influence, measure
from olsformula.inference.diagnostics.residuals import Residuals
from olsformula.models.capabilities import WithLeverages
from olsformula.report.call import call_lines
from olsformula.report.tables import InfluenceTable, OutlierTable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class InfluenceMeasures(Tidying):
    """As in R, rows of weight zero are left out, and rows excluded as incomplete have no leverage and no DFBETA."""

    _model: WithLeverages
    _influence_type: ClassVar[type[Influence]] = Influence

    def _statistic(self, of: Callable[[Influence], Array]) -> Callable[[WithLeverages, Batch], Array]:
        return partial(measure, self._influence_type, of)

    def _measure_series(self, of: Callable[[Influence], Array]) -> pd.Series[float]:
        self._warn_if_perfect(scaled_by_residuals=True)
        return self._model.per_row(self._statistic(of), weighted_only=True)

    def _measure_table(self, of: Callable[[Influence], Array], columns: list[str], fill: float) -> pd.DataFrame:
        self._warn_if_perfect(scaled_by_residuals=True)
        return self._model.per_row(self._statistic(of), columns, fill=fill, weighted_only=True)

    def _augmenting(self) -> tuple[list[str], Callable[[Any, Batch], Array]]:
        self._warn_if_perfect(scaled_by_residuals=True)
        return [".fitted", ".resid", ".hat", ".sigma", ".cooksd", ".std.resid"], self._statistic(Influence.augmented)

    def hatvalues(self) -> pd.Series[float]:
        """The leverages: the weight of each row's response in its own fitted value.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("Y ~ X + I(X**2)", examples.quadratic()).hatvalues().sum().round(6).item()
            3.0
        """
        return self._model.per_row(type(self._model).leverages, fill=0.0, weighted_only=True)

    def rstandard(self, type: Literal["deviance", "pearson"] = "deviance") -> pd.Series[float]:
        """Residuals in units of their own standard error. `type` matters only for `glm`.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("Y ~ X + I(X**2)", examples.quadratic()).rstandard().head(2).round(2).tolist()
            [0.51, -1.18]
        """
        is_pearson = choose("type", type, ("deviance", "pearson")) == "pearson"
        return self._measure_series(Influence.standardized_pearson if is_pearson else Influence.standardized)

    def rstudent(self) -> pd.Series[float]:
        """Residuals in units of the standard error that the other rows give.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("Y ~ X + I(X**2)", examples.quadratic()).rstudent().head(2).round(2).tolist()
            [0.5, -1.19]
        """
        return self._measure_series(self._influence_type.studentized)

    def cooks_distance(self) -> pd.Series[float]:
        """How far all fitted values move when each row is left out, in units of their variance.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("Y ~ X + I(X**2)", examples.quadratic()).cooks_distance().head(2).round(3).tolist()
            [0.031, 0.117]
        """
        return self._measure_series(Influence.cooks_distance)

    def dffits(self) -> pd.Series[float]:
        """How far each row's own fitted value moves when it is left out, in standard errors.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("Y ~ X + I(X**2)", examples.quadratic()).dffits().head(2).round(2).tolist()
            [0.3, -0.6]
        """
        return self._measure_series(Influence.dffits)

    def dfbeta(self) -> pd.DataFrame:
        """How much each row adds to each coefficient.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("Y ~ X + I(X**2)", examples.quadratic()).dfbeta().shape
            (30, 3)
        """
        return self._measure_table(Influence.dfbeta, self._model.kept_names, fill=0.0)

    def dfbetas(self) -> pd.DataFrame:
        """The same as `dfbeta`, in standard errors.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("Y ~ X + I(X**2)", examples.quadratic()).dfbetas().shape
            (30, 3)
        """
        return self._measure_table(Influence.dfbetas, self._model.kept_names, fill=0.0)

    def covratio(self) -> pd.Series[float]:
        """The determinant of the coefficients' covariance without each row, over that with it.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("Y ~ X + I(X**2)", examples.quadratic()).covratio().head(2).round(2).tolist()
            [1.48, 1.19]
        """
        return self._measure_series(Influence.covratio)

    def influence_measures(self) -> pd.DataFrame:
        """All the measures in one table. The column `inf` marks rows that pass any of R's cut-offs.

        Examples:
            >>> from olsformula import examples, ols
            >>> list(ols("Y ~ X", examples.quadratic()).influence_measures())
            ['dfb.1_', 'dfb.X', 'dffit', 'cov.r', 'cook.d', 'hat', 'inf']
        """
        names = [f"dfb.{'1_' if name == '(Intercept)' else name}" for name in self._model.kept_names]
        names += ["dffit", "cov.r", "cook.d", "hat", "inf"]
        measures = self._measure_table(Influence.measures, names, fill=np.nan)
        if not isinstance(measures, pd.DataFrame):  # it is lazy
            return measures.assign(inf=measures["inf"] == 1)
        measures.isetitem(len(names) - 1, measures.to_numpy()[:, -1] == 1)
        heading = ["Influence measures of", "\t " + "\n".join(call_lines(self._model)) + " :", ""]
        return InfluenceTable.of_measures(measures, self._model.kept_names, heading=heading)

    def outlier_test(self, cutoff: float = 0.05, n_max: int = 10) -> pd.DataFrame:
        """The rows whose studentised residuals have a Bonferroni p-value below `cutoff`, or else the most extreme one.

        Examples:
            >>> from olsformula import examples, ols
            >>> list(ols("Y ~ X + I(X**2)", examples.quadratic()).outlier_test())
            ['rstudent', 'unadjusted p-value', 'Bonferroni p']
        """
        cutoff = math.inf if cutoff == math.inf else real_number("cutoff", cutoff, 0)
        n_max = self._model.nobs if n_max == math.inf else whole_number("n_max", n_max, 1)
        residuals = Residuals.to_test(self._model, "outlier_test")
        found, has_outliers = residual_tests.outliers(residuals, self._influence_type, cutoff=cutoff, most=n_max)
        heading = []
        if not has_outliers:
            heading = [f"No Studentized residuals with Bonferroni p < {cutoff}", "Largest |rstudent|:"]
        return OutlierTable.of(found, pd.Index(found.rows), heading=heading)

    def plot_added_variable(
        self, terms: str | Sequence[str] | None = None, *, ax: Axes | Sequence[Axes] | None = None
    ) -> Figure:
        """For each coefficient, the response against its column, both with the other columns regressed out.

        Examples:
            >>> from olsformula import examples, ols
            >>> figure = ols("weight ~ light + water", examples.plants()).plot_added_variable()
            >>> [ax.get_xlabel() for ax in figure.axes]
            ['light | others', 'water | others']
        """
        from olsformula.report.plots.effects import draw_added_variables

        model = self._model
        names = model.kept_names
        slopes = names[1:] if model.design.intercept else names
        return draw_added_variables(model, chosen_panels(terms, names, by_default=slopes, noun="coefficient"), ax)
