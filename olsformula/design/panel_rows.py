"""The rows that a fit used, placed in their panel."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from olsformula.arrays import Array
from olsformula.design.frame import ModelFrame
from olsformula.errors import ModelError
from olsformula.language.panel import Panel
from olsformula.language.panel_time import TimeStep, time_step
from olsformula.sources.table import SelectedTable


class Pairs(NamedTuple):
    """The positions of rows that are a fixed time apart."""

    later: Array | slice
    earlier: Array | slice
    size: int


def panel_of_rows(frame: ModelFrame, names: Sequence[str], purpose: str) -> tuple[Panel, TimeStep]:
    """The panel of the kept rows, and its period. That is found in all the data, so a time left out is a gap."""
    whole = Panel(frame.table, names)
    step = time_step(whole.times, whole.time_name)
    panel = Panel(SelectedTable(frame.table, np.arange(frame.table.size)[frame.kept_rows]), names)
    if len(panel.placed) < panel.size:
        raise ModelError(f"{purpose} needs {' and '.join(names)} in every row. Leave out the rows that lack them")
    return panel, step


def pairs_of_rows(frame: ModelFrame, names: Sequence[str], lags: int) -> list[Pairs]:
    """The rows that are 1, 2, ... `lags` apart: by periods within the units of a panel, or else by position."""
    gaps = range(1, lags + 1)
    if not names:
        return [Pairs(slice(gap, None), slice(None, -gap), frame.size - gap) for gap in gaps]
    panel, step = panel_of_rows(frame, names, "a test of autocorrelation")
    found = []
    for gap in gaps:
        earlier = panel.earlier(step, gap)
        later = np.flatnonzero(earlier >= 0)
        if not len(later):
            raise ModelError(
                f"autocorrelation at lag {gap} cannot be tested: "
                f"no {names[0]} has two rows that many periods apart in {names[1]}"
            )
        found.append(Pairs(later, earlier[later], len(later)))
    return found
