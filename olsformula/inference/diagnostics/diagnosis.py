"""Evidence on each assumption of least squares: a p-value, and the size of the departure.

Each test stays valid when the assumptions below it fail, and sees residuals from which the failures above
it have been removed. So one fault raises one warning.

- Linearity and independence add one column to the model: a curve in a predictor, or the previous residual. If d is
  that column with the design regressed out and length 1, its slope is d'e and each leverage rises by d_i^2. So its
  HC3 t test needs no refit.
- Constant variance regresses the absolute residuals on the ranks of each predictor, and on each factor.
- Normality is Shapiro and Wilk's test, and influence is Cook's distance with the studentised residual.

Where several tests are tried, the least p-value gets Bonferroni's correction. An assumption fails only if the
departure is both significant and large enough to matter.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from olsformula.arrays import Array
from olsformula.distributions import f_tail, two_sided_p
from olsformula.inference.covariance.heteroskedastic import leverage_adjusted
from olsformula.inference.diagnostics.influence import Influence, measure, studentize
from olsformula.inference.diagnostics.residual_tests import SHAPIRO_ROWS, shapiro_wilk
from olsformula.inference.diagnostics.residuals import Residuals, z_scores
from olsformula.language.quantiles import quantiles
from olsformula.language.tree import name
from olsformula.language.values import Factor, Matrix, numbers
from olsformula.models.capabilities import WithLeverages

ALPHA = 0.01
FITTED = "the fitted values"
_ENOUGH_ROWS = 30_000  # to find any departure that is large enough to matter
_ROWS_IN_RUN = 100
_LEAST_CURVE_SHARE = 0.01
_LEAST_CORRELATION = 0.1
_LEAST_SPREAD_RATIO = 1.25
_LEAST_SKEWNESS, _LEAST_KURTOSIS = 0.5, 1.0


class Evidence(NamedTuple):
    """Each method of `Diagnosis` says what its `effect` and `detail` measure."""

    fails: bool
    p_value: float
    effect: float
    where: str = ""  # the variable that shows it best
    detail: float = math.nan


_NOTHING_TO_TEST = Evidence(fails=False, p_value=math.nan, effect=math.nan)


class Predictor(NamedTuple):
    name: str
    values: Array
    ranks: Array  # from -1 to 1


class _CurveTest(NamedTuple):
    p_value: float
    share: float  # of the residual sum of squares
    predictor: Predictor
    share_of_square: float  # what a plain square of the predictor explains

    def merit(self) -> float:
        """A curve in a named predictor is easier to act on than one in the fitted values."""
        return 0.8 * self.share if self.predictor.name == FITTED else self.share


class _SpreadTest(NamedTuple):
    p_value: float
    variable: str
    scores: Array  # for each row: a number from -1 to 1, or the code of a level
    is_factor: bool


class Diagnosis:
    def __init__(self, model: WithLeverages) -> None:
        self.all_rows = Residuals(model, "check")
        self.rows = _sample_of(self.all_rows)
        self.df = self.rows.model.df_residual
        self._one_minus_h = np.maximum(1 - self.rows.leverage, 1e-8)
        self._has_residual = self._one_minus_h > 1e-6

    @cached_property
    def predictors(self) -> list[Predictor]:
        """The numeric variables, with a basis or a power standing for its column, and the fitted values."""
        frame, model = self.rows.frame, self.rows.model
        found: dict[str, Array] = {}
        for key, variable in model.design.variables.items():
            if variable.levels:
                continue
            if len(variable.suffixes) == 1 and not variable.is_power:
                found[key] = numbers(frame.value(key))
                continue
            for column in model.formula.variables[key].names():
                if column in frame.table.names and not isinstance(value := frame.column(column), Factor | Matrix):
                    found[name(column).text] = numbers(value)
        if len(found) != 1 or any(variable.levels for variable in model.design.variables.values()):
            found[FITTED] = self.rows.fitted
        usable = (
            (key, values) for key, values in found.items() if len(values) == frame.size and np.isfinite(values).all()
        )
        return [
            Predictor(key, values, _ranks(values))
            for key, values in usable
            if np.ptp(values) > 1e-12 * np.abs(values).max()
        ]

    def _test_added(self, columns: Array, residuals: Array, *, allow_serial: bool) -> tuple[Array, Array]:
        """Each column added alone to the model: its HC3 p-value, and its share of the residual sum."""
        directions = self.rows.residualized(columns)
        lengths = np.linalg.norm(directions, axis=1)
        is_new = lengths > 1e-6 * np.linalg.norm(columns, axis=1)
        directions /= np.where(is_new, lengths, np.inf)[:, np.newaxis]
        slopes = directions @ residuals
        squares = directions**2
        new_residuals = residuals - slopes[:, np.newaxis] * directions
        new_leverage = np.minimum(self.rows.leverage + squares, 0.999)
        with np.errstate(all="ignore"):
            adjusted = leverage_adjusted("HC3", new_residuals, new_leverage)
            variances = np.einsum("kn,kn,kn->k", squares, adjusted, adjusted)
            if allow_serial:
                variances *= _serial_inflation(directions, new_residuals)
            effective_rows = 1 / np.einsum("kn,kn->k", squares, squares)
            df = np.minimum(self.df - 1, 2 + effective_rows)
            return two_sided_p(slopes / np.sqrt(variances), df), slopes**2 / (residuals @ residuals)

    def _curve_tests(self) -> Iterator[_CurveTest]:
        for predictor in self.predictors:
            p_values, shares = self._test_added(self._curves_in(predictor), self.rows.scaled, allow_serial=True)
            for p_value, share in zip(p_values, shares):
                if not np.isnan(p_value):
                    yield _CurveTest(p_value, share, predictor, share_of_square=shares[0])

    @cached_property
    def _curve(self) -> tuple[Evidence, Array]:
        """The evidence on linearity, and the residuals without the curve if there is one."""
        residuals = self.rows.scaled
        tests = list(self._curve_tests())
        if not tests:
            return _NOTHING_TO_TEST, residuals
        p_value = min(1.0, len(tests) * min(test.p_value for test in tests))
        significant = [test for test in tests if test.p_value * len(tests) < ALPHA]
        best = max(significant or tests, key=_CurveTest.merit)
        fails = p_value < ALPHA and best.share >= _LEAST_CURVE_SHARE
        evidence = Evidence(fails, p_value, effect=best.share, where=best.predictor.name, detail=best.share_of_square)
        if not fails:
            return evidence, residuals
        curves = self.rows.residualized(self._curves_in(best.predictor))
        coefficients = np.linalg.lstsq(curves.T, residuals, rcond=1e-8)[0]
        return evidence, residuals - coefficients @ curves

    def _curves_in(self, predictor: Predictor) -> Array:
        """The square, the cube, and two curves in the ranks, which keep their power when a few values lie far out."""
        x, ranks = z_scores(predictor.values), predictor.ranks
        return self.rows.whitened(np.array([x * x, x * x * x, ranks, ranks * ranks]))

    def linearity(self) -> Evidence:
        """The effect is the share of the residual sum that a curve explains. The detail is that of a plain square."""
        return self._curve[0]

    def independence(self) -> Evidence:
        """The effect is the correlation of each residual with the one before."""
        residuals = self._curve[1]
        (pairs,) = self.rows.pairs(1)
        previous = np.zeros_like(residuals)
        previous[pairs.later] = residuals[pairs.earlier]
        p_values, _ = self._test_added(previous[np.newaxis], residuals, allow_serial=False)
        p_value = float(p_values[0])
        share_paired = pairs.size / (len(residuals) - 1)  # below 1 in a panel
        correlation = float(np.clip((residuals @ previous) / (residuals @ residuals) / share_paired, -1, 1))
        return Evidence(p_value < ALPHA and abs(correlation) >= _LEAST_CORRELATION, p_value, correlation)

    def _spread_tests(self, spreads: Array) -> Iterator[_SpreadTest]:
        """F tests that the spread rises along a predictor, rises towards both its ends, or differs between levels."""
        centred = spreads - spreads.mean()
        total, rows = float(centred @ centred), len(spreads)
        for predictor in self.predictors:
            for scores in (predictor.ranks, 2 * np.abs(predictor.ranks) - 1):
                variation = float(scores.var())
                if variation <= 1e-3:
                    continue
                trend = scores - scores.mean()
                r_squared = float(trend @ centred) ** 2 / (variation * rows * total)
                statistic = (self.df - 1) * r_squared / max(1 - r_squared, 1e-12)
                statistic /= _serial_inflation(trend[np.newaxis], centred[np.newaxis])[0]
                yield _SpreadTest(float(f_tail(statistic, 1, self.df - 1)), predictor.name, scores, is_factor=False)
        for key, variable in self.rows.model.design.variables.items():
            factor = self.rows.frame.value(key)
            if not isinstance(factor, Factor) or not 2 <= len(variable.levels) <= rows / 8:
                continue
            sizes = np.bincount(factor.codes)
            between = float(np.sum(np.bincount(factor.codes, centred) ** 2 / np.maximum(sizes, 1)))
            within = max(total - between, 1e-300)
            groups = int(np.count_nonzero(sizes))
            df_between, df_within = max(groups - 1, 1), rows - groups
            statistic = (between / df_between) / (within / df_within)
            yield _SpreadTest(float(f_tail(statistic, df_between, df_within)), key, factor.codes, is_factor=True)

    @cached_property
    def _spread(self) -> tuple[Evidence, Array]:
        """The evidence on constant variance, and standardized residuals with their spread evened out if it changes."""
        values = self._curve[1] / np.sqrt(self._one_minus_h)
        spreads = np.abs(values - np.median(values))  # about the median, as Brown and Forsythe do, so skew does no harm
        capped = np.minimum(spreads, quantiles(spreads, np.array([0.99]))[0])
        spreads = np.where(self._has_residual, capped, spreads.mean())
        tests = list(self._spread_tests(spreads)) if spreads.std() else []
        if not tests:
            return _NOTHING_TO_TEST, values
        best = min(tests, key=lambda test: test.p_value)
        p_value = min(1.0, len(tests) * best.p_value)
        ratio = _spread_ratio(spreads, best.scores if best.is_factor else _thirds(best.scores))
        fails = p_value < ALPHA and ratio >= _LEAST_SPREAD_RATIO
        evidence = Evidence(fails, p_value, effect=ratio, where=best.variable)
        if not fails:
            return evidence, values
        groups = best.scores if best.is_factor else _sixths(best.scores)
        return evidence, values / _mean_spreads(spreads, groups)[groups]

    def constant_variance(self) -> Evidence:
        """The effect is the widest spread over the narrowest, among thirds of a variable or a factor's levels."""
        return self._spread[0]

    def normality(self) -> Evidence:
        """The effect is the skewness, and the detail the excess kurtosis."""
        values = self._spread[1][self._has_residual]
        z = (values - values.mean()) / values.std()
        squares = z * z
        skewness = float(squares @ z) / len(z)
        kurtosis = float(squares @ squares) / len(z) - 3
        p_value = shapiro_wilk(z[:: math.ceil(len(z) / SHAPIRO_ROWS)]).p_value
        is_large = abs(skewness) >= _LEAST_SKEWNESS or abs(kurtosis) >= _LEAST_KURTOSIS
        return Evidence(p_value < ALPHA and is_large, p_value, effect=skewness, detail=kurtosis)

    def influence(self) -> tuple[Evidence, int]:
        """The effect is Cook's distance and the detail the studentised residual of one row, whose position comes too.

        A far-out row that agrees with the others has a large distance by chance, so it must disagree as well.
        """
        model, rows = self.all_rows.model, self.all_rows
        distances, leverage, residuals = rows.of_rows(partial(measure, Influence, _influence_measures))
        has_factor = any(variable.levels for variable in model.design.variables.values())
        if not has_factor and leverage.max() == 1:
            return Evidence(fails=True, p_value=math.nan, effect=math.inf), int(leverage.argmax())
        distances = np.nan_to_num(distances, copy=False)
        suspects = np.union1d(np.flatnonzero(distances > 0.2), [distances.argmax()])
        distances = distances[suspects]
        with np.errstate(all="ignore"):
            studentized = studentize(model, residuals[suspects], leverage[suspects])
        sizes = np.fmax(np.abs(studentized), 0)  # 0 for the NaN of a row with leverage 1
        p_values = two_sided_p(sizes, model.df_residual - 1)
        is_dominant = (distances > 0.5) & (p_values < 0.005)
        is_outlier = (distances > 0.2) & (p_values * rows.size < 0.005)
        fails = is_dominant | is_outlier
        worst = np.where(fails, distances, 0).argmax() if fails.any() else distances.argmax()
        evidence = Evidence(
            fails=bool(fails.any()),
            p_value=float(p_values[worst]),
            effect=float(distances[worst]),
            detail=float(sizes[worst]),
        )
        return evidence, int(suspects[worst])


def _influence_measures(influence: Influence) -> Array:
    return np.array([influence.cooks_distance(), influence.leverage, influence.residuals])


def _thirds(scores: Array) -> Array:
    """The third of the range from -1 to 1 that holds each score. If one holds all, they are split at their mean."""
    thirds = (scores > -1 / 3).astype(np.intp) + (scores > 1 / 3)
    if np.ptp(thirds):
        return np.asarray(thirds)
    return np.asarray(scores > scores.mean(), dtype=np.intp)


def _sixths(scores: Array) -> Array:
    """The sixth of the range from -1 to 1 that holds each score."""
    return np.asarray((scores + 1) * 2.999, dtype=np.intp)


def _mean_spreads(spreads: Array, groups: Array) -> Array:
    """Each group's mean, shrunk towards the overall mean by the weight of one row, so that none is 0."""
    return np.asarray((np.bincount(groups, spreads) + spreads.mean()) / (np.bincount(groups) + 1))


def _spread_ratio(spreads: Array, groups: Array) -> float:
    """The widest group's spread over the narrowest's. Among many groups, the ninth decile over the first."""
    means = _mean_spreads(spreads, groups)[np.bincount(groups) > 0]
    if len(means) <= 10:
        return float(means.max() / means.min())
    low, high = quantiles(means, np.array([0.1, 0.9]))
    return float(high / low)


def _sample_of(all_rows: Residuals) -> Residuals:
    """Runs of neighbouring rows from all over large data, refitted."""
    wanted = max(_ENOUGH_ROWS, 50 * all_rows.model.rank)
    if all_rows.size <= 1.5 * wanted:
        return all_rows
    chosen = np.zeros(all_rows.size, dtype=bool)
    runs = np.random.default_rng(0).choice(all_rows.size // _ROWS_IN_RUN, wanted // _ROWS_IN_RUN, replace=False)
    chosen[(runs[:, np.newaxis] * _ROWS_IN_RUN + np.arange(_ROWS_IN_RUN)).ravel()] = True
    return all_rows.refitted(all_rows.frame.only(chosen))


def _ranks(values: Array) -> Array:
    """Close to the ranks, from a few quantiles, with ties at their middle."""
    knots, first, counts = np.unique(quantiles(values, np.linspace(0, 1, 21)), return_index=True, return_counts=True)
    return np.asarray(np.interp(values, knots, (first + (counts - 1) / 2) / 10 - 1))


def _lag_correlation(rows: Array) -> Array:
    return np.asarray(np.einsum("kn,kn->k", rows[:, 1:], rows[:, :-1]) / np.einsum("kn,kn->k", rows, rows))


def _serial_inflation(first: Array, second: Array) -> Array:
    """By how much AR(1) dependence in both raises the variance of their inner product."""
    product = np.clip(_lag_correlation(first) * _lag_correlation(second), 0, 0.97)
    return np.asarray((1 + product) / (1 - product))
