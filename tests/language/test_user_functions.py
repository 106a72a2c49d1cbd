"""A user's function gives the right values or is refused by name, on new rows and in blocks."""

import pickle

import formulaic
import numpy as np
import pandas as pd
import pytest
from formulaic.transforms import TRANSFORMS, stateful_transform
from scipy.stats import rankdata

from olsformula import FormulaError, ols
from tests.checks import close, same_fit

WEIGHTS = np.array([[1.0, 0.3], [-1.0, 0.7]])


def winsorised(x):
    return np.clip(x, x.mean() - 4 * x.std(), x.mean() + 4 * x.std())


def filled(x):
    return pd.Series(x).fillna(pd.Series(x).median())


def demeaned(x, groups):
    return x - pd.Series(x).groupby(groups).transform("mean")


def lumped(g):
    return np.where(pd.Series(g).groupby(g).transform("size") < 60, "other", g)


OF_OTHER_ROWS = {
    "f(gappy)": filled,
    "f(gappy, 0)": lambda x, _: pd.Series(x).ffill(),
    "f(x)": rankdata,
    "f(z)": np.cumsum,
    "f(x, firm)": demeaned,
    "f(x, 0.99)": lambda x, level: np.minimum(x, np.quantile(x, level)),
    "f(count)": lambda x: x - x.min(),
    "f(g)": lumped,
    "f(firm)": lambda x: pd.factorize(x)[0],
    "f(x > 5)": lambda x: x / x.sum(),
    "f(w)": lambda x: pd.qcut(x, 3, labels=[*"lmh"]),
    "f(cbind(x, z))": lambda x: x - x.mean(axis=0),
}
# Each with the same in the formula language.
BY_ROW = [
    ("f(x, at = 4)", lambda x, at: np.maximum(x - at, 0), "pmax(x - 4, 0)"),
    ("f(x)", np.log, "log(x)"),
    ("f(gappy)", np.nan_to_num, "ifelse(is.na(gappy), 0, gappy)"),
    ("f(x, mean(x))", lambda x, centre: (x - centre) ** 2, "I((x - mean(x))^2)"),
    ("f(x, c(3, 6))", lambda x, cuts: np.searchsorted(cuts, x), "findInterval(x, c(3, 6))"),
    ("f(g)", lambda g: [each.upper() for each in g], "toupper(g)"),
    ("f(factor(g))", lambda g: g.codes, "I(as.numeric(factor(g)) - 1)"),
    ("f(x > 5, z)", lambda high, z: np.where(high, z, 0), "ifelse(x > 5, z, 0)"),
    ("f(cbind(x, z))", lambda x: x @ WEIGHTS, "cbind(x - z, 0.3 * x + 0.7 * z)"),
    ("f(w)", lambda x: pd.cut(x, [0, 2, 4]), "ordered(cut(w, c(0, 2, 4)))"),
]


@stateful_transform
def imputed(x, times=1, _state=None):
    _state.setdefault("mean", x.mean())
    _state["calls"] = _state.get("calls", 0) + 1
    return x.fillna(_state["mean"]) * times


@pytest.fixture
def df(df):
    return df.assign(gappy=df["count"].astype(float).mask(df.index.isin([41, 150])))


def stored(blocks, folder):
    for number, block in enumerate(blocks):
        block.to_parquet(folder / f"part-{number:02}.parquet", index=False)
    return folder


def uneven_blocks(frame):
    return [frame[:1], frame[1:40], frame[40:42], frame[42:]]


@pytest.mark.parametrize("term", OF_OTHER_ROWS)
def test_a_function_of_other_rows_fits_in_memory_and_is_refused_elsewhere(df, tmp_path, term):
    env = {"f": OF_OTHER_ROWS[term]}
    fit = ols(f"y ~ {term}", df, env=env)
    for new in (df[:1], df[5:9], df):
        with pytest.raises(FormulaError, match=r"in f\(.*for new rows.*other rows.*stateful_transform"):
            fit.predict(new)
    with pytest.raises(FormulaError, match=r"in f\(.*in blocks"):
        ols(f"y ~ {term}", stored(uneven_blocks(df), tmp_path), env=env)


def test_in_memory_it_sees_all_the_rows(df):
    expected = ols("y ~ I(x - ave(x, firm))", df).coef()
    close(ols("y ~ f(x, firm)", df, env={"f": demeaned}).coef(), expected)


@pytest.mark.parametrize(
    ("run", "new"),
    [
        (filled, [np.nan]),
        (filled, [np.nan, 100.0]),
        (filled, [np.nan] * 3),
        (filled, [*np.linspace(1, 9, 5000), np.nan, 2.0]),
        (winsorised, [100.0]),
        (winsorised, [100.0] * 1000),
        (lambda x: x / max(10, x.max()), [20.0]),
    ],
)
@pytest.mark.filterwarnings("ignore:Mean of empty slice")  # from the user's own median of only NaN, on pandas 2.2
def test_a_dependence_that_only_new_rows_bring_out_is_refused(df, run, new):
    fit = ols("y ~ f(x)", df, env={"f": run})
    with pytest.raises(FormulaError, match=r"in f\(x\).*for new rows"):
        fit.predict({"x": new})
    close(fit.predict(df[:3]), fit.fitted()[:3])


def test_one_imputed_row_among_many_is_found():
    x = np.random.default_rng(1).integers(0, 3, 50_000).astype(float)
    x[31_337] = np.nan
    fit = ols("y ~ f(x)", {"x": x, "y": np.arange(len(x))}, env={"f": filled})
    with pytest.raises(FormulaError, match="for new rows"):
        fit.predict({"x": [1.0]})


def test_a_dependence_between_blocks_is_refused(df, tmp_path):
    """Within a block each firm has one row, and the year has one value."""
    panel = df.assign(year=df.index % 10)
    folder = stored((block for _, block in panel.groupby("year")), tmp_path)
    for term, run in [("f(x, firm)", demeaned), ("f(year)", lambda year: year - year.min())]:
        with pytest.raises(FormulaError, match=r"in f\(.*in blocks"):
            ols(f"y ~ {term}", folder, env={"f": run})


@pytest.mark.parametrize(("term", "run", "built_in"), BY_ROW, ids=[case[0] for case in BY_ROW])
def test_a_function_of_one_row_works_everywhere(df, tmp_path, term, run, built_in):
    expected = ols(f"y ~ {built_in}", df)
    for data in (df, stored(uneven_blocks(df), tmp_path)):
        fit = ols(f"y ~ {term}", data, env={"f": run})
        close(fit.coef(), expected.coef())
        for new in (df[:0], df[41:42], df[df["g"] == "c"], df):
            close(fit.predict(new), expected.predict(new))


def test_a_categorical_keeps_its_codes_in_new_rows(df):
    fit = ols("y ~ f(g)", df.astype({"g": "category"}), env={"f": lambda g: g.codes})
    close(fit.predict({"g": ["c"]}), [fit.coef() @ [1, 2]])


def test_a_categorical_has_the_same_codes_in_every_block(df, tmp_path):
    folder = stored((block.astype({"g": "category"}) for _, block in df.groupby("g")), tmp_path)
    close(
        ols("y ~ f(g)", folder, env={"f": lambda g: g.codes}).coef()[1:],
        ols("y ~ as.numeric(factor(g))", df).coef()[1:],
    )


def test_a_summary_of_several_values_is_kept(df):
    fit = ols("y ~ ns(x, knots = thirds(x))", df, env={"thirds": lambda x: np.quantile(x, [1 / 3, 2 / 3])})
    close(fit.predict(df[:2]), ols("y ~ ns(x, df = 3)", df).fitted()[:2])


def test_the_check_costs_a_bounded_share_of_the_rows():
    sizes = []

    def counting(x):
        sizes.append(len(x))
        return x

    data = {"x": np.arange(100_000.0), "y": np.sin(np.arange(100_000))}
    fit = ols("y ~ f(x)", data, env={"f": counting})
    assert sum(sizes) < 101_000
    sizes.clear()
    fit.predict(data)
    assert sum(sizes) < 205_000


def test_a_stateful_transform_keeps_what_it_learned(df):
    fit = ols("y ~ f(gappy, times = 2)", df, env={"f": imputed})
    mean = df["gappy"].mean()
    expected = ols("y ~ I(2 * gappy)", df.fillna(mean))
    close(fit.coef(), expected.coef())
    for each in (fit, pickle.loads(pickle.dumps(fit))):
        close(each.predict({"gappy": [np.nan, 100]}), expected.predict({"gappy": [mean, 100]}))
        close(each.predict({"gappy": [np.nan]}), expected.predict({"gappy": [mean]}))
    same_fit(fit.update(data=df[100:]), ols("y ~ f(gappy, times = 2)", df[100:], env={"f": imputed}))


def test_predict_never_changes_the_state(df):
    @stateful_transform
    def drifting(x, _state=None):
        centre = _state.setdefault("centres", [x.mean()])[-1]
        if x.max() > 50:
            _state["centres"].append(50)
        return x - centre

    fit = ols("y ~ f(x)", df, env={"f": drifting})
    fit.predict({"x": [100.0]})
    close(fit.predict(df[:3]), fit.fitted()[:3])


def test_a_stateful_transform_is_checked_too(df):
    fit = ols("y ~ f(x)", df, env={"f": stateful_transform(lambda x, _state=None: x - x.mean())})
    with pytest.raises(FormulaError, match="for new rows"):
        fit.predict(df[:3])


def test_a_stateful_transform_is_refused_in_blocks(df, tmp_path):
    with pytest.raises(FormulaError, match=r"in f\(gappy\).*in blocks.*stateful"):
        ols("y ~ f(gappy)", stored(uneven_blocks(df), tmp_path), env={"f": imputed})


@pytest.mark.parametrize("call", ["scale(x)", "bs(x, df=4)", "poly(x, 2)", "cc(x, df=4, constraints='center')"])
def test_formulaics_own_transforms_give_its_columns(df, call):
    name, _, arguments = call.partition("(")
    fit = ols(f"y ~ f({arguments}", df, env={"f": TRANSFORMS[name]})
    theirs = formulaic.model_matrix(call, df)
    close(fit.model_matrix(), theirs)
    close(fit.predict(df[:1]), theirs[:1].to_numpy() @ fit.coef().to_numpy())
