"""`cr`, `cs` and `cc`: formulaic's cubic regression splines, which are those of patsy and of R's mgcv.

A coefficient is the value of the curve at one knot, so the columns add up to 1. `cr` and `cs` are straight beyond the
outer knots, and `cc` joins its two ends. The knots lie at quantiles of the distinct values of x. The constraint
"center" takes away the one direction in which the curve has a mean over the sample.

formulaic learns all that from one array without gaps. Here it is learned through the `Sample`, so that missing values
and streams work too.
"""

from functools import partial
from typing import Any

import numpy as np

from olsformula import limits
from olsformula.arrays import Array, add_each
from olsformula.errors import DataError
from olsformula.language.arguments import one_integer, one_number, one_word
from olsformula.language.functions.splines import MOST_COLUMNS
from olsformula.language.functions.vectors import numbered_columns
from olsformula.language.sample import Sample
from olsformula.language.table import function
from olsformula.language.values import Matrix, Value, has_words, numbers

_EXTRAPOLATIONS = ("extend", "clip", "na", "zero", "raise")


@function("cr", "cs", "cc")
def cubic_regression_spline(
    sample: Sample,
    x: Value,
    df: Value | None = None,
    knots: Value | None = None,
    lower_bound: Value | None = None,
    upper_bound: Value | None = None,
    constraints: Value | None = None,
    *,
    extrapolation: Value | str = "extend",
) -> Matrix:
    if (df is None) == (knots is None):
        raise DataError("give either df or knots")
    beyond = one_word(extrapolation, "extrapolation")
    if beyond not in _EXTRAPOLATIONS:
        raise DataError(f"extrapolation must be one of {', '.join(_EXTRAPOLATIONS)}, not {beyond!r}")
    is_centred = has_words(constraints)
    if has_words(constraints) and one_word(constraints, "constraints") != "center":
        raise DataError('constraints must be "center" or a matrix')
    restrictions = None if constraints is None or is_centred else _as_rows(constraints)

    lost_columns = int(is_centred) if restrictions is None else len(restrictions)
    settings = _size_settings(sample, df, knots, lost_columns=lost_columns)
    settings["cyclic"] = sample.function_name == "cc"
    for argument, bound in (("lower_bound", lower_bound), ("upper_bound", upper_bound)):
        if bound is not None:
            settings[argument] = one_number(bound, argument)

    values = numbers(x)
    if np.isinf(values).any():
        raise DataError("a spline needs finite values. Set the infinite ones to NaN")
    present = ~np.isnan(values)
    state = _learn_knots(sample, values[present], settings)
    if is_centred:
        free_basis = partial(_basis, values[present], state, beyond)
        restrictions = sample.learn(lambda: _sums_and_count(free_basis()), add_each, _column_means)
    basis = _basis(values[present], {**state, "constraints": restrictions}, beyond)
    columns = np.full((len(basis), len(values)), np.nan)
    columns[:, present] = basis
    return numbered_columns(columns)


def _size_settings(sample: Sample, df: Value | None, knots: Value | None, *, lost_columns: int) -> dict[str, Any]:
    """formulaic's `df` or `knots` for the basis before the constraints, which take `lost_columns` away."""
    if knots is None:
        columns = one_integer(df, "df", 1, MOST_COLUMNS) + lost_columns
        sample.check_basis(columns)
        return {"df": columns}
    if len(knots) > MOST_COLUMNS or not np.isfinite(numbers(knots)).all():
        raise DataError(f"there may be up to {MOST_COLUMNS} knots, all finite")
    sample.check_basis(len(knots) + 2)
    return {"knots": numbers(knots)}


def _as_rows(constraints: Value) -> Array:
    """One row for each constraint. A vector is a single constraint."""
    return constraints.columns.T if isinstance(constraints, Matrix) else numbers(constraints)[np.newaxis]


def _learn_knots(sample: Sample, values: Array, settings: dict[str, Any]) -> dict[str, Any]:
    """formulaic's state for the spline without constraints."""

    def deciding_values() -> Array:
        if "knots" in settings and len(values):
            return np.array([values.min(), values.max()])
        return np.unique(values)

    def state_of(distinct: Array) -> dict[str, Any]:
        if not len(distinct):
            raise DataError("a spline needs values that are not missing")
        state: dict[str, Any] = {}
        # The knots depend on the distinct values alone, so their basis is as large as that of the data at most.
        _formulaic_spline(distinct, state, **settings)
        return state

    learned: dict[str, Any] = sample.learn(deciding_values, _merge_distinct, state_of)
    return learned


def _merge_distinct(first: Array, second: Array) -> Array:
    distinct = np.union1d(first, second)
    if len(distinct) > limits.DISTINCT_VALUES:
        raise DataError(
            f"in blocks, cr, cs and cc can place knots among up to {limits.DISTINCT_VALUES:,} distinct values. "
            "Give knots in place of df, or use ns"
        )
    return distinct


def _sums_and_count(basis: Array) -> tuple[Array, int]:
    complete = basis[:, ~np.isnan(basis[0])]
    return complete.sum(axis=1), complete.shape[1]


def _column_means(totals: tuple[Array, int]) -> Array:
    sums, count = totals
    return np.asarray(sums[np.newaxis] / count)


def _basis(values: Array, state: dict[str, Any], extrapolation: str) -> Array:
    """One row for each column of the basis."""
    restrictions = state["constraints"]
    free_columns = len(state["knots"]) - int(state["cyclic"])
    if restrictions is not None and not len(restrictions) < restrictions.shape[1] == free_columns:
        raise DataError(f"constraints needs {free_columns} columns, and fewer rows than that")
    # formulaic needs at least one value, which a block may lack.
    padded = np.append(values, state["knots"][0])
    return _formulaic_spline(padded, dict(state), extrapolation=extrapolation)[:, :-1]


def _formulaic_spline(values: Array, state: dict[str, Any], **settings: Any) -> Array:
    from formulaic.transforms.cubic_spline import cubic_spline  # slow to import

    try:
        return np.array(list(cubic_spline(values, **settings, _state=state).values()))
    except ValueError as error:
        raise DataError(str(error).rstrip(".")) from None
