import pytest

from olsformula import DataError, compare, glm, ols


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
