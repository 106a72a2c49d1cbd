"""The solver for absorbed factors against dense dummies, on each of its paths."""

from dataclasses import replace
from functools import reduce

import numpy as np
import pytest
import scipy

from olsformula.solve import policy
from olsformula.solve.absorption.equations import Equations
from olsformula.solve.absorption.rank import components, rank_of
from olsformula.solve.absorption.sums import ColumnSums, FactorRows, Gram, Shape

SPARSE = {
    "quickly_formed_steps": 1e9,
    "cached_cells": 4,
    "dense_remainder": 0,
    "dense_table_cells_per_row": 0,
    "unsorted_entries": 10,
}
PATHS = {
    "dense": {"dense_table_cells_per_row": 1e9, "quickly_formed_steps": 1e9},
    "steps, then dense": {"quickly_formed_steps": 0, "plain_steps": 1},
    "dense from sparse tables": {"dense_table_cells_per_row": 0, "quickly_formed_steps": 1e9},
    "steps on dense tables": {"dense_remainder": 0, "dense_table_cells_per_row": 1e9},
    "plain steps": SPARSE | {"factor_entries": 0, "factor_entries_per_entry": 0},
    "band": SPARSE | {"plain_steps": 0, "sparse_slowdown": 1e9, "band_waste": 1e9},
    "sparse factor": SPARSE | {"plain_steps": 0, "sparse_slowdown": 1e9, "band_waste": 0},
    "forest": SPARSE | {"plain_steps": 0, "sparse_slowdown": 1e-9},
}


@pytest.fixture
def force(monkeypatch):
    return lambda **thresholds: monkeypatch.setattr(policy, "current", replace(policy.current, **thresholds))


def factor(codes, *slopes, intercept=True):
    shape = Shape(codes.max() + 1, intercept, len(slopes))
    return shape, FactorRows(codes, [None, *slopes] if intercept else slopes)


def dummies(factors):
    columns = []
    for shape, (codes, terms) in factors:
        indicators = np.eye(shape.levels)[codes]
        columns += [indicators if term is None else indicators * term[:, None] for term in terms]
    return np.hstack(columns)


def counted(factors, numbers, weights=None):
    """The Gram matrix and the sums, merged from three parts."""
    shapes, size = [shape for shape, _ in factors], numbers.shape[1]
    grams, sums = [], []
    for part in np.array_split(np.arange(size), 3):
        rows = [FactorRows(codes[part], [t if t is None else t[part] for t in terms]) for _, (codes, terms) in factors]
        part_weights = None if weights is None else weights[part]
        grams.append(Gram(shapes, size))
        grams[-1].add(rows, part_weights)
        sums.append(ColumnSums(shapes, len(numbers)))
        sums[-1].add(rows, numbers[:, part], part_weights)
    return reduce(Gram.merge, grams), reduce(ColumnSums.merge, sums)


def swept(factors, numbers, weights=None):
    gram, sums = counted(factors, numbers, weights)
    solution = Equations(gram).solve(sums)
    left = numbers.copy()
    for (_, (codes, terms)), values in zip(factors, solution.by_factor):
        for position, term in enumerate(terms):
            left -= values[:, position, codes] * (1.0 if term is None else term)
    return left, solution.converged


def rank(factors):
    gram, _ = counted(factors, np.zeros((1, len(factors[0][1].codes))))
    return rank_of(gram, range(len(factors)))


def random_factors(random, size):
    """Up to four, in two components. Some levels are empty, and some have too few values for their slopes."""
    half = random.integers(2, size=size)
    factors = []
    for _ in range(random.integers(1, 5)):
        codes = 2 * random.integers(random.integers(1, 25), size=size) + half
        slopes = [random.integers(3, size=size) - 0.7 for _ in range(random.choice(3, p=[0.6, 0.25, 0.15]))]
        factors.append(factor(codes, *slopes, intercept=not slopes or random.random() < 0.7))
    return factors


@pytest.mark.parametrize("path", PATHS)
def test_random_factors_leave_what_dummies_leave(path, force):
    force(**PATHS[path])
    for seed in range(20):
        random = np.random.default_rng(seed)
        factors = random_factors(random, 300)
        numbers = random.normal(size=(3, 300)) * np.array([[1e-8], [1.0], [1e8]])
        weights = random.uniform(0.1, 5, size=300) if seed % 2 else None
        roots = np.ones(300) if weights is None else np.sqrt(weights)
        basis = scipy.linalg.orth(dummies(factors) * roots[:, None])
        expected = numbers - (numbers * roots) @ basis @ basis.T / roots
        left, converged = swept(factors, numbers, weights)
        assert converged
        scales = numbers.std(axis=1, keepdims=True)
        np.testing.assert_allclose(left / scales, expected / scales, atol=1e-8)


@pytest.mark.parametrize("thresholds", [{}, {"linking_levels_per_level": 1, "dense_table_cells_per_row": 0}])
def test_rank_is_that_of_dummies(thresholds, force):
    force(**thresholds)
    for seed in range(60):
        factors = random_factors(np.random.default_rng(seed), 120)
        assert rank(factors) == np.linalg.matrix_rank(dummies(factors))


def links_in_pairs(random, first, second, weights):
    """Each worker spends two rows at each of two firms, so that some errors are known to be orthogonal to all."""
    workers = np.repeat(np.arange(len(first)), 4)
    firms = np.column_stack([first, first, second, second]).ravel()
    within = np.repeat(random.normal(size=(2, 2 * len(first))), 2, axis=1) * np.tile([1, -1], 2 * len(first))
    trend = np.linspace(0, 50, firms.max() + 1) + random.normal(size=(2, firms.max() + 1))
    numbers = within + trend[:, firms] + random.normal(size=(2, len(first)))[:, workers]
    return [factor(workers), factor(firms)], numbers, within, np.repeat(weights, 2)


def chain(random, firms):
    order = random.permutation(firms)
    return order[:-1], order[1:]


def core_with_a_tail(random, firms):
    core = random.integers(firms // 2, size=(2, 3 * firms))
    tail = np.arange(firms // 2 - 1, firms - 1)
    return np.r_[core[0], tail], np.r_[core[1], tail + 1]


def tree(random, firms):
    children = np.arange(1, firms)
    return np.tile(random.integers(children), 2), np.tile(children, 2)


@pytest.mark.parametrize("graph", [chain, core_with_a_tail, tree])
@pytest.mark.parametrize("orders_of_magnitude", [0, 12])
def test_weak_connections_keep_nine_digits(graph, orders_of_magnitude):
    random = np.random.default_rng(1)
    first, second = graph(random, 8000)
    weights = 10 ** random.uniform(0, orders_of_magnitude, size=2 * len(first))
    factors, numbers, within, weights = links_in_pairs(random, first, second, weights)
    left, converged = swept(factors, numbers, weights)
    assert converged
    np.testing.assert_allclose((left * weights) @ left.T, (within * weights) @ within.T, rtol=1e-10)


def test_too_few_steps_are_reported(force):
    force(**PATHS["plain steps"], most_steps=20)
    random = np.random.default_rng(2)
    factors, numbers, _, _ = links_in_pairs(random, *chain(random, 500), np.ones(998))
    assert not swept(factors, numbers)[1]


@pytest.mark.parametrize("count", [2, 3])
def test_components_are_those_of_the_graph_of_levels(count):
    for seed in range(10):
        random = np.random.default_rng(seed)
        part = random.integers(4, size=40)
        factors = [factor(4 * random.integers(random.integers(2, 20), size=40) + part) for _ in range(count)]
        indicators = dummies(factors)
        _, expected = scipy.sparse.csgraph.connected_components(indicators @ indicators.T)
        gram, _ = counted(factors, np.zeros((1, 40)))
        by_row = np.array([labels[rows.codes] for labels, (_, rows) in zip(components(gram), factors)])
        assert (by_row == by_row[0]).all()
        np.testing.assert_array_equal(by_row[0][:, None] == by_row[0], expected[:, None] == expected)
        assert by_row.max() == expected.max()


@pytest.mark.parametrize("last_link", [False, True])
def test_a_link_in_the_last_level_counts(last_link):
    workers = np.repeat(np.arange(500), 2)
    firms = np.tile([0, 1, 2, 3], 250)
    firms[-1] = 0 if last_link else 3
    assert rank([factor(workers), factor(firms)]) == 504 - (1 if last_link else 2)
