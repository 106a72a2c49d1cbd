"""Special functions, the normal and logistic distributions, and car's transforms of a response."""

from collections.abc import Callable
from functools import partial

import numpy as np
import scipy

from olsformula.arrays import Array
from olsformula.errors import DataError, warn
from olsformula.language.functions.arithmetic import as_numbers, cells, elementwise, enter_elementwise
from olsformula.language.functions.summaries import moments
from olsformula.language.sample import Sample
from olsformula.language.table import function
from olsformula.language.values import Value, flag, numbers, scalar

_NEAR_AN_END = 1.5e-8  # a proportion this close to 0 or 1 counts as there
_DEFAULT_ADJUSTMENT = 0.025
_POWER_OF_THE_LOG = 1e-6  # a Box-Cox power this small counts as 0


def _undefined_where(undefined: Array, values: Array) -> Array:
    """The root of -1 is NaN, and raises the flag by which the rows that are lost are reported."""
    return np.asarray(values * np.sqrt(np.where(undefined, -1.0, 1.0)))


def _is_pole(x: Array) -> Array:
    return np.asarray((x <= 0) & (x == np.floor(x)))


def _gamma(x: Array) -> Array:
    return _undefined_where(_is_pole(x), scipy.special.gamma(x))


enter_elementwise(
    {
        # In degrees, the zeros are exact.
        "sinpi": lambda x: scipy.special.sindg(180 * np.fmod(x, 2)),
        "cospi": lambda x: scipy.special.cosdg(180 * np.fmod(x, 2)),
        "gamma": _gamma,
        "factorial": lambda x: _gamma(x + 1),
        "lgamma": lambda x: scipy.special.gammaln(x),
        "digamma": lambda x: _undefined_where(_is_pole(x), scipy.special.digamma(x)),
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


def _signed_scale(scale: Value | float, lower_tail: Value | bool) -> Value:
    """Both distributions are symmetric, so the upper tail is the lower one of the mirror image."""
    spread = as_numbers(scale)
    if (cells(spread) <= 0).any():
        raise DataError("the spread of the distribution must be positive")
    return spread if flag(lower_tail, "lower.tail") else elementwise(np.negative, spread)


def _probability(standard: Callable[[Array], Array], q: Array, location: Array, scale: Array) -> Array:
    return standard((q - location) / scale)


def _quantile(standard: Callable[[Array], Array], p: Array, location: Array, scale: Array) -> Array:
    quantiles = standard(p)
    return np.asarray(location + scale * _undefined_where(np.isnan(quantiles) & ~np.isnan(p), quantiles))


@function("pnorm")
def normal_probability(
    sample: Sample,
    q: Value,
    mean: Value | float = 0,
    sd: Value | float = 1,
    lower_tail: Value | bool = True,
    log_p: Value | bool = False,
) -> Value:
    standard = scipy.special.log_ndtr if flag(log_p, "log.p") else scipy.special.ndtr
    return elementwise(partial(_probability, standard), q, as_numbers(mean), _signed_scale(sd, lower_tail))


@function("qnorm")
def normal_quantile(
    sample: Sample,
    p: Value,
    mean: Value | float = 0,
    sd: Value | float = 1,
    lower_tail: Value | bool = True,
    log_p: Value | bool = False,
) -> Value:
    standard = scipy.special.ndtri_exp if flag(log_p, "log.p") else scipy.special.ndtri
    return elementwise(partial(_quantile, standard), p, as_numbers(mean), _signed_scale(sd, lower_tail))


@function("plogis")
def logistic_probability(
    sample: Sample,
    q: Value,
    location: Value | float = 0,
    scale: Value | float = 1,
    lower_tail: Value | bool = True,
    log_p: Value | bool = False,
) -> Value:
    standard = scipy.special.log_expit if flag(log_p, "log.p") else scipy.special.expit
    return elementwise(partial(_probability, standard), q, as_numbers(location), _signed_scale(scale, lower_tail))


def _logit_from_log(log_p: Array) -> Array:
    return np.asarray(log_p - np.log(-np.expm1(log_p)))


@function("qlogis")
def logistic_quantile(
    sample: Sample,
    p: Value,
    location: Value | float = 0,
    scale: Value | float = 1,
    lower_tail: Value | bool = True,
    log_p: Value | bool = False,
) -> Value:
    standard = _logit_from_log if flag(log_p, "log.p") else scipy.special.logit
    return elementwise(partial(_quantile, standard), p, as_numbers(location), _signed_scale(scale, lower_tail))


@function("logit")
def logit(sample: Sample, p: Value, percents: Value | None = None, adjust: Value | None = None) -> Value:
    """car's: values above 1 mean percentages, and if 0 or 1 occurs all move in from the ends by `adjust`."""
    values = cells(p)
    learned = moments(sample, values)
    is_percent = learned.most > 1 if percents is None else flag(percents, "percents")
    whole = 100 if is_percent else 1
    if ((values < 0) | (values > whole)).any():
        raise DataError(f"the values must lie between 0 and {whole}")
    margin = 0.0
    if adjust is not None:
        margin = scalar(adjust, "adjust")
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
    shifted = numbers(u) if gamma is None else numbers(u) + scalar(gamma, "gamma")
    if (shifted <= 0).any():
        raise DataError("the values must all be positive. Add a constant to them first")
    power = scalar(lambda_, "lambda")
    if abs(power) <= _POWER_OF_THE_LOG:
        power = 0.0
    transformed = np.asarray(scipy.special.boxcox(shifted, power))
    if flag(jacobian_adjusted, "jacobian.adjusted"):
        transformed *= np.exp((1 - power) * moments(sample, np.log(shifted)).mean)
    return transformed
