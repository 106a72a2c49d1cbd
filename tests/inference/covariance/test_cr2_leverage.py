"""CR2's degrees of freedom where a survey weight gives one row a leverage near 1."""

import numpy as np
import pandas as pd
import pytest
import scipy

from olsformula import ols


def degrees_by_definition(design, weights, firms):
    roots = np.sqrt(weights)
    estimator = np.linalg.pinv(design * roots[:, np.newaxis]) * roots
    residual_maker = np.eye(len(design)) - design @ estimator
    maps = []
    for firm in np.unique(firms):
        left, _, right = np.linalg.svd(residual_maker[firms == firm], full_matrices=False)
        maps.append(estimator[:, firms == firm] @ left @ right)
    forms = [rows @ rows.T for rows in np.swapaxes(maps, 0, 1)]
    return np.array([np.trace(form) ** 2 / np.sum(form**2) for form in forms])


@pytest.mark.parametrize("clusters", [3, 12])
def test_p_values(clusters):
    random = np.random.default_rng(1)
    frame = pd.DataFrame(random.normal(size=(36, 2)), columns=["x", "y"])
    frame = frame.assign(firm=np.arange(36) % clusters, w=np.where(frame.index == 0, 3e5, 1.0))
    fit = ols("y ~ x", frame, weights="w")
    table = fit.robust("CR2", cluster="firm").tidy()
    degrees = degrees_by_definition(fit.model_matrix().to_numpy(), frame["w"].to_numpy(), frame["firm"].to_numpy())
    np.testing.assert_allclose(table["p.value"], 2 * scipy.stats.t.sf(table["statistic"].abs(), degrees), rtol=1e-5)
