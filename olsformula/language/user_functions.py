"""Calls to the user's own functions.

With all the rows at hand, a function's result is right whatever it does. For new rows, or a block of a stream, it is
right only if the function works row by row, which is checked each time. To learn from the sample, a function is made
a `stateful_transform` of formulaic: the fit keeps its state, and every later call gets a copy.
"""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from olsformula.errors import DataError
from olsformula.language.convert import as_python, as_value
from olsformula.language.row_check import RowArguments, RowCheck, spread_rows
from olsformula.language.sample import Extent, Sample
from olsformula.language.tree import Node
from olsformula.language.values import Matrix, Value, all_levels, is_categorical, labelled, numbers

_REMEDY = "Store it as a column first, or let it learn from the sample as a stateful_transform of formulaic"


@dataclass(frozen=True)
class _UserCall:
    """One call in a formula, which can be made on any rows."""

    run: Callable[..., Any]
    node: Node
    by_row: Sequence[bool]  # for each argument, whether it has a value in every row
    constants: Sequence[Any]  # the other arguments
    state: dict[str, Any] | None = None

    def __call__(self, arguments: RowArguments) -> Value:
        return self.with_state(arguments, deepcopy(self.state))

    def with_state(self, arguments: RowArguments, state: dict[str, Any] | None) -> Value:
        """The result for these rows. A stateful transform writes what it learns to `state`."""
        # Copies, so that a function that writes to an argument changes neither the data nor a later call.
        columns = [argument.copy() for argument in arguments]
        if state is not None:  # formulaic gives its transforms Series
            columns = [pd.Series(column, copy=False) if column.ndim == 1 else column for column in columns]
        per_row, constants = iter(columns), map(deepcopy, self.constants)
        given = [next(per_row if varies else constants) for varies in self.by_row]
        unnamed = [argument for tag, argument in zip(self.node.tags, given) if not tag]
        named = {tag: argument for tag, argument in zip(self.node.tags, given) if tag}
        if state is not None:
            named["_state"] = state
        return as_result(self.run(*unnamed, **named), self.node.text)


def call_user_function(sample: Sample, run: Callable[..., Any], values: Sequence[Value | None]) -> Value:
    """Call `run` with NumPy's and pandas' types, and check that its result is right for the rows in hand."""
    if sample.rows is Extent.NEW and sample.depends_on_other_rows:
        sample.needs_other_rows(_REMEDY)
    by_row = sample.decide(lambda: _arguments_by_row(sample, values))
    columns = [value for value, varies in zip(values, by_row) if varies and value is not None]
    constants = [_constant(value) for value, varies in zip(values, by_row) if not varies]
    arguments = [_argument(column) for column in _with_fitted_codes(sample, columns)]
    call = _UserCall(run, sample.node, by_row=by_row, constants=constants)
    if getattr(run, "__is_stateful_transform__", False):
        call, result = _call_stateful(sample, call, arguments)
    else:
        result = _reporting_errors(lambda: call(arguments))
    is_elementwise = isinstance(run, np.ufunc) and run.signature is None
    if arguments and not is_elementwise:
        _check_rows(sample, RowCheck(call, arguments, result))
    return result


def as_result(returned: Any, name: str) -> Value:
    """What a function returned. formulaic's transforms wrap their results, and give a matrix as a dict of columns."""
    plain = getattr(returned, "__wrapped__", returned)
    if not isinstance(plain, Mapping):
        return as_value(plain, name)
    columns = [numbers(as_value(column, name)) for column in plain.values()]
    return Matrix(np.array(columns), tuple(map(str, plain)))


def _arguments_by_row(sample: Sample, values: Sequence[Value | None]) -> tuple[bool, ...]:
    """For each argument, whether it has a value in every row."""
    return tuple(
        value is not None and len(value) == sample.size and sample.varies_by_row(part)
        for value, part in zip(values, sample.node.parts)
    )


def _call_stateful(sample: Sample, call: _UserCall, arguments: RowArguments) -> tuple[_UserCall, Value]:
    """The call with the state of the fit, and its result."""
    sample.refuse_blocks("a stateful transform learns from all the rows at once")
    fresh: dict[str, Any] = {}
    state = sample.decide(lambda: fresh)
    fitted = replace(call, state=state)
    if state is fresh:  # the first call, which fills the state
        return fitted, _reporting_errors(lambda: call.with_state(arguments, fresh))
    return fitted, _reporting_errors(lambda: fitted(arguments))


def _reporting_errors(call: Callable[[], Value]) -> Value:
    try:
        return call()
    except Exception as error:
        raise DataError(f"the function raised {type(error).__name__}: {error}") from error


def _check_rows(sample: Sample, check: RowCheck) -> None:
    """Refuse a result that depends on rows which are not at hand."""
    fitted = sample.keep_rows(lambda: tuple(argument[spread_rows(sample.size)] for argument in check.arguments))
    if not sample.size:
        return
    has_value_per_row = len(check.result) == sample.size
    if sample.rows is not Extent.ALL:
        if not has_value_per_row or not check.holds_beside(fitted):
            sample.needs_other_rows(_REMEDY)
        return
    with warnings.catch_warnings(action="ignore"):  # about rows that the user never gave it alone
        if not has_value_per_row and _is_summary(check):
            sample.keep_as_summary(check.result)
        elif not has_value_per_row or not check.holds_in_parts():
            sample.needs_other_rows(_REMEDY)


def _is_summary(check: RowCheck) -> bool:
    """Whether it gives as many values for any number of rows, like a median or a set of knots."""
    if len(check.result) == 1:
        return True
    of_half = check.attempt([argument[::2] for argument in check.arguments])
    return of_half is not None and len(of_half) == len(check.result)


def _with_fitted_codes(sample: Sample, columns: Sequence[Value]) -> Iterator[Value]:
    """A Categorical has the same codes in every block and in new rows, whichever levels those have."""
    categorical = sample.decide(lambda: tuple(map(is_categorical, columns)))
    for column, was_categorical in zip(columns, categorical):
        if was_categorical:
            factor = labelled(column)
            fitted_levels = sample.learn(partial(tuple, factor.levels), all_levels)
            yield factor.recoded(all_levels(fitted_levels, factor.levels))
        else:
            yield column


def _argument(value: Value) -> Any:
    return as_python(numbers(value) if isinstance(value, np.ndarray) else value)


def _constant(value: Value | None) -> Any:
    """One value is given as a Python scalar, and a whole number as an int."""
    if value is None:
        return None
    given = _argument(value)
    if len(value) != 1 or isinstance(value, Matrix):
        return given
    single = given.tolist()[0]
    return int(single) if isinstance(single, float) and single.is_integer() else single
