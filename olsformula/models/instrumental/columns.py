"""One design J that holds the instruments Z and the regressors X, with the terms that they share only once."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from olsformula.arrays import Array
from olsformula.design.coding import code_terms
from olsformula.design.data import ModelData
from olsformula.design.design import Design
from olsformula.language.formula import Formula
from olsformula.language.instruments import Instruments
from olsformula.solve.problem import Centring


def instruments_of(formula: Formula) -> Instruments:
    if formula.instruments is None:
        raise formula.tree.error(
            "ivreg needs instruments. For an endogenous d and its instrument z, write y ~ d + x | z + x, "
            "or y ~ x | d ~ z. Without any, use ols."
        )
    return formula.instruments


@dataclass(frozen=True)
class Designs:
    """The designs of X, Z and J."""

    regressors: Design
    instruments: Design
    joint: Design

    @staticmethod
    def of(data: ModelData, regressors: Design) -> Designs:
        formula, variables = data.request.formula, {**data.variables, **regressors.variables}
        first_stage = instruments_of(formula).first_stage
        # A term that both sides have takes the regressors' order of variables, so that its columns are shared.
        as_regressor = {frozenset(term): term for term in formula.terms}
        terms = [as_regressor.get(frozenset(term), term) for term in first_stage.terms]
        has_intercept = first_stage.intercept
        coded = code_terms(terms, has_intercept, data.recipe.levels.__contains__)
        instruments = Design(coded, has_intercept, variables, data.sample, data.known_rows)
        both = list(dict.fromkeys([*coded, *regressors.coded]))
        joint = Design(both, has_intercept or regressors.intercept, variables, data.sample, data.known_rows)
        return Designs(regressors, instruments.without_rows(), joint.without_rows())

    def positions(self, part: Design) -> Array:
        """Where J has each column of X or of Z."""
        spans = {term.coded: term.span for term in self.joint.terms}
        positions = [0] if part.intercept else []
        for coded in part.coded:
            positions += range(spans[coded].start, spans[coded].stop)
        return np.array(positions, dtype=np.intp)

    def selection(self, part: Design, centre: float) -> Array:
        """The matrix that turns the centred [J y] into the centred [X y] or [Z y].

        Where both designs centre a column alike, the shifts cancel here, before they can cost any digit.
        """
        size = self.joint.width + 1
        uncentring = scipy.sparse.eye_array(size) + _shifts(self.joint, centre)
        centring = scipy.sparse.eye_array(part.width + 1) - _shifts(part, centre)
        chosen = np.append(self.positions(part), size - 1)
        return np.asarray((uncentring.tocsc()[:, chosen] @ centring).toarray())


def centring_with_response(design: Design, centre: float) -> Centring:
    return design.centring.with_response(design.constant, design.width, centre)


def _shifts(design: Design, centre: float) -> Any:
    return centring_with_response(design, centre).sparse(design.width + 1)


def with_dense_columns(design: Design, columns: Array) -> Design:
    """The same design, in which no term with any of these columns is held as codes."""
    arrangement = design.arrangement
    is_coded = [
        was_coded and not any(term.span.start <= column < term.span.stop for column in columns)
        for term, was_coded in zip(design.terms, arrangement.is_coded)
    ]
    if is_coded == arrangement.is_coded:
        return design
    return Design(design.coded, design.intercept, design.variables, arrangement._replace(is_coded=is_coded), None)
