import numpy as np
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
