import scipy

from olsformula import glm
from tests.checks import close


def test_a_robust_glm_gives_the_f_test_that_is_asked_for(df):
    fit = glm("count ~ x + g", df, "poisson").robust()
    chi_square = fit.anova(type=2).loc["g", "Chisq"]
    close(fit.anova(type=2, test="F").loc["g", "Pr(>F)"], scipy.stats.f.sf(chi_square / 2, 2, 196))
