"""The tables of a mixed model, under the headings of lme4 and lmerTest."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from olsformula.distributions import checked_level
from olsformula.inference.results import Tabulated
from olsformula.language.formula import Formula
from olsformula.language.tree import wrapped
from olsformula.models.model import Model
from olsformula.report.anova import NUMERALS
from olsformula.report.document import as_html
from olsformula.report.level_names import level_names
from olsformula.report.tables import AnovaTable, PrintedTable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def satterthwaite_table(tests: Tabulated, test_type: int) -> AnovaTable:
    title = f"Type {NUMERALS[test_type]} Analysis of Variance Table with Satterthwaite's method"
    return AnovaTable.of(tests, heading=[title])


def fixed_deletions_table(tests: Tabulated, formula: Formula) -> AnovaTable:
    title = "Single term deletions using Satterthwaite's method:"
    return AnovaTable.of(tests, heading=[title, "", "Model:", *wrapped(formula.tree)])


def random_deletions_table(tests: Tabulated, formula: Formula) -> AnovaTable:
    title = "ANOVA-like table for random-effects: Single term deletions"
    return AnovaTable.of(tests, heading=[title, "", "Model:", *wrapped(formula.tree)])


def mixed_comparison_table(tests: Tabulated, models: Mapping[str, Model], *, was_refitted: bool) -> AnovaTable:
    """`models` has the model of each row."""
    heading = ["refitting model(s) with ML (instead of REML)"] if was_refitted else []
    if data_name := models[tests.rows[0]].data.request.data_name:
        heading.append(f"Data: {data_name}")
    heading += ["Models:", *(f"{name}: {models[name].formula.tree.text}" for name in tests.rows)]
    return AnovaTable.of(tests, heading=heading)


class ConditionalModes(dict[str, pd.DataFrame]):
    """What `ranef` returns: for each grouping factor, a table with a row for each level and a column for each effect.

    Attributes:
        sd: The conditional standard deviations, in tables of the same shape.

    Examples:
        >>> from olsformula import examples, lmer
        >>> effects = lmer("weight ~ light + soil + (1 | tray)", examples.plants()).ranef()
        >>> effects["tray"].columns.tolist(), effects.sd["tray"].columns.tolist()
        (['(Intercept)'], ['(Intercept)'])
    """

    def __init__(self, modes: Mapping[str, pd.DataFrame], sd: Mapping[str, pd.DataFrame]) -> None:
        super().__init__(modes)
        self.sd = dict(sd)

    def to_frame(self) -> pd.DataFrame:
        """One row for each effect of each level, as R's `as.data.frame(ranef(fit))`. The levels are text.

        Examples:
            >>> from olsformula import examples, lmer
            >>> lmer("weight ~ light + soil + (1 | tray)", examples.plants()).ranef().to_frame().columns.tolist()
            ['grpvar', 'term', 'grp', 'condval', 'condsd']
        """
        parts = []
        for group, table in self.items():
            columns = {
                "grpvar": group,
                "term": np.repeat(table.columns, len(table)),
                "grp": level_names(table.index) * table.shape[1],
                "condval": table.to_numpy().ravel(order="F"),
                "condsd": self.sd[group].to_numpy().ravel(order="F"),
            }
            parts.append(pd.DataFrame(columns))
        return pd.concat(parts, ignore_index=True)

    def plot(self, *, level: float = 0.95, ax: Axes | Sequence[Axes] | None = None) -> Figure:
        """A caterpillar plot of each effect: the levels in order, with intervals from the conditional deviations.

        Args:
            level: The coverage of each interval.
            ax: Axes to draw in, one for each effect.

        Examples:
            >>> from olsformula import examples, lmer
            >>> lmer("weight ~ light + soil + (1 | tray)", examples.plants()).ranef().plot().axes[0].get_ylabel()
            'tray'
        """
        from olsformula.report.plots.random_effects import draw_caterpillars

        return draw_caterpillars(self, self.sd, level=checked_level(level), given=ax)

    def _printed_tables(self) -> dict[str, PrintedTable]:
        return {f"${group}": PrintedTable(table.set_axis(level_names(table.index))) for group, table in self.items()}

    def _closing_line(self) -> str:
        groups = " ".join(f"\N{LEFT DOUBLE QUOTATION MARK}{group}\N{RIGHT DOUBLE QUOTATION MARK}" for group in self)
        return f"with conditional variances for {groups}"

    def __repr__(self) -> str:
        tables = [f"{title}\n{table!r}\n" for title, table in self._printed_tables().items()]
        return "\n".join([*tables, self._closing_line()])

    def _repr_html_(self) -> str | None:
        """None if pandas, which shows the long tables, is set to give no HTML."""
        if not pd.get_option("display.notebook_repr_html"):
            return None
        tables = [as_html([title]) + table._repr_html_() for title, table in self._printed_tables().items()]
        return "".join([*tables, as_html([self._closing_line()])])
