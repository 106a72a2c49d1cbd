"""What .ci/versions asks of an install without extras. The paths of the package's files come on standard input."""

import importlib.util
import sys
import unittest
from pathlib import Path

import olsformula
from olsformula import aov, compare, examples, glm, glm_nb, gls, ivreg, lmer, load, ols, rlm


def check_files(paths):
    site = Path(olsformula.__file__).parent.parent
    assert site.is_relative_to(sys.prefix), f"imported from {site}"
    assert "olsformula/py.typed" in paths
    missing = [path for path in paths if not (site / path).is_file()]
    assert not missing, missing


def check_models():
    plants, panel, field = examples.plants(), examples.panel(), examples.split_plot()
    linear = ols("weight ~ light + soil", plants)
    for fit, term in [
        (linear, "light"),
        (ols("cbind(weight, flowers) ~ light", plants), "light"),
        (ols("weight ~ light", plants, by="soil"), "light"),
        (ols("sales ~ ads | firm + year", panel), "ads"),
        (glm("survived ~ light", plants, "binomial"), "light"),
        (glm("patents ~ grant | year", panel, "poisson"), "grant"),
        (glm_nb("patents ~ grant", panel), "grant"),
        (gls("weight ~ light", plants, "corCompSymm(form = ~ 1 | tray)"), "light"),
        (rlm("weight ~ light", plants), "light"),
        (ivreg("sales ~ price | cost", panel), "price"),
        (ivreg("sales ~ ads | firm | price ~ cost", panel), "price"),
        (lmer("harvest ~ dose + (1 | block)", field), "dose"),
        (aov("harvest ~ variety", field), "variety"),
        (aov("harvest ~ variety * nitrogen + Error(block/variety)", field), "nitrogen"),
    ]:
        assert term in str(fit.summary()), fit
        assert term in fit.tidy().to_string(), fit
    assert "linearity" in str(linear.check())
    assert "clay - loam" in str(linear.emmeans("soil").pairs())
    linear.save("fit.json")
    assert "light" in str(compare(linear, load("fit.json")))


def check_missing_extras():
    for library in ("matplotlib", "pyarrow", "dask", "polars"):
        assert importlib.util.find_spec(library) is None, f"{library} is installed"
    raises = unittest.TestCase().assertRaisesRegex  # pytest is not installed
    with raises(olsformula.OlsFormulaError, r"pip install matplotlib.*\[plot\]"):
        ols("Y ~ X", examples.quadratic()).plot()
    with raises(olsformula.OlsFormulaError, r"pip install pyarrow.*\[scale\]"):
        ols("Y ~ X", "data.parquet")


if __name__ == "__main__":
    check_files(sys.stdin.read().splitlines())
    check_models()
    check_missing_extras()
