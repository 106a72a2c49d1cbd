"""Tests of terms, of restrictions and between models, each under the heading that R gives it."""

from __future__ import annotations

from collections.abc import Sequence

from olsformula.arrays import Array
from olsformula.inference.hypotheses.absorbed import marginal_squares_within
from olsformula.inference.hypotheses.comparison import deviance_changes, likelihood_ratios, squares_changes
from olsformula.inference.hypotheses.deviance import marginal_deviance, sequential_deviance
from olsformula.inference.hypotheses.nested_wald import wald_changes
from olsformula.inference.hypotheses.squares import marginal_squares, sequential_squares
from olsformula.inference.hypotheses.wald import nlme_tests, wald_table
from olsformula.inference.results import Tabulated
from olsformula.language.formula import Formula
from olsformula.language.numerals import format_number, number_label
from olsformula.language.tree import Node, wrapped
from olsformula.models.capabilities import Refittable
from olsformula.models.correlated import CorrelatedModel
from olsformula.models.estimates import Estimates
from olsformula.models.generalized import ReweightedModel
from olsformula.models.linear import LeastSquaresModel, LinearModel
from olsformula.models.model import Model
from olsformula.report.tables import AnovaTable, NlmeTable

OF_VARIANCE = "Analysis of Variance Table"
_OF_DEVIANCE = "Analysis of Deviance Table"
_OF_MARGINAL_SQUARES = "Anova Table"
NUMERALS = {1: "I", 2: "II", 3: "III"}


def sequential_squares_table(model: LeastSquaresModel, test: str) -> AnovaTable:
    return AnovaTable.of(sequential_squares(model, test), heading=[OF_VARIANCE, "", _response_line(model)])


def marginal_squares_table(model: LinearModel, test_type: int, test: str) -> AnovaTable:
    heading = _typed_heading(_OF_MARGINAL_SQUARES, test_type, model)
    return AnovaTable.of(marginal_squares(model, test_type, test), heading=heading)


def marginal_squares_within_table(model: Refittable, test_type: int, test: str) -> AnovaTable:
    heading = _typed_heading(_OF_MARGINAL_SQUARES, test_type, model)
    return AnovaTable.of(marginal_squares_within(model, test_type, test), heading=heading)


def sequential_deviance_table(model: ReweightedModel, test: str) -> AnovaTable:
    heading = [_OF_DEVIANCE, "", f"Model: {model.family.label}, link: {model.link.name}", "", _response_line(model), ""]
    heading += ["Terms added sequentially (first to last)", "", ""]
    return AnovaTable.of(sequential_deviance(model, test), heading=heading)


def marginal_deviance_table(model: ReweightedModel, test_type: int, test: str) -> AnovaTable:
    title = _OF_MARGINAL_SQUARES if test == "F" else _OF_DEVIANCE
    return AnovaTable.of(marginal_deviance(model, test_type, test), heading=_typed_heading(title, test_type, model))


def wald_terms_table(model: Model, estimates: Estimates, test_type: int, test: str) -> AnovaTable:
    heading = _typed_heading(_OF_DEVIANCE, test_type, model)
    return AnovaTable.of(wald_table(model, estimates, test_type, test), heading=heading)


def nlme_terms_table(model: Model, estimates: Estimates, test_type: int) -> NlmeTable:
    return NlmeTable.of(nlme_tests(model, estimates, test_type), heading=[f"Denom. DF: {model.df_residual} "])


def squares_comparison_table(models: Sequence[Model], test: str | None) -> AnovaTable:
    table = with_nesting_note(squares_changes(models, test))
    return AnovaTable.of(table, heading=[OF_VARIANCE, "", *_numbered_formulas(models)])


def deviance_comparison_table(models: Sequence[Model], test: str | None) -> AnovaTable:
    table = with_nesting_note(deviance_changes(models, test))
    return AnovaTable.of(table, heading=[_OF_DEVIANCE, "", *_numbered_formulas(models)])


def wald_comparison_table(models: Sequence[Model], estimates: Sequence[Estimates], test: str | None) -> AnovaTable:
    table = with_nesting_note(wald_changes(models, estimates, test))
    return AnovaTable.of(table, heading=["Wald test", "", *_numbered_formulas(models)])


def likelihood_ratio_table(models: Sequence[CorrelatedModel]) -> NlmeTable:
    return NlmeTable.of(with_nesting_note(likelihood_ratios(models)))


def single_term_heading(changes: str, formula: Formula) -> list[str]:
    """`changes` is "deletions" or "additions"."""
    return [f"Single term {changes}", "", "Model:", *wrapped(formula.tree)]


def step_lines(formula: Formula, criterion: float, moves: Tabulated | None, *, is_first: bool) -> list[str]:
    """The trace of one step of a stepwise search."""
    opening = "Start:" if is_first else "\nStep:"
    lines = [f"{opening}  AIC={format_number(round(criterion, 2))}", *wrapped(formula.tree), ""]
    if moves is not None:
        lines.append(str(AnovaTable.of(moves)))
    return lines


def hypothesis_heading(formula: Formula, estimates: Estimates, matrix: Array, right: Array) -> list[str]:
    """For the restrictions `matrix` b = `right`."""
    equations = [_equation(row, value, estimates.design.names) for row, value in zip(matrix, right.tolist())]
    first, *rest = wrapped(formula.tree)
    heading = ["", "Linear hypothesis test:", *equations, ""]
    heading += ["Model 1: restricted model", f"Model 2: {first}", *rest, ""]
    for note in estimates.covariance.notes:
        heading += [note, ""]
    return heading


def _equation(multiples: Array, right: float, names: Sequence[str]) -> str:
    """As car writes it, with its two spaces before a plus."""
    parts = []
    for multiple, name in zip(multiples.tolist(), names):
        if multiple == 0:
            continue
        sign = " +" if multiple > 0 else "-"
        product = name if abs(multiple) == 1 else f"{number_label(abs(multiple))} {name}"
        parts.append(f"{sign} {product}")
    left = " ".join(parts).removeprefix(" + ")
    return f"{left} = {number_label(right)}"


def _response_line(model: Model) -> str:
    return f"Response: {model.formula.response.text}"


def _typed_heading(title: str, test_type: int, model: Model) -> list[str]:
    return [f"{title} (Type {NUMERALS[test_type]} tests)", "", _response_line(model)]


def _numbered_formulas(models: Sequence[Model]) -> list[str]:
    return numbered_formulas([model.formula.tree for model in models])


def numbered_formulas(formulas: Sequence[Node]) -> list[str]:
    width = len(str(len(formulas)))
    lines = []
    for number, formula in enumerate(formulas, 1):
        first, *rest = wrapped(formula)
        lines += [f"Model {number:{width}}: {first}", *rest]
    return lines


def with_nesting_note(table: Tabulated) -> Tabulated:
    if table.not_nested is None:
        return table
    first, second = sorted(table.not_nested)
    note = f"Models {first + 1} and {second + 1} are not nested, so no test applies. Compare them by aic()."
    return table._replace(notes=(*table.notes, note))
