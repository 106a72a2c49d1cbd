"""The report of `stress`."""

from __future__ import annotations

from textwrap import wrap
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from olsformula.inference.diagnostics.stress import Study
from olsformula.report.document import WIDTH, Displayed, Document, Grid

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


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
        index = pd.MultiIndex.from_product([list(study.descriptions), self._names], names=["scenario", "term"])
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

    def _document(self) -> Document:
        study = self._study
        lines: Document = [
            f"What failures would do to {100 * self._level:g}% intervals on this design: "
            f"{self._replicates:,} replicates each.",
            "Monte Carlo errors are in brackets.",
        ]
        for row, (scenario, description) in enumerate(study.descriptions.items()):
            cells = [
                [
                    f"{value:{style}} ({error:{error_style}})"
                    for value, error in zip(study.columns[name][row], study.columns[f"{name}.mcse"][row])
                ]
                for name, style, error_style in (
                    ("bias", ".3g", ".2g"),
                    ("se.ratio", ".2f", ".2f"),
                    ("coverage", ".3f", ".3f"),
                    ("robust.coverage", ".3f", ".3f"),
                )
            ]
            header = ["bias", "SE ratio", "coverage", f"{study.robust_types[row]} coverage"]
            lines += ["", *wrap(f"{scenario}: {description}", WIDTH), Grid(header, cells, self._names)]
        return lines
