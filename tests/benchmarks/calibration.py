"""How often `check` warns, with and without cause: python -m tests.benchmarks.calibration [REPLICATES]"""

import sys

import numpy as np
import pandas as pd

from olsformula import ols

ORDER = ["linearity", "independence", "constant variance", "normality"]
DESIGNS = {
    "one even x": ("y ~ x", lambda random, rows: np.linspace(0, 10, rows)),
    "one normal x": ("y ~ x", lambda random, rows: random.normal(5, 2.5, rows)),
    "one skewed x": ("y ~ x", lambda random, rows: 3 * random.lognormal(0, 0.75, rows)),
    "x, z and a factor": ("y ~ x + z + g", lambda random, rows: random.uniform(0, 10, rows)),
}


def autoregressive(random, rows, correlation):
    errors = random.normal(size=rows)
    for row in range(1, rows):
        errors[row] = correlation * errors[row - 1] + (1 - correlation**2) ** 0.5 * errors[row]
    return errors


def errors_for(fault, random, x):
    rows, standard = len(x), (x - x.mean()) / x.std()
    if fault == "linearity":  # a square whose bend has 0.7 of the errors' spread
        bend = standard**2 - np.polyval(np.polyfit(standard, standard**2, 1), standard)
        return random.normal(size=rows) + 0.7 * bend / bend.std()
    if fault == "independence":
        return autoregressive(random, rows, 0.5)
    if fault == "constant variance":  # the spread grows fivefold with the rank of x
        return random.normal(size=rows) * (0.4 + 1.6 * x.argsort().argsort() / rows)
    return random.exponential(size=rows) - 1 if fault == "normality" else random.normal(size=rows)


def verdicts(design, rows, fault, seed):
    random = np.random.default_rng(seed)
    formula, draw = DESIGNS[design]
    frame = pd.DataFrame(
        {"x": draw(random, rows), "z": random.normal(size=rows), "g": np.resize(["a", "b", "c"], rows)}
    )
    frame["y"] = (
        1 + 0.8 * frame["x"] + 0.5 * frame["z"] * ("z" in formula) + errors_for(fault, random, frame["x"].to_numpy())
    )
    return ols(formula, frame).check().table["verdict"]


def false_alarm_rate(design, rows, replicates):
    return np.mean([(verdicts(design, rows, None, seed) == "warning").any() for seed in range(replicates)])


def detection_rates(design, fault, replicates):
    """How often the fault is found, and how often it is the first of the four to warn."""
    warned = np.array([verdicts(design, 200, fault, seed)[ORDER] == "warning" for seed in range(replicates)])
    found = warned[:, ORDER.index(fault)]
    return found.mean(), (found & (warned.argmax(axis=1) == ORDER.index(fault))).mean()


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    print("| Design | 30 rows | 300 | 30,000 | Curve | AR(1) | Fan | Exponential |\n|---|" + "---:|" * 7)
    for name in DESIGNS:
        alarms = [f"{false_alarm_rate(name, rows, count):.1%}" for rows in (30, 300, 30_000)]
        found = ["{:.0%} / {:.0%}".format(*detection_rates(name, fault, count)) for fault in ORDER]
        print(f"| {name} | {' | '.join(alarms + found)} |", flush=True)
