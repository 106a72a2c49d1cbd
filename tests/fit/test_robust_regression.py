import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from olsformula import ModelError, ModelWarning, anova, compare, load, ols, rlm
from tests.checks import close
from tests.oracle.cases import difference, fitted
from tests.oracle.robust_regression.cases import ANSWERS, CASES, contaminated

RECORDED = json.loads(ANSWERS.read_text())
each_psi = pytest.mark.parametrize("psi", ["huber", "bisquare"])


@pytest.fixture
def df():
    return contaminated()


def table(fit):
    return fit.summary().coefficients.to_numpy()


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_agrees_with_r(case):
    fit = fitted(case)
    answers = zip(case.probes, RECORDED[case.name], strict=True)
    differences = {probe.py: difference(case, probe, answer, fit) for probe, answer in answers}
    assert not {question: found for question, found in differences.items() if found}


@each_psi
@pytest.mark.parametrize("kind", ["parquet", "dask"])
def test_streams_give_the_answers_of_memory(df, tmp_path, psi, kind):
    if kind == "dask":
        source = pytest.importorskip("dask.dataframe").from_pandas(df, npartitions=2)
    else:
        pytest.importorskip("pyarrow")
        df.to_parquet(source := tmp_path / "rows.parquet", row_group_size=40)
    found, expected = (rlm("y ~ x + g + offset(o)", data, psi, weights="w") for data in (source, df))
    assert_allclose(table(found), table(expected), rtol=1e-7)
    assert_allclose(found.robust().vcov(), expected.robust().vcov(), rtol=1e-7)
    assert_allclose(found.robust(cluster="firm").vcov(), expected.robust(cluster="firm").vcov(), rtol=1e-7)


@each_psi
def test_many_rows_and_levels_solve_the_estimating_equations(psi):
    df = contaminated(30_000).assign(shop=lambda rows: rows.index % 320)
    fit = rlm("y ~ x + factor(shop)", df, psi)
    scores = fit.weights("robustness") * fit.residuals()
    assert_allclose([scores @ df.x, *scores.groupby(df.shop).sum()], 0, atol=1e-5)
    assert fit.sigma() == pytest.approx(fit.residuals().abs().median() / 0.6745)
    assert_allclose(fit.predict(df.head()), fit.fitted().head())
    assert_allclose(fit.model_matrix(df.head()) @ fit.coef(), fit.fitted().head())


@each_psi
@pytest.mark.parametrize("unit", [1e-200, 1e-12, 1e12, 1e200])
def test_units_do_not_matter(df, psi, unit):
    found, expected = rlm("y ~ x", df.assign(y=df.y * unit), psi), rlm("y ~ x", df, psi)
    assert_allclose(table(found) / [unit, unit, 1], table(expected), rtol=1e-7)
    assert_allclose(table(found.robust())[:, 2], table(expected.robust())[:, 2], rtol=1e-7)
    assert_allclose(table(rlm("y ~ x", df.assign(x=df.x * unit), psi))[:, 2], table(expected)[:, 2], rtol=1e-7)


@each_psi
def test_a_high_level_moves_only_the_intercept(df, psi):
    assert_allclose(table(rlm("I(y + 1e10) ~ x", df, psi))[1], table(rlm("y ~ x", df, psi))[1], rtol=1e-4)


@each_psi
@pytest.mark.parametrize("wild", [1e15, 1e40])
def test_the_size_of_a_wild_response_does_not_matter(df, psi, wild):
    found, expected = (rlm("y ~ x", df.assign(y=df.y.mask(df.index == 5, y)), psi) for y in (wild, 1e3))
    assert_allclose(table(found), table(expected), rtol=1e-6)


@each_psi
def test_an_aliased_column_is_left_out(df, psi):
    found, expected = rlm("y ~ x + I(2 * x) + z", df, psi), rlm("y ~ x + z", df, psi)
    assert found.coef().isna().tolist() == [False, False, True, False]
    assert_allclose(table(found), table(expected), rtol=1e-7)
    assert_allclose(table(found.robust()), table(expected.robust()), rtol=1e-7)


@each_psi
def test_weights_are_inverse_variances_and_zero_removes_a_row(df, psi):
    df = df.assign(w=df.w.where(df.index >= 30, 0))
    found = rlm("y ~ x", df, psi, weights="w")
    expected = rlm("I(y * sqrt(w)) ~ 0 + sqrt(w) + I(x * sqrt(w))", df.iloc[30:], psi)
    assert_allclose(table(found), table(expected), rtol=1e-7)
    assert_allclose(table(found.robust()), table(expected.robust()), rtol=1e-7)
    assert_allclose(found.weights("working").iloc[30:], expected.weights("robustness") * df.w.iloc[30:], atol=1e-7)


@each_psi
@pytest.mark.parametrize(("intercept", "slope"), [(0.1, 0.3), (0, 0), (7, 0)])
@pytest.mark.parametrize("outliers", [0, 1, 15])
def test_a_scale_of_zero_gives_the_exact_line(df, psi, intercept, slope, outliers):
    is_off = df.index < outliers
    with pytest.warns(ModelWarning, match="scale is 0"):
        fit = rlm("y ~ x", df.assign(y=intercept + slope * df.x + is_off * df.y), psi)
    assert_allclose(fit.coef(), [intercept, slope], atol=1e-13)
    assert fit.sigma() == 0
    assert (fit.weights("robustness") == ~is_off).all()
    assert fit.tidy()["p.value"].isna().all()
    assert "scale is 0" in str(fit.summary())


def test_an_unfinished_search_says_so(df):
    with pytest.warns(ModelWarning, match="did not converge in 2 steps"):
        fit = rlm("y ~ x", df, maxit=2)
    assert not fit.glance()["converged"].item()
    assert "Ran 2 iterations without convergence" in str(fit)


def test_a_level_whose_rows_are_all_ignored_is_named(df):
    df.loc[[0, 1], ["g", "y"]] = [["rare", -100.0], ["rare", 100.0]]
    with pytest.warns(ModelWarning, match="determines 'grare' has weight 0"):
        rlm("y ~ x + g", df, "bisquare")
    with pytest.raises(ModelError, match="determines 'grare' is discounted"):
        rlm("y ~ x + g", df).robust()


def test_a_huge_constant_gives_least_squares(df):
    found, expected = rlm("y ~ x + g", df, k=1e6), ols("y ~ x + g", df)
    assert_allclose(table(found), table(expected)[:, :3])
    assert_allclose(found.predict(df, interval="confidence"), expected.predict(df, interval="confidence"))
    assert_allclose(found.boot(n=20, seed=1).draws, expected.boot(n=20, seed=1).draws)


def test_prediction_intervals_use_the_robust_scale(df):
    fit = rlm("y ~ x", df)
    mean, row = (fit.predict(df, interval=kind).eval("upr - fit") for kind in ("confidence", "prediction"))
    assert_allclose(np.sqrt(row**2 - mean**2), 1.98729 * fit.sigma(), rtol=1e-5)


def test_nested_fits_get_a_wald_test(df):
    large = rlm("y ~ x + z", df)
    assert anova(rlm("y ~ x", df), large)["F"].iloc[1] == pytest.approx(table(large)[2, 2] ** 2)


def test_update_keeps_the_settings_but_not_the_constant_of_another_psi(df):
    fit = rlm("y ~ x", df, k=1).robust("HC1")
    assert_allclose(table(fit.update(". ~ . + z")), table(rlm("y ~ x + z", df, k=1).robust("HC1")))
    assert_allclose(table(fit.update(psi="bisquare")), table(rlm("y ~ x", df, "bisquare").robust("HC1")))


def test_groups_responses_and_tables(df):
    fit = rlm("y ~ x", df, "bisquare")
    assert_allclose(table(rlm("y ~ x", df, "bisquare", by="g")["b"]), table(fit.update(subset="g == 'b'")))
    assert_allclose(table(rlm("cbind(y, z) ~ x", df, "bisquare")["y"]), table(fit))
    assert_allclose(fit.augment()[".robustness"], fit.weights("robustness"))
    assert "Bisquare" in str(compare(ols("y ~ x", df), fit))


def test_a_sandwich_is_saved(df, tmp_path):
    fit = rlm("y ~ x + g", df, "bisquare", k=4).robust()
    fit.save(tmp_path / "fit.json")
    loaded = load(tmp_path / "fit.json")
    assert str(loaded.summary()) == str(fit.summary())
    pd.testing.assert_frame_equal(loaded.update(data=df).tidy(), fit.tidy())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"psi": "hampel"}, "psi must be one of"), ({"k": 0}, "k must be above 0"), ({"maxit": 0}, "maxit must be")],
)
def test_bad_settings_are_refused(df, arguments, message):
    with pytest.raises(ModelError, match=message):
        rlm("y ~ x", df, **arguments)


def test_there_is_no_likelihood(df):
    with pytest.raises(ModelError, match="no likelihood"):
        rlm("y ~ x", df).aic()


def test_acceleration_keeps_the_fixed_point_of_the_plain_iteration():
    """The bisquare has several, above all in small samples."""
    for seed in range(25):
        df = contaminated(20, seed)
        columns, y, roots = np.column_stack([np.ones(20), df.x]), df.y.to_numpy(), np.ones(20)
        for _ in range(200):
            coefficients = np.linalg.lstsq(columns * roots[:, np.newaxis], y * roots, rcond=None)[0]
            sizes = np.abs(y - columns @ coefficients)
            roots = np.maximum(1 - (sizes / (4.685 * np.median(sizes) / 0.6745)) ** 2, 0)
        assert_allclose(rlm("y ~ x", df, "bisquare").coef(), coefficients, rtol=1e-6)


def test_slopes_and_the_plotted_line_are_the_robust_ones(df):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    fit = rlm("y ~ x", df)
    assert_allclose(fit.avg_slopes()[["estimate", "std.error"]], table(fit)[1:, :2], rtol=1e-5)
    figure, axes = pyplot.subplots()
    fit.plot_fit(ax=axes)
    x, y = axes.lines[0].get_data()
    pyplot.close(figure)
    assert_allclose(y, fit.predict({"x": x}))


@pytest.mark.parametrize("psi", ["huber", "bisquare"])
def test_anova_finds_nesting_by_span(df, psi):
    line, curve = rlm("y ~ x", df, psi), rlm("y ~ poly(x, 2)", df, psi)
    close(line.anova(curve)["F"].iloc[1], curve.summary().coefficients["t value"].iloc[2] ** 2, 1e-6)


@each_psi
@pytest.mark.parametrize(
    "asked", [{"type": "HC0"}, {"type": "HC3"}, {"type": "const"}, {"cluster": "firm"}, {"lag": 2}], ids=str
)
def test_vcov_with_arguments_is_that_of_the_robust_fit(df, psi, asked):
    fit = rlm("y ~ x", df, psi)
    expected = fit.robust(**asked).vcov()
    close(fit.vcov(**asked), expected)
    close(fit.robust("HC1").vcov(**asked), expected)
