"""The report of `check`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from textwrap import wrap
from typing import TYPE_CHECKING

import pandas as pd

from olsformula.models.model import Model
from olsformula.report import numbers
from olsformula.report.check.finding import GLM_STAKES, STAKES, Finding
from olsformula.report.document import WIDTH, Displayed, Document, html_frame, html_records, html_text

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

    def __init__(
        self, findings: dict[str, Finding], model: Model, remarks: Sequence[str], start: str | None = None
    ) -> None:
        self.start = start
        self._findings, self._model, self._remarks = findings, model, list(filter(None, remarks))

    @property
    def table(self) -> pd.DataFrame:
        """One row for each assumption. `remedy` is a call that runs, or empty where none is needed."""
        rows = []
        for name, finding in self._findings.items():
            remedy, alternative, *_ = *finding.remedies, "", ""
            rows.append(
                (
                    finding.verdict,
                    finding.evidence,
                    finding.effect,
                    finding.p_value,
                    (STAKES | GLM_STAKES)[name],
                    remedy,
                    alternative,
                )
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
        stake = (
            _CONSEQUENCES.get(name, "")
            if finding.remedies or finding.verdict == "warning"
            else f"{(STAKES | GLM_STAKES)[name]}."
        )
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
