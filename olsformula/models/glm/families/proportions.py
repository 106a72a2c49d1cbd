"""The families of successes out of trials."""

from __future__ import annotations

import numpy as np
import scipy

from olsformula.arrays import Array, inner
from olsformula.design.data import ModelData
from olsformula.design.design import Batch
from olsformula.design.request import RESPONSE
from olsformula.errors import DataError, listed
from olsformula.language.text import reads_as_quantity
from olsformula.language.values import Factor, Matrix, has_words, numbers
from olsformula.models.glm.families.family import Family, Shape, Support, count_fractions, y_log_ratio
from olsformula.models.glm.outcomes import Outcomes, ResponseTotals
from olsformula.models.linear import require_numeric_response
from olsformula.models.links import CAUCHIT, CLOGLOG, IDENTITY, LOG, LOGIT, PROBIT


class Proportions(Family):
    """What the binomial and quasibinomial share. An outcome is the share of a row's trials that succeeded."""

    links = (LOGIT, PROBIT, CLOGLOG, CAUCHIT, LOG, IDENTITY)
    canonical_link = LOGIT
    edge_links = (LOG, IDENTITY)
    support = Support(
        0.0,
        1.0,
        includes_bounds=True,
        description="between 0 and 1, or cbind(successes, failures) with no negative count",
    )
    extra_parameters = 0

    def variance(self, mean: Array) -> Array:
        return np.asarray(mean * (1 - mean))

    def variance_slope(self, mean: Array) -> Array:
        return np.asarray(1 - 2 * mean)

    def information(self, mean: Array, slope: Array) -> Array:
        return slope if self.is_canonical else super().information(mean, slope)

    def unit_deviance(self, y: Array, mean: Array) -> Array:
        failures = 1.0 - y
        if not inner(y, failures):  # every outcome is 0 or 1, so one logarithm will do
            return np.asarray(-2.0 * np.log(np.abs(failures - mean)))
        return np.asarray(2 * (y_log_ratio(y, mean) + y_log_ratio(failures, 1 - mean)))

    def log_density(self, outcomes: Outcomes, mean: Array, dispersion: float) -> Array:
        weights = outcomes.weights_or_ones
        given_trials = weights if outcomes.trials is None else outcomes.trials
        trials, successes = np.rint(given_trials), np.rint(given_trials * outcomes.y)
        failures = trials - successes
        density = successes * np.log(mean) + failures * np.log1p(-mean)
        if trials.max(initial=0) > 1:
            gammaln = scipy.special.gammaln
            density += gammaln(trials + 1) - gammaln(successes + 1) - gammaln(failures + 1)
        return np.asarray(density * weights / np.where(given_trials, given_trials, 1))

    def check_response_type(self, data: ModelData) -> None:
        response, text = data.sample.values[RESPONSE], data.request.formula.response.text
        if isinstance(response, Matrix) and len(response.columns) == 2:
            return
        if not (isinstance(response, Factor) and has_words(response)):
            require_numeric_response(data)
            return
        levels = response.levels
        if len(levels) < 2:
            raise DataError(f"the response {text} has only the outcome {levels[0]!r} in the rows used")
        if response.kind == "text" and len(levels) > 2:
            if reads_as_quantity(levels):
                require_numeric_response(data)  # whose error says how to turn the text into numbers
            raise DataError(
                f"the response {text} has more than two outcomes: {listed(levels)}. Write a condition, "
                f"such as {text} == {levels[0]!r}"
            )

    def outcomes(self, batch: Batch) -> Outcomes:
        value, weights = batch.value(RESPONSE), batch.weights
        if isinstance(value, Matrix) and len(value.columns) == 2:
            successes, failures = value.columns
            trials = successes + failures
            shares = successes / np.where(trials, trials, 1)
            return Outcomes(shares, trials if weights is None else trials * weights, trials)
        # A factor's first level is failure.
        shares = (value.codes > 0).astype(np.float64) if isinstance(value, Factor) else numbers(value)
        if weights is None:
            return Outcomes(shares, None)
        return Outcomes(np.where(weights, shares, 0.0), weights)

    def is_impossible(self, outcomes: Outcomes) -> Array:
        impossible, trials = super().is_impossible(outcomes), outcomes.trials
        if trials is not None:
            impossible |= (trials < 0) | ((trials == 0) & (outcomes.y != 0))
        return impossible

    def starting_means(self, outcomes: Outcomes, totals: ResponseTotals) -> Array:
        """Half a success and half a failure are added. The weights of a 0/1 response may be a survey's, not trials."""
        trials = outcomes.trials
        if trials is None and totals.proportions:
            trials = outcomes.weights
        if trials is None:
            return (outcomes.y + 0.5) / 2
        return np.asarray((trials * outcomes.y + 0.5) / (trials + 1))

    def central_mean(self, totals: ResponseTotals) -> float:
        return 0.5

    def unit(self, totals: ResponseTotals) -> float:
        return 1.0


class Binomial(Proportions):
    name = "binomial"
    has_dispersion = False
    advice_on_fractions = (
        "Give the trials as weights=, or use family='quasibinomial'. With survey weights, also call robust()."
    )

    def fractional_rows(self, outcomes: Outcomes) -> int:
        trials = outcomes.weights if outcomes.trials is None else outcomes.trials
        return count_fractions(outcomes.y if trials is None else outcomes.y * trials)

    def sample(self, random: np.random.Generator, shape: Shape, mean: Array, weights: Array, phi: float) -> Array:
        if (weights != np.rint(weights)).any():
            raise self._cannot_sample()
        return np.asarray(random.binomial(weights.astype(np.int64), mean, shape) / weights)


class QuasiBinomial(Proportions):
    name = "quasibinomial"
    has_dispersion = True
    is_quasi = True
