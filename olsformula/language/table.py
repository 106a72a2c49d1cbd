"""The table of functions that a formula may call, and R's matching of arguments to them."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import NoneType
from typing import Any, TypeVar, get_args

from olsformula.errors import DataError, did_you_mean, listed
from olsformula.language.sample import Sample
from olsformula.language.tree import Node

F = TypeVar("F", bound=Callable[..., Any])

# Among any number of values, a shorter tag is more likely a value's name, as in pmin(x, n = 3).
_SHORTEST_TAG_AMONG_VALUES = 3


@dataclass(frozen=True)
class Function:
    """`run` takes the `Sample` first. A summary is one value for the whole sample, which the fit keeps.

    The other parameters of `run` are R's, in R's order, in lower case and with underscores for dots.
    NULL arrives as None where the annotation admits it, and is refused elsewhere.
    """

    run: Callable[..., Any]
    is_summary: bool

    @cached_property
    def parameters(self) -> dict[str, inspect.Parameter]:
        """Those that have a name in R."""
        return {each.name: each for each in self._signature if each.kind is not each.VAR_POSITIONAL}

    @cached_property
    def _signature(self) -> list[inspect.Parameter]:
        return list(inspect.signature(self.run, eval_str=True).parameters.values())[1:]

    @cached_property
    def _places(self) -> list[str]:
        return [each.name for each in self._signature if each.kind is each.POSITIONAL_OR_KEYWORD]

    @cached_property
    def _required(self) -> list[str]:
        return [name for name, each in self.parameters.items() if each.default is each.empty]

    @property
    def _takes_any_number(self) -> bool:
        return len(self.parameters) < len(self._signature)

    def bind(self, values: Sequence[Any], tags: Sequence[str]) -> tuple[list[Any], dict[str, Any]]:
        """The positional and keyword arguments for `run`."""
        if len(values) == 1 == len(self._required) and values[0] is not None and not tags[0]:
            return list(values), {}
        surplus, named = self.match(values, tags)
        for name in self._required:
            if name not in named:
                raise DataError(f"the argument {_in_r(name)!r} is missing")
        for name, value in named.items():
            if value is None and NoneType not in get_args(self.parameters[name].annotation):
                raise DataError(f"the argument {_in_r(name)!r} cannot be NULL or empty")
        if not self._takes_any_number:
            return [], named
        leading = [named.pop(name, self.parameters[name].default) for name in self._places]
        return [*leading, *surplus], named

    def match(self, values: Sequence[Any], tags: Sequence[str]) -> tuple[list[Any], dict[str, Any]]:
        """Match whole names, then the starts of names, then places. What is left over comes first, as R's `...`."""
        if not self.parameters and self._takes_any_number:
            return list(values), {}
        named: dict[str, Any] = {}
        tagged = [(tag, value) for tag, value in zip(tags, values) if tag]
        for tag, value in sorted(tagged, key=lambda pair: self._whole_name(pair[0]) is None):
            name = self._whole_name(tag) or self._completed_name(tag, named)
            if name in named:
                raise DataError(f"the argument {tag!r} is given twice")
            named[name] = value
        unnamed = [value for tag, value in zip(tags, values) if not tag]
        free = [name for name in self._places if name not in named]
        if len(unnamed) > len(free) and not self._takes_any_number:
            raise DataError(f"there are too many arguments without a name. {self._offer()}")
        named.update(zip(free, unnamed))
        return unnamed[len(free) :], named

    def _whole_name(self, tag: str) -> str | None:
        spelt = _in_python(tag)
        return next((name for name in (spelt, spelt + "_") if name in self.parameters), None)

    def _completed_name(self, tag: str, taken: dict[str, Any]) -> str:
        matches = [name for name in self.parameters if name.startswith(_in_python(tag)) and name not in taken]
        is_too_short = self._takes_any_number and len(tag) < _SHORTEST_TAG_AMONG_VALUES
        if len(matches) == 1 and not is_too_short:
            return matches[0]
        advice = did_you_mean(tag, map(_in_r, self.parameters)) or f" {self._offer()}"
        raise DataError(f"the argument {tag!r} is unknown here.{advice}")

    def _offer(self) -> str:
        return f"It takes {listed([_in_r(name) for name in self.parameters], 10)}"


def _in_python(tag: str) -> str:
    return tag.lower().replace(".", "_")


def _in_r(name: str) -> str:
    return name.rstrip("_").replace("_", ".")


FUNCTIONS: dict[str, Function] = {}


def function(*names: str, summary: bool = False) -> Callable[[F], F]:
    """Enter a function in the table under these names."""

    def enter(run: F) -> F:
        FUNCTIONS.update(dict.fromkeys(names, Function(run, summary)))
        return run

    return enter


def argument_nodes(sample: Sample) -> tuple[list[Node], dict[str, Node]]:
    """The expressions of a call's arguments: those in R's `...`, and the others by the name of their parameter."""
    return FUNCTIONS[sample.function_name].match(sample.node.parts, sample.node.tags)
