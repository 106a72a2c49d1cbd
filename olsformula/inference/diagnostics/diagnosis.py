"""Evidence on each assumption of least squares: a p-value, and the size of the departure.

Each test stays valid when the assumptions below it fail, and sees residuals from which the failures above
it have been removed. So one fault raises one warning.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from olsformula.arrays import Array
from olsformula.design.design import Batch
from olsformula.distributions import f_tail, two_sided_p
from olsformula.inference.diagnostics.influence import Influence
from olsformula.inference.diagnostics.residual_tests import SHAPIRO_ROWS, shapiro_wilk
from olsformula.inference.diagnostics.residuals import Residuals
from olsformula.language.quantiles import quantiles
from olsformula.language.tree import name
from olsformula.language.values import Factor, Matrix, numbers
from olsformula.models.capabilities import WithLeverages

ALPHA = 0.01
FITTED = "the fitted values"
_ENOUGH_ROWS = 30_000  # to find any departure that is large enough to matter
_RUN = 100
_LEAST_CURVE_SHARE = 0.01
_LEAST_CORRELATION = 0.1
_LEAST_SPREAD_RATIO = 1.25
_LEAST_SKEWNESS, _LEAST_KURTOSIS = 0.5, 1.0


class Evidence(NamedTuple):
    fails: bool
    p_value: float
    effect: float
    where: str = ""  # the variable that shows it best
    detail: float = math.nan


class Predictor(NamedTuple):
    name: str
    values: Array
    ranks: Array  # from -1 to 1


class Diagnosis:
    def __init__(self, model: WithLeverages) -> None:
        self.everything = Residuals(model, "check")
        self.rows = _sample_of(self.everything)
        self.room = np.maximum(1 - self.rows.leverage, 1e-8)
        self.df = self.rows.model.df_residual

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

    def _added(self, columns: Array, residuals: Array, serial: bool) -> tuple[Array, Array]:
        """Each column added alone to the model: its HC3 p-value, and its share of the residual sum."""
        directions = self.rows.left_over(columns)
        lengths, sizes = np.linalg.norm(directions, axis=1), np.linalg.norm(columns, axis=1)
        directions /= np.where(lengths > 1e-6 * sizes, lengths, np.inf)[:, np.newaxis]
        slopes, squares = directions @ residuals, directions**2
        left = residuals - slopes[:, np.newaxis] * directions
        with np.errstate(all="ignore"):
            scaled = left / np.maximum(self.room - squares, 1e-3)
            variances = np.einsum("kn,kn,kn->k", squares, scaled, scaled)
            if serial:
                variances *= _serial_inflation(directions, left)
            rows_that_count = 1 / np.einsum("kn,kn->k", squares, squares)
            df = np.minimum(self.df - 1, 2 + rows_that_count)
            return two_sided_p(slopes / np.sqrt(variances), df), slopes**2 / (residuals @ residuals)

    @cached_property
    def _curve(self) -> tuple[Evidence, Array]:
        residuals = self.rows.values
        tried = []
        for predictor in self.predictors:
            tails, shares = self._added(self._shapes(predictor), residuals, serial=True)
            tried += [(tail, share, predictor, shares[0]) for tail, share in zip(tails, shares) if not np.isnan(tail)]
        if not tried:
            return Evidence(False, math.nan, math.nan), residuals
        p_value = min(1.0, len(tried) * min(each[0] for each in tried))
        clear = [each for each in tried if each[0] * len(tried) < ALPHA] or tried
        _, share, predictor, square_share = max(
            clear, key=lambda each: each[1] * (0.8 if each[2].name == FITTED else 1)
        )
        evidence = Evidence(
            p_value < ALPHA and share >= _LEAST_CURVE_SHARE, p_value, share, predictor.name, square_share
        )
        if not evidence.fails:
            return evidence, residuals
        shapes = self.rows.left_over(self._shapes(predictor))
        return evidence, residuals - np.linalg.lstsq(shapes.T, residuals, rcond=1e-8)[0] @ shapes

    def _shapes(self, predictor: Predictor) -> Array:
        """Curves in the ranks keep their power when a few values lie far out."""
        x, ranks = (predictor.values - predictor.values.mean()) / predictor.values.std(), predictor.ranks
        return self.rows.whitened(np.array([x * x, x * x * x, ranks, ranks * ranks]))

    def linearity(self) -> Evidence:
        """The effect is the share of the residual sum that a curve explains. The detail is that of a plain square."""
        return self._curve[0]

    def independence(self) -> Evidence:
        """The effect is the correlation of each residual with the one before."""
        residuals = self._curve[1]
        p_value = float(self._added(np.append(0.0, residuals[:-1])[np.newaxis], residuals, serial=False)[0][0])
        correlation = float(_lag_correlation(residuals[np.newaxis])[0])
        return Evidence(p_value < ALPHA and abs(correlation) >= _LEAST_CORRELATION, p_value, correlation)

    @cached_property
    def _standardized(self) -> Array:
        return np.asarray(self._curve[1] / np.sqrt(self.room))

    def _spread_tests(self, spreads: Array) -> Iterator[tuple[float, str, Array]]:
        """For each way in which the spread might change: the p-value, the variable, and the rows' groups."""
        centred = spreads - spreads.mean()
        total, rows = float(centred @ centred), len(spreads)
        for predictor in self.predictors:
            for scores in (predictor.ranks, 2 * np.abs(predictor.ranks) - 1):
                if (variation := float(scores.var())) > 1e-3:
                    trend = (scores - scores.mean())[np.newaxis]
                    share = float(trend[0] @ centred) ** 2 / (variation * rows * total)
                    statistic = (
                        (self.df - 1) * share / max(1 - share, 1e-12) / _serial_inflation(trend, centred[np.newaxis])[0]
                    )
                    yield float(f_tail(statistic, 1, self.df - 1)), predictor.name, scores
        for key, variable in self.rows.model.design.variables.items():
            if isinstance(factor := self.rows.frame.value(key), Factor) and 2 <= len(variable.levels) <= rows / 8:
                sizes = np.bincount(factor.codes)
                between = float(np.sum(np.bincount(factor.codes, centred) ** 2 / np.maximum(sizes, 1)))
                groups = int(np.count_nonzero(sizes))
                statistic = between / max(groups - 1, 1) / (max(total - between, 1e-300) / (rows - groups))
                yield float(f_tail(statistic, max(groups - 1, 1), rows - groups)), key, factor.codes

    @cached_property
    def _spread(self) -> tuple[Evidence, Array]:
        values = self._standardized
        spreads = np.abs(values - np.median(values))  # about the median, as Brown and Forsythe do, so skew does no harm
        spreads = np.where(
            self.room > 1e-6, np.minimum(spreads, quantiles(spreads, np.array([0.99]))[0]), spreads.mean()
        )
        tests = list(self._spread_tests(spreads)) if spreads.std() else []
        if not tests:
            return Evidence(False, math.nan, math.nan), values
        tail, where, scores = min(tests, key=lambda test: test[0])
        if scores.dtype.kind == "f":
            groups = (scores > -1 / 3).astype(np.intp) + (scores > 1 / 3)
            groups = groups if np.ptp(groups) else (scores > scores.mean()).astype(np.intp)
            finer = ((scores + 1) * 2.999).astype(np.intp)
        else:
            groups = finer = scores
        sizes = np.bincount(groups)
        typical = (np.bincount(groups, spreads)[sizes > 0] + spreads.mean()) / (sizes[sizes > 0] + 1)
        low, high = quantiles(typical, np.array([0.1, 0.9])) if len(typical) > 10 else (typical.min(), typical.max())
        p_value = min(1.0, len(tests) * tail)
        evidence = Evidence(p_value < ALPHA and high / low >= _LEAST_SPREAD_RATIO, p_value, float(high / low), where)
        local = (np.bincount(finer, spreads) + spreads.mean()) / (np.bincount(finer) + 1)
        return evidence, values / local[finer] if evidence.fails else values

    def constant_variance(self) -> Evidence:
        """The effect is the widest spread over the narrowest, among thirds of a variable or a factor's levels."""
        return self._spread[0]

    def normality(self) -> Evidence:
        """The effect is the skewness, and the detail the excess kurtosis."""
        values = self._spread[1][self.room > 1e-6]
        z = (values - values.mean()) / values.std()
        squares = z * z
        skewness, kurtosis = float(squares @ z) / len(z), float(squares @ squares) / len(z) - 3
        p_value = shapiro_wilk(z[:: math.ceil(len(z) / SHAPIRO_ROWS)]).p_value
        is_large = abs(skewness) >= _LEAST_SKEWNESS or abs(kurtosis) >= _LEAST_KURTOSIS
        return Evidence(p_value < ALPHA and is_large, p_value, skewness, "", kurtosis)

    def influence(self) -> tuple[Evidence, int]:
        """The effect is Cook's distance and the detail the studentised residual of one row, whose position comes too.

        A far-out row that agrees with the others has a large distance by chance, so it must disagree as well.
        """
        model, rows = self.everything.model, self.everything
        distances, leverage = rows.of_rows(_distance_and_leverage)
        if not any(variable.levels for variable in model.design.variables.values()) and leverage.max() == 1:
            return Evidence(True, math.nan, math.inf), int(leverage.argmax())
        distances = np.nan_to_num(distances, copy=False)
        largest = np.union1d(np.flatnonzero(distances > 0.2), [distances.argmax()])
        with np.errstate(all="ignore"):
            squares = distances[largest] * model.rank * (1 - leverage[largest]) / leverage[largest]
            studentized = np.sqrt(squares * (model.df_residual - 1) / np.maximum(model.df_residual - squares, 1e-12))
        tails = two_sided_p(studentized, model.df_residual - 1)
        fails = ((distances[largest] > 0.5) & (tails < 0.005)) | (
            (distances[largest] > 0.2) & (tails * rows.size < 0.005)
        )
        worst = int((distances[largest] + 1e9 * fails).argmax())
        row, p_value, distance = int(largest[worst]), float(tails[worst]), float(distances[largest[worst]])
        return Evidence(bool(fails.any()), p_value, distance, "", float(studentized[worst])), row


def _distance_and_leverage(model: WithLeverages, batch: Batch) -> Array:
    influence = Influence(model, batch)
    with np.errstate(all="ignore"):
        return np.array([influence.cooks_distance(), influence.leverage])


def _sample_of(everything: Residuals) -> Residuals:
    """Runs of neighbouring rows from all over large data, refitted."""
    wanted = max(_ENOUGH_ROWS, 50 * everything.model.rank)
    if everything.size <= 1.5 * wanted:
        return everything
    chosen = np.zeros(everything.size, dtype=bool)
    runs = np.random.default_rng(0).choice(everything.size // _RUN, wanted // _RUN, replace=False)
    chosen[(runs[:, np.newaxis] * _RUN + np.arange(_RUN)).ravel()] = True
    return everything.refitted(everything.frame.only(chosen))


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
