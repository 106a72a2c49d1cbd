"""Remedies for a least-squares fit, as calls that run."""

from __future__ import annotations

import json
from collections.abc import Hashable, Sequence

import pandas as pd

from olsformula.inference.covariance.newey_west import andrews_lag, usual_lag
from olsformula.inference.diagnostics.check.changes import Change
from olsformula.inference.diagnostics.check.diagnosis import Diagnosis
from olsformula.inference.diagnostics.check.symptom import FITTED
from olsformula.language.tree import name as name_node

_POWERS = {0.0: "log({})", 0.5: "sqrt({})", -0.5: "1/sqrt({})", -1.0: "1/{}"}


class Remedies:
    """`name` is what the user calls the fit. A remedy that does not apply to this model is None."""

    def __init__(self, diagnosis: Diagnosis, name: str) -> None:
        self.diagnosis, self.name = diagnosis, name
        self.model = diagnosis.whole.rows.model
        self.request = self.model.data.request

    def labels(self, positions: Sequence[int]) -> tuple[Hashable, ...]:
        return tuple(self.diagnosis.whole.rows.frame.table.index[list(positions)].tolist())

    def of_change(self, change: Change) -> str | None:
        if change.kind == "rows":
            return self._without(change.rows)
        if change.kind == "family":
            return self._call("glm", f'family="{change.family}"')
        return f"{self.name}.update({_quoted(self._formula(change))})"

    def _formula(self, change: Change) -> str:
        if change.kind == "power":
            return f"{self.response(change)} ~ ."
        if change.kind == "logs":
            return f"{self.response(change)} ~ {self._replaced({key: f'log({key})' for key in change.variables})}"
        if change.kind == "predictor":
            return f". ~ {self._replaced({change.variables[0]: self.predictor(change)})}"
        if change.kind == "spline":
            (key,) = change.variables
            removed = f" - {key}" if key in self.model.design.labels else ""
            return f". ~ .{removed} + ns({key}, df = 4)"
        return f". ~ . + {self.added_term(change)}"

    def added_term(self, change: Change) -> str:
        if change.kind == "term" and self.diagnosis.grouping:
            return self.diagnosis.grouping.term
        if change.kind == "square":
            return f"I({change.variables[0]}^2)"
        return ":".join(change.variables)

    def response(self, change: Change) -> str:
        node = self.model.formula.response
        needs_brackets = node.parts and change.power == -1
        return _POWERS[change.power].format(f"({node.text})" if needs_brackets else node.text)

    def predictor(self, change: Change) -> str:
        text = _POWERS[change.power].format(change.variables[0])
        return f"I({text})" if change.power < 0 else text

    def _replaced(self, new: dict[str, str]) -> str:
        """The right side with other variables in place of some, in whatever terms they stand."""
        terms = [coded.term for coded in self.model.design.coded]
        written = [":".join(new.get(key, key) for key in term) for term in terms]
        offsets = [node.text for node in self.model.formula.offsets]
        right = " + ".join([*written, *offsets])
        return right if self.model.design.intercept else f"0 + {right}"

    def _without(self, positions: Sequence[int]) -> str | None:
        index = self.diagnosis.whole.rows.frame.table.index
        labels = list(self.labels(positions))
        if isinstance(index, pd.DatetimeIndex | pd.PeriodIndex):
            labels = [str(label) for label in labels]
        if index.is_unique and all(map(_is_literal, labels)):
            written = json.dumps(labels, ensure_ascii=False) if isinstance(labels[0], str) else repr(labels)
            return f"{self.name}.update(subset={self.name}.residuals().index.drop({written}))"
        if self.request.subset:
            return None
        return f'{self.name}.update(subset="-c({", ".join(str(position + 1) for position in positions)})")'

    def for_unequal_variances(self, variable: str) -> list[str | None]:
        known = self.model.design.variables.get(variable)
        form = "fitted(.)" if variable == FITTED else variable
        function = f"varIdent(form = ~ 1 | {form})" if known and known.levels else f"varExp(form = ~ {form})"
        return [f'{self.name}.robust("HC3")', self._gls(f"weights={_quoted(function)}")]

    def for_clusters(self, column: str) -> list[str | None]:
        text = name_node(column).text
        is_plain = not self.request.weights and not self.request.offsets and not self.request.panel
        mixed = self._call("lmer", added=f" + (1 | {text})") if is_plain else None
        absorbed = self._call("ols", added=f" | {text}")
        return [f"{self.name}.robust(cluster={_quoted(column)})", mixed or absorbed]

    def for_series(self) -> list[str | None]:
        order, rows = self.diagnosis.order, self.model.nobs
        assert order
        if order.has_lagged_response:
            return [self._further_lag(), f"{self.name}.bgtest(order=2)"]
        if order.unit and self.request.panel:
            return [f"{self.name}.robust(cluster={_quoted(order.unit)})", f'{self.name}.robust("NW")']
        if order.unit:
            return self.for_clusters(order.unit)
        rho = min(abs(self.diagnosis.symptoms["series"].effect), 0.97)
        lag = min(max(usual_lag(rows), andrews_lag(rows, rho)), rows // 3)
        robust = f'.robust("NW", lag={lag})'
        if order.is_row_order:
            return [self.name + robust, self._gls('correlation="corAR1()"')]
        if not self.request.data_name or self.request.subset or self.request.env:
            return []
        in_order = f"sort_values({_quoted(order.time)})" if order.time else "sort_index()"
        return [f"{self.name}.update(data={self.request.data_name}.{in_order}){robust}"]

    def _further_lag(self) -> str | None:
        """An AR(1) error in a model with one lag of the response is a model with two."""
        response = self.model.formula.response.text
        second = f"{'l' if self.request.panel else 'lag'}({response}, 2)"
        if second in self.model.design.labels:
            return None
        return f"{self.name}.update({_quoted(f'. ~ . + {second}')})"

    def robust_regression(self) -> str | None:
        return None if self.request.offsets or self.request.weights or self.request.panel else self._call("rlm")

    def _gls(self, structure: str) -> str | None:
        return None if self.request.weights else self._call("gls", structure)

    def _call(self, function: str, argument: str = "", *, added: str = "") -> str | None:
        """The same model by another function, unless it used values that only the fit holds."""
        request = self.request
        if request.env and request.data_name:
            return None
        options = {"weights": request.weights, "subset": request.subset, "offset": request.offset}
        given = [f"{option}={_quoted(node.text)}" for option, node in options.items() if node]
        if request.panel:
            given.append(f"panel={json.dumps(request.panel, ensure_ascii=False)}")
        arguments = [_quoted(request.formula.tree.text + added), request.data_name, argument, *given]
        return f"{function}({', '.join(filter(None, arguments))})"


def _is_literal(label: Hashable) -> bool:
    if isinstance(label, tuple):
        return all(map(_is_literal, label))
    return type(label) in (int, str)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
