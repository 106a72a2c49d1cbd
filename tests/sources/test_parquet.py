import subprocess
import sys

import dask.dataframe as dd
import pandas as pd
import pytest

from olsformula import OlsFormulaError, ols
from olsformula.sources.parquet import ParquetStream
from tests.checks import close


@pytest.mark.parametrize(
    ("formula", "passes"), [("y ~ x + log(w)", 1), ("y ~ x + g", 2), ("y ~ poly(x, 2) + scale(z)", 2)]
)
def test_passes_and_columns(folder, monkeypatch, formula, passes):
    reads, fold = [], ParquetStream.fold
    monkeypatch.setattr(ParquetStream, "fold", lambda self, *given: reads.append(given[0]) or fold(self, *given))
    ols(formula, folder).summary().coefficients.to_numpy()
    assert len(reads) == passes
    assert all(name in formula for columns in reads for name in columns)


def test_periods_in_a_process_that_has_not_yet_seen_one(df, tmp_path):
    df["month"] = pd.period_range("2010-01", periods=len(df), freq="M")
    df.to_parquet(tmp_path / "a.parquet")
    program = (
        "import sys, olsformula, pyarrow.parquet as pq\n"
        "for data in (pq.read_table(sys.argv[1]), sys.argv[1]):\n"
        "    print(*olsformula.ols('y ~ month', data).coef())"
    )
    printed = subprocess.check_output([sys.executable, "-c", program, tmp_path], text=True)
    close(printed.split(), [*ols("y ~ month", df).coef()] * 2)


@pytest.mark.parametrize("module", ["pyarrow.dataset", "distributed"])
def test_a_missing_extra_is_named(df, folder, monkeypatch, module):
    data = dd.from_pandas(df, 2) if module == "distributed" else folder
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(OlsFormulaError, match=r"pip install.*\[scale\]"):
        ols("y ~ x", data)
