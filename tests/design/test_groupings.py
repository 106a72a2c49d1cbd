"""Groupings are held to pandas' own groups, on each path that data can take."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest

from olsformula import ols
from olsformula.design.data import prepare
from olsformula.design.groupings import with_groupings, without_empty_levels, without_levels, without_singletons
from olsformula.design.request import Request
from olsformula.errors import DataError
from olsformula.language.formula import read_formula
from olsformula.language.parser import parse
from olsformula.sources.opening import open_source
from olsformula.storage.encoding import decoded_fields, encoded_fields
from olsformula.storage.recipes import call_fields, restored_recipe

KINDS = {
    "from zero": lambda ids: ids,
    "negative": lambda ids: (ids * 6 - 120).astype(np.int8),
    "unsigned": lambda ids: ids.astype(np.uint64) + np.uint64(2**63),
    "long": lambda ids: ids * 7919 + 2**62,
    "long with gaps": lambda ids: pd.Series(ids + 2**62, dtype="Int64").mask(ids == 5),
    "float": lambda ids: np.where(ids == 5, np.nan, ids / 4),
    "text": lambda ids: pd.Series([f"firm {each}" for each in ids]).mask(ids == 5),
    "category": lambda ids: pd.Categorical(ids, categories=np.arange(90)[::-1]),
    "text category": lambda ids: pd.Categorical([f"c{each}" for each in ids], [f"c{each}" for each in range(2000)]),
    "date": lambda ids: pd.Timestamp("2020-01-01") + pd.to_timedelta(ids, unit="D"),
    "zoned": lambda ids: pd.Timestamp("2020-01-01", tz="Asia/Tokyo") + pd.to_timedelta(ids, unit="h"),
    "boolean": lambda ids: ids % 2 == 0,
}


@pytest.fixture(params=["pandas", "polars", "arrow", "parquet", "dask"])
def stored(request, tmp_path):
    def store(frame):
        if request.param == "pandas":
            return frame
        arrow = pytest.importorskip("pyarrow")
        if request.param == "polars":
            return pytest.importorskip("polars").from_pandas(frame)
        if request.param == "arrow":
            return arrow.Table.from_pandas(frame)
        if request.param == "dask":
            return pytest.importorskip("dask.dataframe").from_pandas(frame, npartitions=3)
        for number, rows in enumerate(np.array_split(np.arange(len(frame)), 3)):
            frame.iloc[rows].to_parquet(tmp_path / f"{number}.parquet", index=False)
        return tmp_path

    return store


def panel(rows=120, levels=40, seed=0):
    random = np.random.default_rng(seed)
    ids = {name: random.integers(levels, size=rows) for name in "abc"}
    return pd.DataFrame({"y": np.arange(rows, dtype=float), "x": random.normal(size=rows), **ids})


def grouped(formula, frame, **options):
    source = open_source(frame)
    read = read_formula(formula, source.names, accepts=["absorbed"])
    request = Request(read, **{name: parse(text) for name, text in options.items()})
    return with_groupings(prepare(request, source), {each.written.text: each.factors for each in read.absorbed})


def level_of_each_row(data, name):
    """The label of each kept row, by its response, which numbers the rows."""
    grouping, design = data.recipe.groupings[name], data.design()

    def step(frame):
        return [pair for batch in design.batches(frame, ()) for pair in zip(batch.response, grouping.codes(batch))]

    labels = grouping.labels.tolist()
    pairs = data.fold(step, lambda first, second: first + second)
    assert {code for _, code in pairs} == set(range(grouping.size))
    assert data.census.kept == len(pairs)
    return {int(row): labels[code] for row, code in pairs}


def new_labels(recipe, name, new):
    grouping = recipe.groupings[name]
    codes = grouping.all_codes(recipe.new_frame(open_source(new)))
    return [grouping.labels[code] if code >= 0 else None for code in codes]


def without_singletons_by_pandas(frame, names):
    while True:
        is_alone = np.any([frame.groupby(name)["y"].transform("size") == 1 for name in names], axis=0)
        if not is_alone.any():
            return frame
        frame = frame[~is_alone]


@pytest.mark.parametrize("kind", KINDS)
def test_each_row_has_its_own_value_as_its_level(kind, stored):
    frame = panel().assign(a=lambda frame: KINDS[kind](frame["a"].to_numpy()))
    found = level_of_each_row(grouped("y ~ x | a", stored(frame)), "a")
    assert found == dict(zip(frame["a"].dropna().index, frame["a"].dropna().tolist()))


@pytest.mark.parametrize("kind", KINDS)
def test_new_rows_find_their_levels_after_pickling_and_saving(kind):
    frame = panel().assign(a=lambda frame: KINDS[kind](frame["a"].to_numpy())).dropna()
    data = grouped("y ~ x | a + a^b", frame)
    document = json.loads(json.dumps(encoded_fields(call_fields(data.recipe))))
    for recipe in (data.recipe, pickle.loads(pickle.dumps(data)).recipe, restored_recipe(decoded_fields(document), {})):
        assert new_labels(recipe, "a", frame[::-3]) == frame["a"][::-3].tolist()
        assert new_labels(recipe, "a^b", frame[:9]) == list(zip(frame["a"][:9].tolist(), frame["b"]))


def test_combinations_with_a_subset_and_gaps(stored):
    frame = panel(levels=4).assign(b=lambda frame: frame["b"].map("b{}".format), c=lambda frame: frame["c"] * 10**17)
    frame.loc[::7, "x"] = np.nan
    data = grouped("y ~ x | factor(a)^b^c", stored(frame), subset="a != 2")
    kept = frame.dropna().query("a != 2")
    assert level_of_each_row(data, "factor(a)^b^c") == dict(zip(kept.index, zip(kept["a"], kept["b"], kept["c"])))


@pytest.mark.parametrize("fitted", [np.int64, np.float32, "category", str])
@pytest.mark.parametrize("new", [np.int16, np.uint64, np.float64, "category", "Int64", str])
def test_new_rows_match_by_value(fitted, new):
    frame = pd.DataFrame({"y": [1.0, 2, 3, 4], "g": pd.Series([7, 3, 7, 3]).astype(fitted)})
    recipe = grouped("y ~ 1 | factor(g)", frame).recipe
    found = new_labels(recipe, "factor(g)", pd.DataFrame({"g": pd.Series([3, 4, 7]).astype(new)}))
    assert [each and int(each) for each in found] == [3, None, 7]


def test_near_values_are_not_levels():
    recipe = grouped("y ~ 1 | g", pd.DataFrame({"y": [1.0, 2, 3], "g": [3, 2**60 + 1, -1]})).recipe
    assert new_labels(recipe, "g", pd.DataFrame({"g": [3.5, 2.0**60, np.nan, 3.0]})) == [None, None, None, 3]
    assert new_labels(recipe, "g", pd.DataFrame({"g": np.array([2**64 - 1], dtype=np.uint64)})) == [None]


@pytest.mark.parametrize("names", ["a", "ab", "abc"])
def test_singletons_go_until_none_is_left(names, stored):
    frame = panel(rows=150, levels=50, seed=1)
    frame["w"] = np.where(frame.index % 11 == 0, 0.0, 2.0)
    data, dropped = without_singletons(grouped("y ~ x | a + b + c", stored(frame), weights="w"), names)
    weighted = without_singletons_by_pandas(frame[frame["w"] > 0], list(names))
    assert dropped == (frame["w"] > 0).sum() - len(weighted) > 0
    kept = frame[np.all([frame[name].isin(weighted[name]) for name in "abc"], axis=0)]
    for name in "abc":
        assert level_of_each_row(data, name) == kept[name].to_dict()


def test_a_long_chain_of_singletons(stored):
    links = np.arange(2400)
    frame = pd.DataFrame({"a": np.r_[links // 2, -1, -1], "b": np.r_[(links + 1) // 2, -1, -1], "y": np.arange(2402.0)})
    data, dropped = without_singletons(grouped("y ~ 1 | a + b", stored(frame)), "ab")
    assert dropped == 2400
    assert level_of_each_row(data, "a") == {2400: -1, 2401: -1}
    assert data.sample.size == 2


def test_only_singletons_are_refused():
    with pytest.raises(DataError, match="each is alone in its level of 'y'"):
        without_singletons(grouped("x ~ 1 | y", panel()), ["y"])


def test_dropped_levels_take_those_of_factors_with_them(stored):
    frame = panel(levels=6).assign(f=lambda frame: np.where(frame["a"] == 0, "o", np.where(frame["b"] < 3, "p", "q")))
    data = grouped("y ~ f | a + f^b", stored(frame))
    data = without_levels(data, {"a": data.recipe.groupings["a"].labels == 0})
    kept = frame[frame["a"] != 0]
    assert data.variables["f"].levels == ("p", "q")
    assert level_of_each_row(data, "f^b") == dict(zip(kept.index, zip(kept["f"], kept["b"])))


def test_resampled_rows_keep_their_levels():
    frame = panel()
    data = grouped("y ~ x | a", frame).resampled(np.arange(0, 120, 9), {})
    assert level_of_each_row(without_empty_levels(data), "a") == frame["a"][::9].to_dict()


@pytest.mark.parametrize("kind", ["from zero", "long", "text", "whole float", "many categories"])
def test_thousands_of_levels(kind, stored):
    kinds = KINDS | {
        "whole float": lambda ids: np.where(ids == 5, np.nan, ids - 700.0),
        "many categories": lambda ids: pd.Categorical([f"c{each}" for each in ids]),
    }
    frame = panel(rows=6000, levels=2500).assign(a=lambda frame: kinds[kind](frame["a"].to_numpy()))
    data, _ = without_singletons(grouped("y ~ x | a + b", stored(frame)), "ab")
    kept = without_singletons_by_pandas(frame.dropna(), ["a", "b"])
    assert level_of_each_row(data, "a") == kept["a"].to_dict()
    assert new_labels(data.recipe, "a", kept[::5]) == kept["a"][::5].tolist()


@pytest.mark.parametrize("kind", ["long", "text", "category"])
def test_a_fit_on_groupings_is_the_fit_with_dummies(kind, stored):
    numbered = panel(rows=200, levels=80).assign(b=lambda frame: frame["b"] % 4).query("a != 5").reset_index(drop=True)
    frame = numbered.assign(a=KINDS[kind](numbered["a"].to_numpy()))
    kept = without_singletons_by_pandas(numbered, ["a"])
    columns = pd.get_dummies(kept[["x", "a", "b"]], columns=["a", "b"], dtype=float).to_numpy()
    expected = np.linalg.lstsq(columns, kept["y"].to_numpy(), rcond=None)[0]
    fit = ols("y ~ x | a + b", stored(frame))
    assert fit.nobs() == len(kept) < len(frame)
    assert fit.coef()["x"] == pytest.approx(expected[0], rel=1e-9)
    np.testing.assert_allclose(fit.predict(frame.loc[kept.index]), columns @ expected, rtol=1e-8)
