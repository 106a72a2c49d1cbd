"""R's way of writing numbers, for labels and for printed tables alike."""

import math
import re
from collections.abc import Sequence


def format_numbers(values: Sequence[float], digits: int = 7, missing: str = "NA") -> list[str]:
    """Write numbers in one shared notation, as R's `format` does, but without padding.

    Each number needs some count of significant digits, at most `digits`. All get the decimals
    that the neediest one asks for, in fixed notation unless scientific notation is narrower.
    """
    finite = list(filter(math.isfinite, values))
    style = _shared_style(finite, digits) if finite else ""
    if len(finite) == len(values):
        return [style % (value + 0.0) for value in values]  # adding 0.0 turns minus zero into zero
    return [style % (value + 0.0) if math.isfinite(value) else not_finite(value, missing) for value in values]


def _shared_style(values: list[float], digits: int) -> str:
    """The % format for these finite numbers: fixed notation, unless scientific is narrower."""
    sizes = sorted(map(abs, values))
    scientific = f"%.{digits - 1}e"
    decimals = significant = 0
    for size in sizes:
        mantissa, _, power = (scientific % size).partition("e")
        needed = len(mantissa.rstrip("0")) - 1 or 1  # the point is no digit, and zero has one
        significant = max(significant, needed)
        decimals = max(decimals, needed - int(power) - 1)
        if needed == digits and size:  # no larger number can ask for more
            break

    fixed = f"%.{decimals}f"
    lowest = min(values) + 0.0
    fixed_width = max(len(fixed % lowest), len(fixed % sizes[-1]))

    scientific_width = significant + len("e+00")
    if lowest < 0:
        scientific_width += len("-")
    if significant > 1:
        scientific_width += len(".")
    smallest_nonzero = next(filter(None, sizes), 1)
    if sizes[-1] >= 1e100 or smallest_nonzero < 1e-99:  # a third digit in the exponent
        scientific_width += 1
    return fixed if fixed_width <= scientific_width else f"%.{significant - 1}e"


def format_number(value: float, digits: int = 7) -> str:
    if digits >= 5 and 1e-3 <= abs(value) < 1e4:  # where R and C agree on fixed notation
        return f"{value:.{digits}g}"
    return format_numbers([value], digits)[0]


def not_finite(value: float, missing: str = "NA") -> str:
    if math.isnan(value):
        return missing
    return "Inf" if value > 0 else "-Inf"


def number_label(value: float) -> str:
    """A number as R's `as.character` writes it."""
    if isinstance(value, int) or (abs(value) < 100_000 and value == int(value)):
        return str(int(value))
    label = format_number(value, digits=15)
    if 1e15 <= abs(value) <= 2**64 and float(label) != value:  # 15 digits would give several ids one label
        return str(int(value))
    return label


def respelt(label: str) -> str:
    """A round number's other label: R writes the integer 100000 so, and the equal float as 1e+05."""
    if re.fullmatch(r"-?[1-9][0-9]{0,15}0000", label) and float(label) == int(label):
        return number_label(float(label))
    if re.fullmatch(r"-?[0-9](\.[0-9]+)?e\+[01][0-9]", label):
        return str(int(float(label)))
    return label
