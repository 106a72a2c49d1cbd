"""`lmer`, and the fit that it returns."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar, Literal, Unpack, overload

import numpy as np
import pandas as pd

from olsformula.arrays import Array
from olsformula.design.data import prepare
from olsformula.design.design import Batch
from olsformula.design.frame import ModelFrame
from olsformula.design.request import Request
from olsformula.errors import DataError, ModelError, choose, flag
from olsformula.fit.arguments import By, Caller, FitOptions, NaAction, PerRow, new_request, options_among
from olsformula.fit.fit import Fit
from olsformula.fit.guesses import answering_guesses
from olsformula.fit.many import Fits
from olsformula.fit.methods.checking import Checking
from olsformula.fit.methods.likelihood import Likelihood
from olsformula.fit.methods.mixed_effects import RandomEffects
from olsformula.fit.methods.mixed_tests import MixedTests
from olsformula.fit.methods.resampling import Resampling
from olsformula.fit.methods.summarising import SummarisedAs
from olsformula.fit.methods.updating import Updating
from olsformula.fit.splitting import fit_by_group, group_names
from olsformula.inference.effects.prediction import Prediction
from olsformula.language.formula import FormulaLike
from olsformula.language.sample import COLUMN_KIND
from olsformula.models.mixed.components import Component, components
from olsformula.models.mixed.design import grouped
from olsformula.models.mixed.model import MixedModel, fit_mixed
from olsformula.models.mixed.prediction import random_part
from olsformula.models.model import warned
from olsformula.report.check.working.mixed import MixedChecker
from olsformula.report.mixed_summary import MixedSummary
from olsformula.sources.opening import open_source
from olsformula.sources.table import Source


class MixedFit(SummarisedAs[MixedSummary], Checking, MixedTests, RandomEffects, Likelihood, Updating, Resampling, Fit):
    """What `lmer` returns. `coef()` is the fixed effects, and means and slopes are those of the population.

    Examples:
        >>> from olsformula import examples, lmer
        >>> isinstance(lmer("weight ~ light + soil + (1 | tray)", examples.plants()), MixedFit)
        True
    """

    _model: MixedModel
    _checker_type = MixedChecker
    _summary_type = MixedSummary
    _settings = ("method",)
    _instead: ClassVar[Mapping[str, str]] = {
        "robust": "lmer states how the rows depend on each other instead",
        **dict.fromkeys(
            ("step", "add1"), "Use drop1() for fixed terms, ranova() for random ones, or anova() of two fits"
        ),
    }

    def fixef(self) -> pd.Series[float]:
        """The fixed effects, without those that are aliased.

        Examples:
            >>> from olsformula import examples, lmer
            >>> lmer("weight ~ light + soil + (1 | tray)", examples.plants()).fixef().index.tolist()
            ['(Intercept)', 'light', 'soilloam', 'soilsand']
        """
        return self.coef().iloc[self._model.solution.kept]

    def varcorr(self) -> pd.DataFrame:
        """The variances and covariances of the random effects (`vcov`), with deviations and correlations (`sdcor`).

        Examples:
            >>> from olsformula import examples, lmer
            >>> lmer("weight ~ light + soil + (1 | tray)", examples.plants()).varcorr()["sdcor"].round(2).tolist()
            [0.55, 1.81]
        """
        return MixedSummary(self._model, self._estimates).varcor

    def is_singular(self) -> bool:
        """Whether a variance is zero, or some random effects are perfectly correlated.

        Examples:
            >>> from olsformula import examples, lmer
            >>> lmer("weight ~ light + soil + (1 | tray)", examples.plants()).is_singular()
            False
        """
        return self._model.is_singular

    @answering_guesses
    def predict(  # type: ignore[override]
        self,
        newdata: Any = None,
        *,
        random: bool = True,
        interval: Literal["none", "confidence"] | None = None,
        level: float = 0.95,
        se_fit: bool = False,
        type: Literal["response", "link", "terms"] | None = None,
    ) -> Any:
        """Predict new rows, or the fitted ones. The result keeps their index, with NaN for incomplete rows.

        Args:
            newdata: A frame, a dict of columns in which scalars stand for every row, or one row as a Series.
            random: Whether to add the random effects of each row's groups, which the fit must have seen.
                Without them the prediction is the population's mean, and needs no column of groups.
            interval: With `random=False`, adds `lwr` and `upr` for that mean, on Satterthwaite's degrees of freedom.
            level: The interval's coverage.
            se_fit: With `random=False`, adds the column `se.fit`.
            type: With `random=False`, `"terms"` gives each term's centred part.

        Examples:
            >>> from olsformula import examples, lmer
            >>> fit = lmer("weight ~ light + soil + (1 | tray)", examples.plants())
            >>> list(fit.predict({"light": [5], "soil": "loam"}, random=False, interval="confidence"))
            ['fit', 'lwr', 'upr']
        """
        is_refused_anyway = interval not in (None, "none", "confidence")
        if not flag("random", random) or is_refused_anyway:
            return super().predict(newdata, interval=interval, level=level, se_fit=se_fit, type=type)
        is_plain = interval in (None, "none") and level == 0.95 and not flag("se_fit", se_fit)
        if not is_plain or choose("type", type or "link", ("link", "response", "terms")) == "terms":
            raise ModelError(
                "errors, confidence intervals and terms cover only the fixed effects of an lmer fit. Add random=False"
            )
        if newdata is None:
            return self.fitted()
        return self._on_new_rows(open_source(newdata), self._prediction_of_new_rows())

    def _noise_deviation(self) -> float:
        raise ModelError(
            "lmer fits have no prediction interval. Use interval='confidence' for the population's mean, "
            "or simulate() for new responses"
        )

    def _prediction_of_new_rows(self) -> Callable[[ModelFrame], pd.Series[float]]:
        population = Prediction(estimates=self._estimates, is_new=True)
        return partial(_conditional_prediction, self._model.without_rows(), population)

    def _on_new_rows(self, source: Source, step: Callable[[ModelFrame], Any], also: Sequence[str] = ()) -> Any:
        recipe = self._estimates.recipe
        request = recipe.request
        fixed = {name for node in request.predictors.values() for name in node.names()}
        for name in (name for node in request.random_predictors.values() for name in node.names()):
            if (name, COLUMN_KIND) in recipe.learned and name not in source.names and name not in fixed:
                raise DataError(
                    f"the new data have no column {name!r}, which the random effects need. "
                    "Add it, or use predict(..., random=False)"
                )
        return recipe.on_new_rows(source, step, also, only=[*request.predictors, *request.random_predictors])

    def _augmenting(self) -> tuple[list[str], Callable[[Any, Batch], Array]]:
        return [".fitted", ".resid", ".fixed"], _augmented_columns

    def _tidy_columns(self, *, conf_int: bool, conf_level: float, exponentiate: bool) -> dict[str, Any]:
        """As broom.mixed has them: the fixed effects, and then the deviations and correlations."""
        fixed = super()._tidy_columns(conf_int=conf_int, conf_level=conf_level, exponentiate=exponentiate)
        terms, random = fixed.pop("term"), components(self._model)
        df = self._estimates.with_aliased(self._estimates.coefficients.df)
        before_df = {name: fixed.pop(name) for name in ("estimate", "std.error", "statistic")}
        fixed = {**before_df, "df": df, **fixed}
        columns = {name: np.append(values, np.full(len(random), np.nan)) for name, values in fixed.items()}
        columns["estimate"][len(terms) :] = [each.sdcor for each in random]
        return {
            "effect": ["fixed" for _ in terms] + ["ran_pars" for _ in random],
            "group": [None for _ in terms] + [each.grp for each in random],
            "term": [*terms, *map(_tidy_term, random)],
            **columns,
        }

    def _refitted(self, request: Request, source: Source, settings: Mapping[str, Any]) -> MixedModel:
        return _model_of(request, source, settings.get("method", self._model.method))


def _conditional_prediction(model: MixedModel, population: Prediction, frame: ModelFrame) -> pd.Series[float]:
    random = random_part(model, frame, padded=True).to_numpy()
    prediction: pd.Series[float] = population.of_frame(frame, padded=True) + random
    return prediction


def _augmented_columns(model: MixedModel, batch: Batch) -> Array:
    fitted = model.fitted(batch)
    return np.array([fitted, batch.response - fitted, model.population_predictor(batch)])


def _tidy_term(component: Component) -> str:
    if component.var2 is None:
        return f"sd__{component.var1 or 'Observation'}"
    return f"cor__{component.var1}.{component.var2}"


def _model_of(request: Request, source: Source, method: str) -> MixedModel:
    restricted = choose("method", method, ("REML", "ML")) == "REML"
    data = grouped(prepare(request, source))
    return warned(fit_mixed(data, data.design(), restricted=restricted))


def _fit(method: str, request: Request, source: Source) -> MixedFit:
    return MixedFit(_model_of(request, source, method))


@overload
def lmer(
    formula: FormulaLike,
    data: Any = ...,
    method: Literal["REML", "ML"] = ...,
    *,
    by: None = ...,
    **options: Unpack[FitOptions],
) -> MixedFit: ...
@overload
def lmer(
    formula: FormulaLike, data: Any = ..., method: Literal["REML", "ML"] = ..., *, by: By, **options: Unpack[FitOptions]
) -> Fits[MixedFit]: ...
@answering_guesses
def lmer(
    formula: FormulaLike,
    data: Any = None,
    method: Literal["REML", "ML"] = "REML",
    *,
    weights: PerRow = None,
    subset: PerRow = None,
    offset: PerRow = None,
    contrasts: Mapping[str, Any] | None = None,
    na_action: NaAction = "omit",
    env: Mapping[str, Any] | None = None,
    panel: Sequence[str] | None = None,
    by: str | Sequence[str] | None = None,
) -> MixedFit | Fits[MixedFit]:
    """Fit a linear mixed model, as lme4's `lmer` does, with lmerTest's tests. Other arguments are as in `ols`.

    Args:
        formula: With random effects in brackets: `(1 | g)` for an intercept for each level of `g`, `(x | g)` for a
            slope too, `(x || g)` for one that is uncorrelated, `(1 | a/b)` for nested groups, and
            `(1 | a) + (1 | b)` for crossed ones.
        method: Restricted or full maximum likelihood. Only the latter compares different fixed effects.

    Examples:
        >>> from olsformula import examples, lmer
        >>> lmer("weight ~ light + soil + (1 | tray)", examples.plants()).coef().round(2).tolist()
        [9.33, 0.85, 4.5, -0.46]
    """
    options, groups = options_among(locals()), group_names(by)
    request, source = new_request(
        formula, data, Caller(), options, na_action, without=groups, accepts=["random_effects"]
    )
    fit = partial(_fit, method)
    return fit_by_group(request, source, groups, fit) if groups else fit(request, source)
