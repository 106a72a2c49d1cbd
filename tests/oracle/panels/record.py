"""Record fixest's answers on a shuffled panel with gaps: python -m tests.oracle.panels.record"""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

ANSWERS = Path(__file__).with_name("answers.json")
LAG_FORMULAS = [
    "y ~ l(x)",
    "y ~ z + l(x, 0:2)",
    "y ~ l(x, -1:1):z",
    "y ~ l(x, k = c(1, 3)) + f(z)",
    "y ~ f(x, 0:1) + d(z, 1:2)",
    "d(y) ~ l(d(x), 1:2) + d(l(z))",
    "f(y, 2) ~ l(y) + log(abs(l(x)))",
    "y ~ l(g, 1:2)",
    "y ~ l(x, 1:2, fill = 0) + f(z, 1, 2) + d(z, 1, 0)",
    "y ~ l(x, 0:1) | id + t",
]
INDICATOR_FORMULAS = [
    "y ~ i(g)",
    "y ~ 0 + i(g) + i(t)",
    "y ~ i(g) | id",
    "y ~ i(g):x",
    "y ~ i(g, x)",
    "y ~ i(g, x, ref = TRUE)",
    "y ~ i(t, ref = c(1990, 2000))",
    "y ~ i(t, log(abs(x)), keep = 1995)",
    "y ~ i(t - 2010, l(x), ref = c(-20, -5))",
    "y ~ i(g, i.treat)",
    "y ~ i(t, g, keep = c(1990, 1995), ref2 = 'a')",
    "y ~ i(g, i.t, keep2 = c(2000, 2005))",
    "y ~ x + i(t, treat, ref = 2005) | id + t",
]
NEWEY_WEST = {"y ~ x + z": None, "y ~ l(x) + z | id": 2, "y ~ x | id + t": 3}  # the lag of each
SUBSET = "coef(feols(y ~ i(t), df, subset = ~t > 1995))"


def gappy():
    random = np.random.RandomState(1)
    df = pd.DataFrame({"id": np.repeat(np.arange(40), 8), "t": np.tile(np.arange(1990, 2030, 5), 40)})
    df[["x", "y", "z"]] = random.normal(size=(320, 3)).round(3)
    df["g"] = random.choice(list("abc"), 320)
    df["treat"] = df.id % 2
    return df.sample(285, random_state=random)


def record():
    fits = ", ".join(
        f'"{each}" = as.list(coef(feols({each}, df, panel.id = ~id + t, fixef.tol = 1e-11)))'
        for each in [*LAG_FORMULAS, *INDICATOR_FORMULAS]
    )
    for formula, lag in NEWEY_WEST.items():
        table = f"coeftable(feols({formula}, df, panel.id = ~id + t, fixef.tol = 1e-11), vcov = NW({lag or ''}))"
        fits += f', "NW: {formula}" = c({table})'
    with tempfile.TemporaryDirectory() as folder:
        gappy().to_csv(Path(folder, "df.csv"))
        Path(folder, "ask.R").write_text(
            'library(fixest); df <- read.csv("df.csv")\n'
            f"answers <- list({fits}, subset = as.list({SUBSET}))\n"
            'jsonlite::write_json(answers, "answers.json", auto_unbox = TRUE, digits = 12, pretty = TRUE)\n'
        )
        subprocess.run([os.environ.get("RSCRIPT", "Rscript"), "ask.R"], cwd=folder, check=True)
        ANSWERS.write_text(Path(folder, "answers.json").read_text())


def answers():
    return json.loads(ANSWERS.read_text())


if __name__ == "__main__":
    record()
