import json
import math

import numpy as np
import pandas as pd
import pytest
import scipy

from olsformula import DataError, ModelError, ModelWarning, anova, compare, glm, glm_nb, load
from tests.oracle.cases import difference, fitted
from tests.oracle.negative_binomial.record import ANSWERS, cases, frame

RECORDED = list(zip(cases(), json.loads(ANSWERS.read_text())["answers"], strict=True))


def differences(case, answers, fit):
    found = {probe.py: difference(case, probe, answer, fit) for probe, answer in zip(case.probes, answers, strict=True)}
    return {code: words for code, words in found.items() if words}


@pytest.mark.parametrize(("case", "answers"), RECORDED, ids=[case.name for case, _ in RECORDED])
def test_answers_are_those_of_mass(case, answers):
    assert differences(case, answers, fitted(case)) == {}


@pytest.mark.parametrize("route", ["parquet", "dask"])
def test_streams_give_the_answers_of_mass(route, tmp_path):
    case, answers = RECORDED[1]
    if route == "dask":
        source = pytest.importorskip("dask.dataframe").from_pandas(case.frame, npartitions=2)
    else:
        pytest.importorskip("pyarrow")
        source = tmp_path / "counts.parquet"
        case.frame.to_parquet(source, row_group_size=40)
    fit = fitted(case._replace(frame=source))
    for probe, answer in zip(case.probes, answers):
        if "[:9]" not in probe.py:
            assert difference(case, probe, answer, fit) is None, probe.py


def minus_loglik(y, means, theta):
    return -scipy.stats.nbinom.logpmf(y, theta, theta / (theta + means)).sum()


@pytest.mark.parametrize(("mean", "theta"), [(0.5, 1), (5, 0.02), (200, 300), (1e6, 1e6), (1e12, 2)])
def test_theta_is_at_the_maximum(mean, theta):
    random = np.random.default_rng(1)
    y = random.poisson(random.gamma(theta, mean / theta, 400))
    found = glm_nb("y ~ 1", pd.DataFrame({"y": y})).summary()
    if mean > 1e9:  # such counts are gamma variables, and too large for scipy's mass function
        assert found.theta == pytest.approx(scipy.stats.gamma.fit(y, floc=0)[0], rel=1e-7)
        return
    best = scipy.optimize.minimize_scalar(
        lambda log_theta: minus_loglik(y, y.mean(), math.exp(log_theta)), bounds=np.log([theta / 9, theta * 9])
    )
    assert found.theta == pytest.approx(math.exp(best.x), rel=1e-3)
    assert found.twologlik == pytest.approx(-2 * best.fun)


def test_a_local_maximum_at_the_poisson_is_passed_over():
    y = np.array([0, 0, 0, 1, 2, 9, 14, 0, 22, 3] * 3 + [50_000, 50_001])
    data = pd.DataFrame({"y": y, "large": y > 100})
    means = data.groupby("large").y.transform("mean")
    assert ((y - means) ** 2 - y).sum() < 0
    least = min(minus_loglik(y, means, theta) for theta in np.geomspace(0.01, 1e7, 500))
    assert glm_nb("y ~ large", data).loglik() == pytest.approx(-least, abs=0.01)


def test_counts_without_overdispersion_get_the_poisson_fit(tmp_path):
    data = frame().assign(y=np.random.default_rng(0).binomial(10, 0.5, 90))
    with pytest.warns(ModelWarning, match="theta is infinite"):
        fit = glm_nb("y ~ x", data)
    poisson = glm("y ~ x", data, "poisson")
    np.testing.assert_allclose(fit.summary().coefficients, poisson.summary().coefficients, rtol=1e-9)
    np.testing.assert_allclose(fit.rstudent(), poisson.rstudent(), rtol=1e-9)
    assert fit.aic() == pytest.approx(poisson.aic() + 2)
    assert anova(poisson, fit)["Pr(Chi)"].iloc[1] == pytest.approx(1)
    fit.save(tmp_path / "fit.json")
    assert load(tmp_path / "fit.json").summary().theta == math.inf


def test_draws_have_the_variance_of_the_model():
    fit = glm_nb("y ~ 1", frame())
    mean, draws = frame().y.mean(), fit.simulate(2000, seed=1).to_numpy()
    assert draws.mean() == pytest.approx(mean, rel=0.01)
    assert draws.var() == pytest.approx(mean + mean**2 / fit.summary().theta, rel=0.03)


def test_quantile_residuals_lie_within_the_jump_at_each_count():
    fit, y = glm_nb("y ~ x", frame()), frame().y
    theta = fit.summary().theta
    counts = scipy.stats.nbinom(theta, theta / (theta + fit.fitted()))
    probabilities = scipy.stats.norm.cdf(fit.residuals("quantile"))
    assert ((counts.cdf(y - 1) < probabilities) & (probabilities < counts.cdf(y))).all()


def test_cross_validation_estimates_theta_in_each_fold():
    data = frame()
    errors = [
        data.y[data.g == g] - glm_nb("y ~ x", data[data.g != g]).predict(data[data.g == g], type="response")
        for g in "abc"
    ]
    assert glm_nb("y ~ x", data).cv("g").error == pytest.approx((pd.concat(errors) ** 2).mean())


def test_each_group_has_its_own_theta():
    data = frame()
    theta = glm_nb("y ~ x", data[data.g == "b"]).summary().theta
    assert glm_nb("y ~ x", data, by="g")["b"].summary().theta == pytest.approx(theta)


def test_tables_show_theta():
    fit, poisson = glm_nb("y ~ x", frame()), glm("y ~ x", frame(), "poisson")
    theta, explained = fit.summary().theta, 1 - fit.loglik() / fit.update(". ~ 1").loglik()
    lines = [line.split() for line in str(compare(fit)).splitlines()]
    assert ["Theta", f"{theta:.3f}"] in lines
    assert ["Pseudo", "R2", f"{explained:.3f}"] in lines
    assert f"{theta:.4f}" in str(anova(poisson, fit))


def test_separation_is_reported():
    with pytest.warns(ModelWarning, match="no finite estimate of 'gc'"):
        glm_nb("y ~ x + g", frame().assign(y=lambda data: data.y * (data.g != "c")))


def test_mistakes_are_named():
    data = frame()
    with pytest.raises(ModelError, match="glm_nb cannot absorb"):
        glm_nb("y ~ x | firm", data)
    with pytest.raises(ModelError, match="link"):
        glm_nb("y ~ x", data, link="logit")
    with pytest.raises(DataError, match="0 in every row"):
        glm_nb("y ~ x", data.assign(y=0))
    with pytest.raises(ModelError, match="Poisson fits of its link"):
        anova(glm("y ~ x", data, "quasipoisson"), glm_nb("y ~ x", data))
    for family in ("negative.binomial", "negative.binomial(0)", "negative.binomial(k)"):
        with pytest.raises(ModelError, match="number above 0 for theta"):
            glm("y ~ x", data, family)
