import numpy as np
import pytest
from numpy.testing import assert_allclose

from olsformula import examples, glm


@pytest.mark.parametrize("family", ["poisson", "quasipoisson"])
def test_cov_scaled_is_the_dispersion_over_the_information(family):
    plants = examples.plants()
    fit = glm("flowers ~ light", plants, family)
    design, mean = np.column_stack([np.ones(len(plants)), plants.light]), fit.fitted().to_numpy()
    pearson = ((plants.flowers - mean) ** 2 / mean).sum() / (len(plants) - 2)
    dispersion = pearson if family == "quasipoisson" else 1
    found = fit.summary().cov_scaled
    assert list(found) == list(found.index) == ["(Intercept)", "light"]
    assert_allclose(found, dispersion * np.linalg.inv(design.T * mean @ design), rtol=1e-4)
