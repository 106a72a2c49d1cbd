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


def test_an_f_test_estimates_the_dispersion_even_for_the_poisson(df):
    fit = glm("count ~ g + z", df, "poisson")
    dispersion = ((df["count"] - fit.fitted()) ** 2 / fit.fitted()).sum() / fit.df_residual()
    change = fit.update(". ~ . - z").deviance() - fit.deviance()
    close(fit.anova(type=2, test="F").loc["z", "F value"], change / dispersion, 1e-6)
