"""Each method of each kind of fit gives its in-memory answer, or an error of our own, wherever the fit came from."""

import inspect
import pickle

import numpy as np
import pandas as pd
import pytest

from olsformula import OlsFormulaError, aov, glm, glm_nb, ivreg, lmer, load, ols, rlm

pytestmark = pytest.mark.filterwarnings("ignore::olsformula.ModelWarning")

KINDS = {
    "absorbed": lambda data: ols("y ~ x + g | firm", data),
    "absorbed glm": lambda data: glm("count ~ x + g | firm", data, "poisson"),
    "glm_nb": lambda data: glm_nb("count ~ x + g", data),
    "fixed theta": lambda data: glm("count ~ x + g", data, "negative.binomial(2)"),
    "ivreg": lambda data: ivreg("y ~ g | x ~ z", data),
    "absorbed ivreg": lambda data: ivreg("y ~ g | firm | x ~ z", data),
    "lmer": lambda data: lmer("y ~ x + g + (1 | firm)", data),
    "rlm": lambda data: rlm("y ~ x + g", data, "bisquare", weights="w"),
    "aov": lambda data: aov("y ~ x + g", data),
    "strata": lambda data: aov("y ~ x + g + Error(firm)", data),
}
REQUIRED = {
    "add1": {"scope": "~ . + w"},
    "boot": {"n": 8, "seed": 1},
    "cv": {"folds": 3, "seed": 1},
    "delta_method": {"expression": "x / 2"},
    "emmeans": {"specs": "g"},
    "emtrends": {"specs": "g", "var": "x"},
    "linear_hypothesis": {"hypothesis": "x = 0"},
    "simulate": {"seed": 1},
    "step": {"trace": False},
    "stress": {"nsim": 2},
    "update": {"formula": ". ~ . - g"},
}


@pytest.fixture
def firms():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"z": random.normal(size=120), "w": random.uniform(1, 2, 120)})
    frame["g"], frame["firm"] = np.tile(list("abc"), 40), np.arange(120) // 6
    frame["x"] = frame.z + random.normal(size=120)
    frame["y"] = 5 + frame.x + random.normal(size=20)[frame.firm] + random.normal(size=120)
    frame["count"] = random.poisson(np.exp(1 + 0.3 * frame.x + random.normal(0, 0.6, 120)))
    return frame


def loaded(make, frame, folder):
    make(frame).save(folder / "fit.json")
    return load(folder / "fit.json")


def pickled(make, frame, folder):
    return pickle.loads(pickle.dumps(make(frame)))


def from_parquet(make, frame, folder):
    pytest.importorskip("pyarrow")
    frame.to_parquet(folder / "firms.parquet", row_group_size=50)
    return make(folder / "firms.parquet")


def numbers_of_methods(fit):
    """By method, the numbers in each table or value that it gives. Any other result must print."""
    found = {}
    for name, _ in inspect.getmembers(type(fit), inspect.isfunction):
        if name.startswith("_") or "plot" in name or name in ("save", "augment"):
            continue
        try:
            result = getattr(fit, name)(**REQUIRED.get(name, {}))
        except OlsFormulaError:
            continue
        assert str(result)
        if isinstance(result, pd.DataFrame):
            found[name] = result.select_dtypes("number").to_numpy(float)
        elif isinstance(result, pd.Series | float | int):
            found[name] = np.asarray(result, dtype=float)
    return found


@pytest.mark.parametrize("route", [loaded, pickled, from_parquet])
@pytest.mark.parametrize("kind", KINDS)
def test_the_route_does_not_change_an_answer(firms, tmp_path, kind, route):
    expected = numbers_of_methods(KINDS[kind](firms))
    found = numbers_of_methods(route(KINDS[kind], firms, tmp_path))
    assert "tidy" in found
    for name in found.keys() & expected.keys():
        np.testing.assert_allclose(found[name], expected[name], rtol=1e-6, atol=1e-9, err_msg=name)
