"""From a request to a model of each kind, with the warnings that a user should see once."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from olsformula.design.data import prepare
from olsformula.design.request import Request
from olsformula.errors import ModelError, choose, real_number, warn, whole_number
from olsformula.models.separation import troubles
from olsformula.models.correlated import CorrelatedModel, fit_correlated
from olsformula.models.families import Family
from olsformula.models.generalized import GeneralizedModel, fit_generalized
from olsformula.models.linear import LinearModel, fit_linear
from olsformula.models.model import Model
from olsformula.models.reweighting import Control
from olsformula.models.structures import ErrorStructure
from olsformula.sources.table import Source

SETTINGS = {"ols": (), "glm": ("family", "start", "epsilon", "maxit"), "gls": ("correlation", "weights", "method")}


def linear_model(request: Request, source: Source) -> LinearModel:
    data = prepare(request, source)
    return fit_linear(data, data.design())


def generalized_model(request: Request, source: Source, family: Family, control: Control) -> GeneralizedModel:
    control = control._replace(
        maxit=whole_number("maxit", control.maxit, 1), epsilon=real_number("epsilon", control.epsilon)
    )
    if not 0 < control.epsilon < 1:
        raise ModelError(f"epsilon must lie between 0 and 1, such as 1e-8, not {control.epsilon!r}")
    data = prepare(request, source)
    model = fit_generalized(data, data.design(), family, control)
    if not (found := troubles(model)):
        return model
    for trouble in found:
        warn(trouble)
    return replace(model, troubles=found)


def correlated_model(request: Request, source: Source, errors: ErrorStructure, method: str) -> CorrelatedModel:
    restricted = choose("method", method, ("REML", "ML")) == "REML"
    data = prepare(request, source)
    model = fit_correlated(data, data.design(), errors, restricted)
    for trouble in model.troubles:
        warn(trouble)
    return model


def changed_errors(model: CorrelatedModel, settings: dict[str, Any]) -> ErrorStructure:
    given, errors = ErrorStructure.read(settings.get("correlation"), settings.get("weights")), model.errors
    errors = errors._replace(correlation=given.correlation, known=given.known) if "correlation" in settings else errors
    return errors._replace(variances=given.variances) if "weights" in settings else errors


def model_like(model: Model, request: Request, source: Source, settings: dict[str, Any]) -> Model:
    """A model of the same kind, with any of its settings changed."""
    if isinstance(model, GeneralizedModel):
        family = Family.read(settings["family"]) if "family" in settings else model.family
        changes = {key: value for key, value in settings.items() if key != "family"}
        control = model.control._replace(**changes)
        return generalized_model(request, source, family, control)
    if isinstance(model, CorrelatedModel):
        return correlated_model(
            request,
            source,
            changed_errors(model, settings),
            settings.get("method", "REML" if model.restricted else "ML"),
        )
    return linear_model(request, source)
