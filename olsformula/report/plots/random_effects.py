"""The predicted random effects of a mixed model, each with its interval."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import scipy
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from olsformula.arrays import Array
from olsformula.inference.diagnostics.plot_data import Diagnostics
from olsformula.report.level_names import level_names
from olsformula.report.plots import canvas
from olsformula.report.plots.canvas import GUIDE, POINTS, footnote, titles
from olsformula.report.plots.diagnostics import Focus, draw_diagnostics, normal_quantile_plot

_MOST_NAMED_LEVELS = 50
_MOST_DRAWN_LEVELS = 600


def draw_caterpillars(
    modes: Mapping[str, pd.DataFrame],
    deviations: Mapping[str, pd.DataFrame],
    *,
    level: float,
    given: Axes | Sequence[Axes] | None,
) -> Figure:
    """A panel for each effect. The levels of a factor are in the order of its first effect in all its panels."""
    count = sum(table.shape[1] for table in modes.values())
    named = max((len(table) for table in modes.values() if len(table) <= _MOST_NAMED_LEVELS), default=0)
    columns, rows = canvas.panel_layout(count)
    size = (max(5.0, 4.0 * columns), rows * max(3.6, 1.3 + 0.15 * named))
    figure, axes = canvas.panels(count, given, size=size)
    remaining = iter(axes)
    multiple = scipy.special.ndtri((1 + level) / 2)
    for group, table in modes.items():
        order = np.argsort(table.iloc[:, 0].to_numpy(), kind="stable")
        labels = level_names(table.index[order])
        for effect, values, spread in zip(table.columns, table.to_numpy().T, deviations[group].to_numpy().T):
            ax = next(remaining)
            _caterpillar(ax, values[order], multiple * spread[order], labels)
            titles(ax, x=effect, y=group if len(labels) <= _MOST_NAMED_LEVELS else f"{group}, by rank")
            footnote(ax, f"Conditional modes, with {100 * level:g}% intervals.")
    return figure


def _caterpillar(ax: Axes, values: Array, margins: Array, labels: list[str]) -> None:
    """Of very many levels, evenly spaced ranks from the first to the last."""
    ranks = np.linspace(0, len(values) - 1, min(len(values), _MOST_DRAWN_LEVELS)).round().astype(np.intp)
    is_named = len(values) <= _MOST_NAMED_LEVELS
    values, margins = values[ranks], margins[ranks]
    ax.axvline(0, color=GUIDE, linewidth=0.8, linestyle=":", zorder=1)
    ax.hlines(ranks + 1, values - margins, values + margins, color=POINTS, linewidth=1, alpha=1 if is_named else 0.25)
    ax.plot(values, ranks + 1, "o", color=POINTS, markersize=4 if is_named else 1.5)
    if is_named:
        ax.set_yticks(ranks + 1, labels, parse_math=False, fontsize="small")


def draw_mixed_diagnostics(
    rows: Diagnostics | None,
    which: Sequence[int],
    modes: Mapping[str, pd.DataFrame],
    *,
    id_n: int,
    given: Axes | Sequence[Axes] | None,
) -> Figure:
    """These plots of the residuals, and then the normal quantiles of each effect in `modes`."""
    effects = [(group, *column) for group, table in modes.items() for column in table.items()]
    figure, axes = canvas.panels(len(which) + len(effects), given)
    if rows is not None:
        draw_diagnostics(rows, which, id_n=id_n, given=axes)
    for ax, (group, effect, values) in zip(axes[len(which) :], effects):
        normal_quantile_plot(ax, values.to_numpy(), level_names(values.index).__getitem__, Focus(id_n))
        titles(ax, f"Q-Q Effects of {group}", x="Theoretical quantiles", y=str(effect))
    return figure
