"""An analysis of variance, laid out as R prints `aov` and its summary, and as broom tidies it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import pandas as pd

from olsformula.design.design import INTERCEPT
from olsformula.errors import listed
from olsformula.inference.hypotheses.strata import stratum_squares
from olsformula.inference.results import Tabulated
from olsformula.language.numerals import format_number, format_numbers
from olsformula.models.model import Model
from olsformula.models.strata.model import StratifiedModel
from olsformula.models.strata.stratum import Stratum, only_stratum
from olsformula.report import numbers
from olsformula.report.call import call_lines
from olsformula.report.document import Displayed, Document, Grid, padded
from olsformula.report.groups import EffectSizeTable, effect_size_report
from olsformula.report.summary import deleted_lines
from olsformula.report.tables import AnovaTable, ShownColumn

_BROOM_NAMES = {"Df": "df", "Sum Sq": "sumsq", "Mean Sq": "meansq", "F value": "statistic", "Pr(>F)": "p.value"}


class AovTable(AnovaTable):
    """The summary of an `aov` fit, or of one of its strata: a DataFrame that prints as R's does.

    Examples:
        >>> from olsformula import aov, examples
        >>> aov("weight ~ soil", examples.plants()).summary()["Df"].tolist()
        [2.0, 117.0]
    """

    _metadata = [*AnovaTable._metadata, "_digits", "_label_width"]  # noqa: RUF012 - pandas asks for a list
    _label_width = 0

    def _body(self, labels: list[str], columns: list[ShownColumn]) -> Document:
        return super()._body([label.ljust(self._label_width) for label in labels], columns)


def stratum_table(stratum: Stratum, digits: int, notes: Sequence[str] = ()) -> AovTable:
    table = AovTable.of(stratum_squares(stratum)._replace(notes=notes))
    table._digits = digits
    if INTERCEPT in stratum.terms:  # R leaves room for the row that it hides
        table._label_width = len(INTERCEPT)
    return table


def aov_table(model: Model, digits: int) -> AovTable:
    return stratum_table(only_stratum(model), digits, _deleted(model))


class StrataSummary(Displayed, Mapping[str, AovTable]):
    """The summary of an `aov` fit with `Error()`. It maps the name of each stratum to its table.

    Examples:
        >>> from olsformula import aov, examples
        >>> summary = aov("harvest ~ variety * nitrogen + Error(block/variety)", examples.split_plot()).summary()
        >>> list(summary), summary["block:variety"]["Df"].tolist()
        (['block', 'block:variety', 'Within'], [2.0, 14.0])
    """

    def __init__(self, strata: Sequence[Stratum], digits: int) -> None:
        self._strata = {stratum.name: stratum for stratum in strata}
        self._digits = digits

    def __getitem__(self, name: str) -> AovTable:
        if name not in self._strata:
            raise KeyError(f"there is no stratum {name!r}. The strata are {listed(self._strata)}")
        return stratum_table(self._strata[name], self._digits)

    def __iter__(self) -> Iterator[str]:
        return iter(self._strata)

    def __len__(self) -> int:
        return len(self._strata)

    def _document(self) -> Document:
        return [part for name, table in self.items() for part in ("", f"Error: {name}", *table._document())]


def tidy_stratum(stratum: Stratum) -> pd.DataFrame:
    squares = stratum_squares(stratum)
    columns = {_BROOM_NAMES[name]: column.values for name, column in squares.columns.items()}
    return pd.DataFrame({"term": squares.rows, **columns}).reindex(columns=["term", *_BROOM_NAMES.values()])


def tidy_strata(strata: Sequence[Stratum]) -> pd.DataFrame:
    table = pd.concat([tidy_stratum(stratum).assign(stratum=stratum.name) for stratum in strata], ignore_index=True)
    return table[["stratum", "term", *_BROOM_NAMES.values()]]


def effect_sizes_by_stratum(groups: Sequence[str], sizes: Tabulated) -> EffectSizeTable:
    table = effect_size_report(sizes, test_type=1)
    table.index = pd.MultiIndex.from_arrays([list(groups), list(sizes.rows)], names=["Group", "Parameter"])
    return table


def aov_document(model: Model) -> Document:
    first, *rest = call_lines(model)
    return ["Call:", f"   {first}", *rest, "", *_term_lines(only_stratum(model)), *_deleted(model)]


def strata_document(model: StratifiedModel) -> Document:
    document: Document = ["", "Call:", *call_lines(model)]
    if model.grand_mean is not None:
        document += ["", f"Grand Mean: {format_number(model.grand_mean, 7)}"]
    for number, stratum in enumerate(model.strata, start=1):
        document += ["", f"Stratum {number}: {stratum.name}", "", *_term_lines(stratum)]
    return document


def _term_lines(stratum: Stratum) -> Document:
    squares = stratum_squares(stratum)
    sums = padded(format_numbers(numbers.zapped(list(squares.columns["Sum Sq"].values), 7), 7))
    cells = [[total, f"{df:.0f}"] for total, df in zip(sums, squares.columns["Df"].values)]
    lines: Document = ["Terms:", Grid(squares.rows, cells, ["Sum of Squares", "Deg. of Freedom"]), ""]
    if stratum.residual_df:
        lines.append(f"Residual standard error: {format_number(stratum.sigma, 7)}")
    if set(stratum.terms) <= {INTERCEPT}:
        return lines
    if stratum.rank < stratum.columns:
        lines.append(f"{stratum.columns - stratum.rank} out of {stratum.columns} effects not estimable")
    lines.append("Estimated effects are balanced" if stratum.is_orthogonal else "Estimated effects may be unbalanced")
    return lines


def _deleted(model: Model) -> list[str]:
    return deleted_lines(model, template="{}")
