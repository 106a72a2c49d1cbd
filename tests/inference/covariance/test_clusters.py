import numpy as np
import pandas as pd
import pytest

from olsformula import FormulaError, ModelWarning, glm, ols
from tests.checks import close


@pytest.fixture
def panel(df):
    return df.assign(firm=df["firm"] % 7 + 1, year=np.random.default_rng(1).integers(1, 6, len(df)))


def textbook_covariance(fit, clusters):
    design = fit.model_matrix()
    totals = design.mul(fit.residuals(), axis=0).groupby(clusters).sum().to_numpy()
    bread = np.linalg.inv(design.T @ design)
    return bread @ totals.T @ totals @ bread, len(totals)


def hc1(fit, clusters):
    covariance, count = textbook_covariance(fit, clusters)
    return covariance * count / (count - 1) * (fit.nobs() - 1) / fit.df_residual()


def test_each_type_has_its_own_small_sample_factor(panel):
    fit = ols("y ~ x + g", panel)
    plain, count = textbook_covariance(fit, panel["firm"])
    close(fit.vcov("CR0", cluster="firm"), plain)
    close(fit.vcov("HC0", cluster="firm"), plain * count / (count - 1))
    close(fit.vcov(cluster="firm"), hc1(fit, panel["firm"]))


@pytest.mark.parametrize("both", ["firm^year", "firm:year", "~ firm:year", "(firm ^ year)", "I(10 * firm + year)"])
def test_a_cluster_may_be_a_combination(panel, both):
    fit = ols("y ~ x", panel)
    close(fit.vcov(cluster=both), hc1(fit, [panel["firm"], panel["year"]]))


@pytest.mark.parametrize(
    "arithmetic", ["firm * year", "firm - year", "firm / year", "firm^2", "firm | year", "g + firm %% 2"]
)
def test_other_arithmetic_is_refused(panel, arithmetic):
    with pytest.raises(FormulaError, match=r"a\^b for the combinations"):
        ols("y ~ x", panel).robust(cluster=arithmetic)


@pytest.mark.parametrize("cluster", ["firm^g", "firm + year", "firm^g + year"])
def test_blocks_give_the_clusters_of_the_whole(panel, tmp_path, cluster):
    panel.to_parquet(tmp_path / "data.parquet", row_group_size=23)
    close(ols("y ~ x", tmp_path / "data.parquet").vcov(cluster=cluster), ols("y ~ x", panel).vcov(cluster=cluster))


def test_the_columns_of_a_matrix_are_directions(panel):
    fit = ols("y ~ 1", panel)
    close(fit.vcov(cluster=panel[["firm", "year"]].to_numpy()), fit.vcov(cluster="firm + year"))


def test_one_huge_response_leaves_the_other_groups_errors(panel):
    before = ols("y ~ g", panel).robust("CR0", cluster="firm").tidy()["std.error"]
    panel.loc[panel.index[panel["g"] == "c"][0], "y"] = 1e9
    close(ols("y ~ g", panel).robust("CR0", cluster="firm").tidy()["std.error"][:2], before[:2], 1e-5)


class TestTwoWayVariancesThatAreNotPositive:
    @pytest.fixture
    def fit(self, panel):
        return ols("y ~ x + factor(firm) + factor(year)", panel)

    @pytest.fixture
    def parts(self, fit, panel):
        return hc1(fit, panel["firm"]), hc1(fit, panel["year"]), hc1(fit, [panel["firm"], panel["year"]])

    def test_the_covariance_is_not_repaired(self, fit, parts):
        with pytest.warns(ModelWarning, match="negative"):
            close(fit.vcov(cluster=["firm", "year"]), parts[0] + parts[1] - parts[2])

    def test_only_those_take_the_larger_one_way_variance(self, fit, parts):
        by_firm, by_year, by_cell = map(np.diag, parts)
        two_way = by_firm + by_year - by_cell
        assert two_way[1] > 0 > two_way.min()
        with pytest.warns(ModelWarning, match="larger one-way"):
            errors = fit.robust(cluster=["firm", "year"]).tidy()["std.error"]
        close(errors**2, np.where(two_way > 0, two_way, np.maximum(by_firm, by_year)))

    def test_the_summary_says_so(self, fit):
        with pytest.warns(ModelWarning):
            printed = str(fit.robust(cluster=["firm", "year"]).summary())
        assert "the larger one-way covariance is used" in " ".join(printed.split())

    def test_a_joint_test_takes_the_less_significant_one_way_test(self, fit):
        hypothesis = ["factor(firm)2 = 0", "factor(firm)3 = 0"]
        one_way = [fit.robust(cluster=each).linear_hypothesis(hypothesis)["F"].iloc[1] for each in ("firm", "year")]
        with pytest.warns(ModelWarning, match="larger one-way"):
            close(fit.robust(cluster="firm + year").linear_hypothesis(hypothesis)["F"].iloc[1], min(one_way))

    def test_predictions_follow(self, fit, parts, panel):
        rows = fit.model_matrix().to_numpy()
        by_firm, by_year, by_cell = (np.einsum("ij,jk,ik->i", rows, part, rows) for part in parts)
        two_way = by_firm + by_year - by_cell
        with pytest.warns(ModelWarning, match="larger one-way"):
            errors = fit.robust(cluster="firm + year").predict(panel, se_fit=True)["se.fit"]
        close(errors**2, np.where(two_way > 0, two_way, np.maximum(by_firm, by_year)))


def test_a_positive_two_way_covariance_gives_its_own_joint_test():
    random = np.random.default_rng(4)
    frame = pd.DataFrame({"a": random.integers(30, size=900), "b": random.integers(30, size=900)})
    for name in "xzy":
        frame[name] = random.normal(size=30)[frame["a"]] + random.normal(size=30)[frame["b"]]
    fit = glm("y ~ x + z", frame).robust(cluster=["a", "b"])
    slopes, covariance = fit.coef()[1:].to_numpy(), fit.vcov().to_numpy()[1:, 1:]
    close(fit.linear_hypothesis(["x", "z"])["F"].iloc[1], slopes @ np.linalg.solve(covariance, slopes) / 2)


@pytest.mark.parametrize("kind", ["HC1", "CR2"])
@pytest.mark.parametrize("fitter", [ols, lambda formula, frame: glm(formula, frame, "poisson")], ids=["ols", "glm"])
def test_scores_that_cancel_within_every_cluster_give_no_error(df, fitter, kind):
    fit = fitter("count ~ g", df).robust(kind, cluster="g")
    with pytest.warns(ModelWarning, match="cancel within every cluster"):
        assert fit.tidy()[["std.error", "p.value"]].isna().all(axis=None)
    with pytest.warns(ModelWarning, match="singular"):
        assert np.isnan(fit.linear_hypothesis("gb = 0").iloc[1, -1])


@pytest.mark.parametrize("kind", ["HC1", "CR2"])
def test_scores_are_seen_to_cancel_where_many_clusters_have_one_row(kind):
    random = np.random.default_rng(3)
    firms = [*range(30), *np.repeat(np.arange(30, 36), 4)]
    frame = pd.DataFrame({"firm": pd.Categorical(firms), "y": random.normal(size=len(firms))})
    with pytest.warns(ModelWarning, match="cancel within every cluster"):
        errors = ols("y ~ firm", frame).robust(kind, cluster="firm").tidy()["std.error"]
    assert errors.isna().all()
