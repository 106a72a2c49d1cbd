"""The CPU time of each method of each kind of fit, with its printed result. The slowest calls come first.

python -m tests.benchmarks.every_method [ols lmer] [--rows 300 100000] [--source polars] [--only "anova|drop1"]
"""

import argparse
import contextlib
import io
import re
import signal
import tempfile
import time
import warnings
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl

from olsformula import OlsFormulaError
from tests.sweep.calls import PLAIN, methods_of
from tests.sweep.fits import KINDS

TERMS = "x + age + log(income) + g + region"
TERMS_NEEDED = {"iplot": "x + i(region)", "levene_test": "g * region"}
UNWEIGHTED = {"gls", "aov with Error"}
ARGUMENTS = PLAIN | {"boot": {"n": 20, "seed": 1}, "cv": {"seed": 1}, "stress": {"nsim": 20, "seed": 1}}
FURTHER = {
    "anova": [{"type": 2}],
    "emmeans": [{"specs": "region", "pairwise": True}],
    "vcov": [{"cluster": "firm"}, {"type": "CR2", "cluster": "firm"}, {"type": "NW"}],
}
REPEAT_BELOW_SECONDS = 0.05  # a slower call counts as first made, with any import and all that the fit put off


class OutOfTime(BaseException):
    """No Exception, so that the code being timed does not catch it."""


def survey(rows, levels):
    """Numbers on several scales, text, a factor of many levels, firms of 20 rows, gaps and weights."""
    random = np.random.default_rng(rows)
    frame = pd.DataFrame(random.normal(size=(rows, 2)), columns=["z", "v"])
    frame["x"] = frame.z + random.normal(size=rows)
    frame["age"], frame["income"] = random.integers(18, 80, rows), random.lognormal(10, 1, rows)
    frame["g"], frame["w"] = random.choice(["low", "middle", "high"], rows), random.uniform(0.5, 2, rows)
    frame["region"], frame["firm"] = pd.Categorical(random.permutation(rows) % levels), np.arange(rows) // 20
    signal = 0.3 * frame.x + 0.01 * frame.age + 0.3 * np.sin(frame.region.cat.codes) + 0.3 * np.sin(frame.firm**2)
    frame["y"] = 12 + signal + random.standard_t(8, rows)
    frame["count"] = random.poisson(np.exp(1 + signal) * random.gamma(4, 1 / 4, rows))
    frame.loc[random.random(rows) < 0.02, "income"] = np.nan
    return frame


def as_parquet(frame):
    frame.to_parquet("survey.parquet")
    return "survey.parquet"


SOURCES = {"pandas": pd.DataFrame, "polars": pl.from_pandas, "parquet": as_parquet}


def show(call):
    result = call()
    if isinstance(result, plt.Figure):
        result.savefig(io.BytesIO())
        plt.close(result)
    str(result)


def stop(*_):
    raise OutOfTime


def cpu_seconds(call, limit):
    """A call that is stopped counts with the time that it had."""
    start = time.process_time()
    signal.setitimer(signal.ITIMER_PROF, limit)
    try:
        with contextlib.suppress(OutOfTime):
            show(call)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return time.process_time() - start


def best_seconds(call, limit):
    first = cpu_seconds(call, limit)
    return min(first, cpu_seconds(call, limit)) if first < REPEAT_BELOW_SECONDS else first


def time_methods(kind, data, options):
    """The label and time of the fit, and then of each call that it does not refuse."""
    make = partial(KINDS[kind], data) if kind in UNWEIGHTED else partial(KINDS[kind], data, weights="w")
    fit = make(terms=TERMS)
    yield "fit", best_seconds(partial(make, terms=TERMS), options.limit)
    for name in methods_of(fit):
        if not re.match(options.only, name):
            continue
        for further in [{}, *FURTHER.get(name, [])]:
            with contextlib.suppress(OlsFormulaError):
                asked = make(terms=TERMS_NEEDED[name]) if name in TERMS_NEEDED else fit
                call = partial(getattr(asked, name), **(ARGUMENTS.get(name, {}) | further))
                yield f"{name} {further or ''}", best_seconds(call, options.limit)


def time_kinds(data, options):
    found = []
    for kind in options.kinds:
        with contextlib.suppress(OlsFormulaError):
            times = dict(time_methods(kind, data, options))
            found += [(kind, call, 1000 * seconds, seconds / times["fit"]) for call, seconds in times.items()]
    return pd.DataFrame(found, columns=["model", "call", "ms", "fits"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=list(KINDS))
    parser.add_argument("--rows", nargs="+", type=int, default=[300, 100_000])
    parser.add_argument("--levels", type=int, default=40)
    parser.add_argument("--source", choices=SOURCES, default="pandas")
    parser.add_argument("--only", default="", help="a regular expression for the start of the methods' names")
    parser.add_argument("--limit", type=float, default=3, help="CPU seconds after which a call is stopped")
    parser.add_argument("--top", type=int, default=30)
    options = parser.parse_args()
    signal.signal(signal.SIGPROF, stop)
    warnings.simplefilter("ignore")
    for rows in options.rows:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            table = time_kinds(SOURCES[options.source](survey(rows, options.levels)), options)
        print(f"\n{rows:,} rows from {options.source}: {len(table)} calls")
        print(table.nlargest(options.top, "ms").to_string(index=False, float_format="{:.1f}".format), flush=True)
