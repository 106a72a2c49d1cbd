"""Tests of the terms of one model: in sequence, or of types II and III."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from olsformula.arrays import Array
from olsformula.design.coding import CodedTerm, contrast_coding
from olsformula.design.design import INTERCEPT
from olsformula.design.variables import Variable
from olsformula.errors import ModelError, choose
from olsformula.distributions import chi_square_tail, f_tail
from olsformula.inference.estimates import Estimates, ratio
from olsformula.inference.results import Tabulated
from olsformula.inference.selection.submodels import extra_squares, submodels_of
from olsformula.language.values import Contrast, Matrix
from olsformula.models.generalized import GeneralizedModel
from olsformula.models.model import Model

_NUMERALS = {1: "I", 2: "II", 3: "III"}


def chosen_test(model: Model, test: str | None) -> str:
    """By default F where the dispersion is estimated, and otherwise chi-square."""
    return _named_test(test, "Chisq" if math.isinf(model.test_df) else "F")


def _named_test(test: str | None, default: str) -> str:
    chosen = default if test is None else choose("test", test, ("F", "Chisq", "LRT", "none"))
    return "Chisq" if chosen == "LRT" else chosen


def change_tests(df: Array, change: Array, largest: Model, test: str, f_name: str = "F") -> dict[str, Array]:
    """The columns that test changes in deviance against the dispersion of the largest model."""
    with np.errstate(all="ignore"):
        scaled = np.where((df != 0) & (change * df >= 0), np.abs(change) / largest.dispersion, np.nan)
        if test == "F":
            return {f_name: scaled / np.abs(df), "Pr(>F)": f_tail(scaled / np.abs(df), np.abs(df), largest.test_df)}
    return {"Pr(>Chi)": chi_square_tail(scaled, np.abs(df))} if test == "Chisq" else {}


def term_tests(estimates: Estimates, kind: int, test: str | None) -> Tabulated:
    model = estimates.model
    if kind == 1 and model.kind != "gls":
        estimates.require_classical("the sequential table", "Use type=2 or type=3")
        if isinstance(model, GeneralizedModel):
            return _sequential_deviance(model, test)
        return _sequential_squares(model, _named_test(test, "F"))
    if kind == 2 and model.kind == "ols" and model.design.intercept and not model.design.terms:
        kind = 3  # as car does, since only the intercept is left to test
    if kind == 3:
        estimates = _with_sum_contrasts(estimates)
    if estimates.sandwich or model.kind == "gls":
        return _wald_table(estimates, kind, test)
    return _marginal_table(estimates.model, kind, test)


def _response_line(model: Model) -> str:
    return f"Response: {model.formula.response.text}"


def _kept_spans(model: Model) -> list[slice]:
    """Where each term's columns lie among the kept ones."""
    edges = [int(model.design.intercept), *(term.span.stop for term in model.design.terms)]
    ends = model.solution.kept.searchsorted(edges).tolist()
    return [slice(start, stop) for start, stop in pairwise(ends)]


def _sequential_squares(model: Model, test: str) -> Tabulated:
    squares = (model.solution.factor.effects**2).tolist()
    present = [(label, span) for label, span in zip(model.design.labels, _kept_spans(model)) if span.stop > span.start]
    df = np.array([*(span.stop - span.start for _, span in present), model.df_residual], dtype=float)
    sums = np.array([*(sum(squares[span]) for _, span in present), model.deviance])
    tests = change_tests(np.append(df[:-1], 0), sums, model, test, "F value")
    with np.errstate(all="ignore"):
        columns = {"Df": df, "Sum Sq": sums, "Mean Sq": sums / df, **tests}
    return Tabulated(
        ["Analysis of Variance Table", "", _response_line(model)],
        [*(label for label, _ in present), "Residuals"],
        columns,
    )


def _sequential_deviance(model: GeneralizedModel, test: str | None) -> Tabulated:
    terms, submodels = model.design.coded, submodels_of(model)
    scores = [(int(model.design.intercept), model.null_deviance())]
    scores += [submodels.score(terms[: count + 1]) for count in range(len(terms))]
    ranks, deviances = np.array(scores).T
    df, change = np.diff(ranks, prepend=np.nan), np.maximum(-np.diff(deviances, prepend=np.nan), 0)
    change[df == 0] = 0.0
    columns = {"Df": df, "Deviance": change, "Resid. Df": model.nobs - ranks, "Resid. Dev": deviances}
    family = f"Model: {model.family.name}, link: {model.family.link_name}"
    heading = [
        "Analysis of Deviance Table",
        "",
        family,
        "",
        _response_line(model),
        "",
        "Terms added sequentially (first to last)",
        "",
        "",
    ]
    return Tabulated(
        heading, ["NULL", *model.design.labels], columns | change_tests(df, change, model, chosen_test(model, test))
    )


def _with_sum_contrasts(estimates: Estimates) -> Estimates:
    model = estimates.model
    variables = model.design.variables
    summed = {key: _summing_to_zero(key, each) for key, each in variables.items()}
    if any(each.levels and each.contrast.scheme != "sum" for each in variables.values()):
        estimates = estimates.of(model.refit(model.data, model.data.design(model.design.coded, summed)))
    if estimates.model.rank < estimates.model.design.width:
        raise ModelError(
            "type III tests have no single meaning when coefficients are aliased, as with empty cells. Use type=2"
        )
    return estimates


def _summing_to_zero(name: str, variable: Variable) -> Variable:
    """A factor with fewer contrasts than it could have keeps them, centred, so that the model stays the same."""
    if not variable.levels:
        return variable
    coding = contrast_coding(name, variable.levels, variable.contrast)
    if len(coding.suffixes) >= len(variable.levels) - 1:
        return variable._replace(contrast=Contrast("sum"))
    columns = coding.columns(np.arange(len(variable.levels)))
    return variable._replace(contrast=Contrast(Matrix(columns - columns.mean(axis=1, keepdims=True))))


def _containing(model: Model, kind: int) -> list[list[int]]:
    """For each term, the terms that its test leaves out of the model."""
    terms = [frozenset(term.coded.term) for term in model.design.terms]
    interactions = [(position, term) for position, term in enumerate(terms) if len(term) > 1 and kind == 2]
    return [[position for position, other in interactions if term < other] for term in terms]


def _marginal_table(model: Model, kind: int, test: str | None) -> Tabulated:
    terms, labels, submodels = model.design.coded, model.design.labels, submodels_of(model)
    relatives = _containing(model, kind)
    changes: dict[CodedTerm, tuple[int, float]] = {}
    for left_out in dict.fromkeys(map(tuple, relatives)):
        tested = [term for term, others in zip(terms, relatives) if tuple(others) == left_out]
        whole, *without = submodels.without_each([term for at, term in enumerate(terms) if at not in left_out], tested)
        changes |= {
            term: (whole.rank - each.rank, max(each.deviance - whole.deviance, 0))
            for term, each in zip(tested, without)
        }
    rows = [changes[term] for term in terms]
    if kind == 3 and model.design.intercept and model.kind == "ols":
        rows, labels = [(1, extra_squares(model.solution.factor, [slice(0, 1)])[0]), *rows], [INTERCEPT, *labels]
    df, change = np.array(rows, dtype=float).reshape(-1, 2).T
    change[df == 0] = np.nan
    test = _named_test(test, "Chisq" if model.kind == "glm" else "F")
    if model.kind == "glm" and test != "F":
        scaled = change / model.dispersion
        heading = [f"Analysis of Deviance Table (Type {_NUMERALS[kind]} tests)", "", _response_line(model)]
        if test == "none":
            return Tabulated(heading, labels, {"Deviance": change, "Df": df})
        return Tabulated(heading, labels, {"LR Chisq": scaled, "Df": df, "Pr(>Chisq)": chi_square_tail(scaled, df)})
    tests = change_tests(np.append(df, 0), np.append(change, 0), model, test, "F value")
    residual_squares = model.deviance if model.kind == "ols" else model.dispersion * model.df_residual
    columns = {"Sum Sq": np.append(change, residual_squares), "Df": np.append(df, model.df_residual), **tests}
    return Tabulated(
        [f"Anova Table (Type {_NUMERALS[kind]} tests)", "", _response_line(model)], [*labels, "Residuals"], columns
    )


def _wald_table(estimates: Estimates, kind: int, test: str | None) -> Tabulated:
    model = estimates.model
    test = _named_test(test, "Chisq" if math.isinf(estimates.df) else "F")
    if test == "none":
        raise ModelError("this table holds only Wald tests, so test must be 'F' or 'Chisq'")
    spans, labels, relatives = _kept_spans(model), model.design.labels, _containing(model, kind)
    left_out = [[spans[position] for position in others] for others in relatives]
    if model.design.intercept and kind != 2:
        labels, left_out, spans = [INTERCEPT, *labels], [[], *left_out], [slice(0, 1), *spans]
    tests = (
        map(partial(_wald_in_turn, model), spans)
        if kind == 1
        else map(partial(_wald_after, estimates), spans, left_out)
    )
    df, statistics, tails = np.array(list(tests)).reshape(-1, 3).T
    if model.kind == "gls" and test == "F":
        return Tabulated(
            [f"Denom. DF: {model.df_residual} "], labels, {"numDF": df, "F-value": statistics, "p-value": tails}
        )
    heading = [f"Analysis of Deviance Table (Type {_NUMERALS[kind]} tests)", "", _response_line(model)]
    notes = (f"Standard errors: {estimates.sandwich.description}",) if estimates.sandwich else ()
    if test == "Chisq":
        chi_squares = statistics * df
        columns = {"Df": df, "Chisq": chi_squares, "Pr(>Chisq)": chi_square_tail(chi_squares, df)}
        return Tabulated(heading, labels, columns, notes)
    denominator_df = estimates.df
    if math.isinf(denominator_df):  # as in car, an F test that is asked for has the residual degrees of freedom
        denominator_df = model.df_residual
        tails = f_tail(statistics, df, denominator_df)
    columns = {
        "Df": np.append(df, denominator_df),
        "F": np.append(statistics, np.nan),
        "Pr(>F)": np.append(tails, np.nan),
    }
    return Tabulated(heading, [*labels, "Residuals"], columns, notes)


def _wald_in_turn(model: Model, tested: slice) -> tuple[float, float, float]:
    effects = model.solution.factor.effects[tested]
    statistic = ratio(float(effects @ effects), len(effects) * model.dispersion)
    return len(effects), statistic, f_tail(statistic, len(effects), model.df_residual)


def _wald_after(estimates: Estimates, tested: slice, left_out: Sequence[slice]) -> tuple[float, float, float]:
    """The Wald statistic of the tested and the left-out coefficients together, less that of the left-out alone."""
    inverse, values, count = estimates.model.solution.factor.inverse, estimates.values, tested.stop - tested.start
    if not count:
        return 0, math.nan, math.nan
    others = [column for span in left_out for column in range(span.start, span.stop)]
    both = [*others, *range(tested.start, tested.stop)]
    test = estimates.wald(inverse[both], values[both])
    if others:
        difference = test.value * len(both) - estimates.wald(inverse[others], values[others]).value * len(others)
        test = test._replace(value=max(difference, 0) / count, numdf=count)
    return count, test.value, test.p_value
