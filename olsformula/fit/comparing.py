"""`compare`: fits side by side."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Literal

import pandas as pd

from olsformula.design.variables import find_label
from olsformula.errors import ModelError, choose, flag, mapping, real_number, texts, whole_number
from olsformula.fit.fit import Fit
from olsformula.report.publication import Column, Comparison, Entry, Style
from olsformula.report.rows import row_keys, row_labels

_STARS = {"*": 0.05, "**": 0.01, "***": 0.001}
_STATISTICS = {
    "nobs": "N",
    "r.squared": "R2",
    "adj.r.squared": "Adj. R2",
    "sigma": "Residual SE",
    "statistic": "F",
    "p.value": "p (F)",
    "logLik": "Log-likelihood",
    "AIC": "AIC",
    "BIC": "BIC",
    "deviance": "Deviance",
    "null.deviance": "Null deviance",
    "df.residual": "Residual df",
    "vcov": "Std. errors",
}


def compare(
    *fits: Fit | Mapping[Any, Fit] | Sequence[Fit],
    names: Sequence[str] | None = None,
    uncertainty: Literal["se", "interval"] = "se",
    level: float = 0.95,
    stars: bool | Mapping[str, float] = True,
    terms: Sequence[str] | Mapping[str, str] | None = None,
    rename: Mapping[str, str] | None = None,
    statistics: Sequence[str] | Mapping[str, str] = ("nobs", "r.squared", "adj.r.squared", "AIC"),
    digits: int = 3,
) -> Comparison:
    """Set fits side by side in a publication table. Each follows its own `robust`.

    Args:
        fits: The fits, or one dict of them by name.
        names: The columns' headings. By default (1), (2) and so on.
        uncertainty: What stands under each estimate: its standard error or its interval.
        level: The intervals' coverage.
        stars: Whether to mark p-values below 0.05, 0.01 and 0.001, or marks with their own thresholds.
        terms: The coefficients to show, in order. A dict also renames them.
        rename: New labels for some coefficients.
        statistics: Columns of `glance` to show below. A dict also renames them.
        digits: The decimals.

    Examples:
        >>> from olsformula import compare, examples, ols
        >>> line, curve = ols("Y ~ X", examples.quadratic()), ols("Y ~ X + I(X**2)", examples.quadratic())
        >>> compare(line, curve, names=["line", "curve"], terms={"I(X**2)": "Square"}, statistics=["r.squared"])
                  line     curve
        Square          0.531***
                       (0.079)
        <BLANKLINE>
        R2       0.032   0.635
        <BLANKLINE>
        Standard errors in parentheses. * p < 0.05, ** p < 0.01, *** p < 0.001
    """
    named = _by_name(fits, names)
    own_labels = row_labels(fit._model.design for fit in named.values())
    coefficients = list(own_labels.values())
    new_labels = {**mapping("rename", rename, "{'x': 'Dose'}"), **(terms if isinstance(terms, Mapping) else {})}
    labels = {find_label(old, coefficients, "no fit has the coefficient"): new for old, new in new_labels.items()}
    chosen = (
        coefficients
        if terms is None
        else [find_label(each, coefficients, "no fit has the coefficient") for each in texts("terms", terms)]
    )
    shown = {find_label(each, _STATISTICS, "there is no statistic"): each for each in texts("statistics", statistics)}
    titles = {
        name: statistics[given] if isinstance(statistics, Mapping) else _STATISTICS[name]
        for name, given in shown.items()
    }
    if any(fit._robust for fit in named.values()):
        titles.setdefault("vcov", _STATISTICS["vcov"])
    style = Style(
        choose("uncertainty", uncertainty, ("se", "interval")),
        level,
        _thresholds(stars),
        whole_number("digits", digits, 0, 17),
    )
    place = {label: position for position, label in enumerate(dict.fromkeys(chosen))}
    keys = sorted((key for key, label in own_labels.items() if label in place), key=lambda key: place[own_labels[key]])
    repeats = dict(zip(own_labels, _with_repeats_marked(coefficients)))
    rows = {key: labels.get(own_labels[key], repeats[key]) for key in keys}
    columns = [_column(name, fit, rows, style) for name, fit in named.items()]
    return Comparison(columns, list(dict.fromkeys(rows.values())), titles, style)


def _with_repeats_marked(labels: Sequence[str]) -> list[str]:
    """The level 2 of a factor v and a column v2 have one label, and need two rows."""
    uses: Counter[str] = Counter()
    marked = []
    for label in labels:
        uses[label] += 1
        marked.append(label if uses[label] == 1 else f"{label} ({uses[label]})")
    return marked


def _thresholds(stars: bool | Mapping[str, float]) -> Mapping[str, float]:
    if isinstance(stars, Mapping):
        return {str(mark): real_number("a threshold in stars", cutoff, 0, 1) for mark, cutoff in stars.items()}
    return _STARS if flag("stars", stars) else {}


def _headings(names: Any) -> list[str]:
    return list(map(str, names)) if pd.api.types.is_list_like(names) else [str(names)]


def _by_name(given: Sequence[Any], names: Sequence[str] | None) -> dict[str, Fit]:
    collection = given[0] if len(given) == 1 and isinstance(given[0], Mapping | list | tuple) else given
    fits = list(collection.values() if isinstance(collection, Mapping) else collection)
    if not fits or not all(isinstance(fit, Fit) for fit in fits):
        raise ModelError("compare takes fits, or one dict of fits by name")
    own = collection if isinstance(collection, Mapping) else [f"({number + 1})" for number in range(len(fits))]
    headings = list(map(str, own)) if names is None else _headings(names)
    if not len(set(headings)) == len(headings) == len(fits):
        raise ModelError(f"names needs a different heading for each of the {len(fits)} fits")
    return dict(zip(headings, fits))


def _column(name: str, fit: Fit, labels: Mapping[Hashable, str], style: Style) -> Column:
    estimates = fit._estimates
    values, errors, _, tails = estimates.with_aliased(estimates.coefficients.table()).tolist()
    intervals = (
        fit._intervals(range(fit._model.rank), style.level)
        if style.uncertainty == "interval"
        else estimates.coefficients.intervals(style.level)
    )
    entries = map(Entry, values, errors, tails, *estimates.with_aliased(intervals).tolist())
    shown = [(labels[term], entry) for term, entry in zip(row_keys(fit._model.design), entries) if term in labels]
    if len(dict(shown)) < len(shown):
        raise ModelError(f"two coefficients of {name} would get the same label")
    return Column(
        name,
        dict(shown),
        {**fit._plain_summary()._glance_row(), "vcov": estimates.covariance.label},
    )
