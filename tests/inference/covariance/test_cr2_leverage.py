"""CR2's degrees of freedom where a survey weight or an outlier gives a row a leverage near 1."""

import numpy as np
import pandas as pd
import pytest
import scipy

from olsformula import load, ols


def degrees_by_definition(design, weights, firms, combinations=None):
    roots = np.sqrt(weights)
    estimator = np.linalg.pinv(design * roots[:, np.newaxis]) * roots
    residual_maker = np.eye(len(design)) - design @ estimator
    if combinations is not None:
        estimator = combinations @ estimator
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


@pytest.mark.parametrize("clusters", [4, 20])
@pytest.mark.parametrize("extremes", [{"w": [1e4]}, {"w": [1e5, 1e5]}, {"z": [1e4]}, {"x": [1e5], "z": [1e5, -1e5]}])
def test_a_loaded_fit_has_the_same_intervals(extremes, clusters, tmp_path):
    random = np.random.default_rng(1)
    frame = pd.DataFrame(random.normal(size=(60, 3)), columns=["x", "z", "y"])
    frame = frame.assign(firm=np.arange(60) % clusters, w=1.0)
    for name, values in extremes.items():
        frame.loc[: len(values) - 1, name] = values
    fit = ols("y ~ x + z", frame, weights="w").robust("CR2", cluster="firm")
    fit.save(tmp_path / "fit.json")
    loaded = load(tmp_path / "fit.json")
    found = loaded.predict(frame, interval="confidence", se_fit=True)
    design = fit.model_matrix().to_numpy()
    degrees = degrees_by_definition(design, frame["w"].to_numpy(), frame["firm"].to_numpy(), combinations=design)
    np.testing.assert_allclose(found["upr"] - found["fit"], scipy.stats.t.isf(0.025, degrees) * found["se.fit"], 1e-5)
    pd.testing.assert_frame_equal(loaded.tidy(), fit.tidy(), check_exact=True)
