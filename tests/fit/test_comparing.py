import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from olsformula import DataError, LinearSummary, ModelError, ModelWarning, compare, glm, gls, load, ols
from olsformula.report.fit_rows import FitRow


def test_cells_follow_robust(df):
    fit = ols("y ~ x", df)
    robust = fit.robust(cluster="firm")
    table = compare({"plain": fit, "robust": robust}, digits=5).to_frame()
    assert table.iloc[3].tolist() == [f"({each.summary().coefficients.iloc[1, 1]:.5f})" for each in (fit, robust)]
    assert table.loc["Std. errors"].tolist() == ["classical", "by firm"]


def test_chosen_and_renamed_rows_with_intervals(df):
    fits = ols("y ~ x", df), glm("count ~ x + I(z^2)", df, "poisson")
    table = compare(*fits, terms={"I(z**2)": "Square"}, uncertainty="interval", stars=False, statistics=["nobs"])
    low, high = fits[1].confint().iloc[2]
    assert table.to_frame().index.tolist() == ["Square", "", "N"]
    assert table.to_frame().iloc[1].tolist() == ["", f"[{low:.3f}, {high:.3f}]"]
    with pytest.raises(DataError, match="no fit has the coefficient 'w'"):
        compare(*fits, terms=["w"])


def test_a_small_estimate_never_reads_as_zero(df):
    fit = ols("y ~ I(x * 1e9)", df)
    assert float(compare(fit, stars=False).to_frame().iloc[2, 0]) == pytest.approx(fit.coef().iloc[1], rel=0.05, abs=0)


def test_an_interaction_has_one_row_in_either_order(df):
    first, second = ols("y ~ x * g", df), ols("y ~ g * x", df)
    cells = compare(first, second).to_frame()
    assert cells.equals(compare(first, first).to_frame())
    assert first.linear_hypothesis("gb:x = x:gc").equals(first.linear_hypothesis("x:gb = x:gc"))


def test_colliding_labels_lose_no_coefficient(df):
    frame = df.assign(v=pd.Categorical(df["firm"] % 2 + 1), v2=df["z"])
    fit = ols("y ~ v + v2", frame)
    shown = compare(fit, stars=False).to_frame().loc[["v2", "v2 (2)"], "(1)"]
    assert shown.tolist() == [f"{value:.3f}" for value in fit.coef().iloc[1:]]
    assert fit.confint("v2").equals(fit.confint().iloc[1:])
    alone = ols("y ~ v + v2", frame[frame["g"] == "b"])
    assert ols("y ~ v + v2", frame, by="g").coef().loc["b"].tolist() == pytest.approx(alone.coef().tolist())
    with pytest.raises(ModelError, match="two coefficients have the label 'v2'"):
        fit.linear_hypothesis("v2 = 0")


def labels(*fits, **options):
    return compare(*fits, uncertainty=None, statistics=[], **options).to_frame().index.tolist()


def test_odds_ratios_are_those_of_the_two_by_two_table(df):
    frame = df.assign(high=df["z"] > 0)
    counts = pd.crosstab(frame["high"], frame["event"]).to_numpy()
    ratio = counts[0, 0] * counts[1, 1] / (counts[0, 1] * counts[1, 0])
    error = np.sqrt((1 / counts).sum())
    fit = glm("event ~ high", frame, "binomial")
    low, high = np.exp(fit.confint().iloc[1])
    table = compare(fit, exponentiate=True, keep="high", uncertainty=["se", "t", "interval"], stars=False, digits=2)
    assert table.to_frame()["(1)"].tolist()[:4] == [
        f"{ratio:.2f}",
        f"({ratio * error:.2f})",
        f"({np.log(ratio) / error:.2f})",
        f"[{low:.2f}, {high:.2f}]",
    ]
    assert "z values in parentheses" in str(table)


@pytest.mark.parametrize("choice", [[False, True], {"logit": True}])
def test_each_fit_chooses_its_scale(df, choice):
    fits = {"linear": ols("y ~ z", df), "logit": glm("event ~ z", df, "binomial")}
    cells = compare(fits, exponentiate=choice, stars=False).to_frame()
    assert cells.loc["z"].tolist() == [f"{fits['linear'].coef()['z']:.3f}", f"{np.exp(fits['logit'].coef()['z']):.3f}"]
    assert cells.loc["Estimates"].tolist() == ["coefficients", "odds ratios"]


def test_t_and_p_values(df):
    line = stats.linregress(df["w"], df["y"])
    cells = compare(ols("y ~ w", df), uncertainty=["t", "p"]).to_frame()["(1)"].tolist()
    assert cells[2] == "(<0.001)"
    assert cells[4:6] == [f"({line.slope / line.stderr:.3f})", f"({line.pvalue:.3f})"]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"keep": "g"}, ["gb", "gc"]),
        ({"keep": ["gc", "x"]}, ["x", "gc"]),
        ({"keep": "g:x"}, ["x:gb", "x:gc"]),
        ({"keep": "I(z**2)"}, ["I(z^2)"]),
        ({"keep": "b$"}, ["gb", "x:gb"]),
        ({"keep": re.compile("x"), "drop": "gc:x"}, ["x", "x:gb"]),
        ({"drop": ["(Intercept)", ":", "g"]}, ["x", "log(w)", "I(z^2)"]),
        ({"keep": r"^log\(", "rename": {"log(w)": "Size"}}, ["Size"]),
    ],
)
def test_keeping_and_dropping(df, options, expected):
    assert labels(ols("y ~ x * g + log(w) + I(z^2)", df), ols("y ~ g * x", df), **options) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"drop": "log(w"}, "Did you mean 'log.w.'"),
        ({"keep": 1}, "regular expressions"),
        ({"exponentiate": [True, False]}, "each of the 1 fits"),
        ({"exponentiate": "yes"}, "True or False"),
        ({"add_rows": {"Controls": {"other": 1}}}, "names 'other'"),
        ({"add_rows": {"Controls": "no"}}, "each of the 1 fits"),
        ({"responses": "y"}, "True or False"),
    ],
)
def test_slips_are_named(df, options, message):
    with pytest.raises((DataError, ModelError), match=message):
        compare(ols("y ~ log(w)", df), **options)


def test_added_rows(df):
    fit = ols("y ~ x", df)
    rows = {"Controls": [False, np.True_], "Mean": [1.23456, None], "Firms": {"(2)": 20}, "Sample": ["all", pd.NA]}
    cells = compare(fit, fit, add_rows=rows).to_frame()
    assert cells.loc[list(rows)].to_numpy().tolist() == [["No", "Yes"], ["1.235", ""], ["", "20"], ["all", ""]]


@pytest.mark.parametrize(
    ("family", "response", "offset"), [("binomial", "event", ""), ("poisson", "count", " + offset(log(w))")]
)
def test_pseudo_r_squared_is_mcfaddens(df, tmp_path, family, response, offset):
    fit, null = (glm(f"{response} ~ {terms}{offset}", df, family) for terms in ("x + z", "1"))
    fit.save(tmp_path / "fit.json")
    statistics = ["pseudo.r.squared", "deviance.r.squared"]
    cells = compare(fit, load(tmp_path / "fit.json"), statistics=statistics, digits=6).to_frame()
    assert set(cells.loc["Pseudo R2"]) == {f"{1 - fit.loglik() / null.loglik():.6f}"}
    assert set(cells.loc["Deviance R2"]) == {f"{1 - fit.deviance() / null.deviance():.6f}"}


def test_a_family_with_a_dispersion_has_no_mcfadden(df):
    assert "Pseudo R2" not in compare(glm("y ~ x", df, "Gamma")).to_frame().index


def test_an_aliased_coefficient_is_not_an_absent_one(df):
    fits = ols("y ~ x + I(2 * x) + z", df), ols("y ~ x + z", df)
    table = compare(*fits, uncertainty="interval", drop="x")
    assert table.to_frame().loc["I(2 * x)"].tolist() == ["(aliased)", ""]
    assert table.to_frame().iloc[5].tolist() == ["[{:.3f}, {:.3f}]".format(*fits[1].confint().loc["z"])] * 2
    assert "Aliased: not estimable" in str(table)
    assert "Aliased" not in str(compare(*fits, keep="z"))


def test_a_kind_of_fit_adds_its_own_rows(df, monkeypatch):
    own = [FitRow("firm", True, otherwise=False), FitRow("Within R2", 0.25, name="within.r.squared")]
    monkeypatch.setattr(LinearSummary, "_comparison_rows", lambda self: own)
    fits = glm("y ~ x", df), ols("y ~ x", df)
    cells = compare(*fits).to_frame()
    assert cells.index.tolist()[4:] == ["firm", "N", "R2", "Adj. R2", "Within R2", "AIC"]
    assert cells.loc[["firm", "Within R2"]].to_numpy().tolist() == [["No", "Yes"], ["", "0.250"]]
    assert labels(*fits) == ["(Intercept)", "x", "firm"]


def test_ratios_are_plotted_on_a_log_scale(df):
    fit = glm("event ~ z", df, "binomial")
    ax = compare(fit, exponentiate=True, rename={"(Intercept)": "Constant"}).plot().axes[0]
    assert ax.get_xscale() == "log"
    assert [label.get_text() for label in ax.get_yticklabels()] == ["z"]
    assert ax.containers[0].lines[0].get_xdata().tolist() == pytest.approx([np.exp(fit.coef()["z"])])


def test_equal_labels_of_different_terms_keep_their_own_rows(df):
    data = df.assign(v=np.resize(["1", "2"], len(df)), v2=df["x"])
    fits = [ols(formula, data) for formula in ("y ~ z + v + v2", "y ~ v2 + v + z", "y ~ v2")]
    table = compare(fits, stars=False, uncertainty=None).to_frame()
    level, column = (f"{value:.3f}" for value in fits[0].coef().iloc[2:])
    assert table.loc["v2"].tolist() == [level, level, ""]
    assert table.loc["v2 (2)"].tolist() == [column, column, f"{fits[2].coef()['v2']:.3f}"]


def test_a_ratio_per_small_unit_never_reads_as_one(df):
    fit = glm("count ~ I(1e5 * x)", df, "poisson")
    cells = compare(fit, exponentiate=True, uncertainty="interval", stars=False).to_frame().iloc[2:4, 0]
    shown = np.log([float(number) for number in re.findall(r"[\d.]+", " ".join(cells))])
    estimate, error = fit.summary().coefficients.iloc[1, :2]
    expected = [estimate, *fit.confint().iloc[1]]
    np.testing.assert_allclose(shown, expected, rtol=0, atol=0.051 * max(abs(estimate), error))


@pytest.mark.filterwarnings("ignore::olsformula.ModelWarning")
def test_what_cannot_be_computed_is_spelled_as_in_r():
    saturated = ols("y ~ x", {"x": [1, 2], "y": [1, 3]})
    cells = compare(saturated, uncertainty=["se", "t", "p", "interval"]).to_frame().iloc[:, 0]
    assert cells.iloc[1:5].tolist() == ["(NA)", "(NA)", "(NA)", "[NA, NA]"]


def test_every_column_of_glance_can_be_shown(df):
    for fit in ols("y ~ x + z", df), glm("count ~ x", df, "poisson"):
        glance = fit.glance().iloc[0]
        table = compare(fit, statistics={name: name for name in glance.index}, digits=8).to_frame()
        np.testing.assert_allclose(table.loc[glance.index, "(1)"].astype(float), glance, rtol=1e-6, atol=1e-8)


def test_a_separated_fit_is_named_under_the_table(df):
    with pytest.warns(ModelWarning):
        separated = glm("high ~ x", df.assign(high=df["x"] > df["x"].median()), "binomial")
    table = compare({"sound": ols("y ~ x", df), "split": separated})
    for text in str(table), table.to_html(), table.to_latex(), table.to_markdown():
        assert "split: Separation" in text
        assert "sound:" not in text


def test_a_restricted_likelihood_is_marked_beside_its_aic(df):
    table = compare(ols("y ~ x", df), gls("y ~ x", df), gls("y ~ x", df, method="ML")).to_frame()
    assert table.loc["Likelihood"].tolist() == ["", "REML", "ML"]


def test_a_pooled_fit_stands_beside_those_of_the_groups(df):
    data = df.assign(half=np.resize(["a", "b"], len(df)))
    pooled, groups = ols("y ~ x", data), ols("y ~ x", data, by="half")
    row = compare(pooled, groups, stars=False).to_frame().loc["x"]
    assert row.to_dict() == {name: f"{fit.coef()['x']:.3f}" for name, fit in {"(1)": pooled, **groups}.items()}
    with pytest.raises(ModelError, match="different heading for each of the 4 fits"):
        compare(groups, groups)


def test_a_note_says_what_the_groups_are(df):
    data = df.assign(half=np.resize([4, 6], len(df)))
    assert str(compare(ols("y ~ x", data, by="half"))).splitlines()[-1] == "Groups by half."
    assert "Groups" not in str(compare(ols("cbind(y, z) ~ x", data)))
