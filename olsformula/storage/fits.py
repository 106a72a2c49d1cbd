"""One fit as the sections of a document, and back."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from olsformula.arrays import Array
from olsformula.design.absent import AbsentRows
from olsformula.design.census import Census
from olsformula.design.data import ModelData
from olsformula.design.design import Design
from olsformula.design.frame import ModelFrame
from olsformula.design.recipe import Recipe
from olsformula.inference.covariance.kinds import RobustKind
from olsformula.language.sample import COLUMN_KIND
from olsformula.models.capabilities import WithLikelihood
from olsformula.models.covariance import Covariance
from olsformula.models.model import FEW_RESIDUAL_DF, Model
from olsformula.sources.table import Table
from olsformula.storage.answers import answers_of_rows
from olsformula.storage.encoding import decoded_fields, encoded_fields
from olsformula.storage.kinds import SavedKind, kind_named, kind_of
from olsformula.storage.recipes import call_fields, restored_recipe
from olsformula.storage.records import declare_sparse_matrices
from olsformula.storage.solutions import restored_solution, solution_fields

_SECTIONS = ("call", "counts", "design", "solution", "inference", "model", "statistics", "of_rows")


def fit_document(
    model: Model, covariance: Covariance, robust: RobustKind | None, intervals: Callable[[float], Array]
) -> dict[str, Any]:
    """The content of the file. `intervals` gives the confidence intervals of all kept coefficients at a level."""
    declare_sparse_matrices()
    kind, design, census = kind_of(model), model.design, model.data.census
    saves_intervals = robust is None and kind.saves_intervals is not None and kind.saves_intervals(model)
    sections: dict[str, Mapping[str, Any]] = {
        "call": call_fields(model.data.recipe),
        "counts": {
            "rows": census.rows,
            "kept": census.kept,
            "weighted": census.weighted,
            "incomplete": census.incomplete,
            "gaps": census.gaps,
        },
        "design": {
            "intercept": design.intercept,
            "terms": design.coded,
            "variables": dict(design.variables),
            "arrangement": design.arrangement,
        },
        "solution": solution_fields(model.solution),
        "inference": {
            "covariance": covariance.without_rows(model.solution),
            "robust": robust.without_rows() if robust else None,
            "troubles": list(model.troubles),
        },
        "model": {name: getattr(model, attribute) for name, attribute in kind.fields.items()},
        "statistics": _statistics(kind, model),
        "of_rows": answers_of_rows(model, intervals if saves_intervals else None),
    }
    return {"kind": kind.name, **{name: encoded_fields(sections[name]) for name in _SECTIONS}}


def restored_fit(document: Mapping[str, Any], functions: Mapping[str, Any]) -> Any:
    declare_sparse_matrices()
    kind = kind_named(document["kind"])
    sections = {name: decoded_fields(document[name]) for name in _SECTIONS}
    described, inference = sections["design"], sections["inference"]
    recipe = restored_recipe(sections["call"], functions)
    design = Design(
        described["terms"], described["intercept"], described["variables"], described["arrangement"], rows=None
    )
    build = kind.build or kind.model
    model = build(
        data=_data_without_rows(recipe, sections),
        design=design,
        solution=restored_solution(sections["solution"], design),
        troubles=tuple(inference["troubles"]),
        **{attribute: sections["model"][name] for name, attribute in kind.fields.items()},
    )
    properties = _cached_properties(kind)
    # A cached property looks in the instance's dictionary first, and so never asks for the rows.
    vars(model).update({properties[name]: value for name, value in sections["statistics"].items()})
    return kind.fit(model, inference["robust"], inference["covariance"])


def _data_without_rows(recipe: Recipe, sections: Mapping[str, dict[str, Any]]) -> ModelData:
    counts = sections["counts"]
    census = Census(
        rows=int(counts["rows"]),
        kept=int(counts["kept"]),
        weighted=int(counts["weighted"]),
        incomplete=int(counts["incomplete"]),
        gaps=counts["gaps"],
        undefined={},
        levels={},
    )
    columns = [name for name, ordinal in recipe.learned if ordinal == COLUMN_KIND]
    no_rows = ModelFrame({}, Table(0), 0)
    variables = sections["design"]["variables"]
    return ModelData(AbsentRows(columns), recipe, no_rows, variables, census, saved=sections["of_rows"])


def _cached_properties(kind: SavedKind) -> dict[str, str]:
    """The statistics that take a pass over the rows: from a name in the file to the model's cached property."""
    properties = {
        "typical_weight": "typical_weight",
        "column_means": "column_means",
        "residual_quartiles": "residual_quartiles",
    }
    if issubclass(kind.model, WithLikelihood):
        properties["log_likelihood"] = "loglik"
    return properties | dict(kind.statistics)


def _statistics(kind: SavedKind, model: Model) -> dict[str, Any]:
    """The values of the cached properties, less those whose rows are gone."""
    properties = _cached_properties(kind)
    if model.df_residual <= FEW_RESIDUAL_DF:  # the quartiles of so few residuals are the residuals
        del properties["residual_quartiles"]
    if model.rank == model.design.width:  # only aliasing needs it, and it would form a factor that was put off
        del properties["typical_weight"]
    found = {name: model.data.unless_rows_are_gone(partial(getattr, model, each)) for name, each in properties.items()}
    return {name: value for name, value in found.items() if value is not None}
