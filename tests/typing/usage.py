"""What a user's type checker sees. CI runs mypy on this file, where an ignore that is not needed is an error."""

from typing import assert_type, cast

import pandas as pd

from olsformula import AbsorbedFit, Check, Fits, GlmFit, GlsFit, LinearFit, LinearSummary, examples, glm, gls, ols


def results_are_typed() -> None:
    df = examples.plants()
    fit = ols("weight ~ light", df)
    assert_type(fit, LinearFit)
    assert_type(fit.robust().update(". ~ . + water"), LinearFit)
    assert_type(fit.summary(), LinearSummary)
    assert_type(fit.summary().r_squared, float)
    assert_type(fit.check(), Check)
    assert_type(fit.residuals(), "pd.Series[float]")
    assert_type(fit.predict(df), "pd.Series[float]")
    assert_type(fit.predict(df, interval="confidence"), pd.DataFrame)
    assert_type(glm("flowers ~ light", df, "poisson").summary().null_deviance, float)
    assert_type(glm("flowers ~ light", df, "poisson", by="soil"), Fits[GlmFit])
    assert_type(glm("flowers ~ light", df, "poisson", weights="water", na_action="exclude", maxit=50), GlmFit)
    assert_type(gls("weight ~ light", df, by="soil")["clay"], GlsFit)
    assert_type(ols("weight ~ light", df, by="soil").summary()["clay"], LinearSummary)


def absorbed_fits_are_named_by_the_user() -> None:
    fit = cast(AbsorbedFit, ols("weight ~ light | tray", examples.plants()))
    assert_type(fit.robust(cluster="tray").summary().within_r_squared, float)
    assert_type(fit.fixef()["tray"], "pd.Series[float]")
    fit.hatvalues()  # type: ignore[attr-defined]


def slips_are_errors() -> None:
    df = examples.plants()
    print(ols("weight ~ light", df).summary().r_sqaured)  # type: ignore[attr-defined]
    print(ols("weight ~ light", df).params)  # type: ignore[attr-defined]
    print(glm("flowers ~ light", df, "poisson").summary().r_squared)  # type: ignore[attr-defined]
    gls("weight ~ light", df).hatvalues()  # type: ignore[attr-defined]
    ols("weight ~ light", df, vcov="HC3")  # type: ignore[call-overload]
    ols("weight ~ light", df, na_action="drop")  # type: ignore[call-overload]
    ols("weight ~ light", df, maxit=5, by="soil")  # type: ignore[call-overload]
    glm("flowers ~ light", df, "poisson", maxit="5")  # type: ignore[call-overload]
    gls("weight ~ light", df, panel=("tray", "day"))  # type: ignore[call-overload]
