"""The frozen state that every group of `Fit`'s methods works on."""

from dataclasses import dataclass, replace
from typing import Any, TypeVar

from olsformula.errors import ModelError
from olsformula.inference.estimates import Estimates
from olsformula.models.model import Model

M = TypeVar("M", bound=Model)


@dataclass(frozen=True, repr=False, eq=False)
class FitState:
    _estimates: Estimates

    def __post_init__(self) -> None:
        self._model.data.hand_over()

    def __getstate__(self) -> dict[str, Any]:
        """A robust fit also keeps the columns of its clusters."""
        estimates, model = self._estimates, self._model
        data = replace(model.data, also_stored=estimates.sandwich.columns if estimates.sandwich else ())
        return {"_estimates": replace(estimates, model=replace(model, data=data))}

    @property
    def _model(self) -> Model:
        return self._estimates.model

    def _only(self, kind: type[M], method: str, instead: str = "") -> M:
        """The model, if it is of the kind that this method has a meaning for."""
        if not isinstance(self._model, kind):
            raise ModelError(
                f"{method} is for {kind.kind} fits, and has no meaning for {self._model.kind}. {instead}".strip()
            )
        return self._model

    def _not_gls(self, method: str) -> Model:
        if self._model.kind == "gls":
            raise ModelError(f"{method} assumes independent rows, and has no meaning for gls")
        return self._model
