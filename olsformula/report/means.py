"""The table of marginal means, trends or contrasts, and what can be asked of it next."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from olsformula.distributions import checked_level
from olsformula.errors import ModelError, flag, real_number, texts, warn
from olsformula.inference.effects import contrasts
from olsformula.inference.effects.adjustments import checked_method
from olsformula.inference.effects.families import Inferred, group_letters, sorted_by_value
from olsformula.inference.effects.letters import SYMBOLS
from olsformula.inference.effects.means import Marginals
from olsformula.inference.results import Column, Columns, Role, Tabulated
from olsformula.report import means_notes
from olsformula.report.means_layout import GROUP, MeansLayout

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class MeansTable(MeansLayout):
    """A DataFrame of marginal means, trends or contrasts, which prints as emmeans does.

    Its methods work from the fit's estimates. Sorted or selected rows keep only `plot`.

    Examples:
        >>> from olsformula import examples, ols
        >>> ols("weight ~ light + soil", examples.plants()).emmeans("soil").columns.tolist()
        ['emmean', 'SE', 'df', 'lower.CL', 'upper.CL']
    """

    _metadata = [*MeansLayout._metadata, "_marginals"]  # noqa: RUF012
    _marginals: Marginals

    def pairs(
        self, *, reverse: bool = False, adjust: str | None = None, by: str | Sequence[str] | None = None
    ) -> MeansTable:
        """Every difference, or ratio, of two rows: the earlier less the later, unless `reverse`.

        `adjust` and `by` are as in `contrast`.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("weight ~ soil", examples.plants()).emmeans("soil").pairs(reverse=True).index.tolist()
            ['loam - clay', 'sand - clay', 'sand - loam']
        """
        return self.contrast("revpairwise" if flag("reverse", reverse) else "pairwise", adjust=adjust, by=by)

    def contrast(
        self,
        method: contrasts.Method | None = None,
        *,
        ref: str | float | None = None,
        interaction: bool | contrasts.Method | Sequence[contrasts.Method] = False,
        adjust: str | None = None,
        by: str | Sequence[str] | None = None,
    ) -> MeansTable:
        """Tests of contrasts among the rows of each panel. Back from a log or logit scale, they are ratios.

        Args:
            method: `"eff"` (the default), `"pairwise"`, `"revpairwise"`, `"consec"`, `"poly"`, `"trt.vs.ctrl"`,
                `"trt.vs.ctrlk"`, `"interaction"` (pairs of pairs), or a dict from labels to lists of coefficients.
            ref: The label of the control for `"trt.vs.ctrl"`. By default it is the first level.
            interaction: A method, or one for each factor, whose contrasts are multiplied together.
            adjust: `"tukey"`, `"dunnett"`, `"mvt"`, `"bonferroni"`, `"holm"`, `"sidak"`, `"scheffe"`, `"fdr"` or
                `"none"`. By default Tukey's for pairs, the multivariate t for `"consec"` and against a control,
                `"fdr"` for effects, and otherwise none.
            by: Other predictors to make the panels. `[]` makes one of all the rows.

        Examples:
            >>> from olsformula import examples, ols
            >>> means = ols("weight ~ soil", examples.plants()).emmeans("soil")
            >>> means.contrast("trt.vs.ctrl", ref="loam").index.tolist()
            ['clay - loam', 'sand - loam']
        """
        means = self._marginals if by is None else self._marginals.regrouped(texts("by", by))
        if not means.shown_count:
            raise ModelError("by names every predictor, so there is nothing to compare")
        if isinstance(method, str) and method == "interaction":
            method, interaction = "pairwise", interaction or True
        method = contrasts.checked("eff" if method is None else method)
        if methods := _interaction_methods(interaction, method):
            made = contrasts.interaction_contrasts(means, methods, ref)
        else:
            made = contrasts.contrasts(means, method, ref)
        return means_table(_with_settings(made, adjust=adjust))

    def confint(self, level: float | None = None, *, adjust: str | None = None) -> MeansTable:
        """The same rows with intervals, by default at the table's own level and with its own adjustment.

        Holm's method and the false discovery rate have no intervals, so Bonferroni's are given.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("weight ~ soil", examples.plants()).emmeans("soil").pairs().confint(0.9).columns.tolist()
            ['estimate', 'SE', 'df', 'lower.CL', 'upper.CL']
        """
        return _with_intervals(_with_settings(self._marginals, level=level, adjust=adjust))

    def cld(self, *, alpha: float = 0.05, adjust: str | None = None, letters: str = SYMBOLS) -> MeansTable:
        """The rows in ascending order, with a column `.group` in which those that differ share no symbol.

        Args:
            alpha: The significance level of the comparisons.
            adjust: Their adjustment, Tukey's by default. One that is given adjusts the intervals too.
            letters: The symbols, such as `"abcdef"`.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("weight ~ soil", examples.plants()).emmeans("soil").cld(letters="abc")[".group"].iloc[0].strip()
            'a'
        """
        alpha = real_number("alpha", alpha, 0, 1)
        if not isinstance(letters, str) or not letters or len(set(letters)) < len(letters):
            raise ModelError(f"letters must be text of distinct symbols, such as 'abcdef', not {letters!r}")
        means = sorted_by_value(_with_settings(self._marginals, adjust=adjust))
        groups, adjustments = group_letters(means, "tukey" if adjust is None else means.adjust, alpha, letters)
        table = _with_intervals(means)
        table[GROUP] = groups
        table.notes = (*table.notes, *means_notes.of_tests(means, adjustments), *means_notes.of_letters(alpha))
        return table

    def regrid(self) -> MeansTable:
        """The means on the response scale for good, so that their contrasts are differences there.

        Errors, intervals and tests then come from the delta method.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("log(weight) ~ soil", examples.plants()).emmeans("soil").regrid().pairs().index[0]
            'clay - loam'
        """
        return _with_intervals(self._marginals.on_response_scale())

    def plot(self, ax: Axes | None = None) -> Figure:  # type: ignore[override]
        """Each estimate with its interval, adjusted as the table is. Contrasts have a line at no difference.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("weight ~ soil", examples.plants()).emmeans("soil").plot().axes[0].get_xlabel()
            'weight: emmean'
        """
        return self._draw(self, ax)

    def _draw(self, rows: pd.DataFrame, ax: Axes | None) -> Figure:
        from olsformula.report.plots.intervals import draw_intervals

        marginals, inferred = self._marginals, Inferred(self._marginals)
        lower, upper, adjustments = inferred.intervals()
        shown = marginals.shown_count
        panels = [
            ", ".join(f"{name} = {level}" for name, level in zip(marginals.names[shown:], label[shown:]))
            for label in marginals.labels
        ]
        response = marginals.untransformed_response if marginals.back_transform else marginals.response
        are_ratios = marginals.is_contrast and marginals.back_transform is not None
        no_difference = 1 if are_ratios else 0
        notes = [*means_notes.of_estimates(marginals), *means_notes.of_intervals(marginals, adjustments)]
        labels = [", ".join(label[:shown]) for label in marginals.labels]
        index = _index_of(marginals)
        drawn = np.arange(len(index))
        if index.is_unique and set(rows.index) <= set(index):  # else the user has relabelled the table
            drawn = index.get_indexer(rows.index)
        if GROUP in self.columns:
            groups = self[GROUP].reindex(index, fill_value="").str.replace(" ", "")
            labels = [f"{label} ({group})" if group else label for label, group in zip(labels, groups)]
            notes.append("Rows that share a symbol in parentheses do not differ significantly.")
        return draw_intervals(
            [labels[row] for row in drawn],
            inferred.values[drawn],
            lower[drawn],
            upper[drawn],
            x_label=f"{response}: {_value_name(marginals)}",
            y_label=", ".join(marginals.names[:shown]),
            panels=[panels[row] for row in drawn] if marginals.by_count else None,
            reference=no_difference if marginals.is_contrast else None,
            log_scale=are_ratios,
            caption="\n".join(note.strip() for note in notes),
            ax=ax,
        )


def means_table(marginals: Marginals) -> MeansTable:
    """Contrasts come with tests, and means with intervals."""
    return _with_tests(marginals) if marginals.is_contrast else _with_intervals(marginals)


def _interaction_methods(interaction: Any, method: contrasts.Method) -> list[contrasts.Method]:
    if isinstance(interaction, str | Mapping):
        return [contrasts.checked(interaction)]
    if isinstance(interaction, Sequence):
        return [contrasts.checked(each) for each in interaction]
    return [method] if flag("interaction", interaction) else []


def _with_settings(marginals: Marginals, *, level: float | None = None, adjust: str | None = None) -> Marginals:
    return replace(
        marginals,
        level=marginals.level if level is None else checked_level(level),
        adjust=marginals.adjust if adjust is None else checked_method(adjust),
    )


def _with_intervals(marginals: Marginals) -> MeansTable:
    inferred = Inferred(marginals)
    lower, upper, adjustments = inferred.intervals()
    names = ("asymp.LCL", "asymp.UCL") if inferred.is_asymptotic else ("lower.CL", "upper.CL")
    columns = {names[0]: Column(Role.LIMIT, lower), names[1]: Column(Role.LIMIT, upper)}
    return _table(inferred, columns, means_notes.of_intervals(marginals, adjustments))


def _with_tests(marginals: Marginals) -> MeansTable:
    inferred = Inferred(marginals)
    p_values, adjustments = inferred.p_values()
    columns = {}
    if marginals.back_transform:
        columns["null"] = Column(Role.NUMBER, np.ones(len(p_values)))
    columns["z.ratio" if inferred.is_asymptotic else "t.ratio"] = Column(Role.STATISTIC, inferred.statistics)
    columns["p.value"] = Column(Role.P_VALUE, p_values)
    return _table(inferred, columns, means_notes.of_tests(marginals, adjustments))


def _value_name(marginals: Marginals) -> str:
    return marginals.response_name if marginals.back_transform else marginals.linear_name


def _table(inferred: Inferred, further: Columns, notes: Sequence[str]) -> MeansTable:
    marginals = inferred.marginals
    if np.isnan(inferred.linear_values).any():
        warn("some results are NaN, because the data cannot determine them, as when a cell is empty. See alias().")
    columns = {
        _value_name(marginals): Column(Role.ESTIMATE, inferred.values),
        "SE": Column(Role.STANDARD_ERROR, inferred.errors),
        "df": Column(Role.RESIDUAL_DF, inferred.df),
        **further,
    }
    result = Tabulated(rows=marginals.labels, columns=columns, notes=(*means_notes.of_estimates(marginals), *notes))
    table = MeansTable.of(result, _index_of(marginals), heading=means_notes.cautions(marginals))
    vars(table).update(by_count=marginals.by_count, _marginals=marginals)
    return table


def _index_of(marginals: Marginals) -> pd.Index[Any]:
    if len(marginals.names) > 1:
        return pd.MultiIndex.from_tuples(marginals.labels, names=marginals.names)
    return pd.Index([label for (label,) in marginals.labels], dtype=object, name=marginals.names[0])
