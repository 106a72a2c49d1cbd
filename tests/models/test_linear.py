import numpy as np
import pandas as pd
import pytest

from olsformula import ModelWarning, ols
from tests.checks import close
from tests.solve.paths import POLICIES, ROWS, force, three_groups


@pytest.fixture(params=POLICIES)
def path(request, monkeypatch):
    force(monkeypatch, request.param)


@pytest.fixture
def frame():
    return three_groups()


@pytest.mark.parametrize("value", [0.0, 5.1, 1e-170])
@pytest.mark.parametrize("formula", ["y ~ x + g", "y ~ 1", "y ~ 0 + x + g"])
def test_a_constant_response_warns(path, frame, formula, value):
    fit = ols(formula, frame.assign(y=value), weights="x")
    with pytest.warns(ModelWarning, match="essentially perfect"):
        str(fit.summary())
    close(fit.fitted(), np.full(ROWS, value))


@pytest.mark.parametrize("rows", [20, 50_000])
def test_a_perfect_fit_warns(rows):
    x = np.random.default_rng(0).normal(size=rows)
    with pytest.warns(ModelWarning, match="essentially perfect"):
        ols("y ~ x", {"x": x, "y": 0.3 + 0.1 * x}).summary()


def test_a_saturated_fit_has_no_residual_but_in_rows_without_weight():
    x = np.arange(1.0, 9.0)
    frame = pd.DataFrame({"x": x, "y": np.sin(x), "w": [1, 1, 1, 1, 1, 1, 1, 0]})
    residuals = ols("y ~ poly(x, 6, raw = TRUE)", frame, weights="w").residuals()
    assert residuals.iloc[:7].tolist() == [0.0] * 7
    np.testing.assert_allclose(residuals.iloc[7], np.sin(8) - np.polyval(np.polyfit(x[:7], np.sin(x[:7]), 6), 8))
