"""What must not change an answer, for every kind of model and covariance."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from olsformula import ModelWarning, glm, gls, ols
from tests.checks import close

pytestmark = pytest.mark.filterwarnings("ignore:The multi-way clustered variance")

MODELS = {
    "ols": lambda right, frame: ols(f"y ~ {right}", frame, weights="w"),
    "logit": lambda right, frame: glm(f"won ~ {right}", frame, "binomial", weights="w", epsilon=1e-14),
    "quasipoisson": lambda right, frame: glm(f"count ~ {right}", frame, "quasipoisson", weights="w", epsilon=1e-14),
    "gamma": lambda right, frame: glm(f"size ~ {right}", frame, "Gamma(log)", weights="w", epsilon=1e-14),
    "gls": lambda right, frame: gls(
        f"y ~ {right}", frame, "corAR1(form = ~ time | firm)", "varIdent(form = ~ 1 | g)", subset="w > 0"
    ),
}
COVARIANCES = {
    "classical": {"type": "const"},
    **{kind: {"type": kind} for kind in ("HC0", "HC1", "HC2", "HC3", "HC4")},
    "NW": {"lag": 2},
    "cluster": {"cluster": "firm"},
    "CR0": {"type": "CR0", "cluster": "firm"},
    "CR2": {"type": "CR2", "cluster": "firm"},
    "two-way": {"cluster": "firm + time"},
}
KINDS = [(model, covariance) for model in MODELS for covariance in COVARIANCES if model != "gls"]
each_kind = pytest.mark.parametrize(("model", "covariance"), [*KINDS, ("gls", "classical")])
few = settings(max_examples=4)
seeds = st.integers(0, 10_000)


def sample(seed, rows=180):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": random.normal(size=rows), "z": random.normal(size=rows)})
    frame["g"], frame["w"] = np.resize(["a", "b", "c"], rows), random.integers(1, 4, rows)
    frame["firm"], frame["time"] = np.divmod(np.arange(rows), 10)
    mean = 0.4 * frame["x"] + 0.3 * (frame["g"] == "b")
    frame["y"] = mean + random.normal(size=rows)
    frame["won"] = mean + random.logistic(size=rows) > 0
    frame["count"], frame["size"] = random.poisson(np.exp(1 + mean)), random.gamma(5, np.exp(mean))
    return frame


def fitted(model, covariance, frame, right="x + z + g"):
    fit = MODELS[model](right, frame)
    return fit if covariance == "classical" else fit.robust(**COVARIANCES[covariance])


def answers(fit, frame):
    """Numbers that depend on neither the predictors' units nor their coding."""
    predictions = fit.predict(frame.loc[:5], se_fit=True).to_numpy()
    slopes = fit.summary().coefficients.loc[["x", "z"]].iloc[:, 2:].to_numpy()
    joint = fit.linear_hypothesis(["x = 0", "z = 0"], test="Chisq")["Chisq"].iloc[1]
    return np.concatenate([predictions.ravel(), slopes[:, 0], np.log(slopes[:, 1]), [joint]])


def assert_unchanged(model, covariance, frame, changed):
    expected = answers(fitted(model, covariance, frame), frame)
    close(answers(fitted(model, covariance, changed), changed.sort_index()), expected, 1e-8 if model == "ols" else 1e-4)


@pytest.mark.parametrize(("model", "covariance"), [*(kind for kind in KINDS if "NW" not in kind), ("gls", "classical")])
@few
@given(seeds)
def test_row_order(model, covariance, seed):
    frame = sample(seed)
    assert_unchanged(model, covariance, frame, frame.sample(frac=1, random_state=seed))


@each_kind
@few
@given(seeds, st.sampled_from([1e-100, 1e-9, 1e7, 1e100]), st.sampled_from([0, 1e5]))
def test_units_and_origin_of_predictors(model, covariance, seed, unit, origin):
    frame = sample(seed)
    assert_unchanged(model, covariance, frame, frame.assign(x=frame["x"] * unit, z=frame["z"] + origin))


@each_kind
@few
@given(seeds, st.permutations(["a", "b", "c"]))
def test_reference_level(model, covariance, seed, levels):
    frame = sample(seed)
    assert_unchanged(model, covariance, frame, frame.assign(g=pd.Categorical(frame["g"], levels)))


@each_kind
@few
@given(seeds)
def test_wild_rows_of_weight_zero(model, covariance, seed):
    frame = sample(seed)
    wild = sample(seed + 1, rows=40).assign(w=0, x=1e12, y=-1e15, firm=99).set_axis(range(1000, 1040))
    assert_unchanged(model, covariance, frame, pd.concat([wild[:20], frame[:90], wild[20:], frame[90:]]))


@pytest.mark.parametrize(("model", "covariance"), [kind for kind in KINDS if kind != ("logit", "classical")])
@few
@given(seeds, st.sampled_from([10, 5000]))
def test_scale_of_the_weights(model, covariance, seed, scale):
    frame = sample(seed)
    assert_unchanged(model, covariance, frame, frame.assign(w=frame["w"] * scale))


@pytest.mark.parametrize("covariance", ["HC0", "HC1", "HC2", "HC3", "HC4", "NW", "cluster", "CR2", "two-way"])
@pytest.mark.filterwarnings("ignore:.*leverage 1")
@pytest.mark.parametrize("column", ["x", "y"])
@few
@given(seeds)
def test_one_huge_value_in_another_group(covariance, column, seed):
    frame = sample(seed)
    changed = frame.copy()
    changed.loc[2, column] = 999_999_999  # in group c
    tables = [fitted("ols", covariance, each, "0 + g/x").summary().coefficients for each in (frame, changed)]
    close(*(table.loc[["ga", "gb", "ga:x", "gb:x"]].iloc[:, :2] for table in tables), 1e-5)


@pytest.mark.parametrize("fitter", [ols, glm])
def test_rows_of_weight_zero_do_not_enter_a_test_of_terms(fitter):
    frame = sample(1)
    plain, padded = (
        fitter("y ~ x + z + g", each, weights="w") for each in (frame, pd.concat([frame, *[frame.assign(w=0)] * 9]))
    )
    close(padded.drop1(test="Chisq")["Pr(>Chi)"], plain.drop1(test="Chisq")["Pr(>Chi)"])


@pytest.mark.parametrize("family", [None, "gaussian", "quasipoisson", "Gamma"])
@pytest.mark.parametrize("constant", [0.1, 1, 3, 1e6])
def test_a_constant_response_warns_and_has_no_significant_slope(family, constant):
    frame = sample(1, rows=40).assign(y=constant)
    fit = glm("y ~ x + g", frame, family) if family else ols("y ~ x + g", frame)
    with pytest.warns(ModelWarning, match="perfect fit"):
        assert not (fit.tidy()["p.value"][1:] < 0.05).any()
