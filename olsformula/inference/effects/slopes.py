"""What is averaged for slopes and predictions.

A row has the predictor eta = x'b + offset and the mean mu(eta). Its prediction has the gradient mu' x in b.
With d the derivative of x by a variable, its slope is mu' e, where e = d'b + the offset's derivative, and the
slope's gradient is mu' d + mu'' e x. A contrast is the difference of two predictions with the variable set.
Only the terms that hold the variable are computed anew.

Absorbed effects move with b, so that x in these gradients is what the factors leave of it.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from olsformula import limits
from olsformula.arrays import Array
from olsformula.design.term_columns import TermColumns
from olsformula.errors import DataError, ModelError
from olsformula.inference.effects.averages import Quantities, TermRows, WeightedBatch, cell_coding
from olsformula.inference.effects.derivatives import Differentiation
from olsformula.language.sample import SUMMARY, Extent
from olsformula.language.table import FUNCTIONS, is_call_of_ours
from olsformula.language.tree import Node
from olsformula.language.values import Matrix, Value, numbers
from olsformula.models.estimates import Estimates
from olsformula.models.links import IDENTITY
from olsformula.sources.memory import DictTable
from olsformula.sources.table import Table

_MODULES_THAT_MIX_ROWS = ("row_order", "sequences", ".lags")


def variables_holding(estimates: Estimates, names: Collection[str]) -> dict[str, Node]:
    """The model's variables and offsets that change with these columns."""
    predictors = estimates.recipe.request.predictors
    return {key: node for key, node in predictors.items() if any(name in names for name in node.names())}


def call_that_mixes_rows(estimates: Estimates, name: str) -> Node | None:
    """Such as lag(x), through which one row's value changes another's prediction."""
    waiting = list(variables_holding(estimates, [name]).values())
    while waiting:
        node = waiting.pop()
        if name not in node.names() or (node.text, SUMMARY) in estimates.recipe.learned:
            continue
        if is_call_of_ours(node, FUNCTIONS, estimates.recipe.constants):
            function = FUNCTIONS[node.bare_head]
            if function.run.__module__.endswith(_MODULES_THAT_MIX_ROWS):
                return node
        if node.kind == "index" and name in node.parts[0].names():
            return node
        waiting.extend(node.parts)
    return None


def variables_with_steps(estimates: Estimates, name: str, typical: Mapping[str, Value]) -> list[str]:
    """Those that hold the column, but are flat between their jumps."""
    table = DictTable({column: value[:1] for column, value in typical.items()})
    differentiation = Differentiation(estimates.recipe.scope(table, Extent.NEW), name, is_row_by_row=True)
    with np.errstate(all="ignore"):
        return [key for key, node in variables_holding(estimates, [name]).items() if differentiation.of(node) is None]


def _terms_holding(estimates: Estimates, keys: Collection[str]) -> list[tuple[TermColumns, Any]]:
    """Each with its coding."""
    terms = [term for term in estimates.design.terms if any(key in keys for key in term.coded.term)]
    return [(term, cell_coding(term)) for term in terms]


class Slope:
    """The derivative of the mean by one column."""

    def __init__(self, estimates: Estimates, name: str) -> None:
        self.name = name
        self.nodes = variables_holding(estimates, [name])
        self.terms = _terms_holding(estimates, self.nodes)
        self.quantities = Quantities(1, self.add)

    def add(self, rows: WeightedBatch, out: Array) -> None:
        recipe = rows.estimates.recipe
        differentiation = Differentiation(recipe.scope(rows.table({}), Extent.NEW), self.name, is_row_by_row=True)
        mu_prime, mu_double_prime = rows.link_derivatives
        slopes = np.zeros(rows.batch.size)
        for key, node in self.nodes.items():
            derivative = differentiation.of(node)
            if derivative is None:
                continue
            derivative = np.where(rows.weights > 0, derivative, 0.0)
            if key in recipe.request.offsets:
                slopes += derivative[0]
            for term, coding in self.terms:
                if key in term.numeric:  # the product rule: one variable of the term at a time
                    part = TermRows(term, rows.values | {key: Matrix(derivative)}, coding)
                    slopes += part.times(rows.estimates.solution.coefficients)
                    out[0, :, term.span] += part.sums(rows, mu_prime)
        out[0, :, -1] += rows.sums(mu_prime * slopes)
        if rows.link is not IDENTITY:
            curvatures = mu_double_prime * slopes
            out[0, :, :-1] += rows.design_sums(curvatures) - rows.absorbed_sums(curvatures)


class Predictions:
    """With some columns set, in all rows, to each combination of their values. The last varies fastest."""

    def __init__(self, estimates: Estimates, values: Mapping[str, Value]) -> None:
        shape = [len(value) for value in values.values()]
        count = math.prod(shape)
        if count * estimates.design.width > limits.BASIS_CELLS:
            raise ModelError(f"{count:,} combinations of values are too many. Name fewer variables or values")
        positions = np.indices(shape).reshape(len(shape), count)
        self.settings = {name: value[rows] for (name, value), rows in zip(values.items(), positions)}
        nodes = variables_holding(estimates, values)
        self.offsets = [key for key in nodes if key in estimates.recipe.request.offsets]
        self.quantities = Quantities(count, self.add)

        # A variable that reads no other column is the same in all rows, and so is a term made of such variables.
        uniform = [key for key, node in nodes.items() if set(node.names()) <= set(values)]
        self.varying = [key for key in nodes if key not in uniform]
        self.uniform = _evaluated(estimates, DictTable(self.settings), uniform)
        self.terms = _terms_holding(estimates, nodes)
        self.varying_terms = []
        self.uniform_rows = np.zeros((count, estimates.design.width))
        self.is_unchanged = np.ones(estimates.design.width, dtype=bool)
        for term, coding in self.terms:
            self.is_unchanged[term.span] = False
            if set(term.coded.term) <= set(uniform):
                term.fill(self.uniform_rows.T[term.span], self.uniform, slice(None), None)
            else:
                self.varying_terms.append((term, coding))

    def add(self, rows: WeightedBatch, out: Array) -> None:
        coefficients = rows.estimates.solution.coefficients
        unchanged = rows.predictor - self._changing_part(rows, rows.values, self._parts(self.terms, rows.values))
        uniform_parts = self.uniform_rows @ coefficients
        if rows.link is IDENTITY:  # the gradient's weights are the same under every setting
            totals = rows.sums(rows.weights)
            out[:, :, :-1] += rows.design_sums(rows.weights) * self.is_unchanged
            out[:, :, :-1] += self.uniform_rows[:, np.newaxis] * totals[:, np.newaxis]
            out[:, :, -1] += rows.sums(rows.weights * unchanged) + np.outer(uniform_parts, totals)
            if not self.varying_terms and not self.offsets:
                return
        for setting, sums in enumerate(out):
            values = self._values(rows, setting)
            parts = self._parts(self.varying_terms, values)
            changing = self._changing_part(rows, values, parts)
            if rows.link is IDENTITY:
                weights = rows.weights
                sums[:, -1] += rows.sums(weights * changing)
            else:
                predictor = unchanged + changing + uniform_parts[setting]
                means = rows.link.inverse(predictor)
                weights = rows.weights * rows.link.slope(predictor, means)
                sums[:, -1] += rows.sums(rows.weights * means)
                sums[:, :-1] += rows.design_sums(weights) * self.is_unchanged - rows.absorbed_sums(weights)
                sums[:, :-1] += np.outer(rows.sums(weights), self.uniform_rows[setting])
            for part in parts:
                sums[:, part.term.span] += part.sums(rows, weights)

    def _values(self, rows: WeightedBatch, setting: int) -> dict[str, Value]:
        values = dict(rows.values)
        if self.varying_terms or self.offsets:
            repeated = np.full(rows.batch.size, setting)
            values |= {key: value[repeated] for key, value in self.uniform.items()}
        if self.varying:
            changed = {name: value[setting : setting + 1] for name, value in self.settings.items()}
            values |= _evaluated(rows.estimates, rows.table(changed), self.varying)
        return values

    @staticmethod
    def _parts(terms: list[tuple[TermColumns, Any]], values: Mapping[str, Value]) -> list[TermRows]:
        return [TermRows(term, values, coding) for term, coding in terms]

    def _changing_part(self, rows: WeightedBatch, values: Mapping[str, Value], parts: list[TermRows]) -> Array:
        """What these terms and the offsets that change add to the predictor."""
        total = np.zeros(rows.batch.size)
        for part in parts:
            total += part.times(rows.estimates.solution.coefficients)
        for key in self.offsets:
            total += numbers(values[key])
        return total


def _evaluated(estimates: Estimates, table: Table, keys: list[str]) -> dict[str, Value]:
    frame = estimates.recipe.new_frame(table, keys)
    if frame.gaps:
        raise DataError(f"{next(iter(frame.gaps))} is undefined at a value that was set. Give other values")
    return frame.values
