from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from olsformula.solve.mixed import matrices
from olsformula.solve.mixed.matrices import cross, inner, times

LAYOUTS = [np.ascontiguousarray, np.asfortranarray, sparse.csr_array, sparse.csc_array]


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else matrix


@pytest.mark.parametrize(("first", "second"), list(product(LAYOUTS, repeat=2)))
def test_products_do_not_depend_on_how_the_matrices_are_held(first, second, monkeypatch):
    monkeypatch.setattr(matrices, "_PAIRS_AT_A_TIME", 40)
    random = np.random.default_rng(0)
    left, right = random.normal(size=(2, 30, 20)) * (random.random((2, 30, 20)) < 0.3)
    left[:, 4:9] = right[7] = 0
    assert_allclose(dense(times(first(left), second(right[:20, :7]))), left @ right[:20, :7], atol=1e-13)
    assert_allclose(dense(cross(first(left), second(right))), left.T @ right, atol=1e-13)
    assert_allclose(inner(first(left), second(right)), np.vdot(left, right))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_cross_product_of_a_matrix_with_itself(layout):
    square = np.random.default_rng(1).normal(size=(9, 9))
    for matrix in (square, square[:4], square[:, :4], np.tril(square), np.triu(square), np.tril(square)[:, :4]):
        held = layout(matrix.copy())
        assert_allclose(dense(cross(held, held)), matrix.T @ matrix, atol=1e-13)
        assert_allclose(dense(held), matrix)


def test_a_product_of_many_pairs_in_small_blocks_stays_sparse():
    table = sparse.csr_array(sparse.block_diag([np.ones((100, 10))] * 50))
    found = cross(table, table)
    assert found.nnz == 50 * 10 * 10
    assert (found.data == 100).all()
