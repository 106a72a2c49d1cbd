import numpy as np
import pytest

from olsformula.distributions import t_quantile

TAILS = np.array([1e-12, 1e-6, 0.005, 0.025, 0.05, 0.25])


@pytest.mark.parametrize(
    ("df", "exact"),
    [(1, 1 / np.tan(np.pi * TAILS)), (2, (1 - 2 * TAILS) / np.sqrt(2 * TAILS * (1 - TAILS)))],
)
def test_the_quantile_of_t_has_all_its_digits(df, exact):
    np.testing.assert_allclose(t_quantile(TAILS, df), exact, rtol=1e-14)


def test_infinite_and_unknown_degrees_of_freedom():
    quantiles = t_quantile(0.025, np.array([np.inf, 1e20, np.nan, 0]))
    np.testing.assert_allclose(quantiles, [1.959963984540054, 1.959963984540054, np.nan, np.nan], rtol=1e-14)
