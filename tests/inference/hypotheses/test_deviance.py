import pytest

from olsformula import glm
from tests.checks import close


@pytest.mark.parametrize("contrast", ["contr.treatment", "contr.SAS", "contr.sum"])
def test_type_3_of_a_glm_drops_columns_that_sum_to_zero(df, contrast):
    columns = glm("count ~ g * z", df, "poisson", contrasts={"g": "contr.sum"}).model_matrix().iloc[:, 1:]
    columns = columns.set_axis(list("abcde"), axis=1).assign(count=df["count"])
    whole = glm("count ~ .", columns, "poisson")
    expected = [whole.update(f". ~ . - {gone}").deviance() - whole.deviance() for gone in ("a - b", "c", "d - e")]
    close(glm("count ~ g * z", df, "poisson", contrasts={"g": contrast}).anova(type=3)["LR Chisq"], expected, 1e-6)
