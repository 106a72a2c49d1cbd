"""The classical tests of constant variance, independence, linearity, normality and outliers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from itertools import repeat

import numpy as np
import scipy

from olsformula import limits
from olsformula.arrays import Array, ratio
from olsformula.distributions import chi_square_tail, two_sided_p
from olsformula.errors import ModelError, whole_number
from olsformula.inference.diagnostics.influence import Influence, measure
from olsformula.inference.diagnostics.residuals import Residuals, added_squares, z_scores
from olsformula.inference.results import Column, Role, Tabulated, Tested
from olsformula.models.combinations import FTest

SHAPIRO_ROWS = 5000


def _chi_square(method: str, name: str, statistic: float, df: int) -> Tested:
    return Tested(method, name, statistic, {"df": df}, float(chi_square_tail(statistic, df)))


def breusch_pagan(residuals: Residuals, *, studentize: bool) -> Tested:
    """Do the model's columns explain the squared residuals?"""
    if residuals.model.rank < 2:
        raise ModelError("the Breusch-Pagan test needs an intercept and at least one predictor")
    squares = residuals.scaled**2
    excess = squares - squares.mean()
    explained = float(residuals.unweighted().explained_squares(excess))
    if studentize:
        method = "studentized Breusch-Pagan test"
        variance = float(excess @ excess) / len(excess)
    else:
        method = "Breusch-Pagan test"
        variance = 2 * float(squares.mean()) ** 2  # of the square of a normal error
    return _chi_square(method, "BP", ratio(explained, variance), residuals.model.rank - 1)


def score_test_of_variance(residuals: Residuals) -> Tested:
    """Do the fitted values explain the squared residuals?"""
    squares = residuals.scaled**2
    fitted = z_scores(residuals.fitted)
    if residuals.model.rank <= residuals.model.design.intercept:
        raise ModelError("the fitted values are constant, so the variance cannot change with them")
    statistic = ratio(float(squares @ fitted) ** 2, 2 * float(fitted @ fitted) * float(squares.mean()) ** 2)
    return _chi_square("Non-constant Variance Score Test", "Chisquare", statistic, 1)


def breusch_godfrey(residuals: Residuals, order: int) -> Tested:
    """Do earlier residuals explain this one?"""
    values = residuals.scaled
    most = min(residuals.model.df_residual - 1, limits.BASIS_CELLS // residuals.size, limits.COLUMNS)
    order = whole_number("order", order, 1, most)
    lagged = np.zeros((order, len(values)))
    for row, pairs in zip(lagged, residuals.pairs(order)):
        row[pairs.later] = values[pairs.earlier]
    statistic = len(values) * ratio(added_squares(residuals, lagged)[0], float(values @ values))
    return _chi_square(
        f"Breusch-Godfrey test for serial correlation of order up to {order}", "LM test", statistic, order
    )


def reset(residuals: Residuals, powers: Sequence[float]) -> Tested:
    """Do powers of the fitted values add to the fit?"""
    if not powers or not all(power == int(power) and 2 <= power <= 10 for power in powers):
        raise ModelError(f"power must hold whole numbers from 2 to 10, not {powers}")
    model, fitted = residuals.model, residuals.fitted
    is_polynomial = sorted(powers) == list(range(2, len(powers) + 2))
    spans_the_same = model.design.constant and is_polynomial and not model.data.request.offsets
    if model.design.intercept or spans_the_same:  # so that the test does not depend on the response's origin
        fitted = fitted - fitted.mean()
    fitted = fitted / (np.abs(fitted).max() or 1)
    # Repeated products are much faster than numpy's general power.
    columns = np.array([math.prod(repeat(fitted, int(power))) for power in powers])
    gain, count = added_squares(residuals, residuals.whitened(columns))
    df = model.df_residual - count
    if not count or df < 1:
        raise ModelError(
            "powers of the fitted values add nothing that can be tested: the model has too few distinct rows"
        )
    rss = 1.0 if model.deviance_root else 0.0  # in the units of `gain`
    test = FTest(ratio(gain / count, (rss - gain) / df), count, df)
    return Tested("RESET test", "RESET", test.value, {"df1": count, "df2": df}, test.p_value)


def shapiro_wilk(values: Array) -> Tested:
    if not 3 <= len(values) <= SHAPIRO_ROWS:
        raise ModelError(
            f"the Shapiro-Wilk test takes 3 to {SHAPIRO_ROWS:,} rows, not {len(values):,}. Use check() or plot(which=2)"
        )
    if not values.any():
        raise ModelError("the residuals are all zero")
    statistic, p_value = scipy.stats.shapiro(values / np.abs(values).max())
    return Tested("Shapiro-Wilk normality test", "W", float(statistic), {}, float(p_value))


def outliers(residuals: Residuals, influence: type[Influence], *, cutoff: float, most: int) -> tuple[Tabulated, bool]:
    """The rows whose studentised residuals stand out even after Bonferroni's correction, and whether any do.

    If none does, the table holds the largest.
    """
    model = residuals.model
    studentized = residuals.of_rows(partial(measure, influence, influence.studentized))
    sizes = np.nan_to_num(np.abs(studentized), nan=-1.0)
    rows = np.argpartition(-sizes, min(most, len(sizes)) - 1)[:most]
    rows = rows[np.lexsort((rows, -sizes[rows]))]
    tails = two_sided_p(studentized[rows], model.test_df - 1)
    corrected = tails * np.count_nonzero(sizes >= 0)
    count = int(np.count_nonzero(corrected <= cutoff))
    shown = slice(max(count, 1))
    columns = {
        "rstudent": Column(Role.STATISTIC, studentized[rows][shown]),
        "unadjusted p-value": Column(Role.P_VALUE, tails[shown]),
        "Bonferroni p": Column(Role.P_VALUE, np.where(corrected > 1, np.nan, corrected)[shown]),
    }
    return Tabulated(rows=residuals.frame.index()[rows[shown]].tolist(), columns=columns), count > 0
