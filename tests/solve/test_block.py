"""A block with coded columns against the same design written out in full."""

import numpy as np
import pytest
import scipy

from olsformula.solve.block import Block, CodedColumn, Layout
from tests.checks import close


@pytest.fixture
def pair():
    """The block of y ~ g + h + x:g, and its [X y]."""
    random = np.random.default_rng(0)
    g, h = random.integers(3, size=40), random.integers(4, size=40)
    x, y, ones = random.normal(size=40), random.normal(size=40), np.ones(40)
    stored = np.column_stack([ones, y, np.eye(3)[g], np.eye(4)[h], np.eye(3)[g] * x[:, np.newaxis]])
    used = [0, 3, 4, 6, 7, 8, 9, 10, 11, 1]
    expansion = scipy.sparse.csr_array(np.eye(12)[:, used])
    layout = Layout(width=9, dense=2, cells=(3, 4, 3), groups=(0, 1, 0), expansion=expansion)
    coded = [CodedColumn(g, None), CodedColumn(h, None), CodedColumn(g, x)]
    return Block(layout, np.array([ones, y]), coded), stored[:, used]


def test_products(pair):
    block, full = pair
    design, matrix = full[:, :-1], np.arange(18.0).reshape(9, 2)
    close(block.dense().T, full)
    close(block.times(matrix[:, 0]), design @ matrix[:, 0])
    close(block.times_matrix(matrix).T, design @ matrix)
    close(block.transposed_times(full[:, -1]), design.T @ full[:, -1])


def test_weighted_cross_products(pair):
    block, full = pair
    weights = np.linspace(0, 2, 40)
    block.overwrite_response(full[:, -1], weights)
    close(block.layout.assemble(block.cross()).toarray(), (full.T * weights) @ full)


def test_quadratic_forms(pair):
    block, full = pair
    root = np.random.default_rng(1).normal(size=(9, 9))
    stored = block.layout.stored(root)
    close(block.quadratic(stored @ stored.T), ((full[:, :-1] @ root) ** 2).sum(axis=1))
