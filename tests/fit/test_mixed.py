import json
import pickle
import re

import dask.dataframe as dd
import numpy as np
import pytest
from numpy.testing import assert_allclose

from olsformula import DataError, FormulaError, ModelError, ModelWarning, compare, glm, gls, lmer, load, ols
from olsformula.models.mixed import model as mixed_model
from tests.oracle.cases import difference, fitted
from tests.oracle.mixed.record import ANSWERS, CASES, pupils

RECORDED = json.loads(ANSWERS.read_text())
FORMULAS = ["y ~ x + gappy + (arm | school)", "y ~ arm + (x || school) + (1 | school:room) + (1 | rater)"]


@pytest.fixture(scope="module")
def df():
    return pupils()


@pytest.fixture(scope="module")
def fit(df):
    return lmer("y ~ x + arm + (x | school)", df)


def assert_same(one, other):
    assert_allclose(one.summary().coefficients.iloc[:, :4], other.summary().coefficients.iloc[:, :4], rtol=1e-5)
    assert_allclose(one.varcorr()["vcov"], other.varcorr()["vcov"], rtol=1e-5)
    assert_allclose(one.loglik(), other.loglik(), rtol=1e-10)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_agrees_with_lme4(case):
    fit = fitted(case)
    answers = zip(case.probes, RECORDED[case.name], strict=True)
    differences = [(probe.py, difference(case, probe, answer, fit)) for probe, answer in answers]
    assert not "\n".join(f"{code}: {found}" for code, found in differences if found)


@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize("holder", ["parquet", "dask", "batches"])
def test_rows_in_blocks_give_the_same_fit(df, formula, holder, tmp_path, monkeypatch):
    expected, data = lmer(formula, df, weights="w"), df.sort_values(["school", "arm"])
    if holder == "parquet":
        data.to_parquet(tmp_path / "rows.parquet", row_group_size=50)
        data = tmp_path / "rows.parquet"
    elif holder == "dask":
        data = dd.from_pandas(data, npartitions=4, sort=False)
    else:
        monkeypatch.setattr(mixed_model, "_CHUNK_CELLS", 200)
    fit = lmer(formula, data, weights="w")
    assert_same(fit, expected)
    assert_allclose(fit.predict(df), expected.predict(df), rtol=1e-6)
    assert_allclose(fit.predict(dd.from_pandas(df, npartitions=2)).compute(), expected.predict(df), rtol=1e-6)
    assert str(fit.summary()).split("Scaled")[1] == str(expected.summary()).split("Scaled")[1]


@pytest.mark.parametrize("formula", [*FORMULAS, "y ~ x + I(2 * x) + arm + (scale(x) | school)"])
def test_a_saved_fit_gives_the_same_numbers(df, formula, tmp_path):
    fit = lmer(f"{formula} + arm", df)
    fit.save(tmp_path / "fit.json")
    for copy in (load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(fit))):
        assert str(copy.summary()) == str(fit.summary())
        assert copy.predict(df[:9]).equals(fit.predict(df[:9]))
        assert copy.tidy(conf_int=True).equals(fit.tidy(conf_int=True))
        assert copy.ranef()["school"].equals(fit.ranef()["school"])
        assert str(copy.emmeans("arm").pairs()) == str(fit.emmeans("arm").pairs())
        assert_same(copy.update(data=df), fit)


def test_rows_of_weight_zero_take_no_part(df):
    weights = df.w.where((df.index % 5 > 0) & (df.school != "s03"), 0)
    fit = lmer("y ~ x + (x | school)", df, weights=weights)
    assert_same(fit, lmer("y ~ x + (x | school)", df[weights > 0], weights="w"))


@pytest.mark.parametrize("slope", ["x * 1e9", "x * 1e-9", "x + 1e6"])
def test_units_and_origin_of_a_slope_do_not_matter(df, slope):
    fit, moved = (lmer("y ~ x + (x | school)", each, "ML") for each in (df, df.assign(x=df.eval(slope))))
    assert_allclose(moved.loglik(), fit.loglik(), rtol=1e-9)
    assert_allclose(moved.fitted(), fit.fitted(), rtol=1e-6)


def test_update_and_by_give_the_fits_that_lmer_does(df, fit):
    assert_same(
        fit.update(". ~ . - arm - (x | school) + (1 | rater)", method="ML"), lmer("y ~ x + (1 | rater)", df, "ML")
    )
    fits = lmer("y ~ x + (1 | school)", df, by="room")
    assert_same(fits["b"], lmer("y ~ x + (1 | school)", df[df.room == "b"]))
    assert_allclose(fits.tidy().query("room == 'b'")["estimate"], fits["b"].tidy()["estimate"])


def test_excluded_rows_are_padded(df):
    fit = lmer("y ~ x + (1 | school)", df.assign(school=df.school.mask(df.index == 2)), na_action="exclude")
    assert fit.residuals().isna().tolist() == (df.index == 2).tolist()


def test_a_variance_of_zero_is_a_singular_fit(df):
    with pytest.warns(ModelWarning, match="singular"):
        singular = lmer("balanced ~ 1 + (1 | rater)", df)
    assert singular.is_singular()
    assert singular.varcorr()["vcov"][0] == 0
    assert "boundary (singular) fit" in str(singular.summary())


def test_a_search_that_did_not_converge_is_named(df, monkeypatch):
    search = mixed_model.optimum

    def cut_short(*arguments, **named):
        found = search(*arguments, **named)
        found.converged = False
        return found

    monkeypatch.setattr(mixed_model, "optimum", cut_short)
    with pytest.warns(ModelWarning, match="did not converge"):
        assert "did not converge" in str(lmer("y ~ x + (1 | school)", df).summary())


def test_new_groups_need_the_population(fit):
    row = {"x": [1.0], "arm": "low"}
    for newdata in (row, row | {"school": "new"}):
        with pytest.raises(DataError, match="random=False"):
            fit.predict(newdata)
        assert_allclose(fit.predict(newdata, random=False), fit.fixef().iloc[:3].sum())
    assert fit.predict(row | {"school": [None]}).isna().all()
    known = row | {"school": "s04"}
    assert_allclose(fit.augment(known)[".fitted"], fit.fixef().iloc[:3].sum() + fit.ranef()["school"].loc["s04"].sum())


def test_intervals_are_for_the_population(df, fit):
    at_origin = fit.predict({"x": [0], "arm": "control"}, random=False, interval="confidence")
    assert_allclose(at_origin[["lwr", "upr"]], fit.tidy(conf_int=True)[["conf.low", "conf.high"]][:1])
    for options in ({"interval": "confidence"}, {"se_fit": True}, {"type": "terms"}):
        with pytest.raises(ModelError, match="random=False"):
            fit.predict(df, **options)
    with pytest.raises(ModelError, match="no prediction interval"):
        fit.predict(df, interval="prediction")


def test_tidy_names_the_deviations_and_correlations(fit):
    assert fit.tidy().query("effect == 'ran_pars'")[["group", "term"]].to_numpy().tolist() == [
        ["school", "sd__(Intercept)"],
        ["school", "sd__x"],
        ["school", "cor__(Intercept).x"],
        ["Residual", "sd__Observation"],
    ]


def test_compare_shows_deviations_and_groups(df, fit):
    lines = [line.split() for line in str(compare(fit, ols("y ~ x", df))).splitlines()]
    assert ["SD:", "x", "|", "school", f"{fit.varcorr()['sdcor'][1]:.3f}"] in lines
    assert ["Groups:", "school", "12"] in lines


@pytest.mark.parametrize("random", ["(1 | school)", "(1 | school/room)"])
def test_boot_draws_whole_groups_and_tells_copies_apart(df, random):
    """With two schools, a replicate is the data again, or two copies of one school."""
    two = df[df.school.isin(["s01", "s02"])]
    formula = f"y ~ x + {random}"
    draws = lmer(formula, two).boot(12, seed=1).draws.to_numpy()
    possible = [lmer(formula, two).coef()]
    for _, one in two.groupby("school"):
        copies = one.iloc[np.tile(np.arange(len(one)), 2)].assign(school=np.repeat([1, 2], len(one)))
        with pytest.warns(ModelWarning, match="singular"):
            possible.append(lmer(formula, copies).coef())
    distances = np.abs(draws[:, np.newaxis] - np.array(possible)).max(axis=2)
    assert distances.min(axis=1).max() < 1e-5
    assert distances.min(axis=0).max() < 1e-5


def test_cv_predicts_left_out_groups_from_the_population(df):
    formula = "y ~ x + (1 | school)"
    errors = [
        rows.y - lmer(formula, df.drop(rows.index)).predict(rows, random=False) for _, rows in df.groupby("school")
    ]
    assert_allclose(lmer(formula, df).cv("loo").error, np.mean(np.concatenate(errors) ** 2))


def test_crossed_groups_cannot_be_resampled(df):
    with pytest.raises(ModelError, match="crossed"):
        lmer("y ~ x + (1 | school) + (1 | rater)", df).boot(5)


@pytest.mark.parametrize(
    ("formula", "reason"),
    [
        ("y ~ x + (1 | one)", "only one level"),
        ("y ~ x + (1 | row)", "as many levels as there are rows"),
        ("y ~ x + (x | pair)", "360 random effects for 360 rows"),
        ("y ~ x + (odd | rater)", "constant within every group"),
        ("y ~ x + (arm || school)", "repeats what another says"),
        ("y ~ x + (1 | school) + (x | school)", "twice"),
        ("y ~ x + (1 | school:room) + (1 | room:school)", "twice"),
        ("y ~ x + (1 | rater) + (1 | renamed)", "same groups"),
        ("y ~ x + (x + I(2 * x) | school)", "combination of those before it"),
        ("y ~ school + (1 | school)", "fixed or random, not both"),
        ("one ~ x + (1 | school)", "is constant"),
        ("renamed ~ x + (1 | rater)", "constant within every group"),
        ("y ~ x + (I(x * 1e-170) | school)", "Rescale"),
        ("y ~ x + (I(x * 1e170) | school)", "Rescale"),
        ("I(y * 1e160) ~ x + (1 | school)", "Rescale"),
    ],
)
def test_a_model_that_is_not_identified_is_refused(df, formula, reason):
    wider = df.assign(one=1, row=df.index, pair=df.index // 2, odd=df.rater % 2, renamed=20 - df.rater)
    with pytest.raises(ModelError, match=reason):
        lmer(formula, wider)


def test_each_function_names_the_right_one(df):
    with pytest.raises(FormulaError, match="use ols"):
        lmer("y ~ x", df)
    for function in (ols, gls, glm):
        with pytest.raises(FormulaError, match=r"Use lmer.*no glmer"):
            function("y ~ x + (1 | school)", df)


def test_a_refused_factor_slope_names_models_that_fit(df):
    halves = df.assign(half=np.where(df.school < "s06", "first", "second"))
    for slope in ("(arm || school)", "(0 + half | school)"):
        with pytest.raises(ModelError, match=r"\(1 \| school/f\).*as.numeric\(f == 'level'\)"):
            lmer(f"y ~ x + {slope}", halves)
    own = [f"(0 + as.numeric(half == '{level}') | school)" for level in ("first", "second")]
    fit = lmer(f"y ~ x + {' + '.join(own)}", halves)
    is_first = fit.ranef()["school"].index < "s06"
    assert_allclose(fit.ranef()["school"].to_numpy()[np.column_stack([~is_first, is_first])], 0, atol=1e-9)


def test_levels_are_named_as_in_r(df):
    effects = lmer("y ~ x + (1 | school/room) + (1 | rater)", df.astype({"rater": float})).ranef()
    first_levels = effects.to_frame().groupby("grpvar")["grp"].first()
    assert first_levels.to_dict() == {"room:school": "a:s00", "school": "s00", "rater": "0"}
    assert "a:s00" in [tick.get_text() for tick in effects.plot().axes[0].get_yticklabels()]


def test_ngrps_counts_the_levels_in_the_rows_used(df):
    summary = lmer("y ~ x + (1 | rater) + (1 | school/room)", df, subset="school != 's03'").summary()
    assert list(summary.ngrps.items()) == [("room:school", 33), ("school", 11), ("rater", 8)]


@pytest.mark.parametrize("kind", [1, 2])
def test_rows_of_weight_zero_have_no_part_in_the_hypotheses_of_terms(df, kind):
    formula, data = "y ~ x * arm + (1 | school)", df.assign(w=df.w.where(df.x < 2.5, 0))
    expected = lmer(formula, data[data.w > 0], weights="w").anova(type=kind)
    assert_allclose(lmer(formula, data, weights="w").anova(type=kind), expected, rtol=1e-6)


def test_drop1_tests_only_what_an_aliased_column_would_not_replace(df):
    data = df.assign(twice=2e6 * df.z, is_low=(df.arm == "low") * 1.0)
    found = lmer("y ~ x + z + arm + twice + is_low + (1 | school)", data).drop1()
    assert found["NumDF"].tolist() == [1, 0, 1, 0, 0]
    expected = lmer("y ~ x + z + is_low + I(arm == 'strong') + (1 | school)", data).drop1()
    assert_allclose(found.loc[["x", "arm"]], expected.iloc[[0, 3]], rtol=1e-6)


def test_negative_correlations_are_one_space_apart_as_in_lme4(df):
    printed = str(lmer("y ~ x + (arm | school)", df.assign(y=df.y.where(df.arm != "low", -df.y))).summary())
    last_effect = next(line for line in printed.splitlines() if line.startswith("          armstrong"))
    assert re.search(r"\d -0\.\d\d *$", last_effect)


def test_correlations_are_aligned_within_each_term():
    random = np.random.default_rng(0)
    a, b = random.integers(20, size=(2, 600))
    x = random.normal(size=600)
    of_a, of_b = random.normal(size=(2, 2, 20))
    y = of_a[0, a] + (of_a[0, a] + of_a[1, a]) * x + of_b[0, b] - (of_b[0, b] + of_b[1, b]) * x
    fit = lmer("y ~ x + (x | a) + (x | b)", {"y": y + random.normal(size=600), "x": x, "a": a, "b": b})
    header, _, positive, _, negative = str(fit).split("Random effects:\n")[1].splitlines()[:5]
    start = header.index("Corr")
    assert (positive[start : start + 2], negative[start : start + 3]) == ("0.", "-0.")
