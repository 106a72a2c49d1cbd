from fractions import Fraction

import numpy as np


def close(actual, expected, tolerance=1e-9):
    """Equal to a relative tolerance. A value near zero is judged against the largest."""
    actual, expected = np.asarray(actual, float), np.asarray(expected, float)
    assert actual.shape == expected.shape
    largest = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    np.testing.assert_allclose(actual, expected, tolerance, tolerance * 1e-3 * largest)


def same_fit(first, second, tolerance=1e-9):
    assert first.coef().index.tolist() == second.coef().index.tolist()
    assert first.df_residual() == second.df_residual()
    close(first.coef(), second.coef(), tolerance)
    close(np.diag(first.vcov()), np.diag(second.vcov()), tolerance)


def without_call(printed):
    return str(printed).split("\n\n", 1)[1]


def exact_coefficients(design, response):
    columns = [list(map(Fraction, column)) for column in np.column_stack([design, response]).T.tolist()]
    rows = [[sum(a * b for a, b in zip(first, second)) for second in columns] for first in columns[:-1]]
    for j in range(len(rows)):
        pivot = [value / rows[j][j] for value in rows[j]]
        rows = [pivot if i == j else [a - row[j] * b for a, b in zip(row, pivot)] for i, row in enumerate(rows)]
    return [float(row[-1]) for row in rows]
