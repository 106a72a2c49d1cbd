"""Random least-squares models: dates, survey weights, wild scales, and sizes that reach each path of the solver."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from tests.oracle.random_models import CONTRASTS, FACTORS, NUMERIC, random_frame, random_side

TWINS = Path(__file__).with_name("twins.R")
MORE_NUMERIC = [
    *("day", "stamp", "wait", "huge", "tiny", "far") * 2,
    *("as.numeric(day)", 'I(day - as.Date("2021-01-01"))', "poly(as.numeric(as.Date(clock)), 2)", "ns(day, df = 2)"),
    *("as.Date(clock)", 'as.numeric(format(clock, "%H"))', "log(huge)", "poly(whole, 2, simple = TRUE)"),
    "pmin(x2, quantile(x2, 0.8, names = FALSE))",
]
MORE_FACTORS = [
    *("weekdays(day)", 'format(clock, "%Y")', 'I(day > "2021-06-01")', 'I(clock >= "2021-03-01 12:00")', "rare"),
    "cut(x2, quantile(x2, 0:3/3, names = FALSE), include.lowest = TRUE)",
]
RESPONSES = [*["y"] * 8, "log(size)", "y/x2", "size", "size"]
WEIGHTS = ["w", "w0", "1/x2", "survey", "survey", "survey0"]
SUBSETS = ["x2 > 2", "-c(1, 3)", 'f != "hi"', 'day > "2020-06-01"']
SMALL_ROWS = [9, 14, 25, 40, 40, 80, 80, 200]
# Rows, the levels of `many`, and the right side. Each is named by the path that it is meant to reach.
LARGE = {
    "Cholesky": (6000, 4, "x1 + x2 + huge + day + f + o"),
    "blocked QR": (20000, 4, "x2 + I(x2 + whole/1e5) + tiny + f + o"),
    "plain step": (6000, 4, "x2 + I(x2 + whole/200) + far + f + o"),
    "exact step": (300, 4, "poly(I(x2 + 20), 4, raw = TRUE) + f"),
    "QR of scores": (6000, 4, "x1 + x2 + rare + f + o"),
    "coded factors": (14000, 14, "x1 + stamp + many + f"),
    "elimination": (1000, 380, "x1 + tiny + many"),
    "short QR": (130, 100, "many * x2 * b"),
}
SEEDS_PER_LARGE_MODEL = 41


class Model(NamedTuple):
    frame: pd.DataFrame
    function: str
    formula: str
    options: dict[str, str]  # R expressions
    contrast: str | None  # of the factor f
    excludes: bool
    is_large: bool

    @property
    def has_zero_weights(self):
        return self.options.get("weights") in ("w0", "survey0")

    def in_r(self):
        arguments = [self.formula, "data = df", *(f"{name} = {text}" for name, text in self.options.items())]
        if self.contrast:
            arguments.append(f'contrasts = list(f = "{self.contrast}")')
        if self.excludes:
            arguments.append("na.action = na.exclude")
        call = f"{'lm' if self.function == 'ols' else 'aov'}({', '.join(arguments)})"
        return f'{{ if (!exists("in_days")) source("{TWINS.as_posix()}"); df <- in_days(df); {call} }}'

    def in_python(self):
        arguments = [repr(self.formula), "df", *(f"{name}={text!r}" for name, text in self.options.items())]
        if self.contrast:
            arguments.append(f"contrasts={{'f': {self.contrast!r}}}")
        if self.excludes:
            arguments.append("na_action='exclude'")
        return f"{self.function}({', '.join(arguments)})"


def wider_frame(random, rows, *, with_gaps):
    frame = random_frame(random, rows, with_gaps)

    def times():
        seconds = random.randint(0, 3 * 365 * 86400, rows)
        return pd.Series(pd.Timestamp("2020-01-01") + pd.to_timedelta(seconds, unit="s"), frame.index)

    frame["day"], frame["stamp"], frame["clock"] = times().dt.date, times(), times()
    frame["wait"] = times() - frame["stamp"]
    frame["huge"] = random.lognormal(size=rows) * 1e12
    frame["tiny"] = random.normal(size=rows) * 1e-9
    frame["far"] = random.normal(size=rows) + 10.0 ** random.randint(2, 5)
    frame["survey"] = np.minimum(1 + random.lognormal(5, 2.5, rows), 1e6)
    frame["survey0"] = frame["survey"] * (random.uniform(size=rows) > 0.1)
    frame["rare"] = np.where(np.arange(rows) == 4, "alone", random.choice(["most", "some"], rows, p=[0.8, 0.2]))
    frame["firm"] = (random.uniform(size=rows) ** 2 * min(max(rows // 3, 4), 150)).astype(int)
    frame["year"] = random.randint(0, 7, rows)
    if with_gaps:
        frame.loc[random.uniform(size=rows) < 0.03, "day"] = None
    frame.attrs["difftime units"] = "days"
    return frame


def random_model(random, seed):
    with_gaps = random.uniform() < 0.35
    turn, place = divmod(seed, SEEDS_PER_LARGE_MODEL)
    is_large = place == 0
    if is_large:
        rows, levels, side = list(LARGE.values())[turn % len(LARGE)]
        frame = wider_frame(random, rows, with_gaps=with_gaps)
        frame["many"] = pd.Categorical(random.permutation(rows) % levels)
    else:
        frame = wider_frame(random, random.choice(SMALL_ROWS), with_gaps=with_gaps)
        side = random_side(random, random.randint(1, 4), NUMERIC + MORE_NUMERIC, FACTORS + MORE_FACTORS)
    side += random.choice([""] * 12 + [" - 1", " + 0", " + offset(x2/50)"])
    options = {}
    for name, choices, share in [("weights", WEIGHTS, 0.35), ("subset", SUBSETS, 0.2), ("offset", ["k/9"], 0.03)]:
        if random.uniform() < share:
            options[name] = str(random.choice(choices))
    has_f = "f" in side.replace("(", " ").replace(")", " ").split()
    return Model(
        frame=frame,
        function="aov" if random.uniform() < 0.08 else "ols",
        formula=f"{random.choice(RESPONSES)} ~ {side}",
        options=options,
        contrast=str(random.choice(CONTRASTS)) if has_f and random.uniform() < 0.5 else None,
        excludes=with_gaps and random.uniform() < 0.3,
        is_large=is_large,
    )
