"""Time the best subsets of 30 predictors beside leaps, fit included: python -m tests.benchmarks.subsets

Each figure is the least CPU time of three runs. The residual sums of squares must agree.
"""

import os
import subprocess
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.linalg import toeplitz

from olsformula import ols

ROWS, PREDICTORS = 500, 30
LEAPS = """
arguments <- commandArgs(trailingOnly = TRUE)
df <- read.csv(arguments[1])
run <- function() summary(leaps::regsubsets(y ~ ., df, nvmax = as.integer(arguments[2])))$rss
cat(sprintf("%.15g", c(min(replicate(3, sum(system.time(run())[1:2]))), run())))
"""


def frames():
    random = np.random.default_rng(1)
    independent, noise = random.normal(size=(ROWS, PREDICTORS)), random.normal(size=ROWS)
    correlated = independent + 2 * random.normal(size=(ROWS, 1))
    serial = independent @ np.linalg.cholesky(toeplitz(0.9 ** np.arange(PREDICTORS))).T
    for name, columns, signal in [
        ("all noise", independent, 0),
        ("five strong signals", independent, independent[:, ::6].sum(axis=1)),
        ("correlated", correlated, 0.1 * correlated[:, ::3].sum(axis=1)),
        ("neighbours correlated at 0.9", serial, 0.1 * serial[:, ::3].sum(axis=1)),
    ]:
        yield name, pd.DataFrame(columns).add_prefix("x").assign(y=signal + noise)


def race(frame, nvmax):
    def ours():
        return ols("y ~ .", frame).regsubsets(nvmax)["rss"]

    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(path := Path(folder, "frame.csv"), index=False)
        command = [os.environ.get("RSCRIPT", "Rscript"), "-e", LEAPS.strip().replace("\n", "; "), path, str(nvmax)]
        leaps_seconds, *rss = map(float, subprocess.check_output(command, text=True).split())
    np.testing.assert_allclose(ours(), rss, rtol=1e-9)
    return min(timeit.repeat(ours, timer=time.process_time, number=1, repeat=3)), leaps_seconds


if __name__ == "__main__":
    print("| Data | nvmax | Ours, ms | leaps, ms | Ratio |\n|---|---|---|---|---|")
    for name, frame in frames():
        for nvmax in (8, PREDICTORS):
            ours, leaps = race(frame, nvmax)
            print(f"| {name} | {nvmax} | {ours * 1e3:.0f} | {leaps * 1e3:.0f} | {leaps / ours:.1f} |")
