"""Special functions, and car's transforms of a response."""

import numpy as np
import scipy

from olsformula.arrays import Array
from olsformula.errors import DataError, warn
from olsformula.language.arguments import one_flag, one_number
from olsformula.language.functions.moments import moments
from olsformula.language.functions.vectors import cells, elementwise, enter_elementwise, undefined_where
from olsformula.language.sample import Sample
from olsformula.language.table import function
from olsformula.language.values import Value, numbers

_NEAR_AN_END = 1.5e-8  # a proportion this close to 0 or 1 counts as there
_DEFAULT_ADJUSTMENT = 0.025
_POWER_OF_THE_LOG = 1e-6  # a Box-Cox power this small counts as 0


def _is_pole(x: Array) -> Array:
    return np.asarray((x <= 0) & (x == np.floor(x)))


def _gamma(x: Array) -> Array:
    return undefined_where(_is_pole(x), scipy.special.gamma(x))


enter_elementwise(
    {
        # In degrees, the zeros are exact.
        "sinpi": lambda x: scipy.special.sindg(180 * np.fmod(x, 2)),
        "cospi": lambda x: scipy.special.cosdg(180 * np.fmod(x, 2)),
        "gamma": _gamma,
        "factorial": lambda x: _gamma(x + 1),
        "lgamma": lambda x: scipy.special.gammaln(x),  # so that scipy.special is loaded only when it is used
        "digamma": lambda x: undefined_where(_is_pole(x), scipy.special.digamma(x)),
    }
)


def _choose(n: Array, k: Array) -> Array:
    """n (n - 1) ... (n - k + 1) / k!, for any n, with k rounded. For negative n it is (-1)^k choose(k - n - 1, k)."""
    count = np.maximum(np.rint(k), 0)
    sign = np.where((n < 0) & (count % 2 == 1), -1, 1)
    ways = sign * scipy.special.binom(np.where(n < 0, count - n - 1, n), count)
    ways = np.where(n == np.floor(n), np.rint(ways), ways)
    return np.where((np.rint(k) < 0) & ~np.isnan(n), 0.0, ways)


@function("choose")
def binomial_coefficient(sample: Sample, n: Value, k: Value) -> Value:
    return elementwise(_choose, n, k)


@function("logit")
def logit(sample: Sample, p: Value, percents: Value | None = None, adjust: Value | None = None) -> Value:
    """car's: values above 1 mean percentages, and if 0 or 1 occurs all move in from the ends by `adjust`."""
    values = cells(p)
    learned = moments(sample, values)
    is_percent = learned.most > 1 if percents is None else one_flag(percents, "percents")
    whole = 100 if is_percent else 1
    if ((values < 0) | (values > whole)).any():
        raise DataError(f"the values must lie between 0 and {whole}")
    margin = 0.0
    if adjust is not None:
        margin = one_number(adjust, "adjust")
        if not 0 <= margin < 0.5:
            raise DataError("adjust must be at least 0 and less than 0.5")
    elif min(learned.least, whole - learned.most) < _NEAR_AN_END * whole:
        margin = _DEFAULT_ADJUSTMENT
        message = f"{sample.node.text} meets 0 or {whole}, so the proportions are remapped to (0.025, 0.975)."
        sample.decide(lambda: warn(message))
    return elementwise(lambda p: scipy.special.logit(margin + (1 - 2 * margin) * (p / whole)), p)


@function("bcPower")
def box_cox(
    sample: Sample, u: Value, lambda_: Value, jacobian_adjusted: Value | bool = False, gamma: Value | None = None
) -> Value:
    """((u + gamma)^lambda - 1) / lambda. The adjustment is a factor: the geometric mean to the power 1 - lambda."""
    shifted = numbers(u) if gamma is None else numbers(u) + one_number(gamma, "gamma")
    if (shifted <= 0).any():
        raise DataError("the values must all be positive. Add a constant to them first")
    power = one_number(lambda_, "lambda")
    if abs(power) <= _POWER_OF_THE_LOG:
        power = 0.0
    transformed = np.asarray(scipy.special.boxcox(shifted, power))
    if one_flag(jacobian_adjusted, "jacobian.adjusted"):
        transformed *= np.exp((1 - power) * moments(sample, np.log(shifted)).mean)
    return transformed
