import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from olsformula import examples, ols
from tests.checks import close

PLANTS, FORMULA = examples.plants(), "weight ~ light * soil + I(2 * light) + offset(water/50)"


@settings(max_examples=15)
@given(st.integers(0, 119))
def test_measures_equal_those_of_refitting_without_the_row(row):
    fit, without = (ols(FORMULA, data, weights="water") for data in (PLANTS, PLANTS.drop(index=row)))
    close(fit.dfbeta().loc[row], (fit.coef() - without.coef()).dropna(), 1e-7)
    moves = (fit.fitted() - without.predict(PLANTS)) ** 2 @ PLANTS["water"]
    close(fit.cooks_distance()[row], moves / (6 * fit.sigma() ** 2), 1e-7)
    close(
        fit.covratio()[row],
        np.linalg.det(without.vcov().dropna(how="all").dropna(axis=1))
        / np.linalg.det(fit.vcov().dropna(how="all").dropna(axis=1)),
        1e-7,
    )
