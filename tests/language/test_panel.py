import pickle

import numpy as np
import pandas as pd
import pytest

from olsformula import DataError, FormulaError, ModelError, glm, load, ols
from tests.oracle.panels.record import INDICATOR_FORMULAS, LAG_FORMULAS, NEWEY_WEST, answers, gappy

PANEL = ("id", "t")


@pytest.fixture
def df():
    return gappy()


def earlier(df, column, periods=1):
    values = df.set_index(["id", "t"])[column]
    return values.reindex(pd.MultiIndex.from_arrays([df.id, df.t - 5 * periods])).to_numpy()


def assert_same(fit, other):
    np.testing.assert_allclose(fit.coef(), other.coef(), rtol=1e-9)


def assert_as_fixest(values, key):
    pd.testing.assert_series_equal(
        values, pd.Series(answers()[key]), check_names=False, check_index_type=False, rtol=1e-8
    )


@pytest.mark.parametrize("formula", [*LAG_FORMULAS, *INDICATOR_FORMULAS])
def test_labels_and_coefficients_are_fixests(df, formula):
    assert_as_fixest(ols(formula, df, panel=PANEL).coef(), formula)


@pytest.mark.parametrize("formula", ["y ~ l(x, 0:1) + l(g) + i(g, i.treat, ref = 'a')", "d(y) ~ l(x) + i(t, z) | id"])
def test_copies_predict_a_new_panel(df, formula, tmp_path):
    fit = ols(formula, df, panel=PANEL)
    fit.save(tmp_path / "fit.json")
    new = df[df.id < 20].iloc[::-1]
    for copy in (fit, pickle.loads(pickle.dumps(fit)), load(tmp_path / "fit.json")):
        predicted = copy.predict(new)
        np.testing.assert_array_equal(predicted.isna(), np.isnan(earlier(new, "x")))
        np.testing.assert_allclose(predicted.dropna(), fit.fitted()[predicted.dropna().index])
        assert 'panel = c("id", "t")' in " ".join(str(copy).split())
        assert_same(copy.update(data=df), fit)


def test_crossed_indicators_take_a_frame_without_rows(df):
    fit = ols("y ~ i(g, i.treat)", df)
    assert fit.model_matrix(df.iloc[:0]).shape == (0, len(fit.coef()))
    assert fit.predict(df.iloc[:0]).empty


def test_new_rows_keep_the_fitted_step(df):
    assert ols("y ~ l(x)", df, panel=PANEL).predict(df[df.t % 10 == 0]).isna().all()


def test_lags_come_before_the_subset_and_missing_rows(df):
    df.loc[df.index[:30], "y"] = np.nan
    df["before"] = earlier(df, "x")
    assert_same(ols("y ~ l(x)", df, panel=PANEL, subset="t > 2000"), ols("y ~ before", df, subset="t > 2000"))


def test_lag_and_diff_go_by_the_panel_in_a_glm(df):
    df = df.assign(a=earlier(df, "x", 2), b=df.z - 2 * earlier(df, "z") + earlier(df, "z", 2))
    fit = glm("y > 0 ~ lag(x, 2) + diff(z, differences = 2)", df, "binomial", panel=PANEL)
    assert_same(fit, glm("y > 0 ~ a + b", df, "binomial"))


TIMES = {
    "days": pd.date_range("2020-02-26", periods=8),
    "days across summer time": pd.date_range("2020-03-26", periods=8, tz="Europe/Paris"),
    "hours": pd.date_range("2020-03-29", periods=8, freq="h", tz="Europe/Paris"),
    "weeks": pd.date_range("2020-01-01", periods=8, freq="W"),
    "month ends": pd.date_range("2020-01-01", periods=8, freq="ME"),
    "quarters": pd.period_range("2020Q1", periods=8, freq="Q"),
    "years": pd.date_range("2010-01-01", periods=8, freq="YS"),
    "levels": pd.Categorical(list("hgfedcba"), list("hgfedcba"), ordered=True),
    "numerals": pd.Index([str(each) for each in range(7, 15)]),
}


@pytest.mark.parametrize("kind", TIMES)
def test_kinds_of_time_with_a_period_that_no_unit_has(df, kind):
    df = df[df.t != 2005]
    other = df.assign(t=TIMES[kind][(df.t.to_numpy() - 1990) // 5], id=df.id.astype(str))
    fit = ols("y ~ l(x)", other, panel=PANEL)
    assert_same(fit, ols("y ~ before", df.assign(before=earlier(df, "x"))))
    np.testing.assert_allclose(fit.predict(other).dropna(), fit.fitted())


@pytest.mark.parametrize(
    ("times", "complaint"),
    [
        (pd.bdate_range("2020-01-01", periods=8), "skip weekends"),
        (pd.date_range("2020-01-01", periods=8, freq="BME"), "no regular step"),
        (np.arange(8) / 4, "whole numbers"),
        (np.array(list("abcdefgh")), "order is unclear"),
    ],
)
def test_ambiguous_time_is_refused(df, times, complaint):
    with pytest.raises(FormulaError, match=complaint):
        ols("y ~ l(x)", df.assign(t=times[(df.t.to_numpy() - 1990) // 5]), panel=PANEL)


def test_a_sparse_panel_with_missing_units_and_times(df):
    expected = ols("y ~ before", df.iloc[9:].assign(before=earlier(df.iloc[9:], "x")))
    df = df.assign(t=df.t + 100.0 * df.id, id=df.id.astype(float))
    df.loc[df.index[:4], "id"] = np.nan
    df.loc[df.index[4:9], "t"] = np.nan
    assert_same(ols("y ~ l(x)", df, panel=PANEL), expected)


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ l(x) | id"])
def test_a_repeat_is_shown(df, formula):
    with pytest.raises(DataError, match=f"id = {df.id.iloc[3]} and t = {df.t.iloc[3]} is repeated"):
        ols(formula, pd.concat([df, df.iloc[[3]]]), panel=PANEL)


@pytest.mark.parametrize("formula", ["y ~ lag(x) | id", "y ~ cumsum(x) | id", "diff(y) ~ diff(x) | id", "y ~ f(x)"])
def test_lags_without_a_panel_name_it(df, formula):
    with pytest.raises(FormulaError, match="panel="):
        ols(formula, df)


def test_what_would_cross_units_is_refused(df):
    with pytest.raises(FormulaError, match="cross the units"):
        ols("y ~ cumsum(x)", df, panel=PANEL)
    with pytest.raises(FormulaError, match="other periods"):
        ols("y ~ l(x)", df, panel=PANEL).cv(3)
    with pytest.raises(ModelError, match="panel="):
        ols("y ~ x | id", df).robust("NW")
    with pytest.raises(DataError, match="'year'"):
        ols("y ~ x", df, panel=("id", "year"))


@pytest.mark.parametrize("name", "lfdi")
def test_the_users_own_names_win(df, name):
    expected = ols("y ~ I(3 * x)", df)
    own = {name: lambda x, k: x * k.sum()}
    for env in (own, {"__name__": "script", **own}):
        fit = ols(f"y ~ {name}(x, 1:2)", df, env=env, panel=PANEL)
        assert_same(fit, expected)
        assert fit.coef().index[1] == f"{name}(x, 1:2)"
    assert fit.avg_slopes("x").iloc[0]["estimate"] == pytest.approx(3 * expected.coef().iloc[1])
    assert_same(ols(f"y ~ {name}", df.assign(**{name: 3 * df.x})), expected)


def test_update_by_and_boot_keep_the_panel(df):
    fit = ols("y ~ l(x, 0:k)", df, panel=PANEL, env={"k": 2})
    assert fit.update(". ~ . - l(x, 1:2) + f(z, 1:2)").formula() == "y ~ l(x, 0) + f(z, 1) + f(z, 2)"
    df["before"] = earlier(df, "x")
    assert_same(ols("y ~ l(x)", df, panel=PANEL, by="treat")[1], ols("y ~ before", df, subset="treat == 1"))
    draws = [ols(each, df, panel=PANEL).boot(20, cluster="id", seed=1).draws for each in ("y ~ l(x)", "y ~ before")]
    np.testing.assert_allclose(*draws)


def test_blocks_refuse_lags_and_take_indicators(df, tmp_path):
    pytest.importorskip("pyarrow")
    path = str(tmp_path / "panel.parquet")
    df.sort_values("t", ascending=False).to_parquet(path, row_group_size=50)
    with pytest.raises(FormulaError, match="blocks"):
        ols("y ~ lag(x)", path, panel=PANEL)
    with pytest.raises(FormulaError, match="blocks"):
        ols("y ~ l(x)", df, panel=PANEL).predict(path)
    assert_as_fixest(ols("y ~ i(g, i.treat)", path).coef(), "y ~ i(g, i.treat)")
    assert_as_fixest(ols("y ~ i(t)", path, subset="t > 1995").coef(), "subset")


def test_indicators_take_their_levels_from_the_subset(df):
    fit = ols("y ~ i(t)", df, subset="t > 1995")
    assert_as_fixest(fit.coef(), "subset")
    with pytest.raises(FormulaError, match="no fitted row"):
        fit.predict(df)
    with pytest.raises(FormulaError, match="reference '7' is not"):
        ols("y ~ i(t, ref = 7)", df)


@pytest.mark.parametrize(("formula", "lag"), NEWEY_WEST.items())
def test_newey_west_is_fixests(df, formula, lag):
    table = ols(formula, df, panel=PANEL).robust("NW", lag=lag).summary().coefficients
    np.testing.assert_allclose(table.to_numpy().ravel("F"), answers()[f"NW: {formula}"], rtol=1e-7)


def test_variables_of_the_caller_make_a_panel(df):
    expected = ols("d(y) ~ l(x, 1:2)", df, panel=PANEL)
    y, x, unit, time, d = df.y, df.x, df.id, df.t, df  # noqa: F841  (the formula names them)
    assert_same(ols("d(y) ~ l(x, 1:2)", panel=("unit", "time")), expected)


def test_averages_over_a_new_panel_take_its_lags(df):
    fit = ols("y ~ l(x)", df, panel=PANEL)
    new = df[df.id < 10]
    assert fit.avg_predictions(newdata=new)["estimate"].item() == pytest.approx(fit.predict(new).mean())


def test_a_scope_may_have_several_lags(df):
    table = ols("y ~ z", df, panel=PANEL).add1("~ . + l(x, 1:2, 0)")
    assert table.index.tolist() == ["<none>", "l(x, 1, 0)", "l(x, 2, 0)"]
