"""Parquet and Dask beside biglm: python -m tests.benchmarks.scale FOLDER [MILLIONS ...]

It writes 90 MB of files for each million rows. Each fit runs in a process of its own, whose peak memory is read.
A time is the better of two runs.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.benchmarks.frames import PLAIN
from tests.benchmarks.timing import sample_frame

TIMED = """
import re, sys, timeit
from olsformula import ols
import pyarrow.dataset, pyarrow.parquet
if __name__ == "__main__":
    data = sys.argv[1]
    {setup}
    seconds = min(timeit.repeat(lambda: {job}, number=1, repeat=2))
    print(seconds, re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""
SUMMARY = f"str(ols({PLAIN!r}, data).summary())"
CLUSTER = (
    "import dask.dataframe as dd, distributed; "
    "client = distributed.Client(n_workers={}, threads_per_worker=1, host='127.0.0.1', dashboard_address=None); "
    f"data = dd.read_parquet(data); ols({PLAIN!r}, data.partitions[:2])"
)
JOBS = {
    "bare read": ("", "[pyarrow.parquet.read_table(file).num_rows for file in pyarrow.dataset.dataset(data).files]"),
    "fit": ("", f"ols({PLAIN!r}, data)"),
    "fit and printed summary": ("", SUMMARY),
    "the same on Dask, 1 worker": (CLUSTER.format(1), SUMMARY),
    "the same on Dask, 2 workers": (CLUSTER.format(2), SUMMARY),
}
BIGLM = """
suppressMessages(library(biglm))
job <- function() {{
  fit <- NULL
  for (file in list.files({folder}, full.names = TRUE)) {{
    part <- as.data.frame(nanoparquet::read_parquet(file))
    fit <- if (is.null(fit)) biglm({formula}, part) else update(fit, part)
  }}
  capture.output(print(summary(fit)))
}}
cat(min(replicate(2, system.time(job())[["elapsed"]])))
"""


def written(root, millions):
    folder = Path(root, f"{millions}-million")
    if not folder.exists():
        folder.mkdir(parents=True)
        for part in range(2 * millions):
            sample_frame(500_000, seed=part).iloc[:, :11].to_parquet(folder / f"{part:04}.parquet", index=False)
    return folder


if __name__ == "__main__":
    for millions in map(int, sys.argv[2:] or [5, 50]):
        folder = written(sys.argv[1], millions)
        for name, (setup, job) in JOBS.items():
            command = [sys.executable, "-c", TIMED.format(setup=setup, job=job), folder]
            seconds, kilobytes = map(float, subprocess.check_output(command).split())
            print(f"{millions} million, {name}: {seconds:.2f} s, {kilobytes / 1024:.0f} MB", flush=True)
        script = BIGLM.format(folder=json.dumps(str(folder)), formula=PLAIN)
        seconds = float(subprocess.check_output([os.environ.get("RSCRIPT", "Rscript"), "-"], input=script, text=True))
        print(f"{millions} million, biglm: {seconds:.2f} s", flush=True)
