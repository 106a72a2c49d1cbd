import pandas as pd
import pytest

from olsformula import DataError, ModelError, compare, glm, ols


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


def test_users_text_stays_text(df):
    table = compare(ols("y ~ x", df), rename={"x": r"\in{a}_$1% & <b>|*"})
    assert r"\textbackslash{}in\{a\}\_\$1\% \& \textless{}b\textgreater{}\textbar{}*" in table.to_latex()
    assert r"\\in{a}\_\$1% &amp; &lt;b&gt;\|\*" in table.to_markdown()


def test_a_line_break_stays_inside_its_cell(df):
    table = compare(ols("y ~ x", df), names=["one\r\ntwo\rthree"], rename={"x": "a\u2028b"})
    plain = compare(ols("y ~ x", df), names=["one  two three"], rename={"x": "a b"})
    assert table.to_markdown() == plain.to_markdown()
    assert table.to_latex() == plain.to_latex()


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
