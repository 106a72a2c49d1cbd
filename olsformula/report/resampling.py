"""The results of `boot` and `cv`."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from olsformula.arrays import Array
from olsformula.design.variables import find_label
from olsformula.distributions import checked_level
from olsformula.errors import ModelError, choose, counted, listed, texts, warn
from olsformula.indexes import text_index
from olsformula.inference.resampling.bootstrap import Replicates
from olsformula.inference.resampling.intervals import TYPES, Interval, interval
from olsformula.inference.resampling.validation import HeldOut
from olsformula.language.numerals import format_numbers
from olsformula.report.document import Displayed, Document, Grid, paragraphs
from olsformula.report.numbers import general, percent_labels

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_INTERVAL_NAMES = {"bca": "BCa", "perc": "percentile", "norm": "normal", "basic": "basic"}
_MOST_PANELS = 24


class Bootstrap(Displayed):
    """What `boot` returns. It prints each coefficient's bias, standard error and median.

    Examples:
        >>> from olsformula import examples, ols
        >>> list(ols("weight ~ light", examples.plants()).boot(200, seed=1).summary())
        ['R', 'original', 'bootBias', 'bootSE', 'bootMed']
    """

    def __init__(self, replicates: Replicates) -> None:
        self._replicates = replicates
        self._names = replicates.model.design.names
        self._kept_names = replicates.model.kept_names

    @property
    def draws(self) -> pd.DataFrame:
        """A row for each replicate and a column for each coefficient, with NaN where there is no estimate."""
        kept = pd.DataFrame(self._replicates.draws, columns=self._replicates.model.solution.kept, copy=True)
        return kept.reindex(columns=range(len(self._names))).set_axis(text_index(self._names), axis="columns")

    @property
    def notes(self) -> list[str]:
        """Sentences on the replicates that lack estimates."""
        replicates, notes = self._replicates, []
        total = len(replicates.draws)
        if replicates.failures:
            notes.append(
                f"{sum(replicates.failures.values()):,} of {total:,} replicates are left out "
                f"({_reasons(replicates.failures)}). They may be the most extreme, so intervals may be too narrow."
            )
        if replicates.incomplete:
            is_lacking = np.isnan(replicates.draws).sum(axis=0) > sum(replicates.failures.values())
            names = [name for name, lacks in zip(self._kept_names, is_lacking) if lacks]
            notes.append(
                f"{replicates.incomplete:,} of {total:,} replicates lose a level or have collinear columns, and "
                f"cannot determine some of {listed(names)}. Each coefficient uses the replicates that determine it."
            )
        return notes

    def summary(self) -> pd.DataFrame:
        """For each coefficient: the replicates that count (`R`), the estimate, its bias, error and median."""
        draws, model = self.draws, self._replicates.model
        original = np.full(len(self._names), np.nan)
        original[model.solution.kept] = self._replicates.estimates
        return pd.DataFrame(
            {
                "R": draws.count(),
                "original": original,
                "bootBias": draws.mean() - original,
                "bootSE": draws.std(),
                "bootMed": draws.quantile(0.5),
            }
        )

    def vcov(self) -> pd.DataFrame:
        """The covariance of the draws. Each pair of coefficients uses the replicates that determine both."""
        return self.draws.cov(min_periods=2)

    def confint(self, parm: str | Sequence[str] | None = None, level: float = 0.95, type: str = "bca") -> pd.DataFrame:
        """Intervals for the coefficients, or for those in `parm`.

        Args:
            parm: The names of some coefficients.
            level: The coverage.
            type: `"bca"` corrects the percentiles for bias and skewness. Also `"perc"`, `"norm"` and `"basic"`.
                Wild draws are symmetric, so their BCa interval is the percentile one.
        """
        names, kind = self._chosen(parm), choose("type", type, TYPES)
        checked_level(level)
        intervals = [self._interval(name, kind, level) for name in names]
        if lacking := [name for name, found in zip(names, intervals) if found.lacks_draws]:
            warn(
                f"There are too few replicates for the {_INTERVAL_NAMES[kind]} interval of {listed(lacking)}, "
                "which reaches beyond the most extreme of them. Raise n."
            )
        ends = np.array([found.ends for found in intervals]).reshape(-1, 2)
        return pd.DataFrame(ends, text_index(names), text_index(percent_labels(level)))

    def plot(
        self,
        parm: str | Sequence[str] | None = None,
        level: float = 0.95,
        type: str = "bca",
        *,
        ax: Axes | Sequence[Axes] | None = None,
    ) -> Figure:
        """A histogram of each coefficient's draws, with the estimate and the interval of `confint`."""
        from olsformula.report.plots.resampling import Distribution, draw_distributions

        names = [name for name in self._chosen(parm) if name in self._kept_names]
        if not 1 <= len(names) <= _MOST_PANELS:
            raise ModelError(
                f"plot shows from 1 to {_MOST_PANELS} coefficients, not {len(names):,}. Name some in parm="
            )
        replicates, distributions = self._replicates, []
        for name, ends in zip(names, self.confint(names, level, type).to_numpy()):
            position = self._kept_names.index(name)
            distributions.append(
                Distribution(name, replicates.known_draws(position), replicates.estimates[position], ends)
            )
        label = f"{100 * level:g}% {_INTERVAL_NAMES[choose('type', type, TYPES)]} interval"
        return draw_distributions(distributions, self._heading(), label, ax)

    def _chosen(self, parm: str | Sequence[str] | None) -> list[str]:
        if parm is None:
            return self._names
        return [find_label(name, self._names, "there is no coefficient") for name in texts("parm", parm)]

    def _interval(self, name: str, kind: str, level: float) -> Interval:
        if name not in self._kept_names:
            return Interval(np.full(2, np.nan))
        replicates, position = self._replicates, self._kept_names.index(name)
        if kind == "bca" and replicates.is_symmetric:
            kind = "perc"  # there is no bias or skewness to correct, and estimates of them would only add noise
        acceleration = replicates.accelerations[position] if kind == "bca" else 0.0
        return interval(kind, replicates.estimates[position], replicates.known_draws(position), level, acceleration)

    def _heading(self) -> str:
        replicates, units = self._replicates, self._replicates.units
        method = "Wild bootstrap" if replicates.method == "wild" else f"Bootstrap by {replicates.method}"
        drawn = counted(units.count, units.noun)
        if units.clustered_by is not None:
            drawn += f" ({units.clustered_by})"
        return f"{method}: {len(replicates.draws):,} replicates of {drawn}"

    def _document(self) -> Document:
        table = self.summary()
        cells = [format_numbers(table[column].astype(float).tolist(), 5) for column in table.columns[1:]]
        counts = [str(count) for count in table["R"]]
        return [self._heading(), "", Grid(list(table.columns), [counts, *cells], self._names), *paragraphs(self.notes)]


class CrossValidation(Displayed):
    """What `cv` returns. Rows of weight zero take no part.

    Examples:
        >>> from olsformula import examples, ols
        >>> ols("weight ~ light", examples.plants()).cv(5, seed=1).folds.value_counts().tolist()
        [24, 24, 24, 24, 24]
    """

    def __init__(self, held_out: HeldOut) -> None:
        self._held_out = held_out
        self._index = held_out.units.frame.index()

    @property
    def error(self) -> float:
        """The mean squared error over the rows that could be predicted, unweighted and on the response's scale."""
        residuals = self.residuals.dropna().to_numpy()
        return float(np.mean(residuals**2)) if len(residuals) else math.nan

    @property
    def predictions(self) -> pd.Series[float]:
        """Each row's prediction from the other folds."""
        return self._by_row(self._held_out.predicted)

    @property
    def residuals(self) -> pd.Series[float]:
        """The response less `predictions`."""
        return self._by_row(self._held_out.observed - self._held_out.predicted)

    @property
    def folds(self) -> pd.Series[int]:
        """Each row's fold, counted from 1."""
        return self._by_row(self._held_out.folds + 1)

    @property
    def unpredicted(self) -> pd.Index[Any]:
        """The labels of the rows that the other folds cannot predict."""
        return self._index[np.isnan(self._held_out.predicted)]

    @property
    def notes(self) -> list[str]:
        """Sentences on the rows and folds that gave trouble."""
        held_out, unpredicted, notes = self._held_out, self.unpredicted, []
        if len(unpredicted):
            labels = listed(unpredicted[:6].tolist())
            notes.append(
                f"The error leaves out {counted(len(unpredicted), 'row')} (labelled {labels}) "
                "that the other folds cannot predict, as when a level occurs in one fold only. See .unpredicted."
            )
        if held_out.failures:
            folds = counted(held_out.failures.total(), "fold")
            notes.append(f"The model could not be fitted without {folds} ({_reasons(held_out.failures)}).")
        if held_out.troubles:
            folds = counted(held_out.troubles.total(), "fold")
            notes.append(f"The predictions of {folds} come from doubtful fits ({_reasons(held_out.troubles)}).")
        return notes

    def _by_row(self, values: Array) -> pd.Series[Any]:
        return pd.Series(values, self._index, copy=True)

    def _document(self) -> Document:
        held_out = self._held_out
        heading = f"Cross-validation: {counted(len(self._index), 'row')} in {self.folds.nunique():,} folds"
        if held_out.units.clustered_by is not None:
            heading += f", by {held_out.units.clustered_by}"
        errors = f"Mean squared error: {general(self.error)} (root {general(math.sqrt(self.error))})"
        return [heading, errors, *paragraphs(self.notes)]


def _reasons(counts: Mapping[str, int]) -> str:
    """The commonest few."""
    return "; ".join(f"{count:,} for: {reason.rstrip('.')}" for reason, count in Counter(counts).most_common(3))
