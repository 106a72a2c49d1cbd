"""What follows an analysis of variance: `tukey_hsd`, `levene_test` and `eta_squared`."""

from __future__ import annotations

from collections.abc import Sequence

import pandas as pd

from olsformula.distributions import checked_level
from olsformula.errors import ModelError, choose, flag, texts
from olsformula.fit.base import FitState
from olsformula.fit.methods.means import Means, read_specs
from olsformula.inference.diagnostics.levene import levene_table
from olsformula.inference.effects.grid import ReferenceGrid
from olsformula.inference.effects.tukey import factor_terms, tukey_differences
from olsformula.inference.hypotheses.effect_sizes import eta_squared_table
from olsformula.inference.hypotheses.squares import marginal_squares, sequential_squares
from olsformula.inference.hypotheses.terms import named_type, with_sum_contrasts
from olsformula.models.linear import LinearModel
from olsformula.report.groups import TukeyTable, effect_size_report, levene_report, tukey_table


class GroupDifferences(Means):
    def tukey_hsd(self, which: str | Sequence[str] | None = None, level: float = 0.95) -> TukeyTable:
        """Tukey's honest significant differences between the levels of a factor, or the cells of `"a:b"`.

        They are differences of marginal means, so they allow for covariates and unbalanced data.

        Args:
            which: A term or a list of terms. By default, every term that has only factors. Several terms are
                stacked under an index of the term and the contrast, and each is a family of its own.
            level: The chance that all the intervals of a term cover at once.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("weight ~ soil", examples.plants()).tukey_hsd("soil").index.tolist()
            ['loam-clay', 'sand-clay', 'sand-loam']
        """
        level = checked_level(level)
        grid = ReferenceGrid(self._model)
        if which is None:
            terms = {label: list(map(grid.column, keys)) for label, keys in factor_terms(self._model).items()}
        else:
            terms = {label: read_specs(label, grid).shown for label in texts("which", which)}
        if not terms:
            raise ModelError("which names no term. Leave it out to compare within every term")
        estimates = self._estimates_of_means()
        by_term = {label: tukey_differences(estimates, grid, names, level) for label, names in terms.items()}
        return tukey_table(self._model, estimates, by_term, level)


class GroupVariation(FitState):
    """For least squares, where the variation of the response splits into sums of squares."""

    _model: LinearModel

    def levene_test(self, center: str = "median") -> pd.DataFrame:
        """Levene's test that the variance is the same in each cell of the model's factors, as car's `leveneTest`.

        Args:
            center: What distances are measured from. `"median"` is Brown and Forsythe's choice, which holds up
                under skewed errors. `"mean"` is Levene's own.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("weight ~ soil", examples.plants()).levene_test().loc["group", "Df"].item()
            2.0
        """
        center = choose("center", center, ("median", "mean"))
        return levene_report(levene_table(self._model, center), center)

    def eta_squared(self, *, partial: bool = True, type: int | str = 1, level: float = 0.95) -> pd.DataFrame:
        """The share of variation that each term explains, with a one-sided interval, as effectsize gives it.

        Args:
            partial: Whether to leave out of the total what the other terms explain. The column is then
                `Eta2_partial`. Otherwise, and with only one term, it is `Eta2`.
            type: The sums of squares, as in `anova`.
            level: The coverage of the interval from `CI_low` to 1.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("Y ~ X + I(X**2)", examples.quadratic()).eta_squared()["Eta2_partial"].round(2).tolist()
            [0.08, 0.62]
        """
        test_type = named_type(type)
        self._estimates.require_classical("eta_squared", "Call it on the fit before robust()")
        self._warn_if_perfect()
        if test_type == 1:
            squares = sequential_squares(self._model, "none", relative=True)
        else:
            model = with_sum_contrasts(self._model) if test_type == 3 else self._model
            squares = marginal_squares(model, test_type, "none", relative=True)
        table = eta_squared_table(squares, partial=flag("partial", partial), level=checked_level(level))
        return effect_size_report(table, test_type)
