"""How often `check` is right about `glm`, absorbed, IV and mixed fits of simulated data.

Run `python -m tests.benchmarks.check_other_fits [replicates]`.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy.special import expit

from olsformula import glm, ivreg, lmer, ols

PERIODS = 8


def draw(seed, size=400):
    """Predictors, and the independent normal parts from which each scenario builds its response."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(size, 4)), columns=["x", "w", "z1", "z2"])
    frame["kind"] = random.choice(list("abc"), size)
    frame["firm"] = np.arange(size) // PERIODS
    frame["year"] = 2000 + np.arange(size) % PERIODS
    return frame, random


def _by_firm(frame, random):
    return random.normal(size=frame["firm"].max() + 1)[frame["firm"]]


def _errors(frame, random, fault):
    errors = random.normal(size=len(frame))
    if fault == "serial":
        for row in np.flatnonzero(frame["year"] > 2000):
            errors[row] += 0.7 * errors[row - 1]
    if fault == "fan":
        errors *= np.exp(0.5 * frame["x"].to_numpy())
    if fault == "skew":
        errors = random.exponential(size=len(frame))
    if fault == "slope":
        errors += 0.8 * _by_firm(frame, random) * frame["x"].to_numpy()
    if fault == "curve":
        errors += 0.4 * frame["x"].to_numpy() ** 2
    return errors


def _predictor(frame, random, fault):
    predictor = 0.5 * frame["x"] + 0.3 * frame["w"]
    if fault == "curve":
        return predictor - 0.3 * frame["x"] ** 2
    return predictor + 0.6 * _by_firm(frame, random) if fault == "groups" else predictor


def counts(frame, random, fault=None, *, level=1.0, family="poisson", bar=""):
    means = np.exp(level + _predictor(frame, random, fault))
    if fault == "overdispersion":
        means *= random.gamma(2, 0.5, len(frame))
    y = random.poisson(means)
    if fault == "zeros":
        y[random.uniform(size=len(y)) < 0.3] = 0
    if fault == "bad row":
        y[frame["x"].argmin()] = 60
    return glm(f"y ~ x + w + kind{bar}", frame.assign(y=y), family)


def rare_counts(frame, random):
    return counts(frame, random, level=-1.5)


def absorbed_counts(frame, random, fault=None):
    return counts(frame, random, fault, bar=" | firm")


def quasi_counts(frame, random):
    return counts(frame, random, "overdispersion", family="quasipoisson")


def binary(frame, random, fault=None):
    predictor = 3 * _predictor(frame, random, fault)
    return glm("y ~ x + w + kind", frame.assign(y=random.binomial(1, expit(predictor))), "binomial")


def proportions(frame, random, fault=None):
    predictor = _predictor(frame, random, fault)
    if fault == "overdispersion":
        predictor += random.normal(0, 0.7, len(frame))
    return glm("cbind(y, 12 - y) ~ x + w", frame.assign(y=random.binomial(12, expit(predictor))), "binomial")


def amounts(frame, random, fault=None):
    y = random.gamma(4, np.exp(_predictor(frame, random, fault)))
    return glm("y ~ x + w + kind", frame.assign(y=y), "Gamma(link = log)")


def _panel(frame, random, fault):
    return frame.assign(y=frame["x"] + frame["w"] + _by_firm(frame, random) + _errors(frame, random, fault))


def absorbed(frame, random, fault=None):
    return ols("y ~ x + w | firm + year", _panel(frame, random, fault))


def mixed(frame, random, fault=None):
    return lmer("y ~ x + w + (1 | firm)", _panel(frame, random, fault))


def instrumented(frame, random, fault=None):
    errors = _errors(frame, random, fault)
    strength = 0.05 if fault == "weak" else 1.0
    d = strength * (frame["z1"] + frame["z2"]) + 0.5 * errors + random.normal(size=len(frame))
    y = d + frame["x"] + errors
    if fault == "invalid":
        y += 0.6 * frame["z2"]
    return ivreg("y ~ d + x | z1 + z2 + x", frame.assign(y=y, d=d))


SOUND = (
    counts,
    rare_counts,
    quasi_counts,
    absorbed_counts,
    binary,
    proportions,
    amounts,
    absorbed,
    mixed,
    instrumented,
)
# Each with the assumption that the report should start with.
FAULTS = (
    (counts, "curve", "linearity"),
    (counts, "overdispersion", "constant variance"),
    (counts, "groups", "independence"),
    (counts, "bad row", "influence"),
    (absorbed_counts, "overdispersion", "constant variance"),
    (binary, "curve", "linearity"),
    (proportions, "overdispersion", "constant variance"),
    (amounts, "curve", "linearity"),
    (absorbed, "curve", "linearity"),
    (absorbed, "serial", "independence"),
    (absorbed, "fan", "constant variance"),
    (mixed, "curve", "linearity"),
    (mixed, "slope", "independence"),
    (mixed, "fan", "constant variance"),
    (mixed, "skew", "normality"),
    (instrumented, "curve", "linearity"),
    (instrumented, "weak", "exogeneity"),
    (instrumented, "invalid", "exogeneity"),
)


def reports(scenario, replicates, *fault, size=400):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return [scenario(*draw(seed, size), *fault).check() for seed in range(replicates)]


def share_with(verdict, checks):
    return np.mean([verdict in set(check.table["verdict"]) for check in checks])


def main(replicates):
    for scenario in SOUND:
        for size in (64, 400):
            checks = reports(scenario, replicates, size=size)
            warned, looks = share_with("warning", checks), share_with("look", checks)
            print(f"{scenario.__name__:16}{size:4} sound rows: {warned:4.0%} warning, {looks:4.0%} look")
    for scenario, fault, assumption in FAULTS:
        checks = reports(scenario, replicates // 2, fault)
        warned = np.mean([check.table["verdict"][assumption] == "warning" for check in checks])
        led = np.mean([check.start == assumption for check in checks])
        print(f"{scenario.__name__:16}{fault:15}{warned:5.0%} warned, {led:4.0%} led by {assumption}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 200)
