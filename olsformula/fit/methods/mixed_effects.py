"""`ranef`."""

from __future__ import annotations

from collections.abc import Mapping

import pandas as pd

from olsformula.fit.base import FitState
from olsformula.indexes import text_index
from olsformula.models.mixed.model import MixedModel


class RandomEffects(FitState):
    _model: MixedModel

    def ranef(self) -> Mapping[str, pd.DataFrame]:
        """For each grouping factor, the predicted random effects: a row for each level and a column for each effect.

        Examples:
            >>> from olsformula import examples, lmer
            >>> list(lmer("weight ~ light + (1 | tray)", examples.plants()).ranef()["tray"])
            ['(Intercept)']
        """
        random = self._model.random
        return {
            grouping.name: pd.DataFrame(modes, grouping.labels, text_index(random.effect_names(factor)), copy=True)
            for factor, (grouping, modes) in enumerate(zip(random.groupings, self._model.modes))
        }
