"""Counts of rows and levels, which merge over blocks, and the checks that need the whole sample."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from olsformula.design.frame import ModelFrame
from olsformula.design.request import WEIGHTS
from olsformula.errors import DataError, counted, warn
from olsformula.language.functions.factors import LevelCount
from olsformula.language.values import labelled, numbers


class Census(NamedTuple):
    rows: int  # before the subset
    kept: int  # chosen by the subset, and complete
    weighted: int  # kept, and with a weight above zero
    incomplete: int  # chosen, but with a missing value
    gaps: dict[str, int]  # for each variable, the rows in which it is missing
    undefined: dict[str, int]  # those in which it is missing although its columns are not
    levels: dict[str, LevelCount]

    @staticmethod
    def of(frame: ModelFrame, factors: Iterable[str]) -> Census:
        weighted = int(np.count_nonzero(numbers(frame.value(WEIGHTS)))) if WEIGHTS in frame.values else frame.size
        incomplete = 0 if frame.complete is None else len(frame.complete) - frame.size
        levels = {key: LevelCount.of(labelled(frame.value(key))) for key in factors}
        return Census(
            rows=frame.table.size,
            kept=frame.size,
            weighted=weighted,
            incomplete=incomplete,
            gaps=frame.gaps or {},
            undefined=frame.undefined or {},
            levels=levels,
        )

    def merge(self, other: Census) -> Census:
        return Census(
            rows=self.rows + other.rows,
            kept=self.kept + other.kept,
            weighted=self.weighted + other.weighted,
            incomplete=self.incomplete + other.incomplete,
            gaps=Counter(self.gaps) + Counter(other.gaps),
            undefined=Counter(self.undefined) + Counter(other.undefined),
            levels={key: count.merge(other.levels[key]) for key, count in self.levels.items()},
        )

    def checked(self) -> Census:
        """This census, after warning of undefined values, and refusing a sample without rows."""
        for variable, count in self.undefined.items():
            warn(f"{variable} is undefined in {counted(count, 'row')}, which the fit leaves out as missing.")
        if not self.weighted:
            raise DataError(f"there are no rows to fit: {self._why_empty()}")
        return self

    def _why_empty(self) -> str:
        if not self.rows:
            return "the data are empty"
        if self.kept:
            return "all the weights are zero"
        if not self.incomplete:
            return "the subset chooses none"
        if empty := [variable for variable, count in self.gaps.items() if count == self.incomplete]:
            return f"{', '.join(empty[:5])} is missing in every row. Leave it out of the formula"
        return f"every row has a missing value ({self.gaps_in_words()}). Leave out the emptiest variable"

    def gaps_in_words(self) -> str:
        return ", ".join(f"{variable} in {count:,}" for variable, count in Counter(self.gaps).most_common(6))
