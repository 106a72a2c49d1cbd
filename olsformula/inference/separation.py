"""Whether a `glm` has estimates that run off to infinity.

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
    if not model.converged:
        advice = "" if separated else " Raise maxit=, give start=, or simplify the model."
        found.append(f"The fit did not converge in {counted(model.iterations, 'iteration')}.{advice}")
    return tuple(found)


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
    at_bound = np.isin(outcomes.y, model.family.distribution.bounds) & (outcomes.every_weight > 0)
    moving = at_bound & (distance < 0.7 * earlier_distance) & (distance < 0.01)
    return int(np.count_nonzero(moving | (at_bound & (distance < 1e-14)))) if moving.any() else 0
