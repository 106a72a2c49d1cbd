"""The data with the fitted curves, and a note of where the other predictors are held."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from olsformula.inference.effects.curves import Curve, FittedCurves
from olsformula.language.values import Dates, Factor, Matrix, Value, numbers, words
from olsformula.models.model import Model
from olsformula.report.plots import canvas
from olsformula.report.plots.canvas import GUIDE, LINE, POINTS

_MOST_SEGMENTS = 300
_LONGEST_TITLE = 70
_MOST_NAMED = 8
_DIGITS = 4
_LEVEL_WIDTH = 0.6  # the part of the distance between two levels that the marks of one take


def draw_fit(model: Model, fitted: FittedCurves, given: Axes | None, *, with_residuals: bool, band: str) -> Figure:
    """`band` says what the bands are, and is empty if there are none."""
    count = len(fitted.curves)
    by = list(fitted.curves[0].setting)
    labels = _group_labels(fitted.curves)
    size = (6.4 + canvas.legend_width(labels), max(4.8, 1.6 + 0.21 * count)) if by else None
    figure, (ax,) = canvas.panels(1, given, size=size)
    rows = sum(len(curve.x) for curve in fitted.curves)
    for position, curve in enumerate(fitted.curves):
        colour = canvas.group_colour(position, count) if by else LINE
        shift = canvas.group_shift(position, count, width=0.8)
        x = canvas.jittered(curve.x + shift, spread=0.15 / count) if fitted.levels else curve.x
        marker = canvas.group_marker(position)
        canvas.scatter(ax, x, curve.y, colour=colour if by else POINTS, marker=marker, among=rows)
        if with_residuals and rows <= _MOST_SEGMENTS and fitted.is_linear:
            style: dict[str, Any] = {"color": colour, "alpha": 0.4} if by else {"color": GUIDE}
            ax.vlines(x, curve.on_curve, curve.y, linewidth=1, linestyles=":", zorder=1, **style)
        if fitted.levels:
            _draw_levels(ax, curve, colour, shift=shift, width=_LEVEL_WIDTH / count)
        else:
            _draw_curve(ax, curve, colour, opacity=min(0.15, 0.6 / count))
    if by:
        canvas.group_legend(ax, labels, title=", ".join(by))
    if fitted.levels:
        canvas.level_ticks(ax, fitted.levels)
    if fitted.is_dates:
        canvas.date_ticks(ax)
    formula = model.formula.tree.text
    response = model.formula.response.head if model.formula.response.kind == "name" else model.formula.response.text
    if fitted.is_adjusted:
        response += ", adjusted to typical values"
    canvas.titles(ax, formula if len(formula) <= _LONGEST_TITLE else "", x=fitted.name, y=response)
    canvas.footnote(ax, _note(fitted, band))
    return figure


def _group_labels(curves: list[Curve]) -> list[str]:
    """With as many digits as tell the groups apart."""
    for digits in range(_DIGITS, 18):
        labels = [", ".join(_value_text(value, digits) for value in curve.setting.values()) for curve in curves]
        if len(set(labels)) == len(labels):
            break
    return labels


def _draw_curve(ax: Axes, curve: Curve, colour: Any, *, opacity: float) -> None:
    heights, *band = curve.heights
    ax.plot(curve.grid, heights, color=colour, linewidth=2, zorder=3)
    if band:
        lower, upper = band
        ax.fill_between(curve.grid, lower, upper, color=colour, alpha=opacity, linewidth=0)


def _draw_levels(ax: Axes, curve: Curve, colour: Any, *, shift: float, width: float) -> None:
    heights, *band = curve.heights
    places = curve.grid + shift
    ax.hlines(heights, places - width / 2, places + width / 2, color=colour, linewidth=2, zorder=3)
    if band:
        lower, upper = band
        ax.use_sticky_edges = False
        ax.bar(places, upper - lower, width=width, bottom=lower, color=colour, alpha=0.15)


def _note(fitted: FittedCurves, band: str) -> str:
    held = [f"{name} = {_value_text(value)}" for name, value in fitted.others.items() if len(value) == 1]
    averaged = [name for name, value in fitted.others.items() if len(value) > 1]
    sentences = []
    if band:
        sentences.append(f"Shaded: {band}.")
    if held:
        sentences.append(f"Held at the mean: {_listed(held)}.")
    if averaged:
        scale = "" if fitted.is_linear else ", on the scale of the link"
        sentences.append(f"Averaged equally over the levels of {_listed(averaged)}{scale}.")
    if any(curve.has_own_levels for curve in fitted.curves):
        sentences.append("A group that cannot be estimated at every level is averaged over its own.")
    if fitted.rounded:
        sentences.append(f"Each point has the colour of the nearest {_listed(fitted.rounded)}.")
    if any(np.isnan(curve.heights[0]).any() for curve in fitted.curves):
        sentences.append("Where the curve cannot be estimated, the points are as observed.")
    return " ".join(sentences)


def _listed(items: list[str]) -> str:
    return canvas.first_few(items, count=len(items), most=_MOST_NAMED)


def _value_text(value: Value, digits: int = _DIGITS) -> str:
    """One value. A number has these significant digits, or all those before the point."""
    if isinstance(value, Factor | Dates):
        return words(value)[0]
    if isinstance(value, Matrix):
        return "its column means"
    number = numbers(value)[0]
    return f"{number:.0f}" if 10**digits <= abs(number) < 1e15 else f"{number:.{digits}g}"
