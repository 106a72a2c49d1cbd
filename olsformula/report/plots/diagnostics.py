"""R's six diagnostic plots.

The guides come from Cook's distance D = r^2 h / (k (1 - h)), for the standardized residual r, the leverage h and
k coefficients: contours of D in the fifth plot, and lines of equal |r| in the sixth.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from olsformula.arrays import Array
from olsformula.inference.diagnostics.plot_data import Diagnostics
from olsformula.language.quantiles import quantiles
from olsformula.language.values import Dates, Factor, numbers
from olsformula.report.plots import canvas
from olsformula.report.plots.canvas import (
    GUIDE,
    LINE,
    POINTS,
    caption,
    largest,
    name_rows,
    scatter,
    smoother,
    titles,
    zero_line,
)

_MOST_LISTED = 5
_MOST_QUANTILES = 1500
_MOST_SPIKES = 1000


class Focus(NamedTuple):
    """What a panel points at: the `most` extreme rows, `among` these if any are given, along a variable."""

    most: int
    among: Array | None = None
    variable: str = ""

    def rows(self, sizes: Array) -> Array:
        if self.among is None:
            return largest(sizes, self.most)
        return np.asarray(self.among[largest(sizes[self.among], self.most)])


def against_variable(ax: Axes, rows: Diagnostics, y: Array, focus: Focus, *, y_label: str, title: str = "") -> None:
    """Against the variable in focus, or else the fitted values."""
    value = rows.variable(focus.variable) if focus.variable else None
    against(ax, rows, rows.fitted if value is None else value, y, focus)
    titles(ax, title, x=rows.fitted_label if value is None else focus.variable, y=y_label)


def against(ax: Axes, rows: Diagnostics, value: Array | Factor, y: Array, focus: Focus) -> None:
    """The points with their trend, which for a factor is the mean of each level."""
    if isinstance(value, Factor):
        x = canvas.jittered(np.where(value.codes < 0, np.nan, value.codes))
        scatter(ax, x, y)
        means = pd.Series(y).groupby(value.codes).mean().drop(-1, errors="ignore")
        ax.hlines(means, means.index - 0.3, means.index + 0.3, color=LINE, linewidth=1.5, zorder=3)
        canvas.level_ticks(ax, value.levels)
    else:
        x = numbers(value)
        scatter(ax, x, y)
        smoother(ax, x, y, resistant=rows.resists_outliers)
    if isinstance(value, Dates):
        canvas.date_ticks(ax)
    extreme = focus.rows(np.abs(y))
    name_rows(ax, x[extreme], y[extreme], map(rows.label, extreme))


def note_leverage_one(ax: Axes, rows: Diagnostics, lead: str = "Not shown, with leverage 1") -> None:
    alone = rows.without_residual
    if not len(alone):
        return
    listed = canvas.first_few(map(rows.label, alone), count=len(alone), most=_MOST_LISTED)
    canvas.footnote(ax, f"{lead}: {'row' if len(alone) == 1 else 'rows'} {listed}.", width=55)


def residuals_against_fitted(ax: Axes, rows: Diagnostics, focus: Focus) -> None:
    zero_line(ax)
    against_variable(ax, rows, rows.residuals, focus, y_label=rows.residual_label, title="Residuals vs Fitted")


def residual_quantiles(ax: Axes, rows: Diagnostics, focus: Focus) -> None:
    """As in R, a glm gets a half-normal plot of absolute deviance residuals."""
    is_half = rows.is_half_normal
    values = np.abs(rows.standardized) if is_half else rows.standardized
    normal_quantile_plot(ax, values, rows.label, focus, is_half=is_half)
    titles(ax, "Q-Q Residuals", x="Theoretical quantiles", y=rows.quantile_label)
    note_leverage_one(ax, rows)


def normal_quantile_plot(
    ax: Axes, values: Array, label: Callable[[int], str], focus: Focus, *, is_half: bool = False
) -> None:
    """`label` names the value at a position."""
    ordered = np.sort(values)
    ordered = ordered[: ordered.searchsorted(np.nan)]  # NaNs are sorted last
    count = len(ordered)
    offset = 3 / 8 if count <= 10 else 0.5  # as R's ppoints

    def normal_quantiles(shares: Array) -> Array:
        return np.asarray(scipy.special.ndtri((1 + shares) / 2 if is_half else shares))

    def theoretical(ranks: Array) -> Array:
        return normal_quantiles((ranks + 1 - offset) / (count + 1 - 2 * offset))

    ranks = np.arange(count)
    if count > _MOST_QUANTILES:  # every point in the tails, and ever fewer towards the middle
        ends = np.geomspace(1, count / 2, 800).astype(np.intp) - 1
        ranks = np.union1d(ends, count - 1 - ends)
    scatter(ax, theoretical(ranks), ordered[ranks])
    if count > 1:
        quartiles = np.array([0.25, 0.75])
        x = normal_quantiles(quartiles)
        y = quantiles(ordered[:: 1 + count // 20_000], quartiles)
        ax.axline((x[0], y[0]), (x[1], y[1]), color=GUIDE, linewidth=1, linestyle=":")
    extreme = focus.rows(np.abs(values))
    name_rows(ax, theoretical(ordered.searchsorted(values[extreme])), values[extreme], map(label, extreme))


def scale_against_location(ax: Axes, rows: Diagnostics, focus: Focus) -> None:
    y_label = f"\N{SQUARE ROOT}|{rows.standardized_label}|"
    against_variable(ax, rows, np.sqrt(np.abs(rows.pearson)), focus, y_label=y_label, title="Scale-Location")
    ax.set_ylim(bottom=0)
    note_leverage_one(ax, rows)


def _cooks_distances(ax: Axes, rows: Diagnostics, focus: Focus) -> None:
    y = rows.cooks_distance
    starts = np.arange(0, len(y), math.ceil(len(y) / _MOST_SPIKES))  # each spike is the tallest of its stretch
    ax.vlines(starts + 1, 0, np.fmax.reduceat(y, starts), color=POINTS, linewidth=1)
    extreme = focus.rows(y)
    name_rows(ax, extreme + 1, y[extreme], map(rows.label, extreme))
    ax.set_ylim(bottom=0)
    ax.locator_params(axis="x", nbins=5, integer=True)
    titles(ax, "Cook's distance", x="Obs. number", y="Cook's distance")
    note_leverage_one(ax, rows)


def _residuals_against_levels(ax: Axes, rows: Diagnostics, focus: Focus) -> None:
    """Where all leverages are equal, an axis of them would show nothing."""
    cells = rows.cells()
    name, value = cells or (rows.fitted_label, rows.fitted)
    zero_line(ax)
    against(ax, rows, value, rows.pearson, focus)
    title = f"Constant Leverage:\nResiduals vs {'Factor Levels' if cells else 'Fitted'}"
    titles(ax, title, x=name, y=rows.standardized_label)


def residuals_against_leverage(ax: Axes, rows: Diagnostics, focus: Focus) -> None:
    if rows.has_constant_leverage:
        _residuals_against_levels(ax, rows, focus)
        return
    x, y = rows.leverage, rows.pearson
    zero_line(ax)
    scatter(ax, x, y)
    alone = rows.with_leverage_one
    if len(alone):
        ax.plot([1], [0], "x", color=LINE)
    smoother(ax, x, y, resistant=rows.resists_outliers)
    ax.set_xlim(left=0)
    (_, right), (bottom, top) = ax.get_xlim(), ax.get_ylim()
    h = np.linspace(right / 200, min(right, 0.999), 200)
    captioned = min(int(h.searchsorted(0.8)), len(h) - 2)  # the contours meet at leverage 1
    for distance in (0.5, 1):
        contour = np.sqrt(distance * rows.model.rank * (1 - h) / h)
        for side in (-1, 1):
            ax.plot(h, side * contour, color=GUIDE, linewidth=0.9, linestyle="--", scalex=False, scaley=False)
            if bottom < (height := side * contour[captioned]) < top:
                caption(ax, f"Cook's {distance:g}", (h[captioned], height))
    ax.set_ylim(bottom, top)
    ax.locator_params(axis="x", nbins=5)
    distances, heights = rows.cooks_distance.copy(), y.copy()
    distances[alone], heights[alone] = np.inf, 0
    extreme = focus.rows(distances)
    name_rows(ax, x[extreme], heights[extreme], map(rows.label, extreme))
    titles(ax, "Residuals vs Leverage", x="Leverage", y=rows.standardized_label)
    note_leverage_one(ax, rows, "At the cross, with leverage 1")


def _cooks_distance_against_leverage(ax: Axes, rows: Diagnostics, focus: Focus) -> None:
    x = rows.leverage / np.where(rows.leverage < 1, 1 - rows.leverage, np.nan)
    y = rows.cooks_distance
    scatter(ax, x, y)
    smoother(ax, x, y, resistant=rows.resists_outliers)
    ax.set(xlim=(0, None), ylim=(0, None))
    right, top = ax.get_xlim()[1], ax.get_ylim()[1]
    for residual in (1, 2, 3):
        slope = residual**2 / max(rows.model.rank, 1)
        end = min(right, top / slope)
        ax.plot([0, end], [0, slope * end], color=GUIDE, linewidth=0.9, linestyle="--", scalex=False, scaley=False)
        caption(ax, str(residual), (0.97 * end, 0.97 * slope * end))
    ax.locator_params(axis="x", nbins=5)
    extreme = focus.rows(y)
    name_rows(ax, x[extreme], y[extreme], map(rows.label, extreme))
    titles(ax, "Cook's dist vs Leverage", x="Leverage h / (1 - h)", y="Cook's distance")
    note_leverage_one(ax, rows)


_PANELS = (
    residuals_against_fitted,
    residual_quantiles,
    scale_against_location,
    _cooks_distances,
    residuals_against_leverage,
    _cooks_distance_against_leverage,
)


def draw_diagnostics(
    rows: Diagnostics, which: Sequence[int], *, id_n: int, given: Axes | Sequence[Axes] | None
) -> Figure:
    figure, axes = canvas.panels(len(which), given)
    for ax, number in zip(axes, which):
        _PANELS[number - 1](ax, rows, Focus(id_n))
    return figure
