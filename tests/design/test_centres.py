import numpy as np
import pytest

from olsformula.design.centres import SampledRows


@pytest.mark.parametrize(
    ("values", "centre"),
    [
        ([101, 102, 103, 104, 1e300], 103),
        ([-105, -104, -103, -102, -101], -103),
        ([-2, -1, 0.1, 1, 2], 0),  # about zero already
        ([1e-3, 100, 101, 102, 103], 0),  # a centre would round the first value away
        ([-50, -1e-3, 100, 101, 102], 0),
        ([-103, -102, -101, -100, -1e-3], 0),
        ([7], 0),
    ],
)
def test_the_centre_is_the_median_or_zero(values, centre):
    assert SampledRows(slice(None), None).bulk(np.array(values, float)).centre == centre


def test_the_median_is_weighted():
    sampled = SampledRows(slice(None), np.array([1.0, 1, 1, 1, 10]))
    assert sampled.bulk(np.array([11.0, 12, 13, 14, 15])) == (15, 2)
