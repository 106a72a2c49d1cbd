"""A fit and its table of coefficients on what real frames bring: python -m tests.benchmarks.frames [ROWS ...]"""

import sys

import numpy as np
import pandas as pd

from tests.benchmarks.timing import Job, race, sample_frame

PLAIN = "y ~ " + " + ".join(f"x{j}" for j in range(10))


def job(name, formula=PLAIN, data="df", r_data="df", weighted=False, absorbed=None, with_lm=True):
    """`absorbed` is fixest's formula where it sweeps out factors, and so reports no coefficient for them."""
    weights = (", weights='w'", ", weights = w", ", weights = ~w") if weighted else ("", "", "")
    ways = [f"coeftable(feols({absorbed or formula}, {r_data}, vcov = 'iid'{weights[2]}))"]
    ways += [f"coef(summary(lm({formula}, {r_data}{weights[1]})))"] * with_lm
    return Job(name, f"ols({formula!r}, {data}{weights[0]}).summary().coefficients", tuple(ways))


JOBS = [
    job("ten numbers"),
    job("weights", weighted=True),
    job("missing values", PLAIN.replace("x1", "gappy")),
    job("integer columns", data="integers", r_data="integers"),
    job("nullable columns with gaps", PLAIN.replace("x1", "gappy"), "nullable"),
    job("200 unused columns", data="unused", r_data="unused"),
    job("a row-major array", data="by_rows"),
    job("a Polars frame", data="polars"),
    job("an Arrow table", data="arrow"),
    job("Categoricals", "y ~ x0 + g + a", absorbed="y ~ x0 | g + a"),
    job("text columns", "y ~ x0 + g + a", "text", "text", absorbed="y ~ x0 | g + a"),
    job("text in a Polars frame", "y ~ x0 + g + a", "polars_text", "text", absorbed="y ~ x0 | g + a"),
    job("factor() of integers", "y ~ x0 + factor(firm %% 40)"),
    job("poly", "y ~ poly(x0, 4) + x1"),
    job("splines", "y ~ ns(x0, df = 5) + bs(x1, df = 6)"),
    job("two large factors, crossed", "y ~ x0 + a * b", absorbed="y ~ x0 | a^b", with_lm=False),
    job("ill-conditioned", PLAIN + " + I(x0 + w/1e4)"),
    job("an aliased column", PLAIN + " + I(x0 + x1)"),
]
SETUP = """
import polars as pl, pyarrow as pa
numbers = [*(f"x{j}" for j in range(10)), "y"]
integers = (df[numbers] * 100).astype("int64")
nullable = df[[*numbers, "gappy"]].astype("Float64")
unused = df.assign(**{f"u{j}": df["w"] for j in range(200)})
by_rows = pd.DataFrame(np.ascontiguousarray(df[numbers]), columns=numbers, copy=False)
text = df.astype({"g": str, "a": str})
polars, polars_text, arrow = pl.from_pandas(df), pl.from_pandas(text), pa.Table.from_pandas(df)
"""
R_SETUP = """
df$a <- factor(df$a); df$b <- factor(df$b)
integers <- as.data.frame(lapply(df[c(paste0("x", 0:9), "y")], function(x) as.integer(100 * x)))
unused <- df; for (j in 1:200) unused[[paste0("u", j)]] <- df$w
text <- transform(df, g = as.character(g), a = as.character(a))
"""

if __name__ == "__main__":
    for rows in map(int, sys.argv[1:] or [10_000, 1_000_000]):
        frame, random = sample_frame(rows), np.random.default_rng(2)
        frame["gappy"] = frame["x1"].mask(random.uniform(size=rows) < 0.05)
        for name, count in {"a": 30, "b": 20}.items():
            frame[name] = pd.Categorical.from_codes(
                random.integers(count, size=rows), [f"{name}{k}" for k in range(count)]
            )
        race(f"Real frames, {rows:,} rows", JOBS, frame, SETUP, R_SETUP)
