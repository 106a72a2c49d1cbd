"""The table of functions that a formula may call, and R's matching of arguments to them."""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import NoneType
from typing import Any, TypeVar, get_args

from olsformula.errors import DataError, did_you_mean, listed
from olsformula.language.sample import Sample
from olsformula.language.tree import Node

F = TypeVar("F", bound=Callable[..., Any])

# Where a function takes R's `...`, a shorter name is not completed: the n of pmin(x, n = 3) does not mean na.rm.
_SHORTEST_TAG_AMONG_VALUES = 3


@dataclass(frozen=True)
class Function:
    """A function of the formula language. A summary, such as mean, has one value for the whole sample.

    `run` takes the `Sample` first. Its other parameters are R's, in R's order, in lower case and with
    underscores for dots. NULL arrives as None where the annotation admits it, and is refused elsewhere.
    No argument arrives as a plain number or string, so `isinstance(degree, int)` means that it was left out.
    """

    run: Callable[..., Any]
    is_summary: bool

    @cached_property
    def parameters(self) -> dict[str, inspect.Parameter]:
        """The parameters of `run`, apart from the sample and `*values`."""
        return {each.name: each for each in self._signature if each.kind is not each.VAR_POSITIONAL}

    @cached_property
    def _signature(self) -> list[inspect.Parameter]:
        return list(inspect.signature(self.run, eval_str=True).parameters.values())[1:]

    @cached_property
    def _positional(self) -> list[str]:
        return [each.name for each in self._signature if each.kind is each.POSITIONAL_OR_KEYWORD]

    @cached_property
    def _required(self) -> list[str]:
        return [name for name, each in self.parameters.items() if each.default is each.empty]

    @property
    def _has_dots(self) -> bool:
        """Whether it takes any number of values, as R's `...` does."""
        return len(self.parameters) < len(self._signature)

    def bind(self, values: Sequence[Any], tags: Sequence[str]) -> tuple[list[Any], dict[str, Any]]:
        """The positional and keyword arguments for `run`."""
        is_one_plain_argument = len(values) == 1 and values[0] is not None and not tags[0]
        if is_one_plain_argument and len(self._required) == 1:  # as in log(x), which needs no matching
            return list(values), {}
        surplus, named = self.match(values, tags)
        for name in self._required:
            if name not in named:
                raise DataError(f"the argument {_r_spelling(name)!r} is missing")
        for name, value in named.items():
            if value is None and NoneType not in get_args(self.parameters[name].annotation):
                raise DataError(f"the argument {_r_spelling(name)!r} cannot be NULL or empty")
        if not self._has_dots:
            return [], named
        leading = [named.pop(name, self.parameters[name].default) for name in self._positional]
        return [*leading, *surplus], named

    def match(self, values: Sequence[Any], tags: Sequence[str]) -> tuple[list[Any], dict[str, Any]]:
        """The values that go to R's `...`, and the others by their parameter.

        As in R, whole names are matched first, then the beginnings of names, and then positions.
        """
        if not self.parameters and self._has_dots:
            return list(values), {}
        named: dict[str, Any] = {}
        tagged = [(tag, value) for tag, value in zip(tags, values) if tag]
        whole_names_first = sorted(tagged, key=lambda pair: self._whole_name(pair[0]) is None)
        for tag, value in whole_names_first:
            name = self._whole_name(tag) or self._completed_name(tag, named)
            if name in named:
                raise DataError(f"the argument {tag!r} is given twice")
            named[name] = value
        unnamed = [value for tag, value in zip(tags, values) if not tag]
        free = [name for name in self._positional if name not in named]
        if len(unnamed) > len(free) and not self._has_dots:
            raise DataError(f"there are too many arguments without a name. {self._list_of_arguments()}")
        named.update(zip(free, unnamed))
        return unnamed[len(free) :], named

    def _whole_name(self, tag: str) -> str | None:
        spelt = _python_spelling(tag)
        return next((name for name in (spelt, spelt + "_") if name in self.parameters), None)

    def _completed_name(self, tag: str, taken: dict[str, Any]) -> str:
        matches = [name for name in self.parameters if name.startswith(_python_spelling(tag)) and name not in taken]
        is_too_short = self._has_dots and len(tag) < _SHORTEST_TAG_AMONG_VALUES
        if len(matches) == 1 and not is_too_short:
            return matches[0]
        advice = did_you_mean(tag, map(_r_spelling, self.parameters)) or f" {self._list_of_arguments()}"
        raise DataError(f"the argument {tag!r} is unknown here.{advice}")

    def _list_of_arguments(self) -> str:
        return f"It takes {listed([_r_spelling(name) for name in self.parameters], 10)}"


def _python_spelling(tag: str) -> str:
    return tag.lower().replace(".", "_")


def _r_spelling(name: str) -> str:
    return name.rstrip("_").replace("_", ".")


FUNCTIONS: dict[str, Function] = {}
# Users often call their own functions so. Such a function among the caller's variables is used in place of ours.
YIELDING_NAMES = frozenset({"l", "f", "d", "i"})


def is_call_of_ours(node: Node, names: Collection[str], env: Mapping[str, Any]) -> bool:
    """Whether it calls one of these functions of the table, and not a function of the user's with that name."""
    return node.kind == "call" and node.bare_head in names and not callable(env.get(node.bare_head))


def function(*names: str, summary: bool = False) -> Callable[[F], F]:
    """Enter a function in the table under these names."""

    def enter(run: F) -> F:
        FUNCTIONS.update(dict.fromkeys(names, Function(run, is_summary=summary)))
        return run

    return enter


def argument_nodes(sample: Sample) -> tuple[list[Node], dict[str, Node]]:
    """The expressions of a call's arguments: those in R's `...`, and the others by the name of their parameter."""
    return FUNCTIONS[sample.function_name].match(sample.node.parts, sample.node.tags)
