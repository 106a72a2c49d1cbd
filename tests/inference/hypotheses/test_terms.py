from olsformula import ols
from tests.checks import close


def test_type_three_does_not_depend_on_the_contrasts(df):
    close(*(ols("y ~ g * event", df, contrasts={"g": name}).anova(type=3) for name in ("contr.SAS", "contr.helmert")))


def test_type_3_keeps_a_factor_with_fewer_contrasts(df):
    df["score"] = (df["g"] == "b") - 1 / 3
    close(ols("y ~ C(g, contr.treatment, 1) * x", df).anova(type=3), ols("y ~ score * x", df).anova(type=3))
