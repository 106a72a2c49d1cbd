"""Estimated marginal means and trends: rows L of the design, averaged over the reference grid."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby

import numpy as np

from olsformula.arrays import Array, merge_ranges
from olsformula.design.frame import ModelFrame
from olsformula.errors import ModelError, listed
from olsformula.inference.effects.grid import GridWeights, ReferenceGrid
from olsformula.inference.effects.nesting import Nests, find_nests
from olsformula.inference.effects.scales import Scale, is_function_call, scale_of
from olsformula.inference.effects.weighting import grid_weights
from olsformula.language.values import Factor, Matrix, numbers
from olsformula.models.combinations import Combinations
from olsformula.models.estimates import Estimates
from olsformula.models.links import IDENTITY
from olsformula.models.model import Model

_RELATIVE_STEP = 1e-6  # of a covariate's range; about where a central difference is most accurate
_NAME_OF_MEAN = {"binomial": "prob", "quasibinomial": "prob", "poisson": "rate", "quasipoisson": "rate"}


@dataclass(frozen=True, kw_only=True)
class Marginals:
    """Labelled combinations L b + offset: means, trends, or contrasts of either. It holds no rows of data."""

    estimates: Estimates
    rows: Array
    offsets: Array
    names: list[str]  # of the parts of a label
    labels: list[tuple[str, ...]]
    by_count: int  # so many of the last parts split the rows into families, each of which lies together
    linear_name: str  # what a value is called
    response_name: str = "response"  # and what it is called on the response scale
    response: str = ""  # as the formula has it
    untransformed_response: str = ""
    scale: Scale | None = None
    wants_response: bool = False
    level: float = 0.95
    adjust: str = "none"
    is_contrast: bool = False
    pairs: Array | None = None  # if the rows are all the pairs of some means: the positions of each one's two
    # What the reader should know.
    averaged_over: Sequence[str] = ()
    nests: Nests = field(default_factory=dict)
    is_in_interaction: bool = False
    stuck_on_scale: str | None = None  # the scale of contrasts that cannot be carried back
    unknown_transformation: str | None = None

    @property
    def back_transform(self) -> Scale | None:
        return self.scale if self.wants_response else None

    @property
    def shown_count(self) -> int:
        """The number of the parts of a label that tell a family's members apart."""
        return len(self.names) - self.by_count

    def combinations(self) -> Combinations:
        return self.estimates.combinations(self.rows, self.offsets)

    def families(self) -> list[slice]:
        found, start = [], 0
        for _, members in groupby(self.labels, key=lambda label: label[self.shown_count :]):
            found.append(slice(start, start + len(list(members))))
            start = found[-1].stop
        return found

    def regrouped(self, by: Sequence[str]) -> Marginals:
        """The same rows, in the families that other parts of the labels make."""
        if not set(by) <= set(self.names) or len(set(by)) < len(by):
            raise ModelError(f"by must be among {listed(self.names)}, each once, not {listed(by)}")
        names = [*(name for name in self.names if name not in by), *by]
        parts = [[label[self.names.index(name)] for label in self.labels] for name in names]
        order = np.lexsort([_in_order_of_appearance(part) for part in parts])
        labels = [tuple(part[row] for part in parts) for row in order]
        rows, offsets = self.rows[order], self.offsets[order]
        return replace(self, rows=rows, offsets=offsets, names=names, labels=labels, by_count=len(by), pairs=None)

    def on_response_scale(self) -> Marginals:
        """The tangent to the back-transformation at the estimates, which makes the delta method linear."""
        if self.scale is None:
            return self
        predictor = self.combinations().values
        values, slopes = self.scale.inverse(predictor)
        offsets = values - slopes * (predictor - self.offsets)
        rows = np.nan_to_num(slopes)[:, np.newaxis] * self.rows
        linear = replace(self, rows=rows, offsets=offsets, scale=None)
        return replace(linear, linear_name=self.response_name, response=self.untransformed_response)


def _in_order_of_appearance(labels: Sequence[str]) -> list[int]:
    codes: dict[str, int] = {}
    return [codes.setdefault(label, len(codes)) for label in labels]


def marginal_means(
    estimates: Estimates, grid: ReferenceGrid, shown: Sequence[str], by: Sequence[str], weights: str
) -> Marginals:
    _require_apart_from_absorbed(grid, shown)
    means, _ = _averaged(estimates, grid, shown, by, weights)
    response = grid.model.formula.response
    scale = scale_of(estimates.link, response, grid.model.data.recipe)
    family = grid.model.settings.get("family", "").strip('"').partition("(")[0]
    is_unknown = scale is None and is_function_call(response) and not family
    return replace(
        means,
        scale=scale,
        untransformed_response=_untransformed_response(grid),
        response_name=_NAME_OF_MEAN.get(family, "response"),
        unknown_transformation=response.head if is_unknown else None,
        is_in_interaction=_is_in_interaction(grid, means.names),
    )


def _untransformed_response(grid: ReferenceGrid) -> str:
    response = grid.model.formula.response
    scale = scale_of(IDENTITY, response, grid.model.data.recipe)
    if scale is None:
        return response.text
    columns = list(dict.fromkeys(response.names()))
    return columns[0] if scale.reaches_column and len(columns) == 1 else f"{response.text}, back-transformed"


def marginal_trends(
    estimates: Estimates, grid: ReferenceGrid, shown: Sequence[str], by: Sequence[str], weights: str, variable: str
) -> Marginals:
    """Slopes of the linear predictor in a column, or in a variable of the formula such as log(x)."""
    column = grid.column(variable)
    if column in grid.discrete or isinstance(grid.typical[column], Factor | Matrix):
        raise ModelError(f"a trend needs one numeric column, and {column} is not used as one. Compare it by emmeans()")
    _require_apart_from_absorbed(grid, [column])
    means, weighting = _averaged(estimates, grid, shown, by, weights)
    step = _RELATIVE_STEP * (covariate_ranges(grid.model, [column])[column] or 1.0)
    below, above = grid.shifted(column, -step), grid.shifted(column, step)
    if variable == column:
        run = float(np.mean(numbers(above.values[column]) - numbers(below.values[column])))
    else:
        run = _value_of(variable, above, column) - _value_of(variable, below, column)
    rows_below, offsets_below = below.weighted_rows(weighting)
    rows_above, offsets_above = above.weighted_rows(weighting)
    return replace(
        means,
        rows=(rows_above - rows_below) / run,
        offsets=(offsets_above - offsets_below) / run,
        linear_name=f"{variable}.trend",
        is_in_interaction=_is_in_interaction(grid, [*means.names, column]),
    )


def _require_apart_from_absorbed(grid: ReferenceGrid, names: Sequence[str]) -> None:
    for name in names:
        if reason := grid.why_tied_to_absorbed(name):
            raise ModelError(reason)


def covariate_ranges(model: Model, columns: Sequence[str]) -> dict[str, float]:
    """The largest value of each, less the smallest."""
    saved = model.data.saved.get("ranges", {})
    if all(column in saved for column in columns):
        return {column: saved[column] for column in columns}
    extremes = model.data.fold(partial(_extremes, columns), _merge_extremes)
    return {column: greatest - least for column, (least, greatest) in zip(columns, extremes)}


def _extremes(columns: Sequence[str], frame: ModelFrame) -> list[tuple[float, float]]:
    """The least and the greatest finite value of each column."""
    extremes = []
    for column in columns:
        values = np.asarray(numbers(frame.column(column)), dtype=float)
        finite = values[np.isfinite(values)]
        extremes.append((float(finite.min(initial=math.inf)), float(finite.max(initial=-math.inf))))
    return extremes


def _merge_extremes(first: list[tuple[float, float]], second: list[tuple[float, float]]) -> list[tuple[float, float]]:
    return list(map(merge_ranges, first, second))


def _value_of(variable: str, grid: ReferenceGrid, column: str) -> float:
    key = next((key for key in grid.inputs if key.replace(" ", "") == variable.replace(" ", "")), None)
    if key is not None and len(grid.values[column]) == 1:
        value = grid.model.data.recipe.new_frame(grid.table([]), [key]).values[key]
        if not isinstance(value, Factor | Matrix):
            return float(value[0])
    raise ModelError(f"the trend in {variable} needs it to be one number in the grid. Ask for that in {column!r}")


def _averaged(
    estimates: Estimates, grid: ReferenceGrid, shown: Sequence[str], by: Sequence[str], weights: str
) -> tuple[Marginals, GridWeights]:
    if len({*shown, *by}) < len(shown) + len(by):
        raise ModelError("a predictor is named twice")
    nests = find_nests(grid)
    their_nests = [outer for name in (*shown, *by) for outer in nests.get(name, []) if outer not in by]
    targets = [*dict.fromkeys([*shown, *their_nests]), *by]
    weighting = grid_weights(grid, targets, nests, weights)
    rows, offsets = grid.weighted_rows(weighting)
    parts = [np.array(grid.labels(name), dtype=object)[weighting.means[name]] for name in targets]
    means = Marginals(
        estimates=_without_functions(estimates),
        rows=rows,
        offsets=offsets,
        names=targets or ["1"],
        labels=list(zip(*parts)) or [("overall",)],
        by_count=min(len(by), max(len(targets) - 1, 0)),
        linear_name="emmean",
        response=grid.model.formula.response.text,
        averaged_over=[name for name, values in grid.values.items() if len(values) > 1 and name not in targets],
        nests=nests,
    )
    return means, weighting


def _without_functions(estimates: Estimates) -> Estimates:
    """The user's own functions may not pickle, and no more rows will be made."""
    return replace(estimates, recipe=replace(estimates.recipe, constants={}))


def _is_in_interaction(grid: ReferenceGrid, columns: Sequence[str]) -> bool:
    """Whether a term has all of these columns, and another besides."""
    return any(set(columns) < term for term in grid.columns_of_terms())
