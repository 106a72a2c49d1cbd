"""Labelled estimates with their intervals, one to a row: the picture of means, contrasts, slopes and coefficients."""

from __future__ import annotations

import textwrap
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from olsformula.errors import ModelError
from olsformula.report.plots import canvas

_MOST_INTERVALS = 500
_LABEL_WIDTH = 52  # characters
_MOST_ROWS_IN_VIEW = 30  # with more, the scale is repeated at the top
_INCHES_PER_LINE = 0.17
_INCHES_PER_CHARACTER = 0.07
_SPREAD = 0.7  # the part of a row over which its groups are spread


class _Interval(NamedTuple):
    label: str
    group: str
    estimate: float
    lower: float
    upper: float


_Placed = tuple[float, float, float, float]  # the height in the plot, the estimate, and the ends of its interval
_Sections = dict[str, list[_Interval]]  # by heading, which is empty if there are no panels


def draw_intervals(
    labels: Sequence[str],
    estimates: ArrayLike,
    lower: ArrayLike,
    upper: ArrayLike,
    *,
    x_label: str,
    y_label: str = "",
    panels: Sequence[str] | None = None,
    separate_scales: bool = False,
    groups: Sequence[str] | None = None,
    group_order: Sequence[str] = (),
    group_title: str = "",
    reference: float | None = None,
    log_scale: bool = False,
    caption: str = "",
    ax: Axes | Sequence[Axes] | None = None,
) -> Figure:
    """Draw from top to bottom, in the order given. The axes hold one error-bar container for each group.

    Args:
        labels: The row of each estimate.
        estimates: NaN is marked as not estimable.
        lower: The left ends. NaN leaves that side out, and an infinite end runs to the edge.
        upper: The right ends.
        x_label: What is estimated.
        y_label: What the rows are.
        panels: For each estimate, the heading under which it stands.
        separate_scales: Whether each panel has axes of its own, as estimates in different units need.
        groups: For each estimate, its entry in the legend. Those with the same label share a row.
        group_order: The order of the legend, if not that in which the groups first occur.
        group_title: The title of the legend.
        reference: Where to draw a line of no effect.
        log_scale: Whether equal ratios take equal lengths.
        caption: A note under the plot.
        ax: Axes to draw in: one, or with `separate_scales` one for each panel.
    """
    if not 0 < len(labels) <= _MOST_INTERVALS:
        raise ModelError(f"a plot can show from 1 to {_MOST_INTERVALS} estimates, not {len(labels):,}")
    blanks = [""] * len(labels)
    headings = blanks if panels is None else [str(each) for each in panels]
    group_of_each = blanks if groups is None else [str(each) for each in groups]
    group_names = list(dict.fromkeys([*group_order, *group_of_each]))
    numbers = np.array([estimates, lower, upper], dtype=float).T
    sections: _Sections = defaultdict(list)
    for heading, label, group, row in zip(headings, labels, group_of_each, numbers, strict=True):
        sections[heading].append(_Interval(str(label), group, *row))

    parts = [{heading: each} for heading, each in sections.items()] if separate_scales else [sections]
    figure, axes = _axes_for(parts, group_names, ax)
    for each, part in zip(axes, parts):
        if reference is not None:
            each.axvline(reference, color=canvas.GUIDE, linewidth=1, linestyle=":")
        _draw_part(each, part, group_names, log_scale=log_scale)
        canvas.titles(each, x="", y=y_label)
    canvas.titles(axes[-1], x=textwrap.fill(x_label, 60), y=y_label)
    if len(group_names) > 1:
        canvas.group_legend(axes[0], group_names, title=group_title)
    canvas.footnote(axes[-1], caption)
    return figure


def _axes_for(
    parts: Sequence[_Sections], group_names: Sequence[str], given: Axes | Sequence[Axes] | None
) -> tuple[Figure, list[Axes]]:
    """Axes one above another, with room for every label."""
    lines = [_wrapped(each.label).split("\n") for part in parts for section in part.values() for each in section]
    row_height = 0.09 + max(_INCHES_PER_LINE * max(map(len, lines)), 0.11 * len(group_names))
    heights = [0.5 + row_height * len(_rows(part)) for part in parts]
    width = 5.6 + _INCHES_PER_CHARACTER * max(len(line) for label in lines for line in label)
    if len(group_names) > 1:
        width += canvas.legend_width(group_names)
    return canvas.stacked_panels(heights, given, size=(width, 1.2 + sum(heights)))


def _wrapped(label: str) -> str:
    return textwrap.fill(label, _LABEL_WIDTH, max_lines=3, placeholder="…")


def _rows(part: _Sections) -> dict[tuple[str, str | None], int]:
    """The position of each heading and label. A heading's own row has the label None."""
    keys: list[tuple[str, str | None]] = []
    for heading, section in part.items():
        if heading:
            keys.append((heading, None))
        keys.extend((heading, each.label) for each in section)
    return {key: position for position, key in enumerate(dict.fromkeys(keys))}


def _draw_part(ax: Axes, part: _Sections, group_names: Sequence[str], *, log_scale: bool) -> None:
    rows = _rows(part)
    if log_scale:
        ax.set_xscale("log")
    placed = []
    for position, group in enumerate(group_names):
        shift = canvas.group_shift(position, len(group_names), width=_SPREAD)
        own = [
            (rows[heading, each.label] + shift, each.estimate, each.lower, each.upper)
            for heading, section in part.items()
            for each in section
            if each.group == group
        ]
        colour = canvas.group_colour(position, len(group_names))
        _draw_bars(ax, own, colour, canvas.group_marker(position), log_scale=log_scale)
        placed.append((own, colour))
    # The limits are fixed first, so that unbounded intervals can be drawn out to them.
    ax.set_xlim(ax.get_xlim())
    for own, colour in placed:
        _mark_exceptions(ax, own, colour)
    if log_scale:
        canvas.ratio_ticks(ax)
    _label_rows(ax, rows)


def _draw_bars(ax: Axes, placed: Sequence[_Placed], colour: Any, marker: str, *, log_scale: bool) -> None:
    table = np.array(placed).reshape(-1, 4).T
    places, values = table[0], table[1:]
    is_on_axis = np.isfinite(values)
    if log_scale:
        is_on_axis &= values > 0
    estimates, lower, upper = np.where(is_on_axis, values, np.nan)
    # A bootstrap interval need not hold its estimate, so each bar is measured from its own left end.
    lower = np.where(np.isnan(lower), estimates, lower)
    upper = np.where(np.isnan(upper), estimates, upper)
    lengths = np.array([np.zeros(len(places)), np.abs(upper - lower)])
    bars = ax.errorbar(np.minimum(lower, upper), places, xerr=lengths, fmt=marker, color=colour, markersize=5)
    bars.lines[0].set_xdata(estimates)
    ax.update_datalim(np.column_stack([estimates, places]))
    ax.autoscale_view()


def _mark_exceptions(ax: Axes, placed: Sequence[_Placed], colour: Any) -> None:
    """Say where there is no estimate, and point to what lies beyond the axis."""
    left, right = ax.get_xlim()
    for place, estimate, lower, upper in placed:
        if np.isnan(estimate):
            where = ax.get_yaxis_transform()
            ax.text(0.02, place, "not estimable", transform=where, va="center", color=colour, fontsize="x-small")
            continue
        start = np.clip(estimate, left, right)
        for edge, arrow, is_beyond in ((left, "<", lower < left), (right, ">", upper > right)):
            if is_beyond:
                ax.plot([start, edge], [place, place], color=colour, marker=arrow, markevery=[1], clip_on=False)


def _label_rows(ax: Axes, rows: dict[tuple[str, str | None], int]) -> None:
    ticks = {}
    for (heading, label), position in rows.items():
        if label is None:
            ax.axhspan(position - 0.4, position + 0.4, color="0.93", linewidth=0, zorder=2.5)
            style: dict[str, Any] = {"ha": "center", "va": "center", "fontsize": "small", "parse_math": False}
            ax.text(0.5, position, heading, transform=ax.get_yaxis_transform(), in_layout=False, **style)
        else:
            ticks[position] = _wrapped(label)
    ax.set_yticks(list(ticks), list(ticks.values()), parse_math=False, fontsize="small")
    ax.set_ylim(len(rows) - 0.4, -0.6)
    ax.grid(axis="y", color="0.93")
    ax.set_axisbelow(True)
    if len(rows) > _MOST_ROWS_IN_VIEW:
        ax.tick_params(axis="x", top=True, labeltop=True)
        ax.grid(axis="x", color="0.93")
