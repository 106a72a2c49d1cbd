from olsformula import ols
from tests.checks import close


def test_sums_of_squares_are_differences_between_fits(df):
    def rss(terms):
        return ols(f"y ~ {terms}", df).deviance()

    fit = ols("y ~ x * g", df)
    interaction = [rss("x + g") - rss("x * g"), rss("x * g")]
    close(fit.anova()["Sum Sq"], [rss("1") - rss("x"), rss("x") - rss("x + g"), *interaction])
    close(fit.anova(type=2)["Sum Sq"], [rss("g") - rss("x + g"), rss("x") - rss("x + g"), *interaction])
