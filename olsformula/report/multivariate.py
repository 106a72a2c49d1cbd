"""Tests of several responses at once, under the headings that R and car give them."""

from __future__ import annotations

from collections.abc import Sequence

from olsformula.inference.hypotheses.multivariate import Responses, marginal_tests, nested_tests, sequential_tests
from olsformula.language.parser import parse
from olsformula.language.tree import Node
from olsformula.report.anova import NUMERALS, OF_VARIANCE, numbered_formulas, with_nesting_note
from olsformula.report.tables import AnovaTable


def multivariate_terms_table(responses: Responses, test_type: int, test: str) -> AnovaTable:
    if test_type == 1:
        return AnovaTable.of(sequential_tests(responses, test), heading=[OF_VARIANCE, ""])
    design = next(iter(responses.values())).design
    if design.intercept and not design.terms:
        test_type = 3  # as car does, since only the intercept is left to test
    heading = ["", f"Type {NUMERALS[test_type]} MANOVA Tests: {test} test statistic"]
    return AnovaTable.of(marginal_tests(responses, test_type, test), heading=heading)


def multivariate_comparison_table(fits: Sequence[Responses], test: str) -> AnovaTable:
    heading = [OF_VARIANCE, "", *numbered_formulas([_joint_formula(responses) for responses in fits])]
    return AnovaTable.of(with_nesting_note(nested_tests(fits, test)), heading=heading)


def _joint_formula(responses: Responses) -> Node:
    formulas = [model.formula for model in responses.values()]
    arguments = ", ".join(formula.response.text for formula in formulas)
    return formulas[0].with_response(parse(f"cbind({arguments})")).tree
