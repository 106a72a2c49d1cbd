"""`aic` and `bic` of several fits."""

import pytest

from olsformula import ModelError, ModelWarning, aic, bic, gls, ols
from tests.oracle.cases import difference
from tests.oracle.model_tests.cases import CRITERIA, answers_to, clustered_rows

ROWS = clustered_rows()


@pytest.mark.parametrize("case", CRITERIA, ids=lambda case: case.name)
def test_criteria_agree_with_r(case):
    for probe, answer in answers_to(case):
        assert difference(case, probe, answer) is None


def test_rows_are_named_after_variables_formulas_or_keys():
    line = ols("y ~ x", ROWS)
    table = aic(line, ols("y ~ a", ROWS))
    assert table.index.tolist() == ["line", "y ~ a"]
    assert aic([line, line]).index.tolist() == ["1: line", "2: line"]
    assert bic({"mine": line}).to_dict() == {"df": {"mine": 3}, "BIC": {"mine": line.bic()}}
    fits = ols("y ~ x", clustered_rows(kept=1), by=["a", "b"])
    assert aic(fits).loc[("q", "v"), "AIC"] == fits["q", "v"].aic()


def test_criteria_on_different_scales_are_warned_of():
    plain, restricted = ols("y ~ x", ROWS), gls("y ~ x", ROWS, "corAR1()")
    for fits, words in [
        ((plain, ols("y ~ x", ROWS[1:])), "same number of observations"),
        ((plain, ols("log(y) ~ x", ROWS)), "different responses"),
        ((plain, restricted), "those of other fits"),
        ((restricted, gls("y ~ z", ROWS, "corAR1()")), "fixed effects differ"),
    ]:
        with pytest.warns(ModelWarning, match=words):
            aic(*fits)


@pytest.mark.filterwarnings("error")
def test_reml_compares_structures_of_the_errors():
    assert bic(gls("y ~ x", ROWS), gls("y ~ x", ROWS, "corAR1()"))["df"].tolist() == [3, 4]


@pytest.mark.parametrize("given", [(), ("y ~ x",), ({},), ([1],), (ROWS,)])
def test_only_fits_are_taken(given):
    with pytest.raises(ModelError, match="aic takes fits"):
        aic(*given)
