"""`aov`, and the fits that it returns."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NoReturn, Self, cast

import pandas as pd

from olsformula.design.data import prepare
from olsformula.design.request import Request
from olsformula.distributions import checked_level
from olsformula.errors import ModelError, whole_number
from olsformula.fit.arguments import Caller, NaAction, PerRow, new_request, options_among
from olsformula.fit.base import FitState
from olsformula.fit.guesses import answering_guesses, missing_method
from olsformula.fit.linear import LinearFit
from olsformula.fit.methods.groups import GroupDifferences
from olsformula.fit.methods.updating import Updating
from olsformula.fit.splitting import responses_of
from olsformula.inference.covariance.kinds import RobustKind
from olsformula.inference.hypotheses.strata import partial_eta_squared
from olsformula.language.formula import FormulaLike
from olsformula.models.model import Model
from olsformula.models.strata.model import StratifiedModel, fit_aov
from olsformula.models.strata.stratum import only_stratum
from olsformula.report import strata as report
from olsformula.report.document import Displayed, Document
from olsformula.report.linear_summary import LinearSummary
from olsformula.sources.table import Source
from olsformula.storage.files import PathLike, write_document
from olsformula.storage.fits import fit_document

_INSTEAD_WITH_STRATA = {
    "anova": "Its tests are in summary() and tidy()",
    **dict.fromkeys(("coef", "confint", "vcov"), "Use emmeans() for the effects, or fit the model with lmer"),
    **dict.fromkeys(("residuals", "fitted", "predict", "plot", "check"), "Fit the model with lmer for that"),
}


class _UpdatingAov(FitState):
    """`update` may add Error(), or remove it."""

    def _refitted(self, request: Request, source: Source, settings: Mapping[str, Any]) -> Model:
        return fit_aov(prepare(request, source))

    def _like(self, model: Model) -> Self:
        return cast(Self, _fit_of(model, self._robust))


class AovFit(_UpdatingAov, LinearFit):
    """What `aov` returns for a formula without `Error()`: a `LinearFit` that is summarised by terms.

    Examples:
        >>> from olsformula import aov, examples
        >>> aov("weight ~ soil", examples.plants()).coef().index.tolist()
        ['(Intercept)', 'soilloam', 'soilsand']
    """

    def summary(self, digits: int = 4) -> report.AovTable:  # type: ignore[override]
        """The table of sequential sums of squares, as R's `summary` of an `aov` fit.

        Examples:
            >>> from olsformula import aov, examples
            >>> aov("weight ~ soil", examples.plants()).summary().index.tolist()
            ['soil', 'Residuals']
        """
        self._require_table()
        return report.aov_table(self._model, whole_number("digits", digits, 1, 17))

    def summary_lm(self, correlation: bool = False, digits: int = 4) -> LinearSummary:
        """The summary that `ols` gives, with the table of coefficients.

        Examples:
            >>> from olsformula import aov, examples
            >>> round(aov("Y ~ X + I(X**2)", examples.quadratic()).summary_lm().r_squared, 4)
            0.6354
        """
        return super().summary(correlation, digits)

    def tidy(self) -> pd.DataFrame:  # type: ignore[override]
        """One row for each term, and one for the residuals.

        Examples:
            >>> from olsformula import aov, examples
            >>> list(aov("weight ~ soil", examples.plants()).tidy())
            ['term', 'df', 'sumsq', 'meansq', 'statistic', 'p.value']
        """
        self._require_table()
        return report.tidy_stratum(only_stratum(self._model))

    def _require_table(self) -> None:
        self._estimates.require_classical("the sequential table", "Use anova(type=2) or summary_lm()")
        self._warn_if_perfect()

    def _document(self) -> Document:
        return report.aov_document(self._model)


class StrataFit(_UpdatingAov, Updating, GroupDifferences, Displayed):
    """What `aov` returns for a formula with `Error()`. Means and contrasts use the errors of their own strata.

    A type checker cannot read a formula, so tell it with `typing.cast(StrataFit, aov(...))`.

    Examples:
        >>> from olsformula import aov, examples
        >>> fit = aov("harvest ~ variety + nitrogen + Error(block/variety)", examples.split_plot())
        >>> fit.emmeans("variety").pairs()["df"].tolist()
        [14.0, 14.0, 14.0]
    """

    _model: StratifiedModel  # type: ignore[assignment]

    def summary(self, digits: int = 4) -> report.StrataSummary:
        """A table of sequential sums of squares for each stratum.

        Examples:
            >>> from olsformula import aov, examples
            >>> list(aov("harvest ~ nitrogen + Error(plot)", examples.split_plot()).summary())
            ['plot', 'Within']
        """
        self._warn_if_perfect()
        return report.StrataSummary(self._model.strata, whole_number("digits", digits, 1, 17))

    def tidy(self) -> pd.DataFrame:
        """The tables of all strata in one, with broom's columns.

        Examples:
            >>> from olsformula import aov, examples
            >>> list(aov("harvest ~ nitrogen + Error(plot)", examples.split_plot()).tidy())
            ['stratum', 'term', 'df', 'sumsq', 'meansq', 'statistic', 'p.value']
        """
        self._warn_if_perfect()
        return report.tidy_strata(self._model.strata)

    def eta_squared(self, *, level: float = 0.95) -> pd.DataFrame:
        """Partial eta squared of each term against its stratum's residuals, with a one-sided interval.

        Examples:
            >>> from olsformula import aov, examples
            >>> aov("harvest ~ nitrogen + Error(plot)", examples.split_plot()).eta_squared().index.tolist()
            [('Within', 'nitrogen')]
        """
        self._warn_if_perfect()
        return report.effect_sizes_by_stratum(*partial_eta_squared(self._model.strata, checked_level(level)))

    def nobs(self) -> int:
        """The number of rows used.

        Examples:
            >>> from olsformula import aov, examples
            >>> aov("harvest ~ nitrogen + Error(plot)", examples.split_plot()).nobs()
            96
        """
        return self._model.nobs

    def formula(self) -> str:
        """The formula, as R would print it.

        Examples:
            >>> from olsformula import aov, examples
            >>> aov("harvest~nitrogen+Error(plot)", examples.split_plot()).formula()
            'harvest ~ nitrogen + Error(plot)'
        """
        return self._model.formula.tree.text

    def save(self, path: PathLike) -> None:
        """Write the fit to a JSON file that holds no row of the data. `load` reads it back.

        Examples:
            >>> import tempfile
            >>> from olsformula import aov, examples, load
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     aov("harvest ~ nitrogen + Error(plot)", examples.split_plot()).save(f"{folder}/fit.json")
            ...     load(f"{folder}/fit.json").tidy()["df"].tolist()
            [23.0, 3.0, 69.0]
        """
        estimates = self._estimates
        document = fit_document(self._model, estimates.covariance, None, estimates.coefficients.intervals)
        write_document(path, {"fits": [document]})

    def _document(self) -> Document:
        return report.strata_document(self._model)

    if not TYPE_CHECKING:  # a type checker must see a missing method as missing

        def __getattr__(self, name: str) -> NoReturn:
            if name.startswith("_"):
                raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
            raise missing_method(
                name,
                function_name="stratified aov",
                own=[each for each in dir(type(self)) if not each.startswith("_")],
                elsewhere=set(dir(AovFit)),
                advice=_INSTEAD_WITH_STRATA,
            )


def _fit_of(model: Model, robust: RobustKind | None = None) -> AovFit | StrataFit:
    if model.formula.strata is None:
        return AovFit(model, robust)
    if robust:
        raise ModelError("the strata of Error() have their own errors. Call update() on the fit before robust()")
    return StrataFit(model)


@answering_guesses
def aov(
    formula: FormulaLike,
    data: Any = None,
    *,
    weights: PerRow = None,
    subset: PerRow = None,
    offset: PerRow = None,
    contrasts: Mapping[str, Any] | None = None,
    na_action: NaAction = "omit",
    env: Mapping[str, Any] | None = None,
) -> AovFit:
    """Fit an analysis of variance, as R's `aov` does. The other arguments are those of `ols`.

    Args:
        formula: An R formula. With a term such as `Error(block/a)`, which names the units of a split plot or of
            repeated measures, each term is tested in its own stratum, and the result is a `StrataFit`. Every
            variable in `Error()` is taken as a factor. Unbalanced units are refused: they need `lmer`.

    Examples:
        >>> from olsformula import aov, examples
        >>> fit = aov("harvest ~ variety * nitrogen + Error(block/variety)", examples.split_plot())
        >>> fit.tidy()["df"].tolist()
        [7.0, 2.0, 14.0, 3.0, 6.0, 63.0]
    """
    request, source = new_request(formula, data, Caller(), options_among(locals()), na_action, accepts=["strata"])
    if responses_of(request, source):
        raise ModelError(
            "aov takes one response. Fit each in turn, or test them jointly, without Error(), "
            "by ols(formula, data).anova(test='Pillai')"
        )
    return cast(AovFit, _fit_of(fit_aov(prepare(request, source))))
