"""Wald tests between nested fits."""

import pytest

from olsformula import ModelError, anova, gls, ols
from olsformula.fit.methods.hypotheses import Hypotheses
from tests.oracle.cases import difference
from tests.oracle.model_tests.cases import WALD, answers_to, clustered_rows

ROWS = clustered_rows()


@pytest.mark.parametrize("case", WALD, ids=lambda case: case.name)
def test_robust_fits_compare_as_in_waldtest(case):
    for probe, answer in answers_to(case):
        assert difference(case, probe, answer) is None


@pytest.mark.parametrize("kind", ["HC1", "CR2"])
def test_clusters_give_the_denominator(kind):
    small, large = (ols(text, ROWS, weights="x").robust(kind, cluster="g") for text in ("y ~ x", "y ~ poly(x, 2)"))
    _, _, t, p = large.summary().coefficients.iloc[-1, [0, 1, -2, -1]]
    table = anova(small, large)
    assert table[["F", "Pr(>F)"]].iloc[1].tolist() == pytest.approx([t**2, p])
    assert table["Den.Df"].iloc[1] <= 11
    assert "Standard errors: " in str(table)


def test_files_compare_as_frames_do(tmp_path):
    pytest.importorskip("pyarrow")
    ROWS.to_parquet(tmp_path / "rows.parquet", row_group_size=20)
    in_memory, streamed = (
        anova(ols("y ~ I(x + z)", data).robust(cluster="g"), ols("y ~ x + z + b", data).robust(cluster="g"))
        for data in (ROWS, tmp_path / "rows.parquet")
    )
    assert streamed.iloc[1].tolist() == pytest.approx(in_memory.iloc[1].tolist())


def test_an_offset_is_a_hypothesis_on_a_slope():
    large = ols("y ~ x", ROWS).robust()
    table = anova(ols("y ~ offset(x)", ROWS).robust(), large)
    assert table["F"].iloc[1] == pytest.approx(large.linear_hypothesis("x = 1")["F"].iloc[1])


def test_fits_that_are_not_nested_get_no_test():
    table = anova(ols("y ~ x", ROWS).robust(), ols("y ~ z + a", ROWS).robust())
    assert table["F"].isna().all()
    assert "Models 1 and 2 are not nested" in str(table)


@pytest.mark.parametrize(
    "other", [{"type": "const"}, {"type": "HC1"}, {"type": "HC0", "cluster": "g"}, {"cluster": "t"}]
)
def test_kinds_of_covariance_must_agree(other):
    fits = [ols("y ~ x", ROWS).robust(**other), ols("y ~ x + z", ROWS).robust(cluster="g")]
    for ordered in (fits, fits[::-1]):
        with pytest.raises(ModelError, match="different kinds of standard errors"):
            anova(*ordered)


def test_a_kind_without_its_own_comparison_gets_wald_tests():
    small, large = (gls(text, ROWS, "corAR1()") for text in ("y ~ x", "y ~ poly(x, 2)"))
    table = Hypotheses._comparison_table(small, [small._model, large._model], None)
    assert table["Pr(>F)"].iloc[1] == pytest.approx(large.summary().coefficients.iloc[-1, -1])
