"""Each term's part of the linear predictor, centred at its mean over the fitted rows if there is an intercept."""

from __future__ import annotations

import numpy as np

from olsformula.arrays import Array
from olsformula.design.design import Batch
from olsformula.models.eliminated import EliminatedEstimates
from olsformula.models.estimates import Estimates
from olsformula.models.model import Model


class TermPrediction:
    """Each method gives one row for each term, for a batch of the model's rows or of new ones."""

    def __init__(self, model: Model, estimates: Estimates, *, is_new: bool = False) -> None:
        self.estimates = estimates
        self.is_new = is_new
        self.means = model.column_means if model.design.intercept else np.zeros(model.design.width)
        self.constant = float(self.means @ estimates.solution.coefficients)
        self.spans = [term.span for term in model.design.terms]

    def values(self, model: Model, batch: Batch) -> Array:
        coefficients = self.estimates.solution.coefficients
        by_term = np.zeros((len(coefficients), len(self.spans)))
        for position, span in enumerate(self.spans):
            by_term[span, position] = coefficients[span]
        values: Array = batch.uncentred_block().times_matrix(by_term) - (self.means @ by_term)[:, np.newaxis]
        undetermined = self.estimates.predictions(batch, is_new=True).undetermined if self.is_new else None
        if undetermined is not None:
            values[:, undetermined] = np.nan
        return values

    def with_errors(self, model: Model, batch: Batch) -> Array:
        """The values, and then their standard errors."""
        if isinstance(self.estimates, EliminatedEstimates):
            block = batch.uncentred_block()
            by_term = [self.estimates.term_errors(block, span, self.means) for span in self.spans]
            return np.vstack([self.values(model, batch), *by_term])
        centred = batch.uncentred_block().dense()[:-1].T - self.means
        errors = [self.estimates.combinations(centred[:, span], columns=span).errors for span in self.spans]
        return np.vstack([self.values(model, batch), *errors])

    def partial_residuals(self, model: Model, batch: Batch) -> Array:
        return self.values(model, batch) + model.residuals(batch, "working")
