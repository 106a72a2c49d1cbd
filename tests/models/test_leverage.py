import numpy as np
import pytest

from olsformula import ols
from tests.checks import close
from tests.solve.paths import POLICIES, force, three_groups


@pytest.fixture(params=POLICIES)
def path(request, monkeypatch):
    force(monkeypatch, request.param)


@pytest.fixture
def frame():
    return three_groups()


@pytest.mark.parametrize("lone", [0, 150, 399])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_level_of_one_row_has_leverage_one(lone, weighted):
    random, rows = np.random.default_rng(lone), 60_000
    levels = np.append(lone, random.choice(np.delete(np.arange(400), lone), rows - 1))
    data = {"g": levels, "x": random.normal(size=rows), "y": random.normal(size=rows), "w": random.uniform(1, 9, rows)}
    fit = ols("y ~ x + factor(g)", data, weights="w" if weighted else None)
    assert np.flatnonzero(fit.hatvalues() == 1).tolist() == [0]


def test_a_leverage_near_one_keeps_its_distance_from_one(path, frame):
    frame["near"] = frame["x"] + 3e-3 * frame["z"]
    frame.loc[0, "near"] += 300
    frame.loc[0, "x"] += 200
    design = ols("y ~ x + near + g", frame).model_matrix().to_numpy()
    pull = np.linalg.solve(np.linalg.qr(design[1:], mode="r").T, design[0])
    close(1 - ols("y ~ x + near + g", frame).hatvalues()[0], 1 / (1 + pull @ pull), 1e-5)
