"""The call that made a model, as R would show it."""

from collections.abc import Mapping, Sequence
from typing import Any

from olsformula.language.tree import Node, branch, quoted, wrapped
from olsformula.models.model import Model


def call_lines(model: Model) -> list[str]:
    """The arguments that were given, in R's order. A model's own come last, but for the family."""
    request, settings = model.data.request, model.settings
    arguments: dict[str, Node | str | None] = {
        "formula": request.formula.tree,
        "family": settings.get("family"),
        "data": request.data_name,
        "subset": request.subset,
        "weights": request.weights,
        "na.action": None if request.na_action == "omit" else f"na.{request.na_action}",
        "contrasts": _contrasts(request.contrasts) if request.contrasts else None,
        "offset": request.offset,
        "panel": _panel(request.panel) if request.panel else None,
        **settings,
    }
    given = {name: _as_node(argument) for name, argument in arguments.items() if argument}
    return wrapped(branch("call", model.function_name, list(given.values()), list(given)))


def _contrasts(contrasts: Mapping[str, Any]) -> Node:
    schemes = [quoted(each, '"') if isinstance(each, str) else "<matrix>" for each in contrasts.values()]
    return branch("call", "list", list(map(_as_node, schemes)), list(map(str, contrasts)))


def _panel(columns: Sequence[str]) -> Node:
    return branch("call", "c", [_as_node(quoted(each, '"')) for each in columns], ["", ""])


def _as_node(argument: Node | str) -> Node:
    """Text is shown as it stands."""
    return Node("constant", argument) if isinstance(argument, str) else argument
