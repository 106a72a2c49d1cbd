"""Tests of linear restrictions on the coefficients, given as text or as a matrix.

The q restrictions are L b = r. With V the covariance of b, the Wald statistic (L b - r)' (L V L')^-1 (L b - r)
is chi-square on q degrees of freedom, or q times an F. For least squares, the dispersion times that statistic
is the rise in the residual sum of squares, so the restricted model is never fitted.

An equation is read as a *linear form*: a vector of the multiple of each coefficient, and last a constant.
"""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd

from olsformula.arrays import Array
from olsformula.design.variables import find_label, plain_spelling
from olsformula.distributions import chi_square_tail
from olsformula.errors import FormulaError, ModelError, did_you_mean, finite_numbers, listed, warn
from olsformula.inference.results import Column, Role, Tabulated
from olsformula.language.labels import same_label_key
from olsformula.language.parser import parse
from olsformula.language.tree import Node
from olsformula.models.combinations import Combinations
from olsformula.models.estimates import Estimates
from olsformula.models.model import Model

_MOST_REORDERED_PARTS = 4
_NUMBER_OR_SIGN = re.compile(r"(?P<number>(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?)|[-+*/()=\s]")


def restrictions(hypothesis: Any, rhs: Any, estimates: Estimates) -> tuple[Array, Array]:
    """L and r of L b = r, over all coefficients."""
    names = estimates.design.names
    if isinstance(hypothesis, pd.Series | dict) and all(isinstance(key, str) for key in dict(hypothesis)):
        hypothesis = pd.DataFrame([dict(hypothesis)])  # multiples by name, in any order
    equations = [hypothesis] if isinstance(hypothesis, str) else hypothesis
    if not pd.api.types.is_list_like(equations):
        raise ModelError(
            f"a hypothesis is an equation such as 'x1 = x2', a list of them or a matrix, not {hypothesis!r}"
        )
    if isinstance(hypothesis, pd.DataFrame):
        labels = [find_label(column, names, "there is no coefficient") for column in hypothesis.columns]
        equations = hypothesis.set_axis(labels, axis=1).reindex(columns=names, fill_value=0).to_numpy()
    if len(equations) and all(isinstance(each, str) for each in equations):
        rows = np.array([_read_equation(each, names) for each in equations])
        matrix, right = rows[:, :-1], -rows[:, -1]
    else:
        matrix = np.atleast_2d(finite_numbers("a hypothesis matrix", equations))
        if matrix.ndim == 2 and matrix.shape[1] == estimates.rank:
            matrix = np.nan_to_num(estimates.with_aliased(matrix))
        if matrix.shape[1:] != (len(names),):
            raise ModelError(
                f"a hypothesis needs one number for each of the {len(names)} coefficients: {listed(names, 8)}"
            )
        right = np.zeros(len(matrix))
    if rhs is None:
        return matrix, right
    if np.size(rhs) not in (1, len(matrix)):
        raise ModelError(f"rhs has {np.size(rhs)} values for {len(matrix)} restrictions")
    return matrix, right + finite_numbers("rhs", rhs).ravel()


def _read_equation(text: str, names: Sequence[str]) -> Array:
    """The multiples of the coefficients, and a constant, that add up to zero."""
    try:
        source = _with_placeholders(text, {name: column for column, name in enumerate(names)}, names)
    except FormulaError:
        source = _with_placeholders(plain_spelling(text), _other_spellings(names), names)
    left, *right = source.replace("==", "=").split("=")
    try:
        if len(right) > 1:
            raise FormulaError("it has more than one '='")
        return _linear_form(parse(left), len(names)) - _linear_form(parse(right[0] if right else "0"), len(names))
    except FormulaError:
        raise FormulaError(
            f"{text!r} is not one linear equation in the coefficients, such as 'x1 + 2 * x2 = 1'"
        ) from None


def _other_spellings(names: Sequence[str]) -> dict[str, int]:
    """The column of each label without its spaces, and of each interaction with its parts in any order."""
    spellings: dict[str, int] = {}
    for column, name in enumerate(names):
        parts = same_label_key(name)
        if len(parts) <= _MOST_REORDERED_PARTS:
            spellings |= {plain_spelling(":".join(order)): column for order in permutations(parts)}
    return spellings | {plain_spelling(name): column for column, name in enumerate(names)}


def _with_placeholders(text: str, spellings: Mapping[str, int], names: Sequence[str]) -> str:
    """The equation with b0, b1 and so on for the coefficients, which the parser can read.

    Labels hold any signs at all, so each is found whole, the longest first.
    """
    present = sorted((label for label in spellings if label in text), key=len, reverse=True)
    pieces = []
    position = 0
    after_number = False
    while position < len(text):
        label = next((label for label in present if text.startswith(label, position)), "")
        if label and not re.match(r"[\w.]", text[position + len(label) :]):
            column = spellings[label]
            if names.count(names[column]) > 1:
                raise ModelError(f"two coefficients have the label {names[column]!r}. Rename one's column")
            if after_number:  # "2 x" means 2 * x
                pieces.append("*")
            pieces.append(f" b{column} ")
            position += len(label)
            after_number = False
        elif match := _NUMBER_OR_SIGN.match(text, position):
            pieces.append(match.group())
            position = match.end()
            if not match.group().isspace():
                after_number = bool(match["number"])
        else:
            word = re.split(r"[-+*=\s]", text[position:])[0]
            advice = did_you_mean(word, names) or f" The coefficients are {listed(names, 12)}"
            raise FormulaError(f"there is no coefficient {word!r}.{advice}")
    return "".join(pieces)


def _linear_form(node: Node, width: int) -> Array:
    """The linear form of an expression in `width` coefficients."""
    form = np.zeros(width + 1)
    if node.kind == "name":
        form[int(node.head.removeprefix("b"))] = 1.0
    elif isinstance(node.value, float):
        form[-1] = node.value
    elif node.kind in ("bracket", "unary"):
        form = _linear_form(node.parts[0], width)
        if node.head == "-":
            form = -form
    elif node.kind == "chain":
        form = _linear_form(node.parts[0], width)
        for operator, part in zip(node.tags, node.parts[1:]):
            form = _combined(form, operator, _linear_form(part, width))
    else:
        raise FormulaError("not linear")
    return form


def _combined(left: Array, operator: str, right: Array) -> Array:
    """Linear forms may be added and subtracted, but multiplied and divided only by constants."""
    left_is_constant = not left[:-1].any()
    right_is_constant = not right[:-1].any()
    if operator == "+":
        return left + right
    if operator == "-":
        return left - right
    if operator == "*" and left_is_constant:
        return right * float(left[-1])
    if operator == "*" and right_is_constant:
        return left * float(right[-1])
    if operator == "/" and right_is_constant and right[-1] != 0:
        return left / float(right[-1])
    raise FormulaError("not linear")


def hypothesis_test(
    model: Model, estimates: Estimates, matrix: Array, right: Array, test: str, *, with_squares: bool
) -> Tabulated:
    """car's table of the restricted and the full model. `with_squares` adds their residual sums of squares."""
    wald = _testable(estimates, matrix).joint_test(right)
    count = len(matrix)
    if math.isnan(wald.value) and estimates.covariance.is_robust:
        warn("the robust covariance of these restrictions is singular, as with too few clusters, so the test is NaN.")
    residual_df = wald.dendf if math.isfinite(wald.dendf) else model.df_residual
    chi_square = wald.value * count
    columns = {"Res.Df": Column(Role.RESIDUAL_DF, [residual_df + count, residual_df])}
    if with_squares:
        squares = chi_square * model.dispersion
        columns["RSS"] = Column(Role.SUM_OF_SQUARES, [model.deviance + squares, model.deviance])
        columns["Df"] = Column(Role.DF, [math.nan, count])
        columns["Sum of Sq"] = Column(Role.SUM_OF_SQUARES, [math.nan, squares])
    else:
        columns["Df"] = Column(Role.DF, [math.nan, count])
    if test == "F":
        columns["F"] = Column(Role.STATISTIC, [math.nan, wald.value])
        columns["Pr(>F)"] = Column(Role.P_VALUE, [math.nan, wald.p_value])
    else:
        columns["Chisq"] = Column(Role.STATISTIC, [math.nan, chi_square])
        columns["Pr(>Chisq)"] = Column(Role.P_VALUE, [math.nan, chi_square_tail(chi_square, count)])
    return Tabulated(rows=["1", "2"], columns=columns)


def _testable(estimates: Estimates, matrix: Array) -> Combinations:
    """L b, if L has independent rows and leaves the aliased coefficients alone."""
    columns = estimates.solution.kept
    left_out = np.delete(np.arange(estimates.design.width), columns)
    if aliased := [estimates.design.names[column] for column in left_out if matrix[:, column].any()]:
        raise ModelError(f"the coefficient {listed(aliased)} is aliased, and cannot be tested. See alias()")
    kept = matrix[:, columns]
    largest = np.abs(kept).max(axis=1, keepdims=True, initial=1e-300)
    if np.linalg.matrix_rank(kept / largest) < len(kept):
        raise ModelError("the restrictions repeat or contradict each other, or one names no coefficient")
    return estimates.combinations(kept, columns=columns)
