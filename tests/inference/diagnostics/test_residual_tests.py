import pytest

from olsformula import ols
from tests.checks import close


@pytest.mark.parametrize("method", ["bptest", "ncv_test", "dwtest", "bgtest", "resettest", "shapiro_test"])
@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e160, 1e160), (1e-170, 1e-170), (1e160, 1), (1, 1e-170)])
@pytest.mark.parametrize("weights", [None, "w"])
def test_no_test_depends_on_the_units(df, method, x_unit, y_unit, weights):
    rescaled = df.assign(x=df["x"] * x_unit, y=df["y"] * y_unit)
    expected, test = (getattr(ols("y ~ x + g", data, weights=weights), method)() for data in (df, rescaled))
    close([test.statistic, test.p_value], [expected.statistic, expected.p_value], 1e-7)
