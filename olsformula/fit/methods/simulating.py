"""The method of a model that can draw new responses."""

from __future__ import annotations

from functools import partial

import numpy as np
import pandas as pd

from olsformula import limits
from olsformula.errors import random_generator, whole_number
from olsformula.fit.base import FitState
from olsformula.models.capabilities import WithSampler
from olsformula.models.model import Model


class Simulating(FitState):
    _model: WithSampler

    def simulate(self, nsim: int = 1, seed: int | np.random.Generator | None = None) -> pd.DataFrame:
        """Draw new responses from the fitted model, in the columns `sim_1`, `sim_2` and so on.

        The draws are NumPy's, so a seed does not give R's numbers. Binomial draws are proportions.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("Y ~ X", examples.quadratic()).simulate(3, seed=1).shape
            (30, 3)
        """
        model = self._model
        names = simulation_names(model, nsim)
        statistic = partial(type(model).simulated, count=len(names), random=random_generator(seed))
        return model.drawn(statistic, names)


def simulation_names(model: Model, nsim: int) -> list[str]:
    """It refuses more draws than memory would hold."""
    most = limits.BASIS_CELLS // model.data.whole("simulate").size
    return [f"sim_{number}" for number in range(1, whole_number("nsim", nsim, 1, most) + 1)]
