import multiprocessing
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from olsformula import glm, glm_nb, ivreg, lmer, ols, rlm
from olsformula.threads import side_by_side
from tests.checks import close
from tests.solve.paths import force

JOBS = {
    "influence": lambda df: ols("y ~ x + z", df, weights="w").influence_measures(),
    "intervals": lambda df: ols("y ~ x + z", df).predict(df, interval="prediction"),
    "HC3": lambda df: ols("y ~ x + z", df).vcov("HC3"),
    "clusters": lambda df: ols("y ~ x + z", df).robust(cluster="b").vcov(),
    "absorbed": lambda df: ols("y ~ x + z | a + b", df).robust(cluster="b").tidy().iloc[:, 1:],
    "absorbed slopes": lambda df: ols("y ~ x | a + b[z]", df, weights="w").fitted(),
    "absorbed counts": lambda df: glm("n ~ x | a + b", df, "poisson").fitted(),
    "instruments": lambda df: ivreg("y ~ 1 | a | x ~ z", df).tidy().iloc[:, 1:],
    "logit": lambda df: glm("I(y > 0) ~ x + z", df, "binomial").cooks_distance(),
    "negative binomial": lambda df: glm_nb("n ~ x", df).vcov(),
    "robust": lambda df: rlm("y ~ x + z", df).vcov(),
    "mixed": lambda df: lmer("y ~ x + (1 | a)", df).fitted(),
}


@pytest.fixture(autouse=True)
def _allow_threads(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)


def frame_of(rows):
    random = np.random.default_rng(4)
    a, b, z = random.integers(60, size=rows), random.integers(40, size=rows), random.normal(size=rows)
    x = z + random.normal(size=rows)
    y = x + np.sin(a) + random.normal(size=rows)
    y[::50] = np.nan
    n = random.negative_binomial(3, 3 / (3 + np.exp(1 + x / 4)))
    return pd.DataFrame({"a": a, "b": b, "x": x, "z": z, "y": y, "n": n, "w": random.uniform(1, 2, rows)})


@pytest.mark.parametrize("name", JOBS)
def test_threads_change_no_result(monkeypatch, name):
    df = frame_of(700)
    plain = np.asarray(JOBS[name](df), float)
    force(monkeypatch, "threads")
    threaded = np.asarray(JOBS[name](df), float)
    np.testing.assert_allclose(threaded, plain, rtol=1e-7, atol=1e-9)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    np.testing.assert_array_equal(np.asarray(JOBS[name](df), float), threaded)


def test_seeded_draws_are_repeated(monkeypatch):
    force(monkeypatch, "threads")
    fit = ols("y ~ x", frame_of(700))
    pd.testing.assert_frame_equal(fit.simulate(3, seed=1), fit.simulate(3, seed=1))


def test_a_long_fit_matches_the_textbook():
    df = frame_of(800_000).dropna()
    design = np.column_stack([np.ones(len(df)), df[["x", "z"]]])
    bread = np.linalg.inv(design.T @ design)
    residuals = df["y"].to_numpy() - design @ (bread @ (design.T @ df["y"].to_numpy()))
    totals = pd.DataFrame(design * residuals[:, None]).groupby(df["a"].to_numpy()).sum().to_numpy()
    fit = ols("y ~ x + z", df)
    close(fit.residuals(), residuals)
    close(fit.hatvalues(), np.sum(design @ bread * design, axis=1))
    close(fit.robust("HC0", cluster="a").vcov(), bread @ totals.T @ totals @ bread * 60 / 59)


def test_shares_run_at_once_with_the_callers_float_errors():
    meeting = threading.Barrier(2, timeout=30)

    def job(share):
        meeting.wait()
        return share, np.geterr()["divide"]

    with np.errstate(divide="raise"):
        assert side_by_side(job, [0, 1]) == [(0, "raise"), (1, "raise")]


@pytest.mark.parametrize("failing", [0, 3])
def test_an_error_in_any_share_reaches_the_caller(failing):
    with pytest.raises(ZeroDivisionError):
        side_by_side(lambda share: 1 / (share - failing), range(4))


def nested_sums(count):
    return side_by_side(lambda outer: sum(side_by_side(lambda inner: outer * inner, range(4))), range(count))


def test_passes_may_nest_and_come_from_several_threads():
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(nested_sums, [3] * 8)) == [[0, 6, 12]] * 8


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*")
def test_a_forked_process_does_not_wait_for_its_parents_thread():
    nested_sums(3)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(nested_sums, [3]).get(timeout=60) == [0, 6, 12]


def test_a_pass_works_while_python_shuts_down():
    code = "import atexit, olsformula.threads as t; atexit.register(lambda: print(t.side_by_side(abs, [-1, -2])))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[1, 2]\n"
