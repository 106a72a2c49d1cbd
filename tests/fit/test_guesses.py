import re

import pytest

from olsformula import ModelError, glm, gls, lmer, ols
from olsformula.fit.guesses import OUR_NAMES


@pytest.mark.parametrize(
    ("guess", "ours"),
    [("coefficients", "coef()"), ("params", "coef()"), ("resid", "residuals()"), ("AIC", "aic()"), ("fit", ".fit()")],
)
def test_a_guess_is_answered_with_our_name(df, guess, ours):
    with pytest.raises(ModelError, match=re.escape(ours)):
        getattr(ols("y ~ x", df), guess)


def test_a_slip_is_answered_with_the_nearest_method(df):
    with pytest.raises(AttributeError, match="Did you mean 'hatvalues'"):
        ols("y ~ x", df).hat_values()


@pytest.mark.parametrize("fitter", [ols, glm, gls])
def test_a_guessed_argument_is_answered(df, fitter):
    with pytest.raises(ModelError, match=rf"{fitter.__name__} has no argument 'vcov'. Use .robust"):
        fitter("y ~ x", df, vcov="HC3")
    with pytest.raises(TypeError, match="Did you mean 'subset'"):
        fitter("y ~ x", df, subste="x > 2")


@pytest.mark.parametrize("method", ["hatvalues", "robust", "simulate", "drop1", "step", "bptest", "outlier_test"])
def test_a_method_of_other_fits_is_absent_and_says_so(df, method):
    fit = gls("y ~ x", df)
    assert method not in dir(fit)
    assert not hasattr(fit, method)
    with pytest.raises(ModelError, match=f"{method} is not available for gls"):
        getattr(fit, method)()


@pytest.mark.parametrize(
    "guess", [guess for guess, ours in OUR_NAMES.items() if re.fullmatch(r"fit\.\S+( for \w+)?", ours)]
)
def test_each_answer_names_what_exists_and_no_guess_does(df, guess):
    fits = [ols("y ~ x + g", df), glm("count ~ x + g", df, "poisson"), lmer("y ~ 1 + (1 | g)", df)]
    method, *attributes = re.findall(r"\.(\w+)", re.sub(r'".*?"', "", OUR_NAMES[guess]))
    found = [getattr(fit, method) for fit in fits if hasattr(fit, method)]
    assert any(not attributes or hasattr(each(), attributes[0]) for each in found)
    assert not any(hasattr(fit, guess) for fit in fits)


@pytest.mark.parametrize(
    ("guess", "ours"), [("params", "fit.coef()"), ("residuals", "fits[key].residuals"), ("tidi", "Did you mean 'tidy'")]
)
def test_many_fits_answer_guesses(df, guess, ours):
    fits = ols("cbind(y, exp(y)) ~ x", df)
    with pytest.raises(ModelError, match=re.escape(ours)):
        getattr(fits, guess)
    assert not hasattr(fits, guess)


@pytest.mark.parametrize(("guess", "link"), [("logistic", "logit"), ("logit", "logit"), ("Probit", "probit")])
def test_a_link_given_as_the_family_is_answered_with_a_family_that_runs(df, guess, link):
    with pytest.raises(ModelError, match="is not a family") as raised:
        glm("I(count > 2) ~ x", df, guess)
    family = str(raised.value).partition("family=")[2].strip("'")
    expected = glm("I(count > 2) ~ x", df, f"binomial({link})").coef()
    assert glm("I(count > 2) ~ x", df, family).coef().equals(expected)


def test_a_missing_method_names_what_to_use(df):
    with pytest.raises(ModelError, match=r"Use drop1\(\) for fixed terms"):
        lmer("y ~ 1 + (1 | g)", df).step()
    with pytest.raises(ModelError, match=r"residuals\('normalized'\)"):
        gls("y ~ x", df).check()
