"""The analysis of deviance of a generalised linear model, for which each smaller model is refitted."""

from __future__ import annotations

import numpy as np

from olsformula.distributions import chi_square_tail
from olsformula.inference.hypotheses.squares import with_residual_row
from olsformula.inference.hypotheses.terms import change_tests, marginal_changes
from olsformula.inference.results import Column, Role, Tabulated
from olsformula.inference.selection.submodels import Score, Submodels
from olsformula.models.generalized import ReweightedModel


def sequential_deviance(model: ReweightedModel, test: str) -> Tabulated:
    """Type 1: the null model, and then each term added to those before it."""
    null_score = Score(rank=int(model.design.intercept), deviance=model.deviance_without_terms)
    scores = [null_score, *Submodels(model).in_turn(model.design.coded)]
    ranks, deviances = np.array(scores).T
    df = np.diff(ranks, prepend=np.nan)
    change = np.maximum(-np.diff(deviances, prepend=np.nan), 0)
    change[df == 0] = 0.0
    columns = {
        "Df": Column(Role.DF, df),
        "Deviance": Column(Role.DEVIANCE_CHANGE, change),
        "Resid. Df": Column(Role.RESIDUAL_DF, model.nobs - model.absorbed_df - ranks),
        "Resid. Dev": Column(Role.DEVIANCE, deviances),
    }
    columns |= change_tests(df, change, model, test)
    return Tabulated(rows=["NULL", *model.design.labels], columns=columns)


def marginal_deviance(model: ReweightedModel, test_type: int, test: str) -> Tabulated:
    """Types 2 and 3. An F test is against Pearson's estimate of the dispersion, where the family has one."""
    labels = model.design.labels
    df, change = marginal_changes(model.design, Submodels(model), test_type)
    if test == "F":
        pearson_squares = model.dispersion * model.df_residual
        return with_residual_row(model, labels, df=df, sums=change, test=test, residual_squares=pearson_squares)
    if test == "none":
        columns = {"Deviance": Column(Role.DEVIANCE_CHANGE, change), "Df": Column(Role.DF, df)}
    else:
        chi_squares = change / model.dispersion
        columns = {
            "LR Chisq": Column(Role.LIKELIHOOD_RATIO, chi_squares),
            "Df": Column(Role.DF, df),
            "Pr(>Chisq)": Column(Role.P_VALUE, chi_square_tail(chi_squares, df)),
        }
    return Tabulated(rows=labels, columns=columns)
