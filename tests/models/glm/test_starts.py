"""A glm reaches its optimum whatever the weights' scale, the units, the start and the link, or says that it did not."""

import warnings

import numpy as np
import pandas as pd
import pytest
import scipy

from olsformula import ModelError, ModelWarning, glm
from tests.checks import close


@pytest.mark.parametrize("scale", [1e-12, 1e-6, 100, 5000, 1e12])
@pytest.mark.parametrize(
    ("response", "family"),
    [("event", "quasibinomial"), ("event", "quasibinomial(probit)"), ("count", "poisson"), ("y", "Gamma(log)")],
)
def test_the_scale_of_the_weights_changes_no_estimate(df, response, family, scale):
    plain, scaled = (glm(f"{response} ~ z + x", df, family, weights=df["w"] * each) for each in (1, scale))
    assert scaled.summary().converged
    close(scaled.coef(), plain.coef(), 1e-6)
    close(scaled.drop1()["Deviance"] / scale, plain.drop1()["Deviance"], 1e-7)


@pytest.mark.parametrize("unit", [1e-20, 1e-7, 1e9])
@pytest.mark.parametrize(
    ("response", "family"),
    [("count", "quasipoisson"), ("y", "gaussian(log)"), ("y", "Gamma(log)"), ("y", "inverse.gaussian(log)")],
)
def test_the_units_of_the_response_move_only_the_intercept(df, response, family, unit):
    plain, scaled = (glm(f"I({response} * {each}) ~ z + x", df, family) for each in (1, unit))
    assert scaled.summary().converged
    close(scaled.coef() - [np.log(unit), 0, 0], plain.coef(), 1e-5)


@pytest.mark.parametrize("start", [[5, 0], [-40, 3], [90, -20]])
@pytest.mark.parametrize(
    ("response", "family"),
    [("event", "binomial"), ("event", "binomial(cloglog)"), ("count", "poisson"), ("y", "inverse.gaussian(log)")],
)
def test_a_poor_start_reaches_the_optimum(df, response, family, start):
    fit = glm(f"{response} ~ z", df, family, start=start)
    assert fit.summary().converged
    close(fit.deviance(), glm(f"{response} ~ z", df, family).deviance(), 1e-7)


def test_no_step_raises_the_deviance(df):
    with pytest.warns(ModelWarning, match="did not converge"):
        deviances = [glm("event ~ z", df, "binomial", start=[6, -3], maxit=steps).deviance() for steps in (1, 2, 3)]
    at_start = -2 * scipy.special.log_expit((6 - 3 * df["z"]) * np.where(df["event"], 1, -1)).sum()
    assert (np.diff([at_start, *deviances]) < 0).all()


def curved(seed, rows=80):
    """Means that are far from linear, so that an identity or a log link meets the bounds."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": random.normal(size=rows), "z": random.uniform(size=rows)})
    means = np.exp(frame["x"] + frame["z"] - 0.5)
    event = random.uniform(size=rows) < means / (1 + means)
    return frame.assign(event=event.astype(float), count=random.poisson(means), size=random.gamma(1, means))


# The response, minus the log-likelihood, and the sign that the predictor must have.
HARD_LINKS = {
    "binomial(log)": ("event", lambda y, eta: -(y * eta + (1 - y) * np.log(-np.expm1(eta))).sum(), -1),
    "poisson(identity)": ("count", lambda y, eta: (eta - y * np.log(eta)).sum(), 1),
    "poisson(sqrt)": ("count", lambda y, eta: (eta**2 - 2 * y * np.log(eta)).sum(), 1),
    "Gamma(inverse)": ("size", lambda y, eta: (y * eta - np.log(eta)).sum(), 1),
    "Gamma(identity)": ("size", lambda y, eta: (y / eta + np.log(eta)).sum(), 1),
}


def least_misfit(family, y, design, start, offset=0.0):
    """By a general optimiser under the constraints."""
    _, misfit, sign = HARD_LINKS[family]
    return scipy.optimize.minimize(
        lambda b: misfit(y, sign * np.maximum(sign * (design @ b + offset), 1e-12)),
        start,
        method="SLSQP",
        constraints={"type": "ineq", "fun": lambda b: sign * (design @ b + offset)},
        options={"ftol": 1e-12, "maxiter": 500},
    ).fun


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("family", HARD_LINKS)
def test_hard_links_reach_the_constrained_optimum(family, seed):
    frame, (response, misfit, sign) = curved(seed), HARD_LINKS[family]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*on the edge")
        fit = glm(f"{response} ~ x + z", frame, family)
    design, y = fit.model_matrix().to_numpy(), frame[response].to_numpy()
    assert fit.summary().converged
    assert misfit(y, design @ fit.coef().to_numpy()) < least_misfit(family, y, design, [sign, 0, 0]) + 1e-5


def test_an_optimum_on_the_edge_is_named_and_a_stream_finds_it_too(tmp_path):
    frame = curved(1)
    frame.to_parquet(tmp_path / "rows.parquet", row_group_size=40)
    with pytest.warns(ModelWarning, match="on the edge"):
        whole, streamed = (
            glm("count ~ x + z", rows, "poisson(identity)") for rows in (frame, tmp_path / "rows.parquet")
        )
    assert "on the edge" in str(streamed.summary())
    close(streamed.coef(), whole.coef(), 1e-6)


def test_a_log_link_needs_no_start_for_a_response_below_zero(df):
    fit = glm("I(count - 1) ~ x", df, "gaussian(log)", epsilon=1e-13)
    expected, _ = scipy.optimize.curve_fit(lambda x, a, b: np.exp(a + b * x), df["x"], df["count"] - 1, [0, 0.2])
    close(fit.coef(), expected, 1e-4)


def test_refits_say_when_they_do_not_converge(df):
    for call in ("drop1()", "anova()", "summary()", "add1('~ . + g')", "step(trace=False)"):
        with pytest.warns(ModelWarning, match="did not converge"):
            fit = glm("count ~ x + z", df, "poisson", offset="log(w)", maxit=1)
        with pytest.warns(ModelWarning) as caught:
            str(eval(f"fit.{call}", {"fit": fit}))
        assert str(caught[0].message).startswith("The refit on")


def test_a_start_may_be_named_and_maxit_a_float(df):
    best = glm("count ~ x", df, "poisson").coef()
    for start in (best, best[::-1], best.to_dict(), best.to_numpy()):
        close(glm("count ~ x", df, "poisson", start=start, maxit=1e0).coef(), best)


@pytest.mark.parametrize(
    "slip",
    [
        {"maxit": 2.5},
        {"maxit": "9"},
        {"epsilon": None},
        {"epsilon": 0},
        {"start": 1},
        {"start": "ab"},
        {"start": [1, np.nan]},
        {"start": {"a": 1, "x": 2}},
        {"start": [-9, 0], "family": "poisson(identity)"},
        {"family": object()},
    ],
)
def test_slips_are_refused_by_name(df, slip):
    with pytest.raises(ModelError, match=next(iter(slip))):
        glm("count ~ x", df, **{"family": "poisson", **slip})


@pytest.mark.parametrize("family", ["binomial(log)", "poisson(identity)", "Gamma(identity)"])
def test_profile_intervals_of_hard_links_end_where_the_deviance_has_risen_enough(family):
    frame, (response, misfit, sign) = curved(0), HARD_LINKS[family]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*on the edge")
        fit = glm(f"{response} ~ x + z", frame, family)
    design, y = fit.model_matrix().to_numpy(), frame[response].to_numpy()
    least = misfit(y, design @ fit.coef().to_numpy())
    for end in fit.confint("z").iloc[0]:
        held = least_misfit(family, y, design[:, :2], [3 * sign, 0], end * design[:, 2])
        close(2 * (held - least) / fit.summary().dispersion, 3.841459, 1e-3)
