"""The analysis of deviance of a generalised linear model, for which each smaller model is refitted."""

from __future__ import annotations

import numpy as np

from olsformula.arrays import Array
from olsformula.distributions import chi_square_tail, f_tail
from olsformula.inference.hypotheses.terms import change_tests, marginal_changes
from olsformula.inference.results import RESIDUALS, Column, Role, Tabulated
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
    """Types 2 and 3."""
    labels = model.design.labels
    df, change = marginal_changes(model.design, Submodels(model), test_type)
    if test == "F":
        return _against_pearson(model, df, change)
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


def _against_pearson(model: ReweightedModel, df: Array, change: Array) -> Tabulated:
    """car's F tests, which use Pearson's estimate of the dispersion even where the family fixes it."""
    squares = model.pearson_squares
    with np.errstate(all="ignore"):
        f_values = np.where(df > 0, change / df / model.per_degree_of_freedom(squares), np.nan)
    columns = {
        "Sum Sq": Column(Role.SUM_OF_SQUARES, np.append(change, squares)),
        "Df": Column(Role.DF, np.append(df, model.df_residual)),
        "F value": Column(Role.STATISTIC, np.append(f_values, np.nan)),
        "Pr(>F)": Column(Role.P_VALUE, np.append(f_tail(f_values, df, model.df_residual), np.nan)),
    }
    return Tabulated(rows=[*model.design.labels, RESIDUALS], columns=columns, residual_row=RESIDUALS)
