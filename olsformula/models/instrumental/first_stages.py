"""Each first stage as a request of its own, whose response is an expression for one column of the design."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from olsformula.design.coding import Coding
from olsformula.design.design import Design
from olsformula.design.request import WEIGHTS, Request
from olsformula.language.formula import read_formula
from olsformula.language.terms import term_tree
from olsformula.language.tree import quoted
from olsformula.models.instrumental.columns import instruments_of
from olsformula.models.instrumental.model import InstrumentalModel


def first_stage_requests(model: InstrumentalModel) -> dict[str, Request]:
    """By the label of the endogenous column. Each keeps to the rows that the model used."""
    request, formula = model.data.request, model.formula
    instruments = instruments_of(formula).first_stage
    terms = [term_tree(term, instruments.variables).text for term in instruments.terms]
    right = " + ".join(terms or ["1"]) + ("" if instruments.intercept else " - 1")
    if formula.absorbed:
        right += " | " + " + ".join(factor.written.text for factor in formula.absorbed)
    needed = tuple(node for key, node in request.variables.items() if key != WEIGHTS)
    requests = {}
    for label, column in zip(model.endogenous, model.stages.endogenous.tolist()):
        response = _column_expression(model.design, column, formula.response.text)
        first_stage = read_formula(f"{response} ~ {right}", (), accepts=["absorbed"])
        requests[label] = replace(request, formula=first_stage, offset=None, also_complete=needed)
    return requests


def _column_expression(design: Design, column: int, response: str) -> str:
    """R's text for the values of one column of the design."""
    if design.intercept and column == 0:
        return f"I(0 * ({response}) + 1)"  # a 1 for every row
    term = next(term for term in design.terms if column < term.span.stop)
    widths = [len(suffixes) for suffixes in term.suffixes]
    positions = np.unravel_index(column - term.span.start, widths, order="F")  # the first variable varies fastest
    factors = []
    for key, width, position in zip(term.coded.term, widths, map(int, positions)):
        if key in term.codings:
            factors.append(_contrast_expression(key, design.variables[key].levels, term.codings[key], position))
        else:
            factors.append(key if width == 1 else f"{key}[, {position + 1}]")
    if len(factors) == 1 and not term.codings:
        return factors[0]
    return f"I({' * '.join(factors)})"


def _contrast_expression(key: str, levels: tuple[str, ...], coding: Coding, position: int) -> str:
    values = coding.sparse[:, [position]].toarray().ravel().tolist()
    summands = []
    for level, value in zip(levels, values):
        label = quoted(level, '"')
        if value == 1:
            summands.append(f"as.numeric(as.character({key}) == {label})")
        elif value:
            summands.append(f"{value!r} * (as.character({key}) == {label})")
    return summands[0] if len(summands) == 1 else f"({' + '.join(summands)})"
