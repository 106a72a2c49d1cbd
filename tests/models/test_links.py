import pickle

import numpy as np
import pytest

from olsformula.models.links import LINKS


@pytest.mark.parametrize("link", LINKS.values(), ids=LINKS)
def test_a_link_has_its_inverse_and_its_derivatives(link):
    mean, step = np.array([0.1, 0.45, 0.8]), 1e-3
    predictor = link.apply(mean)
    below, above = link.inverse(predictor - step), link.inverse(predictor + step)
    slope = link.slope(predictor, mean)
    assert link.inverse(predictor) == pytest.approx(mean)
    assert slope == pytest.approx((above - below) / (2 * step), rel=1e-5)
    curvature = (above - 2 * mean + below) / step**2
    assert link.relative_curvature(predictor, mean) == pytest.approx(curvature / slope, abs=1e-5)
    assert pickle.loads(pickle.dumps(link)) is link
