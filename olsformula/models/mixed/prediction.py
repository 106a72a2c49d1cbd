"""Predictions that include the random effects of each row's groups."""

from __future__ import annotations

from typing import Any

import numpy as np

from olsformula.design.frame import ModelFrame
from olsformula.design.groupings import Grouping
from olsformula.errors import DataError, listed
from olsformula.language.convert import as_python, label
from olsformula.models.mixed.model import MixedModel

_SHOWN_ROWS = 1000


def random_part(model: MixedModel, frame: ModelFrame, *, padded: bool) -> Any:
    """Z u for new rows."""
    for grouping in model.random.groupings:
        _require_seen(grouping, frame)
    values = model.of_frame(lambda _, batch: model.random.times(batch, model.modes), frame)
    return frame.labelled(values, padded, None)


def _require_seen(grouping: Grouping, frame: ModelFrame) -> None:
    unseen = np.flatnonzero(grouping.kept_codes(frame) < 0)[:_SHOWN_ROWS]
    if not len(unseen):
        return
    columns = [as_python(frame.value(key)[unseen]) for key in grouping.variables]
    labels = dict.fromkeys(":".join(map(label, values)) for values in zip(*columns))
    raise DataError(
        f"{grouping.name} has levels that the fit has not seen, and so has no random effects for: {listed(labels)}. "
        "Use random=False to predict from the fixed effects alone"
    )
