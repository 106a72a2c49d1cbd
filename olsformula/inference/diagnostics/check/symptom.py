"""One departure from an assumption, and the rule that grades it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

ALPHA = 0.01
FEWEST_DF = 5  # with fewer residual degrees of freedom, the residuals say nothing
FITTED = "the fitted values"
PLAIN_CURVE = 0.1  # the share of the residual variation from which a curve is plain to see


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
    def variable(self) -> str:
        """The first of the variables, or "" if there is none."""
        return self.variables[0] if self.variables else ""

    @property
    def burden(self) -> float:
        """How much it counts for an explanation to clear it."""
        weight = {Grade.OK: 0.0, Grade.LOOK: 0.35, Grade.WARNING: 1.0}[self.grade]
        if self.grade is Grade.LOOK and self.p_value > 0.05:
            weight = 0.1
        return weight * (1 + min(self.severity, 1.0))


class Thresholds(NamedTuple):
    """The sizes of one kind of effect from which it is visible, matters, and is alarming."""

    visible: float
    matters: float
    alarming: float

    def grade(self, p_value: float, size: float) -> Grade:
        """A warning needs both evidence and size. Either alone earns a look, unless the size is trivial."""
        if p_value < ALPHA and size >= self.matters:
            return Grade.WARNING
        is_sure_but_small = p_value < ALPHA and size >= self.visible
        is_nearly_warning = p_value < 3 * ALPHA and size >= self.matters
        is_large = p_value < 0.05 and size >= self.alarming
        # In a handful of rows chance alone makes large effects, so only a huge one needs no evidence at all.
        is_huge = size >= 1.7 * self.alarming
        return Grade.LOOK if is_sure_but_small or is_nearly_warning or is_large or is_huge else Grade.OK

    def most_significant(self, tests: Sequence[Symptom]) -> Symptom:
        """The test with the least p-value, graded after Bonferroni's correction."""
        if not tests:
            return Symptom()
        best = min(tests, key=lambda test: test.p_value)
        p_value = min(1.0, len(tests) * best.p_value)
        return best._replace(grade=self.grade(p_value, best.effect), p_value=p_value)


# An effect has the same thresholds in every kind of fit.
CURVE_SHARE = Thresholds(visible=0.005, matters=0.02, alarming=0.3)
SPREAD_RATIO = Thresholds(visible=1.15, matters=1.3, alarming=3)
SERIAL_CORRELATION = Thresholds(visible=0.05, matters=0.1, alarming=0.5)
INTRACLASS_CORRELATION = Thresholds(visible=0.01, matters=0.05, alarming=math.inf)
# Nearly any real frame has a factor that would add a little, and a model need not hold them all.
FACTOR_SHARE = Thresholds(visible=0.05, matters=0.2, alarming=0.5)
