"""Figures, and marks that stay readable with any number of rows."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

import numpy as np
from matplotlib import colormaps, pyplot
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator, StrMethodFormatter

from olsformula.arrays import Array
from olsformula.errors import ModelError
from olsformula.inference.diagnostics.smooth import lowess
from olsformula.report.plots.labels import PointLabel
from olsformula.report.plots.notebook import shown_once

POINTS, LINE, GUIDE = "#2f5d8a", "#d1495b", "#8a8a8a"
_GROUP_COLOURS = (POINTS, LINE, "#e69f00", "#009e73", "#8e5ea2", "#56b4e9", "#7f5539", "#444444")
_MARKERS = "osD^v"
_LEGEND_WIDTH = 28  # characters
_MOST_POINTS = 4000
_CELLS_ACROSS = 120
_ROWS_AT_ONCE = 1 << 15


def _new_figure(size: tuple[float, float]) -> Figure:
    return shown_once(pyplot.figure(figsize=size, layout="constrained"))


def _without_boxes(axes: list[Axes]) -> list[Axes]:
    for each in axes:
        each.spines[["top", "right"]].set_visible(False)
    return axes


def panel_layout(count: int) -> tuple[int, int]:
    """The numbers of columns and of rows."""
    columns = 2 if count == 4 else min(count, 3)
    return columns, math.ceil(count / columns)


def panels(
    count: int, given: Axes | Sequence[Axes] | None, *, size: tuple[float, float] | None = None
) -> tuple[Figure, list[Axes]]:
    """The user's axes, or a new figure with `count` of them."""
    if given is not None:
        axes = list(np.ravel(np.array(given, dtype=object)))
        if not all(isinstance(each, Axes) for each in axes):
            raise ModelError(f"ax must be matplotlib axes, not {given!r}")
        if len(axes) < count:
            raise ModelError(f"this plot needs {count} axes, but got {len(axes)}")
        return shown_once(axes[0].figure.figure), axes[:count]
    columns, rows = panel_layout(count)
    if size is None:
        size = (6.4, 4.4) if count == 1 else (4.0 * columns, 3.3 * rows)
    figure = _new_figure(size)
    axes = [figure.add_subplot(rows, columns, position + 1) for position in range(count)]
    return figure, _without_boxes(axes)


def stacked_panels(
    heights: Sequence[float], given: Axes | Sequence[Axes] | None, *, size: tuple[float, float]
) -> tuple[Figure, list[Axes]]:
    """The user's axes, or a new figure with one above another, in these proportions."""
    if given is not None:
        return panels(len(heights), given)
    figure = _new_figure(size)
    axes = list(figure.subplots(len(heights), squeeze=False, height_ratios=heights)[:, 0])
    return figure, _without_boxes(axes)


def titles(ax: Axes, title: str = "", *, x: str, y: str = "") -> None:
    """Users' names stay text, whatever dollar signs they hold."""
    ax.set_title(title, parse_math=False, fontsize="medium")
    ax.set_xlabel(x, parse_math=False)
    ax.set_ylabel(y, parse_math=False)


def legend(ax: Axes, handles: Sequence[Any], labels: Sequence[str], **options: Any) -> None:
    made = ax.legend(handles, ["-"] * len(labels), frameon=False, fontsize="small", **options)
    for text, label in zip(made.get_texts(), labels):  # set afterwards, since a leading underscore would hide one
        text.set(text=label, parse_math=False)
    made.get_title().set(parse_math=False, fontsize="small")


def group_legend(ax: Axes, labels: Sequence[str], *, title: str) -> None:
    """Beside the axes, where it hides nothing."""
    handles = [
        Line2D([], [], color=group_colour(position, len(labels)), marker=group_marker(position), markersize=5)
        for position in range(len(labels))
    ]
    wrapped = [textwrap.fill(label, _LEGEND_WIDTH) for label in labels]
    legend(ax, handles, wrapped, title=textwrap.fill(title, _LEGEND_WIDTH), loc="upper left", bbox_to_anchor=(1, 1))


def legend_width(labels: Sequence[str]) -> float:
    """The inches that `group_legend` takes."""
    return 0.6 + 0.07 * min(_LEGEND_WIDTH, max(map(len, labels)))


def group_colour(position: int, count: int) -> Any:
    if count <= len(_GROUP_COLOURS):
        return _GROUP_COLOURS[position]
    return colormaps["turbo"](position / (count - 1))


def group_marker(position: int) -> str:
    return _MARKERS[position % len(_MARKERS)]


def group_shift(position: int, count: int, *, width: float) -> float:
    """How far a group moves from the centre, so that all stand side by side within this width."""
    return (position - (count - 1) / 2) * width / count


def first_few(names: Iterable[str], *, count: int, most: int) -> str:
    """Up to `most` of the `count` names, and how many more there are."""
    shown = ", ".join(islice(names, most))
    return shown if count <= most else f"{shown} and {count - most:,} more"


def footnote(ax: Axes, text: str, *, width: int = 80) -> None:
    """Small print under the x label. It belongs to the axes, since the figure may be the user's."""
    if not text:
        return
    wrapped = "\n".join(textwrap.fill(line, width) for line in text.splitlines())
    style: dict[str, Any] = {"ha": "center", "va": "top", "fontsize": "x-small", "color": "0.35", "parse_math": False}
    ax.annotate(wrapped, (0.5, 0), (0, -5), xycoords=ax.xaxis.label, textcoords="offset points", **style)


def ratio_ticks(ax: Axes) -> None:
    """Plain numbers on a logarithmic x axis, however short or long it is."""
    low, high = np.log10(ax.get_xlim())
    if high - low < 1:
        ax.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    elif high - low < 3:
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.xaxis.set_minor_locator(NullLocator())
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))


def level_ticks(ax: Axes, levels: Sequence[str]) -> None:
    shown = range(0, len(levels), math.ceil(len(levels) / 20))
    labels = [levels[at] for at in shown]
    is_crowded = len(labels) * (1 + max(map(len, labels))) > 36
    ax.set_xticks(shown, labels, parse_math=False, rotation=90 if is_crowded else 0)


def date_ticks(ax: Axes) -> None:
    ax.xaxis_date()  # matplotlib counts days from 1970 too
    ax.xaxis.set_major_formatter(ConciseDateFormatter(AutoDateLocator()))  # type: ignore[no-untyped-call]


def jittered(codes: Array, *, spread: float = 0.15) -> Array:
    return codes + np.random.default_rng(0).uniform(-spread, spread, len(codes))


def scatter(ax: Axes, x: Array, y: Array, *, colour: Any = POINTS, marker: str = "o", among: int = 0) -> Array:
    """Draw the points and return their rows. Of large data: a sample for the density, and the outline of the rest.

    If they are one group `among` more points, they get their share of the sample.
    """
    total = among or len(x)
    style: dict[str, Any] = {"color": colour, "marker": marker, "linewidths": 0}
    if total <= _MOST_POINTS:
        rows = np.arange(len(x))
    else:
        rows = np.random.default_rng(0).choice(len(x), math.ceil(_MOST_POINTS * len(x) / total), replace=False)
        outline = _one_in_each_cell(x, y)
        ax.scatter(x[outline], y[outline], s=4, alpha=0.22, rasterized=True, **style)
    size, alpha = _size_and_opacity(total)
    ax.scatter(x[rows], y[rows], s=size, alpha=alpha, zorder=2, **style)
    return rows


def _size_and_opacity(points: int) -> tuple[float, float]:
    if points <= 150:
        return 22, 0.8
    if points <= 1500:
        return 10, 0.5
    return 5, 0.3


def _one_in_each_cell(x: Array, y: Array) -> Array:
    """One row from each occupied cell of a grid laid over the points."""
    ranges = [(float(np.fmin.reduce(each)), float(np.fmax.reduce(each))) for each in (x, y)]
    row_in_cell = np.full(_CELLS_ACROSS**2, -1)
    for start in range(0, len(x), _ROWS_AT_ONCE):  # in pieces that stay in the cache
        span = slice(start, start + _ROWS_AT_ONCE)
        with np.errstate(all="ignore"):
            column, row = (
                ((each[span] - low) * ((_CELLS_ACROSS - 1) / (high - low or 1))).astype(np.intp)
                for each, (low, high) in zip((x, y), ranges)
            )
        row_in_cell.put(column * _CELLS_ACROSS + row, np.arange(start, start + len(row)), mode="clip")
    return np.asarray(row_in_cell[row_in_cell >= 0])


def smoother(ax: Axes, x: Array, y: Array, *, resistant: bool) -> None:
    ax.plot(*lowess(x, y, rounds=3 if resistant else 0), color=LINE, linewidth=1.5, zorder=3)


def largest(values: Array, count: int) -> Array:
    """The rows of the largest values, in falling order."""
    if not count:
        return np.arange(0)
    # The largest few of the first rows set a threshold, so that only the rows above it need sorting.
    first = np.sort(np.nan_to_num(values[:2000], nan=-np.inf))
    rows = np.flatnonzero(values >= first[-min(count, len(first))])
    return rows[np.argsort(-values[rows], kind="stable")[:count]]


def name_rows(ax: Axes, x: Array, y: Array, labels: Iterable[str]) -> None:
    """The points are drawn again, since a sample of large data may lack them."""
    middle = sum(ax.get_xlim()) / 2
    ax.plot(x, y, ".", color=POINTS, markersize=4, scalex=False, scaley=False)
    for label, point in zip(labels, zip(x, y)):
        if np.isfinite(point).all():
            ax.add_artist(PointLabel(ax, label, point, leftward=point[0] > middle))


def caption(ax: Axes, text: str, point: tuple[float, float]) -> None:
    """The name of a guide line."""
    ax.add_artist(PointLabel(ax, text, point, leftward=True, colour=GUIDE))


def zero_line(ax: Axes) -> None:
    ax.axhline(0, color=GUIDE, linewidth=0.8, linestyle=":", zorder=1)
