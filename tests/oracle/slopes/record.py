"""Cases for slopes, predictions and the delta method. `python -m tests.oracle.slopes.record` asks R."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from tests.oracle.cases import Case, Probe, ask_r

ANSWERS = Path(__file__).with_name("answers.json")


def frame(rows=120):
    random = np.random.default_rng(7)
    data = pd.DataFrame({"x": random.normal(size=rows), "u": random.uniform(1, 4, rows)})
    data["g"] = random.choice(["a", "b", "c"], rows)
    data["d"] = random.integers(0, 2, rows)
    data["k"] = random.choice([4, 6, 8], rows)
    data["w"] = random.uniform(0.5, 2, rows)
    data["y"] = data.x * (data.g == "b") + np.log(data.u) + data.d + random.normal(size=rows)
    data["z"] = (data.y > 1).astype(int)
    data["n"] = random.poisson(data.u * np.exp(data.x / 3))
    return data


def _averages(function, r, py):
    columns = ["estimate", "std.error", "conf.low", "conf.high"]
    call = f"marginaleffects::{function}(fit, {r}, numderiv = 'richardson')"
    code = f"as.vector(t(as.data.frame(suppressWarnings({call}))[c{tuple(columns)}]))"
    return Probe(code, f"fit.{function}({py})[{columns}].to_numpy()", 1e-4)


def cases():
    probes = [
        _averages("avg_slopes", "type = 'response'", ""),
        _averages("avg_slopes", "variables = 'x', by = 'g', wts = 'w', newdata = df", "'x', by='g', weights='w'"),
        _averages("avg_predictions", "by = 'g', type = 'response'", "by='g'"),
        _averages("avg_predictions", "variables = c('d', 'g'), type = 'response'", "['d', 'g']"),
        _averages("avg_predictions", "variables = 'x', type = 'response'", "'x'"),
        Probe("unlist(car::deltaMethod(fit, 'exp(x) / d'))", "fit.delta_method('exp(x) / d').to_numpy()", 1e-5),
    ]
    linear, binary, counts = "y ~ x * g + ns(u, 3) + d + factor(k)", "z ~ x * g + log(u) + d", "n ~ x + I(x^2) + g * d"
    return [
        Case("linear", frame(), f"lm({linear}, df)", f"ols('{linear}', df)", probes),
        Case("logit", frame(), f"glm({binary}, binomial, df)", f"glm('{binary}', df, 'binomial')", probes),
        Case("poisson", frame(), f"glm({counts}, poisson, df)", f"glm('{counts}', df, 'poisson')", probes),
    ]


if __name__ == "__main__":
    ANSWERS.write_text(json.dumps(ask_r(cases(), steady_only=False)) + "\n")
