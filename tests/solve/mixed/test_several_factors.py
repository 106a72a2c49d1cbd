"""Both forms for several factors, against V written out in full."""

import tracemalloc
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import block_diag

from olsformula import ModelError, limits
from olsformula.solve.mixed import blocks, matrices
from olsformula.solve.mixed.few_levels import FewLevels
from olsformula.solve.mixed.linkage import Linkage, require_room
from olsformula.solve.mixed.optimum import optimum
from olsformula.solve.mixed.products import CrossProducts, Shape, consecutive_slices
from olsformula.solve.mixed.several_factors import SeveralFactors

ROWS = 150


def layout(name, random):
    """The level of each row in each factor."""
    a, b, c = (random.integers(levels, size=ROWS) for levels in (12, 7, 3))
    classes = random.integers(60, size=ROWS)
    return {
        "crossed": [b, a],
        "three crossed": [a, c, b],
        "nested": [classes // 12, classes, classes // 3],
        "nested and crossed": [classes, c, classes // 4],
        "crossed within blocks": [a * 3 + c, b * 3 + c, c],
        "uneven blocks": [classes, np.where(classes < 40, b, 7 + classes // 5 - 8)],
    }[name]


def intercepts(codes, numbers):
    shapes = [Shape(int(each.max()) + 1, (1,)) for each in codes]
    return CrossProducts.of(shapes, codes, [np.ones((1, len(each))) for each in codes], numbers, None)


@pytest.fixture(params=["few levels", "dense", "sparse"])
def form_class(request, monkeypatch):
    if request.param == "sparse":
        monkeypatch.setattr(matrices, "_FEW_CELLS", 0)
        monkeypatch.setattr(matrices, "_DENSE_SHARE", 0.6)
        monkeypatch.setattr(matrices, "_PAIRS_AT_A_TIME", 50)
        monkeypatch.setattr(blocks, "_CELLS_AT_A_TIME", 50)
    return FewLevels if request.param == "few levels" else SeveralFactors


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "name", ["crossed", "three crossed", "nested", "nested and crossed", "crossed within blocks", "uneven blocks"]
)
def test_every_quantity_is_that_of_a_dense_variance(form_class, name, seed):
    random = np.random.default_rng([seed, len(name)])
    codes = layout(name, random)
    widths = random.integers(1, 2 + min(seed, 2), size=len(codes))
    shapes = [Shape(int(each.max()) + 2, (int(width),)) for each, width in zip(codes, widths)]  # one level is empty
    effects = [1 + random.normal(size=(width, ROWS)) for width in widths]
    numbers, weights = random.normal(size=(3, ROWS)), random.uniform(0.3, 3, ROWS)
    products = CrossProducts.of(shapes, codes, effects, numbers, weights)
    roots = [random.normal(size=(width, width)) * random.choice([0, 1, 1, 10], width) for width in widths]
    found = form_class(products).at(roots)

    z = []  # for each factor, as effects by levels by rows
    for shape, levels, columns, scale in zip(shapes, codes, effects, products.scales):
        z.append(np.linalg.solve(scale.T, columns)[:, np.newaxis] * np.eye(shape.levels)[:, levels])
    root = block_diag(*(np.kron(each, np.eye(shape.levels)) for each, shape in zip(roots, shapes)))
    loadings = np.vstack([each.reshape(-1, ROWS) for each in z]).T @ root
    variance = np.diag(1 / weights) + loadings @ loadings.T
    precision = np.linalg.inv(variance)
    conditional = root @ np.linalg.inv(np.eye(len(root)) + loadings.T * weights @ loadings) @ root.T

    def assert_agrees(ours, expected):
        assert_allclose(ours, expected, rtol=1e-7, atol=1e-9 * np.abs(expected).max())

    assert_agrees(found.log_determinant, np.linalg.slogdet(variance)[1] + np.log(weights).sum())
    assert_agrees(found.gram, numbers @ precision @ numbers.T)
    scores, traces, variances = found.scores(), found.traces(), found.conditional_variances()
    for k, columns in enumerate(consecutive_slices([shape.width * shape.levels for shape in shapes])):
        assert_agrees(scores[k], (z[k] @ precision @ numbers.T).transpose(0, 2, 1))
        assert_agrees(traces[k], np.einsum("air,bir->ab", z[k] @ precision, z[k]))
        assert_agrees(variances[k], np.einsum("aibi->abi", conditional[columns, columns].reshape(z[k].shape[:2] * 2)))

    vectors = [random.normal(size=(shape.width, 2, shape.levels)) for shape in shapes]
    trace_products, quadratic_products = found.trace_products(), found.quadratic_products(vectors)
    for (j, left), (k, right) in product(enumerate(consecutive_slices(widths)), repeat=2):
        m = np.tensordot(z[j] @ precision, z[k], axes=(2, 2))
        assert_agrees(trace_products[left, left, right, right], np.einsum("aicl,bidl->abcd", m, m))
        expected = np.einsum("ani,bicl,dnl->abcd", vectors[j], m, vectors[k])
        assert_agrees(quadratic_products[left, left, right, right], expected)


def test_a_large_balanced_nesting_has_the_estimates_of_its_mean_squares_in_little_memory():
    random = np.random.default_rng(1)
    districts, schools, classes, pupils = shape = (5, 1200, 3, 2)
    y = sum(random.normal(size=shape[:depth] + (1,) * (4 - depth)) for depth in (1, 2, 3, 4))
    rows = np.arange(y.size)
    codes = [rows // pupils, rows // (pupils * classes), rows // (pupils * classes * schools)]
    products = intercepts(codes, np.array([np.ones(y.size), y.ravel() - y.mean()]))
    tracemalloc.start()
    best = optimum(products, y.size, restricted=True)
    best.satterthwaite()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    variances = [y.mean(axis=tuple(range(depth, 4))).var(axis=-1, ddof=1).mean() for depth in (4, 3, 2, 1)]
    expected = np.array(variances[1:]) - np.array(variances[:-1]) / [pupils, classes, schools]
    assert_allclose(np.ravel(best.relative_covariances) * best.sigma**2, expected, rtol=1e-4)
    assert peak < 8 * districts * schools**2 / 2  # less than the schools of each district would take as dense blocks


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("deviations", [(100, 1), (1, 1000)])
def test_rounding_in_the_criterion_does_not_end_the_search_early(deviations, seed):
    random = np.random.default_rng(seed)
    rows, columns = shape = (520, 12)
    y = deviations[0] * random.normal(size=(rows, 1)) + deviations[1] * random.normal(size=columns)
    y += random.normal(size=shape)
    y -= y.mean()
    products = intercepts(list(np.indices(shape).reshape(2, -1)), np.array([np.ones(y.size), y.ravel()]))
    best = optimum(products, y.size, restricted=True)

    row_means, column_means = y.mean(axis=1), y.mean(axis=0)
    error = ((y - row_means[:, np.newaxis] - column_means) ** 2).sum() / (rows - 1) / (columns - 1)
    expected = [row_means.var(ddof=1) - error / columns, column_means.var(ddof=1) - error / rows]
    assert_allclose(np.ravel(best.relative_covariances) * best.sigma**2, expected, rtol=5e-6)


def test_crossed_levels_past_the_limit_are_refused_by_name():
    random = np.random.default_rng(2)
    codes = [random.integers(levels, size=100_000) for levels in (6_000, 9_000)]
    products = intercepts(codes, np.ones((1, 100_000)))
    with pytest.raises(ModelError, match=r"'item' is crossed with 'subject'.* 6,000 .* limit is 5,000"):
        require_room(products, ["item", "subject"])


def test_the_fill_of_a_third_crossed_factor_is_limited(monkeypatch):
    random = np.random.default_rng(3)
    codes = [random.integers(levels, size=2_000) for levels in (100, 30, 20)]
    monkeypatch.setattr(limits, "CROSSED_PAIRS", 2_000)
    with pytest.raises(ModelError, match=r"'c' is crossed with 'a'.*'b', which links 2,600 pairs"):
        Linkage(intercepts(codes, np.ones((1, 2_000)))).require_room(["a", "b", "c"])


def test_nested_levels_have_no_limit():
    rows = np.arange(80_000)
    linkage = Linkage(intercepts([rows // 2, rows // 4, rows // 40_000], np.ones((1, len(rows)))))
    linkage.require_room(["class", "school", "district"])
    assert [batch.shape for batch in linkage.batches(1)] == [(1, 20_000)]
