import pytest

from olsformula import examples, ivreg


@pytest.mark.parametrize("scale", [1e200, 1e-170])
def test_absorbed_factors_beside_instruments_in_any_units(scale):
    df = examples.panel().iloc[7:]
    formula = "sales ~ 1 | firm + year | price ~ cost"
    plain = ivreg(formula, df)
    scaled = ivreg(formula, df.assign(sales=df.sales * scale))
    assert scaled.summary().r_squared == pytest.approx(plain.summary().r_squared)
    assert scaled.coef()["price"] / scale == pytest.approx(plain.coef()["price"])
