"""The random effects of a mixed model: `ranef`, and the draws and plots that include them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from olsformula.arrays import Array
from olsformula.errors import ModelError, finite_numbers, flag, random_generator, whole_number
from olsformula.fit.methods.plotting import Plotting
from olsformula.fit.methods.simulating import simulation_names
from olsformula.indexes import text_index
from olsformula.inference.diagnostics.plot_data import MixedDiagnostics
from olsformula.inference.mixed.simulation import drawn_effects, simulated
from olsformula.models.mixed.model import MixedModel
from olsformula.report.mixed_tables import ConditionalModes

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class RandomEffects(Plotting):
    _model: MixedModel
    _diagnostics_type = MixedDiagnostics

    def ranef(self) -> ConditionalModes:
        """For each grouping factor, the predicted random effects: a row for each level and a column for each effect.

        The result has their conditional standard deviations as `.sd`, and `.to_frame()` and `.plot()`.

        Examples:
            >>> from olsformula import examples, lmer
            >>> list(lmer("weight ~ light + soil + (1 | tray)", examples.plants()).ranef()["tray"])
            ['(Intercept)']
        """
        variances = [each.diagonal(axis1=1, axis2=2) for each in self._model.conditional_variances]
        deviations = [np.sqrt(np.maximum(each, 0)) for each in variances]
        return ConditionalModes(self._by_level(self._model.modes), self._by_level(deviations))

    def _by_level(self, values: Sequence[Array]) -> dict[str, pd.DataFrame]:
        random = self._model.random
        return {
            grouping.name: pd.DataFrame(own, grouping.labels, text_index(random.effect_names(factor)), copy=True)
            for factor, (grouping, own) in enumerate(zip(random.groupings, values))
        }

    def simulate(
        self, nsim: int = 1, seed: int | np.random.Generator | None = None, *, new_effects: bool = True
    ) -> pd.DataFrame:
        """Draw new responses from the fitted model, in the columns `sim_1`, `sim_2` and so on.

        Args:
            nsim: How many sets of responses.
            seed: For NumPy's generator, so it does not give R's numbers.
            new_effects: Whether each set has new random effects. Otherwise all have those of `ranef`.

        Examples:
            >>> from olsformula import examples, lmer
            >>> list(lmer("weight ~ light + soil + (1 | tray)", examples.plants()).simulate(2, seed=1))
            ['sim_1', 'sim_2']
        """
        model = self._model
        names, random = simulation_names(model, nsim), random_generator(seed)
        if flag("new_effects", new_effects):
            effects = drawn_effects(model, len(names), random)
        else:
            effects = [np.broadcast_to(modes, (len(names), *modes.shape)) for modes in model.modes]
        return model.drawn(partial(simulated, effects=effects, random=random), names)

    def plot(
        self, which: int | Sequence[int] | None = None, *, id_n: int = 3, ax: Axes | Sequence[Axes] | None = None
    ) -> Figure:
        """Plots of the residuals, which are conditional on the groups, and of the random effects.

        Args:
            which: From 1, residuals against fitted values; 2, their normal quantiles; 3, scale against location;
                4, the normal quantiles of each random effect, which come last. By default all.
            id_n: How many extreme rows, and levels, to name.
            ax: Axes to draw in, one for each panel.

        Examples:
            >>> from olsformula import examples, lmer
            >>> fit = lmer("weight ~ light + soil + (1 | tray)", examples.plants())
            >>> [ax.get_title() for ax in fit.plot().axes]
            ['Residuals vs Fitted', 'Q-Q Residuals', 'Scale-Location', 'Q-Q Effects of tray']
        """
        from olsformula.report.plots.random_effects import draw_mixed_diagnostics

        chosen = [1, 2, 3, 4] if which is None else finite_numbers("which", which).ravel().tolist()
        if not chosen or not set(chosen) <= {1, 2, 3, 4}:
            raise ModelError(f"which must be from 1 to 4 for an lmer fit, not {which!r}")
        id_n = whole_number("id_n", id_n or 0, 0)
        of_residuals = [int(each) for each in chosen if each != 4]
        rows = self._diagnostics_type(self._model) if of_residuals else None
        modes = self._by_level(self._model.modes) if 4 in chosen else {}
        return draw_mixed_diagnostics(rows, of_residuals, modes, id_n=id_n, given=ax)
