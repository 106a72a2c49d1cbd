"""`emmeans` and `tukey_hsd`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from olsformula.errors import ModelError, flag, mapping, texts
from olsformula.fit.base import FitState
from olsformula.inference.effects import means
from olsformula.inference.effects.grid import ReferenceGrid
from olsformula.inference.results import Tabulated
from olsformula.language.formula import text_if_formula
from olsformula.language.parser import parse
from olsformula.language.tree import Node
from olsformula.report.tables import MeansTable, TukeyTable


class Means(FitState):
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
        grid = ReferenceGrid(self._model, mapping("at", at, "{'x': [1, 2]}"))
        targets, groups, asks_pairs = _read_specs(text_if_formula(specs), grid)
        groups += _read_specs(() if by is None else by, grid)[0]
        if len({*targets, *groups}) < len(targets) + len(groups):
            raise ModelError("a predictor is named twice")
        if flag("pairwise", pairwise) or asks_pairs:
            result, names = means.pairwise_differences(self._estimates, grid, targets, groups), ["contrast", *groups]
        else:
            result, names = means.marginal_means(self._estimates, grid, targets, groups, level), [*targets, *groups]
        table = MeansTable.of(result, _index_of(result.rows, names))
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
        grid, which = ReferenceGrid(model), which or factors[0]
        rows, columns = means.tukey_differences(self._estimates, grid, _read_specs(which, grid)[0], level)
        heading = ["  Tukey multiple comparisons of means", f"    {100 * level:g}% family-wise confidence level", ""]
        heading += [f"Fit: {model.function_name}(formula = {model.formula.tree.text})", "", f"${which}"]
        table = Tabulated(rows=rows, columns=columns, notes=self._estimates.covariance.notes or ("",))
        return TukeyTable.of(table, heading=heading)


def _index_of(rows: Sequence[tuple[str, ...]], names: Sequence[str]) -> pd.Index[Any]:
    if len(names) > 1:
        return pd.MultiIndex.from_tuples(rows, names=list(names))
    if names:
        return pd.Index([label for (label,) in rows], dtype=object, name=names[0])
    return pd.Index(["overall"], dtype=object, name="1")


def _read_specs(specs: str | Sequence[str], grid: ReferenceGrid) -> tuple[list[str], list[str], bool]:
    """The predictors to show, those to split by, and whether pairs are asked for."""
    if not isinstance(specs, str) or specs in grid.values:
        return [grid.column(each) for each in texts("a predictor", specs)], [], False
    left, _, right = specs.rpartition("~")
    if left.strip() not in ("", "pairwise"):
        raise ModelError(f"only 'pairwise' may stand before '~', not {left.strip()!r}")
    tree = parse(right)
    shown, by = tree.parts if tree.tags == ("|",) else (tree, None)
    return _predictors(shown, grid), _predictors(by, grid) if by else [], bool(left.strip())


def _predictors(node: Node, grid: ReferenceGrid) -> list[str]:
    if node.kind in ("chain", "bracket"):
        return [name for part in node.parts for name in _predictors(part, grid)]
    if node.text == "1":
        return []
    return [grid.column(node.head if node.kind == "name" else node.text)]
