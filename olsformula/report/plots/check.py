"""The plot of `check`: a panel for each verdict whose evidence can be drawn."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from olsformula.arrays import Array
from olsformula.design.panel_rows import pairs_of_rows
from olsformula.errors import DataError, ModelError
from olsformula.inference.diagnostics.plot_data import Diagnostics, as_groups, count_frequencies, diagnostics_of_check
from olsformula.inference.diagnostics.series import find_order
from olsformula.language.values import Factor, labelled
from olsformula.models.model import Model
from olsformula.report.check.finding import Finding
from olsformula.report.plots import canvas, diagnostics
from olsformula.report.plots.canvas import LINE, POINTS, titles, zero_line
from olsformula.report.plots.diagnostics import Focus, against, against_variable, note_leverage_one

_USUALLY_NAMED = 3
_MOST_NAMED = 10
_MOST_SLOPES = 60
_EMPHASIS: dict[str, dict[str, Any]] = {
    "warning": {"color": LINE, "fontweight": "bold"},
    "look": {"color": "#a86a00", "fontweight": "bold"},
    "handled": {"color": POINTS},
}


def _independence(ax: Axes, rows: Diagnostics, focus: Focus) -> None:
    """Against the grouping or the time that the verdict names, or else against the residual before."""
    value = rows.variable(focus.variable)
    zero_line(ax)
    if value is None:
        _residuals_against_previous(ax, rows, focus)
    else:
        against(ax, rows, as_groups(value), rows.standardized, focus)
        titles(ax, x=focus.variable, y=rows.standardized_label)
    note_leverage_one(ax, rows)


def _residuals_against_previous(ax: Axes, rows: Diagnostics, focus: Focus) -> None:
    panel = rows.model.data.request.panel
    try:
        (pairs,) = pairs_of_rows(rows.frame, panel, lags=1)
    except (DataError, ModelError):  # `check` says why no residual has one before it
        ax.set_axis_off()
        return
    x, y = rows.standardized[pairs.earlier], rows.standardized[pairs.later]
    canvas.scatter(ax, x, y)
    canvas.smoother(ax, x, y, resistant=rows.resists_outliers)
    if focus.among is not None:
        previous = np.full(rows.frame.size, np.nan)
        previous[pairs.later] = x
        named = focus.rows(np.abs(rows.standardized))
        canvas.name_rows(ax, previous[named], rows.standardized[named], map(rows.label, named))
    before = "period" if panel else "row"
    titles(ax, x=f"Residual of the {before} before", y=rows.standardized_label)
    if _is_correlated(x, y) and find_order(rows.model, rows.frame, np.nan_to_num(rows.standardized)) is None:
        canvas.footnote(ax, "Not a series: this pattern may only reflect how the rows are sorted.", width=40)


def _is_correlated(x: Array, y: Array) -> bool:
    """Plainly enough for a reader to see it."""
    return bool(abs(np.nansum(x * y)) > 2.5 * np.sqrt(np.nansum((x * y) ** 2)))


def _slopes(ax: Axes, rows: Diagnostics, finding: Finding) -> None:
    """Each group's own line through its residuals. They would all be flat if the groups shared a slope."""
    x, groups, y = rows.variable(finding.variable), rows.variable(finding.slopes_by), rows.standardized
    if x is None or isinstance(x, Factor) or groups is None:
        _independence(ax, rows, _focus_of(finding, rows))
        return
    codes = (groups if isinstance(groups, Factor) else labelled(groups)).codes
    zero_line(ax)
    canvas.scatter(ax, x, y)
    for code in np.unique(codes)[:_MOST_SLOPES]:
        own_x, own_y = x[codes == code], y[codes == code]
        if np.ptp(own_x) > 0:
            ends, heights = np.polynomial.Polynomial.fit(own_x, own_y, 1).linspace(2)
            ax.plot(ends, heights, color=LINE, linewidth=0.7, alpha=0.6)
    titles(ax, x=f"{finding.variable}, by {finding.slopes_by}", y=rows.standardized_label)


def _influence(ax: Axes, rows: Diagnostics, focus: Focus) -> None:
    if rows.has_leverages:
        diagnostics.residuals_against_leverage(ax, rows.of_influence(), focus)
        return
    zero_line(ax)
    against_variable(ax, rows, rows.standardized, focus, y_label=rows.standardized_label)


def _separation(ax: Axes, rows: Diagnostics, focus: Focus) -> None:
    if focus.among is None:
        focus = focus._replace(most=0)  # no outcome is extreme
    response = rows.model.formula.response.text
    against_variable(ax, rows, rows.observed, focus, y_label=response)


def _zeros(ax: Axes, rows: Diagnostics, focus: Focus) -> None:
    observed, expected = count_frequencies(rows)
    counts = np.arange(len(observed))
    bars = ax.bar(counts, observed, color=POINTS, alpha=0.6)
    (line,) = ax.plot(counts, expected, "o-", color=LINE, markersize=3, linewidth=1)
    canvas.legend(ax, [bars, line], ["Observed", "Expected"])
    ax.locator_params(axis="x", integer=True)
    titles(ax, x=rows.model.formula.response.text, y="Rows")


_EVIDENCE = {
    "separation": _separation,
    "linearity": diagnostics.residuals_against_fitted,
    "independence": _independence,
    "constant variance": diagnostics.scale_against_location,
    "zeros": _zeros,
    "normality": diagnostics.residual_quantiles,
    "influence": _influence,
}


def draw_check(model: Model, findings: Mapping[str, Finding], given: Sequence[Axes] | None) -> Figure:
    rows = diagnostics_of_check(model)
    drawn = {assumption: finding for assumption, finding in findings.items() if assumption in _EVIDENCE}
    if "zeros" in drawn and drawn["zeros"].verdict == "untestable":  # the response may not be counts
        del drawn["zeros"]
    figure, axes = canvas.panels(len(drawn), given)
    for ax, (assumption, finding) in zip(axes, drawn.items()):
        if finding.slopes_by:
            _slopes(ax, rows, finding)
        else:
            _EVIDENCE[assumption](ax, rows, _focus_of(finding, rows))
        ax.set_title(f"{assumption}: {finding.verdict}", _EMPHASIS.get(finding.verdict), fontsize="medium")
    return figure


def _focus_of(finding: Finding, rows: Diagnostics) -> Focus:
    if not finding.rows:
        return Focus(_USUALLY_NAMED, variable=finding.variable)
    return Focus(min(len(finding.rows), _MOST_NAMED), rows.with_labels(finding.rows), finding.variable)
