"""R's recorded answers on synthetic data. tests/oracle holds the cases and the script that asked."""

import pytest

from olsformula import examples, ols
from tests.oracle.agreement.kinds.linear import listed_difference
from tests.oracle.agreement.outcomes import outcome
from tests.oracle.cases import difference
from tests.oracle.record import read_answers, recorded_cases

ANSWERS = read_answers()
CHOSEN = [case for case in recorded_cases() if not case.name.startswith("seed")]
RANDOM = [case for case in recorded_cases() if case.name.startswith("seed")]


@pytest.mark.parametrize("case", CHOSEN, ids=lambda case: case.name)
def test_chosen_case(case):
    for probe, answer in zip(case.probes, ANSWERS[case.name], strict=True):
        assert answer.keys() & {"text", "values"}, f"R has no steady answer to {probe.r}"
        assert difference(case, probe, answer) is None, probe.py


@pytest.mark.parametrize("case", RANDOM, ids=lambda case: case.name)
def test_random_model(case):
    for probe, answer in zip(case.probes, ANSWERS[case.name], strict=True):
        kind, detail = outcome(case, probe, answer, listed_difference)
        assert detail is None, f"{kind}: {case.py}; {probe.py}"


def test_the_quadratic_example_prints_as_in_r():
    df = examples.quadratic()
    assert [line.rstrip() for line in str(ols("Y ~ X + I(X**2)", df).summary()).splitlines()] == [
        "",
        "Call:",
        "ols(formula = Y ~ X + I(X^2), data = df)",
        "",
        "Residuals:",
        "    Min      1Q  Median      3Q     Max",
        "-2.5348 -0.4087 -0.1239  0.7664  2.1883",
        "",
        "Coefficients:",
        "            Estimate Std. Error t value Pr(>|t|)",
        "(Intercept)  1.97058    0.34115   5.776 3.82e-06 ***",
        "X           -0.19420    0.12688  -1.531    0.138",
        "I(X^2)       0.53056    0.07935   6.686 3.54e-07 ***",
        "---",
        "Signif. codes:  0 '***' 0.001 '**' 0.01 '*' 0.05 '.' 0.1 ' ' 1",
        "",
        "Residual standard error: 1.245 on 27 degrees of freedom",
        "Multiple R-squared:  0.6354,\tAdjusted R-squared:  0.6084",
        "F-statistic: 23.53 on 2 and 27 DF,  p-value: 1.216e-06",
    ]
