"""Scores from one factorisation equal those of dense fits, on random models with empty cells and aliases."""

import pytest

from olsformula import OlsFormulaError
from tests.checks import close
from tests.oracle.cases import fitted
from tests.oracle.random_models import random_case


def fits(seeds):
    for case in map(random_case, seeds):
        try:
            if case.py.startswith("ols") and (fit := fitted(case)).df_residual() > 4:
                yield pytest.param(fit, id=case.name)
        except OlsFormulaError:
            continue


@pytest.mark.parametrize("fit", list(fits([*range(40), 12017])))
def test_adding_a_term_gives_the_sum_of_squares_of_refitting(fit):
    change = ". ~ . + I(sin(40 * x2))"
    larger = fit.update(change, subset=fit.model_frame().index)  # a variable that was subtracted may have cost rows
    close(fit.add1(change)["RSS"], [fit.deviance(), larger.deviance()], 1e-6)
