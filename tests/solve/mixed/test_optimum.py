"""The criterion and its minimum for one factor, beside the textbook's formulas with a dense V."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import block_diag
from scipy.optimize import minimize

from olsformula.models.satterthwaite import LikelihoodSatterthwaite
from olsformula.solve import policy
from olsformula.solve.mixed.criterion import Criterion
from olsformula.solve.mixed.one_factor import OneFactor
from olsformula.solve.mixed.optimum import optimum
from olsformula.solve.mixed.products import CrossProducts, Shape


@dataclass
class Data:
    shape: Shape
    codes: np.ndarray
    effects: np.ndarray
    numbers: np.ndarray
    weights: np.ndarray

    def products(self, rows=slice(None)):
        effects, numbers = self.effects[:, rows], self.numbers[:, rows]
        return CrossProducts.of([self.shape], [self.codes[rows]], [effects], numbers, self.weights[rows])

    def fit(self, restricted=True):
        return optimum(self.products(), len(self.codes), restricted=restricted)

    def variance(self, psi):
        same_level = np.equal.outer(self.codes, self.codes)
        return np.diag(1 / self.weights) + same_level * (self.effects.T @ psi @ self.effects)

    def gram(self, psi):
        return self.numbers @ np.linalg.solve(self.variance(psi), self.numbers.T)

    def criterion(self, psi, restricted, sigma=None):
        gram = self.gram(psi)
        rss = 1 / np.linalg.inv(gram)[-1, -1]
        df = len(self.codes) - (len(gram) - 1 if restricted else 0)
        dispersion = rss / df if sigma is None else sigma**2
        value = np.linalg.slogdet(self.variance(psi) * self.weights)[1]
        value += df * np.log(2 * np.pi * dispersion) + rss / dispersion
        return value + np.linalg.slogdet(gram[:-1, :-1])[1] if restricted else value


def random_root(random, blocks):
    return block_diag(*[random.normal(size=(size, size)) for size in blocks])


def random_data(seed):
    random = np.random.default_rng(seed)
    shape = Shape(int(random.integers(4, 16)), [(1,), (2,), (1, 1), (3,), (2, 1)][seed % 5])
    rows = shape.levels * (shape.width + int(random.integers(1, 5)))
    codes = random.choice(shape.levels, rows, p=random.dirichlet(np.full(shape.levels, 2)))
    columns = np.vstack([np.ones(rows), random.normal(1, size=(2, rows))])
    effects = columns[: shape.width]
    by_level = random_root(random, shape.blocks) @ random.normal(size=(shape.width, shape.levels))
    y = random.choice([0, 0.3, 1, 3]) * (effects * by_level[:, codes]).sum(axis=0) + random.normal(size=rows)
    return Data(shape, codes, effects, np.vstack([columns[: seed % 4], y]), random.uniform(0.5, 2, rows))


@pytest.mark.parametrize("restricted", [True, False])
@pytest.mark.parametrize("sigma", [None, 1.3])
@pytest.mark.parametrize("seed", range(10))
def test_value_and_gradient(seed, sigma, restricted):
    data = random_data(seed)
    random = np.random.default_rng(seed)
    psi, change = (root @ root.T for root in [random_root(random, data.shape.blocks) for _ in range(2)])
    point = Criterion(data.products(), len(data.codes), restricted=restricted).at([psi], sigma)
    assert point.value == pytest.approx(data.criterion(psi, restricted, sigma), abs=1e-9)
    above, below = (data.criterion(psi + step * change, restricted, sigma) for step in (1e-6, -1e-6))
    assert np.sum(point.gradients[0] * change) == pytest.approx((above - below) / 2e-6, rel=1e-5, abs=1e-5)
    above, below = (data.criterion(psi, restricted, point.sigma * np.exp(step)) for step in (1e-6, -1e-6))
    assert point.log_sigma_gradient == pytest.approx((above - below) / 2e-6, abs=1e-5)


@pytest.mark.parametrize("seed", range(20))
def test_estimates_at_the_optimum(seed):
    data = random_data(seed)
    fit = data.fit()
    (psi,) = fit.relative_covariances
    assert fit.converged
    assert fit.criterion == pytest.approx(data.criterion(psi, restricted=True), abs=1e-9)
    gram = data.gram(psi)
    assert_allclose(fit.factor.T @ fit.factor, gram, atol=1e-9)
    residuals = data.numbers[-1] - np.linalg.solve(gram[:-1, :-1], gram[:-1, -1]) @ data.numbers[:-1]
    precision = np.linalg.inv(data.variance(psi))
    for level, variance in enumerate(fit.conditional_variances()[0]):
        covariances = psi @ (data.effects * (data.codes == level))
        assert_allclose(fit.modes[0][level], covariances @ precision @ residuals, atol=1e-8)
        assert_allclose(variance, fit.sigma**2 * (psi - covariances @ precision @ covariances.T), atol=1e-8)


@pytest.mark.parametrize("seed", range(10))
def test_batches_merge(seed):
    data = random_data(seed)
    merged = data.products(slice(1)).merge(data.products(slice(1, 1))).merge(data.products(slice(1, 3)))
    merged = merged.merge(data.products(slice(3, None)))
    fit = optimum(merged, len(data.codes), restricted=True)
    assert_allclose(fit.relative_covariances, data.fit().relative_covariances, atol=1e-6)


@pytest.mark.parametrize("seed", [1, 3, 6, 8, 11, 13])
def test_units_and_origin_do_not_matter(seed):
    data = random_data(seed)
    effects = data.effects.copy()
    effects[1] = 1e5 * (effects[1] + 1e6)
    moved, fit = replace(data, effects=effects).fit(), data.fit()
    assert moved.criterion == pytest.approx(fit.criterion, abs=1e-7)
    assert moved.is_singular == fit.is_singular
    assert moved.relative_covariances[0][1, 1] * 1e10 == pytest.approx(fit.relative_covariances[0][1, 1], rel=1e-6)


def covariance_of(theta, blocks):
    """Psi from the lower triangles of its blocks' Cholesky factors."""
    root = block_diag(*[np.tri(size) for size in blocks])
    root[root > 0] = theta
    return root @ root.T


def least_dense_criterion(data, restricted, starts):
    random = np.random.default_rng(0)
    count = sum(size * (size + 1) // 2 for size in data.shape.blocks)

    def value(theta):
        return data.criterion(covariance_of(theta, data.shape.blocks), restricted)

    return min(minimize(value, random.normal(size=count)).fun for _ in range(starts))


@pytest.mark.parametrize("seed", range(20))
def test_no_general_optimiser_does_better(seed):
    data, restricted = random_data(seed), seed % 3 > 0
    assert data.fit(restricted).criterion <= least_dense_criterion(data, restricted, starts=1) + 1e-9


@pytest.mark.parametrize("seed", range(20))
def test_average_information_finds_the_same_minimum(seed, monkeypatch):
    expected = random_data(seed).fit()
    monkeypatch.setattr(OneFactor, "has_cheap_trace_products", False)
    fit = random_data(seed).fit()
    assert fit.converged
    assert fit.criterion == pytest.approx(expected.criterion, abs=1e-7)


@pytest.mark.parametrize("seed", range(10))
def test_a_start_on_the_edge_is_left(seed, monkeypatch):
    data = random_data(seed)
    expected = data.fit()
    monkeypatch.setattr(policy, "current", policy.Policy(few_levels_per_effect=0, many_levels_per_effect=0))
    fit = optimum(
        data.products(), len(data.codes), restricted=True, start=[np.zeros((data.shape.width, data.shape.width))]
    )
    assert fit.criterion == pytest.approx(expected.criterion, abs=1e-9)


@pytest.mark.parametrize("restricted", [True, False])
@pytest.mark.parametrize("seed", [1, 2, 5, 6, 7, 10, 11, 15, 17, 21, 22, 26, 31])
def test_satterthwaite_beside_differences_in_the_cholesky_factor(seed, restricted):
    data = random_data(seed)
    fit, blocks = data.fit(restricted), data.shape.blocks
    root = np.linalg.cholesky(fit.relative_covariances[0] + 1e-13 * np.eye(data.shape.width))
    estimates = np.append(root[block_diag(*[np.tri(size) for size in blocks]) > 0], fit.sigma)
    steps = 1e-3 * np.eye(len(estimates))

    def value(at):
        return data.criterion(covariance_of(at[:-1], blocks), restricted, at[-1])

    def log_variances(at):
        return np.log(at[-1] ** 2 * np.linalg.inv(data.gram(covariance_of(at[:-1], blocks))[:-1, :-1]).diagonal())

    def differences(function, at):
        return np.array([function(at + step) - function(at - step) for step in steps]) / 2e-3

    hessian = differences(lambda at: differences(value, at), estimates)
    gradients = differences(log_variances, estimates)
    expected = 1 / (gradients * np.linalg.solve(hessian, gradients)).sum(axis=0)
    df = LikelihoodSatterthwaite(*fit.satterthwaite()).of_each(np.linalg.inv(fit.factor[:-1, :-1]))
    assert_allclose(df, expected, rtol=2e-3)


def one_way(by_level, noise):
    levels, size = noise.shape
    y = (by_level[:, np.newaxis] + noise).ravel()
    ones = np.ones(len(y))
    numbers = np.vstack([ones, y - y.mean()])
    return Data(Shape(levels, (1,)), np.repeat(np.arange(levels), size), ones[np.newaxis], numbers, ones)


@pytest.mark.parametrize("ratio", [1, 1e4, 1e8])
@pytest.mark.parametrize(("levels", "size"), [(5, 40), (300, 2)])
def test_balanced_data_give_the_analysis_of_variance(ratio, levels, size):
    random = np.random.default_rng(1)
    data = one_way(np.sqrt(ratio) * random.normal(size=levels), random.normal(size=(levels, size)))
    y = data.numbers[-1].reshape(levels, size)
    within = y.var(axis=1, ddof=1).mean()
    fit = data.fit()
    assert fit.converged
    assert fit.sigma**2 == pytest.approx(within, rel=1e-6)
    between = fit.sigma**2 * fit.relative_covariances[0].item()
    assert between == pytest.approx(y.mean(axis=1).var(ddof=1) - within / size, rel=1e-6)
    assert LikelihoodSatterthwaite(*fit.satterthwaite()).of_each(np.ones((1, 1))) == pytest.approx(levels - 1)


def test_a_variance_of_zero_is_exact():
    noise = np.random.default_rng(2).normal(size=(8, 5))
    fit = one_way(-0.9 * noise.mean(axis=1), noise).fit()
    assert fit.is_singular
    assert fit.relative_covariances[0].item() == 0


@pytest.mark.parametrize("seed", range(6))
def test_a_likelihood_without_a_maximum_has_not_converged(seed):
    by_level = np.random.default_rng(seed).normal(size=8)
    assert not one_way(by_level, np.zeros((8, 5))).fit().converged


def test_a_search_that_is_cut_short_has_not_converged(monkeypatch):
    monkeypatch.setattr(policy, "current", policy.Policy(most_variance_steps=1))
    assert not random_data(3).fit().converged


@pytest.mark.parametrize("seed", range(5))
def test_a_small_variance_beside_a_huge_one(seed):
    """With the same times at every level, REML is the covariance of the levels' own lines, less their error's."""
    random = np.random.default_rng(seed)
    levels, line = 30, np.vander(np.arange(6.0), 2, increasing=True)
    slope_sd = np.sqrt(1e8 / np.mean(line[:, 1] ** 2))  # which adds 1e8 times the residual variance to y
    y = random.normal(size=(levels, 2)) * [3, slope_sd] @ line.T + random.normal(size=(levels, len(line)))
    y -= line @ np.linalg.lstsq(line, y.mean(axis=0), rcond=None)[0]
    effects = np.tile(line.T, levels)
    codes = np.repeat(np.arange(levels), len(line))
    fit = Data(Shape(levels, (2,)), codes, effects, np.vstack([effects, y.ravel()]), np.ones(y.size)).fit()
    lines, squares, *_ = np.linalg.lstsq(line, y.T, rcond=None)
    dispersion = squares.mean() / (len(line) - 2)
    assert fit.converged
    assert fit.sigma**2 == pytest.approx(dispersion, rel=1e-6)
    expected = np.cov(lines) - dispersion * np.linalg.inv(line.T @ line)
    assert_allclose(fit.sigma**2 * fit.relative_covariances[0], expected, rtol=1e-6)
    df = LikelihoodSatterthwaite(*fit.satterthwaite()).of_each(np.linalg.inv(fit.factor[:-1, :-1]))
    assert_allclose(df, levels - 1, rtol=1e-5)


@pytest.mark.parametrize("seed", [356, 581])
def test_the_lower_of_two_minima_is_found(seed, monkeypatch):
    data = random_data(seed)
    least = least_dense_criterion(data, restricted=False, starts=6)
    assert data.fit(restricted=False).criterion == pytest.approx(least, abs=1e-8)
    monkeypatch.setattr(policy, "current", policy.Policy(few_levels_per_effect=0, many_levels_per_effect=0))
    assert data.fit(restricted=False).criterion > least + 1e-3
