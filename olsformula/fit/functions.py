"""Functions of several fits."""

from __future__ import annotations

import pandas as pd

from olsformula.errors import ModelError
from olsformula.fit.fit import Fit


def anova(fit: Fit, *others: Fit, type: int | str = 1, test: str | None = None) -> pd.DataFrame:
    """Test the terms of one fit, or compare nested fits of the same rows. See `Fit.anova`.

    Examples:
        >>> from olsformula import anova, examples, ols
        >>> fit = ols("Y ~ X + I(X**2)", examples.quadratic())
        >>> anova(fit.update(". ~ X"), fit)["F"].round(1).tolist()
        [nan, 44.7]
    """
    if not isinstance(fit, Fit):
        raise ModelError("anova takes fits, as in anova(small, large)")
    return fit.anova(*others, type=type, test=test)
