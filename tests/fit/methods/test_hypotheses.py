import pytest
import scipy

from olsformula import ModelError, glm, gls, ols
from tests.checks import close


@pytest.mark.parametrize("kind", [1, 2, 3])
def test_anova_uses_or_refuses_its_test(df, kind):
    linear = ols("y ~ z + g", df)
    fits = [linear, glm("y ~ z + g", df), gls("y ~ z + g", df)] + ([linear.robust()] if kind > 1 else [])
    for fit in fits:
        by_f, by_chi_square = (fit.anova(type=kind, test=test).loc["g"] for test in ("F", "Chisq"))
        close(by_f.iloc[-1], scipy.stats.f.sf(by_f.iloc[-2], 2, 196))
        close(by_chi_square.iloc[-1], scipy.stats.chi2.sf(2 * by_f.iloc[-2], 2))
        with pytest.raises(ModelError, match="test must be"):
            fit.anova(type=kind, test="bogus")
    for fit in fits[:2]:
        assert not fit.anova(type=kind, test="none").columns.str.startswith("Pr").any()
