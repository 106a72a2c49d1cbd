import numpy as np
import pandas as pd
import pytest

from olsformula import DataError, ModelError, ModelWarning, glm, ols
from tests.checks import close, same_fit


def test_every_form_of_a_binomial_response(df):
    df = df.assign(one=df["event"].astype(int), word=np.where(df["event"], "yes", "no"))
    counts = df.groupby("g", as_index=False).agg(hits=("one", "sum"), trials=("one", "size")).astype({"g": "category"})
    expected = glm("event ~ g", df, "binomial").coef()
    for fit in (
        glm("one ~ g", df, "binomial"),
        glm("word ~ g", df, "binomial"),
        glm("cbind(hits, trials - hits) ~ g", counts, "binomial"),
        glm("hits/trials ~ g", counts, "binomial", weights="trials"),
    ):
        close(fit.coef(), expected, 1e-7)


def test_the_gaussian_family_is_least_squares(df):
    same_fit(glm("y ~ x + g", df, weights="w"), ols("y ~ x + g", df, weights="w"))


def test_large_data_with_a_large_factor_solve_the_score_equations():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"x": random.normal(size=30_000), "g": pd.Categorical(random.integers(40, size=30_000))})
    frame["count"] = random.poisson(np.exp(0.3 * frame["x"] + frame["g"].cat.codes / 40))
    fit = glm("count ~ x + g", frame, "poisson", epsilon=1e-13)
    design, means = fit.model_matrix().to_numpy(), fit.fitted().to_numpy()
    close(design.T @ means, design.T @ frame["count"])
    close(np.diag(fit.vcov()), np.diag(np.linalg.inv(design.T * means @ design)), 1e-6)


def test_separation_is_named_in_a_warning_and_in_the_summary(df):
    df.loc[df["g"] == "c", "event"] = True
    with pytest.warns(ModelWarning, match="Separation.*'gc'"):
        fit = glm("event ~ z + g", df, "binomial")
    assert "Separation" in str(fit.summary())


def test_a_strong_effect_is_not_called_separation():
    random = np.random.default_rng(0)
    x = random.normal(size=2000)
    assert "Separation" not in str(
        glm("y ~ x", {"x": x, "y": 20 * x > random.logistic(size=2000)}, "binomial").summary()
    )


def test_failure_to_converge_is_named(df):
    with pytest.warns(ModelWarning, match="did not converge in 2 iterations"):
        assert "did not converge" in str(glm("count ~ x", df, "poisson", maxit=2).summary())


def test_a_profile_interval_ends_where_the_deviance_has_risen_enough(df):
    fit = glm("event ~ z + x", df, "binomial")
    for end in fit.confint("z").iloc[0]:
        close(glm("event ~ x", df, "binomial", offset=end * df["z"]).deviance() - fit.deviance(), 3.841459, 1e-5)


@pytest.mark.parametrize(
    ("formula", "family", "words"),
    [
        ("count ~ x", "binomial", "between 0 and 1"),
        ("z ~ x", "poisson", "0 or more"),
        ("count ~ x", "Gamma", "above 0"),
        ("g ~ x", "binomial", "more than two outcomes"),
        ("count ~ x", "poison", "Did you mean 'poisson'"),
        ("count ~ x", "poisson(link = 'logit')", "no link"),
    ],
)
def test_impossible_requests(df, formula, family, words):
    with pytest.raises((DataError, ModelError), match=words):
        glm(formula, df, family)


@pytest.mark.parametrize("method", ["stress", "bptest", "dwtest", "boxcox", "shapiro_test", "resettest"])
def test_methods_of_least_squares_refuse(df, method):
    with pytest.raises(ModelError, match="not available for glm"):
        getattr(glm("count ~ x", df, "poisson"), method)()


@pytest.mark.parametrize("family", ["poisson", "negative.binomial(2)", "gaussian"])
def test_rows_of_weight_zero_add_nothing_to_the_likelihood(df, family):
    df = df.assign(used=np.arange(len(df)) % 3)
    without = glm("count ~ z", df[df["used"] > 0], family, weights="used")
    close(glm("count ~ z", df, family, weights="used").aic(), without.aic(), 1e-8)


def test_sigma_is_the_root_of_the_dispersion(df):
    assert glm("count ~ z", df, "poisson").sigma() == 1
    fit = glm("count ~ z", df, "quasipoisson", epsilon=1e-14)
    close(fit.sigma() ** 2, (fit.residuals("pearson") ** 2).sum() / fit.df_residual(), 1e-6)


def test_a_null_model_with_probabilities_above_1_has_no_deviance(df):
    fit = glm("event ~ 0 + g", df.assign(shift=0.1), 'binomial(link = "log")', offset="shift")
    assert np.isnan(fit.summary().null_deviance)


@pytest.mark.parametrize("counts", [(3, 7), (5, 11), (6, 6)])
def test_the_deviance_of_an_exact_fit_is_not_negative(counts):
    summary = glm("y ~ g", {"y": np.repeat(counts, 7), "g": np.repeat(["a", "b"], 7)}, "poisson").summary()
    assert 0 <= summary.deviance < 1e-12
    assert summary.null_deviance >= 0


def test_words_and_numbers_give_the_same_residuals_in_rows_of_weight_zero(df):
    df = df.assign(one=df["event"].astype(int), word=np.where(df["event"], "yes", "no"), used=np.arange(len(df)) % 3)
    words, ones = (glm(f"{response} ~ z", df, "binomial", weights="used") for response in ("word", "one"))
    close(words.residuals("working"), ones.residuals("working"))
