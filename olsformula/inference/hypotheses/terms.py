"""What all tables of a model's terms share.

Type 1 tests each term after those before it. Type 2 tests it after all terms that do not contain it, and
type 3 after all others, with contrasts that sum to zero.
"""

from __future__ import annotations

import math
from itertools import pairwise
from typing import TypeVar

import numpy as np

from olsformula.arrays import Array
from olsformula.design.coding import CodedTerm, contrast_coding
from olsformula.design.design import Design
from olsformula.design.variables import Variable
from olsformula.distributions import chi_square_tail, f_tail
from olsformula.errors import ModelError, choose
from olsformula.inference.results import Column, Columns, Role
from olsformula.inference.selection.submodels import Submodels
from olsformula.inference.squares_unit import AS_GIVEN, SquaresUnit
from olsformula.language.values import Contrast, Matrix
from olsformula.models.capabilities import Refittable
from olsformula.models.model import Model

M = TypeVar("M", bound=Model)
R = TypeVar("R", bound=Refittable)

_TYPES = {"1": 1, "i": 1, "sequential": 1, "2": 2, "ii": 2, "3": 3, "iii": 3, "marginal": 3}


def named_type(given: object) -> int:
    """1, 2 or 3, from a number, a Roman numeral or nlme's word."""
    name = str(given).lower()
    if name not in _TYPES:
        raise ModelError(f"type must be 1, 2 or 3, not {given!r}")
    return _TYPES[name]


def named_test(test: str | None, default: str) -> str:
    """One of "F", "Chisq" and "none"."""
    if test is None:
        return default
    chosen = choose("test", test, ("F", "Chisq", "LRT", "none"))
    return "Chisq" if chosen == "LRT" else chosen


def usual_test(df: float) -> str:
    """F where the dispersion is estimated, and otherwise chi-square."""
    return "Chisq" if math.isinf(df) else "F"


def change_tests(
    df: Array, change: Array, largest: Model, test: str, *, f_name: str = "F", unit: SquaresUnit = AS_GIVEN
) -> Columns:
    """The columns that test changes in deviance against the dispersion of the largest model.

    The change over the dispersion is chi-square on `df`, and that over `df` is F. A row gets no test if it
    has no degrees of freedom, or if its larger model fits worse.
    """
    if test == "none":
        return {}
    with np.errstate(all="ignore"):
        is_testable = (df != 0) & (change * df >= 0)
        chi_squares = np.where(is_testable, np.abs(change) / unit.squared(largest.dispersion_root), np.nan)
        df = np.abs(df)
        if test == "Chisq":
            return {"Pr(>Chi)": Column(Role.P_VALUE, chi_square_tail(chi_squares, df))}
        f_values = chi_squares / df
        p_values = f_tail(f_values, df, largest.test_df)
    return {f_name: Column(Role.STATISTIC, f_values), "Pr(>F)": Column(Role.P_VALUE, p_values)}


def kept_spans(model: Model) -> list[slice]:
    """Where each term's columns lie among those that are not aliased."""
    edges = [int(model.design.intercept), *(term.span.stop for term in model.design.terms)]
    ends = model.solution.kept.searchsorted(edges).tolist()
    return [slice(start, stop) for start, stop in pairwise(ends)]


def left_out_terms(design: Design, test_type: int) -> list[list[int]]:
    """For each term, the positions of the terms that its test leaves out of the model."""
    terms = [frozenset(term.coded.term) for term in design.terms]
    if test_type != 2:
        return [[] for _ in terms]
    interactions = [(position, term) for position, term in enumerate(terms) if len(term) > 1]
    return [[position for position, other in interactions if term < other] for term in terms]


def marginal_changes(design: Design, submodels: Submodels, test_type: int) -> tuple[Array, Array]:
    """For each term, the degrees of freedom that it takes and the deviance that it removes, in the submodels' unit."""
    terms = design.coded
    tested_together: dict[tuple[int, ...], list[CodedTerm]] = {}  # terms whose tests leave out the same others
    for term, others in zip(terms, left_out_terms(design, test_type)):
        tested_together.setdefault(tuple(others), []).append(term)
    changes: dict[CodedTerm, tuple[int, float]] = {}
    for left_out, tested in tested_together.items():
        present = [term for position, term in enumerate(terms) if position not in left_out]
        whole, *smaller = submodels.without_each(present, tested)
        for term, without in zip(tested, smaller):
            changes[term] = whole.rank - without.rank, max(without.deviance - whole.deviance, 0)
    df, change = np.array([changes[term] for term in terms], dtype=float).reshape(-1, 2).T
    return df, np.where(df == 0, np.nan, change)


def with_sum_contrasts(model: M) -> M:
    """The same model, coded as type 3 tests need it."""
    variables = model.design.variables
    if any(each.levels and each.contrast.scheme != "sum" for each in variables.values()):
        if not isinstance(model, Refittable):
            raise ModelError("type III tests need contrasts that sum to zero. Fit with contr.sum, or use type=2")
        summed = {key: _summing_to_zero(key, each) for key, each in variables.items()}
        model = _recoded(model, summed)
    if model.rank < model.design.width:
        raise ModelError(
            "type III tests have no single meaning when coefficients are aliased, as with empty cells. Use type=2"
        )
    return model


def _recoded(model: R, summed: dict[str, Variable]) -> R:
    """A large factor keeps its dummies if it can, since sum contrasts would make its cross-products dense."""
    if name := lone_large_factor(model):
        with_dummies = summed | {name: model.design.variables[name]}
        recoded = model.refit(model.data, model.data.design(model.design.coded, with_dummies))
        if lone_large_factor(recoded):
            return recoded
    return model.refit(model.data, model.data.design(model.design.coded, summed))


def lone_large_factor(model: Model) -> str | None:
    """The eliminated factor, if it is in no interaction. Its coding then changes no test but the intercept's."""
    basis = model.solution.eliminated
    if basis is None:
        return None
    own = next(term for term in model.design.terms if term.span == basis.span)
    name, *others = own.codings
    is_alone = not others and sum(name in term.codings for term in model.design.terms) == 1
    has_every_level = basis.level_count + model.design.intercept == own.cells
    return name if is_alone and has_every_level else None


def _summing_to_zero(name: str, variable: Variable) -> Variable:
    """A factor with fewer contrasts than it could have keeps them, centred, so that the model stays the same."""
    if not variable.levels:
        return variable
    coding = contrast_coding(name, variable.levels, variable.contrast)
    if len(coding.suffixes) >= len(variable.levels) - 1:
        return variable._replace(contrast=Contrast("sum"))
    columns = coding.columns(np.arange(len(variable.levels)))
    return variable._replace(contrast=Contrast(Matrix(columns - columns.mean(axis=1, keepdims=True))))
