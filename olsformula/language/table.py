"""The table of functions that a formula may call, and R's matching of arguments to them."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from olsformula.errors import DataError, did_you_mean

F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True)
class Function:
    """`run` takes the `Sample` first. A summary is one value for the whole sample, which the fit keeps."""

    run: Callable[..., Any]
    is_summary: bool

    @cached_property
    def _parameters(self) -> list[inspect.Parameter]:
        return list(inspect.signature(self.run).parameters.values())[1:]

    @cached_property
    def _required(self) -> int:
        return sum(each.default is each.empty for each in self._parameters)

    def bind(self, values: Sequence[Any], tags: Sequence[str]) -> tuple[list[Any], dict[str, Any]]:
        """Match names first, whole or by their start, and then fill the remaining places in order."""
        if len(values) == 1 == self._required and values[0] is not None and not tags[0]:
            return list(values), {}
        parameters = self._parameters
        names = [each.name for each in parameters if each.kind is not each.VAR_POSITIONAL]
        takes_any = len(names) < len(parameters)
        named: dict[str, Any] = {}
        unnamed = []
        for value, tag in zip(values, tags):
            spelt = tag.lower().replace(".", "_")
            matches = [name for name in names if name.rstrip("_") == spelt] if tag else []
            matches = matches or [name for name in names if tag and name.startswith(spelt)]
            if len(matches) == 1 and matches[0] not in named:
                named[matches[0]] = value
            elif not tag or not names:
                unnamed.append(value)
            else:
                offer = did_you_mean(tag, [name.replace("_", ".") for name in names])
                raise DataError(f"the argument {tag!r} is unknown or given twice.{offer}".rstrip("."))
        if takes_any:
            return unnamed, named
        free = [name for name in names if name not in named]
        if len(unnamed) > len(free):
            raise DataError("there are too many arguments")
        named.update(zip(free, unnamed))
        for each in parameters:
            if each.default is each.empty and named.get(each.name) is None:
                raise DataError(f"the argument {each.name!r} is missing")
        return [], {name: value for name, value in named.items() if value is not None}


FUNCTIONS: dict[str, Function] = {}


def function(*names: str, summary: bool = False) -> Callable[[F], F]:
    """Enter a function in the table under these names."""

    def enter(run: F) -> F:
        FUNCTIONS.update(dict.fromkeys(names, Function(run, summary)))
        return run

    return enter
