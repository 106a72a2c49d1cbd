import pandas as pd
import pytest

from olsformula import OlsFormulaError, ols

FRAME = pd.DataFrame({"y": [1.0, 3, 20, 5], "s": ["a", "b", None, "b"]})


@pytest.mark.parametrize("factor", ["factor(s)", "ordered(s)"])
def test_a_factor_is_finite_where_it_is_present(factor):
    assert ols("y ~ 1", FRAME, subset=f"is.finite({factor})").coef().tolist() == pytest.approx([3])


def test_text_is_not_asked_whether_it_is_finite():
    with pytest.raises(OlsFormulaError, match="this is text"):
        ols("y ~ 1", FRAME, subset="is.finite(s)")
