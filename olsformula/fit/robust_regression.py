"""`rlm`, and the fit that it returns."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar, Self, Unpack, overload

import numpy as np
import pandas as pd

from olsformula.arrays import Array
from olsformula.design.data import prepare
from olsformula.design.design import Batch
from olsformula.design.request import Request
from olsformula.errors import choose, whole_number
from olsformula.fit.arguments import By, Caller, FitOptions, NaAction, PerRow, new_request, options_among
from olsformula.fit.covariance import Cluster
from olsformula.fit.fit import Fit
from olsformula.fit.guesses import answering_guesses
from olsformula.fit.many import Fits
from olsformula.fit.methods.resampling import Resampling
from olsformula.fit.methods.robust import Robust
from olsformula.fit.methods.summarising import SummarisedAs
from olsformula.fit.methods.updating import Updating
from olsformula.fit.splitting import fit_one_or_many, group_names
from olsformula.inference.covariance.kinds import Heteroskedastic, RobustKind
from olsformula.language.formula import FormulaLike
from olsformula.models.covariance import Covariance
from olsformula.models.model import warned
from olsformula.models.robust_regression.model import RobustModel, fit_robust
from olsformula.models.robust_regression.psi import Psi
from olsformula.models.robust_regression.sandwich import with_bread, with_leverages
from olsformula.models.robust_regression.search import USUAL_ITERATIONS
from olsformula.report.robust_regression_summary import RobustSummary
from olsformula.sources.table import Source

_NO_LIKELIHOOD = "M-estimation maximises no likelihood. Test terms with anova()"


class RobustFit(SummarisedAs[RobustSummary], Robust, Updating, Resampling, Fit):
    """What `rlm` returns. `sigma()` is the robust scale, and `weights("robustness")` shows what was discounted.

    Examples:
        >>> from olsformula import examples, rlm
        >>> isinstance(rlm("weight ~ light", examples.plants()), RobustFit)
        True
    """

    _model: RobustModel
    _summary_type = RobustSummary
    _settings = ("psi", "k", "maxit")
    _instead: ClassVar[Mapping[str, str]] = {
        **dict.fromkeys(("aic", "bic", "loglik", "step", "drop1", "add1"), _NO_LIKELIHOOD),
        "check": "Check the ols fit, and see weights('robustness') for the rows that rlm discounts",
    }

    def __init__(
        self, model: RobustModel, robust: RobustKind | None = None, covariance: Covariance | None = None
    ) -> None:
        """The bread differs between the classical covariance and a sandwich, and only HC errors need leverages."""
        if covariance is None:
            model = with_bread(model, of_sandwich=robust is not None)
            if isinstance(robust, Heteroskedastic):
                covariance = robust.of(with_leverages(model))
        super().__init__(model, robust, covariance)

    def robust(self, type: str | None = None, *, cluster: Cluster = None, lag: int | None = None) -> Self:
        """The same fit with a sandwich covariance, as for `ols`. With clusters the default is `"HC0"`, without CR2.

        Examples:
            >>> from olsformula import examples, rlm
            >>> print(rlm("weight ~ light", examples.plants()).robust().summary())  # doctest: +ELLIPSIS
            <BLANKLINE>
            ...
            Standard errors: heteroskedasticity-robust (HC3)
            ...
        """
        if type is None and cluster is None and lag is None:
            type = "HC3"
        return super().robust(type, cluster=cluster, lag=lag)

    def weights(self, type: str = "prior") -> pd.Series[float] | None:
        """The weights that were given, or None.

        `type="robustness"` gives each row's final weight, which is MASS's `fit$w`: 1 if the row counts in full, and
        0 if it is ignored. `type="working"` gives the product of the two.

        Examples:
            >>> from olsformula import rlm
            >>> fit = rlm("y ~ x", {"x": [1, 2, 3, 4, 5, 6, 7], "y": [1.1, 1.8, 3.2, 40, 5.1, 5.8, 7.1]}, "bisquare")
            >>> fit.weights("robustness").nsmallest(1).to_dict()
            {3: 0.0}
        """
        kind = choose("type", type, ("prior", "working", "robustness"))
        if kind == "prior":
            return super().weights()
        return self._model.per_row(RobustModel.working_weights if kind == "working" else RobustModel.robustness_weights)

    def _noise_deviation(self) -> float:
        return self._model.sigma

    def _augmenting(self) -> tuple[list[str], Callable[[Any, Batch], Array]]:
        return [".fitted", ".resid", ".robustness"], _augmenting_columns

    def _refitted(self, request: Request, source: Source, settings: Mapping[str, Any]) -> RobustModel:
        """A tuning constant does not carry over to another psi."""
        old = self._model.psi
        name = Psi.read(settings.get("psi", old.name), None).name
        psi = Psi.read(name, settings.get("k", old.k if name == old.name else None))
        maxit = whole_number("maxit", settings.get("maxit", self._model.maxit), 1)
        return _model_of(psi, maxit, request, source)


def _augmenting_columns(model: RobustModel, batch: Batch) -> Array:
    return np.array([model.fitted(batch), model.residuals(batch, "response"), model.robustness_weights(batch)])


def _model_of(psi: Psi, maxit: int, request: Request, source: Source) -> RobustModel:
    data = prepare(request, source)
    return warned(fit_robust(data, data.design(), psi, maxit))


def _fit(psi: Psi, maxit: int, request: Request, source: Source) -> RobustFit:
    return RobustFit(_model_of(psi, maxit, request, source))


@overload
def rlm(
    formula: FormulaLike,
    data: Any = ...,
    psi: str = ...,
    *,
    k: float | None = ...,
    maxit: int = ...,
    by: None = ...,
    **options: Unpack[FitOptions],
) -> RobustFit: ...
@overload
def rlm(
    formula: FormulaLike,
    data: Any = ...,
    psi: str = ...,
    *,
    k: float | None = ...,
    maxit: int = ...,
    by: By,
    **options: Unpack[FitOptions],
) -> Fits[RobustFit]: ...
@answering_guesses
def rlm(
    formula: FormulaLike,
    data: Any = None,
    psi: str = "huber",
    *,
    k: float | None = None,
    maxit: int = USUAL_ITERATIONS,
    weights: PerRow = None,
    subset: PerRow = None,
    offset: PerRow = None,
    contrasts: Mapping[str, Any] | None = None,
    na_action: NaAction = "omit",
    env: Mapping[str, Any] | None = None,
    panel: Sequence[str] | None = None,
    by: str | Sequence[str] | None = None,
) -> RobustFit | Fits[RobustFit]:
    """Fit a linear model that resists outliers in the response, by M-estimation, as MASS's `rlm` does.

    The search starts from least squares, and the scale is the median absolute residual over 0.6745.
    A row with extreme predictors can still pull the fit towards itself.

    `psi="huber"` caps the pull of a large residual, and `"bisquare"` ignores a very large one altogether.
    `k` is the tuning constant in units of the scale, by default 1.345 for Huber and 4.685 for the bisquare.
    A smaller one discounts more. `maxit` limits the reweighting steps, and a fit that needs more warns.
    The other arguments are those of `ols`. As there, `weights` are inverse variances.

    Examples:
        >>> from olsformula import rlm
        >>> data = {"x": [1, 2, 3, 4, 5, 6, 7], "y": [1.1, 1.8, 3.2, 4.0, 5.1, 60, 7.1]}
        >>> round(float(rlm("y ~ x", data).coef()["x"]), 1)
        1.0
    """
    fit = partial(_fit, Psi.read(psi, k), whole_number("maxit", maxit, 1))
    options, groups = options_among(locals()), group_names(by)
    request, source = new_request(formula, data, Caller(), options, na_action, without=groups)
    return fit_one_or_many(request, source, groups, fit)
