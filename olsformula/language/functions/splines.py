"""`bs` and `ns`: B-splines and natural cubic splines, with R's knots and R's basis.

A spline of degree d is a polynomial of that degree between knots, with d - 1 continuous derivatives at each. With K
inner knots, and each boundary knot repeated d + 1 times, such curves are spanned by K + d + 1 B-splines. These add up
to 1, so the first is left out unless `intercept` asks for it. Hence df = K + d, or one more with the intercept.

A natural spline is cubic, and has no second derivative at the two boundary knots. Let C be the 2 x p matrix of the
B-splines' second derivatives there. The last p - 2 columns of Q, in C' = Q R, span the coefficients c with C c = 0, and
the basis is the B-splines times those columns. Beyond the boundary it goes on as a straight line. Hence df = K + 1.

Unless they are given, the boundary knots are the range of x, and the inner knots are evenly spaced quantiles of it.
"""

import numpy as np
import scipy

from olsformula import limits
from olsformula.arrays import Array
from olsformula.errors import DataError, warn
from olsformula.language.arguments import one_flag, one_integer, one_number
from olsformula.language.functions.moments import moments
from olsformula.language.functions.vectors import numbered_columns
from olsformula.language.sample import Extent, Sample
from olsformula.language.table import function
from olsformula.language.values import Matrix, Value, numbers

MOST_COLUMNS = 1000
_CUBIC = 3


def _knots(
    sample: Sample,
    x: Array,
    *,
    df: Value | None,
    least_df: int,
    knots: Value | None,
    boundary: Value | None,
    lower: Value | None = None,
    upper: Value | None = None,
) -> tuple[Array, Array]:
    """The inner knots and the two boundary knots. `least_df` is the number of columns without any inner knot."""
    count = _inner_knot_count(sample, df, least_df, knots)
    sample.check_basis(least_df + count)
    ends = _boundary_knots(sample, x, boundary, lower=lower, upper=upper)
    if knots is not None:
        inner = np.sort(numbers(knots))
        if len(inner) > MOST_COLUMNS or not ((inner >= ends[0]) & (inner <= ends[1])).all():
            raise DataError(f"there may be up to {MOST_COLUMNS} knots, all between {ends[0]:g} and {ends[1]:g}")
        return inner, ends
    if not count:
        return np.empty(0), ends
    is_whole_range = boundary is None and lower is None and upper is None
    inside = x if is_whole_range else np.where((x >= ends[0]) & (x <= ends[1]), x, np.nan)
    probabilities = np.linspace(0, 1, count + 2)[1:-1]
    return _off_the_boundary(sample.quantiles(inside, probabilities), ends), ends


def _boundary_knots(
    sample: Sample, x: Array, boundary: Value | None, *, lower: Value | None, upper: Value | None
) -> Array:
    if boundary is None:
        learned = moments(sample, x)
        first = learned.least if lower is None else one_number(lower, "a bound")
        last = learned.most if upper is None else one_number(upper, "a bound")
        ends = np.array([first, last])
    else:
        ends = np.sort(numbers(boundary))
    if len(ends) != 2 or not np.isfinite(ends).all() or ends[0] >= ends[1]:
        raise DataError("a spline needs finite values that are not all the same, or two distinct Boundary.knots")
    return ends


def _inner_knot_count(sample: Sample, df: Value | None, least_df: int, knots: Value | None) -> int:
    if df is None:
        return 0 if knots is None else len(knots)
    count = one_integer(df, "df", 1, MOST_COLUMNS) - least_df
    if knots is not None and len(knots) != count:
        raise DataError(f"these knots give df = {least_df + len(knots)}. Give df or knots, not both")
    if count < 0:
        sample.decide(lambda: warn(f"In {sample.node.text}, df is too small, so {least_df} is used."))
    return max(0, count)


def _off_the_boundary(inner: Array, ends: Array) -> Array:
    """Tied data can put a quantile on the boundary. It moves in by an eighth of the way to the next knot."""
    for end in ends:
        others = inner[inner != end]
        if len(others):
            nearest = others[np.abs(others - end).argmin()]
            inner = np.where(inner == end, end + (nearest - end) / 8, inner)
    return inner


def _all_knots(inner: Array, ends: Array, degree: int) -> Array:
    return np.concatenate([np.repeat(ends[0], degree + 1), inner, np.repeat(ends[1], degree + 1)])


def _b_splines_kept(count: int, *, intercept: bool) -> Array:
    """The coefficients that pick out each B-spline of the basis, one to a column."""
    identity = np.eye(count)
    return identity if intercept else identity[:, 1:]


@function("bs")
def b_spline(
    sample: Sample,
    x: Value,
    df: Value | None = None,
    knots: Value | None = None,
    degree: Value | int = 3,
    intercept: Value | bool = False,
    boundary_knots: Value | None = None,
    warn_outside: Value | bool = True,
    *,
    include_intercept: Value | None = None,
    lower_bound: Value | None = None,
    upper_bound: Value | None = None,
) -> Matrix:
    """The last three arguments are patsy's, for formulas from statsmodels."""
    if include_intercept is not None:
        if not isinstance(intercept, bool):
            raise DataError("give intercept or include_intercept, not both")
        intercept = include_intercept
    if boundary_knots is not None and (lower_bound is not None or upper_bound is not None):
        raise DataError("give Boundary.knots or the bounds, not both")
    values = numbers(x)
    power = one_integer(degree, "the degree", 1, limits.DEGREE)
    has_intercept = one_flag(intercept, "intercept")
    least_df = power + 1 if has_intercept else power
    inner, ends = _knots(
        sample,
        values,
        df=df,
        least_df=least_df,
        knots=knots,
        boundary=boundary_knots,
        lower=lower_bound,
        upper=upper_bound,
    )
    warns = one_flag(warn_outside, "warn.outside") and sample.rows is Extent.NEW
    if warns and ((values < ends[0]) | (values > ends[1])).any():
        warn(f"{sample.node.text} is extrapolated beyond its boundary knots, {ends[0]:g} and {ends[1]:g}.")
    selection = _b_splines_kept(len(inner) + power + 1, intercept=has_intercept)
    spline = scipy.interpolate.BSpline(_all_knots(inner, ends, power), selection, power)
    return numbered_columns(spline(values).T)


@function("ns")
def natural_spline(
    sample: Sample,
    x: Value,
    df: Value | None = None,
    knots: Value | None = None,
    intercept: Value | bool = False,
    boundary_knots: Value | None = None,
) -> Matrix:
    """The cubic B-splines without curvature at the boundary, continued as straight lines beyond it."""
    values = numbers(x)
    has_intercept = one_flag(intercept, "intercept")
    least_df = 2 if has_intercept else 1
    inner, ends = _knots(sample, values, df=df, least_df=least_df, knots=knots, boundary=boundary_knots)
    if np.isin(inner, ends).any():
        raise DataError("a knot lies on the boundary, as happens with many tied values. Give knots inside it")
    all_knots = _all_knots(inner, ends, _CUBIC)
    selection = _b_splines_kept(len(inner) + _CUBIC + 1, intercept=has_intercept)
    curvature = scipy.interpolate.BSpline(all_knots, selection, _CUBIC)(ends, nu=2)
    straight_ended = np.linalg.qr(curvature.T, mode="complete").Q[:, 2:]
    spline = scipy.interpolate.BSpline(all_knots, selection @ straight_ended, _CUBIC)
    nearest = np.clip(values, *ends)
    rows = spline(nearest)
    beyond = np.flatnonzero(nearest != values)
    rows[beyond] += (values - nearest)[beyond, np.newaxis] * spline(nearest[beyond], nu=1)
    return numbered_columns(rows.T)
