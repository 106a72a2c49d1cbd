"""The names by which a formula knows columns, whose labels in a frame may be any object, and may repeat."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import pandas as pd

from olsformula.errors import DataError

_AMBIGUOUS = ...  # stands for the label of a name that several columns have, and survives pickling


def by_name(labels: Iterable[Any]) -> dict[str, Any]:
    """Each label under the name that a formula knows it by. Look one up with `sole_label`."""
    given = list(labels)
    names = [label if type(label) is str else str(label) for label in given]
    found = dict(zip(names, given))
    if len(found) < len(names):
        found.update((name, _AMBIGUOUS) for name, count in Counter(names).items() if count > 1)
    return found


def sole_label(names: Mapping[str, Any], name: str) -> Any:
    """The label of the column of this name. It is an error if several have the name."""
    if names[name] is _AMBIGUOUS:
        raise DataError(f"more than one column is called {name!r}. Rename or drop all but one")
    return names[name]


def index_levels(index: "pd.Index[Any]", columns: Collection[str]) -> dict[str, Any]:
    """The labels of the index's levels by name, without those that have no name or that a column hides."""
    if index.name is None and index.nlevels == 1:
        return {}
    named = by_name(label for label in index.names if label is not None)
    return {name: label for name, label in named.items() if name not in columns}
