"""The call that made a model, as R would show it."""

from olsformula.language.tree import Node, branch, quoted, wrapped
from olsformula.models.model import Model


def call_lines(model: Model) -> list[str]:
    request = model.data.request
    contrasts = [
        _verbatim(quoted(given, '"') if isinstance(given, str) else "<matrix>") for given in request.contrasts.values()
    ]
    arguments = {
        "formula": request.formula.tree,
        **{name: _verbatim(text) for name, text in model.settings.items() if name == "family"},
        "data": request.data_name and _verbatim(request.data_name),
        "subset": request.subset,
        "weights": request.weights,
        "na.action": request.na_action != "omit" and _verbatim(f"na.{request.na_action}"),
        "contrasts": contrasts and branch("call", "list", contrasts, list(map(str, request.contrasts))),
        "offset": request.offset,
        **{name: _verbatim(text) for name, text in model.settings.items() if name != "family"},
    }
    given = {name: node for name, node in arguments.items() if isinstance(node, Node)}
    return wrapped(branch("call", model.kind, list(given.values()), list(given)))


def _verbatim(text: str) -> Node:
    return Node("constant", text)
