"""Remedies written as calls that run."""

from __future__ import annotations

import json
from collections.abc import Hashable, Sequence
from typing import Any

import pandas as pd

from olsformula.design.request import Request


def literal(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def call_text(function: str, *arguments: object, **keywords: object) -> str:
    written = [literal(argument) for argument in arguments]
    written += [f"{key}={literal(value)}" for key, value in keywords.items()]
    return f"{function}({', '.join(written)})"


def same_model_by(function: str, request: Request, argument: str = "", *, added: str = "") -> str | None:
    """The same model by another function, unless it used values that only the fit holds. `added` ends the formula."""
    if request.env and request.data_name:
        return None
    options = {"weights": request.weights, "subset": request.subset, "offset": request.offset}
    given = [f"{option}={literal(node.text)}" for option, node in options.items() if node]
    if request.panel:
        given.append(f"panel={literal(request.panel)}")
    arguments = [literal(request.formula.tree.text + added), request.data_name, argument, *given]
    return f"{function}({', '.join(filter(None, arguments))})"


def without_rows(name: str, request: Request, index: pd.Index[Any], positions: Sequence[int]) -> str | None:
    """The fit called `name` without some rows of its data: by label, or by position if labels cannot say which."""
    labels = index[list(positions)].tolist()
    if isinstance(index, pd.DatetimeIndex | pd.PeriodIndex):
        labels = [str(label) for label in labels]
    if index.is_unique and all(map(_is_literal, labels)):
        written = literal(labels) if isinstance(labels[0], str) else repr(labels)
        return f"{name}.update(subset={name}.residuals().index.drop({written}))"
    if request.subset:
        return None
    return f'{name}.update(subset="-c({", ".join(str(position + 1) for position in positions)})")'


def _is_literal(label: Hashable) -> bool:
    if isinstance(label, tuple):
        return all(map(_is_literal, label))
    return type(label) in (int, str)
