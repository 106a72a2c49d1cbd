"""The bootstrap distribution of each coefficient."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from olsformula.arrays import Array
from olsformula.report.plots import canvas
from olsformula.report.plots.canvas import LINE, POINTS

_MOST_BINS = 40
_LABEL_WIDTH = 36  # characters
_HEADROOM = 1.25  # for the legend


class Distribution(NamedTuple):
    name: str
    draws: Array
    estimate: float
    ends: Array


def draw_distributions(
    distributions: Sequence[Distribution], heading: str, interval_label: str, given: Axes | Sequence[Axes] | None
) -> Figure:
    figure, axes = canvas.panels(len(distributions), given)
    for ax, (name, draws, estimate, ends) in zip(axes, distributions):
        bins = min(_MOST_BINS, math.isqrt(len(set(draws.tolist()))) + 1)
        ax.hist(draws, bins=bins, color=POINTS, alpha=0.45)
        top = ax.get_ylim()[1]
        (centre,) = ax.plot([estimate, estimate], [0, top], color="black", linewidth=1.2)
        limits = ax.vlines(ends, 0, top, color=LINE, linewidth=1.4, linestyle="--")
        ax.set_ylim(0, _HEADROOM * top)
        ax.locator_params(axis="x", nbins=5)
        canvas.titles(ax, x=textwrap.fill(name, _LABEL_WIDTH), y="Replicates")
        if ax is axes[0]:
            canvas.legend(ax, [centre, limits], ["Estimate", interval_label], loc="upper left", ncols=2)
    if given is None:
        figure.suptitle(heading, parse_math=False, fontsize="medium")
    return figure
