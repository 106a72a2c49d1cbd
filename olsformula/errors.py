"""The package's errors, its one warning, and the checks of plain arguments."""

import difflib
import importlib
import inspect
import math
import warnings
from collections.abc import Collection, Iterable, Mapping
from itertools import islice
from numbers import Integral, Real
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

_MOST_CANDIDATES, _MOST_LETTERS = 20_000, 200  # they bound the time that a suggestion takes


class OlsFormulaError(ValueError):
    """The base of every error that the package raises on purpose.

    Examples:
        >>> issubclass(OlsFormulaError, ValueError)
        True
    """


class FormulaError(OlsFormulaError):
    """The formula, or an expression given as an argument, cannot be read or evaluated.

    Examples:
        >>> from olsformula import ols
        >>> ols("y ~ wieght", {"y": [1, 2], "weight": [3, 5]})
        Traceback (most recent call last):
        olsformula.errors.FormulaError: there is no column 'wieght'. Did you mean 'weight'?
            y ~ wieght
                ^^^^^^
    """


class DataError(OlsFormulaError):
    """The data cannot be used as they are.

    Examples:
        >>> from olsformula import ols
        >>> ols("y ~ x", {"y": [1, 2], "x": [3, 5]}, weights=[1, -1])
        Traceback (most recent call last):
        olsformula.errors.DataError: the weights are negative in 1 row...
    """


class ModelError(OlsFormulaError):
    """The request makes no sense for this model.

    Examples:
        >>> from olsformula import examples, ols
        >>> ols("Y ~ X", examples.quadratic()).confint(level=95)
        Traceback (most recent call last):
        olsformula.errors.ModelError: level must lie between 0 and 1, such as 0.95, not 95
    """


class ModelWarning(UserWarning):
    """The result is as asked for, but probably not as meant.

    Examples:
        >>> import warnings
        >>> with warnings.catch_warnings():
        ...     warnings.simplefilter("ignore", ModelWarning)
    """


class MissingExtraError(OlsFormulaError, ModuleNotFoundError):
    """An optional dependency is needed, and is not installed."""


def import_extra(module_name: str, extra: str) -> ModuleType:
    """A module that comes with one of the package's extras."""
    try:
        return importlib.import_module(module_name)
    except ImportError as error:
        library = module_name.partition(".")[0]
        raise MissingExtraError(
            f"this needs {library}, which comes with the extra {extra!r}. "
            f'Install it with: pip install {library}, or pip install "/path/to/olsformula[{extra}]"'
        ) from error


def warn(message: str) -> None:
    """Warn at the line of the user's own code."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("olsformula."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, ModelWarning, stacklevel=level)


def did_you_mean(word: str, candidates: Iterable[str]) -> str:
    """A sentence that offers the nearest candidate, or nothing."""
    by_plain = {candidate.strip().casefold(): candidate for candidate in islice(candidates, _MOST_CANDIDATES)}
    nearest = difflib.get_close_matches(word[:_MOST_LETTERS].strip().casefold(), by_plain, n=1)
    return f" Did you mean {by_plain[nearest[0]]!r}?" if nearest else ""


def listed(items: Collection[object], most: int = 5) -> str:
    """The first few items, quoted."""
    return ", ".join(map(repr, islice(items, most))) + (", ..." if len(items) > most else "")


def counted(count: int, noun: str) -> str:
    """A count with its noun: '1 row', '3 rows'."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def choose(argument: str, given: object, choices: Collection[str]) -> str:
    """The choice that `given` names. As in R, the start of a word will do."""
    word = str(given).lower()
    whole_matches = [choice for choice in choices if choice.lower() == word]
    matches = whole_matches or [choice for choice in choices if choice.lower().startswith(word)]
    if len(matches) != 1:
        raise ModelError(f"{argument} must be one of {listed(choices, 20)}, not {given!r}")
    return matches[0]


def real_number(argument: str, given: object, least: float = -math.inf, most: float = math.inf) -> float:
    """An argument that must be one finite number, within closed bounds."""
    if isinstance(given, Real) and not isinstance(given, bool):
        number = float(given)
        if math.isfinite(number) and least <= number <= most:
            return number
    raise ModelError(f"{argument} must be a number{_bounds_in_words(least, most)}, not {given!r}")


def whole_number(argument: str, given: object, least: int, most: float = math.inf) -> int:
    """An argument that must be a whole number, within closed bounds. 1e2 is one."""
    if isinstance(given, Real) and not isinstance(given, bool):
        number = float(given)
        if number.is_integer() and least <= number <= most:
            return int(given) if isinstance(given, Integral) else int(number)  # a float would round a 64-bit seed
    raise ModelError(f"{argument} must be a whole number{_bounds_in_words(least, most)}, not {given!r}")


def flag(argument: str, given: object) -> bool:
    """An argument that must be true or false. Any text would count as true, so it is refused."""
    if isinstance(given, int | np.bool_ | np.integer) and given in (0, 1):
        return bool(given)
    raise ModelError(f"{argument} must be True or False, not {given!r}")


def texts(argument: str, given: object) -> list[str]:
    """An argument that must be one name or several."""
    if isinstance(given, str):
        return [given]
    if isinstance(given, Iterable):
        items = list(given)
        if all(isinstance(item, str) for item in items):
            return items
    raise ModelError(f"{argument} must be a name in quotes or a list of names, not {given!r}")


def mapping(argument: str, given: object, example: str) -> Mapping[Any, Any]:
    """An argument that must be a dict, or None for an empty one."""
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise ModelError(f"{argument} must be a dict, such as {example}, not {given!r}")
    return given


def finite_numbers(argument: str, given: Any) -> NDArray[np.float64]:
    """An argument that must be one finite number or an array of them."""
    try:
        values = np.array(given, dtype=np.float64, ndmin=1)
    except (TypeError, ValueError):
        values = np.array([np.nan])
    if not np.isfinite(values).all():
        raise ModelError(f"{argument} must hold finite numbers, not {str(given)[:80]!r}")
    return values


def random_generator(seed: object) -> np.random.Generator:
    if seed is None or isinstance(seed, np.random.Generator):
        return np.random.default_rng(seed)
    return np.random.default_rng(whole_number("seed", seed, 0))


def _bounds_in_words(least: float, most: float) -> str:
    if math.isfinite(most):
        return f" from {least:,} to {most:,}"
    return f" from {least:,} up" if math.isfinite(least) else ""
