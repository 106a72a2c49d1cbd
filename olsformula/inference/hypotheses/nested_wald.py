"""Wald tests between nested models, as in lmtest's `waldtest`. Each uses the larger model's covariance.

The smaller model is the larger one under linear restrictions. With Q an orthonormal basis of the larger's columns, its
predictors are Q e, and those of the smaller have e = c + A a for any a, where c comes from the offsets. So the
restrictions are N'e = N'c, for a basis N of all that is orthogonal to the columns of A.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from olsformula.distributions import chi_square_tail, f_tail
from olsformula.errors import ModelError
from olsformula.inference.hypotheses.nesting import are_nested, coordinates_within, shares_terms
from olsformula.inference.hypotheses.terms import named_test
from olsformula.inference.results import Column, Role, Tabulated, numbered_rows
from olsformula.models.combinations import FTest
from olsformula.models.covariance import Covariance
from olsformula.models.estimates import Estimates
from olsformula.models.model import Model

_NO_TEST = FTest(math.nan, math.nan, math.nan)


def require_same_covariance(first: Covariance, second: Covariance) -> None:
    if first.description != second.description:
        one, other = (covariance.description or covariance.label for covariance in (first, second))
        raise ModelError(
            f"the fits have different kinds of standard errors: one {one}, and another {other}. "
            "Call robust() on each with the same arguments"
        )


def wald_changes(models: Sequence[Model], estimates: Sequence[Estimates], test: str | None) -> Tabulated:
    """Each model against the one before it."""
    test = named_test(test, default="F")
    if len({model.absorbed_df for model in models}) > 1:
        raise ModelError(
            "a Wald test cannot compare fits that absorb different factors, whose effects have no covariance. "
            "Absorb the same in each"
        )
    tests, not_nested = [_NO_TEST], None
    for pair in pairwise(range(len(models))):
        small, large = sorted(pair, key=lambda position: models[position].rank)
        if are_nested(models[small], models[large]):
            tests.append(_test_within(models[small], models[large], estimates[large]))
        else:
            tests.append(_NO_TEST)
            not_nested = not_nested or pair
    statistics, counts, denominators = np.array(tests).T
    residual_df = np.array([model.df_residual for model in models], dtype=float)
    columns = {
        "Res.Df": Column(Role.RESIDUAL_DF, residual_df),
        "Df": Column(Role.DF, -np.diff(residual_df, prepend=np.nan)),
    }
    if test == "Chisq":
        columns["Chisq"] = Column(Role.STATISTIC, statistics * counts)
        columns["Pr(>Chisq)"] = Column(Role.P_VALUE, chi_square_tail(statistics * counts, counts))
    elif test == "F":
        of_previous = np.roll(residual_df, 1)
        of_larger = np.minimum(residual_df, of_previous)
        denominators = np.where(np.isinf(denominators), of_larger, denominators)
        if (np.isfinite(denominators) & (denominators != of_larger)).any():  # as with clusters
            columns["Den.Df"] = Column(Role.DF, denominators)
        columns["F"] = Column(Role.STATISTIC, statistics)
        columns["Pr(>F)"] = Column(Role.P_VALUE, f_tail(statistics, counts, denominators))
    rows = numbered_rows(len(models))
    return Tabulated(rows=rows, columns=columns, notes=estimates[0].covariance.notes, not_nested=not_nested)


def _test_within(small: Model, large: Model, estimates: Estimates) -> FTest:
    """The test that the large model, whose estimates these are, is the small one."""
    if small.rank == large.rank:
        return _NO_TEST
    shared = set(small.kept_names)
    added = [position for position, name in enumerate(large.kept_names) if name not in shared]
    if len(added) == large.rank - small.rank and shares_terms(small, large):
        return estimates.selected(added).joint_test()
    independent = large.as_independent()
    origin, directions = coordinates_within(small, independent)
    orthogonal = np.linalg.qr(directions, mode="complete").Q[:, small.rank :]
    factor = independent.solution.factor
    restrictions = orthogonal.T @ factor.kept_columns(factor.raw)
    return estimates.combinations(restrictions, columns=factor.kept).joint_test(orthogonal.T @ origin)
