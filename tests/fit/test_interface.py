import gc
import inspect
import pickle
import subprocess
import sys
import typing
import weakref
from functools import partial

import formulaic
import joblib
import pytest

import olsformula
from olsformula import Fits, GlmFit, GlsFit, LinearFit, glm, gls, ols, progress
from tests.checks import close, same_fit


def test_importing_loads_nothing_slow():
    slow = {"scipy.stats", "matplotlib", "dask", "polars"}
    code = f"import sys, olsformula; print(*{slow} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout.strip() == b""


def test_every_public_name_has_an_example():
    named = {name: getattr(olsformula, name) for name in olsformula.__all__ if name != "examples"}
    for kind in (LinearFit, GlmFit, GlsFit, Fits):
        members = inspect.getmembers(kind, lambda each: str(getattr(each, "__module__", "")).startswith("olsformula"))
        named |= {f"{kind.__name__}.{name}": member for name, member in members if name[0] != "_"}
    assert len(named) > 60
    assert [name for name, member in named.items() if ">>>" not in (member.__doc__ or "")] == []


@pytest.mark.parametrize("name", ["ols", "glm", "glm_nb", "gls", "rlm", "ivreg", "lmer"])
def test_a_type_checker_sees_the_arguments_that_help_shows(name):
    function = getattr(olsformula, name)
    hints_of = partial(typing.get_type_hints, localns={"formulaic": formulaic})
    shown = hints_of(function)
    one, many = typing.get_overloads(function)
    for overload in (one, many):
        hints = hints_of(overload)
        (options,) = typing.get_args(hints.pop("options"))
        hints |= hints_of(options)
        assert hints.keys() == shown.keys()
        assert {key for key in shown if hints[key] != shown[key]} == {"by", "return"}


def test_the_call_names_the_frame_and_keeps_nothing_of_the_caller(df):
    def fitted(sales):
        other = df.copy()
        return ols("y~x", sales, weights="1/w", subset="z>0"), weakref.ref(other)

    fit, other = fitted(df)
    gc.collect()
    assert "ols(formula = y ~ x, data = sales, subset = z > 0, weights = 1/w)" in str(fit)
    assert other() is None


def test_without_data_names_are_the_callers_variables(df):
    y, x = df["y"].tolist(), df["x"].to_numpy()
    close(ols("y ~ x").coef(), ols("y ~ x", {"y": y, "x": x}).coef())
    assert ols("df$y ~ df$x").coef().index[1] == "df$x"
    close(ols("y ~ x").predict({"x": x[:2]}), ols("y ~ x", df).fitted()[:2])


def test_a_fit_is_immutable(df):
    with pytest.raises(AttributeError):
        ols("y ~ x", df).coef = None


@pytest.mark.parametrize(
    "make",
    [
        lambda df: ols("y ~ poly(x, 2) + ns(z, 2) + C(g, sum) + factor(firm)", df, weights=df["w"]),
        lambda df: ols("y ~ x", df).robust("CR2", cluster="firm"),
        lambda df: ols("y ~ x", df, by="g")["b"],
        lambda df: glm("count ~ x", df, "poisson").robust(),
        lambda df: gls("y ~ x", df, "corAR1()", "varExp(form = ~ x)"),
    ],
)
def test_fits_pickle(df, make):
    fit = make(df)
    printed, copy = str(fit.summary()), pickle.loads(pickle.dumps(fit))
    assert str(copy.summary()) == printed
    close(copy.predict(df), fit.predict(df))
    same_fit(copy.update(". ~ . + I(x^3)"), fit.update(". ~ . + I(x^3)"))


def test_fits_cross_into_joblib_workers_and_back(df):
    fit, changes = ols("y ~ x", df), [". ~ . + z", ". ~ . * g"]
    for result, change in zip(joblib.Parallel(2)(joblib.delayed(fit.update)(each, df) for each in changes), changes):
        same_fit(result, fit.update(change))


def test_only_long_work_shows_progress(df, capsys, monkeypatch):
    fit = ols("y ~ x + z + w", df)
    jobs = {"step": lambda: fit.step(trace=False), "stress": fit.stress, "groups": lambda: ols("y ~ x", df, by="g")}
    for job in jobs.values():
        job()
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    for label, job in jobs.items():
        job()
        assert label in capsys.readouterr().err
