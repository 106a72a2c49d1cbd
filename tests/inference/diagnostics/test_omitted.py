import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from olsformula import ols
from olsformula.inference.diagnostics.omitted import find_grouping


def grouping_of(fit):
    return find_grouping(fit._model, fit._model.data.sample, np.asarray(fit.residuals()))


def clustered(rows=240, groups=20, effect=1.0, seed=0):
    random = np.random.default_rng(seed)
    codes = random.permutation(np.arange(rows) % groups)
    frame = pd.DataFrame({"x": random.normal(size=rows), "herd": [f"h{code}" for code in codes]})
    frame["y"] = frame["x"] + effect * random.normal(size=groups)[codes] + random.normal(size=rows)
    frame["colour"] = random.choice(["red", "green", "blue"], rows)
    return frame


def test_the_figures_are_those_of_an_analysis_of_variance():
    frame = clustered(effect=0.5)
    frame["y"] = frame["y"].clip(-2, 2)
    found = grouping_of(ols("y ~ 1", frame))
    anova = stats.f_oneway(*[rows["y"] for _, rows in frame.groupby("herd")])
    assert (found.name, found.levels, found.is_term) == ("herd", 20, False)
    assert found.share == pytest.approx(frame.groupby("herd")["y"].transform("mean").var() / frame["y"].var())
    assert found.intraclass_correlation == pytest.approx((anova.statistic - 1) / (anova.statistic + 11))
    assert found.p_value == pytest.approx(2 * anova.pvalue)


def test_many_unrelated_columns_seldom_give_a_false_alarm():
    alarms = 0
    for seed in range(60):
        random = np.random.default_rng(seed)
        others = pd.DataFrame(random.integers(0, 10, (80, 30))).add_prefix("c").astype(str)
        alarms += grouping_of(ols("y ~ x", clustered(80, effect=0, seed=seed).join(others))).p_value < 0.05
    assert alarms <= 6


@pytest.mark.parametrize(
    "derived",
    [
        lambda y: y > 0,
        lambda y: pd.qcut(y, 4),
        lambda y: y.round().astype(int),
        lambda y: np.where(y > 1, "pass", "fail"),
        lambda y: np.arange(len(y)),
        lambda y: [f"row {row}" for row in range(len(y))],
    ],
)
def test_recodings_of_the_response_and_row_numbers_are_no_groupings(derived):
    frame = clustered()
    assert grouping_of(ols("y ~ x", frame.assign(group=derived(frame["y"])))).name == "herd"


def test_a_flag_for_one_value_of_the_response_is_no_grouping():
    frame = clustered()
    frame.loc[::3, "y"] = 2.0
    assert grouping_of(ols("y ~ x", frame.assign(works=frame["y"] != 2))).name == "herd"


def test_an_effect_that_parts_the_responses_is_still_a_grouping():
    frame = clustered(effect=0)
    frame["y"] += 30 * (frame["colour"] == "red") - 30 * (frame["colour"] == "blue")
    found = grouping_of(ols("y ~ x", frame))
    assert (found.term, found.is_term) == ("colour", True)


def test_whole_numbers_count_as_ids_but_not_as_measurements():
    frame = clustered()
    frame["pen"] = frame.pop("herd").str[1:].astype(int)
    frame["age"] = np.random.default_rng(1).integers(20, 40, len(frame))
    frame["y"] += 0.5 * frame["age"]
    assert grouping_of(ols("y ~ x + age", frame)).term == "factor(pen)"
    assert grouping_of(ols("y ~ x", frame.drop(columns="pen"))).p_value > 0.01


def test_an_id_that_the_model_takes_as_a_number_is_found():
    frame = clustered()
    frame["subject"] = frame.pop("herd").str[1:].astype(int)
    found = grouping_of(ols("y ~ x + subject", frame))
    assert (found.name, found.is_predictor) == ("subject", True)


def test_gaps_and_odd_columns_are_borne():
    frame = clustered()
    frame.loc[:9, "herd"] = None
    frame.loc[5:14, "x"] = np.nan
    frame = frame.assign(lists=[[1]] * 240, z=1j, empty=np.nan, none=None, endless=np.inf, mixed=[1, "a"] * 120)
    frame[3] = pd.array([1, None, 2] * 80)
    found = grouping_of(ols("y ~ x", frame))
    assert (found.name, found.missing, len(found.codes), found.codes[0]) == ("herd", 5, 230, 20)


@pytest.mark.parametrize(("library", "reader"), [("polars", "from_pandas"), ("pyarrow", "table")])
def test_other_frames_give_the_same_answer(library, reader):
    frame = clustered().assign(lists=[[1]] * 240)
    converted = getattr(pytest.importorskip(library), reader)(frame)
    expected = grouping_of(ols("y ~ x", frame, subset="x > -1"))
    assert grouping_of(ols("y ~ x", converted, subset="x > -1")).p_value == pytest.approx(expected.p_value)


def test_a_pickle_has_no_other_columns_to_search():
    assert grouping_of(pickle.loads(pickle.dumps(ols("y ~ x", clustered())))) is None


def test_large_data_are_searched_without_tying_the_fit_to_their_other_columns():
    random = np.random.default_rng(0)
    ids, x = np.arange(200_000) // 4, random.normal(size=200_000)
    y = x + random.normal(size=50_000)[ids] + random.normal(size=200_000)
    fit = ols("y ~ x", pd.DataFrame({"x": x, "y": y, "id": ids}, copy=False))
    found = grouping_of(fit)
    assert (found.levels, found.intraclass_correlation) == (50_000, pytest.approx(0.5, abs=0.02))
    ids[0] = 7
    assert len(fit.residuals()) == 200_000


def test_a_count_whose_values_mostly_occur_once_is_no_grouping():
    random = np.random.default_rng(0)
    votes = np.concatenate([np.arange(60) % 20, 20 + np.arange(30) ** 2])
    frame = pd.DataFrame({"votes": votes, "y": random.normal(size=90) * (1 + votes)}).sample(frac=1, random_state=0)
    assert grouping_of(ols("y ~ 1", frame)) is None
