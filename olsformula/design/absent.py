"""What stands in the place of the data in a fit that was loaded from a file."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NoReturn

from olsformula.errors import ModelError

_NEEDS_ROWS = (
    "this needs the rows of the data, which a saved fit does not hold. "
    "Refit with update(data=...), or give new data where the method takes them"
)


class AbsentRowsError(ModelError):
    def __init__(self, message: str = _NEEDS_ROWS) -> None:
        super().__init__(message)


@dataclass(frozen=True)
class AbsentRows:
    """A stream that knows the names of its columns, and refuses every pass."""

    names: Collection[str]
    index_names: Collection[str] = ()

    def _refuse(self, *arguments: Any, **options: Any) -> NoReturn:
        raise AbsentRowsError

    pilot = fold = per_row = _refuse
