"""Whether the mean has the wrong form: a curve in a predictor, or an interaction or intercept that the model lacks.

Each candidate adds columns to the design and gets an F test. Unequal variances and dependence between rows inflate F,
so it is divided by the ratio of a sandwich variance to the classical one. But the sandwich has no power when the
residuals are all lack of fit, and noise never makes a candidate that explains much of them in many rows. So that
ratio counts only for candidates that explain little. The least p-value gets Bonferroni's correction.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from olsformula.arrays import Array
from olsformula.design.design import INTERCEPT
from olsformula.distributions import f_tail
from olsformula.inference.diagnostics.check.dependence import Dependence
from olsformula.inference.diagnostics.check.symptom import ALPHA, CURVE_SHARE, FITTED, Symptom
from olsformula.inference.diagnostics.check.trial import Trial, dummies, orthonormal
from olsformula.inference.diagnostics.residuals import z_scores

_MOST_INTERACTING = 4
_MOST_INTERACTION_COLUMNS = 30
_CELLS_AT_ONCE = 1 << 20
_SHARE_BEYOND_NOISE = 0.25  # from which the sandwich is not consulted


class FormTest(NamedTuple):
    variables: tuple[str, ...]  # one for a curve, and two for an interaction
    p_value: float
    share: float  # of the residual sum of squares
    excess: float  # the share beyond what as many columns of noise would explain

    def merit(self) -> float:
        """A curve in a named predictor is easy to act on. A missing intercept comes first, since curves mimic it."""
        if self.variables == (INTERCEPT,):
            return 1.25 * self.excess
        is_named_curve = len(self.variables) == 1 and self.variables != (FITTED,)
        return self.excess if is_named_curve else 0.75 * self.excess


def form_tests(trial: Trial, dependence: Dependence) -> list[FormTest]:
    tests = []
    for batch in _batches(trial):
        columns = trial.rows.whitened(np.vstack([each for _, each in batch]))
        residualized = trial.residualized(columns)
        start = 0
        for variables, each in batch:
            span = slice(start, start + len(each))
            start = span.stop
            basis = orthonormal(residualized[span], columns[span])
            if 0 < len(basis) <= trial.df - 3:
                tests.append(_tested(trial, variables, basis, dependence))
    return tests


def curve_symptom(trial: Trial, tests: list[FormTest]) -> Symptom:
    """The effect is the share of the residual variation that the best candidate explains."""
    if not tests:
        return Symptom()
    curves = sum(len(test.variables) == 1 for test in tests)
    interactions = len(tests) - curves

    def corrected(test: FormTest) -> float:
        """Interactions are many, so they share a third of the level, and leave the curves their power."""
        if len(test.variables) == 2:
            return min(1.0, 3 * interactions * test.p_value)
        multiple = 1.5 * curves if interactions else curves
        return min(1.0, multiple * test.p_value)

    significant = [test for test in tests if corrected(test) < ALPHA]
    best = max(significant, key=FormTest.merit) if significant else min(tests, key=lambda test: test.p_value)
    p_value = min(map(corrected, tests))
    grade = CURVE_SHARE.grade(p_value, best.excess)
    return Symptom(grade, p_value, best.share, severity=best.share, variables=best.variables)


def interaction_columns(trial: Trial, pair: tuple[str, ...]) -> Array:
    first, second = (_main_effect(trial, key) for key in pair)
    return np.asarray((first[:, np.newaxis] * second).reshape(-1, trial.size))


def _tested(trial: Trial, variables: tuple[str, ...], basis: Array, dependence: Dependence) -> FormTest:
    added = len(basis)
    df = trial.df - added
    effects = basis @ trial.scaled
    share = min(float(effects @ effects), 1.0)
    explained = effects @ basis
    left = trial.scaled - explained
    variance = max(1 - share, 1e-20) / df
    inflation = dependence.inflation(explained, left)
    if share < _SHARE_BEYOND_NOISE:
        squares = np.sum(basis**2, axis=0)
        one_minus_h = np.maximum(1 - trial.leverage - squares, 0.05)
        sandwich = float(squares @ (left**2 / one_minus_h)) / added
        inflation *= max(sandwich / variance, 1.0)
    p_value = float(f_tail(share / added / variance / inflation, added, df))
    return FormTest(variables, p_value, share, excess=1 - variance * trial.df)


def _batches(trial: Trial) -> Iterator[list[tuple[tuple[str, ...], Array]]]:
    """Candidates are regressed on the design many at a time, within a bound on memory."""
    batch, cells = [], 0
    for variables, columns in _candidates(trial):
        batch.append((variables, columns))
        cells += columns.size
        if cells > _CELLS_AT_ONCE:
            yield batch
            batch, cells = [], 0
    if batch:
        yield batch


def _candidates(trial: Trial) -> Iterator[tuple[tuple[str, ...], Array]]:
    if not trial.rows.model.design.constant:
        yield (INTERCEPT,), np.ones((1, trial.size))
    for predictor in trial.predictors:
        x, ranks = z_scores(predictor.values), predictor.ranks
        yield (predictor.name,), np.array([x * x])
        if predictor.name == FITTED and len(trial.predictors) == 1:
            continue  # with factors alone, only Tukey's one degree of freedom makes sense
        # Curves in the ranks keep their power when a few values lie far out.
        yield (predictor.name,), np.array([x * x, ranks, ranks * ranks])
    for pair in _lacking_interactions(trial):
        yield pair, interaction_columns(trial, pair)


def _lacking_interactions(trial: Trial) -> Iterator[tuple[str, str]]:
    """Among the strongest main effects, since large effects are the ones that tend to interact."""
    design = trial.rows.model.design
    terms = [set(coded.term) for coded in design.coded]
    usable = {predictor.name for predictor in trial.predictors}.union(trial.factors)
    widths = {key: max(len(variable.levels) - 1, 1) for key, variable in design.variables.items()}
    keys = [key for key in widths if {key} in terms and key in usable and widths[key] <= _MOST_INTERACTION_COLUMNS]
    if len(keys) > _MOST_INTERACTING:
        fitted = z_scores(trial.fitted)
        strengths = {key: np.abs([z_scores(row) @ fitted for row in _main_effect(trial, key)]).max() for key in keys}
        strongest = sorted(keys, key=lambda key: -strengths[key])[:_MOST_INTERACTING]
        keys = [key for key in keys if key in strongest]
    for first, second in combinations(keys, 2):
        is_small = widths[first] * widths[second] <= min(_MOST_INTERACTION_COLUMNS, trial.df / 2)
        if is_small and {first, second} not in terms:
            yield first, second


def _main_effect(trial: Trial, key: str) -> Array:
    if key in trial.factors:
        return dummies(trial.factors[key])
    return np.array([z_scores(each.values) for each in trial.predictors if each.name == key])
