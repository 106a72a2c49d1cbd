"""The distribution and quantile functions of the normal and the logistic distribution."""

from collections.abc import Callable
from functools import partial

import numpy as np
import scipy

from olsformula.arrays import Array
from olsformula.errors import DataError
from olsformula.language.arguments import one_flag
from olsformula.language.functions.vectors import as_numbers, cells, elementwise, undefined_where
from olsformula.language.sample import Sample
from olsformula.language.table import function
from olsformula.language.values import Value


def _signed_scale(scale: Value | float, lower_tail: Value | bool) -> Value:
    """Both distributions are symmetric, so the upper tail is the lower one of the mirror image."""
    spread = as_numbers(scale)
    if (cells(spread) <= 0).any():
        raise DataError("the spread of the distribution must be positive")
    return spread if one_flag(lower_tail, "lower.tail") else elementwise(np.negative, spread)


def _probability(standard: Callable[[Array], Array], q: Array, location: Array, scale: Array) -> Array:
    return standard((q - location) / scale)


def _quantile(standard: Callable[[Array], Array], p: Array, location: Array, scale: Array) -> Array:
    quantiles = standard(p)
    return np.asarray(location + scale * undefined_where(np.isnan(quantiles) & ~np.isnan(p), quantiles))


@function("pnorm")
def normal_probability(
    sample: Sample,
    q: Value,
    mean: Value | float = 0,
    sd: Value | float = 1,
    lower_tail: Value | bool = True,
    log_p: Value | bool = False,
) -> Value:
    standard = scipy.special.log_ndtr if one_flag(log_p, "log.p") else scipy.special.ndtr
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
    standard = scipy.special.ndtri_exp if one_flag(log_p, "log.p") else scipy.special.ndtri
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
    standard = scipy.special.log_expit if one_flag(log_p, "log.p") else scipy.special.expit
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
    standard = _logit_from_log if one_flag(log_p, "log.p") else scipy.special.logit
    return elementwise(partial(_quantile, standard), p, as_numbers(location), _signed_scale(scale, lower_tail))
