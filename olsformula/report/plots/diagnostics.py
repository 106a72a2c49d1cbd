"""R's six diagnostic plots, and those of `check`.

The guides come from Cook's distance D = r^2 h / (k (1 - h)), for the standardized residual r, the leverage h and
k coefficients: contours of D in the fifth plot, and lines of equal |r| in the sixth.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import scipy
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from olsformula.arrays import Array
from olsformula.design.panel_rows import pairs_of_rows
from olsformula.errors import DataError, ModelError
from olsformula.inference.diagnostics.plot_data import Diagnostics
from olsformula.language.quantiles import quantiles
from olsformula.models.model import Model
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


def _residuals_against_fitted(ax: Axes, rows: Diagnostics, id_n: int) -> None:
    x, y = rows.fitted, rows.residuals
    zero_line(ax)
    scatter(ax, x, y)
    smoother(ax, x, y, resistant=rows.resists_outliers)
    extreme = largest(np.abs(y), id_n)
    name_rows(ax, x[extreme], y[extreme], map(rows.label, extreme))
    titles(ax, "Residuals vs Fitted", x=rows.fitted_label, y=rows.residual_label)


def _normal_quantiles(ax: Axes, rows: Diagnostics, id_n: int) -> None:
    """As in R, a glm gets a half-normal plot of absolute deviance residuals."""
    is_half = rows.is_half_normal
    values = np.abs(rows.standardized) if is_half else rows.standardized
    normal_quantile_plot(ax, values, rows.label, id_n=id_n, is_half=is_half)
    titles(ax, "Q-Q Residuals", x="Theoretical quantiles", y=rows.quantile_label)


def normal_quantile_plot(
    ax: Axes, values: Array, label: Callable[[int], str], *, id_n: int, is_half: bool = False
) -> None:
    """`label` names the value at a position."""
    ordered = np.sort(values)
    ordered = ordered[: ordered.searchsorted(np.nan)]
    count = len(ordered)
    offset = 3 / 8 if count <= 10 else 0.5  # as R's ppoints

    def normal_quantiles(shares: Array) -> Array:
        return np.asarray(scipy.special.ndtri((1 + shares) / 2 if is_half else shares))

    def theoretical(ranks: Array) -> Array:
        return normal_quantiles((ranks + 1 - offset) / (count + 1 - 2 * offset))

    ranks = np.arange(count)
    if count > 1500:  # every point in the tails, and ever fewer towards the middle
        ends = np.geomspace(1, count / 2, 800).astype(np.intp) - 1
        ranks = np.union1d(ends, count - 1 - ends)
    scatter(ax, theoretical(ranks), ordered[ranks])
    if count > 1:
        quartiles = np.array([0.25, 0.75])
        x = normal_quantiles(quartiles)
        y = quantiles(ordered[:: 1 + count // 20_000], quartiles)
        ax.axline((x[0], y[0]), (x[1], y[1]), color=GUIDE, linewidth=1, linestyle=":")
    extreme = largest(np.abs(values), id_n)
    name_rows(ax, theoretical(ordered.searchsorted(values[extreme])), values[extreme], map(label, extreme))


def _scale_against_location(ax: Axes, rows: Diagnostics, id_n: int) -> None:
    x, y = rows.fitted, np.sqrt(np.abs(rows.pearson))
    scatter(ax, x, y)
    smoother(ax, x, y, resistant=rows.resists_outliers)
    extreme = largest(y, id_n)
    name_rows(ax, x[extreme], y[extreme], map(rows.label, extreme))
    ax.set_ylim(bottom=0)
    titles(ax, "Scale-Location", x=rows.fitted_label, y=f"\N{SQUARE ROOT}|{rows.standardized_label}|")


def _cooks_distances(ax: Axes, rows: Diagnostics, id_n: int) -> None:
    y = rows.cooks_distance
    starts = np.arange(0, len(y), math.ceil(len(y) / 1000))
    ax.vlines(starts + 1, 0, np.fmax.reduceat(y, starts), color=POINTS, linewidth=1)
    extreme = largest(y, id_n)
    name_rows(ax, extreme + 1, y[extreme], map(rows.label, extreme))
    ax.set_ylim(bottom=0)
    ax.locator_params(axis="x", nbins=5)
    titles(ax, "Cook's distance", x="Obs. number", y="Cook's distance")


def _residuals_against_leverage(ax: Axes, rows: Diagnostics, id_n: int) -> None:
    x, y = rows.leverage, rows.pearson
    zero_line(ax)
    scatter(ax, x, y)
    smoother(ax, x, y, resistant=rows.resists_outliers)
    ax.set_xlim(left=0)
    (_, right), (bottom, top) = ax.get_xlim(), ax.get_ylim()
    h = np.linspace(right / 200, min(right, 0.999), 200)
    for distance in (0.5, 1):
        contour = np.sqrt(distance * rows.model.rank * (1 - h) / h)
        for side in (-1, 1):
            ax.plot(h, side * contour, color=GUIDE, linewidth=0.9, linestyle="--", scalex=False, scaley=False)
            if bottom < (height := side * contour[-1]) < top:
                edge = "top" if side > 0 else "bottom"
                caption(ax, f"Cook's {distance:g}", (h[-2], height), leftward=True, color=GUIDE, va=edge)
    ax.set_ylim(bottom, top)
    ax.locator_params(axis="x", nbins=5)
    extreme = largest(rows.cooks_distance, id_n)
    name_rows(ax, x[extreme], y[extreme], map(rows.label, extreme))
    titles(ax, "Residuals vs Leverage", x="Leverage", y=rows.standardized_label)


def _cooks_distance_against_leverage(ax: Axes, rows: Diagnostics, id_n: int) -> None:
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
        caption(ax, str(residual), (end, slope * end), leftward=True, color=GUIDE, va="top", annotation_clip=False)
    ax.locator_params(axis="x", nbins=5)
    extreme = largest(y, id_n)
    name_rows(ax, x[extreme], y[extreme], map(rows.label, extreme))
    titles(ax, "Cook's dist vs Leverage", x="Leverage h / (1 - h)", y="Cook's distance")


def _residuals_against_previous(ax: Axes, rows: Diagnostics, id_n: int) -> None:
    panel = rows.model.data.request.panel
    try:
        (pairs,) = pairs_of_rows(rows.frame, panel, lags=1)
    except (DataError, ModelError):  # `check` says why no residual has one before it
        ax.set_axis_off()
        return
    x, y = rows.standardized[pairs.earlier], rows.standardized[pairs.later]
    zero_line(ax)
    scatter(ax, x, y)
    smoother(ax, x, y, resistant=rows.resists_outliers)
    before = "period" if panel else "row"
    titles(ax, "Residuals vs Previous", x=f"Residual of the {before} before", y=rows.standardized_label)


_PANELS = (
    _residuals_against_fitted,
    _normal_quantiles,
    _scale_against_location,
    _cooks_distances,
    _residuals_against_leverage,
    _cooks_distance_against_leverage,
)
_EVIDENCE = {
    "linearity": _residuals_against_fitted,
    "independence": _residuals_against_previous,
    "constant variance": _scale_against_location,
    "normality": _normal_quantiles,
    "influence": _residuals_against_leverage,
}


def draw_diagnostics(
    rows: Diagnostics, which: Sequence[int], *, id_n: int, given: Axes | Sequence[Axes] | None
) -> Figure:
    figure, axes = canvas.panels(len(which), given)
    for ax, number in zip(axes, which):
        _PANELS[number - 1](ax, rows, id_n)
    return figure


def draw_check(model: Model, verdicts: Mapping[str, str], given: Sequence[Axes] | None) -> Figure:
    rows = Diagnostics(model)
    figure, axes = canvas.panels(len(_EVIDENCE), given)
    for ax, (assumption, draw) in zip(axes, _EVIDENCE.items()):
        draw(ax, rows, id_n=3)
        emphasis = {"color": LINE, "fontweight": "bold"} if verdicts[assumption] == "warning" else {}
        ax.set_title(f"{assumption}: {verdicts[assumption]}", emphasis, fontsize="medium")
    return figure
