"""The reports of `check` and `stress`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from textwrap import wrap
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from olsformula.inference.diagnostics.stress import Study
from olsformula.models.model import Model
from olsformula.report import numbers
from olsformula.report.document import WIDTH, Displayed, Document, Grid, html_frame, html_records, html_text
from olsformula.report.findings import STAKES, Finding

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_CONSEQUENCES = {
    "rank": "some estimates do not exist, and the others depend on which columns were dropped.",
    "linearity": "the estimates are biased, and no standard error repairs that.",
    "exogeneity": "the estimates, if they are read as effects.",
    "independence": "the standard errors and p-values. The estimates stay unbiased.",
    "constant variance": "the standard errors and p-values. The estimates stay unbiased.",
    "normality": "only prediction intervals, and p-values in small samples.",
    "influence": "the estimates, which lean on that row. Check it before leaving it out.",
}
_INDENT = 31


class Check(Displayed):
    """The verdicts of `fit.check()`, also as the DataFrame `table`.

    Examples:
        >>> from olsformula import examples, ols
        >>> ols("Y ~ X", examples.quadratic()).check().table.loc["linearity", "remedy"]
        'fit.update(". ~ . + I(X^2)")'
    """

    def __init__(self, findings: dict[str, Finding], model: Model, remarks: Sequence[str]) -> None:
        self._findings, self._model, self._remarks = findings, model, list(filter(None, remarks))

    @property
    def table(self) -> pd.DataFrame:
        """One row for each assumption. `remedy` is a call that runs, or empty where none is needed."""
        rows = []
        for name, finding in self._findings.items():
            remedy, alternative, *_ = *finding.remedies, "", ""
            rows.append(
                (finding.verdict, finding.evidence, finding.effect, finding.p_value, STAKES[name], remedy, alternative)
            )
        columns = ["verdict", "evidence", "effect", "p.value", "at stake", "remedy", "alternative"]
        return pd.DataFrame(rows, pd.Index(list(self._findings), name="assumption"), columns)

    def plot(self, ax: Sequence[Axes] | None = None) -> Figure:
        """Draw the evidence on the five assumptions that residuals can show, each under its verdict.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("Y ~ X", examples.quadratic()).check().plot().axes[0].get_title()
            'linearity: warning'
        """
        from olsformula.report.plots.diagnostics import draw_check

        return draw_check(self._model, {name: each.verdict for name, each in self._findings.items()}, ax)

    def _opening(self) -> list[str]:
        return [f"Assumptions of {self._model.formula.tree.text}, on {self._model.nobs:,} rows", *self._remarks]

    def _sentences(self, name: str, finding: Finding) -> list[str]:
        p_value = ""
        if not math.isnan(finding.p_value):
            shown = numbers.p_values([finding.p_value], 2)[0]
            p_value = f" (p{shown})" if shown.startswith("<") else f" (p={shown})"
        stake = _CONSEQUENCES[name] if finding.remedies or finding.verdict == "warning" else f"{STAKES[name]}."
        return [f"{finding.evidence.rstrip('.')}{p_value}.", f"At stake: {stake}"]

    def _closing(self) -> str:
        failed = [name for name, finding in self._findings.items() if finding.verdict == "warning"]
        if len(failed) > 1:
            return f"Start with {failed[0]}: mending it may clear the warnings below it."
        return f"One warning: {failed[0]}." if failed else "No warnings."

    def _document(self) -> Document:
        lines: Document = [*(line for sentence in self._opening() for line in wrap(sentence, WIDTH)), ""]
        for name, finding in self._findings.items():
            body = [line for sentence in self._sentences(name, finding) for line in wrap(sentence, WIDTH - _INDENT)]
            body += [f"{word} {call}" for word, call in zip(("Try:", "Or: "), finding.remedies)]
            verdict = "WARNING" if finding.verdict == "warning" else finding.verdict
            lines += [f"{name:19}{verdict:12}{body[0]}", *(" " * _INDENT + line for line in body[1:])]
        return [*lines, "", self._closing()]

    def _repr_html_(self) -> str:
        rows = []
        for name, finding in self._findings.items():
            verdict = (
                '<strong style="color:#d9730d">warning</strong>' if finding.verdict == "warning" else finding.verdict
            )
            calls = [f"<code>{html_text(call)}</code>" for call in finding.remedies[:2]]
            evidence = [
                *map(html_text, self._sentences(name, finding)),
                *(f"{word} {call}" for word, call in zip(("Try:", "Or:"), calls)),
            ]
            rows.append([name, verdict, "<br>".join(evidence)])
        opening = "<br>".join(map(html_text, self._opening()))
        table = html_records(["Assumption", "Verdict", "Evidence and remedy"], rows)
        return html_frame(f"<p>{opening}</p>{table}<p>{self._closing()}</p>")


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
