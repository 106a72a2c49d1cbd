"""What each kind of fit saves besides what every model does. The names in quotes are part of the format."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from olsformula.arrays import Array
from olsformula.fit.correlated import GlsFit
from olsformula.fit.generalized import AbsorbedGlmFit, GlmFit
from olsformula.fit.instrumental import AbsorbedInstrumentalFit, InstrumentalFit
from olsformula.fit.linear import AbsorbedFit, LinearFit
from olsformula.fit.mixed import MixedFit
from olsformula.fit.negative_binomial import NegativeBinomialFit
from olsformula.fit.robust_regression import RobustFit
from olsformula.fit.strata import AovFit, StrataFit
from olsformula.models.absorbed.generalized import AbsorbedGeneralizedModel
from olsformula.models.absorbed.linear import AbsorbedLinearModel
from olsformula.models.absorbed.projection import Effects, FactorTerms
from olsformula.models.absorbed.within import Absorption, Within
from olsformula.models.correlated import CorrelatedModel
from olsformula.models.generalized import GeneralizedModel, Reweighted
from olsformula.models.glm.families import EstimatedNegativeBinomial, Family, NegativeBinomial, family_named
from olsformula.models.glm.iterate import Iterate
from olsformula.models.glm.outcomes import ResponseTotals
from olsformula.models.glm.reweighting import Control
from olsformula.models.gls.structures import ErrorStructure, Structure
from olsformula.models.gls.whitener import Estimated
from olsformula.models.instrumental.absorbed import AbsorbedInstrumentalModel
from olsformula.models.instrumental.model import InstrumentalModel
from olsformula.models.linear import LinearModel
from olsformula.models.mixed.design import RandomDesign
from olsformula.models.mixed.model import MixedModel
from olsformula.models.negative_binomial import NegativeBinomialModel
from olsformula.models.robust_regression.model import RobustModel
from olsformula.models.robust_regression.psi import Psi
from olsformula.models.satterthwaite import LikelihoodSatterthwaite
from olsformula.models.strata.combining import StratifiedCovariance, StratumErrors
from olsformula.models.strata.model import AovModel, StratifiedModel
from olsformula.models.strata.stratum import Stratum
from olsformula.storage.encoding import declare_form, declare_record
from olsformula.storage.kinds import SavedKind, declare_kind

# Profiling refits the model several times for each coefficient, so its work is rows times squared coefficients.
_MOST_PROFILING_WORK = 5_000_000  # about a second
_ROWS_OF_OVERHEAD = 3000  # a refit's fixed cost, in rows


def _generalized(kind: type[Reweighted], family: Family, totals: ResponseTotals, **fields: Any) -> Reweighted:
    return kind(family=family, previous=Iterate(family, totals), **fields)


def _negative_binomial(family: NegativeBinomial, **fields: Any) -> NegativeBinomialModel:
    """A family is saved as its text, which does not say that theta was estimated."""
    return _generalized(NegativeBinomialModel, EstimatedNegativeBinomial.at(family.theta, family.link), **fields)


def _is_quick_to_profile(model: GeneralizedModel) -> bool:
    return (model.nobs + _ROWS_OF_OVERHEAD) * model.rank**2 <= _MOST_PROFILING_WORK


def _correlated(**fields: Any) -> CorrelatedModel:
    return CorrelatedModel(free=np.empty(0), deviations=np.empty(0), whitened_residuals=np.empty(0), **fields)


def _mixed(**fields: Any) -> MixedModel:
    return MixedModel(random=RandomDesign.of(fields["data"]), **fields)


def _write_errors(errors: ErrorStructure) -> dict[str, Any]:
    return {"correlation": errors.correlation, "variances": errors.variances, "has_matrix": errors.known is not None}


def _read_errors(correlation: Structure | None, variances: tuple[Structure, ...], has_matrix: bool) -> ErrorStructure:
    """A known covariance has a row for each row of the data, so only the fact that there was one is kept."""
    return ErrorStructure(correlation, variances, np.empty((0, 0)) if has_matrix else None)


def _write_stratum(stratum: Stratum) -> dict[str, Any]:
    fields = ("name", "terms", "df", "norms", "residual_df", "residual_norm", "columns", "is_orthogonal")
    return {name: getattr(stratum, name) for name in fields}


def _read_stratum(sums: Array | None = None, **fields: Any) -> Stratum:
    """A file may hold the terms' sums of squares in place of their roots."""
    return Stratum(**fields) if sums is None else Stratum(norms=np.sqrt(sums), **fields)


declare_kind(SavedKind(name="ols", model=LinearModel, fit=LinearFit, statistics={"weights_vary": "weights_vary"}))

declare_record("absorbed factor terms", FactorTerms, "grouping", "intercept", "slopes", "centres")
declare_record("absorbed effects", Effects, "factors", "values", "shift", "total_norms", "converged")
declare_record("within", Within, "effects", "absorbed_columns")
declare_form("absorption", Absorption, vars, Absorption)  # a file may lack `null_effects`
declare_kind(
    SavedKind(
        name="absorbed ols",
        model=AbsorbedLinearModel,
        fit=AbsorbedFit,
        fields={"absorption": "absorption"},
        statistics={"weights_vary": "weights_vary", "reference_levels": "reference_levels"},
    )
)

declare_form("family", Family, lambda family: {"text": family.text}, lambda text: family_named(text))
declare_record("glm control", Control, "epsilon", "maxit")
declare_record(
    "response totals",
    ResponseTotals,
    "impossible",
    "fractional",
    "informative",
    "proportions",
    "weight",
    "total",
    "squares",
)
_GLM_FIELDS = {
    "family": "family",
    "control": "control",
    "totals": "totals",
    "deviance": "residual_deviance",
    "iterations": "iterations",
    "converged": "converged",
    "working_squares": "working_squares",
}
declare_kind(
    SavedKind(
        name="absorbed glm",
        model=AbsorbedGeneralizedModel,
        fit=AbsorbedGlmFit,
        fields={**_GLM_FIELDS, "absorption": "absorption"},
        build=partial(_generalized, AbsorbedGeneralizedModel),
        statistics={"null_deviance": "null_deviance", "reference_levels": "reference_levels"},
    )
)
declare_kind(
    SavedKind(
        name="glm",
        model=GeneralizedModel,
        fit=GlmFit,
        fields=_GLM_FIELDS,
        build=partial(_generalized, GeneralizedModel),
        statistics={"null_deviance": "null_deviance"},
        saves_intervals=_is_quick_to_profile,
    )
)
declare_kind(
    SavedKind(
        name="glm_nb",
        model=NegativeBinomialModel,
        fit=NegativeBinomialFit,
        fields={**_GLM_FIELDS, "se_theta": "se_theta"},
        build=_negative_binomial,
        statistics={"null_deviance": "null_deviance", "null_loglik": "null_loglik"},
        saves_intervals=_is_quick_to_profile,
    )
)

declare_record("likelihood df", LikelihoodSatterthwaite, "derivatives", "parameter_covariance")
declare_record("gls structure", Structure, "name", "covariate", "groups", "value", "is_fixed")
declare_record("gls parameters", Estimated, "structure", "values", "free_count")
declare_form("gls errors", ErrorStructure, _write_errors, _read_errors)
declare_kind(
    SavedKind(
        name="gls",
        model=CorrelatedModel,
        fit=GlsFit,
        fields={
            "errors": "errors",
            "restricted": "restricted",
            "parameters": "estimated",
            "log_likelihood": "best_loglik",
            "log_scale": "log_scale",
        },
        build=_correlated,
        statistics={"satterthwaite": "satterthwaite"},
    )
)

declare_kind(SavedKind(name="aov", model=AovModel, fit=AovFit, statistics={"weights_vary": "weights_vary"}))

declare_form("stratum", Stratum, _write_stratum, _read_stratum)
declare_record("stratum errors", StratumErrors, "loadings", "deviations", "df")
declare_record("stratified covariance", StratifiedCovariance, "df", "satterthwaite")
declare_kind(
    SavedKind(
        name="aov with strata",
        model=StratifiedModel,
        fit=StrataFit,
        fields={"strata": "strata", "errors": "errors", "grand_mean": "grand_mean"},
    )
)

_RLM_FIELDS = ("psi", "maxit", "scale", "iterations", "converged", "exact_within", "has_sandwich_bread")
declare_record("psi", Psi, "name", "k")
declare_kind(
    SavedKind(
        name="rlm",
        model=RobustModel,
        fit=RobustFit,
        fields={name: name for name in _RLM_FIELDS},
        statistics={"tau": "tau", "residual_squares": "residual_squares"},
    )
)

_IVREG_FIELDS = {"endogenous": "endogenous", "excluded": "excluded", "total_norm": "total_norm"}
declare_kind(SavedKind(name="ivreg", model=InstrumentalModel, fit=InstrumentalFit, fields=_IVREG_FIELDS))
declare_kind(
    SavedKind(
        name="absorbed ivreg",
        model=AbsorbedInstrumentalModel,
        fit=AbsorbedInstrumentalFit,
        fields={**_IVREG_FIELDS, "absorption": "absorption"},
        statistics={"reference_levels": "reference_levels"},
    )
)

declare_kind(
    SavedKind(
        name="lmer",
        model=MixedModel,
        fit=MixedFit,
        fields={
            "restricted": "restricted",
            "criterion": "criterion",
            "sigma": "residual_deviation",
            "relative_covariances": "relative_covariances",
            "modes": "modes",
        },
        build=_mixed,
        statistics={"satterthwaite": "satterthwaite", "conditional_variances": "conditional_variances"},
    )
)
