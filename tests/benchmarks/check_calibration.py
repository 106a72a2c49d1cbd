"""How often `check` speaks with and without cause, and what it costs.

python -m tests.benchmarks.check_calibration [REPLICATES]

The goals: on sound data, at most 10% of reports hold a warning and at most 25% a `look`; a planted fault is found in at
least 90%; and a million rows cost at most 25 fits. A fault is found if one of its rows has a warning or a `look`.
"""

import sys
import time

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from olsformula import ols

FAULTY_ROWS = 200


def predictors(random, rows):
    return pd.DataFrame(
        {
            "x": random.uniform(0, 10, rows),
            "z": random.normal(size=rows),
            "skewed": 3 * random.lognormal(0, 0.75, rows),
            "kind": random.permutation(np.resize(["a", "b", "c"], rows)),
        }
    )


def with_unrelated_columns(random, frame):
    labels = {f"label{count}": random.integers(0, count, len(frame)).astype(str) for count in range(2, 12)}
    return frame.assign(**labels, age=random.integers(20, 60, len(frame)), passed=frame["y"] > frame["y"].median())


# The formula, and what is done to the frame.
SOUND = {
    "one x": ("y ~ x", lambda random, frame: frame[["x", "y"]]),
    "a skewed x": ("y ~ skewed", lambda random, frame: frame),
    "a factor alone": ("y ~ kind", lambda random, frame: frame),
    "x, z and a factor": ("y ~ x + z + kind", lambda random, frame: frame),
    "unrelated columns": ("y ~ x + z", with_unrelated_columns),
    "sorted by y": ("y ~ x + z", lambda random, frame: frame.sort_values("y")),
    "sorted by x": ("y ~ x + z", lambda random, frame: frame.sort_values("x")),
    "sorted by group, y": ("y ~ x + kind", lambda random, frame: frame.sort_values(["kind", "y"])),
    "with a year": ("y ~ x", lambda random, frame: frame.assign(year=1900 + np.arange(len(frame)))),
}


def sound_report(design, rows, seed):
    random = np.random.default_rng([seed, rows, list(SOUND).index(design)])
    formula, arranged = SOUND[design]
    frame = predictors(random, rows)
    effects = frame.assign(kind=frame["kind"] == "b")[formula.removeprefix("y ~ ").split(" + ")]
    frame["y"] = 10 + 0.8 * effects.to_numpy(dtype=float).sum(axis=1) + random.normal(size=rows)
    return ols(formula, arranged(random, frame)).check()


def curve(random, frame, errors):
    """A square whose bend has 0.7 of the errors' spread."""
    x = frame["x"]
    bend = x**2 - np.polyval(np.polyfit(x, x**2, 1), x)
    return frame.assign(y=frame["y"] + 0.7 * bend / bend.std() + errors)


def logarithmic_curve(random, frame, errors):
    return frame.assign(x=frame["skewed"], y=10 + 3 * np.log(frame["skewed"]) + errors).drop(columns="skewed")


def fan(random, frame, errors):
    """The spread grows fivefold over the range of x."""
    x = frame["x"]
    return frame.assign(y=frame["y"] + errors * (0.4 + 1.6 * (x - x.min()) / (x.max() - x.min())))


def autoregressive(random, frame, errors):
    return frame.assign(y=frame["y"] + lfilter([1], [1, -0.5], errors))


def autoregressive_in_years(random, frame, errors):
    return autoregressive(random, frame, errors).assign(year=1800 + np.arange(len(frame)))


def autoregressive_along_x(random, frame, errors):
    return autoregressive(random, frame.sort_values("x"), errors)


def clusters(random, frame, errors):
    herds = random.integers(0, 20, len(frame))
    return frame.assign(herd=herds, y=frame["y"] + 0.8 * random.normal(size=20)[herds] + errors)


def skewed_errors(random, frame, errors):
    return frame.assign(y=frame["y"] + random.exponential(size=len(frame)))


def bad_row(random, frame, errors):
    frame = frame.assign(y=frame["y"] + errors)
    frame.loc[random.integers(len(frame)), ["x", "y"]] = [20, 10]
    return frame


def log_scale(random, frame, errors):
    return frame.assign(y=np.exp(0.3 * frame["x"] + 0.4 * errors))


# How each fault is planted, and the rows of the report that may name it.
FAULTS = {
    "a curve": (curve, ["linearity"]),
    "a curve in a skewed x": (logarithmic_curve, ["linearity"]),
    "a fan": (fan, ["constant variance"]),
    "AR(1) in row order": (autoregressive, ["independence"]),
    "AR(1) with a year": (autoregressive_in_years, ["independence"]),
    "AR(1) along a sorted x": (autoregressive_along_x, ["independence"]),
    "clusters": (clusters, ["independence"]),
    "skewed errors": (skewed_errors, ["normality"]),
    "one bad row": (bad_row, ["influence"]),
    "a log scale": (log_scale, ["linearity", "constant variance"]),
}


# The plainest way to break each assumption.
PLAIN_FAULTS = {
    "linearity": "a curve",
    "independence": "AR(1) in row order",
    "constant variance": "a fan",
    "normality": "skewed errors",
}


def planted(fault, frame, random):
    """The frame with the fault added to its y, which has no errors yet."""
    plant, _ = FAULTS[fault]
    return plant(random, frame, random.normal(size=len(frame)))


def faulty_report(fault, seed, formula):
    random = np.random.default_rng(seed)
    frame = predictors(random, FAULTY_ROWS)
    frame["y"] = 10 + 0.8 * frame["x"]
    return ols(formula, planted(fault, frame, random)).check()


def false_alarms(replicates):
    """The share of reports with each verdict, by design and by size."""
    counts = {15: replicates, 40: replicates, 200: replicates, 2_000: replicates // 4, 30_000: replicates // 20}
    records = []
    for design in SOUND:
        for rows, count in counts.items():
            for seed in range(max(count, 1)):
                verdicts = set(sound_report(design, rows, seed).table["verdict"])
                records.append((design, rows, "warning" in verdicts, "look" in verdicts))
    reports = pd.DataFrame(records, columns=["design", "rows", "warning", "look"])
    return [reports.groupby(key, sort=False)[["warning", "look"]].mean() for key in ("design", "rows")]


def power(fault, replicates, formula="y ~ x"):
    _, assumptions = FAULTS[fault]
    reports = [faulty_report(fault, seed, formula) for seed in range(replicates)]
    verdicts = np.array([report.table["verdict"][assumptions] for report in reports])
    return {
        "found": np.isin(verdicts, ["warning", "look"]).any(axis=1).mean(),
        "warning": (verdicts == "warning").any(axis=1).mean(),
        "start": np.mean([report.start in assumptions for report in reports]),
    }


def seconds(call, repeats):
    """The least processor time, which other work on the machine disturbs less than the clock."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return min(times)


def cost(frame, formula):
    fit = ols(formula, frame)
    fitting, checking = seconds(lambda: ols(formula, frame), 3), seconds(fit.check, 2)
    return {"fit (s)": fitting, "check (s)": checking, "fits": checking / fitting}


def costs(rows=1_000_000):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({f"x{index}": random.normal(size=rows) for index in range(10)})
    formula = "y ~ " + " + ".join(frame)
    frame["y"] = frame.sum(axis=1) + random.normal(size=rows)
    unused = pd.DataFrame({f"code{index}": random.integers(0, 50, rows, dtype=np.int8) for index in range(200)})
    ids, periods = np.divmod(np.arange(rows), 10)
    frames = {
        "sound": frame,
        "200 unused columns": frame.join(unused),
        "a log scale": frame.assign(y=np.exp(frame["y"] / 4)),
        "a panel": frame.assign(id=ids, year=periods, y=frame["y"] + random.normal(size=rows)[ids]),
    }
    return {name: cost(each, formula) for name, each in frames.items()}


def main(replicates=20):
    tables = false_alarms(replicates)
    tables.append(pd.DataFrame({fault: power(fault, replicates) for fault in FAULTS}).T)
    tables.append(pd.DataFrame(costs()).T)
    for table in tables:
        print(table.round(2), end="\n\n")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
