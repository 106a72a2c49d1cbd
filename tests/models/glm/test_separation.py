import numpy as np
import pandas as pd
import pytest

from olsformula import ModelWarning, glm
from olsformula.models.glm import separation


@pytest.fixture
def frame():
    random = np.random.default_rng(3)
    frame = pd.DataFrame({"x": random.normal(size=20_000), "rare": np.arange(20_000) < 3})
    frame["y"] = (frame["x"] + random.logistic(size=20_000) > 0) & ~frame["rare"]
    return frame


@pytest.mark.parametrize("family", ["binomial", "binomial(probit)", "binomial(cloglog)", "poisson"])
def test_a_few_separated_rows_among_many_are_found(frame, family):
    with pytest.warns(ModelWarning, match="predicts 3 rows perfectly"):
        glm("y ~ x + rare", frame, family)


def test_a_coefficient_of_zero_costs_no_search_for_separation(frame, monkeypatch):
    monkeypatch.setattr(separation, "_rows_still_moving", lambda *_: pytest.fail("the rows were searched"))
    mirrored = pd.concat([frame.assign(side=-1.0), frame.assign(side=1.0)])
    mirrored["side"] += 1e-3 * mirrored["x"] ** 3
    assert glm("y ~ x + side", mirrored, "binomial").coef()["side"] == pytest.approx(0, abs=1e-4)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog", "cauchit"])
@pytest.mark.parametrize("epsilon", [1e-8, 1e-14])
def test_separation_is_found_whichever_method_ends_the_search(frame, link, epsilon):
    with pytest.warns(ModelWarning) as warned:
        fit = glm("y ~ x + rare", frame[:60], f"binomial({link})", epsilon=epsilon)
    assert "predicts 3 rows perfectly, so there is no finite estimate of 'rareTRUE'" in str(warned[0].message)
    assert not fit.summary().converged


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_separation_is_found_when_rounding_has_stopped_the_means(frame, link):
    with pytest.warns(ModelWarning, match="predicts 3 rows perfectly"):
        glm("y ~ x + rare", frame[:60], f"binomial({link})", epsilon=1e-15, maxit=200)


def test_a_mean_that_rounds_to_its_outcome_is_not_separation(frame):
    frame = frame[3:200].copy()
    frame.loc[3, ["x", "y"]] = 500.0, True
    assert glm("y ~ x", frame, "binomial", epsilon=1e-14).summary().converged
