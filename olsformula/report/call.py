"""The call that made a model, as R would show it."""

from olsformula.language.tree import Node, branch, quoted, wrapped
from olsformula.models.model import Model


def call_lines(model: Model) -> list[str]:
    request, settings = model.data.request, model.settings
    arguments: dict[str, Node | str | None] = {"formula": request.formula.tree, "family": settings.get("family")}
    arguments |= {"data": request.data_name, "subset": request.subset, "weights": request.weights}
    if request.na_action != "omit":
        arguments["na.action"] = f"na.{request.na_action}"
    if request.contrasts:
        schemes = [
            _verbatim(quoted(each, '"') if isinstance(each, str) else "<matrix>") for each in request.contrasts.values()
        ]
        arguments["contrasts"] = branch("call", "list", schemes, list(map(str, request.contrasts)))
    given = {name: each for name, each in (arguments | {"offset": request.offset} | settings).items() if each}
    return wrapped(
        branch(
            "call",
            model.function_name,
            [_verbatim(each) if isinstance(each, str) else each for each in given.values()],
            list(given),
        )
    )


def _verbatim(text: str) -> Node:
    return Node("constant", text)
