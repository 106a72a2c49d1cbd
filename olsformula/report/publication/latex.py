r"""The table as LaTeX.

Decimals are aligned without a package. Columns are centred, and `\hphantom` gives each number the room of the
characters that others in its column have and it lacks, on either side of the point.
"""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from textwrap import wrap
from typing import NamedTuple

from olsformula.report.publication.table import Cell, Interval, Number, Raw, Table, on_one_line, spans

_SPECIAL = {sign: "\\" + sign for sign in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    "[": "{[}",
    "]": "{]}",
}
# pdfLaTeX's text fonts lack these characters, so they are set as mathematics.
_SMALL_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi "
    "rho sigma tau upsilon phi chi psi omega"
)
_CAPITAL_GREEK = "Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
_MATHEMATICS = {"≤": "leq", "≥": "geq", "≠": "neq", "≈": "approx", "∞": "infty"}
_MATHEMATICS |= zip("αβγδεζηθικλμνξπρστυφχψω", _SMALL_GREEK.split(), strict=True)
_MATHEMATICS |= zip("ΓΔΘΛΞΠΣΦΨΩ", _CAPITAL_GREEK.split(), strict=True)
_ESCAPES = str.maketrans(
    _SPECIAL
    | {character: f"$\\{command}$" for character, command in _MATHEMATICS.items()}
    | {character: f"$_{digit}$" for digit, character in enumerate("₀₁₂₃₄₅₆₇₈₉")}
    | {character: f"$^{digit}$" for digit, character in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹")}
    | {"\N{MINUS SIGN}": "$-$"}
)
_BETWEEN_LIGATURE = re.compile(r"(?<=-)(?=-)|(?<=')(?=')|(?<=,)(?=,)")
_SHORTEST_NOTE_LINE = 45  # in characters
_NOTE_LINE_PER_COLUMN = 15


class _Rules(NamedTuple):
    top: str
    middle: str
    bottom: str
    partial: str


_BOOKTABS = _Rules(r"\toprule", r"\midrule", r"\bottomrule", r"\cmidrule(lr)")
_PLAIN = _Rules(r"\hline", r"\hline", r"\hline", r"\cline")


def latex_of(table: Table, *, caption: str | None, label: str | None, booktabs: bool) -> str:
    lines = _tabular(table, _BOOKTABS if booktabs else _PLAIN)
    if caption is None:
        return "\n".join(lines)
    opening = [r"\begin{table}[htbp]", r"\centering", rf"\caption{{{_escaped(caption)}}}"]
    if label is not None:
        opening.append(rf"\label{{{label}}}")
    return "\n".join([*opening, r"\smallskip", *lines, r"\end{table}"])


def _tabular(table: Table, rules: _Rules) -> list[str]:
    count = len(table.names)
    lines = [rf"\begin{{tabular}}{{l{'c' * count}}}", rules.top, *_response_lines(table, rules)]
    lines.append(_line(["", *map(_escaped, table.names)]))
    rooms = [_Room.of(table.numbers_in(position)) for position in range(count)]
    for section in table.sections:
        lines.append(rules.middle)
        for row in section:
            lines.append(_line([_escaped(row.typeset or row.label), *map(_content, row.cells, rooms)]))
    return [*lines, rules.bottom, *_note_lines(table), r"\end{tabular}"]


def _line(cells: Iterable[str]) -> str:
    line = " & ".join(cells) + r" \\"
    # The \\ or the rule before it would take either character as its own option.
    return "{}" + line if line.lstrip().startswith(("*", "[")) else line


def _response_lines(table: Table, rules: _Rules) -> list[str]:
    if not table.responses:
        return []
    titles, underlines = [""], []
    for response, covered in spans(table.responses):
        titles.append(rf"\multicolumn{{{len(covered)}}}{{c}}{{{_escaped(response)}}}")
        underlines.append(f"{rules.partial}{{{covered.start + 2}-{covered.stop + 1}}}")
    return [_line(titles), " ".join(underlines)]


def _note_lines(table: Table) -> list[str]:
    """Notes take no width, since a long one would otherwise stretch the last column."""
    count = len(table.names) + 1
    width = max(_SHORTEST_NOTE_LINE, _NOTE_LINE_PER_COLUMN * count)
    texts: list[str] = []
    for note in table.notes:
        texts += [note] if isinstance(note, Raw) else _wrapped(note, width)
    return [rf"\multicolumn{{{count}}}{{l}}{{\rlap{{\footnotesize {_escaped(text)}}}}} \\" for text in texts]


def _wrapped(note: str, width: int) -> list[str]:
    """A note that is too long breaks between its sentences first."""
    if len(note) <= width:
        return [note]
    return [line for sentence in re.split(r"(?<=\.) ", note) for line in wrap(sentence, width)]


class _Room(NamedTuple):
    """The most of each character that any number of a column has, before its point and from there on."""

    before: Counter[str]
    after: Counter[str]

    @classmethod
    def of(cls, numbers: Iterable[Number]) -> _Room:
        before: Counter[str] = Counter()
        after: Counter[str] = Counter()
        for number in numbers:
            before |= _characters(number.whole)
            after |= _characters(number.fraction + number.suffix)
        return cls(before, after)


def _characters(text: str) -> Counter[str]:
    """All digits are equally wide."""
    return Counter(re.sub(r"\d", "0", text))


def _content(cell: Cell, room: _Room) -> str:
    if isinstance(cell, Number):
        before = room.before - _characters(cell.whole)
        after = room.after - _characters(cell.fraction + cell.suffix)
        return _phantom(before) + _with_minus_signs(str(cell)) + _phantom(after)
    if isinstance(cell, Interval):
        return _with_minus_signs(str(cell))
    return _escaped(cell)


def _phantom(characters: Counter[str]) -> str:
    if not characters:
        return ""
    return rf"\hphantom{{{_with_minus_signs(''.join(characters.elements()))}}}"


def _with_minus_signs(text: str) -> str:
    return _escaped(text.replace("-", "\N{MINUS SIGN}"))


def _escaped(text: str) -> str:
    if isinstance(text, Raw):
        return text
    composed = unicodedata.normalize("NFC", on_one_line(text))
    return _BETWEEN_LIGATURE.sub("{}", composed.translate(_ESCAPES))
