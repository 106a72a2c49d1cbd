"""Every way of solving, against exact arithmetic or against one dense QR."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from olsformula import ols
from tests.checks import close, exact_coefficients, same_fit


@pytest.mark.parametrize(("start", "degree", "noise"), [(0, 5, 0.01), (0, 5, 1e6), (1990, 3, 1), (5, 7, 1)])
def test_twelve_digits_on_hard_polynomials(start, degree, noise):
    x = start + np.arange(25.0)
    data = {"x": x, "y": sum(x**power for power in range(degree + 1)) + np.random.RandomState(0).normal(0, noise, 25)}
    fit = ols(f"y ~ poly(x, {degree}, raw = TRUE)", data)
    np.testing.assert_allclose(fit.coef(), exact_coefficients(fit.model_matrix(), data["y"]), 1e-12)


@pytest.fixture(scope="module")
def large():
    random, rows = np.random.default_rng(0), 12_000
    frame = pd.DataFrame(random.normal(size=(rows, 3)) + np.array([0, 50, 0]), columns=["x", "z", "y"])
    frame = frame.assign(
        **{name: random.integers(count, size=rows) for name, count in {"a": 12, "b": 9, "c": 320}.items()}
    )
    near = frame["x"] + 1e-4 * random.normal(size=rows)
    return frame.astype(dict.fromkeys("abc", "category")).assign(w=random.uniform(0.5, 2, rows), near=near)


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize(
    "right",
    [
        "x + z + I(x * z)",
        "x + z + near",
        "x + a + b",
        "(x + z) * a + b",
        "a * b + z",
        "0 + a + a:poly(x, 2) + C(b, sum)",
        "x + z + c + a",
        "x + near + a + b",
    ],
)
def test_large_data_agree_with_a_dense_qr(large, right, weights):
    fit = ols(f"y ~ {right}", large, weights=weights)
    roots = np.sqrt(large["w"].to_numpy()) if weights else np.ones(len(large))
    basis, triangle = np.linalg.qr(fit.model_matrix().to_numpy() * roots[:, None])
    y, inverse, leverage = large["y"].to_numpy() * roots, np.linalg.inv(triangle), (basis**2).sum(axis=1)
    residuals = y - basis @ (basis.T @ y)
    errors = np.sqrt((inverse**2).sum(axis=1) * (residuals @ residuals) / fit.df_residual())
    table = fit.summary().coefficients
    np.testing.assert_allclose(table["Estimate"] / errors, inverse @ (basis.T @ y) / errors, 0, 1e-8)
    close(table["Std. Error"], errors)
    close(fit.hatvalues(), leverage, 1e-8)
    close(np.diag(fit.vcov("HC3")), ((inverse @ basis.T * residuals / (1 - leverage)) ** 2).sum(axis=1), 1e-8)


@pytest.mark.parametrize(
    ("right", "aliased"),
    [
        ("x + z + I(x - 3 * z) + w", ["I(x - 3 * z)"]),
        ("x + I(0 * x + 0.1)", ["I(0 * x + 0.1)"]),
        ("c + as.numeric(c) + x", ["as.numeric(c)"]),
        ("a + I(a == '3') + b", ['I(a == "3")TRUE']),
        ("I(1.7e9 + 60 * x)", []),
        ("I(z + 1950) + I((z + 1950)^2) + I((z + 1950)^3)", []),
    ],
)
@pytest.mark.parametrize("rows", [1500, 12_000])
def test_which_columns_are_aliased(large, rows, right, aliased):
    coefficients = ols(f"y ~ {right}", large.head(rows)).coef()
    assert coefficients.index[coefficients.isna()].tolist() == aliased


@given(st.integers(0, 999), st.integers(-60, 60), st.integers(-60, 60))
def test_order_and_units_change_nothing(seed, x_power, y_power):
    frame = pd.DataFrame(np.random.default_rng(seed).normal(size=(12, 3)), columns=["y", "x", "z"])
    changed = (frame * [10.0**y_power, 10.0**x_power, 1]).sample(frac=1, random_state=seed)
    close(*(ols("y ~ x * z", data).summary().coefficients["t value"] for data in (changed, frame)))


@given(st.lists(st.integers(0, 3), min_size=8, max_size=8).filter(lambda counts: np.count_nonzero(counts) > 3))
def test_whole_weights_give_the_estimates_of_repeated_rows(counts):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(8, 2)), columns=["y", "x"])
    fit = ols("y ~ x", frame, weights=counts)
    close(fit.coef(), ols("y ~ x", frame.loc[frame.index.repeat(counts)]).coef())
    same_fit(fit, ols("y ~ x", frame.assign(w=counts).query("w > 0"), weights="w"))
