import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from olsformula import ModelError, ModelWarning, examples, glm, gls, load, ols, progress
from olsformula.inference.resampling import projecting, rescaling
from olsformula.inference.resampling.intervals import acceleration
from olsformula.solve import policy
from tests.oracle.resampling import record

FORMULA = "weight ~ light + I(2 * light) + fertiliser + offset(water / 10)"


@pytest.fixture
def plants():
    data = examples.plants().sample(frac=1, random_state=0).reset_index(drop=True)
    data["w"] = np.arange(120) % 5 / 2
    data.loc[[3, 7], "light"] = np.nan
    return data


def used(plants):
    return plants.dropna().query("w > 0")


def drawn(size, count):
    return np.random.default_rng(1).integers(size, size=(count, size))


def clusters_of(data):
    return [rows for _, rows in data.groupby("tray", sort=False)]


@pytest.fixture(params=["batched", "one by one", "refitted"])
def path(request, monkeypatch):
    if request.param == "one by one":
        monkeypatch.setattr(projecting, "_MOST_HELD_CELLS", 400)
    if request.param == "refitted":
        monkeypatch.setattr(projecting, "_MOST_COLUMNS", 0)


@pytest.mark.parametrize("kind", record.INTERVALS)
def test_intervals_are_those_of_boot_ci(kind):
    found = record.skewed_bootstrap().confint("light", level=0.93, type=kind)
    assert_allclose(found.loc["light"], json.loads(record.ANSWERS.read_text())[kind], rtol=1e-8)


def test_cases_are_fits_to_the_rows_drawn(plants, path):
    rows = used(plants)
    expected = [ols(FORMULA, rows.iloc[each], weights="w").coef() for each in drawn(len(rows), 5)]
    assert_allclose(ols(FORMULA, plants, weights="w").boot(5, seed=1).draws, expected)


@pytest.mark.parametrize("cluster", [None, "tray"])
def test_cases_of_a_factor_that_is_held_as_codes(plants, monkeypatch, cluster):
    plants = plants.assign(w=plants.w.where(plants.index % 9 > 0, 0.0))
    expected = ols(FORMULA, plants, weights="w").boot(5, cluster=cluster, seed=1).draws
    monkeypatch.setattr(projecting, "_MOST_HELD_CELLS", 400)
    monkeypatch.setattr(policy, "current", policy.Policy(coded_columns_if_small=1, least_coded_block_rows=16))
    fit = ols(FORMULA, plants, weights="w")
    assert fit._model.solution.counts_cells
    assert_allclose(fit.boot(5, cluster=cluster, seed=1).draws, expected, rtol=1e-10)


def test_a_clustered_fit_draws_its_clusters(plants, path):
    trays = clusters_of(used(plants))
    expected = [ols(FORMULA, pd.concat([trays[at] for at in each]), weights="w").coef() for each in drawn(20, 5)]
    assert_allclose(ols(FORMULA, plants, weights="w").robust(cluster="tray").boot(5, seed=1).draws, expected)


def with_errors(rows, errors):
    fitted = ols(FORMULA, rows, weights="w").fitted()
    return [ols(FORMULA, rows.assign(weight=fitted + each), weights="w").coef() for each in errors]


def test_residuals_are_rescaled_and_centred(plants, path):
    rows = used(plants)
    fit = ols(FORMULA, rows, weights="w")
    pool = (fit.rstandard() * fit.sigma()).to_numpy()
    errors = (pool - pool.mean())[drawn(len(rows), 5)] / np.sqrt(rows["w"].to_numpy())
    assert_allclose(ols(FORMULA, plants, weights="w").boot(5, "residual", seed=1).draws, with_errors(rows, errors))


@pytest.mark.parametrize("cluster", [None, "tray"])
@pytest.mark.parametrize("cells", [50, 5000])
def test_wild_residuals_are_rescaled_and_share_a_sign_in_a_cluster(plants, path, cluster, cells, monkeypatch):
    monkeypatch.setattr(rescaling, "_CELLS_AT_ONCE", cells)
    rows = used(plants)
    codes = pd.factorize(rows[cluster] if cluster else rows.index)[0]
    signs = 2 * np.random.default_rng(1).integers(2, size=(5, codes.max() + 1)) - 1
    fit, roots = ols(FORMULA, rows, weights="w"), np.sqrt(rows["w"].to_numpy())
    design = np.asarray(fit.model_matrix()) * roots[:, np.newaxis]
    hat_blocks = design @ np.linalg.pinv(design, 1e-10) * (codes[:, np.newaxis] == codes)
    values, vectors = np.linalg.eigh(np.eye(len(rows)) - hat_blocks)
    rescaled = vectors / np.sqrt(values) @ vectors.T @ (roots * fit.residuals().to_numpy())
    errors = signs[:, codes] * rescaled / roots
    found = ols(FORMULA, plants, weights="w").boot(5, "wild", cluster=cluster, seed=1)
    assert_allclose(found.draws, with_errors(rows, errors))


@pytest.mark.parametrize("cluster", [None, "tray"])
def test_the_acceleration_is_the_jackknifes(plants, path, cluster):
    rows = used(plants)
    units = rows[cluster] if cluster else rows.index
    slopes = np.array([ols(FORMULA, rows[units != each], weights="w").coef()["light"] for each in units.unique()])
    found = ols(FORMULA, plants, weights="w").boot(2, cluster=cluster)._replicates.accelerations[1]
    assert found == pytest.approx(acceleration(slopes))


@pytest.mark.parametrize("formula", ["weight ~ light + water", "weight ~ light + water + factor(tray)"])
def test_wild_draws_by_cluster_have_the_errors_of_cr2(formula):
    fit = ols(formula, examples.plants()).robust("CR2", cluster="tray")
    found = fit.boot(20_000, "wild", seed=1).vcov()
    assert found.loc["light", "light"] == pytest.approx(fit.vcov().loc["light", "light"], rel=0.03)


def test_wild_intervals_are_not_corrected_for_skewness(plants):
    found = ols(FORMULA, plants).boot(199, "wild", seed=1)
    assert_allclose(found.confint("light").loc["light"], np.sort(found.draws["light"])[[4, 194]])


def test_a_glm_is_refitted(plants):
    formula, rows = "cbind(flowers, 2 * w) ~ light", plants.dropna().query("flowers + w > 0")
    expected = [glm(formula, rows.iloc[each], "binomial").coef() for each in drawn(len(rows), 5)]
    assert_allclose(glm(formula, plants, "binomial").boot(5, seed=1).draws, expected, rtol=1e-6)


@pytest.mark.parametrize("structure", ["corAR1", "corCompSymm"])
def test_a_group_drawn_twice_counts_as_two(plants, structure):
    correlation, trays = f"{structure}(form = ~ 1 | tray)", clusters_of(plants.dropna())
    samples = [pd.concat([trays[at].assign(tray=copy) for copy, at in enumerate(each)]) for each in drawn(20, 2)]
    expected = [gls("weight ~ light", sample, correlation).coef() for sample in samples]
    assert_allclose(gls("weight ~ light", plants, correlation).boot(2, seed=1).draws, expected, rtol=1e-6)


def test_a_lost_reference_level_leaves_only_what_is_still_determined(path):
    data = examples.plants()[:30].assign(g=["a"] + ["b", "c"] * 14 + ["b"])
    is_lost = ~(drawn(30, 40) == 0).any(axis=1)
    with pytest.warns(ModelWarning, match=f"{is_lost.sum()} of 40 replicates lose a level"):
        found = ols("weight ~ light + g", data).boot(40, seed=1)
    assert (found.draws.drop(columns="light").isna().to_numpy() == is_lost[:, np.newaxis]).all()
    slopes = [ols("weight ~ light + g", data.iloc[each]).coef()["light"] for each in drawn(30, 40)]
    assert_allclose(found.draws["light"], slopes)
    assert found.summary()["R"].tolist() == [(~is_lost).sum(), 40, (~is_lost).sum(), (~is_lost).sum()]


def test_separated_replicates_are_counted():
    data = pd.DataFrame({"x": np.arange(16.0), "y": [0, 0, 0, 0, 1, 0, 0, 1, 0, 1, 1, 0, 1, 1, 1, 1]})
    samples = [data.iloc[each] for each in drawn(16, 60)]
    separates = [each.x[each.y == 0].max() < each.x[each.y == 1].min() for each in samples]
    with pytest.warns(ModelWarning, match=f"{sum(separates)} of 60 replicates are left out.*separation"):
        found = glm("y ~ x", data, "binomial").boot(60, seed=1)
    assert found.draws["x"].isna().tolist() == separates


def test_the_summary_and_covariance_are_those_of_the_draws(plants):
    fit = ols("weight ~ light", plants)
    found = pickle.loads(pickle.dumps(fit.boot(50, seed=1)))
    draws = found.draws.to_numpy()
    assert_allclose(found.vcov(), np.cov(draws.T))
    expected = [[50, 50], fit.coef(), draws.mean(0) - fit.coef(), draws.std(0, ddof=1), np.median(draws, 0)]
    assert_allclose(found.summary().T, expected)
    assert str(found).startswith("Bootstrap by cases: 50 replicates of 118 rows")
    with pytest.warns(ModelWarning, match="too few replicates"):
        found.confint(level=0.99)


def test_the_plot_marks_the_interval(plants):
    found = ols("weight ~ light", plants).boot(300, seed=1)
    ax = found.plot().axes[1]
    assert sum(bar.get_height() for bar in ax.patches) == 300
    assert_allclose([line[0, 0] for line in ax.collections[0].get_segments()], found.confint().loc["light"])


def test_long_runs_show_progress(plants, monkeypatch, capsys):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    ols("weight ~ light", plants).boot(20)
    assert "boot: 0 of 20" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda data: glm("flowers ~ light", data, "poisson").boot(9, "wild"), "Use method='cases'"),
        (lambda data: ols("weight ~ light", data).boot(9, "residual", cluster="tray"), "break up the clusters"),
        (lambda data: ols("weight ~ light", data).boot(9, "cluster"), "needs cluster="),
        (lambda data: ols("weight ~ light", data).boot(9, cluster="tray + soil"), "one grouping"),
        (lambda data: ols("weight ~ light", data).robust("NW").boot(9), "blocks of time"),
        (lambda data: ols("weight ~ light", data).boot(10**10), "n must be"),
        (lambda data: gls("weight ~ light", data, "corAR1(form = ~ 1 | tray)").boot(9, cluster="soil"), "would split"),
        (lambda data: gls("weight ~ light", data, "corAR1()").boot(9), "not independent"),
    ],
)
def test_what_would_be_wrong_is_refused(plants, call, message):
    with pytest.raises(ModelError, match=message):
        call(plants)


@pytest.mark.parametrize("method", ["boot", "cv"])
def test_rows_must_be_in_memory(plants, tmp_path, method):
    plants.to_parquet(tmp_path / "plants.parquet")
    fit = ols("weight ~ light", tmp_path / "plants.parquet")
    with pytest.raises(ModelError, match=f"{method} needs all the rows"):
        getattr(fit, method)()
    fit.save(tmp_path / "fit.json")
    with pytest.raises(ModelError, match="rows"):
        getattr(load(tmp_path / "fit.json"), method)()
