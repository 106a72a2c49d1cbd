"""`emmeans` and `emtrends`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from olsformula.distributions import checked_level
from olsformula.errors import ModelError, choose, flag, mapping, texts
from olsformula.fit.base import FitState
from olsformula.inference.effects import contrasts
from olsformula.inference.effects.grid import ReferenceGrid
from olsformula.inference.effects.means import Marginals, marginal_means, marginal_trends
from olsformula.inference.effects.weighting import WEIGHTINGS
from olsformula.language.formula import text_if_formula
from olsformula.language.parser import parse
from olsformula.language.tree import Node
from olsformula.models.estimates import Estimates
from olsformula.report.means import MeansTable, means_table


class _Specs(NamedTuple):
    shown: list[str]
    by: list[str]
    method: str | None = None  # of the contrasts that are asked for


class Means(FitState):
    def emmeans(
        self,
        specs: str | Sequence[str],
        by: str | Sequence[str] = (),
        *,
        pairwise: bool = False,
        level: float = 0.95,
        at: Mapping[str, Any] | None = None,
        type: str = "link",
        weights: str = "equal",
    ) -> MeansTable:
        """Estimated marginal means: predictions averaged over other factors, with covariates at their means.

        Args:
            specs: A predictor or several. R's forms `"~ a | b"` and `"pairwise ~ a"` work too.
            by: Predictors within whose levels the means are given and compared.
            pairwise: Gives the differences between the means instead, with Tukey's adjustment.
            level: The intervals' coverage.
            at: Values to use for predictors, such as `{"x": [1, 2]}`.
            type: `"response"` undoes the link, or a transformation such as `log(y)`, after averaging.
            weights: How the other factors' levels count: `"equal"`; by their joint (`"proportional"`) or separate
                (`"outer"`) frequencies; by their frequencies within each mean (`"cells"`); or equally over the
                cells that have data (`"flat"`).

        Examples:
            >>> from olsformula import examples, ols
            >>> fit = ols("log(weight) ~ light + soil", examples.plants())
            >>> fit.emmeans("soil", type="response").pairs().index.tolist()
            ['clay / loam', 'clay / sand', 'loam / sand']
        """
        grid = ReferenceGrid(self._model, mapping("at", at, "{'x': [1, 2]}"))
        asked = _read_request(specs, by, grid)
        wants_response = choose("type", type, ("link", "response")) == "response"
        weights = choose("weights", weights, WEIGHTINGS)
        means = marginal_means(self._estimates_of_means(), grid, asked.shown, asked.by, weights)
        method = "pairwise" if flag("pairwise", pairwise) else asked.method
        if not method:
            self._estimates.require_errors_of_predictions("a marginal mean", "Ask for differences with pairwise=True")
        return _table(replace(means, wants_response=wants_response), method, level)

    def emtrends(
        self,
        specs: str | Sequence[str],
        var: str,
        by: str | Sequence[str] = (),
        *,
        level: float = 0.95,
        at: Mapping[str, Any] | None = None,
        weights: str = "equal",
    ) -> MeansTable:
        """The slope of the linear predictor in `var`, for each level of `specs`. The rest is as in `emmeans`.

        Args:
            var: A numeric column, or a variable of the formula such as `"log(x)"`.

        Examples:
            >>> from olsformula import examples, ols
            >>> fit = ols("weight ~ light * soil", examples.plants())
            >>> fit.emtrends("soil", "light").columns.tolist()
            ['light.trend', 'SE', 'df', 'lower.CL', 'upper.CL']
        """
        if not isinstance(var, str):
            raise ModelError(f"var must be the name of one predictor, in quotes, not {var!r}")
        grid = ReferenceGrid(self._model, mapping("at", at, "{'x': [1, 2]}"))
        asked = _read_request(specs, by, grid)
        weights = choose("weights", weights, WEIGHTINGS)
        trends = marginal_trends(self._estimates_of_means(), grid, asked.shown, asked.by, weights, var)
        return _table(trends, asked.method, level)

    def _estimates_of_means(self) -> Estimates:
        self._warn_if_perfect()
        if self._robust:
            return self._estimates
        return self._model.estimates(self._model.covariance_of_means())


def _table(means: Marginals, method: str | None, level: float) -> MeansTable:
    means = replace(means, level=checked_level(level))
    return means_table(contrasts.contrasts(means, method) if method else means)


def _read_request(specs: str | Sequence[str], by: str | Sequence[str] | None, grid: ReferenceGrid) -> _Specs:
    asked = read_specs(text_if_formula(specs), grid)
    return asked._replace(by=asked.by + read_specs(() if by is None else by, grid).shown)


def read_specs(specs: str | Sequence[str], grid: ReferenceGrid) -> _Specs:
    if not isinstance(specs, str) or specs in grid.values:
        return _Specs([grid.column(each) for each in texts("a predictor", specs)], [])
    left, _, right = specs.rpartition("~")
    method = choose("the word before '~'", left.strip(), contrasts.METHODS) if left.strip() else None
    tree = parse(right)
    shown, by = tree.parts if tree.tags == ("|",) else (tree, None)
    return _Specs(_predictors(shown, grid), _predictors(by, grid) if by else [], method)


def _predictors(node: Node, grid: ReferenceGrid) -> list[str]:
    if node.kind in ("chain", "bracket"):
        return [name for part in node.parts for name in _predictors(part, grid)]
    if node.text == "1":
        return []
    return [grid.column(node.head if node.kind == "name" else node.text)]
