"""The methods that draw. Each takes matplotlib axes as `ax`, and returns the figure."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np
import pandas as pd

from olsformula.design.variables import find_label
from olsformula.distributions import checked_level
from olsformula.errors import ModelError, choose, finite_numbers, flag, texts, whole_number
from olsformula.fit.methods.extracting import Extracting
from olsformula.fit.methods.predicting import Predicting
from olsformula.inference.diagnostics.plot_data import Diagnostics
from olsformula.inference.effects.curves import fitted_curves, grouping_columns, predictor_to_draw
from olsformula.inference.effects.grid import ReferenceGrid
from olsformula.inference.effects.prediction import Prediction
from olsformula.language.functions.indicators import factor_arguments, indicators_of
from olsformula.models.capabilities import WithLeverages

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_PANELS = 24


class Plotting(Extracting, Predicting):
    _diagnostics_type: ClassVar[type[Diagnostics]] = Diagnostics

    def plot(
        self, which: int | Sequence[int] | None = None, *, id_n: int = 3, ax: Axes | Sequence[Axes] | None = None
    ) -> Figure:
        """R's diagnostic plots.

        Args:
            which: From 1, residuals against fitted values; 2, normal quantiles; 3, scale against location;
                4, Cook's distances; 5, residuals against leverage; 6, Cook's distance against leverage.
                By default 1, 2, 3 and 5. `gls` has the first three.
            id_n: How many extreme rows to name.
            ax: Axes to draw in, one for each plot.

        Examples:
            >>> from olsformula import examples, ols
            >>> [ax.get_title() for ax in ols("Y ~ X + I(X**2)", examples.quadratic()).plot().axes]
            ['Residuals vs Fitted', 'Q-Q Residuals', 'Scale-Location', 'Residuals vs Leverage']
        """
        from olsformula.report.plots.diagnostics import draw_diagnostics

        model = self._model
        most = 6 if isinstance(model, WithLeverages) else 3
        usual = [each for each in (1, 2, 3, 5) if each <= most]
        chosen = usual if which is None else finite_numbers("which", which).ravel().tolist()
        if not chosen or not set(chosen) <= set(range(1, most + 1)):
            raise ModelError(f"which must be from 1 to {most} for a {model.function_name} fit, not {which!r}")
        if not model.df_residual:
            raise ModelError("there are no residuals to draw: the model has as many coefficients as rows")
        id_n = whole_number("id_n", id_n or 0, 0)
        self._warn_if_perfect()
        return draw_diagnostics(self._diagnostics_type(model), list(map(int, chosen)), id_n=id_n, given=ax)

    def plot_fit(
        self,
        x: str | None = None,
        *,
        by: str | Sequence[str] | None = None,
        interval: Literal["none", "confidence", "prediction"] | None = None,
        level: float = 0.95,
        residuals: bool = True,
        ax: Axes | None = None,
    ) -> Figure:
        """The data and the fitted curve along one predictor, or a curve for each group over its own range.

        Other covariates are held at their means, and other factors averaged over, as a note says.
        The points of a linear model are moved to those values too, so that their distance from the curve
        is their residual.

        Args:
            x: The column, which can be left out if there is only one.
            by: Predictors that define the groups. A number with more than five values is set to its 10th, 50th
                and 90th percentiles. By default, the factors that interact with `x`, up to 12 curves.
                `[]` gives one curve.
            interval: A band to draw. By default groups have confidence bands, and a single curve has none.
            level: Its coverage.
            residuals: Whether to join each point to the curve with a dotted line, for up to 300 rows.
            ax: Axes to draw in.

        Examples:
            >>> from olsformula import examples, ols
            >>> figure = ols("Y ~ X + I(X**2)", examples.quadratic()).plot_fit("X", interval="confidence")
            >>> figure.axes[0].lines[0].get_xdata()[[0, -1]].tolist()
            [-3.0, 3.0]
            >>> figure = ols("weight ~ light * soil", examples.plants()).plot_fit("light")
            >>> figure.axes[0].get_legend().get_title().get_text()
            'soil'
        """
        from olsformula.report.plots.curves import draw_fit

        self._estimates.require_errors_of_predictions("plot_fit", "Use plot_component_residual()")
        model = self._model
        grid = ReferenceGrid(model)
        name = predictor_to_draw(grid, x)
        groups = grouping_columns(grid, name, None if by is None else texts("by", by))
        usual_band = "confidence" if groups else "none"
        band = choose("interval", interval or usual_band, ("none", "confidence", "prediction"))
        level = checked_level(level)
        noise = None
        if band == "prediction":
            self._estimates.require_classical("a prediction band", "Use interval='confidence'")
            noise = self._noise_deviation()
            if model.data.request.weights:
                raise ModelError("a prediction band depends on each row's weight. Use interval='confidence'")
        prediction = Prediction(
            estimates=self._estimates,
            is_new=True,
            link=model.link,
            level=None if band == "none" else level,
            noise=noise,
        )
        return draw_fit(
            model,
            fitted_curves(grid, prediction, name, groups),
            ax,
            with_residuals=flag("residuals", residuals),
            band="" if band == "none" else f"{100 * level:g}% {band} intervals",
        )

    def iplot(self, term: str | None = None, *, level: float = 0.95, ax: Axes | None = None) -> Figure:
        """An event-study plot: the coefficients of an `i()` term against time, with the reference period at zero.

        The intervals are those of `tidy`, so they follow `robust`.

        Args:
            term: The `i()` term, by default the first.
            level: The coverage of each interval.
            ax: Axes to draw in.

        Examples:
            >>> from olsformula import examples, ols
            >>> fit = ols("sales ~ i(year, treated, ref = 2015) + treated + factor(year)", examples.panel())
            >>> fit.robust(cluster="firm").iplot().axes[0].get_xlabel()
            'year'
        """
        from olsformula.report.plots.event_study import draw_event_study

        model = self._model
        formula, learned = model.formula, model.data.recipe.learned
        alone = [formula.variables[each[0]] for each in formula.terms if len(each) == 1]
        layouts = {node.text: layout for node in alone if (layout := indicators_of(node, learned))}
        if not layouts:
            raise ModelError("iplot draws a term such as i(year, treated, ref = 2015), and the model has none")
        key = next(iter(layouts)) if term is None else find_label(term, layouts, "the model has no i() term")
        level = checked_level(level)
        ends = self._intervals(range(model.rank), level)
        table = pd.DataFrame(np.vstack([self._estimates.coefficients.values, ends]).T, model.kept_names)
        table = table[~table.index.duplicated()].reindex(layouts[key].labels)
        errors = self._estimates.covariance.description
        return draw_event_study(
            layouts[key],
            table.to_numpy(),
            names=[node.text for node in factor_arguments(formula.variables[key], learned)],
            y_label=f"Coefficient for {formula.response.text}",
            caption=f"{100 * level:g}% confidence intervals" + (f", {errors}." if errors else "."),
            given=ax,
        )

    def plot_component_residual(
        self, terms: str | Sequence[str] | None = None, *, ax: Axes | Sequence[Axes] | None = None
    ) -> Figure:
        """For each term outside interactions, its part of the fit (dashed) plus the residuals, with a smoother.

        Examples:
            >>> from olsformula import examples, ols
            >>> figure = ols("weight ~ light + soil", examples.plants()).plot_component_residual()
            >>> [ax.get_xlabel() for ax in figure.axes]
            ['light', 'soil']
        """
        from olsformula.report.plots.effects import draw_components

        model = self._model
        interacting = {key for term in model.formula.terms if len(term) > 1 for key in term}
        alone = [term[0] for term in model.formula.terms if term[0] not in interacting]
        labels = model.design.labels
        chosen = chosen_panels(terms, alone, by_default=alone, noun="term outside interactions")
        positions = [labels.index(alone[at]) for at in chosen]
        return draw_components(model, positions, ax, resistant=self._diagnostics_type.resists_outliers)


def chosen_panels(
    given: str | Sequence[str] | None, labels: list[str], *, by_default: list[str], noun: str
) -> list[int]:
    """The positions among `labels` of the terms to draw."""
    wanted = by_default if given is None else texts("terms", given)
    if not wanted:
        raise ModelError(f"the model has no {noun} to draw")
    if len(wanted) > _MOST_PANELS:
        raise ModelError(f"name up to {_MOST_PANELS} to draw, with terms=")
    return [labels.index(find_label(each, labels, f"the model has no {noun}")) for each in wanted]
