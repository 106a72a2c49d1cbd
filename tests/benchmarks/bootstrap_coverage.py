"""How often 95% bootstrap intervals cover a slope, beside R's on the same samples.

    python -m tests.benchmarks.bootstrap_coverage [samples] [replicates]

Rows use car's Boot and boot's boot.ci. Wild signs and clusters use sandwich's vcovBS, which gives only a
covariance, so the interval to compare is the normal one. R takes nearly all the time.
"""

import io
import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from olsformula import ModelWarning, ols

ROWS, CLUSTERS, SLOPE = 60, 20, 1.0
# For each scheme: the response whose errors suit it, and the arguments of boot.
SCHEMES = {
    "cases": ("uneven", {}),
    "residuals": ("skewed", {"method": "residuals"}),
    "wild": ("uneven", {"method": "wild"}),
    "clusters": ("grouped", {"cluster": "g"}),
    "wild clusters": ("grouped", {"method": "wild", "cluster": "g"}),
}
R_CODE = """
arguments <- commandArgs(TRUE); samples <- read.csv(arguments[1]); R <- as.integer(arguments[2]); set.seed(1)
suppressMessages(library(car))
report <- function(scheme, type, ends) cat(scheme, type, ends, sep = ",", fill = 200)
by_car <- function(scheme, fit, method) {
  found <- suppressWarnings(boot::boot.ci(Boot(fit, R = R, method = method), index = 2, type = c("perc", "bca")))
  report(scheme, "perc", found$percent[4:5]); report(scheme, "bca", found$bca[4:5])
}
by_sandwich <- function(scheme, fit, ...)
  report(scheme, "norm", coef(fit)[2] + qnorm(c(0.025, 0.975)) * sqrt(sandwich::vcovBS(fit, R = R, ...)[2, 2]))
for (d in split(samples, samples$sample)) {
  by_car("cases", lm(uneven ~ x, d), "case")
  by_car("residuals", lm(skewed ~ x, d), "residual")
  by_sandwich("wild", lm(uneven ~ x, d), type = "wild")
  by_sandwich("clusters", lm(grouped ~ x, d), cluster = d$g)
  by_sandwich("wild clusters", lm(grouped ~ x, d), cluster = d$g, type = "wild")
}
"""
COLUMNS = ["scheme", "type", "low", "high"]


def sample(number):
    random, g = np.random.default_rng(number), np.arange(ROWS) % CLUSTERS
    x = random.normal(size=ROWS) + random.normal(size=CLUSTERS)[g]
    errors = {
        "uneven": random.normal(size=ROWS) * np.exp(x / 4),
        "skewed": random.exponential(size=ROWS) - 1,
        "grouped": random.normal(size=ROWS) + random.normal(size=CLUSTERS)[g],
    }
    return pd.DataFrame({"sample": number, "g": g, "x": x} | {name: SLOPE * x + each for name, each in errors.items()})


def our_intervals(samples, replicates):
    rows, random = [], np.random.default_rng(len(samples))
    for data in samples:
        for scheme, (response, options) in SCHEMES.items():
            found = ols(f"{response} ~ x", data).boot(replicates, seed=random, **options)
            rows += [(scheme, kind, *found.confint(type=kind).loc["x"]) for kind in ("bca", "perc", "norm", "basic")]
    return pd.DataFrame(rows, columns=COLUMNS)


def r_intervals(samples, replicates):
    with tempfile.TemporaryDirectory() as folder:
        data, script = Path(folder, "samples.csv"), Path(folder, "coverage.R")
        pd.concat(samples).to_csv(data, index=False)
        script.write_text(R_CODE)
        command = [os.environ.get("RSCRIPT", "Rscript"), script, data, str(replicates)]
        printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return pd.read_csv(io.StringIO(printed), names=COLUMNS)


def scored(intervals):
    scores = intervals.assign(coverage=intervals.eval("low <= @SLOPE <= high"), width=intervals.eval("high - low"))
    return scores.groupby(["scheme", "type"], sort=False)[["coverage", "width"]].mean()


def main(count=100, replicates=199):
    warnings.simplefilter("ignore", ModelWarning)  # of ends beyond the most extreme replicate, as R's are ignored
    samples = [sample(number) for number in range(count)]
    ours, theirs = scored(our_intervals(samples, replicates)), scored(r_intervals(samples, replicates))
    print(ours.join(theirs.add_suffix(" in R")).round(3).to_string(na_rep=""))
    print(f"{count} samples, {replicates} replicates. The error of a coverage is {(0.95 * 0.05 / count) ** 0.5:.3f}.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
