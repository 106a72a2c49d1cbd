"""`compare`: fits side by side."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Literal

import pandas as pd

from olsformula.design.design import Design
from olsformula.design.variables import find_label
from olsformula.errors import ModelError, choose, flag, mapping, real_number, texts, whole_number
from olsformula.fit.compared_rows import (
    NO_COEFFICIENT,
    Selector,
    added_rows,
    as_label,
    coefficient_rows,
    descriptive_rows,
    for_each_fit,
    statistic_rows,
)
from olsformula.fit.fit import Fit
from olsformula.fit.many import Fits
from olsformula.report.fit_rows import FitRow, glance_rows
from olsformula.report.publication import Comparison
from olsformula.report.publication.layout import Column, Entry, Style, lay_out
from olsformula.report.rows import row_keys, row_labels

Uncertainty = Literal["se", "interval", "t", "p"]

_STARS = {"*": 0.05, "**": 0.01, "***": 0.001}
_RATIOS_BY_LINK = {"logit": "odds ratios", "log": "ratios"}


def compare(
    *fits: Fit | Mapping[Any, Fit] | Sequence[Fit],
    names: Sequence[str] | None = None,
    responses: bool | Sequence[str] = True,
    uncertainty: Uncertainty | Sequence[Uncertainty] | None = "se",
    level: float = 0.95,
    stars: bool | Mapping[str, float] = True,
    exponentiate: bool | Sequence[bool] | Mapping[str, bool] = False,
    terms: Sequence[str] | Mapping[str, str] | None = None,
    keep: Selector | Sequence[Selector] | None = None,
    drop: Selector | Sequence[Selector] | None = None,
    rename: Mapping[str, str] | None = None,
    statistics: Sequence[str] | Mapping[str, str] | None = None,
    add_rows: Mapping[str, Sequence[object] | Mapping[str, object]] | None = None,
    notes: str | Sequence[str] = (),
    digits: int = 3,
) -> Comparison:
    """Set fits side by side in a publication table. Each follows its own `robust`.

    All text is escaped when the table is exported, unless it is given as `Raw`.

    Args:
        fits: The fits. Any may be a list of fits, a dict of them by name, or the result of `by=`.
        names: The columns' headings. By default (1), (2) and so on.
        responses: Whether the response stands over each column, or the titles to put there. Equal neighbours share one.
        uncertainty: What stands under each estimate: "se", "interval", "t" or "p", a list of these, or None.
        level: The intervals' coverage.
        stars: Whether to mark p-values below 0.05, 0.01 and 0.001, or marks with their own thresholds.
        exponentiate: Whether to show exp(b), such as odds ratios: for all fits, or for each in a list or a dict.
            The standard error is then exp(b) se(b), the interval's ends are exponentiated, and tests are unchanged.
        terms: The coefficients to show, in order. A dict also renames them.
        keep: The only coefficients to show. Each entry is a term, which stands for all its columns, or a
            coefficient's label. Any other entry is a regular expression, searched for in the labels before `rename`.
        drop: The coefficients to leave out, given as for `keep`.
        rename: New labels for some coefficients or responses.
        statistics: What to show below: columns of `glance`, "vcov", and for a `glm` "pseudo.r.squared" (McFadden's)
            and "deviance.r.squared". A dict also renames them. By default N, the kinds of R squared, and AIC.
        add_rows: Rows of your own by label, each with a value for each fit. True and False show as Yes and No.
        notes: Lines of your own under the table.
        digits: The decimals. More are shown where a number would read as 0, or a ratio as 1.

    Examples:
        >>> from olsformula import compare, examples, ols
        >>> line, curve = ols("Y ~ X", examples.quadratic()), ols("Y ~ X + I(X**2)", examples.quadratic())
        >>> compare(line, curve, names=["line", "curve"], terms={"I(X**2)": "Square"}, statistics=["r.squared"])
                       Y
                ----------------
                line     curve
        Square          0.531***
                       (0.079)
        <BLANKLINE>
        R2      0.032   0.635
        <BLANKLINE>
        Standard errors in parentheses. * p < 0.05, ** p < 0.01, *** p < 0.001
    """
    named = _by_name(fits, names)
    headings = list(named)
    style = Style(_kinds_of_uncertainty(uncertainty), level, _thresholds(stars), whole_number("digits", digits, 0, 17))
    exponentiated = _exponentiated(exponentiate, headings)

    designs = [fit._model.design for fit in named.values()]
    own_responses = [fit._model.formula.response.text for fit in named.values()]
    new_labels = _new_labels(rename, terms, [*row_labels(designs).values(), *own_responses])
    rows = coefficient_rows(designs, terms=terms, keep=keep, drop=drop, new_labels=new_labels)
    labels = list(dict.fromkeys(rows.values()))
    columns = [_column(name, fit, rows, style, is_exponentiated=exponentiated[name]) for name, fit in named.items()]

    fit_rows = [_fit_rows(fit, is_exponentiated=exponentiated[name]) for name, fit in named.items()]
    always = []
    if any(exponentiated.values()):
        always.append("scale")
    if any(fit._robust for fit in named.values()):
        always.append("vcov")
    descriptions = [*descriptive_rows(fit_rows), *added_rows(add_rows, headings)]

    table = lay_out(
        columns,
        labels,
        style,
        responses=_titles(responses, [new_labels.get(each, each) for each in own_responses], headings),
        below=[descriptions, statistic_rows(fit_rows, statistics, always=always)],
        notes=[*_group_notes(fits), *_trouble_notes(named), *texts("notes", notes)],
    )
    return Comparison(table, columns, labels=labels, intercept=_intercept_label(designs, rows), level=level)


def _by_name(given: Sequence[Any], names: Any) -> dict[str, Fit]:
    own_names: list[object] = []
    fits: list[Any] = []
    for each in given:
        if isinstance(each, Mapping):
            own_names += each.keys()
            fits += each.values()
            continue
        for fit in each if isinstance(each, list | tuple) else [each]:
            fits.append(fit)
            own_names.append(f"({len(fits)})")
    if not fits or not all(isinstance(fit, Fit) for fit in fits):
        raise ModelError("compare takes fits, lists of fits, or dicts of fits by name")
    if names is None:
        names = own_names
    headings = list(map(as_label, names if pd.api.types.is_list_like(names) else [names]))
    if len(headings) != len(fits) or len(set(headings)) < len(headings):
        raise ModelError(f"names needs a different heading for each of the {len(fits)} fits")
    return dict(zip(headings, fits))


def _kinds_of_uncertainty(given: object) -> list[str]:
    if given is None:
        return []
    return [choose("uncertainty", kind, ("se", "interval", "t", "p")) for kind in texts("uncertainty", given)]


def _thresholds(stars: bool | Mapping[str, float]) -> Mapping[str, float]:
    if isinstance(stars, Mapping):
        return {str(mark): real_number("a threshold in stars", cutoff, 0, 1) for mark, cutoff in stars.items()}
    return _STARS if flag("stars", stars) else {}


def _exponentiated(given: object, names: Sequence[str]) -> dict[str, bool]:
    if not pd.api.types.is_list_like(given):
        return dict.fromkeys(names, flag("exponentiate", given))
    choices = for_each_fit("exponentiate", given, names, otherwise=False)
    return {name: flag("exponentiate", choice) for name, choice in zip(names, choices)}


def _new_labels(rename: object, terms: object, own_labels: Sequence[str]) -> dict[str, str]:
    given = dict(mapping("rename", rename, "{'x': 'Dose'}"))
    if isinstance(terms, Mapping):
        given.update(terms)
    return {find_label(old, own_labels, NO_COEFFICIENT): as_label(new) for old, new in given.items()}


def _titles(given: object, responses: Sequence[str], names: Sequence[str]) -> Sequence[str]:
    if pd.api.types.is_list_like(given):
        return list(map(as_label, for_each_fit("responses", given, names, otherwise="")))
    return responses if flag("responses", given) else []


def _intercept_label(designs: Sequence[Design], rows: Mapping[Hashable, str]) -> str | None:
    labels = (rows.get(row_keys(design)[0]) for design in designs if design.intercept)
    return next(labels, None)


def _column(name: str, fit: Fit, rows: Mapping[Hashable, str], style: Style, *, is_exponentiated: bool) -> Column:
    estimates = fit._estimates
    keys = row_keys(estimates.design)
    intervals = estimates.coefficients.intervals(style.level).copy()
    if "interval" in style.uncertainty:
        # A fit's own intervals may be profiled, which is too slow to do for rows that are not shown.
        shown = [place for place, column in enumerate(estimates.solution.kept) if keys[column] in rows]
        if shown:
            intervals[:, shown] = fit._intervals(shown, style.level)
    values, errors, statistics, p_values = estimates.with_aliased(estimates.coefficients.table()).tolist()
    lows, highs = estimates.with_aliased(intervals).tolist()
    entries, t_values = {}, {}
    for place, key in enumerate(keys):
        if key not in rows:
            continue
        label = rows[key]
        if label in entries:
            raise ModelError(f"two coefficients of {name} would get the same label, {label!r}")
        entries[label] = Entry(values[place], errors[place], p_values[place], lows[place], highs[place])
        t_values[label] = statistics[place]
    letter = "z" if estimates.covariance.df == math.inf else "t"
    return Column(name, entries, t_values, letter, is_exponentiated)


def _group_notes(given: Sequence[object]) -> list[str]:
    """The headings of groups are bare values, such as 4, 6 and 8."""
    groupings = dict.fromkeys(", ".join(each._by) for each in given if isinstance(each, Fits) and each._by)
    return [f"Groups by {grouping}." for grouping in groupings]


def _trouble_notes(named: Mapping[str, Fit]) -> list[str]:
    """The warning that a fit gave may be long gone when its numbers go into a paper."""
    return [f"{name}: {trouble}" for name, fit in named.items() for trouble in fit._model.troubles]


def _fit_rows(fit: Fit, *, is_exponentiated: bool) -> list[FitRow]:
    summary, estimates = fit._plain_summary(), fit._estimates
    scale = _RATIOS_BY_LINK.get(estimates.link.name, "exp(b)") if is_exponentiated else "coefficients"
    return [
        *glance_rows(summary._glance_row()),
        *summary._comparison_rows(),
        FitRow("Estimates", scale, name="scale", is_default=False),
        FitRow("Std. errors", estimates.covariance.label, name="vcov", is_default=False),
    ]
