"""Projections on absorbed factors, against dummies and against data whose answer is known."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import scipy

from olsformula import ModelWarning, ols
from olsformula.design.design import Batch
from olsformula.models.absorbed.projection import Absorber
from olsformula.solve import policy


@pytest.fixture
def panel():
    random = np.random.default_rng(0)
    columns = {name: random.normal(size=400) for name in ("x", "y", "u")}
    frame = pd.DataFrame({**columns, "a": random.integers(30, size=400), "b": random.integers(12, size=400)})
    frame["t"] = np.where(frame.a < 3, 2001.0, 2000.0 + random.integers(10, size=400))
    frame["w"] = random.uniform(0.2, 3, size=400)
    return frame


def dummies(frame, factor, slope=None):
    indicators = pd.get_dummies(frame[factor]).to_numpy(float)
    return indicators if slope is None else indicators * np.asarray(slope)[:, None]


CASES = {
    "a + b": lambda d: [dummies(d, "a"), dummies(d, "b")],
    "a[t] + b": lambda d: [dummies(d, "a"), dummies(d, "a", d.t - 2000), dummies(d, "b")],
    "a + b[t, u]": lambda d: [dummies(d, "a"), dummies(d, "b"), dummies(d, "b", d.t - 2000), dummies(d, "b", d.u)],
    "a[t] + t": lambda d: [dummies(d, "a"), dummies(d, "a", d.t - 2000), dummies(d, "t")],
    "a[[u]]": lambda d: [dummies(d, "a", d.u)],
    "a[[u]] + b": lambda d: [dummies(d, "a", d.u), dummies(d, "b")],
}


def absorber_of(formula, frame):
    model = ols(formula, frame)._model
    whole = Batch(model.design, model.data.sample, slice(0, len(frame)), ())
    return Absorber(model.data, model.design), whole


@pytest.mark.parametrize("factors", CASES)
@pytest.mark.parametrize("thresholds", [{}, {"dense_remainder": 0, "dense_table_cells_per_row": 0}])
def test_projection_is_that_on_dummies_under_changing_weights(panel, factors, thresholds, monkeypatch):
    monkeypatch.setattr(policy, "current", replace(policy.current, absorbed_batch_rows=90, **thresholds))
    absorber, whole = absorber_of(f"y ~ x | {factors}", panel)
    numbers, matrix = panel[["x", "y"]].to_numpy().T + 5, np.hstack(CASES[factors](panel))
    assert absorber.rank == np.linalg.matrix_rank(matrix)
    effects = None
    for power in (0, 1, 1.1, 2):
        weights = panel.w.to_numpy() ** power
        effects = absorber.project(lambda batch, w=weights: (numbers[:, batch.span], w[batch.span]), effects).effects
        basis = scipy.linalg.orth(matrix * np.sqrt(weights)[:, None], rcond=1e-10)
        expected = (numbers * np.sqrt(weights)) @ basis @ basis.T / np.sqrt(weights)
        assert effects.converged
        np.testing.assert_allclose(effects.fitted(whole), expected, atol=1e-8)
        np.testing.assert_allclose(
            effects.total_norms**2, np.cov(numbers, aweights=weights, ddof=0).diagonal() * weights.sum()
        )


def test_effects_are_linear_and_on_the_users_variables(panel):
    absorber, whole = absorber_of("y ~ x | a[t] + b", panel)
    numbers = panel[["x", "y"]].to_numpy().T + 5
    effects = absorber.project(lambda batch: (numbers[:, batch.span], None)).effects
    fitted = effects.fitted(whole)
    of_a, of_b = effects.by_factor
    by_hand = of_a[panel.a, 0] + of_a[panel.a, 1] * panel[["t"]].to_numpy() + of_b[panel.b, 0]
    np.testing.assert_allclose(by_hand.T, fitted)
    np.testing.assert_allclose((3 * effects - effects).fitted(whole), 2 * fitted)
    np.testing.assert_allclose(effects.combined(np.array([2.0, -1.0])).fitted(whole)[0], 2 * fitted[0] - fitted[1])


@pytest.mark.parametrize(("mean", "spread"), [(1e9, 1), (0, 1e5), (1e9, 1e5)])
@pytest.mark.parametrize("orders_of_magnitude", [0, 12])
def test_a_long_chain_keeps_nine_digits(mean, spread, orders_of_magnitude):
    """Each worker has two rows at each of two firms, so the slope is that of the differences within those pairs."""
    random = np.random.default_rng(3)
    workers = 5000
    a = np.repeat(np.arange(workers), 4)
    b = random.permutation(workers + 1)[a + np.tile([0, 0, 1, 1], workers)]
    noise = random.normal(size=(2, len(a)))
    x, y = mean + spread * random.normal(size=(2, workers + 1))[:, b] + [noise[0], noise[0] + noise[1]]
    weights = 10 ** random.uniform(0, orders_of_magnitude, size=len(a) // 2)
    frame = pd.DataFrame({"x": x, "y": y, "a": a, "b": b, "w": np.repeat(weights, 2)})
    dx, dy = x[::2] - x[1::2], y[::2] - y[1::2]
    expected = (weights * dx) @ dy / ((weights * dx) @ dx)
    assert ols("y ~ x | a + b", frame, weights="w").coef()["x"] == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize(("factors", "weights", "partitions"), [("a + b", None, 12), ("a[t] + b", "w", 2)])
def test_blocks_with_fewer_rows_than_levels_give_the_same_fit(panel, factors, weights, partitions):
    dask = pytest.importorskip("dask.dataframe")
    streamed = ols(f"y ~ x | {factors}", dask.from_pandas(panel, npartitions=partitions), weights=weights)
    terms = {"a + b": "factor(a) + factor(b)", "a[t] + b": "factor(a) * I(t - 2000) + factor(b)"}[factors]
    expected = ols(f"y ~ x + {terms}", panel, weights=weights)
    assert streamed.coef()["x"] == pytest.approx(expected.coef()["x"], rel=1e-9)
    assert streamed.vcov().loc["x", "x"] == pytest.approx(expected.vcov().loc["x", "x"], rel=1e-9)


@pytest.mark.parametrize("parts", [1, 3])
def test_components_cost_degrees_of_freedom_under_weights(panel, parts):
    panel["b"] = panel.b * parts + panel.a % parts
    fit = ols("y ~ x | a + b", panel, weights="w")
    expected = ols("y ~ x + factor(a) + factor(b)", panel, weights="w")
    assert fit.vcov().loc["x", "x"] == pytest.approx(expected.vcov().loc["x", "x"], rel=1e-9)


@pytest.mark.parametrize("factors", CASES)
@pytest.mark.parametrize("thresholds", [{}, {"dense_remainder": 0, "dense_table_cells_per_row": 0}])
def test_within_products_by_subtraction_are_those_of_the_residuals(panel, factors, thresholds, monkeypatch):
    monkeypatch.setattr(policy, "current", replace(policy.current, subtracted_within_share=0, **thresholds))
    absorber, _ = absorber_of(f"y ~ x | {factors}", panel)
    numbers, weights = np.array([panel.x + 3, panel.x + panel.y]), panel.w.to_numpy()
    projected = absorber.project(lambda batch: (numbers[:, batch.span], weights[batch.span]))
    roots = np.sqrt(weights)[:, None]
    design, columns = np.hstack(CASES[factors](panel)) * roots, numbers.T * roots
    residuals = columns - design @ np.linalg.lstsq(design, columns, rcond=None)[0]
    np.testing.assert_allclose(projected.within_products, residuals.T @ residuals, rtol=1e-11)


@pytest.mark.parametrize("effect_size", [1, 1e4])
def test_a_large_fit_keeps_its_digits_whatever_the_factor_explains(effect_size):
    random = np.random.default_rng(1)
    frame = pd.DataFrame(random.normal(size=(60_000, 2)), columns=["x", "y"]).assign(a=np.arange(60_000) % 500)
    frame[["x", "y"]] += effect_size * random.normal(size=(500, 2))[frame.a]
    frame["y"] += frame.x
    within = frame[["x", "y"]] - frame.groupby("a").transform("mean")
    slope = within.x @ within.y / (within.x @ within.x)
    fit = ols("y ~ x | a", frame)
    np.testing.assert_allclose(fit.coef(), slope, rtol=1e-11)
    np.testing.assert_allclose(fit.deviance(), ((within.y - slope * within.x) ** 2).sum(), rtol=1e-10)


@pytest.mark.parametrize("seed", range(12))
def test_slopes_that_are_nearly_dummies_leave_no_noise_to_be_fitted(seed):
    """The slopes' variable lies 10,000 spreads from 0, and there is room for only three of the six columns."""
    random = np.random.default_rng(seed)
    df = pd.DataFrame(random.normal(size=(14, 7)), columns=["y", *"abcdef"])
    df["unit"] = np.repeat(np.arange(7), 2)
    df["region"] = df["unit"] % 4
    df["t"] = 1e4 + random.normal(size=14)
    with warnings.catch_warnings(action="ignore", category=ModelWarning):
        fit = ols("y ~ a + b + c + d + e + f | unit + region[[t]]", df)
    dummies = pd.get_dummies(df["region"]).mul(df["t"] - 1e4, axis=0).join(pd.get_dummies(df["unit"], prefix="unit"))
    expected = np.linalg.solve(df[["a", "b", "c"]].join(dummies).to_numpy(float), df["y"])[:3]
    assert fit.df_residual() == 0
    np.testing.assert_allclose(fit.coef()[:3], expected, rtol=1e-7)
