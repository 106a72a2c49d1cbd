import numpy as np
import pandas as pd
import pytest
from scipy import stats

from olsformula import ModelError, glm, glm_nb


@pytest.fixture
def df():
    random = np.random.default_rng(5)
    x = random.normal(size=500)
    means = np.exp(1 + 0.4 * x)
    columns = {"n": random.poisson(means), "k": random.binomial(9, means / (4 + means)), "t": random.gamma(3, means)}
    return pd.DataFrame({"x": x, "m": random.poisson(means * random.gamma(2, 0.5, 500)), **columns})


def test_each_lies_uniformly_within_the_jump_at_its_count(df):
    poisson, binomial = glm("n ~ x", df, "poisson"), glm("cbind(k, 9 - k) ~ x", df, "binomial")
    negative = glm_nb("m ~ x", df)
    theta = negative.summary().theta
    for fit, y, distribution in (
        (poisson, df["n"], stats.poisson(poisson.fitted())),
        (binomial, df["k"], stats.binom(9, binomial.fitted())),
        (negative, df["m"], stats.nbinom(theta, theta / (theta + negative.fitted()))),
    ):
        residuals = fit.residuals("quantile")
        places = (stats.norm.cdf(residuals) - distribution.cdf(y - 1)) / distribution.pmf(y)
        assert 0 < places.min() < places.max() < 1
        assert stats.kstest(places, "uniform").pvalue > 0.01
        assert residuals.equals(fit.residuals("quantile"))


def test_a_continuous_family_needs_no_draws(df):
    fit = glm("t ~ x", df, "Gamma(link = log)")
    phi = fit.summary().dispersion
    expected = stats.norm.ppf(stats.gamma.cdf(df["t"], 1 / phi, scale=fit.fitted() * phi))
    assert np.allclose(fit.residuals("quantile"), expected)
    assert np.allclose(glm("t ~ x", df).residuals("quantile"), glm("t ~ x", df).residuals() / glm("t ~ x", df).sigma())


def test_a_stream_is_refused_since_its_draws_would_depend_on_its_blocks(df, tmp_path):
    df.to_parquet(tmp_path / "counts.parquet", row_group_size=100)
    with pytest.raises(ModelError, match=r"residuals\('quantile'\) needs all the rows at once"):
        glm("n ~ x", tmp_path / "counts.parquet", "poisson").residuals("quantile")
