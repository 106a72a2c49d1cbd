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
