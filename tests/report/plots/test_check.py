import numpy as np
import pytest
from scipy import stats

from olsformula import glm, ivreg, lmer, ols
from olsformula.report.check.finding import Finding
from olsformula.report.plots.check import draw_check
from tests.checks import close
from tests.report.plots.drawn import points, segments


def panel(fit, assumption, verdict="warning", **named):
    (ax,) = draw_check(fit._model, {assumption: Finding(verdict, "", **named)}, None).axes
    return ax


@pytest.mark.parametrize("verdict", ["ok", "look", "warning", "handled"])
def test_a_panel_shows_its_verdict_and_the_predictor_that_it_names(df, verdict):
    df.loc[5, "y"] = np.nan
    fit = ols("y ~ x + z", df)
    ax = panel(fit, "linearity", verdict, variable="z")
    assert (ax.get_title(), ax.get_xlabel()) == (f"linearity: {verdict}", "z")
    close(points(ax), [df["z"].drop(5), fit.residuals()])


def test_the_column_under_a_basis_is_drawn(df):
    fit = ols("y ~ poly(`the x`, 2) + z", df.rename(columns={"x": "the x"}))
    close(points(panel(fit, "constant variance", variable="`the x`")), [df["x"], np.sqrt(fit.rstandard().abs())])


@pytest.mark.parametrize("grouping", ["g", "firm"])
def test_an_omitted_grouping_is_drawn_with_the_mean_of_each_level(df, grouping):
    fit = ols("y ~ x", df)
    ax = panel(fit, "independence", variable=grouping)
    means = fit.rstandard().groupby(df[grouping].astype(str)).mean()
    close(segments(ax.collections[1])[0][1], means[[label.get_text() for label in ax.get_xticklabels()]])


def test_without_a_variable_each_residual_is_paired_with_the_one_before(df):
    fit = ols("y ~ x", df)
    standardized = fit.rstandard().to_numpy()
    close(points(panel(fit, "independence")), [standardized[:-1], standardized[1:]])


@pytest.mark.parametrize("assumption", ["linearity", "independence", "constant variance", "normality", "influence"])
def test_a_panel_labels_the_rows_that_its_verdict_names(df, assumption):
    ax = panel(ols("y ~ x", df.rename(index="r{}".format)), assumption, rows=("r7", "r90"))
    assert {text.get_text() for text in ax.texts} == {"r7", "r90"}


def test_zeros_are_drawn_beside_those_that_the_fit_expects(df):
    fit = glm("count ~ x", df, "poisson")
    ax = panel(fit, "zeros")
    assert [bar.get_height() for bar in ax.patches] == np.bincount(df["count"]).tolist()
    counts, expected = ax.lines[0].get_data()
    close(expected, [stats.poisson.pmf(count, fit.fitted()).sum() for count in counts], 1e-6)


def test_a_quasi_family_expects_the_counts_of_a_negative_binomial(df):
    fit = glm("I(2 * count) ~ x", df, "quasipoisson")
    dispersion = (fit.residuals("pearson") ** 2).sum() / 198
    counts, expected = panel(fit, "zeros").lines[0].get_data()
    distribution = stats.nbinom(fit.fitted() / (dispersion - 1), 1 / dispersion)
    close(expected, [distribution.pmf(count).sum() for count in counts], 1e-3)


def test_separation_is_drawn_as_the_outcome_against_the_predictor(df):
    close(points(panel(glm("event ~ x + z", df, "binomial"), "separation", variable="z")), [df["z"], df["event"]])


def test_the_residuals_of_counts_are_quantile_residuals(df):
    fit = glm("count ~ x", df, "poisson")
    shares = stats.norm.cdf(points(panel(fit, "linearity"))[1])
    assert (stats.poisson.cdf(df["count"] - 1, fit.fitted()) <= shares).all()
    assert (shares <= stats.poisson.cdf(df["count"], fit.fitted())).all()
    close(points(panel(fit, "influence")), points(fit.plot(5).axes[0]))


@pytest.mark.parametrize(
    "fitted",
    [
        lambda df: glm("count ~ x", df, "poisson"),
        lambda df: glm("event ~ z", df, "binomial"),
        lambda df: glm("count ~ x | firm", df, "poisson"),
        lambda df: glm("y ~ x", df, "Gamma"),
        lambda df: glm("cbind(count, firm) ~ x", df, "binomial"),
        lambda df: ols("y ~ x | firm", df),
        lambda df: ivreg("y ~ x | I(x + w)", df),
        lambda df: lmer("I(y + sin(firm)) ~ x + (1 | firm)", df),
    ],
)
def test_each_kind_of_fit_has_a_panel_for_the_rows_of_its_report(df, fitted):
    check = fitted(df).check()
    verdicts = check.table["verdict"].drop(["rank", "exogeneity"], errors="ignore")
    assert [ax.get_title() for ax in check.plot().axes] == [f"{name}: {each}" for name, each in verdicts.items()]


def test_a_pattern_that_comes_from_sorting_is_not_passed_off_as_dependence(df):
    def notes(frame):
        ax = panel(ols("y ~ z", frame[["y", "z"]].reset_index(drop=True)), "independence", "ok")
        return " ".join(text.get_text() for text in ax.texts)

    assert "Not a series" in notes(df.sort_values("y"))
    assert "Not a series" not in notes(df)


def test_slopes_that_differ_are_drawn_as_a_line_for_each_group(df):
    fit = ols("y ~ x", df)
    ax = panel(fit, "independence", variable="x", slopes_by="g")
    drawn = [np.diff(line.get_ydata())[0] / np.diff(line.get_xdata())[0] for line in ax.lines[1:]]
    expected = [np.polyfit(own["x"], fit.rstandard()[own.index], 1)[0] for _, own in df.groupby("g", observed=True)]
    close(sorted(drawn), sorted(expected))
