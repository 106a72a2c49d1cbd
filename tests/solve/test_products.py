import numpy as np
import pytest

from olsformula.solve.products import add_by_code, combined, cross_products, gram

SHAPES = [(1, 300_000), (2, 70_001), (6, 50_000), (7, 9_000), (20, 3_001), (40, 1_000), (3, 10), (3, 0), (0, 5)]


def same(ours, theirs):
    assert np.shape(ours) == np.shape(theirs)
    np.testing.assert_allclose(ours, theirs, rtol=1e-10, atol=1e-9)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(("columns", "rows"), SHAPES)
def test_products_in_pieces_are_the_whole_products(columns, rows, order):
    random = np.random.default_rng(0)
    numbers = np.asarray(random.normal(size=(columns, rows)), order=order)
    others, weights = random.normal(size=(5, rows)), random.normal(size=(4, columns))
    same(gram(numbers), np.einsum("im,jm->ij", numbers, numbers))
    same(cross_products(numbers, others), np.einsum("im,jm->ij", numbers, others))
    same(combined(weights, numbers), np.einsum("ij,jm->im", weights, numbers))
    same(combined(weights[0], numbers), np.einsum("j,jm->m", weights[0], numbers))


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(("rows", "count"), [(50, 7), (20_000, 1), (20_000, 300), (20_000, 100_000)])
def test_sums_by_code(rows, count, is_weighted):
    random = np.random.default_rng(0)
    codes, column = random.integers(count, size=rows), random.normal(size=rows)
    weights = random.uniform(size=rows) if is_weighted else np.ones(rows)
    totals = np.ones((2, count))
    add_by_code(totals, codes, [column, None], weights if is_weighted else None)
    same(totals - 1, [np.bincount(codes, column * weights, count), np.bincount(codes, weights, count)])
