import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from olsformula import ModelError, glm, gls, load, ols
from tests.oracle.cases import difference
from tests.oracle.groups.record import BALANCED, CASES, UNBALANCED, recorded

QUESTIONS = [
    pytest.param(case, position, id=f"{case.name}: {probe.py}")
    for case in CASES
    for position, probe in enumerate(case.probes)
]


@pytest.mark.parametrize(("case", "position"), QUESTIONS)
def test_as_r(case, position):
    assert difference(case, case.probes[position], recorded(case)[position]) is None


def test_terms_are_stacked_under_their_names():
    fit = ols("y ~ a * b + x", BALANCED)
    table = fit.tukey_hsd()
    assert table.index.unique("term").tolist() == ["a", "b", "a:b"]
    assert_allclose(table.loc["a:b"], fit.tukey_hsd("a:b"))
    assert fit.tukey_hsd(["b", "a"]).index[:2].tolist() == [("b", "v-u"), ("a", "q-p")]
    assert "$`a:b`" in str(table)


def test_tukey_follows_robust():
    fit = ols("y ~ b", BALANCED).robust("HC3")
    assert_allclose(fit.tukey_hsd()[["lwr", "upr"]].iloc[0], fit.confint().iloc[1])


def test_nested_factors_are_averaged_within_their_nests():
    frame = BALANCED.assign(plot=BALANCED["a"] + BALANCED["b"])
    assert_allclose(ols("y ~ a / plot", frame).tukey_hsd("a"), ols("y ~ a * b", frame).tukey_hsd("a"))


def test_gls_has_satterthwaites_degrees_of_freedom():
    fit = gls("y ~ b", BALANCED, weights="varIdent(form = ~ 1 | b)")
    welch = stats.ttest_ind(*(cell["y"] for _, cell in BALANCED.groupby("b")), equal_var=False)
    assert fit.tukey_hsd()["p adj"].item() == pytest.approx(welch.pvalue, rel=1e-4)


def test_the_plot_shows_each_difference():
    table = ols("y ~ a + b", BALANCED).tukey_hsd(level=0.9)
    bars = table.plot().axes[0].containers[0]
    assert_allclose(bars.lines[0].get_xdata(), table["diff"])
    assert_allclose([segment[:, 0] for segment in bars.lines[2][0].get_segments()], table[["lwr", "upr"]])


def test_levene_uses_the_fitted_rows_less_their_offset():
    frame = BALANCED.assign(y=BALANCED["y"].mask(BALANCED.index == 3))
    used = frame.dropna().query("x > -1")
    expected = stats.levene(*(cell["y"] - cell["x"] for _, cell in used.groupby(["a", "b"])))
    table = ols("y ~ a + b + offset(x)", frame, subset="x > -1").levene_test()
    assert_allclose(table.iloc[0, 1:], tuple(expected))


def test_streams():
    dd = pytest.importorskip("dask.dataframe")
    streamed, whole = ols("y ~ a * b", dd.from_pandas(UNBALANCED, npartitions=3)), ols("y ~ a * b", UNBALANCED)
    assert_allclose(streamed.levene_test("mean"), whole.levene_test("mean"))
    assert_allclose(streamed.eta_squared(), whole.eta_squared())
    assert_allclose(streamed.tukey_hsd(), whole.tukey_hsd(), atol=1e-12)
    with pytest.raises(ModelError, match="center='mean'"):
        streamed.levene_test()


def test_a_loaded_fit(tmp_path):
    fit = ols("y ~ a * b", UNBALANCED)
    fit.save(tmp_path / "fit.json")
    loaded = load(tmp_path / "fit.json")
    assert_allclose(loaded.eta_squared(type=2), fit.eta_squared(type=2))
    assert_allclose(loaded.tukey_hsd(), fit.tukey_hsd())
    with pytest.raises(ModelError, match="rows"):
        loaded.levene_test("mean")


def test_one_term_has_plain_eta_squared():
    fit = ols("y ~ a", UNBALANCED)
    assert fit.eta_squared().loc["a", "Eta2"] == pytest.approx(fit.summary().r_squared)


def test_the_limit_of_a_huge_effect():
    frame = BALANCED.assign(y=BALANCED["y"] + 1e4 * BALANCED["x"])
    share, _, lower, _ = ols("y ~ x", frame).eta_squared().iloc[0]
    assert (1 - lower) / (1 - share) == pytest.approx(58 / stats.chi2.ppf(0.05, 58), rel=1e-5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ols("y ~ a + x", BALANCED).levene_test(), "x is numeric"),
        (lambda: ols("y ~ 1", BALANCED).levene_test(), "no factor"),
        (lambda: ols("y ~ a", BALANCED, weights="x^2").levene_test(), "weights"),
        (lambda: ols("y ~ a", BALANCED.head(10)).levene_test(), "three rows"),
        (lambda: ols("y ~ 1", BALANCED).eta_squared(), "no term"),
        (lambda: ols("y ~ a", BALANCED).robust().eta_squared(), "before robust"),
        (lambda: glm("y ~ a", BALANCED, "gaussian").eta_squared(), "eta_squared"),
        (lambda: ols("y ~ x", BALANCED).tukey_hsd(), "no factor"),
        (lambda: ols("y ~ a + x", BALANCED).tukey_hsd("x"), "nothing to compare"),
        (lambda: ols("y ~ a", BALANCED).tukey_hsd("a:a"), "twice"),
        (
            lambda: ols("y ~ factor(g)", pd.DataFrame({"y": np.arange(900), "g": np.arange(900) // 2})).tukey_hsd(),
            "limit",
        ),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ModelError, match=message):
        call()
