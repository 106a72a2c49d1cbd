import tracemalloc

import numpy as np
import pandas as pd
import pytest

from olsformula import FormulaError, ModelWarning, limits, ols
from tests.checks import close


def test_a_typo_never_picks_up_a_variable_of_the_caller(df):
    zz = df["z"]
    with pytest.raises(FormulaError, match="no column 'zz'"):
        ols("y ~ zz", df)
    assert ols("y ~ zz", df, env={"zz": zz}).coef().iloc[1] == ols("y ~ z", df).coef().iloc[1]


@pytest.mark.parametrize("call", ["eval('1')", "__import__('os')", "open('f')", "np.load('f')", "x.sum()"])
def test_only_the_table_and_env_can_be_called(df, call):
    with pytest.raises(FormulaError, match="there is no function"):
        ols(f"y ~ {call}", df)


def test_a_column_does_not_hide_a_function(df):
    named = df.rename(columns={"x": "log", "z": "I", "g": "C"})
    close(ols("y ~ log(log) + I(I^2) + C(C)", named).coef(), ols("y ~ np.log(x) + I(z**2) + g", df).coef())


def test_a_user_function_cannot_change_the_data(df):
    def doubled(values):
        values *= 2
        return values

    before = df.copy()
    fit = ols("y ~ doubled(x)", df, env={"doubled": doubled})
    assert df.equals(before)
    close(fit.predict(df.head(1)), fit.fitted().head(1))


def test_a_user_function_of_the_whole_sample_is_not_recomputed_on_new_rows(df):
    fit = ols("y ~ centred(x)", df, env={"centred": lambda x: x - x.mean()})
    with pytest.raises(FormulaError, match="depends on the other rows"):
        fit.predict(df.head(3))
    fit = ols("y ~ I(x - middle(x))", df, env={"middle": np.median})
    close(fit.predict(df.head(3)), fit.fitted().head(3))


def test_rows_lost_to_an_undefined_value_are_reported(df):
    with pytest.warns(ModelWarning, match=r"sqrt\(z\) is undefined"):
        assert ols("y ~ sqrt(z)", df).nobs() == (df["z"] >= 0).sum()


def test_vectors_are_not_recycled(df):
    with pytest.raises(FormulaError, match="%in%"):
        ols("y ~ x", df, subset="g == c('a', 'b')")


def test_poly_works_on_the_values_present(df):
    df.loc[:4, "x"] = np.nan
    close(ols("y ~ poly(x, 2)", df).coef(), ols("y ~ poly(x, 2)", df.dropna()).coef())


@pytest.mark.parametrize(
    "right",
    [
        "bs(x, df = 900) + ns(z, df = 900)",
        "cbind(bs(x, df = 900), bs(x, df = 900))",
        "poly(x, 90) + cr(z, df = 500):splines::bs(log(x), df = 500)",
    ],
)
def test_large_bases_together_are_refused_before_the_first_is_computed(right):
    x = np.linspace(1, 2, 200_000)
    tracemalloc.start()
    try:
        with pytest.raises(FormulaError, match="the formula's bases have"):
            ols(f"y ~ {right}", {"x": x, "y": x, "z": x})
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


def test_bases_have_a_running_total_in_which_cbind_counts_once(df, monkeypatch):
    monkeypatch.setattr(limits, "BASIS_CELLS", 10 * len(df))
    assert len(ols("y ~ cbind(bs(x, df = 5), ns(z, df = 5))", df).coef()) == 11
    with pytest.raises(FormulaError, match=r"in cbind\(w, firm\).*2,400 cells"):
        ols("y ~ bs(x, df = 5) + ns(z, df = 5) + cbind(w, firm)", df)


def test_a_long_id_in_a_formula_keeps_its_digits(df):
    df["id"] = 10**17 + df["firm"] % 3
    assert ols("y ~ x", df, subset="id == 100000000000000001").nobs() == (df["firm"] % 3 == 1).sum()
    assert ols("y ~ x", df, subset="id == 1e17").nobs() == (df["firm"] % 3 == 0).sum()
    assert ols("y ~ I(id > 100000000000000001)", df).coef().index[1] == "I(id > 100000000000000001)TRUE"


def test_new_times_are_read_in_the_zone_of_the_fit(df):
    df["t"] = pd.date_range("2025-03-01", periods=len(df), freq="5h", tz="America/Denver")
    fit = ols("y ~ as.numeric(format(t, '%H'))", df)
    for times in (df["t"].dt.tz_convert("Asia/Tokyo"), df["t"].dt.strftime("%Y-%m-%d %H:%M")):
        close(fit.predict({"t": times}), fit.fitted())
    with pytest.raises(FormulaError, match="'t' held dates"):
        fit.predict({"t": ["noon"]})


def test_a_summary_can_be_named_as_an_argument(df):
    df["middle"] = df.groupby("g")["x"].transform("median")
    close(ols("y ~ ave(x, g, FUN = median)", df).coef(), ols("y ~ middle", df).coef())
    last = df.groupby("g")["x"].max().idxmax()
    assert ols("y ~ reorder(g, x, max)", df).coef().index[-1].endswith(last)
