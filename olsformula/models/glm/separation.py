"""Whether a `glm` has estimates that run off to infinity, or stop at the edge of the means allowed.

At a true maximum the last step moves nothing. Under separation the deviance has levelled off too, yet each
step still carries some means a fixed share of the way to 0 or 1.
"""

import operator

import numpy as np

from olsformula.arrays import Array
from olsformula.design.design import Batch
from olsformula.errors import counted, listed
from olsformula.models.generalized import ReweightedModel

_ITERATIONS_TO_TELL = 15  # an unfinished fit with fewer may just be far from its maximum
_RUNNING_SHARE = 5e-3  # of an estimate, by which the last step must have moved it
# A mean is running off if the last step left less than this share of its distance from the outcome, and it is near.
_SHARE_LEFT = 0.7
# Distances of a mean from a bound, in the response's units.
_NEAR = 0.01
_ON_EDGE = 1e-6
_ARRIVED = 1e-12
_NO_FINITE_ESTIMATE = "Separation: the model predicts"


def troubles(model: ReweightedModel) -> tuple[str, ...]:
    """What the user must know about the iteration, in sentences."""
    found = list(model.troubles)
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


def reasons_to_discard(model: ReweightedModel) -> tuple[str, ...]:
    """Why the coefficients are not the estimates, if they are not. A maximum on the edge is still one."""
    if _separation(model):
        return ("separation, so that an estimate is infinite",)
    return () if model.converged else ("no convergence",)


def has_infinite_estimate(model: ReweightedModel) -> bool:
    """Whether the troubles that were found, which a saved fit keeps, include a coefficient that runs off."""
    return any(trouble.startswith(_NO_FINITE_ESTIMATE) for trouble in model.troubles)


def _rows_on_edge(model: ReweightedModel, batch: Batch) -> int:
    low, high = model.family.support.low, model.family.support.high
    with np.errstate(all="ignore"):
        _, _, means = model.current.state(batch)
    on_edge = high - means < _ON_EDGE
    if low not in model.link.asymptotes:
        on_edge |= means - low < _ON_EDGE * (model.totals.mean or 1.0)
    return int(np.count_nonzero(on_edge))


def _separation(model: ReweightedModel) -> str | None:
    can_separate = model.family.support.includes_bounds and model.link.asymptotes
    before = model.previous.coefficients
    if before is None or not can_separate or not model.may_diverge:
        return None
    if not model.converged and model.iterations < _ITERATIONS_TO_TELL:
        return None
    if not (rows := model.fold(_rows_still_moving, operator.add)):
        return None
    running = _running_coefficients(model, before)
    if model.absorbed_df and not running:
        return (
            f"Separation: the absorbed factors together predict {counted(rows, 'row')} perfectly, so some of their "
            "effects have no finite estimate. Those rows add nothing to the estimates of the coefficients."
        )
    return (
        f"{_NO_FINITE_ESTIMATE} {counted(rows, 'row')} perfectly, "
        f"so there is no finite estimate of {listed(running)}. "
        "Their standard errors and p-values mean nothing. Merge or drop what separates them, or test with drop1()."
    )


def _running_coefficients(model: ReweightedModel, before: Array) -> list[str]:
    """The names of those that the last step, from the centred coefficients `before`, moved by a share of their size."""
    solution, factor = model.solution, model.solution.factor
    change_in_effects = factor.centred[:, :-1] @ (solution.centred_coefficients - before)
    steps = np.abs(factor.inverse @ change_in_effects)
    sizes = np.abs(solution.coefficients[factor.kept])
    return [name for name, step, size in zip(model.kept_names, steps, sizes) if step > _RUNNING_SHARE * size]


def _rows_still_moving(model: ReweightedModel, batch: Batch) -> int:
    """The rows whose mean is running towards an outcome that only an infinite predictor would give."""
    with np.errstate(all="ignore"):
        outcomes, earlier_predictor, earlier_means = model.previous.state(batch)
        predictor = model.predictor(batch)
        means = model.link.inverse(predictor)
    distance, earlier_distance = np.abs(outcomes.y - means), np.abs(outcomes.y - earlier_means)
    is_unreachable = np.isin(outcomes.y, model.link.asymptotes) & (outcomes.weights_or_ones > 0)
    unit = model.family.unit(model.totals)
    is_moving = is_unreachable & (distance < _SHARE_LEFT * earlier_distance) & (distance < _NEAR * unit)
    has_arrived = is_unreachable & (distance < _ARRIVED * unit)
    # Rounding holds such a mean still, so only its predictor shows that it moves.
    is_moving |= has_arrived & (np.abs(predictor) > (1 + _RUNNING_SHARE) * np.abs(earlier_predictor))
    return int(np.count_nonzero(is_moving))
