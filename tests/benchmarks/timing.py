"""Time a job in this package and in its peers, on one frame, and print the ratios as a table."""

import json
import os
import statistics
import subprocess
import tempfile
import timeit
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import olsformula

BUDGET_SECONDS = 0.25
GIVE_UP_SECONDS = 30


class Job(NamedTuple):
    """Code for each contestant. `r` and `peer` may list several ways, of which the fastest counts."""

    name: str
    ours: str
    r: str | tuple[str, ...] = ()
    peer: str | tuple[str, ...] = ()


def sample_frame(rows, numeric=10, seed=1):
    random = np.random.default_rng(seed)
    common = random.normal(size=rows)
    frame = pd.DataFrame({f"x{j}": j + 0.5 * common + random.normal(size=rows) for j in range(numeric)})
    codes = random.permutation(rows) % 3
    signal = 0.5 * frame["x0"] + 0.3 * codes
    return frame.assign(
        y=20 + signal + random.normal(size=rows),
        event=(signal > random.logistic(size=rows)).astype(float),
        g=pd.Categorical.from_codes(codes, ["a", "b", "c"]),
        w=random.uniform(0.5, 2, rows),
        firm=np.arange(rows) // max(5, rows // 1000),
    )


def median_seconds(job):
    """After a warm-up call, unless that was slow. Quick jobs are timed in batches of about 10 ms."""
    if (first := timeit.timeit(job, number=1)) > 8 * BUDGET_SECONDS:
        return first
    times = [timeit.timeit(job, number=1)]
    batch = max(1, int(0.01 / times[0]))
    while len(times) < 3 or sum(times) * batch < BUDGET_SECONDS:
        times.append(timeit.timeit(job, number=batch) / batch)
    return statistics.median(times)


def python_seconds(codes, setup, frame):
    scope = {**vars(olsformula), "np": np, "pd": pd, "df": frame}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        exec(setup, scope)
        return {code: median_seconds(eval(f"lambda: {code}", scope)) for code in codes}


def r_seconds(codes, setup, frame):
    """A job that R has not finished when it gives up counts with that time."""
    with tempfile.TemporaryDirectory() as folder:
        frame.to_parquet(path := Path(folder, "frame.parquet"))
        task = {"path": str(path), "setup": setup, "codes": codes, "budget": BUDGET_SECONDS, "most": GIVE_UP_SECONDS}
        command = [os.environ.get("RSCRIPT", "Rscript"), Path(__file__).with_name("timing.R"), json.dumps(task)]
        return dict(zip(codes, map(float, subprocess.check_output(command, text=True).split()), strict=True))


def _ways(given):
    return [given] if isinstance(given, str) else list(given)


def race(title, jobs, frame, setup="", r_setup="", peer_setup=""):
    ours = python_seconds([job.ours for job in jobs], setup, frame)
    in_r = r_seconds([way for job in jobs for way in _ways(job.r)], r_setup, frame)
    peers = python_seconds([way for job in jobs for way in _ways(job.peer)], peer_setup, frame)
    rows = []
    for job in jobs:
        r, peer = (
            min(map(times.get, _ways(ways)), default=np.nan) for times, ways in ((in_r, job.r), (peers, job.peer))
        )
        rows.append((np.fmin(r, peer) / ours[job.ours], job.name, ours[job.ours], r, peer))
    print(f"\n{title}\n\n| Job | Ours, ms | R, ms | Python peer, ms | Fastest peer / ours |\n|---|---:|---:|---:|---:|")
    for ratio, name, *times in sorted(rows, key=lambda row: np.nan_to_num(row[0], nan=np.inf)):
        print("|", " | ".join([name, *(f"{1000 * each:.4g}" for each in times), f"{ratio:.2f}"]), "|", flush=True)
