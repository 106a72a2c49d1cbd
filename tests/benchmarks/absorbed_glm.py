"""Time a Poisson fit with two absorbed factors beside fixest's fepois: python -m tests.benchmarks.absorbed_glm

Each figure is the least elapsed time of three fits to a million rows, each with its table of coefficients.
fixest may use every core. The coefficients must agree.
"""

import os
import subprocess
import tempfile
import timeit
from pathlib import Path

import numpy as np
import pandas as pd

from olsformula import glm

ROWS = 1_000_000
LEVELS = [(100_000, 100), (10_000, 1_000)]
FORMULA = "y ~ x0 + x1 + x2 | a + b"
FEPOIS = """
arguments <- commandArgs(trailingOnly = TRUE)
df <- as.data.frame(nanoparquet::read_parquet(arguments[1]))
fixest::setFixest_nthreads(parallel::detectCores())
run <- function() fixest::coeftable(fixest::fepois(as.formula(arguments[2]), df, notes = FALSE))[, 1]
cat(sprintf("%.15g", c(min(replicate(3, system.time(run())[3])), run())))
"""


def frame(first_levels, second_levels, rows=ROWS):
    """Counts whose first predictor is correlated with the effects of both factors."""
    random = np.random.default_rng(1)
    a, b = random.integers(first_levels, size=rows), random.integers(second_levels, size=rows)
    effects = random.normal(0, 0.5, first_levels)[a] + random.normal(0, 0.5, second_levels)[b]
    data = pd.DataFrame(random.normal(size=(rows, 3))).add_prefix("x").assign(a=a, b=b)
    data["x0"] += effects / 2
    return data.assign(y=random.poisson(np.exp(0.3 * data.x0 - 0.2 * data.x1 + effects)))


def race(data):
    def ours():
        return glm(FORMULA, data, "poisson").summary().coefficients["Estimate"]

    with tempfile.TemporaryDirectory() as folder:
        data.to_parquet(path := Path(folder, "frame.parquet"))
        command = [os.environ.get("RSCRIPT", "Rscript"), "-e", FEPOIS.strip().replace("\n", "; "), path, FORMULA]
        fepois_seconds, *coefficients = map(float, subprocess.check_output(command, text=True).split())
    np.testing.assert_allclose(ours(), coefficients, atol=1e-7)
    return min(timeit.repeat(ours, number=1, repeat=3)), fepois_seconds


if __name__ == "__main__":
    print("| Levels | Ours, ms | fepois, ms | Ratio |\n|---|---|---|---|")
    for first, second in LEVELS:
        ours, fepois = race(frame(first, second))
        print(f"| {first:,} and {second:,} | {ours * 1e3:.0f} | {fepois * 1e3:.0f} | {fepois / ours:.1f} |")
