"""R's way of writing numbers, for labels and for printed tables alike."""

import math
import re
from collections.abc import Sequence


def format_numbers(values: Sequence[float], digits: int = 7, missing: str = "NA") -> list[str]:
    """Write numbers in one shared notation, as R's `format` does, but without padding.

    Each number needs some count of significant digits, at most `digits`. All get the decimals
    that the neediest one asks for, in fixed notation unless scientific notation is narrower.
    """
    decimals = whole_width = significant = sign = 0
    exponent_width = 4
    for value in values:
        if math.isfinite(value):
            mantissa, _, power = f"{abs(value):.{digits - 1}e}".partition("e")
            exponent = int(power)
            needed = len(mantissa.rstrip("0")) - 1 or 1
            whole = exponent + 1 if exponent > 0 else 1
            if exponent >= digits and needed == 1:  # 99999.4 rounds to 1e+05, yet is five digits wide
                whole = len(f"{abs(value):.0f}")
            if value < 0:
                sign, whole = 1, whole + 1
            if whole > whole_width:
                whole_width = whole
            if needed > significant:
                significant = needed
            if needed - exponent - 1 > decimals:
                decimals = needed - exponent - 1
            if len(power) > 3:
                exponent_width = 5
    fixed_width = whole_width + (decimals + 1 if decimals else 0)
    scientific_width = sign + significant + (significant > 1) + exponent_width
    style = f".{decimals}f" if fixed_width <= scientific_width else f".{significant - 1}e"
    return [format(value + 0.0, style) if math.isfinite(value) else not_finite(value, missing) for value in values]


def format_number(value: float, digits: int = 7) -> str:
    return format_numbers([value], digits)[0]


def not_finite(value: float, missing: str = "NA") -> str:
    return missing if math.isnan(value) else "Inf" if value > 0 else "-Inf"


def number_label(value: float) -> str:
    """A number as R's `as.character` writes it."""
    if isinstance(value, int) or (abs(value) < 100_000 and value == int(value)):
        return str(int(value))
    return format_number(value, 15)


def respelt(label: str) -> str:
    """R labels one round number 100000 as an integer and 1e+05 as a float. Give the other spelling."""
    if re.fullmatch(r"-?[1-9][0-9]{0,10}0000", label):
        return number_label(float(label))
    return str(int(float(label))) if re.fullmatch(r"-?[0-9](\.[0-9]+)?e\+[01][0-9]", label) else label
