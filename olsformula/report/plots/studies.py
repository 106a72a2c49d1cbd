"""Plots of results rather than of rows: coverage, coefficients, and the Box-Cox profile."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from olsformula.inference.diagnostics.box_cox import PowerProfile
from olsformula.inference.diagnostics.stress import Study
from olsformula.report.plots import canvas
from olsformula.report.plots.canvas import GUIDE, LINE, POINTS, titles
from olsformula.report.plots.intervals import draw_intervals
from olsformula.report.publication import Entry


def draw_coverage(study: Study, names: Sequence[str], level: float, given: Axes | None) -> Figure:
    """For each scenario, the coefficient whose classical interval does worst."""
    figure, (ax,) = canvas.panels(1, given, size=(7.2, 4.4))
    places = np.arange(len(study.scenarios))
    worst = study.worst
    ax.axvline(level, color=GUIDE, linewidth=1, linestyle=":")
    marks = []
    for column, colour, marker, shift in (("coverage", LINE, "o", -0.13), ("robust.coverage", POINTS, "s", 0.13)):
        values, errors = study.columns[column][places, worst], study.columns[f"{column}.mcse"][places, worst]
        marks.append(ax.errorbar(values, places + shift, xerr=2 * errors, fmt=marker, color=colour, markersize=5))
    ax.set_yticks(
        places,
        [f"{scenario}\n{names[at]}" for scenario, at in zip(study.scenarios, worst)],
        parse_math=False,
        fontsize="small",
    )
    ax.set_ylim(len(places) - 0.5, -0.5)
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    canvas.legend(ax, marks, ["classical", "robust"], loc="upper left")
    titles(
        ax,
        f"Coverage of {100 * level:g}% intervals, for the worst coefficient",
        x="Coverage, with two Monte Carlo errors",
    )
    return figure


def draw_coefficients(
    fits: Mapping[str, Mapping[str, Entry]],
    rows: Sequence[str],
    level: float,
    given: Axes | None,
    *,
    ratios: bool = False,
) -> Figure:
    drawn = [(row, name, entries[row]) for row in rows for name, entries in fits.items() if row in entries]
    return draw_intervals(
        [row for row, _, _ in drawn],
        [entry.estimate for _, _, entry in drawn],
        [entry.low for _, _, entry in drawn],
        [entry.high for _, _, entry in drawn],
        groups=[name for _, name, _ in drawn],
        group_order=list(fits),
        reference=1 if ratios else 0,
        log_scale=ratios,
        x_label=f"{'Ratio' if ratios else 'Estimate'} and {100 * level:g}% interval",
        ax=given,
    )


def draw_power_profile(found: PowerProfile, given: Axes | None) -> Figure:
    figure, (ax,) = canvas.panels(1, given)
    order = found.powers.argsort()
    ax.plot(found.powers[order], found.logliks[order], color=POINTS)
    ax.axhline(found.cutoff, color=GUIDE, linewidth=1, linestyle=":")
    for power in filter(math.isfinite, (*found.interval, found.best)):
        ax.axvline(power, color=LINE if power == found.best else GUIDE, linewidth=1, linestyle=":")
    titles(ax, "Box-Cox profile", x="Power", y="Log-likelihood")
    return figure
