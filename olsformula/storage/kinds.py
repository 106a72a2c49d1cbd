"""What each kind of model declares so that it can be saved."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from olsformula.errors import ModelError
from olsformula.models.model import Model


@dataclass(frozen=True, kw_only=True)
class SavedKind:
    """The design, the solution, the covariance and the likelihood are saved for every kind. This names the rest.

    Attributes:
        name: What a file calls the kind. It and the keys of `fields` and `statistics` must never change.
        model: The class of the model.
        fit: The class of its fit.
        fields: From a name in the file to the attribute that is saved under it. None may have a value for each row.
        build: Makes the model from `data`, `design`, `solution`, `troubles` and those attributes, as keywords.
            By default it is the class itself.
        statistics: From a name in the file to a cached property that takes a pass over the rows.
        saves_intervals: For a model whose own confidence intervals need rows, whether to save those at 95%.
    """

    name: str
    model: type[Model]
    fit: Callable[..., Any]
    fields: Mapping[str, str] = field(default_factory=dict)
    build: Callable[..., Model] | None = None
    statistics: Mapping[str, str] = field(default_factory=dict)
    saves_intervals: Callable[[Any], bool] | None = None


_KINDS: dict[str, SavedKind] = {}


def declare_kind(kind: SavedKind) -> None:
    _KINDS[kind.name] = kind


def kind_of(model: Model) -> SavedKind:
    for kind in _KINDS.values():
        if kind.model is type(model):
            return kind
    raise ModelError(f"{model.function_name} fits cannot be saved until their module calls declare_kind()")


def kind_named(name: str) -> SavedKind:
    if name not in _KINDS:
        raise ModelError(
            f"the file holds a fit of the kind {name!r}, which is not known here. "
            "Upgrade olsformula, or first import the module that defines it"
        )
    return _KINDS[name]
