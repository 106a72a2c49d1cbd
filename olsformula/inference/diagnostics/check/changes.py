"""The changes to a model that might explain its symptoms, each with its refit.

A change's gain is twice the rise in the log-likelihood of the original response, less a price for what it adds.
That is log n for a column, as in BIC, and 3 log n for a row that is left out, since any row could have been chosen.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from olsformula.arrays import Array
from olsformula.design.design import INTERCEPT
from olsformula.design.request import RESPONSE
from olsformula.inference.diagnostics.check.curves import FormTest, interaction_columns
from olsformula.inference.diagnostics.check.dependence import Groups
from olsformula.inference.diagnostics.check.outliers import influence_symptom, most_outlying
from olsformula.inference.diagnostics.check.symptom import FEWEST_DF, FITTED, Grade, Symptom
from olsformula.inference.diagnostics.check.trial import Trial, dummies, natural_spline
from olsformula.inference.diagnostics.residuals import z_scores

Kind = Literal["rows", "intercept", "square", "spline", "predictor", "interaction", "power", "logs", "term", "family"]

MOST_ROWS_DROPPED = 5
_MOST_FURTHER_ROWS = 2
_FEWEST_VALUES_FOR_SPLINE = 8
_OTHER_POWERS = (0.5, -1.0, -0.5)
# A log is the easiest scale to read, so another power must beat it by more than chance would.
_GAIN_TO_BEAT_LOG = {0.0: 0.0, 0.5: 2.0, -1.0: 2.0, -0.5: 6.0}


class Change(NamedTuple):
    kind: Kind
    trial: Trial
    gain: float
    variables: tuple[str, ...] = ()  # the predictors or the grouping that it concerns
    power: float = 1.0  # 0 is the log
    rows: tuple[int, ...] = ()
    family: str = ""

    @property
    def drops_too_many(self) -> bool:
        """More than a few rows are no slips, but a part of the data that the model does not describe."""
        return len(self.rows) > MOST_ROWS_DROPPED


def without_rows(base: Trial, influence: Symptom) -> Iterator[Change]:
    """The rows of the symptom, and then each further row that stands out once those are gone."""
    rows = influence.rows
    while base.df - len(rows) >= FEWEST_DF:
        trial = base.without(rows)
        price = 3 * math.log(base.size) * len(rows)
        yield Change("rows", trial, _gain(base, trial) - price, rows=rows)
        if len(rows) - len(influence.rows) >= _MOST_FURTHER_ROWS or len(rows) == MOST_ROWS_DROPPED or trial.is_exact:
            return
        further = influence_symptom(trial)
        row = further.rows[0] if further.grade is Grade.WARNING else most_outlying(trial)
        if row is None:
            return
        rows = (*rows, row)


def other_forms(base: Trial, forms: list[FormTest]) -> Iterator[Change]:
    """A missing intercept, curves in the two predictors that most want one, and the likeliest interaction."""
    if not base.rows.model.design.constant:
        yield from _added(base, "intercept", (), np.ones((1, base.size)))
    ranked = sorted(forms, key=lambda test: test.p_value)
    curved = [test.variables[0] for test in ranked if len(test.variables) == 1]
    curved = [key for key in curved if key not in (FITTED, INTERCEPT)]
    values = {predictor.name: predictor.values for predictor in base.predictors}
    for key in list(dict.fromkeys(curved))[:2]:
        yield from _best(_transforms(base, key, values[key]))
        x = z_scores(values[key])
        yield from _added(base, "square", (key,), np.array([x * x]))
        if len(np.unique(x)) >= _FEWEST_VALUES_FOR_SPLINE:
            yield from _added(base, "spline", (key,), natural_spline(x))
    pairs = [test.variables for test in ranked if len(test.variables) == 2]
    if pairs:
        yield from _added(base, "interaction", pairs[0], interaction_columns(base, pairs[0]))


def with_term(base: Trial, groups: Groups) -> Iterator[Change]:
    return _added(base, "term", (groups.name,), dummies(groups.codes[base.positions]))


def other_scales(base: Trial) -> Iterator[Change]:
    """The log of the response, the best other power of it, and the log of both sides."""
    model, y = base.rows.model, base.rows.response
    is_transformed = any(word in model.formula.response.text for word in ("log(", "log2(", "log10(", "sqrt(", "1/"))
    if y.min() < 0 or model.data.request.offsets or is_transformed:
        return
    if y.min() == 0:
        yield _powered(base, 0.5)
        return
    yield _powered(base, 0.0)
    yield from _best(_powered(base, power) for power in _OTHER_POWERS)
    logs = {each.name: np.log(each.values) for each in base.predictors if _takes_log(base, each.name, each.values)}
    if logs:
        yield _powered(base, 0.0, logs)


def _powered(base: Trial, power: float, logs: dict[str, Array] | None = None) -> Change:
    y = base.rows.response / base.rows.response.max()  # so that its powers are finite in any units
    trial = base.with_values({RESPONSE: _to_power(y, power), **(logs or {})})
    if not base.rows.model.design.constant:  # the origin means something only on the original scale
        trial = trial.with_columns(np.ones((1, base.size)))
    floored = np.where(y > 0, y, y[y > 0].min() / 2)  # a zero stands for something below the least value seen
    log_jacobian = (power - 1) * float(np.log(floored).mean())
    if power != 0:
        log_jacobian += math.log(abs(power))
    log_jacobian -= math.log(base.rows.response.max())
    gain = _gain(base, trial) + 2 * base.size * log_jacobian - math.log(base.size) - _GAIN_TO_BEAT_LOG[power]
    return Change("logs" if logs else "power", trial, gain, tuple(logs or ()), power)


def _transforms(base: Trial, key: str, values: Array) -> Iterator[Change]:
    if not _is_plain(base, key) or values.min() < 0:
        return
    powers = (0.0, 0.5, -1.0) if values.min() > 0 else (0.5,)
    for power in powers:
        trial = base.with_values({key: _to_power(values / values.max(), power)})
        yield Change("predictor", trial, _gain(base, trial) - _GAIN_TO_BEAT_LOG[power], (key,), power)


def _is_plain(base: Trial, key: str) -> bool:
    """Whether a predictor is a number on its own scale, and no other variable is made from it."""
    formula = base.rows.model.formula
    node = formula.variables.get(key)
    variable = base.rows.model.design.variables.get(key)
    if node is None or variable is None or variable.is_power or (node.parts and node.head != "I"):
        return False
    others = [formula.response, *(other for other in formula.variables.values() if other.text != key)]
    is_number = isinstance(base.rows.frame.values[key], np.ndarray)
    return is_number and all(set(node.names()).isdisjoint(other.names()) for other in others)


def _takes_log(base: Trial, key: str, values: Array) -> bool:
    """The log of a year, or of anything else that hardly varies in ratio, is a straight line."""
    return _is_plain(base, key) and 0 < 1.2 * values.min() < values.max() and len(np.unique(values)) > 2


def _added(base: Trial, kind: Kind, variables: tuple[str, ...], columns: Array) -> Iterator[Change]:
    trial = base.with_columns(columns)
    if FEWEST_DF <= trial.df < base.df:
        yield Change(kind, trial, _gain(base, trial) - math.log(base.size) * (base.df - trial.df), variables)


def _gain(base: Trial, trial: Trial) -> float:
    return 2 * base.size * (base.log_sigma - trial.log_sigma)


def _best(changes: Iterator[Change]) -> list[Change]:
    """The change with the largest gain, if there is any."""
    return sorted(changes, key=lambda change: -change.gain)[:1]


def _to_power(values: Array, power: float) -> Array:
    """As in Tukey's ladder, the power 0 is the log."""
    return np.asarray(np.log(values) if power == 0 else np.power(values, power, dtype=float))
