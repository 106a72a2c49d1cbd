"""Tests between fitted models, which must share their rows and be nested."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from olsformula.arrays import Array, Merge, T, add_each
from olsformula.design.design import Batch
from olsformula.design.frame import ModelFrame
from olsformula.design.request import RESPONSE, WEIGHTS
from olsformula.errors import ModelError, choose
from olsformula.inference import goodness
from olsformula.inference.hypotheses.terms import change_tests, chosen_test
from olsformula.distributions import chi_square_tail
from olsformula.inference.results import Tabulated
from olsformula.language.tree import wrapped
from olsformula.language.values import Factor, Matrix, Value
from olsformula.models.correlated import CorrelatedModel
from olsformula.models.generalized import GeneralizedModel
from olsformula.models.model import Model
from olsformula.sources.table import Table


def model_tests(models: Sequence[Model], test: str | None) -> Tabulated:
    for other in models[1:]:
        _require_comparable(models[0], other)
    if isinstance(models[0], CorrelatedModel):
        return _likelihood_ratios([model for model in models if isinstance(model, CorrelatedModel)], test)
    largest = min(range(len(models)), key=lambda position: models[position].df_residual)
    pairs = dict.fromkeys(
        [*pairwise(range(len(models))), *((each, largest) for each in range(len(models)) if each != largest)]
    )
    has_tests = len({model.df_residual for model in models}) > 1
    apart = next((pair for pair in pairs if has_tests and not _either_within(*(models[each] for each in pair))), None)
    residual_df, deviances = np.array([(model.df_residual, model.deviance) for model in models]).T
    df, change = -np.diff(residual_df, prepend=np.nan), -np.diff(deviances, prepend=np.nan)
    change[(df == 0) & (np.abs(change) < 1e-10 * deviances)] = 0.0
    is_linear = models[0].kind == "ols"
    names = ("Res.Df", "RSS", "Df", "Sum of Sq") if is_linear else ("Resid. Df", "Resid. Dev", "Df", "Deviance")
    tests = change_tests(df, change * (np.nan if apart else 1), models[largest], chosen_test(models[largest], test))
    heading = [f"Analysis of {'Variance' if is_linear else 'Deviance'} Table", ""]
    for number, model in enumerate(models, 1):
        first, *rest = wrapped(model.formula.tree)
        heading += [f"Model {number:{len(str(len(models)))}}: {first}", *rest]
    return Tabulated(
        heading, _numbers(models), dict(zip(names, (residual_df, deviances, df, change))) | tests, _not_nested(apart)
    )


def _numbers(models: Sequence[Model]) -> list[str]:
    return [str(number + 1) for number in range(len(models))]


def _not_nested(pair: tuple[int, int] | None) -> tuple[str, ...]:
    if pair is None:
        return ()
    return (f"Models {min(pair) + 1} and {max(pair) + 1} are not nested, so no test applies. Compare them by aic().",)


def _likelihood_ratios(models: Sequence[CorrelatedModel], test: str | None) -> Tabulated:
    first = models[0]
    if test is not None:
        choose("test, for gls fits,", test, ("Chisq", "LRT"))
    if any(model.restricted != first.restricted for model in models):
        raise ModelError("fits by REML and by ML cannot be compared. Use one method for all")
    if first.restricted and not all(_same_fixed_effects(first, model) for model in models):
        raise ModelError("REML likelihoods cannot be compared when the fixed effects differ. Refit with method='ML'")
    rows = [(m.parameter_count, goodness.information_criterion(m, 2), goodness.bic(m), m.loglik()) for m in models]
    counts, aic, bic, loglik = np.array(rows).T
    nested = [_is_special_case(*sorted(pair, key=lambda model: model.parameter_count)) for pair in pairwise(models)]
    df = np.abs(np.diff(counts, prepend=np.nan))
    ratios = np.where(np.append(False, nested) & (df > 0), 2 * np.abs(np.diff(loglik, prepend=np.nan)), np.nan)
    columns = {"df": counts, "AIC": aic, "BIC": bic, "logLik": loglik}
    columns |= {"L.Ratio": ratios, "p-value": chi_square_tail(ratios, df)}
    return Tabulated(
        [], _numbers(models), columns, _not_nested(next(((i, i + 1) for i, ok in enumerate(nested) if not ok), None))
    )


def _is_special_case(small: CorrelatedModel, large: CorrelatedModel) -> bool:
    return large.errors.includes(small.errors) and _is_within(small, large)


def _same_fixed_effects(first: Model, second: Model) -> bool:
    """The restricted likelihood changes even with the coding of the same terms."""
    return sorted(first.kept_names) == sorted(second.kept_names) and _is_within(first, second)


def _fold_pair(first: Model, second: Model, step: Callable[[ModelFrame, ModelFrame], T], merge: Merge[T]) -> T:
    source, one, other = first.data.source, first.data.recipe, second.data.recipe
    if isinstance(source, Table):
        return step(first.data.whole("anova"), second.data.whole("anova"))
    columns = one.columns(source, other.request.names)
    return source.fold(columns, lambda table: step(one.frame(table), other.frame(table)), merge)


def _require_comparable(first: Model, second: Model) -> None:
    families = [
        (each.family.name, each.family.link_name) for each in (first, second) if isinstance(each, GeneralizedModel)
    ]
    if first.kind != second.kind or len(set(families)) > 1:
        raise ModelError("anova compares fits of one kind, family and link. Compare others by aic()")
    advice = "Fit them all to the same rows, such as those complete in every variable"
    if first.nobs != second.nobs:
        raise ModelError(f"the fits use different rows: {first.nobs:,} and {second.nobs:,} of them. {advice}")
    if not (first.data.in_memory and second.data.in_memory) and first.data.source != second.data.source:
        raise ModelError("fits to data in blocks can be compared only if they read the same rows of the same source")
    differences = _fold_pair(first, second, _differences, add_each)
    for differs, what in zip(differences, (f"rows, though equally many. {advice}", "responses, or rows", "weights")):
        if differs:
            raise ModelError(f"the fits use different {what}")


def _differences(first: ModelFrame, second: ModelFrame) -> tuple[int, int, int]:
    """Labels alone cannot tell rows apart, as an index may have been reset: the same table's positions can."""
    same_source = first.table.size == second.table.size and first.table.index.equals(second.table.index)
    weights = [frame.value(WEIGHTS) if WEIGHTS in frame.values else np.ones(1) for frame in (first, second)]
    has_other_rows = first.kept is not None and second.kept is not None and not np.array_equal(first.kept, second.kept)
    if first.size != second.size or (same_source and has_other_rows):
        return 1, 0, 0
    same_responses = _same(first.value(RESPONSE), second.value(RESPONSE))
    return (
        int(not same_responses and not first.index().equals(second.index())),
        int(not same_responses),
        int(not _same(*weights)),
    )


def _same(first: Value, second: Value) -> bool:
    a, b = (v.codes if isinstance(v, Factor) else v.columns if isinstance(v, Matrix) else v for v in (first, second))
    return a.__array_interface__ == b.__array_interface__ or (a.ndim == b.ndim and bool((a == b).all()))


def _either_within(first: Model, second: Model) -> bool:
    return _is_within(*sorted((first, second), key=lambda model: model.rank))


def _is_within(small: Model, large: Model) -> bool:
    """Whether a random fit of the small model is one that the large model can make too."""
    if _shares_terms(small, large):
        return True
    if isinstance(large, CorrelatedModel):
        large = large.as_independent()
    factor = small.solution.factor
    trial = (
        factor.whitener
        @ np.random.default_rng(0).uniform(1, 2, factor.rank)
        * np.sqrt(factor.sizes.norms[:1].sum() ** 2 or 1)
    )
    light = small.without_rows(), large.without_rows()
    coefficients = np.zeros(large.design.width)
    for _ in range(2):  # the first pass finds the projection, and the second what it leaves
        sums, left, total = _fold_pair(small, large, partial(_misfit, *light, trial, coefficients), add_each)
        coefficients = large.solution.factor.whitener @ (sums @ large.solution.factor.whitener)
    return bool(left <= 1e-13 * total)


def _misfit(
    small: Model, large: Model, trial: Array, coefficients: Array, one: ModelFrame, other: ModelFrame
) -> tuple[Any, ...]:
    target = small.of_frame(lambda _, batch: batch.plus_offset(batch.block.times(trial)), one)

    def step(batch: Batch) -> tuple[Array, float, float]:
        given = large.working_weights(batch)
        weights = 1.0 if given is None else given
        left = batch.less_offset(target[batch.span]) - batch.block.times(coefficients)
        return (
            batch.block.transposed_times(left * weights),
            np.sum(left**2 * weights),
            np.sum(target[batch.span] ** 2 * weights),
        )

    return tuple(map(sum, zip(*map(step, large.design.batches(other, list(large.data.request.offsets))))))


def _shares_terms(small: Model, large: Model) -> bool:
    """The usual case, which needs no arithmetic: the same columns, and more."""
    one, other = small.data.sample, large.data.sample
    keys = [*small.design.variables, *small.data.request.offsets]
    return (
        small.data.in_memory
        and small.design.intercept <= large.design.intercept
        and small.data.request.offsets == large.data.request.offsets
        and set(small.design.coded) <= set(large.design.coded)
        and not (small.data.request.contrasts or large.data.request.contrasts)
        and all(_same(one.value(key), other.value(key)) for key in keys)
    )
