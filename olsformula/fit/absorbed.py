"""The methods of every fit with absorbed factors."""

from __future__ import annotations

import pandas as pd

from olsformula.fit.methods.checking import Checking
from olsformula.models.absorbed.within import WithAbsorbed

_AS_TERMS = "It would leave out the absorbed factors' part. Fit them as terms, with factor()"
# For the `_instead` of such fits.
WITHOUT_ABSORBED = dict.fromkeys(
    (
        "bgtest",
        "boxcox",
        "bptest",
        "cooks_distance",
        "covratio",
        "dfbeta",
        "dfbetas",
        "dffits",
        "dwtest",
        "eta_squared",
        "hatvalues",
        "influence_measures",
        "levene_test",
        "ncv_test",
        "outlier_test",
        "plot_added_variable",
        "regsubsets",
        "resettest",
        "rstandard",
        "rstudent",
        "shapiro_test",
        "stress",
    ),
    _AS_TERMS,
)


class Absorbing(Checking):
    _model: WithAbsorbed

    def fixef(self) -> dict[str, pd.Series[float]]:
        """The effect of each level, for each absorbed factor. The slopes of `g[t]` stand under `"g[[t]]"`.

        Only sums of effects are determined. As in fixest, the first factor holds the intercept, and each other is
        zero at its level in the first row, or in the first row of each connected component.

        Examples:
            >>> from olsformula import ols
            >>> data = {"g": ["a", "a", "b", "b"], "x": [0, 1, 0, 1], "y": [1, 2, 4, 7]}
            >>> ols("y ~ x | g", data).fixef()["g"].round(2).to_dict()
            {'a': 0.5, 'b': 4.5}
        """
        model = self._model
        found: dict[str, pd.Series[float]] = {}
        for factor, effects in zip(model.formula.absorbed, model.fixed_effects()):
            owner = "^".join(variable.text for variable in factor.factors)
            names = [f"{owner}[[{slope.text}]]" for slope in factor.slopes]
            if factor.intercept:
                names.insert(0, owner)
            levels = model.data.recipe.groupings[factor.written.text].labels
            found |= {name: pd.Series(column, levels, name=name) for name, column in zip(names, effects.T)}
        return found
