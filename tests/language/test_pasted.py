"""Formulas written for statsmodels, patsy or formulaic give formulaic's design."""

import formulaic
import numpy as np
import pytest

from olsformula import FormulaError, glm, gls, ols
from olsformula.language.formula import formula_text
from tests.checks import close, same_fit

PASTED = [
    "x + {x**2}",
    "{x + z}:w + {-x} - 1",
    "np.log(x) + np.power(w, 2)",
    "center(x) + scale(z)",
    "standardize(x)",
    "standardize(x, ddof=1) + standardize(z, rescale=False)",
    "Q('a b') + np.sqrt(`a b`)",
    "`a b` * g",
    "C(g, Treatment(reference='b'))",
    "C(g, Treatment('c'))",
    "C(g, Sum)",
    "C(g, Sum())",
    "C(g, Helmert)",
    "C(g, Poly)",
    "C(g, contr.sum)",
    "C(g, contr.treatment('b'))",
    "C(g, contr.treatment(base='c'))",
    "C(g, levels=['c', 'a', 'b'])",
    "bs(x, df=4, degree=2)",
    "0 + bs(x, df=5, include_intercept=True)",
    "bs(x, knots=[3, 5], lower_bound=0, upper_bound=10)",
    "poly(x, degree=2)",
    "0 + cr(x, df=4)",
    "cs(x, df=4, constraints='center') + cc(z, df=3, constraints='center')",
]


@pytest.mark.parametrize("right", PASTED)
def test_the_design_is_formulaics(df, right):
    df["a b"] = df["w"] + df["x"] ** 2
    theirs = formulaic.model_matrix(right, df).to_numpy()
    for formula in (f"y ~ {right}", formulaic.Formula(f"y ~ {right}")):
        fit = ols(formula, df)
        close(fit.model_matrix(), theirs)
        close(fit.predict(df[:1]), theirs[:1] @ np.linalg.lstsq(theirs, df["y"], rcond=None)[0])


def test_braces_are_labelled_as_in_r(df):
    assert ols("{y/w} ~ {x**2}", df).coef().index[1] == "I(x^2)"


@pytest.mark.parametrize(
    ("formula", "message"),
    [("y ~ {x", "never closed"), ("y ~ {}", "cannot stand"), ("y ~ {x)", "cannot stand"), ("y ~ x {z}", "missing")],
)
def test_broken_braces_are_refused(df, formula, message):
    with pytest.raises(FormulaError, match=message):
        ols(formula, df)


@pytest.mark.parametrize(
    ("given", "text"),
    [
        ("y ~ 1", "y ~ 1"),
        ("y ~ 0", "y ~ 0"),
        ("y ~ a * b - 1", "y ~ 0 + a + b + a:b"),
        ("y + z ~ {a + b}", "cbind(y, z) ~ I(a + b)"),
        ("`a - b` ~ `TRUE`", "`a - b` ~ `TRUE`"),
        ("a + b", "~ a + b"),
    ],
)
def test_a_formula_object_becomes_text(given, text):
    assert formula_text(formulaic.Formula(given)) == text


def test_a_formula_object_is_taken_wherever_a_formula_is(df):
    for fitting in (glm, gls):
        same_fit(fitting(formulaic.Formula("y ~ x * g"), df), ols("y ~ x * g", df))
    same_fit(ols("y ~ z", df).update(formulaic.Formula("y ~ x")), ols("y ~ x", df))
    with pytest.raises(FormulaError, match="several parts"):
        ols(formulaic.Formula("y ~ x | g"), df)


def test_a_formula_object_can_be_a_scope_or_a_cluster(df):
    fit = ols("y ~ x + z", df)
    close(fit.drop1(formulaic.Formula("z")), fit.drop1("z"))
    close(fit.add1(formulaic.Formula("x * z + g")), fit.add1("x * z + g"))
    same_fit(fit.step(formulaic.Formula("y ~ x + z + g"), trace=False), ols("y ~ x + z + g", df))
    close(fit.vcov(cluster=formulaic.Formula("firm")), fit.vcov(cluster="firm"))
