import numpy as np
import pandas as pd
import pytest

from olsformula import DataError, FormulaError, ModelError, ModelWarning, glm, ols
from tests.checks import close


@pytest.mark.parametrize(
    "right",
    [
        "I(x - mean(x))",
        "I(scale(x)^2)",
        "cut(x, 3)",
        "as.numeric(factor(g))",
        "poly(x, z, degree = 2)",
        "ns(x, 3) * g",
        "bs(log(x), df = 5)",
        "I(x > median(x)) + offset(z/max(z))",
        "relevel(factor(firm), 3) + rank(x)",
        "interaction(g, event) + ave(x, firm)",
    ],
)
def test_a_fitted_row_on_its_own_gives_its_fitted_value(df, right):
    fit = ols(f"y ~ {right}", df)
    for row in (0, 77):
        for new in (df.iloc[[row]], df.iloc[row], df.iloc[row].to_dict()):
            close(fit.predict(new), fit.fitted().iloc[[row]])


def test_the_index_is_kept_and_incomplete_rows_are_nan(df):
    new = pd.DataFrame({"x": [1, None, 3], "g": ["a", "b", None]}, ["p", "q", "r"])
    predicted = ols("y ~ x + g", df).predict(new, interval="confidence", se_fit=True)
    assert predicted.columns.tolist() == ["fit", "lwr", "upr", "se.fit"]
    assert predicted.isna().all(axis=1).to_dict() == {"p": False, "q": True, "r": True}


def test_unseen_levels_and_missing_columns_are_named(df):
    fit = ols("y ~ x + g", df)
    with pytest.raises(DataError, match="g has the level 'd'"):
        fit.predict({"x": 1, "g": "d"})
    with pytest.raises(FormulaError, match="no column 'x'"):
        fit.predict({"g": "a"})


def test_a_row_that_an_aliased_fit_cannot_determine_is_nan(df):
    fit = ols("y ~ x + twice", df.assign(twice=2 * df["x"]))
    with pytest.warns(ModelWarning, match="cannot determine 1 new row"):
        assert fit.predict({"x": 1, "twice": [2, 3]}).isna().tolist() == [False, True]


def test_a_prediction_interval_follows_the_weights(df):
    new, by_expression = {"x": [2, 8]}, ols("y ~ x", df, weights="1/x^2")
    by_vector = ols("y ~ x", df, weights=1 / df["x"] ** 2)
    expected = by_vector.predict(new, interval="prediction", weights=[1 / 4, 1 / 64])
    close(by_expression.predict(new, interval="prediction"), expected)
    with pytest.raises(ModelError, match="Pass weights="):
        by_vector.predict(new, interval="prediction")


def test_terms_add_up_to_the_prediction(df):
    fit = ols("y ~ x * g", df)
    terms = fit.predict(df, type="terms")
    close(terms.sum(axis=1) + terms.attrs["constant"], fit.fitted())


def test_simulations_are_seeded_and_have_the_fits_moments(df):
    fit, counts = ols("y ~ x", df, weights="w"), glm("count ~ x", df, "poisson")
    draws = fit.simulate(2000, seed=1)
    assert draws.equals(fit.simulate(2000, seed=1))
    close(np.mean(draws.var(axis=1) * df["w"]), fit.sigma() ** 2, 0.01)
    close(counts.simulate(2000, seed=1).mean(axis=1), counts.fitted(), 0.1)
