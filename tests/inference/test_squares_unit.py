"""Tests and criteria do not depend on the response's units, even where its squares are beyond a float."""

import math

import numpy as np
import pytest

from olsformula import anova, aov, ols
from tests.solve.paths import ROWS, three_groups

TABLES = {
    "type 1": lambda fit: fit.anova(),
    "type 2": lambda fit: fit.anova(type=2),
    "type 3": lambda fit: fit.anova(type=3),
    "two fits": lambda fit: anova(fit.update(". ~ . - x"), fit),
    "drop1": lambda fit: fit.drop1(test="F"),
    "drop1 by chi-square": lambda fit: fit.drop1(test="Chisq"),
    "add1": lambda fit: fit.add1("~ . + I(z^2)", test="F"),
    "hypothesis": lambda fit: fit.linear_hypothesis("z = 0"),
}
each_unit = pytest.mark.parametrize("unit", [1e160, 1e-170])
each_formula = pytest.mark.parametrize("formula", ["y ~ x + z + g", "y ~ x + z | g"])


def in_units(unit):
    return three_groups().assign(y=lambda frame: frame["y"] * unit)


@each_unit
@each_formula
@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_tests_and_criteria(table, formula, unit):
    scaled, plain = table(ols(formula, in_units(unit))), table(ols(formula, in_units(1)))
    tests = [name for name in plain.columns if name.startswith(("F", "Pr("))]
    np.testing.assert_allclose(scaled[tests], plain[tests], rtol=1e-8)
    if "AIC" in plain.columns:
        np.testing.assert_allclose(scaled["AIC"] - 2 * ROWS * math.log(unit), plain["AIC"], atol=1e-8)
    assert str(scaled).count("*") == str(plain).count("*")


@each_unit
@each_formula
def test_step_makes_the_same_choice(formula, unit, capsys):
    chosen, expected = (ols(formula, in_units(size)).step() for size in (unit, 1))
    assert chosen.formula() == expected.formula() != formula
    assert chosen.extract_aic()[1] - 2 * ROWS * math.log(unit) == pytest.approx(expected.extract_aic()[1])


@each_unit
@pytest.mark.parametrize("test_type", [1, 2, 3])
def test_effect_sizes(test_type, unit):
    scaled, plain = (aov("y ~ x + g", in_units(size)).eta_squared(type=test_type) for size in (unit, 1))
    np.testing.assert_allclose(scaled, plain, rtol=1e-8)
