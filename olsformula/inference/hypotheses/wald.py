"""Wald tests of a model's terms. They need only the coefficients and their covariance, so any model has them.

For q restrictions L b = 0 on coefficients with covariance V, the statistic W = (L b)' (L V L')^-1 (L b) is
chi-square on q degrees of freedom, and W / q is F. The type of a test decides L.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from olsformula.design.design import INTERCEPT
from olsformula.distributions import chi_square_tail, f_tail
from olsformula.errors import ModelError
from olsformula.inference.hypotheses.terms import kept_spans, left_out_terms, lone_large_factor
from olsformula.inference.results import RESIDUALS, Column, Role, Tabulated
from olsformula.models.combinations import FTest
from olsformula.models.estimates import Estimates
from olsformula.models.model import Model


def wald_tests(model: Model, estimates: Estimates, test_type: int) -> dict[str, FTest]:
    """The test of each term by its label. Types 1 and 3 test the intercept too."""
    spans, labels = kept_spans(model), model.design.labels
    left_out = [[spans[position] for position in others] for others in left_out_terms(model.design, test_type)]
    if model.design.intercept and test_type != 2:
        labels = [INTERCEPT, *labels]
        spans = [slice(0, 1), *spans]
        left_out = [[], *left_out]
    if test_type == 1:
        return {label: _test_in_turn(estimates, span) for label, span in zip(labels, spans)}
    tests = {label: _test_after(estimates, span, others) for label, span, others in zip(labels, spans, left_out)}
    if test_type == 3 and model.design.intercept and lone_large_factor(model):
        tests[INTERCEPT] = _test_of_mean_level(estimates)
    return tests


def _test_of_mean_level(estimates: Estimates) -> FTest:
    """The intercept that sum contrasts would give, where a large factor has kept its dummies."""
    dummies = estimates.design.layout.diagonal
    row = np.eye(1, estimates.design.width)
    row[0, dummies] = 1 / (len(dummies) + 1)
    return estimates.combinations(row).joint_test()


def _test_in_turn(estimates: Estimates, tested: slice) -> FTest:
    """The rows of the triangular factor turn the coefficients into the effects of the tested columns."""
    factor = estimates.solution.factor
    return estimates.combinations(factor.kept_columns(factor.raw)[tested], columns=factor.kept).joint_test()


def _test_after(estimates: Estimates, tested: slice, left_out: Sequence[slice]) -> FTest:
    """The Wald statistic of the tested and the left-out coefficients together, less that of the left-out alone."""
    own = list(range(tested.start, tested.stop))
    others = [position for span in left_out for position in range(span.start, span.stop)]
    if not own or not others:
        return estimates.selected(own).joint_test()
    together, apart = estimates.selected(others + own).joint_test(), estimates.selected(others).joint_test()
    difference = together.value * together.numdf - apart.value * apart.numdf
    return FTest(max(difference, 0) / len(own), len(own), together.dendf)


def wald_table(model: Model, estimates: Estimates, test_type: int, test: str) -> Tabulated:
    """In car's layout."""
    if test == "none":
        raise ModelError("this table holds only Wald tests, so test must be 'F' or 'Chisq'")
    tests = wald_tests(model, estimates, test_type)
    statistics, df, denominators = np.array(list(tests.values())).reshape(-1, 3).T
    notes = estimates.covariance.notes
    if test == "Chisq":
        chi_squares = statistics * df
        columns = {
            "Df": Column(Role.DF, df),
            "Chisq": Column(Role.STATISTIC, chi_squares),
            "Pr(>Chisq)": Column(Role.P_VALUE, chi_square_tail(chi_squares, df)),
        }
        return Tabulated(rows=list(tests), columns=columns, notes=notes)
    residual_df = estimates.covariance.df
    if math.isinf(residual_df):  # as in car, an F test that is asked for has the residual degrees of freedom
        residual_df = model.df_residual
        denominators = np.full(len(df), residual_df)
    columns = {
        "Df": Column(Role.DF, np.append(df, residual_df)),
        "F": Column(Role.STATISTIC, np.append(statistics, np.nan)),
        "Pr(>F)": Column(Role.P_VALUE, np.append(f_tail(statistics, df, denominators), np.nan)),
    }
    return Tabulated(rows=[*tests, RESIDUALS], columns=columns, notes=notes, residual_row=RESIDUALS)


def nlme_tests(model: Model, estimates: Estimates, test_type: int) -> Tabulated:
    """F tests, in nlme's layout."""
    tests = wald_tests(model, estimates, test_type)
    columns = {
        "numDF": Column(Role.DF, [test.numdf for test in tests.values()]),
        "F-value": Column(Role.STATISTIC, [test.value for test in tests.values()]),
        "p-value": Column(Role.P_VALUE, [test.p_value for test in tests.values()]),
    }
    return Tabulated(rows=list(tests), columns=columns)
