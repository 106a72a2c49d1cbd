"""Functions of the whole sample, as a user meets them: in a fit, from files, and in predict."""

from itertools import pairwise

import pytest

from olsformula import ols
from tests.checks import close

TERMS = [
    "I(z * sum(x, z, 100))",
    "I(z * var(x, z) * mad(x, 0))",
    "I(z - mean(x, 0.2))",
    "I(z * sum(quantile(x)) * length(levels(factor(g))))",
    "I(z * weighted.mean(x, w) + any(-w) + max(x, 99))",
    "logit(10 * x) + bcPower(w, 0.5, TRUE)",
    "c(1, 4, 9)[factor(g)] + ifelse(event, factor(g), 0)",
    "poly(x, z, degree = 2) + standardize(w)",
]


@pytest.mark.parametrize("terms", TERMS)
def test_files_and_single_rows_give_what_memory_gives(df, tmp_path, terms):
    for number, (start, stop) in enumerate(pairwise([0, 1, 38, 39, 200])):
        df.iloc[start:stop].to_parquet(tmp_path / f"part-{number}.parquet", index=False)
    in_memory, from_files = ols(f"y ~ {terms}", df), ols(f"y ~ {terms}", tmp_path)
    close(from_files.coef(), in_memory.coef())
    for row in (3, 150):
        close(from_files.predict(df.iloc[[row]]), in_memory.fitted().iloc[[row]])
