"""`check` for `glm`, absorbed, IV and mixed fits."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np

from olsformula.design.data import ModelData
from olsformula.errors import DataError, FormulaError, ModelError
from olsformula.fit.arguments import Caller
from olsformula.fit.base import FitState
from olsformula.models.links import LOG
from olsformula.report.check.calls import call_text, literal, same_model_by, without_rows
from olsformula.report.check.report import Check
from olsformula.report.check.working.checker import Checker
from olsformula.report.check.working.subject import Subject


class Checking(FitState):
    _checker_type: ClassVar[type[Checker[Any]]] = Checker

    def check(self) -> Check:
        """Go through the assumptions that apply to this kind of fit, with remedies that a refit has shown to help.

        A `glm` adds separation, dispersion (as "constant variance") and excess zeros. For `ivreg`, "exogeneity" holds
        the tests of the instruments. For `lmer`, "rank" reports a singular fit and "independence" a missing slope.

        Examples:
            >>> from olsformula import examples, glm
            >>> glm("survived ~ light", examples.plants(), "binomial").check().table.loc["separation", "verdict"]
            'ok'
        """
        caller = Caller()
        subject = _FitSubject(self, caller.name_of(self, "fit"))
        subject.has_named_data = has_named_data(self._model.data, caller)
        return self._checker_type(subject).report()


def has_named_data(data: ModelData, caller: Caller) -> bool:
    """Data given as an expression are called "data", and a variable of that name may be missing or hold other rows."""
    if data.request.data_name != "data":
        return True
    named, table = caller.variables().get("data"), data.whole("check").table
    if isinstance(named, Mapping):
        return set(table.names) <= set(named)
    columns = {*map(str, getattr(named, "columns", ())), *table.index_names}
    return bool(getattr(named, "shape", ())[:1] == (table.size,)) and set(table.names) <= columns


class _FitSubject(Subject[Any]):
    def __init__(self, fit: Any, call: str) -> None:
        self._fit, self.call = fit, call
        self.model, self.estimates, self.robust = fit._model, fit._estimates, fit._robust

    def after(self, method: str, *arguments: str, **keywords: str | int) -> _FitSubject | None:
        if not hasattr(type(self._fit), method):
            return None
        call = call_text(f"{self.call}.{method}", *arguments, **keywords)
        return _tried(call, lambda: getattr(self._fit, method)(*arguments, **keywords))

    def without_row(self, position: int) -> _FitSubject | None:
        data = self.model.data
        frame = data.whole("check")
        call = without_rows(self.call, data.request, frame.table.index, [position])
        if call is None:
            return None
        stays = np.zeros(frame.table.size, dtype=bool)
        stays[frame.kept_rows] = True
        stays[position] = False
        return _tried(call, lambda: self._fit.update(subset=stays))

    def as_negative_binomial(self) -> _FitSubject | None:
        from olsformula.fit.negative_binomial import negative_binomial_fit  # whose class inherits `Checking`

        data, link = self.model.data, self.model.link
        call = same_model_by("glm_nb", data.request, "" if link is LOG else f"link={literal(link.name)}")
        if call is None:
            return None
        refit = _tried(call, lambda: negative_binomial_fit(link, self.model.control, data.request, data.source))
        if refit is None or self.has_named_data:
            return refit
        # `update` needs no name for the data, and with the estimated theta it gives the same coefficients.
        other_link = "" if link is LOG else f", link = {link.name}"
        return self.after("update", family=f"negative.binomial({refit.model.family.theta:.4g}{other_link})")


def _tried(call: str, refit: Callable[[], Any]) -> _FitSubject | None:
    """A remedy that is refused is not offered, and its warnings are not the user's concern."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            fit = refit()
        except (DataError, FormulaError, ModelError):
            return None
    return _FitSubject(fit, call)
