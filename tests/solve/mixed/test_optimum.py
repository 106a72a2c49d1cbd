"""The criterion and its minimum for one factor, beside the textbook's formulas with a dense V."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import block_diag

from olsformula.solve.mixed.criterion import Criterion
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
        return optimum(self.products(), len(self.codes), restricted)

    def variance(self, psi):
        return np.diag(1 / self.weights) + np.equal.outer(self.codes, self.codes) * (
            self.effects.T @ psi @ self.effects
        )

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
    point = Criterion(data.products(), len(data.codes), restricted).at([psi], sigma)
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
