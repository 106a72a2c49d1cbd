"""The F tests and effect sizes of the terms in error strata. Each term is set against its own stratum's residuals."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from olsformula.design.design import INTERCEPT
from olsformula.distributions import f_tail
from olsformula.errors import ModelError
from olsformula.inference.hypotheses.effect_sizes import eta_squared_table
from olsformula.inference.results import RESIDUALS, Column, Role, Tabulated
from olsformula.inference.squares_unit import AS_GIVEN, SquaresUnit
from olsformula.models.strata.stratum import Stratum


def stratum_squares(stratum: Stratum, *, relative: bool = False) -> Tabulated:
    """Without residual degrees of freedom there are no tests, and no row for the residuals.

    With `relative` the sums stay in a unit of their own, in which they are finite for any response.
    """
    shown = [position for position, term in enumerate(stratum.terms) if term != INTERCEPT]
    rows, df, norms = [stratum.terms[position] for position in shown], stratum.df[shown], stratum.norms[shown]
    if stratum.residual_df:
        rows.append(RESIDUALS)
        df = np.append(df, stratum.residual_df)
        norms = np.append(norms, stratum.residual_norm)
    unit = SquaresUnit.near(norms.max(initial=0.0))
    shown_unit = AS_GIVEN if relative else unit
    sums = unit.squared(norms)
    means = sums / df
    columns = {
        "Df": Column(Role.DF, df),
        "Sum Sq": Column(Role.SUM_OF_SQUARES, shown_unit.restored(sums)),
        "Mean Sq": Column(Role.MEAN_SQUARE, shown_unit.restored(means)),
    }
    if not stratum.residual_df:
        return Tabulated(rows=rows, columns=columns)
    with np.errstate(all="ignore"):
        ratios = np.append(means[:-1] / means[-1], np.nan)
    columns["F value"] = Column(Role.STATISTIC, ratios)
    columns["Pr(>F)"] = Column(Role.P_VALUE, f_tail(ratios, df, stratum.residual_df))
    return Tabulated(rows=rows, columns=columns, residual_row=RESIDUALS)


def partial_eta_squared(strata: Sequence[Stratum], level: float) -> tuple[list[str], Tabulated]:
    """The stratum of each term that has a test, and its share of its own and that stratum's residual squares."""
    tables = {}
    for stratum in strata:
        if stratum.residual_df and any(term != INTERCEPT for term in stratum.terms):
            squares = stratum_squares(stratum, relative=True)
            tables[stratum.name] = eta_squared_table(squares, partial=True, level=level)
    if not tables:
        raise ModelError("no stratum has both a term and residuals, so no effect can be measured")
    stacked = zip(*(table.columns.values() for table in tables.values()))
    columns = {
        name: Column(parts[0].role, np.concatenate([part.values for part in parts]))
        for name, parts in zip(("Eta2_partial", "CI", "CI_low", "CI_high"), stacked)
    }
    groups = [name for name, table in tables.items() for _ in table.rows]
    return groups, Tabulated(rows=[row for table in tables.values() for row in table.rows], columns=columns)
