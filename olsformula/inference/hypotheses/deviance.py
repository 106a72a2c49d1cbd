"""The analysis of deviance of a generalised linear model, for which each smaller model is refitted."""

from __future__ import annotations

import numpy as np

from olsformula.distributions import chi_square_tail
from olsformula.inference.hypotheses.squares import squares_columns
from olsformula.inference.hypotheses.terms import change_tests, marginal_changes, response_line, typed_heading
from olsformula.inference.results import Tabulated
from olsformula.inference.selection.submodels import Score, Submodels
from olsformula.models.generalized import GeneralizedModel

_TITLE = "Analysis of Deviance Table"


def sequential_deviance(model: GeneralizedModel, test: str) -> Tabulated:
    terms, submodels = model.design.coded, Submodels(model)
    scores = [Score(int(model.design.intercept), model.null_deviance)]
    scores += [submodels.score(terms[: count + 1]) for count in range(len(terms))]
    ranks, deviances = np.array(scores).T
    df = np.diff(ranks, prepend=np.nan)
    change = np.maximum(-np.diff(deviances, prepend=np.nan), 0)
    change[df == 0] = 0.0
    columns = {"Df": df, "Deviance": change, "Resid. Df": model.nobs - ranks, "Resid. Dev": deviances}
    heading = [_TITLE, "", f"Model: {model.family.name}, link: {model.link.name}", "", response_line(model), ""]
    heading += ["Terms added sequentially (first to last)", "", ""]
    return Tabulated(heading, ["NULL", *model.design.labels], columns | change_tests(df, change, model, test))


def marginal_deviance(model: GeneralizedModel, test_type: int, test: str) -> Tabulated:
    """Types 2 and 3. An F test is against Pearson's estimate of the dispersion, where the family has one."""
    labels = model.design.labels
    df, change = marginal_changes(model.design, Submodels(model), test_type)
    if test == "F":
        columns = squares_columns(model, df, change, test, residual_squares=model.dispersion * model.df_residual)
        return Tabulated(typed_heading("Anova Table", test_type, model), [*labels, "Residuals"], columns)
    heading = typed_heading(_TITLE, test_type, model)
    if test == "none":
        return Tabulated(heading, labels, {"Deviance": change, "Df": df})
    scaled = change / model.dispersion
    return Tabulated(heading, labels, {"LR Chisq": scaled, "Df": df, "Pr(>Chisq)": chi_square_tail(scaled, df)})
