"""A refit is the model that the same arguments would give from the start."""

import numpy as np
import pytest

from olsformula import FormulaError, ModelError, glm, ols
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


def test_update_changes_or_removes_env(df):
    fit = ols("y ~ I(k * x)", df, env={"k": 2}, weights=df["w"])
    close(fit.update(env={"k": 4}).coef(), fit.coef() / [1, 2])
    same_fit(fit.update(". ~ x", env=None), ols("y ~ x", df, weights="w"))
    with pytest.raises(FormulaError, match="'k'"):
        fit.update(env=None)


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
