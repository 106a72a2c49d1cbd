"""NumPy's and patsy's functions whose arguments or meaning are not those of their namesakes in R.

The summaries use the values that are present, as pandas does.
"""

from collections.abc import Callable

import numpy as np

from olsformula.arrays import Array
from olsformula.errors import DataError
from olsformula.language.arguments import one_flag, one_integer, one_number
from olsformula.language.functions import summaries
from olsformula.language.functions.moments import moments
from olsformula.language.functions.row_order import difference
from olsformula.language.functions.vectors import elementwise
from olsformula.language.sample import Sample
from olsformula.language.table import function
from olsformula.language.values import Value, numbers

_OF_TWO_ARRAYS: dict[str, Callable[[Array, Array], Array]] = {
    "np.power": np.power,
    "np.maximum": np.maximum,
    "np.minimum": np.minimum,
}
_SUMMARIES: dict[str, Callable[..., Value]] = {
    "np.mean": summaries.mean,
    "np.median": summaries.median,
    "np.sum": summaries.total,
    "np.min": summaries.minimum,
    "np.max": summaries.maximum,
}


@function(*_OF_TWO_ARRAYS)
def of_two_arrays(sample: Sample, x1: Value, x2: Value) -> Value:
    return elementwise(_OF_TWO_ARRAYS[sample.function_name], x1, x2)


@function("np.clip")
def clip(sample: Sample, a: Value, a_min: Value | None, a_max: Value | None) -> Value:
    if a_min is not None:
        a = elementwise(np.maximum, a, a_min)
    return a if a_max is None else elementwise(np.minimum, a, a_max)


@function("np.round")
def rounded(sample: Sample, a: Value, decimals: Value | int = 0) -> Value:
    places = one_integer(decimals, "decimals", -300, 300)
    return elementwise(lambda a: np.asarray(np.round(a, places)), a)


@function("np.diff")
def repeated_difference(sample: Sample, a: Value, n: Value | int = 1) -> Value:
    return difference(sample, a, differences=n)


@function(*_SUMMARIES, summary=True)
def summary(sample: Sample, a: Value, *, na_rm: Value | bool = True) -> Value:
    return _SUMMARIES[sample.function_name](sample, a, na_rm=na_rm)


@function("np.quantile", summary=True)
def quantile(sample: Sample, a: Value, q: Value, *, na_rm: Value | bool = True) -> Value:
    return summaries.quantile(sample, a, q, na_rm=na_rm)


@function("np.std", summary=True)
def standard_deviation(sample: Sample, a: Value, *, ddof: Value | int = 0) -> Array:
    learned = moments(sample, numbers(a))
    degrees_of_freedom = learned.present - one_number(ddof, "ddof")
    if degrees_of_freedom <= 0:
        raise DataError("ddof must be less than the number of values")
    return np.sqrt([learned.squares / degrees_of_freedom])


@function("len", summary=True)
def row_count(sample: Sample, x: Value) -> Value:
    return summaries.count(sample, len(x))


@function("center")
def centred(sample: Sample, x: Value) -> Value:
    return summaries.scale(sample, x, center=True, scale=False)


@function("standardize")
def standardized(
    sample: Sample, x: Value, center: Value | bool = True, rescale: Value | bool = True, ddof: Value | int = 0
) -> Value:
    """Unlike `scale`, it divides by the spread about the mean even if the mean stays, and by default by n."""
    spread = standard_deviation(sample, x, ddof=ddof) if one_flag(rescale, "rescale") else False
    return summaries.scale(sample, x, center=one_flag(center, "center"), scale=spread)
