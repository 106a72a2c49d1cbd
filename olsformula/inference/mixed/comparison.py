"""Likelihood-ratio tests between mixed models, or between those and least squares."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from olsformula.distributions import chi_square_tail
from olsformula.inference.hypotheses.nesting import is_within
from olsformula.inference.results import Column, Role, Tabulated
from olsformula.models.capabilities import WithLikelihood


def ratio_tests(by_name: Mapping[str, WithLikelihood]) -> Tabulated:
    """In lme4's layout: from the fewest parameters to the most, each model against the one before."""
    names = sorted(by_name, key=lambda name: by_name[name].parameter_count)
    models = [by_name[name] for name in names]
    counts = np.array([model.parameter_count for model in models], dtype=float)
    logliks = np.array([model.loglik for model in models])
    df = np.diff(counts, prepend=np.nan)
    ratios = np.maximum(2 * np.diff(logliks, prepend=np.nan), 0)
    notes = []
    for row, (small, large) in enumerate(pairwise(models), 1):
        if not is_within(small, large):
            ratios[row] = np.nan
            notes.append(
                f"The fixed effects of {names[row - 1]} do not lie within those of {names[row]}, so no test applies. "
                "Compare them by AIC."
            )
    columns = {
        "npar": Column(Role.NUMBER, counts),
        "AIC": Column(Role.CRITERION, [model.aic() for model in models]),
        "BIC": Column(Role.CRITERION, [model.bic() for model in models]),
        "logLik": Column(Role.CRITERION, logliks),
        "-2*log(L)": Column(Role.CRITERION, -2 * logliks),
        "Chisq": Column(Role.LIKELIHOOD_RATIO, ratios),
        "Df": Column(Role.NUMBER, df),
        "Pr(>Chisq)": Column(Role.P_VALUE, chi_square_tail(ratios, df)),
    }
    return Tabulated(rows=names, columns=columns, notes=notes)
