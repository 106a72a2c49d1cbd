"""A refit is the model that the same arguments would give from the start."""

import numpy as np
import pytest
import scipy

from olsformula import FormulaError, ModelError, ModelWarning, glm, gls, ols
from tests.checks import close, same_fit

OPTIONS = {"weights": "w", "offset": "z / 5", "subset": "firm > 1", "contrasts": {"g": "contr.helmert"}}


@pytest.fixture(params=["ols", "glm"])
def fitter(request, df):
    if request.param == "ols":
        return lambda terms, data=df, **changes: ols(f"count ~ {terms}", data, **OPTIONS | changes)
    return lambda terms, data=df, **changes: glm(
        f"count ~ {terms}", data, "poisson(sqrt)", epsilon=1e-13, **OPTIONS | changes
    )


def test_update_and_step_keep_every_argument(fitter, df):
    same_fit(fitter("x + g").update(". ~ . + z"), fitter("x + g + z"))
    same_fit(fitter("x + g").update(data=df.head(120)), fitter("x + g", df.head(120)))
    same_fit(fitter("g").step("~ . + x", trace=False), fitter("g + x"))
    same_fit(fitter("x + g").robust(cluster="firm").update(". ~ g"), fitter("g").robust(cluster="firm"))


def test_tables_of_refits_keep_every_argument(fitter):
    whole, without_x = fitter("x + g").deviance(), fitter("g").deviance()
    without_g = fitter("x", contrasts=None).deviance()
    column = "RSS" if "RSS" in fitter("g").drop1() else "Deviance"
    close(fitter("x + g").drop1()[column], [whole, without_x, without_g])
    close(fitter("g").add1("~ . + x")[column], [without_x, whole])
    close(fitter("x + g").anova(type=2, test="F")["Sum Sq"].iloc[:2], [without_x - whole, without_g - whole], 1e-7)


@pytest.mark.parametrize("contrast", ["contr.treatment", "contr.SAS", "contr.sum"])
def test_type_3_of_a_glm_drops_columns_that_sum_to_zero(df, contrast):
    columns = glm("count ~ g * z", df, "poisson", contrasts={"g": "contr.sum"}).model_matrix().iloc[:, 1:]
    columns = columns.set_axis(list("abcde"), axis=1).assign(count=df["count"])
    whole = glm("count ~ .", columns, "poisson")
    expected = [whole.update(f". ~ . - {gone}").deviance() - whole.deviance() for gone in ("a - b", "c", "d - e")]
    close(glm("count ~ g * z", df, "poisson", contrasts={"g": contrast}).anova(type=3)["LR Chisq"], expected, 1e-6)


def test_type_3_keeps_a_factor_with_fewer_contrasts(df):
    df["score"] = (df["g"] == "b") - 1 / 3
    close(ols("y ~ C(g, contr.treatment, 1) * x", df).anova(type=3), ols("y ~ score * x", df).anova(type=3))


def test_a_chosen_model_keeps_its_rows_until_other_data_are_given(df):
    df["junk"] = df["w"].mask(df.index < 5)
    with pytest.warns(ModelWarning, match="195 rows"):
        forward = ols("y ~ x", df).step("~ . + junk", k=20, trace=False)
    for chosen in (forward, ols("y ~ x + junk", df).step(k=20, trace=False)):
        same_fit(chosen.update(". ~ . + z"), ols("y ~ x + z", df.iloc[5:]))
        same_fit(chosen.update(data=df[["x", "y"]]), ols("y ~ x", df))


def test_update_changes_or_removes_env(df):
    fit = ols("y ~ I(k * x)", df, env={"k": 2}, weights=df["w"])
    close(fit.update(env={"k": 4}).coef(), fit.coef() / [1, 2])
    same_fit(fit.update(". ~ x", env=None), ols("y ~ x", df, weights="w"))
    with pytest.raises(FormulaError, match="'k'"):
        fit.update(env=None)


@pytest.mark.parametrize("kind", [1, 2, 3])
def test_anova_uses_or_refuses_its_test(df, kind):
    linear = ols("y ~ z + g", df)
    fits = [linear, glm("y ~ z + g", df), gls("y ~ z + g", df)] + ([linear.robust()] if kind > 1 else [])
    for fit in fits:
        by_f, by_chi_square = (fit.anova(type=kind, test=test).loc["g"] for test in ("F", "Chisq"))
        close(by_f.iloc[-1], scipy.stats.f.sf(by_f.iloc[-2], 2, 196))
        close(by_chi_square.iloc[-1], scipy.stats.chi2.sf(2 * by_f.iloc[-2], 2))
        with pytest.raises(ModelError, match="test must be"):
            fit.anova(type=kind, test="bogus")
    for fit in fits[:2]:
        assert not fit.anova(type=kind, test="none").columns.str.startswith("Pr").any()


def test_a_robust_glm_gives_the_f_test_that_is_asked_for(df):
    fit = glm("count ~ x + g", df, "poisson").robust()
    chi_square = fit.anova(type=2).loc["g", "Chisq"]
    close(fit.anova(type=2, test="F").loc["g", "Pr(>F)"], scipy.stats.f.sf(chi_square / 2, 2, 196))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda fit: fit.step(k=np.nan), "k must"),
        (lambda fit: fit.drop1(k=-1), "k must"),
        (lambda fit: fit.step(steps=1.5), "steps must"),
        (lambda fit: fit.add1(3), "scope must"),
        (lambda fit: fit.add1("~ . + z + offset(w)"), "not offsets"),
    ],
)
def test_slips_are_refused(df, call, words):
    with pytest.raises(ModelError, match=words):
        call(ols("y ~ x", df))


def test_gls_fits_have_no_f_test_between_them(df):
    with pytest.raises(ModelError, match="Chisq"):
        gls("y ~ x", df).anova(gls("y ~ x", df, weights="varExp(~ x)"), test="F")
