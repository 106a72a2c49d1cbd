"""A frame, each kind of fit of it, and the ways by which a fit can come about."""

import pickle
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pytest

from olsformula import aov, glm, glm_nb, gls, ivreg, lmer, load, ols, rlm


def firms(seed=0):
    """Twelve firms of six rows, each with the three levels of g twice."""
    random, size = np.random.default_rng(seed), 72
    frame = pd.DataFrame({"z": random.normal(size=size), "w": random.uniform(1, 2, size)})
    frame["v"] = random.normal(size=size)
    frame["g"], frame["firm"] = np.tile(list("abc"), size // 3), np.arange(size) // 6
    frame["period"] = np.arange(size) % 2
    frame["x"] = frame.z + random.normal(size=size)
    frame["y"] = 12 + frame.x + 1.5 * random.normal(size=12)[frame.firm] + random.normal(size=size)
    frame["count"] = random.poisson(np.exp(1.5 + 0.3 * frame.x + random.normal(0, 0.6, size)))
    return frame


@dataclass(frozen=True)
class Kind:
    function: object
    formula: str  # with a place for the terms
    options: dict = field(default_factory=dict)
    robust: dict | None = None  # the arguments of robust(), if that follows

    def __call__(self, data, terms="x + g", **options):
        formula = self.formula.format(terms=terms, instruments=terms.replace("x", "z"))
        fit = self.function(formula, data, **(options | self.options))
        return fit if self.robust is None else fit.robust(**self.robust)


# By the heading of their column in the manual's table.
KINDS = {
    "ols": Kind(ols, "y ~ {terms}"),
    "glm": Kind(glm, "count ~ {terms}", {"family": "poisson"}),
    "gls": Kind(gls, "y ~ {terms}", {"correlation": "corAR1(form = ~ 1 | firm)"}),
    "lmer": Kind(lmer, "y ~ {terms} + (1 | firm)"),
    "absorbed ols": Kind(ols, "y ~ {terms} | firm"),
    "absorbed glm": Kind(glm, "count ~ {terms} | firm", {"family": "poisson"}),
    "ivreg": Kind(ivreg, "y ~ {terms} | {instruments}"),
    "glm_nb": Kind(glm_nb, "count ~ {terms}"),
    "rlm": Kind(rlm, "y ~ {terms}"),
    "aov with Error": Kind(aov, "y ~ {terms} + Error(firm)"),
    "cbind": Kind(ols, "cbind(y, count) ~ {terms}"),
}
VARIANTS = {
    "logit": Kind(glm, "I(count > 4) ~ {terms}", {"family": "binomial"}),
    "Gamma": Kind(glm, "y ~ {terms}", {"family": "Gamma"}),
    "varIdent": Kind(gls, "y ~ {terms}", {"weights": "varIdent(form = ~ 1 | g)"}),
    "random slopes": Kind(lmer, "y ~ {terms} + (z | firm)"),
    "two absorbed": Kind(ols, "y ~ {terms} | firm + period"),
    "aov": Kind(aov, "y ~ {terms}"),
    "absorbed ivreg": Kind(ivreg, "y ~ {terms} | firm | w ~ v"),
    "by": Kind(ols, "y ~ {terms}", {"by": "firm"}),
}
ROBUST = {
    "ols HC3": replace(KINDS["ols"], robust={}),
    "ols CR2": replace(KINDS["ols"], robust={"type": "CR2", "cluster": "firm"}),
    **{
        f"{name} clustered": replace(KINDS[name], robust={"cluster": "firm"})
        for name in ("ols", "glm", "absorbed ols", "absorbed glm", "ivreg", "glm_nb", "rlm")
    },
}
EVERY_KIND = KINDS | VARIANTS | ROBUST


def in_memory(make, frame, folder):
    return make(frame)


def rounded_otherwise(make, frame, folder):
    """The same data to 13 digits. A result that changes with them is rounding noise."""
    measured = frame.select_dtypes("float")
    return make(frame.assign(**{name: column * (1 + 1.234e-13) for name, column in measured.items()}))


def loaded(make, frame, folder):
    make(frame).save(folder / "fit.json")
    return load(folder / "fit.json")


def pickled(make, frame, folder):
    return pickle.loads(pickle.dumps(make(frame)))


def from_parquet(make, frame, folder):
    pytest.importorskip("pyarrow")
    frame.to_parquet(folder / "firms.parquet", row_group_size=50)
    return make(folder / "firms.parquet")


def from_dict(make, frame, folder):
    return make(frame.to_dict("list"))


def from_arrow(make, frame, folder):
    return make(pytest.importorskip("pyarrow").Table.from_pandas(frame))


def from_polars(make, frame, folder):
    return make(pytest.importorskip("polars").from_pandas(frame))


def from_lazy_polars(make, frame, folder):
    return make(pytest.importorskip("polars").from_pandas(frame).lazy())


def from_dask(make, frame, folder):
    return make(pytest.importorskip("dask.dataframe").from_pandas(frame, npartitions=2, sort=False))


WITH_ALL_METHODS = (rounded_otherwise, from_dict, from_arrow, from_polars)
WITH_SOME_METHODS = (pickled, loaded, from_parquet, from_lazy_polars, from_dask)
ROUTES = {route.__name__: route for route in (*WITH_ALL_METHODS, *WITH_SOME_METHODS)}
