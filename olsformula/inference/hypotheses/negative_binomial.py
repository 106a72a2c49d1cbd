"""Likelihood-ratio tests between negative binomial fits, each with its own theta, and Poisson fits.

A Poisson fit has an infinite theta, which is the edge of its range. Against a negative binomial fit with k more
parameters, the ratio is then an equal mixture of chi-squares on k - 1 and k degrees of freedom (Self and Liang, 1987).
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from olsformula.distributions import chi_square_tail
from olsformula.inference.hypotheses.comparison import first_pair_not_nested
from olsformula.inference.hypotheses.nesting import is_within
from olsformula.inference.results import Column, Role, Tabulated, numbered_rows
from olsformula.models.generalized import ReweightedModel

_ZERO_RATIO = 1e-8  # a chi-square on no degrees of freedom is zero, so only such a ratio lies in its tail


def theta_likelihood_ratios(models: Sequence[ReweightedModel], thetas: Sequence[float]) -> Tabulated:
    """Each model against the one before it. They come in order of size."""
    twice_loglik = np.array([2 * model.loglik for model in models])
    df = np.diff([model.parameter_count for model in models], prepend=np.nan)
    added_thetas = np.diff([model.family.extra_parameters for model in models], prepend=np.nan)
    is_nested = np.array([True, *(is_within(small, large) for small, large in pairwise(models))])
    is_nested &= ~(added_thetas < 0)
    ratios = np.diff(twice_loglik, prepend=np.nan)
    tested = np.where(is_nested & (df > 0), np.maximum(ratios, 0.0), np.nan)
    p_values = chi_square_tail(tested, df)
    with_one_fewer = np.where(df > 1, chi_square_tail(tested, np.maximum(df - 1, 1)), tested < _ZERO_RATIO)
    p_values = np.where(added_thetas > 0, (p_values + with_one_fewer) / 2, p_values)
    columns = {
        "theta": Column(Role.NUMBER, np.array(thetas)),
        "Resid. df": Column(Role.RESIDUAL_DF, np.array([model.df_residual for model in models])),
        "2 x log-lik.": Column(Role.CRITERION, twice_loglik),
        "df": Column(Role.DF, df),
        "LR stat.": Column(Role.LIKELIHOOD_RATIO, ratios),
        "Pr(Chi)": Column(Role.P_VALUE, p_values),
    }
    not_nested = first_pair_not_nested(is_nested[1:].tolist())
    return Tabulated(rows=numbered_rows(len(models)), columns=columns, not_nested=not_nested)
