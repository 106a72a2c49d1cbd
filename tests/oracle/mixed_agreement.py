"""Fit seeded random mixed models beside live lme4, and count how often either finds the lower criterion.

    python -m tests.oracle.mixed_agreement [--designs 500] [--answers FILE]

The criterion is -2 log likelihood, restricted or not. The exit status is 1 if ours is ever the higher, or if we
refuse a model that lme4 fits. With --answers, R's answers are kept in that file, and read from it when it exists.
"""

import argparse
import json
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

import olsformula
from tests.oracle.cases import Case, Probe, ask_r, fitted

TOLERANCE = 1e-6
RANDOM_EFFECTS = [
    "(1 | a)",
    "(x | a)",
    "(x || a)",
    "(0 + x | a)",
    "(x + z | a)",
    "(x + z || a)",
    "(1 | a/c)",
    "(1 | a/c/d)",
    "(x | a) + (1 | a:c)",
    "(x | a/c)",
    "(1 | a) + (1 | b)",
    "(x | a) + (1 | b)",
    "(x | a) + (z | b)",
    "(x || a) + (z || b)",
    "(1 | a/c) + (1 | b)",
    "(1 | a) + (1 | a:c) + (1 | a:d)",
]
# The standard deviations of the effects that are drawn, in units of the residual's.
DEVIATIONS = [0, 0, 0.2, 0.5, 1, 1, 3, 10]


def random_frame(random):
    """Unbalanced groups, whose true variances are often zero and whose effects are correlated."""
    level_counts = {"a": random.integers(5, 16), "b": random.integers(4, 13), "c": 3, "d": 2}
    rows = level_counts["a"] * random.integers(10, 25)
    x = random.choice([0, 3]) + random.choice([0.3, 1, 5]) * random.normal(size=rows)
    z = random.normal(size=rows)
    frame = pd.DataFrame({"x": x, "z": z, "w": random.uniform(0.2, 3, rows)})
    for name, count in level_counts.items():
        shares = random.dirichlet(np.full(count, random.choice([2, 50])))
        frame[name] = [f"{name}{code}" for code in random.choice(count, rows, p=shares)]

    y = 1 + x - z + random.normal(size=rows)
    for grouping in (["a"], ["b"], ["a", "c"], ["a", "c", "d"]):
        codes = frame.groupby(grouping).ngroup().to_numpy()
        root = np.tril(random.normal(size=(3, 3))) * random.choice(DEVIATIONS, 3)
        effects = random.normal(size=(codes.max() + 1, 3)) @ root.T
        if random.random() < 0.5:
            y += effects[codes, 0]
        if len(grouping) == 1 and random.random() < 0.5:
            y += effects[codes, 1] * x + effects[codes, 2] * z
    return frame.assign(y=y)


def random_case(seed):
    random = np.random.default_rng(seed)
    frame = random_frame(random)
    fixed = random.choice(["1", "x", "x + z", "x * z + c"])
    formula = f"y ~ {fixed} + {RANDOM_EFFECTS[seed % len(RANDOM_EFFECTS)]}"
    restricted = bool(random.random() < 0.6)
    r_options = f"REML = {str(restricted).upper()}"
    our_options = "method='REML'" if restricted else "method='ML'"
    if random.random() < 0.3:
        r_options += ", weights = w"
        our_options += ", weights='w'"
    return Case(
        name=f"seed {seed}",
        frame=frame,
        r=f"lme4::lmer({formula}, transform(df, a = factor(a), c = factor(c), d = factor(d)), {r_options})",
        py=f"lmer('{formula}', df, {our_options})",
        probes=[Probe("-2 * logLik(fit)", "-2 * fit.loglik()", TOLERANCE)],
    )


def answers_of_lme4(cases, kept):
    if kept is not None and kept.exists():
        return json.loads(kept.read_text())
    answers = ask_r(cases, steady_only=False)["answers"]
    if kept is not None:
        kept.write_text(json.dumps(answers))
    return answers


def verdict(case, answer):
    """How our criterion compares with lme4's, and the particulars."""
    try:
        ours = -2 * fitted(case).loglik()
    except olsformula.OlsFormulaError as error:
        if "error" in answer:
            return "both refuse", str(error)
        return "only we refuse", str(error)
    if "error" in answer:
        return "only lme4 refuses", answer["error"]
    excess = ours - float(answer["values"][0])
    if abs(excess) <= TOLERANCE:
        return "same", ""
    if excess < 0:
        return "better", f"by {-excess:.3g}"
    return "worse", f"by {excess:.3g}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--designs", type=int, default=500)
    parser.add_argument("--answers", type=Path)
    options = parser.parse_args()

    cases = [random_case(seed) for seed in range(options.designs)]
    answers = answers_of_lme4(cases, options.answers)
    counts = Counter()
    for case, (answer,) in zip(cases, answers, strict=False):
        outcome, particulars = verdict(case, answer)
        counts[outcome] += 1
        if outcome != "same":
            print(f"{case.name}: {case.py}: {outcome} {particulars}")
    print(dict(counts))
    return int(counts["worse"] + counts["only we refuse"] > 0)


if __name__ == "__main__":
    sys.exit(main())
