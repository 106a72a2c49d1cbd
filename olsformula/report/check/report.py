"""The report of `check`: the conclusion, a row for each assumption, and the rule for the verdicts."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from textwrap import wrap
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

from olsformula.models.model import Model
from olsformula.report import numbers
from olsformula.report.check.finding import GLM_STAKES, STAKES, Finding
from olsformula.report.check.wording import in_words
from olsformula.report.document import (
    WIDTH,
    Displayed,
    Document,
    Paragraph,
    html_frame,
    html_records,
    html_text,
    with_controls_escaped,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# None of these names a remedy or promises what stays sound, since that depends on the other findings.
_CONSEQUENCES = {
    "rank": "whether the coefficients can be told apart.",
    "separation": "whether the estimates exist.",
    "linearity": "the estimates, which no standard error repairs.",
    "exogeneity": "the estimates, if they are read as effects.",
    "independence": "the standard errors, intervals and p-values.",
    "constant variance": "the standard errors, intervals and p-values.",
    "zeros": "the predictions and the standard errors.",
    "normality": "prediction intervals, and p-values in small samples.",
    "influence": "the estimates. Look into a row before leaving it out.",
}
_RULE = (
    "A warning needs both strong evidence and an effect large enough to matter. "
    '"look" marks one without the other. The full evidence is in .table.'
)
_COLUMNS = ["verdict", "evidence", "effect", "p.value", "at stake", "remedy", "alternative", "outcome", "explained by"]
_NAME_WIDTH = 19
_VERDICT_WIDTH = 12
# The text keeps the page's colour, and a translucent tint shows on light and dark pages alike.
_TINTS = {"warning": "rgba(235,87,30,0.3)", "look": "rgba(235,190,30,0.3)"}
_SENTENCE_END = re.compile(r"(?<=\.) (?=[A-Z])")


class _Line(NamedTuple):
    """Words, and the call that follows them. A call is never wrapped, so that it can be copied."""

    words: str
    call: str = ""

    def text(self, width: int) -> list[str]:
        if self.call:
            return [f"{self.words} {self.call}"]
        return wrap(self.words, width, break_long_words=False, break_on_hyphens=False)

    def html(self) -> str:
        if self.call:
            return f"{html_text(self.words)} <code>{html_text(self.call)}</code>"
        return html_text(self.words)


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
        self._findings = findings
        self._model = model
        self._remarks = [remark for remark in remarks if remark]
        self._start = start

    @property
    def start(self) -> str | None:
        """The assumption to deal with first, or None if there is no warning.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("Y ~ X", examples.quadratic()).check().start
            'linearity'
        """
        warnings = self._with_verdict("warning")
        if not warnings:
            return None
        return self._start or warnings[0]

    @property
    def table(self) -> pd.DataFrame:
        """One row for each assumption.

        `remedy` is a call that runs, or empty where none is needed, and `outcome` is what it did when tried.
        `explained by` names the assumption whose remedy clears this symptom too.
        """
        rows = []
        for name, found in self._findings.items():
            remedy, alternative = [*found.remedies, "", ""][:2]
            stake = found.stake.rstrip(".") or (STAKES | GLM_STAKES)[name]
            judgement = [found.verdict, found.evidence, found.effect, found.p_value, stake]
            rows.append([*judgement, remedy, alternative, found.outcome, found.explained_by])
        return pd.DataFrame(rows, pd.Index(list(self._findings), name="assumption"), _COLUMNS)

    def plot(self, ax: Sequence[Axes] | None = None) -> Figure:
        """Draw the evidence on the assumptions that residuals can show, each under its verdict.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("Y ~ X", examples.quadratic()).check().plot().axes[0].get_title()
            'linearity: warning'
        """
        from olsformula.report.plots.check import draw_check

        return draw_check(self._model, self._findings, ax)

    def _with_verdict(self, verdict: str) -> list[str]:
        return [name for name, finding in self._findings.items() if finding.verdict == verdict]

    def _conclusion(self) -> list[_Line]:
        if self.start is None:
            return [_Line(self._without_warnings())]
        others = [name for name in self._with_verdict("warning") if name != self.start]
        explained = [name for name in others if self._findings[name].explained_by == self.start]
        remaining = [name for name in others if name not in explained]
        words = f"Start with {self.start}."
        if explained:
            words += f" It also explains {in_words(explained)}."
        if remaining:
            words += f" Then check again, for {in_words(remaining)}."
        return [_Line(words), *_offers(self._findings[self.start].remedies[:1])]

    def _without_warnings(self) -> str:
        if looks := self._with_verdict("look"):
            return f"No warnings, but look at {in_words(looks)}."
        untested = [name for name in self._with_verdict("untestable") if name != "exogeneity"]
        if untested:
            return f"No warnings, but {in_words(untested)} could not be tested."
        if handled := self._with_verdict("handled"):
            return f"No warnings: the fit already takes care of {in_words(handled)}."
        return "No warnings: nothing that can be tested is amiss."

    def _subject(self) -> list[_Line]:
        title = f"Assumptions of {self._model.formula.tree.text}, on {self._model.nobs:,} rows"
        return [_Line(words) for words in (title, *self._remarks)]

    def _details(self, name: str) -> list[_Line]:
        """All that is said of a look or a warning."""
        finding = self._findings[name]
        lines = [_Line(_with_p_value(finding))]
        if finding.aside:
            lines.append(_Line(finding.aside))
        remedies = finding.remedies
        if cause := self._findings.get(finding.explained_by):
            lines.append(_Line(f"Explained by {finding.explained_by}: mend that first."))
            remedies = tuple(call for call in remedies if call not in cause.remedies)
        if finding.stake or not cause:
            lines.append(_Line(f"At stake: {(finding.stake or _CONSEQUENCES[name]).rstrip('.')}."))
        offers = _offers(remedies)
        if finding.outcome and remedies[:1] == finding.remedies[:1]:
            offers.insert(1, _Line(finding.outcome))  # under the first remedy, whose outcome it is
        return [*lines, *offers]

    def _document(self) -> Document:
        lines: Document = [*_as_text(self._conclusion(), WIDTH), "", *_as_text(self._subject(), WIDTH), ""]
        indent = _NAME_WIDTH + _VERDICT_WIDTH
        for name, finding in self._findings.items():
            if finding.needs_attention:
                first, *rest = _as_text(self._details(name), WIDTH - indent)
            else:
                first, rest = _first_sentence(finding), []
            verdict = "WARNING" if finding.verdict == "warning" else finding.verdict
            lines.append(f"{name:{_NAME_WIDTH}}{verdict:{_VERDICT_WIDTH}}{first}")
            lines += [" " * indent + line for line in rest]
        return [*lines, "", Paragraph(_RULE)]

    def _repr_html_(self) -> str:
        rows = []
        for name, finding in self._findings.items():
            if finding.needs_attention:
                style = f"background:{_TINTS[finding.verdict]};padding:0 0.4em;border-radius:0.3em"
                verdict = f'<strong style="{style}">{finding.verdict}</strong>'
                evidence = _as_html(self._details(name))
            else:
                verdict = finding.verdict
                evidence = html_text(_first_sentence(finding))
            rows.append([name, verdict, evidence])
        table = html_records(["Assumption", "Verdict", "Evidence and remedy"], rows, widths=[11, 7.5, 20])
        return html_frame(
            f"<p><strong>{_as_html(self._conclusion())}</strong></p>"
            f"<p>{_as_html(self._subject())}</p>"
            f"{table}"
            f'<p style="opacity:0.75">{html_text(_RULE)}</p>'
        )


def _offers(remedies: Sequence[str]) -> list[_Line]:
    return [_Line(word, call) for word, call in zip(("Try:", "Or: "), remedies)]


def _as_text(lines: Sequence[_Line], width: int) -> list[str]:
    return [text for line in lines for text in line.text(width)]


def _as_html(lines: Sequence[_Line]) -> str:
    return "<br>".join(line.html() for line in lines)


def _first_sentence(finding: Finding) -> str:
    sentence = _SENTENCE_END.split(finding.evidence)[0]
    return with_controls_escaped([f"{sentence.rstrip('.')}. {finding.aside}".rstrip()])[0]


def _with_p_value(finding: Finding) -> str:
    evidence = finding.evidence.rstrip(".")
    if math.isnan(finding.p_value):
        return f"{evidence}."
    shown = numbers.p_values([finding.p_value], 2)[0]
    relation = "" if shown.startswith("<") else "="
    return f"{evidence} (p{relation}{shown})."
