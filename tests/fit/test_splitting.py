import numpy as np
import pytest

from olsformula import ModelError, ModelWarning, glm, gls
from tests.checks import close, same_fit, without_call

FITTERS = {
    "glm": lambda frame, **by: glm("cbind(count, 20 - count) ~ scale(x)", frame, "binomial", **by),
    "gls": lambda frame, **by: gls("y ~ x", frame, "corAR1(form = ~ 1 | firm)", "varExp(form = ~ z)", **by),
}


@pytest.mark.parametrize("fitter", FITTERS.values(), ids=FITTERS)
def test_each_group_of_any_kind_gets_the_fit_that_it_gets_alone(df, fitter):
    fits = fitter(df, by="g")
    for level, rows in df.groupby("g"):
        alone = fitter(rows)
        assert type(fits[level]) is type(alone)
        same_fit(fits[level], alone)
        close(fits.coef().loc[level], alone.coef())
        close(fits.glance().set_index("g").loc[level], alone.glance().iloc[0])
        close(fits.predict(df)[rows.index], alone.predict(rows))
        assert without_call(fits.summary()[level]) == without_call(alone.summary())


def test_a_group_that_cannot_be_fitted_is_named(df):
    df.loc[df["g"] == "c", "count"] = -1
    with pytest.warns(ModelWarning, match="1 group could not be fitted"):
        fits = glm("count ~ x", df, "poisson", by="g")
    assert (list(fits), list(fits.failed)) == (["a", "b"], ["c"])


def test_a_known_covariance_is_not_split(df):
    with pytest.raises(ModelError, match="cannot go with by="):
        gls("y ~ x", df, np.eye(len(df)), by="g")
