"""Each kind of model's replicates are plain fits to the same resamples."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from olsformula import aov, glm, glm_nb, gls, ivreg, lmer, ols, rlm

REPLICATES = 3
TERMS = "x + day + g + offset(w / 9)"
OF_INDEPENDENT_ROWS = {
    "aov": partial(aov, f"y ~ {TERMS}", weights="w"),
    "binomial": partial(glm, f"cbind(count, trials) ~ {TERMS}", family="binomial", epsilon=1e-12),
    "gamma": partial(glm, f"exp(y / 4) ~ {TERMS}", family='Gamma(link = "log")', weights="w", epsilon=1e-14),
    "glm_nb": partial(glm_nb, f"count ~ {TERMS}", weights="w", epsilon=1e-12),
    "huber": partial(rlm, f"y ~ {TERMS}", weights="w"),
    "bisquare": partial(rlm, f"y ~ {TERMS}", psi="bisquare"),
    "unequal variances": partial(gls, f"y ~ {TERMS}", weights="varPower(form = ~ w)"),
    "ivreg": partial(ivreg, f"y ~ {TERMS} | z + day + g", weights="w"),
    "absorbed": partial(ols, f"y ~ {TERMS} | site", weights="w"),
    "absorbed ivreg": partial(ivreg, "y ~ day + g | site | x ~ z", weights="w"),
}
OF_GROUPED_ROWS = {
    "corAR1": partial(gls, f"y ~ {TERMS}", correlation="corAR1(form = ~ 1 | unit)"),
    "corCompSymm": partial(gls, f"y ~ {TERMS}", correlation="corCompSymm(form = ~ 1 | unit)", method="ML"),
    "lmer": partial(lmer, f"y ~ {TERMS} + (1 | unit)", weights="w"),
    "absorbed units": partial(ols, f"y ~ {TERMS} | unit + site"),
}


@pytest.fixture(scope="module")
def data():
    random, rows = np.random.default_rng(3), 150
    unit, z = random.integers(20, size=rows), random.normal(size=rows)
    x = z + random.normal(size=rows)
    return pd.DataFrame(
        {
            "y": x + 2 * random.normal(size=20)[unit] + random.standard_t(5, rows),
            "count": random.poisson(np.exp(1.5 + x / 4) * random.gamma(2, 0.5, rows)),
            "trials": random.integers(1, 9, rows),
            "x": np.where(np.arange(rows) % 40 == 7, np.nan, x),
            "z": z,
            "day": pd.Timestamp("2022-01-01") + pd.to_timedelta(random.integers(400, size=rows), "D"),
            "g": random.choice(["a", "b", "c"], rows),
            "w": random.uniform(0.5, 3, rows),
            "site": random.integers(4, size=rows),
            "unit": unit,
        }
    )


def drawn(size):
    return np.random.default_rng(1).integers(size, size=(REPLICATES, size))


@pytest.mark.parametrize("kind", OF_INDEPENDENT_ROWS)
def test_rows_are_drawn(data, kind):
    fit_to, rows = OF_INDEPENDENT_ROWS[kind], data.dropna()
    expected = [fit_to(rows.iloc[each]).coef() for each in drawn(len(rows))]
    assert_allclose(fit_to(data).boot(REPLICATES, seed=1).draws, expected, rtol=1e-5)


@pytest.mark.parametrize("kind", OF_INDEPENDENT_ROWS | OF_GROUPED_ROWS)
def test_clusters_are_drawn_and_one_drawn_twice_counts_as_two(data, kind):
    fit_to = (OF_INDEPENDENT_ROWS | OF_GROUPED_ROWS)[kind]
    units = [rows for _, rows in data.dropna().groupby("unit", sort=False)]
    resamples = [pd.concat(units[at].assign(unit=draw) for draw, at in enumerate(each)) for each in drawn(len(units))]
    expected = [fit_to(resample).coef() for resample in resamples]
    assert_allclose(fit_to(data).boot(REPLICATES, cluster="unit", seed=1).draws, expected, rtol=1e-5)
