"""The method of a model that can be refitted."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from types import EllipsisType
from typing import Any, ClassVar, Self

from olsformula.design.data import prepare
from olsformula.design.request import Request
from olsformula.errors import ModelError, listed, mapping
from olsformula.fit.arguments import Caller, NaAction, PerRow, data_name, with_options
from olsformula.fit.base import FitState
from olsformula.language.formula import Formula, FormulaLike
from olsformula.language.panel_terms import with_single_lags
from olsformula.language.tree import Node
from olsformula.models.capabilities import Refittable
from olsformula.models.model import Model
from olsformula.sources.opening import open_source
from olsformula.sources.table import Source


class Updating(FitState):
    _model: Refittable
    _settings: ClassVar[tuple[str, ...]] = ()  # the arguments that only this kind of model has

    def update(
        self,
        formula: FormulaLike | None = None,
        data: Any = None,
        *,
        weights: PerRow | EllipsisType = ...,
        subset: PerRow | EllipsisType = ...,
        offset: PerRow | EllipsisType = ...,
        contrasts: Mapping[str, Any] | EllipsisType | None = ...,
        na_action: NaAction | EllipsisType = ...,
        env: Mapping[str, Any] | EllipsisType | None = ...,
        panel: Sequence[str] | EllipsisType | None = ...,
        **settings: Any,
    ) -> Self:
        """Refit with changes. In the formula, `.` stands for what was there. None removes an argument.

        The data are those that were fitted, unless others are given, and a robust covariance carries over.
        Rows that `step` left out stay out, until other data are given.
        `settings` are the arguments that only some kinds of fit have, such as `family` or `method`.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("Y ~ X", examples.quadratic()).update(". ~ . + I(X**2)").formula()
            'Y ~ X + I(X^2)'
        """
        model, caller = self._model, Caller()
        given = {
            "weights": weights,
            "subset": subset,
            "offset": offset,
            "contrasts": contrasts,
            "na_action": na_action,
            "env": env,
            "panel": panel,
        }
        options: dict[str, Any] = {key: value for key, value in given.items() if value is not ...}
        if unknown := set(settings).difference(self._settings):
            raise ModelError(f"{model.function_name} has no argument {listed(unknown)}")
        settings |= {name: options.pop(name) for name in self._settings if name in options}
        request, source = model.data.request, model.data.source
        if data is not None:
            source = open_source(data)
            # Variables that only kept the fitted rows the same are not needed in other data.
            request = replace(request, data_name=data_name(data, caller), also_complete=())
        if (variables := self._other_variables(settings)) is not None:
            options["also_complete"] = variables
        if env is None:
            request = _without_users_env(request)
        request = replace(request, formula=_changed_formula(request, formula, options))
        request, source = with_options(request, source, caller, options)
        return self._like(self._refitted(request, source, settings))

    def _refitted(self, request: Request, source: Source, settings: Mapping[str, Any]) -> Model:
        """A model of this kind, with any of its `_settings` changed."""
        data = prepare(request, source)
        return self._model.refit(data, data.design())

    def _other_variables(self, settings: Mapping[str, Any]) -> tuple[Node, ...] | None:
        """The variables outside the formula that these settings read, if the kind of model has any."""
        return None


def _without_users_env(request: Request) -> Request:
    """The vectors that were given as other arguments stay. Their names are in brackets, as (weights) is."""
    return replace(request, env={name: value for name, value in request.env.items() if name.startswith("(")})


def _changed_formula(request: Request, change: FormulaLike | None, options: Mapping[str, Any]) -> Formula:
    if change is None:
        return replace(request.formula, cautions=())  # the first fit gave them
    rewrite = None
    if options.get("panel", request.panel):  # so that - l(x, 1:2) removes both lags
        env = {**request.env, **mapping("env", options.get("env"), "{'k': 2}")}
        rewrite = partial(with_single_lags, env=env)
    return request.formula.updated(change, rewrite)
