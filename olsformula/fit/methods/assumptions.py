"""The methods that test the assumptions of least squares."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from olsformula.errors import choose, finite_numbers, flag, whole_number
from olsformula.fit.arguments import Caller
from olsformula.fit.base import FitState
from olsformula.fit.covariance import robust_kind
from olsformula.fit.methods.checking import has_named_data
from olsformula.inference.diagnostics import residual_tests
from olsformula.inference.diagnostics.box_cox import power_profile
from olsformula.inference.diagnostics.durbin_watson import durbin_watson
from olsformula.inference.diagnostics.residuals import Residuals
from olsformula.inference.diagnostics.stress import MOST_REPLICATES, stress_study
from olsformula.inference.results import Tested
from olsformula.models.covariance import Covariance
from olsformula.models.linear import LinearModel
from olsformula.report.check.linear import check_linear
from olsformula.report.check.report import Check
from olsformula.report.residual_tests import BoxCox, HypothesisTest
from olsformula.report.stress import Stress


class Assumptions(FitState):
    """The tests see weighted residuals, so after `weights=` they ask whether the weights were right."""

    _model: LinearModel

    def _residuals_for(self, method: str) -> Residuals:
        return Residuals.to_test(self._model, method)

    def _callers_name(self) -> str:
        return Caller().name_of(self, "fit")

    def _shown(self, tested: Tested) -> HypothesisTest:
        return HypothesisTest(tested, self._callers_name())

    def check(self) -> Check:
        """Test each assumption, refit to find the one cause behind several symptoms, and say where to start.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("Y ~ X", examples.quadratic()).check().table["verdict"].head(3).to_dict()
            {'rank': 'ok', 'linearity': 'warning', 'exogeneity': 'untestable'}
        """
        is_named = has_named_data(self._model.data, Caller())
        covariance = self._estimates.covariance
        return check_linear(
            self._model,
            covariance,
            self._callers_name(),
            self._robust_covariance,
            kind=self._robust,
            has_named_data=is_named,
        )

    def _robust_covariance(
        self, type: str | None = None, *, cluster: str | None = None, lag: int | None = None
    ) -> Covariance:
        kind = robust_kind(self._model, type, cluster, lag)
        return kind.of(self._model) if kind else self._model.covariance()

    def stress(self, nsim: int = 1000, seed: int | None = None, level: float = 0.95) -> Stress:
        """Simulate on this design what each kind of failure would do to the estimates and their intervals.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("Y ~ X", examples.quadratic()).stress(200, seed=1).table.shape
            (14, 9)
        """
        nsim = whole_number("nsim", nsim, 2, MOST_REPLICATES)
        study = stress_study(self._residuals_for("stress"), replicates=nsim, seed=seed, level=level)
        return Stress(study, self._model.kept_names, nsim, level)

    def bptest(self, studentize: bool = True) -> HypothesisTest:
        """The Breusch-Pagan test of constant variance. Koenker's studentised form does not assume normality.

        Examples:
            >>> from olsformula import examples, ols
            >>> round(ols("Y ~ X + I(X**2)", examples.quadratic()).bptest().p_value, 4)
            0.1835
        """
        studentize = flag("studentize", studentize)
        return self._shown(residual_tests.breusch_pagan(self._residuals_for("bptest"), studentize=studentize))

    def ncv_test(self) -> HypothesisTest:
        """The score test that the variance does not change with the fitted values.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("Y ~ X + I(X**2)", examples.quadratic()).ncv_test().parameter
            1
        """
        tested = residual_tests.score_test_of_variance(self._residuals_for("ncv_test"))
        return HypothesisTest(tested, self._callers_name(), variance_formula="~ fitted.values")

    def dwtest(
        self, alternative: Literal["greater", "two.sided", "less"] = "greater", exact: bool | None = None
    ) -> HypothesisTest:
        """The Durbin-Watson test of autocorrelation. By default the p-value is exact below 100 rows.

        With `panel=` it compares consecutive periods within each unit. Read the p-value then: the statistic is below 2
        even without autocorrelation, since each unit's first row has no difference.

        Examples:
            >>> from olsformula import examples, ols
            >>> round(ols("Y ~ X + I(X**2)", examples.quadratic()).dwtest().p_value, 4)
            0.2854
        """
        spelt = str(alternative).replace("-", ".").replace("_", ".")
        side = choose("alternative", spelt, ("greater", "two.sided", "less"))
        exact = None if exact is None else flag("exact", exact)
        return self._shown(durbin_watson(self._residuals_for("dwtest"), side, exact=exact))

    def bgtest(self, order: int = 1) -> HypothesisTest:
        """The Breusch-Godfrey test of serial correlation up to a lag. With `panel=`, lags go by unit and time.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("Y ~ X + I(X**2)", examples.quadratic()).bgtest(order=2).parameter
            2
        """
        return self._shown(residual_tests.breusch_godfrey(self._residuals_for("bgtest"), order))

    def resettest(self, power: int | Sequence[int] = (2, 3)) -> HypothesisTest:
        """Ramsey's test of whether powers of the fitted values would add to the fit.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("Y ~ X", examples.quadratic()).resettest().p_value < 0.001
            True
        """
        residuals = self._residuals_for("resettest")
        powers = finite_numbers("power", power).ravel().tolist()
        return self._shown(residual_tests.reset(residuals, powers))

    def shapiro_test(self) -> HypothesisTest:
        """The Shapiro-Wilk test that the residuals are normal, for 3 to 5,000 rows.

        Examples:
            >>> from olsformula import examples, ols
            >>> round(ols("Y ~ X + I(X**2)", examples.quadratic()).shapiro_test().statistic, 5)
            0.96358
        """
        tested = residual_tests.shapiro_wilk(self._residuals_for("shapiro_test").values)
        return HypothesisTest(tested, f"residuals({self._callers_name()})")

    def boxcox(self, powers: ArrayLike | None = None, level: float = 0.95) -> BoxCox:
        """The likelihood of each power of a positive response, by default from -2 to 2 in steps of 0.1.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("weight ~ light + soil", examples.plants()).boxcox([0, 0.5, 1]).profile.index.tolist()
            [0.0, 0.5, 1.0]
        """
        tried = np.arange(-20, 21) / 10 if powers is None else finite_numbers("powers", powers)
        profile = power_profile(Residuals(self._model, "boxcox"), tried, level)
        return BoxCox(profile, level, self._model.formula.response.text)
