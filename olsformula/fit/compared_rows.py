"""Which rows `compare` shows, and under which labels."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import pandas as pd

from olsformula.design.design import Design
from olsformula.design.variables import find_label
from olsformula.errors import DataError, ModelError, did_you_mean, listed, mapping, texts
from olsformula.report.fit_rows import FitRow
from olsformula.report.publication.layout import ValueRow
from olsformula.report.rows import row_keys, row_labels

Selector = str | re.Pattern[str]
NO_COEFFICIENT = "no fit has the coefficient"


def as_label(given: object) -> str:
    """Text stays the object that it is, since `str` would turn a `Raw` into plain text."""
    return given if isinstance(given, str) else str(given)


def coefficient_rows(
    designs: Sequence[Design], *, terms: Any, keep: Any, drop: Any, new_labels: Mapping[str, str]
) -> dict[Hashable, str]:
    """The label to show for each chosen row, by the row's key and in the table's order."""
    own_labels = row_labels(designs)
    keys = list(own_labels)
    if terms is not None:
        coefficients = list(own_labels.values())
        chosen = dict.fromkeys(find_label(each, coefficients, NO_COEFFICIENT) for each in texts("terms", terms))
        places = {label: place for place, label in enumerate(chosen)}
        keys = sorted((key for key in keys if own_labels[key] in places), key=lambda key: places[own_labels[key]])
    if keep is not None:
        kept = _selected("keep", keep, designs, own_labels)
        keys = [key for key in keys if key in kept]
    if drop is not None:
        dropped = _selected("drop", drop, designs, own_labels)
        keys = [key for key in keys if key not in dropped]
    distinct = _with_repeats_marked(own_labels)
    return {key: new_labels.get(own_labels[key], distinct[key]) for key in keys}


def _with_repeats_marked(labels: Mapping[Hashable, str]) -> dict[Hashable, str]:
    """The level 2 of a factor v and a column v2 have one label, and need two rows."""
    uses: Counter[str] = Counter()
    marked = {}
    for key, label in labels.items():
        uses[label] += 1
        marked[key] = label if uses[label] == 1 else f"{label} ({uses[label]})"
    return marked


def _selected(argument: str, given: Any, designs: Sequence[Design], labels: Mapping[Hashable, str]) -> set[Hashable]:
    selectors = list(given) if pd.api.types.is_list_like(given) else [given]
    if not all(isinstance(selector, str | re.Pattern) for selector in selectors):
        raise ModelError(f"{argument} takes terms, coefficients' labels or regular expressions, not {given!r}")
    by_name = _keys_by_name(designs, labels)
    keys: set[Hashable] = set()
    for selector in selectors:
        found = _named(selector, by_name) or _matching(selector, labels)
        if not found:
            advice = did_you_mean(str(selector), by_name) or f" The choices are {listed(by_name, 12)}"
            raise DataError(f"{argument}={selector!r} matches no term or coefficient of any fit.{advice}")
        keys |= found
    return keys


def _keys_by_name(designs: Sequence[Design], labels: Mapping[Hashable, str]) -> dict[str, set[Hashable]]:
    """The rows that each term or coefficient stands for. Where both have one name, it is the term's."""
    by_variables: dict[frozenset[str], set[Hashable]] = {}
    by_term: dict[str, set[Hashable]] = {}
    for design in designs:
        keys = row_keys(design)
        for label, term in zip(design.labels, design.terms):
            variables = frozenset(term.coded.term)
            if variables not in by_variables:
                by_variables[variables] = by_term[label] = set()
            by_variables[variables].update(keys[term.span])
    by_label: dict[str, set[Hashable]] = {}
    for key, label in labels.items():
        by_label.setdefault(label, set()).add(key)
    return by_label | by_term


def _named(selector: Selector, by_name: Mapping[str, set[Hashable]]) -> set[Hashable]:
    if not isinstance(selector, str):
        return set()
    try:
        return by_name[find_label(selector, by_name, NO_COEFFICIENT)]
    except DataError:
        return set()


def _matching(selector: Selector, labels: Mapping[Hashable, str]) -> set[Hashable]:
    try:
        pattern = re.compile(selector)
    except re.error:  # a mistyped label, such as "log(x", is reported as one
        return set()
    return {key for key, label in labels.items() if pattern.search(label)}


def descriptive_rows(by_fit: Sequence[Sequence[FitRow]]) -> list[ValueRow]:
    """The rows that have no name, and are always shown."""
    by_label = [{row.label: row for row in rows if row.name is None} for rows in by_fit]
    places = {label: row.place for rows in by_label for label, row in rows.items()}
    return [_across_fits(label, by_label) for label in sorted(places, key=places.__getitem__)]


def statistic_rows(by_fit: Sequence[Sequence[FitRow]], statistics: Any, *, always: Sequence[str]) -> list[ValueRow]:
    """The rows that `statistics` names, or the default ones, and then those in `always`. Blank rows are left out."""
    by_name = [{row.name: row for row in rows if row.name is not None} for rows in by_fit]
    known = {name: row for rows in by_name for name, row in rows.items()}
    new_labels: dict[str, str | None] = {}
    if statistics is None:
        defaults = [name for name, row in known.items() if row.is_default]
        # AIC comes last, so that a fit's own kinds of R squared stand with the others.
        new_labels = dict.fromkeys(sorted(defaults, key=lambda name: name == "AIC"))
    else:
        for given in texts("statistics", statistics):
            name = find_label(given, known, "there is no statistic")
            new_labels[name] = as_label(statistics[given]) if isinstance(statistics, Mapping) else None
    for name in always:
        new_labels.setdefault(name, None)
    rows = []
    for name, label in new_labels.items():
        row = _across_fits(name, by_name)
        if not all(isinstance(value, float) and math.isnan(value) for value in row.values):
            rows.append(row if label is None else ValueRow(label, row.values))
    return rows


def _across_fits(key: str, by_fit: Sequence[Mapping[str, FitRow]]) -> ValueRow:
    first = next(rows[key] for rows in by_fit if key in rows)
    values = [rows[key].value if key in rows else first.otherwise for rows in by_fit]
    return ValueRow(first.label, values, first.typeset)


def added_rows(given: object, names: Sequence[str]) -> list[ValueRow]:
    rows = mapping("add_rows", given, "{'Controls': [False, True]}")
    return [
        ValueRow(as_label(label), for_each_fit(f"the row {label!r} of add_rows", values, names, otherwise=None))
        for label, values in rows.items()
    ]


def for_each_fit(what: str, given: Any, names: Sequence[str], *, otherwise: object) -> list[Any]:
    """A value for each fit, from a list of them all or from a dict of some by the fits' names."""
    if isinstance(given, Mapping):
        by_name = {str(name): value for name, value in given.items()}
        if unknown := [name for name in by_name if name not in names]:
            raise ModelError(f"{what} names {listed(unknown)}, but the fits are {listed(names)}")
        return [by_name.get(name, otherwise) for name in names]
    values = list(given) if pd.api.types.is_list_like(given) else []
    if len(values) != len(names):
        raise ModelError(f"{what} needs a list with a value for each of the {len(names)} fits, not {given!r}")
    return values
