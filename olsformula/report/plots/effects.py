"""Plots of what the model says: added variables, and components with residuals."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from olsformula.inference.diagnostics import plot_data
from olsformula.language.values import Factor, numbers
from olsformula.models.model import Model
from olsformula.report.plots import canvas
from olsformula.report.plots.canvas import LINE, scatter, smoother, titles


def draw_added_variables(model: Model, positions: Sequence[int], given: Axes | Sequence[Axes] | None) -> Figure:
    figure, axes = canvas.panels(len(positions), given)
    for ax, position in zip(axes, positions):
        x, y, slope = plot_data.added_variable(model, position)
        scatter(ax, x, y)
        ax.axline((0, 0), slope=slope, color=LINE, linewidth=1.5, zorder=3)
        titles(
            ax,
            f"slope {slope:.4g}",
            x=f"{model.kept_names[position]} | others",
            y=f"{model.formula.response.text} | others",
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
            heights = np.full(len(value.levels), np.nan)
            places = np.arange(len(value.levels))
            heights[value.codes] = component
            ax.hlines(heights, places - 0.3, places + 0.3, color="0.3", linestyles="--", zorder=3)
            canvas.level_ticks(ax, value.levels)
        else:
            x = numbers(value)
            rows = np.append(scatter(ax, x, y), [x.argmin(), x.argmax()])
            rows = rows[x[rows].argsort()]
            ax.plot(x[rows], component[rows], color="0.3", linewidth=1.2, linestyle="--", zorder=3)
            smoother(ax, x, y, resistant=resistant)
        titles(ax, x=label, y="Component + residual")
    return figure
