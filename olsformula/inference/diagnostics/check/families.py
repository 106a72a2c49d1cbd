"""Whether the response is an outcome, a proportion or a count, which a glm describes better.

Whole numbers alone prove nothing, since kilograms are rounded too. Counts must come down to zero, or else be small
and vary about as much as Poisson counts do. The glm is fitted as reweighted least squares, so the residuals of its
last step are Pearson's, and can be examined like any others.
"""

from __future__ import annotations

import numpy as np
import scipy

from olsformula.design.request import RESPONSE, WEIGHTS
from olsformula.inference.diagnostics.check.changes import Change
from olsformula.inference.diagnostics.check.trial import Trial

_STEPS = 6
_LARGEST_PREDICTOR = 20.0


def other_family(base: Trial) -> Change | None:
    y = base.rows.response
    if y.min() < 0 or not np.ptp(y) or base.rows.model.data.request.offsets:
        return None
    is_whole = bool((y == np.rint(y)).all())
    if y.max() <= 1 and is_whole:
        return Change("family", _reweighted(base, is_share=True), 0.0, family="binomial")
    if y.max() <= 1 and (y.min() < 0.1 or y.max() > 0.9) and np.ptp(y) > 0.5:
        return Change("family", _reweighted(base, is_share=True), 0.0, family="quasibinomial")
    if not is_whole or y.min() > 10:
        return None
    trial = _reweighted(base, is_share=False)
    dispersion = trial.residual_norm**2 / trial.df
    if (y.min() == 0 and 0.5 < dispersion < 100) or 0.6 < dispersion < 1.7:
        return Change("family", trial, 0.0, family="quasipoisson")
    return None


def _reweighted(base: Trial, *, is_share: bool) -> Trial:
    y = base.rows.response
    prior = 1.0 if base.rows.root_weights is None else base.rows.root_weights**2
    start = (y + y.mean()) / 2
    predictor = scipy.special.logit(start) if is_share else np.log(start)
    trial = base
    for _ in range(_STEPS):
        mean = scipy.special.expit(predictor) if is_share else np.exp(predictor)
        variance = mean * (1 - mean) if is_share else mean
        trial = base.with_values({RESPONSE: predictor + (y - mean) / variance, WEIGHTS: prior * variance})
        predictor = np.clip(trial.fitted, -_LARGEST_PREDICTOR, _LARGEST_PREDICTOR)
    return trial
