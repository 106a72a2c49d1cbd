"""Remedies for a least-squares fit, as calls that run."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from olsformula.inference.diagnostics.check.changes import Change
from olsformula.inference.diagnostics.check.diagnosis import Diagnosis
from olsformula.inference.diagnostics.check.outliers import bisquare_ignores
from olsformula.inference.diagnostics.check.symptom import FITTED
from olsformula.inference.diagnostics.series import newey_west_lag
from olsformula.language.tree import name_text
from olsformula.models.covariance import Covariance
from olsformula.report.check.calls import call_text, literal, same_model_by, without_rows
from olsformula.sources.table import Table

_POWERS = {0.0: "log({})", 0.5: "sqrt({})", -0.5: "1/sqrt({})", -1.0: "1/{}"}
_MOST_LEVERAGE_RESISTED = 0.25  # rlm resists wild responses, but not wild predictors


class Remedies:
    """`name` is what the user calls the fit. A remedy that does not apply to this model is None.

    `robust` gives the covariance for the arguments of the fit's `robust`. `covariances` holds, for each such call that
    was offered, the way to try it. `withheld` names the functions whose calls could not be written for want of a name
    for the data.
    """

    def __init__(
        self, diagnosis: Diagnosis, name: str, robust: Callable[..., Covariance], *, has_named_data: bool
    ) -> None:
        self.diagnosis, self.name = diagnosis, name
        self.model = diagnosis.whole.rows.model
        self.request = self.model.data.request
        self._covariance_for, self._has_named_data = robust, has_named_data
        self.covariances: dict[str, Callable[[], Covariance]] = {}
        self.withheld: list[str] = []

    def labels(self, positions: Sequence[int]) -> tuple[Hashable, ...]:
        return tuple(self.diagnosis.whole.rows.frame.table.index[list(positions)].tolist())

    def of_change(self, change: Change) -> str | None:
        if change.drops_too_many:
            return self.resistant_fit() or f"{self.name}.influence_measures()"
        if change.kind == "rows":
            return self._without(change.rows)
        if change.kind == "family":
            return self._call("glm", f'family="{change.family}"')
        return f"{self.name}.update({literal(self._formula(change))})"

    def _formula(self, change: Change) -> str:
        if change.kind == "power":
            right = "." if self.model.design.constant else ". + 1"
            return f"{self.response(change)} ~ {right}"
        if change.kind == "intercept":
            return ". ~ . + 1"
        if change.kind == "logs":
            logs = {key: f"log({self._bare(key)})" for key in change.variables}
            return f"{self.response(change)} ~ {self._replaced(logs).removeprefix('0 + ')}"
        if change.kind == "predictor":
            return f". ~ {self._replaced({change.variables[0]: self._predictor(change)})}"
        if change.kind == "spline":
            (key,) = change.variables
            removed = f" - {key}" if key in self.model.design.labels else ""
            return f". ~ .{removed} + ns({key}, df = 4)"
        return f". ~ . + {self._added_term(change)}"

    def _added_term(self, change: Change) -> str:
        if change.kind == "term" and self.diagnosis.grouping:
            return self.diagnosis.grouping.term
        if change.kind == "square":
            return f"I({change.variables[0]}^2)"
        return ":".join(change.variables)

    def response(self, change: Change) -> str:
        node = self.model.formula.response
        needs_brackets = node.parts and change.power == -1
        return _POWERS[change.power].format(f"({node.text})" if needs_brackets else node.text)

    def _predictor(self, change: Change) -> str:
        text = _POWERS[change.power].format(change.variables[0])
        return f"I({text})" if change.power < 0 else text

    def _bare(self, key: str) -> str:
        """Inside a function, arithmetic needs no I()."""
        node = self.model.formula.variables[key]
        return node.parts[0].text if node.parts and node.head == "I" else key

    def _replaced(self, new: dict[str, str]) -> str:
        """The right side with other variables in place of some, in whatever terms they stand."""
        terms = [coded.term for coded in self.model.design.coded]
        written = [":".join(new.get(key, key) for key in term) for term in terms]
        offsets = [node.text for node in self.model.formula.offsets]
        right = " + ".join([*written, *offsets])
        return right if self.model.design.intercept else f"0 + {right}"

    def _without(self, positions: Sequence[int]) -> str | None:
        table, source = self.diagnosis.whole.rows.frame.table, self.model.data.source
        if isinstance(source, Table) and source.size != table.size:
            return None  # diff() made other rows, which have no labels in the data
        return without_rows(self.name, self.request, table.index, positions)

    def for_unequal_variances(self, variable: str) -> list[str | None]:
        known = self.model.design.variables.get(variable)
        form = "fitted(.)" if variable == FITTED else variable
        function = f"varIdent(form = ~ 1 | {form})" if known and known.levels else f"varExp(form = ~ {form})"
        return [self._robust("HC3"), self._gls(f"weights={literal(function)}")]

    def for_clusters(self, column: str) -> list[str | None]:
        text = name_text(column)
        is_plain = not self.request.weights and not self.request.offsets and not self.request.panel
        mixed = self._call("lmer", added=f" + (1 | {text})") if is_plain else None
        return [self._robust(cluster=column), mixed or self._call("ols", added=f" | {text}")]

    def for_series(self) -> list[str | None]:
        order = self.diagnosis.order
        assert order
        if order.has_lagged_response:
            return [self._further_lag(), f"{self.name}.bgtest(order=2)"]
        if order.unit and self.request.panel:
            return [self._robust(cluster=order.unit), self._robust("NW")]
        if order.unit:
            return self.for_clusters(order.unit)
        lag = newey_west_lag(self.model.nobs, self.diagnosis.symptoms["series"].effect)
        if order.is_row_order:
            return [self._robust("NW", lag=lag), self._gls('correlation="corAR1()"')]
        if not self._has_named_data:
            self.withheld.append("Newey-West errors")
            return []
        if not self.request.data_name or self.request.subset or self.request.env:
            return []
        in_order = f"sort_values({literal(order.time)})" if order.time else "sort_index()"
        return [call_text(f"{self.name}.update(data={self.request.data_name}.{in_order}).robust", "NW", lag=lag)]

    def _robust(self, *arguments: str, **keywords: Any) -> str:
        call = call_text(f"{self.name}.robust", *arguments, **keywords)
        self.covariances[call] = lambda: self._covariance_for(*arguments, **keywords)
        return call

    def _further_lag(self) -> str | None:
        """An AR(1) error in a model with one lag of the response is a model with two."""
        response = self.model.formula.response.text
        lag = "l" if self.request.panel else "lag"
        second = f"{lag}({response}, 2)"
        if second in self.model.design.labels:
            return None
        return f"{self.name}.update({literal(f'. ~ . + {second}')})"

    def robust_regression(self, argument: str = "") -> str | None:
        if self.request.offsets or self.request.weights or self.request.panel:
            return None
        return self._call("rlm", argument)

    def resistant_fit(self) -> str | None:
        """Huber's fit resists rows of little leverage. Against others the bisquare is offered, if it works."""
        whole, rows = self.diagnosis.whole, self.diagnosis.symptoms["influence"].rows
        if whole.leverage[np.isin(whole.positions, rows)].sum() < _MOST_LEVERAGE_RESISTED:
            return self.robust_regression()
        call = self.robust_regression('psi="bisquare"')
        return call if call and bisquare_ignores(whole, rows) else None

    def _gls(self, structure: str) -> str | None:
        return None if self.request.weights else self._call("gls", structure)

    def _call(self, function: str, argument: str = "", *, added: str = "") -> str | None:
        request = self.request
        if not self._has_named_data:
            if added or not self._model_frame_serves():
                self.withheld.append(function)
                return None
            request = replace(request, data_name=f"{self.name}.model_frame()", subset=None)
        return same_model_by(function, request, argument, added=added)

    def _model_frame_serves(self) -> bool:
        """It holds the model's variables as the formula made them, so it can stand for the data if they are columns."""
        request, formula = self.request, self.model.formula
        if request.weights or request.offsets or request.panel:
            return False
        return all(node.names() and not node.parts for node in (formula.response, *formula.variables.values()))
