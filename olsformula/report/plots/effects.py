"""Plots of what the model says: the fitted curve, added variables, and components with residuals."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from olsformula.inference.diagnostics import plot_data
from olsformula.inference.effects.curves import FittedCurve
from olsformula.language.values import Factor, numbers
from olsformula.models.model import Model
from olsformula.report.plots import canvas
from olsformula.report.plots.canvas import GUIDE, LINE, scatter, smoother, titles

_MOST_SEGMENTS = 300


def draw_fit(model: Model, view: FittedCurve, with_residuals: bool, given: Axes | None) -> Figure:
    figure, (ax,) = canvas.panels(1, given)
    x = canvas.jittered(view.x) if view.levels else view.x
    rows = scatter(ax, x, view.y)
    if with_residuals and len(rows) <= _MOST_SEGMENTS and view.is_linear:
        ax.vlines(x, view.on_curve, view.y, color=GUIDE, linewidth=1, linestyles=":", zorder=1)
    if view.levels:
        ax.hlines(view.curve[0], view.grid - 0.3, view.grid + 0.3, color=LINE, linewidth=2, zorder=3)
        if len(view.curve) > 1:
            ax.bar(view.grid, view.curve[2] - view.curve[1], 0.6, view.curve[1], color=LINE, alpha=0.15)
            ax.use_sticky_edges = False
        canvas.level_ticks(ax, view.levels)
    else:
        ax.plot(view.grid, view.curve[0], color=LINE, linewidth=2, zorder=3)
        if len(view.curve) > 1:
            ax.fill_between(view.grid, view.curve[1], view.curve[2], color=LINE, alpha=0.15, linewidth=0)
    if view.is_dates:
        ax.xaxis_date()  # matplotlib counts days from 1970 too
    formula = model.formula.tree.text
    response = model.formula.response.head if model.formula.response.kind == "name" else model.formula.response.text
    titles(
        ax,
        formula if len(formula) <= 70 else "",
        view.name,
        response + ", adjusted to typical values" * view.is_adjusted,
    )
    return figure


def draw_added_variables(model: Model, positions: Sequence[int], given: Axes | Sequence[Axes] | None) -> Figure:
    figure, axes = canvas.panels(len(positions), given)
    for ax, position in zip(axes, positions):
        x, y, slope = plot_data.added_variable(model, position)
        scatter(ax, x, y)
        ax.axline((0, 0), slope=slope, color=LINE, linewidth=1.5, zorder=3)
        titles(
            ax,
            f"slope {slope:.4g}",
            f"{model.kept_names[position]} | others",
            f"{model.formula.response.text} | others",
        )
    return figure


def draw_components(
    model: Model, positions: Sequence[int], given: Axes | Sequence[Axes] | None, *, resistant: bool
) -> Figure:
    figure, axes = canvas.panels(len(positions), given)
    for ax, position in zip(axes, positions):
        label, value, component, y = plot_data.component_and_residual(model, position)
        if isinstance(value, Factor):
            scatter(ax, canvas.jittered(value.codes), y)
            heights, places = np.full(len(value.levels), np.nan), np.arange(len(value.levels))
            heights[value.codes] = component
            ax.hlines(heights, places - 0.3, places + 0.3, color="0.3", linestyles="--", zorder=3)
            canvas.level_ticks(ax, value.levels)
        else:
            x = numbers(value)
            rows = np.append(scatter(ax, x, y), [x.argmin(), x.argmax()])
            rows = rows[x[rows].argsort()]
            ax.plot(x[rows], component[rows], color="0.3", linewidth=1.2, linestyle="--", zorder=3)
            smoother(ax, x, y, resistant=resistant)
        titles(ax, "", label, "Component + residual")
    return figure
