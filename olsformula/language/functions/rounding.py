"""`round` and `signif`, with R's choice between two candidates that are equally near."""

import numpy as np

from olsformula.arrays import Array
from olsformula.language.functions.vectors import as_numbers, elementwise
from olsformula.language.sample import Sample
from olsformula.language.table import function
from olsformula.language.values import Value


def _powers_of_ten(places: Array) -> tuple[Array, Array]:
    """10^places as a numerator and a denominator, since a float holds 10 exactly but not 0.1."""
    return 10.0 ** np.clip(places, 0, 308), 10.0 ** np.clip(-places, 0, 308)


def _rounded(x: Array, digits: Array) -> Array:
    """The nearer of the two candidates as floats hold them, and the even one in a tie: 0.15 goes down."""
    numerator, denominator = _powers_of_ten(np.floor(digits + 0.5))
    scaled = x * numerator / denominator
    below = np.floor(scaled)
    down = below * denominator / numerator
    up = np.ceil(scaled) * denominator / numerator
    goes_down = (x - down < up - x) | ((x - down == up - x) & (below % 2 == 0))
    has_no_more_digits = np.abs(scaled) >= 2**52
    return np.where(has_no_more_digits, x, np.where(goes_down, down, up))


@function("round")
def round_(sample: Sample, x: Value, digits: Value | int = 0) -> Value:
    return elementwise(np.rint, x) if isinstance(digits, int) else elementwise(_rounded, x, digits)


def _to_significant_digits(x: Array, digits: Array) -> Array:
    magnitude = np.floor(np.log10(np.where(np.isfinite(x) & (x != 0), np.abs(x), 1)))
    numerator, denominator = _powers_of_ten(np.clip(np.floor(digits + 0.5), 1, 22) - 1 - magnitude)
    return np.asarray(np.rint(x * numerator / denominator) * denominator / numerator)


@function("signif")
def significant(sample: Sample, x: Value, digits: Value | int = 6) -> Value:
    return elementwise(_to_significant_digits, x, as_numbers(digits))
