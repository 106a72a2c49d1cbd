"""The coefficients of an i() term against its levels, with the reference at zero."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import date2num
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from olsformula.arrays import Array
from olsformula.language.functions.indicators import Indicators
from olsformula.report.plots import canvas

_SPREAD = 0.4  # the part of a period over which groups are spread


def draw_event_study(
    layout: Indicators, table: Array, *, names: Sequence[str], y_label: str, caption: str, given: Axes | None
) -> Figure:
    """`table` has the estimate and the ends of its interval for each column. `names` are those of the factors."""
    figure, (ax,) = canvas.panels(1, given)
    level_codes, group_codes = np.divmod(layout.cells, len(layout.groups))
    places = _places(ax, layout.levels)
    gaps = np.diff(np.unique(places[level_codes]))
    period = gaps.min() if len(gaps) else 1.0
    groups = np.unique(group_codes)
    canvas.zero_line(ax)
    for position, group in enumerate(groups):
        own = group_codes == group
        x = places[level_codes[own]] + canvas.group_shift(position, len(groups), width=_SPREAD * period)
        estimates, lower, upper = table[own].T
        colour = canvas.group_colour(position, len(groups))
        lengths = np.abs([estimates - lower, upper - estimates])
        ax.errorbar(x, estimates, yerr=lengths, fmt=canvas.group_marker(position), color=colour, markersize=5)
        for place in x[np.isnan(estimates)]:
            ax.plot(place, 0, marker="x", color=colour)
    references = places[[layout.levels.index(level) for level in layout.references]]
    references = _near(references, places[level_codes])
    for place in references:
        ax.axvline(place, color=canvas.GUIDE, linewidth=0.8, linestyle="--", zorder=1)
    notes = [caption]
    if len(references):
        ax.plot(references, np.zeros(len(references)), "o", color=canvas.POINTS, markerfacecolor="white", zorder=3)
        notes.append("An open circle marks the reference.")
    if np.isnan(table[:, 0]).any():
        notes.append("A cross marks what is not estimable.")
    if len(groups) > 1:
        canvas.group_legend(ax, [layout.groups[group] for group in groups], title=names[1])
    canvas.titles(ax, x=names[0], y=y_label)
    canvas.footnote(ax, "\n".join(notes))
    return figure


def _places(ax: Axes, levels: Sequence[str]) -> Array:
    """Where each level stands: at its number, at its date, or else in order. The axis gets ticks to match."""
    numbers = pd.to_numeric(pd.Series(levels), errors="coerce").to_numpy(float)
    if not np.isnan(numbers).any():
        ax.xaxis.set_major_locator(
            MaxNLocator(12, steps=[1, 2, 5, 10], integer=bool((numbers == np.floor(numbers)).all()))
        )
        ax.ticklabel_format(axis="x", useOffset=False)
        return numbers
    with suppress(ValueError):
        days = date2num(pd.to_datetime(list(levels), format="%Y-%m-%d"))  # type: ignore[no-untyped-call]
        ax.xaxis_date()
        ax.tick_params(axis="x", labelrotation=30)
        return np.asarray(days)
    canvas.level_ticks(ax, levels)
    return np.arange(float(len(levels)))


def _near(references: Array, places: Array) -> Array:
    """A code such as -1000 for the units that are never treated is no period, and would squash the plot."""
    places = places[np.isfinite(places)]
    if len(places) < 2:
        return np.asarray(references[np.isfinite(references)])
    reach = np.ptp(places)
    return np.asarray(references[(references >= places.min() - reach) & (references <= places.max() + reach)])
