"""One departure from an assumption, and the rule that grades it."""

from __future__ import annotations

import math
from enum import IntEnum
from typing import NamedTuple

ALPHA = 0.01
FITTED = "the fitted values"


class Grade(IntEnum):
    OK = 0
    LOOK = 1
    WARNING = 2


class Symptom(NamedTuple):
    """The function that finds a symptom says what its `effect` and `detail` measure."""

    grade: Grade = Grade.OK
    p_value: float = math.nan
    effect: float = math.nan
    severity: float = 0.0  # the effect on a scale from 0 to 1, which all symptoms share
    variables: tuple[str, ...] = ()  # those that show it best
    detail: float = math.nan
    rows: tuple[int, ...] = ()  # positions in the data

    @property
    def burden(self) -> float:
        """How much it counts for an explanation to clear it."""
        weight = {Grade.OK: 0.0, Grade.LOOK: 0.35, Grade.WARNING: 1.0}[self.grade]
        if self.grade is Grade.LOOK and self.p_value > 0.05:
            weight = 0.1
        return weight * (1 + min(self.severity, 1.0))


def graded(p_value: float, size: float, *, visible: float, matters: float, alarming: float) -> Grade:
    """A warning needs both evidence and size. Either alone earns a look, unless the size is trivial."""
    if p_value < ALPHA and size >= matters:
        return Grade.WARNING
    # In a handful of rows chance alone makes large effects, so only a huge one needs no evidence at all.
    is_large = size >= 1.7 * alarming or (size >= alarming and p_value < 0.05)
    if is_large or (p_value < ALPHA and size >= visible) or (p_value < 3 * ALPHA and size >= matters):
        return Grade.LOOK
    return Grade.OK
