import copy
import pickle

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

from olsformula import DataError, glm, gls, ols
from tests.checks import close

MAKERS = {
    "ols": lambda data: ols("y ~ poly(x, 2) + g", data, weights="w", subset="x > 1"),
    "vectors": lambda data: ols("y ~ I(x * k) + g", data, weights=np.asarray(data["w"]), env={"k": 2, "no": "SECRET"}),
    "robust": lambda data: ols("y ~ x + g", data).robust(cluster="firm"),
    "CR2": lambda data: ols("y ~ x + g", data).robust("CR2", cluster="firm"),
    "updated": lambda data: ols("y ~ x + g + z", data).update(". ~ . - z"),
    "glm": lambda data: glm("count ~ x + g", data, "poisson"),
    "gls": lambda data: gls("y ~ x + g", data, "corCompSymm(form = ~ 1 | firm)", "varExp(form = ~ w)"),
}


def holds(blob, column):
    return any(value.tobytes() in blob for value in np.asarray(column, dtype=float))


def round_trip(thing):
    return pickle.loads(pickle.dumps(thing))


@pytest.mark.parametrize("wrap", [lambda frame: frame, pl.from_pandas, pa.Table.from_pandas])
@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_a_pickle_holds_only_what_the_fit_uses(df, make, wrap):
    fit = make(wrap(df.assign(note="SECRET")))
    blob = pickle.dumps(fit)
    assert b"SECRET" not in blob
    assert not holds(blob, df["z"])
    loaded = round_trip(pickle.loads(blob))
    assert str(loaded.summary()) == str(fit.summary())
    assert loaded.predict(df).equals(fit.predict(df))
    assert loaded.residuals().equals(fit.residuals())
    close(loaded.update(". ~ . - g").vcov(), fit.update(". ~ . - g").vcov())


def test_a_column_that_a_method_once_read_is_left_out(df):
    fit = ols("y ~ x", df)
    fit.add1("~ . + z")
    fit.vcov(cluster="w")
    assert not holds(pickle.dumps(fit), df[["z", "w"]].to_numpy().ravel())
    assert not holds(pickle.dumps(fit.summary()), df["z"])


@pytest.mark.parametrize("duplicate", [round_trip, copy.deepcopy])
@pytest.mark.parametrize(
    "method",
    [
        lambda fit: fit.update(". ~ . + z").coef(),
        lambda fit: fit.update(weights="w").coef(),
        lambda fit: fit.add1("~ . + z").fillna(0),
        lambda fit: fit.step("~ . + z + g", trace=False).coef(),
        lambda fit: fit.robust(cluster="firm").vcov(),
        lambda fit: fit.vcov(cluster="firm"),
    ],
)
def test_a_method_that_needs_another_column_asks_for_data(df, duplicate, method):
    fit = ols("y ~ x", df)
    with pytest.raises(DataError, match=r"fit.update\(data=df\)"):
        method(duplicate(fit))
    close(method(duplicate(fit).update(data=df)), method(fit))


def test_a_group_holds_no_other_rows(df):
    blob = pickle.dumps(ols("y ~ x", df, by="g", weights=df["w"])["b"])
    assert not holds(blob, df.loc[df["g"] != "b", ["y", "w"]].to_numpy().ravel())
    close(pickle.loads(blob).update(". ~ 1").coef(), ols("y ~ 1", df[df["g"] == "b"], weights="w").coef())


@pytest.mark.parametrize(("formula", "by"), [("y ~ x", "g"), ("y ~ x", ["g", "event"]), ("cbind(y, w) ~ x", None)])
def test_many_fits_hold_only_what_they_use(df, formula, by):
    fits = ols(formula, df, by=by)
    assert not holds(pickle.dumps(fits), df["z"])
    loaded = round_trip(round_trip(fits))
    assert str(loaded.summary()) == str(fits.summary())
    assert loaded.predict().equals(fits.predict())
    assert loaded.predict(df).equals(fits.predict(df))
