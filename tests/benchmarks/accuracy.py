"""Correct digits of the worst coefficient, against exact arithmetic: python -m tests.benchmarks.accuracy"""

import numpy as np
import pandas as pd
import statsmodels.api as sm

from olsformula import ols
from tests.checks import exact_coefficients
from tests.oracle.cases import Case, Probe, ask_r


def problems():
    random, steps = np.random.RandomState(0), np.arange(25.0)

    def polynomial(x, degree, noise):
        y = sum(x**power for power in range(degree + 1)) + random.normal(0, noise, len(x))
        return f"y ~ poly(x, {degree}, raw = TRUE)", pd.DataFrame({"x": x, "y": y})

    yield "A line", *polynomial(steps, 1, 1)
    yield "Degree 5, much noise", *polynomial(steps, 5, 1e6)
    yield "Degree 7", *polynomial(steps + 5, 7, 1)
    yield "A cubic in the year", *polynomial(steps + 1990, 3, 1)
    yield "Timestamps within a minute", *polynomial(steps + 1.7e9, 1, 1)
    x, z, noise = random.normal(size=(3, 50_000))
    for name, gap in {"50,000 rows": 1, "The same, correlated 0.9999": 0.014, "The same, nearly aliased": 1e-5}.items():
        yield name, "y ~ x + z", pd.DataFrame({"x": x, "z": x + gap * z, "y": 1 + 2 * x + gap * z + noise})


def digits(estimates, exact):
    worst = np.abs(np.asarray(estimates, float) / exact - 1).max()
    return "drops a term" if np.isnan(worst) else f"{np.clip(-np.log10(max(worst, 1e-15)), 0, 15):.1f}"


if __name__ == "__main__":
    print("| Problem | olsformula | R | statsmodels |\n|---|---:|---:|---:|")
    for name, formula, frame in problems():
        fit, probe = ols(formula, frame), Probe("sprintf('%a', coef(fit))", "")
        design = fit.model_matrix().to_numpy()
        exact = exact_coefficients(design, frame["y"])
        in_r = ask_r([Case(name, frame, f"lm({formula}, df)", "", [probe])], steady_only=False)["answers"][0][0]["text"]
        words = [word.strip('"') for line in in_r for word in line.split()[1:]]
        theirs = [float.fromhex(word.replace("NA", "nan")) for word in words], sm.OLS(frame["y"], design).fit().params
        print(f"| {name} | {' | '.join(digits(each, exact) for each in (fit.coef(), *theirs))} |")
