"""Read an argument of a function in a formula as one number, flag or word.

An argument that the user gave is a `Value`. One that was left out is its default, a plain Python number or string.
"""

from collections.abc import Collection

import numpy as np

from olsformula.errors import DataError, listed
from olsformula.language.values import Value, numbers, words


def one_number(value: Value | float | None, argument: str) -> float:
    """An argument that must be one number."""
    if isinstance(value, int | float):
        return value
    values = numbers(value)
    if len(values) != 1 or np.isnan(values[0]):
        raise DataError(f"{argument} must be one number")
    return float(values[0])


def one_integer(value: Value | int | None, argument: str, least: int, most: int) -> int:
    """An argument that must be one whole number from `least` to `most`."""
    number = one_number(value, argument)
    if not least <= number <= most or number != int(number):
        raise DataError(f"{argument} must be a whole number from {least} to the limit of {most:,}, not {number:g}")
    return int(number)


def one_flag(value: Value | bool, argument: str) -> bool:
    """An argument that must be TRUE or FALSE."""
    return bool(one_number(value, argument))


def one_word(value: Value | str, argument: str) -> str:
    """An argument that must be one piece of text."""
    if isinstance(value, str):
        return value
    if len(value) != 1:
        raise DataError(f"{argument} must be one value")
    return words(value)[0]


def one_of(value: Value | str, argument: str, choices: Collection[str]) -> str:
    """An argument that must be one of these words. As in R, the start of a word will do."""
    start = one_word(value, argument)
    matches = [choice for choice in choices if choice.startswith(start)]
    if len(matches) != 1:
        raise DataError(f"{argument} must be one of {listed(choices)}")
    return matches[0]
