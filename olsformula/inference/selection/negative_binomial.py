"""The choice of a negative binomial model's terms, as in MASS.

The neighbours of a model are weighed at its theta. Theta is estimated again whenever the search moves to one.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

from olsformula.design.coding import CodedTerm
from olsformula.design.data import ModelData
from olsformula.inference.selection.neighbours import DevianceNeighbours
from olsformula.inference.selection.submodels import Submodels
from olsformula.language.formula import Term
from olsformula.models.negative_binomial import NegativeBinomialModel


class _SubmodelsWithTheta(Submodels):
    def move_to(self, terms: Sequence[CodedTerm]) -> NegativeBinomialModel:
        model = cast(NegativeBinomialModel, super().move_to(terms))
        if model.holds_theta:
            model = model.refit_with_theta(model.data, model.design)
            self._current = model
        return model


class NegativeBinomialNeighbours(DevianceNeighbours):
    def __init__(self, model: NegativeBinomialModel, data: ModelData, penalty: float) -> None:
        super().__init__(model, data, penalty)
        self.submodels = _SubmodelsWithTheta(model, data)

    def criterion(self, terms: Sequence[Term]) -> tuple[int, float]:
        """Theta is in every model, and is not counted."""
        df, criterion = super().criterion(terms)
        return df, criterion - 2
