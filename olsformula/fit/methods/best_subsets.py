"""`regsubsets`."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from olsformula.design.variables import find_label
from olsformula.errors import ModelError, counted, listed, texts, whole_number
from olsformula.fit.base import FitState
from olsformula.inference.selection.best_subsets import best_subsets
from olsformula.models.model import Model
from olsformula.report.best_subsets import BestSubsets

_MOST_OF_EACH_SIZE = 1000


class SubsetSearching(FitState):
    def regsubsets(
        self, nvmax: int | None = 8, *, nbest: int = 1, force_in: str | Sequence[str] | None = None
    ) -> BestSubsets:
        """The subset of the design's columns with the least residual sum of squares, for each size, as in leaps.

        Each column of a factor is chosen on its own. The intercept, weights and offsets are in every model.
        A search that would take more than about half a minute is refused, within seconds if it would take far more.

        Args:
            nvmax: The largest size, without the intercept. None allows every size.
            nbest: How many subsets to give of each size.
            force_in: Coefficients or terms that every subset has. They count towards its size.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("Y ~ X + I(X**2)", examples.quadratic()).regsubsets()["rss"].round(2).tolist()[-1]
            41.82
        """
        model, design = self._model, self._model.design
        self._estimates.require_classical("regsubsets", "Select on the classical fit")
        largest = design.width if nvmax is None else whole_number("nvmax", nvmax, 1)
        nbest = whole_number("nbest", nbest, 1, _MOST_OF_EACH_SIZE)
        forced = [] if force_in is None else _forced_columns(model, texts("force_in", force_in))
        if model.rank - design.intercept <= len(forced):
            raise ModelError("regsubsets has no column to choose. Fit a model with all the candidates, such as y ~ .")
        if largest <= len(forced):
            raise ModelError(f"nvmax includes the {counted(len(forced), 'column')} of force_in, so it must be larger")
        if not model.solution.explained_norm and not model.solution.residual_norm:
            raise ModelError("the response is constant, so no subset fits it better than another")
        self._warn_if_perfect()
        subsets = best_subsets(model, forced=forced, largest=largest, nbest=nbest)
        return BestSubsets.of(subsets, design.names, intercept=design.intercept)


def _forced_columns(model: Model, labels: Sequence[str]) -> list[int]:
    design = model.design
    columns_of = {name: range(column, column + 1) for column, name in enumerate(design.names)}
    columns_of |= {label: range(term.span.start, term.span.stop) for label, term in zip(design.labels, design.terms)}
    found = [find_label(label, columns_of, "force_in names no coefficient or term:") for label in labels]
    intercept = {0} if design.intercept else set()
    columns = sorted({column for label in found for column in columns_of[label]} | intercept)
    if columns and model.solution.factor.of_columns(np.array(columns)).rank < len(columns):
        raise ModelError(f"the columns of force_in, {listed(found)}, are aliased. Leave one out; see alias()")
    return columns[len(intercept) :]
