"""A part of the sweep in tests/sweep, and the right answers for the faults that it has found."""

import re

import numpy as np
import pytest

from olsformula import DataError, ModelError, ModelWarning, glm, lmer, ols
from tests.checks import close
from tests.sweep.faults import faults_of
from tests.sweep.fits import EVERY_KIND, ROUTES, firms
from tests.sweep.situations import SITUATIONS

# Every situation, each with a kind of fit that it is hard for, and a route to compare with the fit in memory.
SAMPLE = [
    ("usual", "by", "loaded"),
    ("no residual df", "absorbed glm", "from_arrow"),
    ("one residual df", "ols HC3", "from_dict"),
    ("perfect", "absorbed ols", "loaded"),
    ("constant response", "absorbed glm", "pickled"),
    ("zero response", "rlm", "loaded"),
    ("intercept only", "gls", "from_polars"),
    ("no terms", "ivreg", "from_parquet"),
    ("no intercept", "aov with Error", "from_lazy_polars"),
    ("all aliased", "glm_nb", "loaded"),
    ("constant predictor", "aov", "rounded_otherwise"),
    ("one aliased", "lmer", "loaded"),
    ("one row", "ols", "from_parquet"),
    ("two rows", "ols CR2", "pickled"),
    ("one group", "absorbed ivreg", "loaded"),
    ("singleton groups", "ols clustered", "rounded_otherwise"),
    ("singleton level", "Gamma", "loaded"),
    ("zero weights", "two absorbed", "from_parquet"),
    ("weightless level", "ivreg clustered", "loaded"),
    ("gaps", "cbind", "from_dask"),
    ("offset", "varIdent", "loaded"),
    ("empty cell", "rlm clustered", "loaded"),
    ("no group variance", "random slopes", "loaded"),
    ("separation", "logit", "loaded"),
    ("level of zeros", "glm clustered", "loaded"),
    ("duplicate index", "ols", "from_parquet"),
    ("multi-index", "absorbed ols clustered", "from_parquet"),
    ("odd names", "ols", "loaded"),
]
QUICK_METHODS = re.compile("(?!i?plot|save|stress|boxcox)")


@pytest.mark.parametrize(("situation", "kind", "route"), SAMPLE)
def test_each_method_gives_one_answer_or_an_error_of_our_own(situation, kind, route, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = faults_of(
        EVERY_KIND[kind], SITUATIONS[situation], [ROUTES[route]], thorough=False, wanted=QUICK_METHODS.match
    )
    assert list(found) == []


def fit_of(kind, situation):
    chosen = SITUATIONS[situation]
    return EVERY_KIND[kind](chosen.frame, chosen.terms, **chosen.options)


@pytest.mark.parametrize(
    "method", ["aic", "bic", "loglik", "extract_aic", "glance", "drop1", "augment", "rstudent", "dfbetas"]
)
def test_a_measure_of_rounding_error_comes_with_a_warning(method):
    with pytest.warns(ModelWarning, match="essentially perfect"):
        getattr(fit_of("ols", "perfect"), method)()


def test_a_test_against_rounding_error_comes_with_a_warning():
    fit = fit_of("ols", "perfect")
    for call in (lambda: fit.linear_hypothesis("gb = gc"), lambda: fit.update(". ~ x").anova(fit)):
        with pytest.warns(ModelWarning, match="essentially perfect"):
            call()


@pytest.mark.parametrize(
    "method", ["bptest", "ncv_test", "dwtest", "bgtest", "resettest", "shapiro_test", "outlier_test", "stress"]
)
def test_rounding_errors_are_not_tested_as_residuals(method):
    with pytest.raises(ModelError, match=f"{method} needs residuals, but the fit is perfect"):
        getattr(fit_of("ols", "perfect"), method)()


@pytest.mark.parametrize("kind", ["glm", "absorbed glm"])
def test_check_finds_no_pattern_in_counts_that_are_fitted_exactly(kind):
    assert "The fit is exact" in str(fit_of(kind, "constant response").check())


def test_a_sandwich_of_counts_that_are_fitted_exactly_comes_with_a_warning():
    fit_of("glm", "constant response").tidy()  # the classical errors do not rest on the residuals
    with pytest.warns(ModelWarning, match="essentially perfect"):
        fit_of("glm clustered", "constant response").tidy()


def test_the_influence_of_counts_that_are_fitted_exactly_comes_with_a_warning():
    with pytest.warns(ModelWarning, match="essentially perfect"):
        fit_of("glm", "perfect").dffits()


def test_no_residual_is_standardized_by_a_scale_of_zero():
    with pytest.warns(ModelWarning, match="essentially perfect"):
        drawn = fit_of("absorbed ols", "zero response").plot(3).axes[0]
    assert not any(np.isfinite(line.get_ydata()).any() for line in drawn.lines)


def test_cr2_has_no_errors_without_residuals():
    assert fit_of("ols CR2", "two rows").tidy()["std.error"].isna().all()


def test_no_row_has_influence_without_a_coefficient():
    assert "The largest Cook's distance is 0," in str(fit_of("glm", "no terms").check())


def test_the_ratios_of_a_separated_fit_reach_infinity():
    with pytest.warns(ModelWarning, match="Separation"):
        fit = fit_of("absorbed glm", "level of zeros")
    assert fit.tidy(conf_int=True, exponentiate=True)["conf.high"].tolist()[1:] == [np.inf, np.inf]


def test_the_summaries_of_many_fits_take_the_arguments_of_one():
    many = glm("count ~ x", firms(), "poisson", by="g").summary(correlation=True, digits=7)
    alone = glm("count ~ x", firms(), "poisson", subset="g == 'a'").summary(correlation=True, digits=7)
    assert str(many["a"]).split("Coefficients:", 1)[1] == str(alone).split("Coefficients:", 1)[1]


@pytest.mark.parametrize("options", [{}, {"interval": "confidence"}])
def test_several_responses_are_predicted_lazily(options):
    frame = firms().set_axis(np.tile(["r", "s"], 36))
    lazy = pytest.importorskip("dask.dataframe").from_pandas(frame, npartitions=3, sort=False)
    found = ols("cbind(y, w) ~ x", frame).predict(lazy, **options).compute()
    for response in ("y", "w"):
        close(found[response], ols(f"{response} ~ x", frame).predict(frame, **options))


def test_a_stream_is_not_predicted_by_the_wrong_groups(tmp_path):
    pytest.importorskip("pyarrow")
    firms().to_parquet(tmp_path / "new.parquet")
    with pytest.raises(DataError, match="by its group's fit needs the rows in memory"):
        ols("y ~ x", firms(), by="g").predict(tmp_path / "new.parquet")


def test_iplot_draws_the_fixed_effects_of_a_mixed_model():
    drawn = lmer("y ~ i(g, ref = 'a') + (1 | firm)", firms()).iplot().axes[0]
    heights = np.concatenate([line.get_ydata() for line in drawn.lines if line.get_marker() == "o"])
    close(np.sort(heights[heights != 0]), np.sort(ols("y ~ g", firms()).coef().iloc[1:]))  # the design is balanced
