"""A departure from an assumption, and the rule that grades it."""

from __future__ import annotations

import math
from typing import Literal, NamedTuple

ALPHA = 0.01
_WEAK_ALPHA = 0.1

Grade = Literal["ok", "look", "warning"]


class Symptom(NamedTuple):
    """The function that finds one says what its `effect` and `detail` measure."""

    grade: Grade = "ok"
    p_value: float = math.nan
    effect: float = math.nan
    variable: str = ""
    detail: float = math.nan

    @property
    def is_tested(self) -> bool:
        return not math.isnan(self.effect)

    def is_milder_than(self, other: Symptom) -> bool:
        order = ("ok", "look", "warning")
        return order.index(self.grade) < order.index(other.grade)


class Sizes(NamedTuple):
    """The effects from which a departure is worth a mention, matters, and would alarm a reader."""

    slight: float
    large: float
    alarming: float

    def grade(self, p_value: float, effect: float) -> Grade:
        if p_value < ALPHA and effect >= self.large:
            return "warning"
        if p_value < ALPHA and effect >= self.slight:
            return "look"
        return "look" if p_value < _WEAK_ALPHA and effect >= self.alarming else "ok"
