import numpy as np
import pytest

from olsformula.inference.diagnostics.smooth import lowess
from tests.checks import close


@pytest.mark.parametrize("unit", [1, 1e160, 1e-170])
def test_each_height_is_that_of_a_tricube_weighted_line(df, unit):
    x, y = df["x"].to_numpy(), df["y"].to_numpy()
    grid, curve = lowess(x * unit, y * unit, rounds=0)
    for at, height in zip(grid / unit, curve / unit):
        distances = np.abs(x - at)
        weights = np.clip(1 - (distances / np.sort(distances)[132]) ** 3, 0, None) ** 3
        close(height, np.polyfit(x - at, y, 1, w=np.sqrt(weights))[1])


def test_further_rounds_resist_an_outlier():
    x = np.arange(60.0)
    y = x + 0.01 * np.cos(2 * x)
    y[30] = 100
    grid, curve = lowess(x, y)
    assert np.abs(curve - grid).max() < 0.02
