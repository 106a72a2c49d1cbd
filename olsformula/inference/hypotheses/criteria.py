"""Whether the likelihoods of several models, and so their information criteria, are on one scale."""

from __future__ import annotations

from collections.abc import Sequence

from olsformula.errors import listed, warn
from olsformula.models.model import Model


def warn_if_incomparable(models: Sequence[Model]) -> None:
    """It needs no rows, so that loaded fits are checked too."""
    if len({model.nobs for model in models}) > 1:
        warn(
            "models are not all fitted to the same number of observations, so their criteria cannot be compared. "
            "Fit them all to the rows that are complete in every variable."
        )
    responses = list(dict.fromkeys(model.formula.response.text for model in models))
    if len(responses) > 1:
        warn(f"the models have different responses, {listed(responses)}, so their criteria cannot be compared.")
    is_restricted = [model.has_restricted_likelihood for model in models]
    if any(is_restricted) and not all(is_restricted):
        warn("the criteria of fits by REML cannot be compared with those of other fits. Refit with method='ML'.")
    elif any(is_restricted) and len({frozenset(model.kept_names) for model in models}) > 1:
        warn("the criteria of fits by REML cannot be compared when the fixed effects differ. Refit with method='ML'.")
