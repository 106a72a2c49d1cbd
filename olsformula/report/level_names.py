"""The levels of a grouping factor as text."""

from __future__ import annotations

import pandas as pd

from olsformula.language.convert import label


def level_names(levels: pd.Index) -> list[str]:
    """As R writes them: 3 for 3.0, and a:b for a combination."""
    if isinstance(levels, pd.MultiIndex):
        return [":".join(map(label, combination)) for combination in levels]
    return [label(level) for level in levels]
