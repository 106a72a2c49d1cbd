"""Whether a `glm` has estimates that run off to infinity, or stop at the edge of the means allowed.

At a true maximum the last step moves nothing. Under separation the deviance has levelled off too, yet each
step still carries some means a fixed share of the way to 0 or 1.
"""

import operator

import numpy as np

from olsformula.design.design import Batch
from olsformula.errors import counted, listed
from olsformula.models.generalized import GeneralizedModel


def troubles(model: GeneralizedModel) -> tuple[str, ...]:
    """What the user must know about the iteration, in sentences."""
    found = []
    if separated := _separation(model):
        found.append(separated)
    if model.family.has_edge and (rows := model.fold(_rows_on_edge, operator.add)):
        found.append(
            f"The fit puts the mean of {counted(rows, 'row')} on the edge of what the {model.family.name} family "
            "allows, so standard errors and p-values are unreliable. Consider another link."
        )
    if not model.converged:
        advice = "" if separated else " Raise maxit=, give start=, or simplify the model."
        found.append(f"The fit did not converge in {counted(model.iterations, 'iteration')}.{advice}")
    return tuple(found)


def _rows_on_edge(model: GeneralizedModel, batch: Batch) -> int:
    low, high = model.family.distribution.bounds
    with np.errstate(all="ignore"):
        _, _, means = model.current.state(batch)
    on_edge = high - means < 1e-6
    if model.family.link_name != "log":  # which only nears 0
        on_edge |= means - low < 1e-6 * (model.totals.mean or 1.0)
    return int(np.count_nonzero(on_edge))


def _separation(model: GeneralizedModel) -> str | None:
    before, now = model.previous.coefficients, model.solution.centred_coefficients
    if before is None or model.family.distribution.has_dispersion or model.family.link_name in ("identity", "sqrt"):
        return None
    if not np.count_nonzero(np.abs(now - before) > 1e-3 * np.abs(now)) or (
        not model.converged and model.iterations < 15
    ):
        return None
    if not (rows := model.fold(_rows_still_moving, operator.add)):
        return None
    factor = model.solution.factor
    change = np.abs(factor.inverse @ (factor.centred[:, :-1] @ (now - before)))
    running = [
        name
        for name, step, size in zip(model.kept_names, change, np.abs(model.solution.coefficients[factor.kept]))
        if step > 5e-3 * size
    ]
    return (
        f"Separation: the model predicts {counted(rows, 'row')} perfectly, "
        f"so there is no finite estimate of {listed(running)}. "
        "Their standard errors and p-values mean nothing. Merge or drop what separates them, or test with drop1()."
    )


def _rows_still_moving(model: GeneralizedModel, batch: Batch) -> int:
    with np.errstate(all="ignore"):
        (outcomes, _, earlier), means = model.previous.state(batch), model.fitted(batch)
    distance, earlier_distance = np.abs(outcomes.y - means), np.abs(outcomes.y - earlier)
    at_infinity = (0,) if model.family.link_name == "log" else model.family.distribution.bounds
    at_bound = np.isin(outcomes.y, at_infinity) & (outcomes.every_weight > 0)
    unit = 1.0 if model.family.is_binomial else model.totals.unit
    moving = at_bound & (distance < 0.7 * earlier_distance) & (distance < 0.01 * unit)
    return int(np.count_nonzero(moving | (at_bound & (distance < 1e-14 * unit)))) if moving.any() else 0
