"""What `check` concludes about one assumption."""

from __future__ import annotations

import math
from collections.abc import Hashable
from typing import NamedTuple

# In order of importance: what each assumption protects.
STAKES = {
    "rank": "whether the estimates exist",
    "linearity": "estimates",
    "exogeneity": "estimates",
    "independence": "standard errors",
    "constant variance": "standard errors",
    "normality": "prediction intervals",
    "influence": "estimates",
}
GLM_STAKES = {"separation": "whether the estimates exist", "zeros": "predictions and standard errors"}


class Finding(NamedTuple):
    """A verdict with its evidence and remedies.

    Attributes:
        verdict: "ok", "look", "warning", "untestable", or "handled" for a fault that the fit already allows for.
        evidence: What was seen. Its first sentence stands alone, since a passing row shows no more.
        effect: The size of the departure.
        p_value: The strength of the evidence for it.
        remedies: Calls that run, the best first.
        outcome: What the first remedy did to the symptoms and the estimates.
        stake: Replaces the usual sentence on what is at stake, which follows "At stake: ".
        variable: The predictor that the verdict names.
        rows: The labels of the rows that it names.
        explained_by: The assumption whose remedy clears this symptom too.
        slopes_by: The grouping by which the slope of `variable` differs.
        aside: A short sentence that is printed whatever the verdict.
    """

    verdict: str
    evidence: str
    effect: float = math.nan
    p_value: float = math.nan
    remedies: tuple[str, ...] = ()
    outcome: str = ""
    stake: str = ""
    variable: str = ""
    rows: tuple[Hashable, ...] = ()
    explained_by: str = ""
    slopes_by: str = ""
    aside: str = ""

    @property
    def needs_attention(self) -> bool:
        return self.verdict in ("look", "warning")
