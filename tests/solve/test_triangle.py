import numpy as np
import pytest

from olsformula.solve.triangle import column_norms, inverted, merge_triangles, skipping_cholesky, triangle_of
from tests.checks import close


def normal(rows, columns):
    return np.random.default_rng(0).normal(size=(rows, columns))


@pytest.mark.parametrize("shape", [(0, 3), (2, 5), (30, 4), (3000, 4), (300, 210)])
def test_the_triangle_has_the_cross_products_of_the_rows(shape):
    rows = normal(*shape)
    triangle = triangle_of(rows)
    assert not np.tril(triangle, -1).any()
    close(triangle.T @ triangle, rows.T @ rows)


def test_merged_triangles_stand_for_all_the_rows():
    rows = normal(40, 5)
    merged = merge_triangles(triangle_of(rows[:3]), triangle_of(rows[3:]))
    close(merged.T @ merged, rows.T @ rows)


def test_cholesky_skips_a_dependent_column():
    rows = normal(200, 80)
    rows[:, 70] = rows[:, 1] - rows[:, 2]
    factor = skipping_cholesky(rows.T @ rows)
    assert np.flatnonzero(~factor.any(axis=1)).tolist() == [70]
    close(factor.T @ factor, rows.T @ rows)


@pytest.mark.parametrize("size", [3, 150])
def test_the_inverse_is_numpys(size):
    triangle = triangle_of(normal(400, size))
    close(inverted(triangle), np.linalg.inv(triangle))


@pytest.mark.parametrize("unit", [1e-200, 1.0, 1e200])
@pytest.mark.parametrize("rows", [5, 500])
def test_norms_in_any_units(unit, rows):
    matrix = normal(rows, 3)
    close(column_norms(matrix * unit) / unit, np.linalg.norm(matrix, axis=0))
