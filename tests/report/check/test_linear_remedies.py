import json

import numpy as np
import pytest

import olsformula
from olsformula import ols
from tests.benchmarks.check_calibration import PLAIN_FAULTS, planted
from tests.checks import close


@pytest.mark.parametrize("fault", [*PLAIN_FAULTS, "influence", "counts"])
@pytest.mark.parametrize("options", [{}, {"weights": "w", "subset": "z > -2"}], ids=["plain", "weighted"])
def test_every_remedy_runs(df, fault, options):
    if fault == "counts":
        df = df.assign(y=df["count"] ** 2)
    elif fault == "influence":
        df = df.assign(y=20 + df["x"] + np.random.default_rng(1).normal(size=len(df)))
        df.loc[0, ["x", "y"]] = (30, 1)
    else:
        df = planted(PLAIN_FAULTS[fault], df.assign(y=20 + df["x"]), np.random.default_rng(1))
    df = df.rename(columns={"x": 'my "x"'})
    fit = ols('y ~ `my "x"` + g', df, **options)
    table = fit.check().table
    assert (table.loc[table["verdict"] == "warning", "remedy"] != "").all()
    assert fault == "counts" or table.loc[fault, "verdict"] == "warning"
    for call in filter(None, [*table["remedy"], *table["alternative"]]):
        result = eval(call, vars(olsformula) | {"fit": fit, "df": df})
        if ".index.drop(" in call:
            labels = json.loads(call[call.index("[") : call.index("]") + 1])
            assert fault != "influence" or labels[0] == 0
            close(result.coef(), ols('y ~ `my "x"` + g', df.drop(index=labels), **options).coef())
        elif ".robust(" in call:
            close(result.coef(), fit.coef())
            assert not np.allclose(result.vcov(), fit.vcov())
        elif call.startswith(("glm(", "gls(", "fit.update(")):
            assert result.nobs() == fit.nobs()


def test_it_says_what_cost_rows_and_why_a_coefficient_is_na(df):
    df.loc[:2, "z"] = np.nan
    report = str(ols("y ~ x + z + I(2 * x)", df).check())
    assert "Missing values cost 3 rows: z in 3" in report
    assert "I(2 * x) = 2 * x" in " ".join(report.split())
