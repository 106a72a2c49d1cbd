"""`C` codes a factor by the matrices that test_against_r.py holds to R's."""

import numpy as np
import pytest

from olsformula import ols
from olsformula.errors import OlsFormulaError

TREATMENT_FROM_B = [[1, 0], [0, 0], [0, 1]]
SUM = [[1, 0], [0, 1], [-1, -1]]
HELMERT = [[-1, -1], [1, -1], [0, 2]]
POLYNOMIAL = np.array([[-1, 1], [0, -2], [1, 1]]) / np.sqrt([2, 6])


@pytest.mark.parametrize(
    ("arguments", "coding"),
    [
        *((each, SUM) for each in ("sum", "Sum", "Sum()", "contr.sum", "contr.sum()", "contr.sum(3)")),
        *((each, HELMERT) for each in ("helmert", "Helmert()", "contr.helmert()")),
        *((each, POLYNOMIAL) for each in ("poly", "Poly()", "contr.poly()", "contr.poly(3, c(2, 4, 6))")),
        ("poly, 1", POLYNOMIAL[:, :1]),
        ("contr.SAS()", [[1, 0], [0, 1], [0, 0]]),
        ("contr.treatment()", [[0, 0], [1, 0], [0, 1]]),
        ("base = 2", TREATMENT_FROM_B),
        ("contr.treatment(3, 2)", TREATMENT_FROM_B),
        ("contr.treatment('b')", TREATMENT_FROM_B),
        ("contr.treatment(base = 'b')", TREATMENT_FROM_B),
        ("Treatment(reference = 'b')", TREATMENT_FROM_B),
        ("levels = c('b', 'a', 'c')", TREATMENT_FROM_B),
    ],
)
def test_coding(df, arguments, coding):
    codes = df.index % 3
    fit = ols(f"y ~ C(g, {arguments})", df.assign(g=np.array(["a", "b", "c"])[codes]))
    np.testing.assert_allclose(fit.model_matrix().iloc[:, 1:], np.asarray(coding)[codes], atol=1e-14)


@pytest.mark.parametrize(
    "matrix", [np.zeros((3, 0)), np.zeros((2, 3)), np.zeros((3, 2, 2)), [[1, 0], [0], [1, 1]], [["a"]] * 3, None]
)
def test_a_malformed_matrix_is_refused(matrix):
    data = {"y": np.arange(9.0) ** 2, "g": list("abc") * 3}
    with pytest.raises(OlsFormulaError, match="contrasts"):
        ols("y ~ g", data, contrasts={"g": matrix})
