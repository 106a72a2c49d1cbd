"""`anova`, `linear_hypothesis`, `emmeans` and `tukey_hsd`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike

from olsformula.errors import ModelError, flag, mapping, texts, warn
from olsformula.fit.base import FitState
from olsformula.inference import means
from olsformula.inference.hypotheses.terms import term_tests
from olsformula.inference.hypotheses.comparison import model_tests
from olsformula.inference.effects.grid import Grid
from olsformula.inference.hypotheses.restrictions import hypothesis_test, restrictions
from olsformula.inference.results import Tabulated
from olsformula.language.formula import text_if_formula
from olsformula.language.parser import parse
from olsformula.language.tree import Node
from olsformula.models.linear import LinearModel
from olsformula.report.tables import AnovaTable, MeansTable, NlmeTable, TukeyTable

_TYPES = {"1": 1, "i": 1, "sequential": 1, "2": 2, "ii": 2, "3": 3, "iii": 3, "marginal": 3}


class Hypotheses(FitState):
    def anova(self, *others: FitState, type: int | str = 1, test: str | None = None) -> pd.DataFrame:
        """Test each term, or compare this fit with others that are nested and share its rows.

        Args:
            others: Fits to compare, in order.
            type: 1 tests each term after those before it. 2 tests it after all that do not contain it, and
                3 after all others, always with sum-to-zero contrasts. Those two are car's `Anova`.
            test: `"F"`, `"Chisq"` or `"none"`. By default F where the dispersion is estimated.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("Y ~ X + I(X**2)", examples.quadratic()).anova()["F value"].round(2).tolist()
            [2.34, 44.71, nan]
        """
        model, table = self._model, NlmeTable if self._model.kind == "gls" else AnovaTable
        if str(type).lower() not in _TYPES or not all(isinstance(other, FitState) for other in others):
            raise ModelError("anova takes other fits to compare with, or type=1, 2 or 3 by name")
        if others:
            if _TYPES[str(type).lower()] != 1:
                raise ModelError("type= is for the terms of one fit. Leave it out to compare fits")
            for fit in (self, *others):
                fit._estimates.require_classical("comparing fits", "Use linear_hypothesis on the larger one")
            return table.of(model_tests([fit._model for fit in (self, *others)], test))
        if isinstance(model, LinearModel) and model.is_perfect:
            warn("essentially perfect fit: the residuals are only rounding error, so the F tests are unreliable.")
        return table.of(term_tests(self._estimates, _TYPES[str(type).lower()], test))

    def linear_hypothesis(
        self, hypothesis: str | Sequence[str] | ArrayLike, rhs: ArrayLike | None = None, *, test: str | None = None
    ) -> pd.DataFrame:
        """Test linear restrictions on the coefficients jointly, as car's `linearHypothesis` does.

        Args:
            hypothesis: An equation such as `"x1 + 2 * x2 = 1"`, a list of them, or a matrix with one column
                for each coefficient.
            rhs: The right side for a matrix. Zero by default.
            test: `"F"` or `"Chisq"`.

        Examples:
            >>> from olsformula import examples, ols
            >>> fit = ols("Y ~ X + I(X**2)", examples.quadratic())
            >>> fit.linear_hypothesis(["X = 0", "I(X**2) = 0.5"])["F"].round(2).tolist()
            [nan, 1.25]
        """
        return AnovaTable.of(hypothesis_test(self._estimates, *restrictions(hypothesis, rhs, self._estimates), test))

    def emmeans(
        self,
        specs: str | Sequence[str],
        by: str | Sequence[str] = (),
        *,
        pairwise: bool = False,
        level: float = 0.95,
        at: Mapping[str, Any] | None = None,
    ) -> pd.DataFrame:
        """Estimated marginal means: predictions averaged equally over other factors, with covariates at their means.

        Args:
            specs: A predictor or several. R's forms `"~ a | b"` and `"pairwise ~ a"` work too.
            by: Predictors within whose levels the means are given and compared.
            pairwise: Gives the differences between the means instead, with Tukey's adjustment.
            level: The intervals' coverage.
            at: Values to use for predictors, such as `{"x": [1, 2]}`.

        Examples:
            >>> from olsformula import examples, ols
            >>> fit = ols("weight ~ light + soil", examples.plants())
            >>> fit.emmeans("soil", pairwise=True).index.tolist()
            ['clay - loam', 'clay - sand', 'loam - sand']
        """
        grid = Grid(self._model, mapping("at", at, "{'x': [1, 2]}"))
        targets, groups, asks_pairs = _read_specs(text_if_formula(specs), grid)
        groups += _read_specs(() if by is None else by, grid)[0]
        if len({*targets, *groups}) < len(targets) + len(groups):
            raise ModelError("a predictor is named twice")
        if flag("pairwise", pairwise) or asks_pairs:
            result, names = means.pairwise_differences(self._estimates, grid, targets, groups), ["contrast", *groups]
        else:
            result, names = means.marginal_means(self._estimates, grid, targets, groups, level), [*targets, *groups]
        keys = [key[0] if key else "overall" for key in result.rows]
        index = (
            pd.MultiIndex.from_tuples(result.rows, names=names)
            if len(names) > 1
            else pd.Index(keys, dtype=object, name=(*names, "1")[0])
        )
        table = MeansTable.of(result, index)
        table.by_count = min(len(groups), len(names) - 1) if names else 0
        return table

    def tukey_hsd(self, which: str | None = None, level: float = 0.95) -> pd.DataFrame:
        """Tukey's honest significant differences between the levels of a factor, or the cells of `"a:b"`.

        They are differences of marginal means, so they allow for covariates and unbalanced data.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("weight ~ soil", examples.plants()).tukey_hsd("soil").index.tolist()
            ['loam-clay', 'sand-clay', 'sand-loam']
        """
        model = self._model
        factors = [key for key, variable in model.design.variables.items() if variable.levels]
        if which is None and len(factors) != 1:
            raise ModelError(
                f"name the factor to compare, one of {', '.join(factors)}" if factors else "the model has no factor"
            )
        grid, which = Grid(model), which or factors[0]
        rows, columns = means.tukey_differences(self._estimates, grid, _read_specs(which, grid)[0], level)
        heading = ["  Tukey multiple comparisons of means", f"    {100 * level:g}% family-wise confidence level", ""]
        heading += [f"Fit: {model.kind}(formula = {model.formula.tree.text})", "", f"${which}"]
        sandwich = self._estimates.sandwich
        return TukeyTable.of(
            Tabulated(heading, rows, columns, (f"Standard errors: {sandwich.description}",) if sandwich else ("",))
        )


def _read_specs(specs: str | Sequence[str], grid: Grid) -> tuple[list[str], list[str], bool]:
    """The predictors to show, those to split by, and whether pairs are asked for."""
    if not isinstance(specs, str) or specs in grid.values:
        return [grid.column(each) for each in texts("a predictor", specs)], [], False
    left, _, right = specs.rpartition("~")
    if left.strip() not in ("", "pairwise"):
        raise ModelError(f"only 'pairwise' may stand before '~', not {left.strip()!r}")
    tree = parse(right)
    shown, by = tree.parts if tree.tags == ("|",) else (tree, None)
    return _predictors(shown, grid), _predictors(by, grid) if by else [], bool(left.strip())


def _predictors(node: Node, grid: Grid) -> list[str]:
    if node.kind in ("chain", "bracket"):
        return [name for part in node.parts for name in _predictors(part, grid)]
    return [] if node.text == "1" else [grid.column(node.head if node.kind == "name" else node.text)]
