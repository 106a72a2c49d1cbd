"""Old files load, and bad ones are refused."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from olsformula import DataError, ModelError, examples, glm, load, ols
from olsformula.storage.files import checksum

VERSION_1 = Path(__file__).parent / "version_1"
ANSWERS = json.loads((VERSION_1 / "answers.json").read_text())
OF_KINDS = json.loads((VERSION_1 / "kinds" / "answers.json").read_text())
TEXT = (VERSION_1 / "ols.json").read_text()


@pytest.mark.parametrize("name", ANSWERS["fits"])
@pytest.mark.filterwarnings("ignore:The multi-way")
def test_version_1_loads(name):
    fit, expected = load(VERSION_1 / f"{name}.json"), ANSWERS["fits"][name]
    np.testing.assert_allclose(fit.tidy(conf_int=True).select_dtypes("number"), expected["table"], rtol=1e-9)
    np.testing.assert_allclose(fit.predict(ANSWERS["new"], interval="confidence"), expected["predictions"], rtol=1e-9)


@pytest.mark.parametrize("name", OF_KINDS["fits"])
def test_each_further_kind_of_version_1_loads(name):
    fit, expected = load(VERSION_1 / "kinds" / f"{name}.json"), OF_KINDS["fits"][name]
    assert str(fit.summary()) == expected["summary"]
    np.testing.assert_allclose(fit.tidy().select_dtypes("number"), expected["table"], rtol=1e-9)
    if "predictions" in expected:
        np.testing.assert_allclose(fit.predict(OF_KINDS["new"]), expected["predictions"], rtol=1e-9)


def with_new_checksum(text):
    document = json.loads(text)
    return json.dumps(document | {"sha256": checksum(document["content"])})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        (TEXT[:-40], "cut short"),
        ("a,b\n1,2\n", "not a saved fit"),
        ('{"a": 1}', "not a saved fit"),
        (TEXT.replace('"version":1', '"version":2'), "newer"),
        (TEXT.replace('"intercept":true', '"intercept":false'), "changed after"),
        (with_new_checksum(TEXT.replace('"intercept":true', '"intercept":false')), "damaged"),
        (with_new_checksum(TEXT.replace('"type":"array"', '"type":"unknown"')), "damaged"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_refused(text, message, tmp_path):
    (tmp_path / "fit.json").write_text(text)
    with pytest.raises(DataError, match=message):
        load(tmp_path / "fit.json")


def test_the_json_is_strict_and_a_failed_write_keeps_the_old_file(tmp_path, monkeypatch):
    path, df = tmp_path / "fit.json", examples.plants()
    glm("flowers ~ light", df, "quasipoisson").save(path)
    before = json.loads(path.read_text(), parse_constant=pytest.fail)

    def full_disk(descriptor):
        raise OSError("no space")

    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match="no space"):
        ols("weight ~ light", df).save(path)
    assert (json.loads(path.read_text()), list(tmp_path.iterdir())) == (before, [path])


def test_profile_intervals_are_kept_at_95_percent():
    with pytest.raises(ModelError, match="saved fit does not hold"):
        load(VERSION_1 / "glm.json").confint(level=0.9)


@pytest.mark.parametrize("by", ["day", "band", ["flag", "day"]])
def test_groups_keep_their_keys(by, tmp_path):
    df = examples.plants()
    df = df.assign(flag=df.index % 2 == 0, band=pd.cut(df.index, 2))
    df["day"] = pd.Timestamp("2024-01-01", tz="UTC") + pd.to_timedelta(df.index % 3, "D")
    fits = ols("weight ~ light", df, by=by)
    fits.save(tmp_path / "fits.json")
    loaded = load(tmp_path / "fits.json")
    assert list(loaded) == list(fits)
    pd.testing.assert_series_equal(loaded.predict(df), fits.predict(df), check_exact=True)
