"""Record R's best subsets and designs: python -m tests.oracle.subsets.record"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from tests.oracle.cases import Case, Probe, ask_r

ANSWERS = Path(__file__).with_name("answers.json")


def sample_frame():
    random = np.random.default_rng(5)
    frame = pd.DataFrame(random.normal(size=(60, 12)) + random.normal(size=(60, 1))).add_prefix("x")
    return frame.assign(
        y=3 + frame["x1"] - 0.5 * frame["x4"] + random.normal(size=60),
        w=random.uniform(0.5, 2, 60),
        g=random.choice(["a", "b", "c"], 60),
        unused=pd.Categorical(random.choice(["lo", "hi"], 60), ["lo", "mid", "hi"]),
        gappy=np.where(np.arange(60) % 7, random.normal(size=60), np.nan),
    )


def _search_case(formula, r_options, fit_options, options):
    probes = [Probe(f"fit${name}", f"fit['{name}']", 1e-9) for name in ("rss", "rsq", "adjr2", "cp", "bic")]
    probes.append(Probe("fit$which[, setdiff(colnames(model.matrix(f, df)), '(Intercept)')]", "fit.which", 1e-9))
    r_formula = formula.replace("~ 0 +", "~")  # leaps takes the first column for an intercept, and drops it
    r = f"summary(leaps::regsubsets(f <- {r_formula}, df, {r_options}))"
    py = f"ols('{formula}', df, {fit_options}).regsubsets({options})"
    return Case(py, sample_frame(), r, py, probes)


def _design_case(formula, r_options="NULL", options="None"):
    probes = [
        Probe("fit", "fit", 1e-9),
        Probe("as.numeric(rownames(fit))", "fit.index + 1", 1e-9),
        Probe("noquote(paste(colnames(fit), collapse = '|'))", "'[1] ' + '|'.join(fit)"),
    ]
    py = f"model_matrix('{formula}', df, contrasts={options})"
    return Case(py, sample_frame(), f"model.matrix({formula}, df, {r_options})", py, probes)


_ALL = "y ~ g + " + " + ".join(f"x{column}" for column in range(12))
SEARCHES = [
    _search_case(_ALL, "nvmax = 8", "", ""),
    _search_case(_ALL, "nvmax = 14, nbest = 3", "", "None, nbest=3"),
    _search_case(_ALL, "weights = df$w", "weights='w'", ""),
    _search_case(_ALL, "force.in = 1:2", "", "force_in='g'"),
    _search_case("y ~ 0 + x0 + x1 + x2 + x3 + x4", "intercept = FALSE", "", ""),
]
DESIGNS = [
    _design_case("~ g * x1"),
    _design_case("~ 1"),
    _design_case("~ 0 + unused + poly(x2, 2)"),
    _design_case("~ unused:g + gappy + offset(w)"),
    _design_case("gappy ~ ns(x1, 3) + I(x2 > 0)"),
    _design_case("g ~ scale(x1)"),
    _design_case("~ ."),
    _design_case("~ g + unused", "list(unused = 'contr.sum')", "{'unused': 'contr.sum'}"),
]


def recorded(case):
    return zip(case.probes, json.loads(ANSWERS.read_text())["answers"][case.name], strict=True)


if __name__ == "__main__":
    cases = [*SEARCHES, *DESIGNS]
    reply = ask_r(cases, steady_only=False)
    reply["answers"] = {case.name: answers for case, answers in zip(cases, reply["answers"])}
    ANSWERS.write_text(json.dumps(reply) + "\n")
