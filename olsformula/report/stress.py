"""The report of `stress`."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from olsformula.errors import counted
from olsformula.inference.diagnostics.stress import Study
from olsformula.report.document import Displayed, Document, Grid, Paragraph, with_controls_escaped

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_DESCRIPTIONS = {
    "normal": "independent normal errors, as the model assumes",
    "skewed": "chi-square errors with 1 df",
    "heavy-tailed": "signed squares of normal errors",
    "fan-shaped": "a spread that grows tenfold with the fitted value",
    "autocorrelated": "AR(1) errors with correlation 0.6, {order}",
    "omitted curve": "an upward bend as large as the errors",
    "omitted confounder": "an unseen cause as large as the errors, correlated 0.5 with {confounded}",
}
_LEAST_SHORTFALL = 0.02  # of coverage
_LEAST_BIAS = 0.25  # in standard deviations of the estimate
_NOISE = 3.5  # Monte Carlo errors, which allows for picking the worst coefficient


class Stress(Displayed):
    """The results of `fit.stress()`, as `table`, with a row for each scenario and coefficient.

    `bias` is in the coefficient's units. `se.ratio` is the mean reported standard error over the true one.
    Each column ending in `.mcse` is the Monte Carlo error of the one before it.

    Examples:
        >>> from olsformula import examples, ols
        >>> table = ols("Y ~ X", examples.quadratic()).stress(seed=1).table
        >>> bool(table.loc[("autocorrelated", "X"), "coverage"] < 0.8)
        True
    """

    def __init__(self, study: Study, names: list[str], replicates: int, level: float) -> None:
        self._study, self._names, self._replicates, self._level = study, names, replicates, level

    @property
    def table(self) -> pd.DataFrame:
        """Bias, the ratio of standard errors, and the coverage of classical and robust intervals."""
        study = self._study
        index = pd.MultiIndex.from_product([list(study.scenarios), self._names], names=["scenario", "term"])
        columns = {name: values.ravel() for name, values in study.columns.items()}
        return pd.DataFrame({**columns, "robust.type": np.repeat(study.robust_types, len(self._names))}, index)

    def plot(self, ax: Axes | None = None) -> Figure:
        """Draw the coverage of classical and robust intervals in each scenario.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("Y ~ X", examples.quadratic()).stress(seed=1).plot().axes[0].get_title()
            'Coverage of 95% intervals, for the worst coefficient'
        """
        from olsformula.report.plots.studies import draw_coverage

        return draw_coverage(self._study, self._names, self._level, ax)

    def _worst(self, column: str) -> list[float]:
        """The worst coefficient's figure in each scenario."""
        return [float(row[at]) for row, at in zip(self._study.columns[column], self._study.worst)]

    def _falls_short(self, coverage: float) -> bool:
        error = math.sqrt(self._level * (1 - self._level) / self._replicates)
        return self._level - coverage > max(_LEAST_SHORTFALL, _NOISE * error)

    def _meaning(self, row: int) -> str:
        bias, bias_error, coverage, robust_coverage = (
            self._worst(column)[row] for column in ("bias", "bias.mcse", "coverage", "robust.coverage")
        )
        robust_type = self._study.robust_types[row]
        if abs(bias) > bias_error * max(_NOISE, _LEAST_BIAS * math.sqrt(self._replicates)):
            return "The estimate is biased, and no standard error repairs that."
        if not self._falls_short(coverage):
            return "No clear harm."
        if not self._falls_short(robust_coverage):
            return f"Intervals miss too often, and {robust_type} repairs that."
        if robust_coverage > coverage + _LEAST_SHORTFALL:
            return f"Intervals miss too often, and {robust_type} helps only in part."
        return f"Intervals miss too often, even with {robust_type}."

    def _method(self) -> str:
        study = self._study
        words = f"Each scenario has {self._replicates:,} replicates."
        if study.simulated_rows == study.rows:
            return words
        if not study.simulated_rows:
            return f"{words} With {study.rows:,} rows, estimates are drawn from their limiting normal distribution."
        return (
            f"{words} They simulate the {counted(study.simulated_rows, 'row')} of high leverage, "
            "and draw the others' part from its limiting normal distribution."
        )

    def _document(self) -> Document:
        study = self._study
        cells = [
            with_controls_escaped([self._names[at] for at in study.worst]),
            [
                f"{bias:.2g}" if abs(bias) > _NOISE * error else "~0"
                for bias, error in zip(self._worst("bias"), self._worst("bias.mcse"))
            ],
            [f"{share:.1%}" for share in self._worst("coverage")],
            [f"{share:.1%}" for share in self._worst("robust.coverage")],
        ]
        lines: Document = [
            f"What each failure would do to {100 * self._level:g}% intervals on this design",
            "",
            Grid(["worst term", "bias", "coverage", "robust coverage"], cells, study.scenarios, gap=2),
            "",
        ]
        order = f"within each {study.panel[0]}" if study.panel else "in the order of the rows"
        for row, scenario in enumerate(study.scenarios):
            description = _DESCRIPTIONS[scenario].format(order=order, confounded=study.confounded)
            lines.append(Paragraph(f"{scenario}: {description}. {self._meaning(row)}", indent="  "))
        closing = (
            "Coverage is how often an interval holds the truth, and ~0 is within Monte Carlo error of zero. "
            "Robust intervals are HC3, or Newey-West (NW) under "
            f"autocorrelation. {self._method()} Every coefficient, with Monte Carlo errors, is in .table."
        )
        return [*lines, "", Paragraph(closing)]
