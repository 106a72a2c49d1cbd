"""Calls every method of a fit, and names what a user should never meet."""

import traceback
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from numbers import Real
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import pyplot
from matplotlib.figure import Figure

from olsformula import Fit, ModelWarning, OlsFormulaError
from tests.sweep.calls import FOLLOWING, calls_of, methods_of
from tests.sweep.fits import WITH_ALL_METHODS, in_memory, pickled


@dataclass
class Outcome:
    result: object = None
    numbers: np.ndarray | None = None
    refusal: str | None = None  # the text of an error of our own
    fault: str | None = None
    is_disowned: bool = False  # whether a warning called the numbers unreliable


def attempt(call):
    outcome = Outcome()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            outcome.result = call()
            show(outcome.result)
            outcome.numbers = numbers_in(outcome.result)
        except OlsFormulaError as error:
            outcome.refusal = str(error)
        except Exception as error:
            outcome.fault = f"{error!r:.150} at {_place_of(error)}"
    for each in caught:
        if each.category is not ModelWarning:
            outcome.fault = outcome.fault or f"{each.message!r:.150} at {each.filename}:{each.lineno}"
        elif "unreliable" in str(each.message):
            outcome.is_disowned = True
    return outcome


def _place_of(error):
    frames = traceback.extract_tb(error.__traceback__)
    ours = [frame for frame in frames if "olsformula" in Path(frame.filename).parts] or frames
    return f"{ours[-1].filename}:{ours[-1].lineno}"


def _is_ours(result):
    return type(result).__module__.startswith("olsformula")


def show(result):
    """As a terminal and a notebook would."""
    if isinstance(result, Figure):
        result.draw_without_rendering()
        pyplot.close(result)
    elif _is_ours(result):
        repr(result)
        if hasattr(result, "_repr_html_"):
            result._repr_html_()


def numbers_in(result):
    """All the numbers of a result, from its public attributes if it is a record."""
    if hasattr(type(result), "compute"):
        result = result.compute()
    if isinstance(result, Real):
        return np.array([result], dtype=float)
    if isinstance(result, pd.DataFrame | pd.Series):
        return pd.DataFrame(result).select_dtypes("number").to_numpy(float, na_value=np.nan).ravel()
    if isinstance(result, Fit):
        parts = [result.coef()]
    elif isinstance(result, Mapping):
        parts = list(result.values())
    elif isinstance(result, tuple):
        parts = list(result)
    elif _is_ours(result):
        parts = [getattr(result, name) for name in dir(result) if not name.startswith("_")]
    else:
        parts = []
    return np.concatenate([np.empty(0), *map(numbers_in, parts)])


def outcomes_of(make, *, thorough, wanted):
    """By the label of each call. `wanted` says of a method's name whether to call it."""
    made = attempt(make)
    found = {"the fit": made}
    if made.result is None:
        return found
    for name in filter(wanted, methods_of(made.result)):
        for label, arguments in calls_of(made.result, name, thorough=thorough).items():
            found[label] = outcome = attempt(partial(getattr(made.result, name), **arguments))
            if thorough and label.endswith("()"):
                found |= _outcomes_of_result(outcome, label)
    return found


def _outcomes_of_result(outcome, label):
    found = {}
    for name, arguments in FOLLOWING.get(type(outcome.result).__name__, {}).items():
        found[f"{label}.{name}()"] = following = attempt(partial(getattr(outcome.result, name), **arguments))
        following.is_disowned |= outcome.is_disowned
    return found


def difference(expected, found, *, may_refuse):
    """How an outcome differs from that of the fit in memory, if it does."""
    if expected.fault or found.fault or expected.is_disowned:
        return None
    if found.refusal:
        return None if expected.refusal or may_refuse else f"only here: {found.refusal:.150}"
    if expected.refusal:
        return f"works, but in memory: {expected.refusal:.150}"
    if expected.numbers.shape != found.numbers.shape:
        return f"{found.numbers.size} numbers, and not {expected.numbers.size}"
    differs = ~np.isclose(found.numbers, expected.numbers, rtol=1e-4, atol=1e-6, equal_nan=True)
    if differs.any():
        return f"{found.numbers[differs][:3]}, and not {expected.numbers[differs][:3]}"
    return None


def faults_of(kind, situation, routes, *, thorough, wanted):
    """Each fault as the route, the call and a description. Files are written to the working folder."""
    make = partial(kind, terms=situation.terms, **situation.options)
    expected = {}
    for route in (in_memory, *routes):
        found = outcomes_of(partial(route, make, situation.frame, Path()), thorough=thorough, wanted=wanted)
        expected = expected or found
        for label, outcome in found.items():
            fault = outcome.fault
            lacks_columns = route is pickled and label == "check()"  # which looks for groups in unused columns
            if not fault and label in expected and not lacks_columns:
                fault = difference(expected[label], outcome, may_refuse=route not in WITH_ALL_METHODS)
            if fault:
                yield route.__name__, label, fault
