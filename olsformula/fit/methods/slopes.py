"""`avg_slopes`, `avg_predictions` and `delta_method`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Literal

from olsformula.arrays import Array
from olsformula.design.absent import AbsentRows
from olsformula.design.new_weights import new_weights
from olsformula.distributions import checked_level
from olsformula.errors import DataError, ModelError, choose, did_you_mean, finite_numbers, mapping, texts
from olsformula.fit.arguments import PerRow, expression
from olsformula.fit.base import FitState
from olsformula.inference.effects import delta, slope_tables
from olsformula.inference.effects.averages import Averaging, Group, Quantities, Totals
from olsformula.inference.effects.grid import ReferenceGrid
from olsformula.inference.results import Column, Role, Tabulated
from olsformula.models.links import IDENTITY
from olsformula.report.slopes import AveragesTable, DeltaTable, averages_table
from olsformula.sources.opening import open_source
from olsformula.sources.table import Table

Variables = str | Sequence[str] | Mapping[str, Any] | None


class Slopes(FitState):
    def avg_slopes(
        self,
        variables: Variables = None,
        by: str | Sequence[str] | None = None,
        *,
        type: Literal["response", "link"] = "response",
        newdata: Any = None,
        level: float = 0.95,
        weights: PerRow = None,
    ) -> AveragesTable:
        """The change in the prediction for each unit of a variable, averaged over the rows: its marginal effect.

        For a factor, a logical or a 0/1 variable it is each level's prediction less the first level's.
        The slope of a date is for each day.

        Args:
            variables: Columns of the data, by default all that the model uses. A dict such as `{"x": [1, 3]}`
                compares the later values with the first.
            by: Columns within whose values the rows are averaged.
            type: The scale of the prediction, for a model with a link.
            newdata: The rows to average over, in place of the fitted ones. Incomplete rows are left out.
            level: The intervals' coverage.
            weights: The rows' weights in the average. By default they are equal, even in a weighted fit.

        Examples:
            >>> from olsformula import ols
            >>> fit = ols("y ~ x + I(x^2)", {"x": [1, 2, 3, 4], "y": [1.1, 3.7, 9.3, 15.9]})
            >>> fit.avg_slopes()["estimate"].round(2).tolist()
            [5.0]
        """
        level, scale, groups = checked_level(level), _scale(type), _by_columns(by)
        grid = ReferenceGrid(self._model)
        average = partial(self._average, by=groups, scale=scale, newdata=newdata, weights=weights)
        averages = slope_tables.average_slopes(self._estimates, grid, _read_variables(variables, grid), average)
        return self._averages_table(averages, ["term", "contrast", *groups], scale, level)

    def avg_predictions(
        self,
        variables: Variables = None,
        by: str | Sequence[str] | None = None,
        *,
        type: Literal["response", "link"] = "response",
        newdata: Any = None,
        level: float = 0.95,
        weights: PerRow = None,
    ) -> AveragesTable:
        """The mean of the rows' predictions: as they are, or with `variables` set to each value in every row.

        A factor is set to each of its levels and a number to Tukey's five numbers, unless a dict such as
        `{"x": [1, 3]}` gives the values. The other arguments are those of `avg_slopes`.

        Examples:
            >>> from olsformula import ols
            >>> fit = ols("y ~ x", {"x": [1, 2, 3, 4], "y": [2.1, 3.9, 5.9, 8.1]})
            >>> fit.avg_predictions({"x": [0, 10]})["estimate"].round(2).abs().tolist()
            [0.0, 20.0]
        """
        level, scale, groups = checked_level(level), _scale(type), _by_columns(by)
        self._estimates.require_errors_of_predictions("avg_predictions", "Ask for differences with avg_slopes()")
        grid, values = None, {}
        if variables is not None:
            grid = ReferenceGrid(self._model)
            for name, given in (_read_variables(variables, grid) or {}).items():
                values[name] = slope_tables.values_to_set(self._model, self._estimates, grid, name, given)
        groups = [name for name in groups if name not in values]  # all rows have the value that is set
        average = partial(self._average, by=groups, scale=scale, newdata=newdata, weights=weights)
        averages = slope_tables.average_predictions(self._estimates, grid, values, average)
        return self._averages_table(averages, [*values, *groups], scale, level)

    def delta_method(
        self, expression: str | Sequence[str], *, level: float = 0.95, constants: Mapping[str, float] | None = None
    ) -> DeltaTable:
        """A function of the coefficients, with its approximate standard error and interval.

        Args:
            expression: One or several, in the language of formulas. A coefficient goes by its label, such as
                `(Intercept)`, `I(x^2)` or `x:gb`, with or without backticks.
            level: The intervals' coverage.
            constants: Numbers that the expressions name.

        Examples:
            >>> from olsformula import examples, ols
            >>> fit = ols("Y ~ X + I(X^2)", examples.quadratic())
            >>> fit.delta_method("-X / (2 * I(X^2))")["Estimate"].round(3).tolist()
            [0.183]
        """
        level, expressions = checked_level(level), texts("expression", expression)
        if not expressions:
            raise ModelError("give an expression of the coefficients, such as 'x1 / x2'")
        given = mapping("constants", constants, "{'dose': 2}")
        known = {name: finite_numbers(f"the constant {name}", value) for name, value in given.items()}
        self._warn_if_perfect()
        combinations = delta.delta_method(self._estimates, expressions, known)
        df = slope_tables.reference_df(self._model, combinations)
        limits = [f"{100 * tail:.4g} %" for tail in ((1 - level) / 2, (1 + level) / 2)]
        columns = {
            "Estimate": Column(Role.ESTIMATE, combinations.values),
            "SE": Column(Role.STANDARD_ERROR, combinations.errors),
            **slope_tables.interval_columns(combinations, df, level, limits),
        }
        return DeltaTable.of(Tabulated(rows=expressions, columns=columns, notes=self._estimates.covariance.notes))

    def _average(
        self, quantities: Sequence[Quantities], *, by: list[str], scale: str, newdata: Any, weights: PerRow
    ) -> tuple[list[Group], Array]:
        estimates = self._estimates
        recipe = estimates.recipe
        source = self._model.data.source if newdata is None else open_source(newdata)
        if isinstance(source, AbsentRows):
            raise ModelError("a loaded fit has no rows to average over. Give them as newdata=")
        for name in by:
            if name not in source.names:
                raise DataError(f"by names the column {name!r}, which the data lack.{did_you_mean(name, source.names)}")
        given = expression(weights, source) if isinstance(weights, str) else weights
        row_weights = None if given is None else new_weights(given, recipe, source)
        link = estimates.link if scale == "response" else IDENTITY
        averaging = Averaging(estimates=estimates, link=link, quantities=quantities, by=by, weights=row_weights)

        also = [*by, *(row_weights.columns if row_weights else ())]
        if newdata is None:
            totals = self._model.data.fold(averaging.of_frame, Totals.merge, also)
        elif isinstance(source, Table):
            totals = averaging.of_frame(recipe.new_frame(source, is_whole=True))
        else:
            needed = [name for node in recipe.request.predictors.values() for name in node.names()]
            columns = [name for name in dict.fromkeys([*needed, *also]) if name in source.names]
            totals = source.fold(columns, lambda table: averaging.of_frame(recipe.new_frame(table)), Totals.merge)
        return totals.means(by)

    def _averages_table(
        self, averages: slope_tables.Averages, names: list[str], scale: str, level: float
    ) -> AveragesTable:
        self._warn_if_perfect()
        return averages_table(self._model, self._estimates, averages, names=names, scale=scale, level=level)


def _scale(given: object) -> str:
    return choose("type", given, ("response", "link"))


def _by_columns(by: object) -> list[str]:
    return [] if by is None else list(dict.fromkeys(texts("by", by)))


def _read_variables(variables: Variables, grid: ReferenceGrid) -> dict[str, Any] | None:
    """Each column with the values that were given for it, if any."""
    if variables is None:
        return None
    given = variables if isinstance(variables, Mapping) else dict.fromkeys(texts("variables", variables))
    if not given:
        raise ModelError("variables is empty. Name a column, or leave the argument out")
    return {grid.column(name): values for name, values in given.items()}
