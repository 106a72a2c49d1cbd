import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from olsformula import ModelWarning, OlsFormulaError, examples, glm, gls, ols
from olsformula.models.linear import LinearModel
from tests.oracle.resampling import record


@pytest.fixture
def plants():
    data = examples.plants()[:36].set_axis([f"p{number}" for number in range(36)])
    return data.assign(w=np.arange(36) % 5 / 2)


def by_hand(formula, data, folds, **options):
    held_out = [(folds == fold) for fold in np.unique(folds)]
    return pd.concat([ols(formula, data[~rows], **options).predict(data[rows]) for rows in held_out])


@pytest.mark.parametrize(("formula", "family"), record.VALIDATED)
def test_errors_are_those_of_cv_glm(formula, family):
    fit = ols(formula, record.plants()) if family == "gaussian" else glm(formula, record.plants(), family)
    assert_allclose(fit.cv("loo").error, json.loads(record.ANSWERS.read_text())[formula], rtol=1e-6)


@pytest.mark.parametrize(
    ("terms", "is_exact"),
    [
        ("log(light) + soil + offset(water / 10)", True),
        ("poly(light, 2) * fertiliser + scale(water) + factor(tray)", True),
        ("poly(light, 2, raw = TRUE) - 1", True),
        ("poly(light, 2) - 1", False),
        ("scale(light):soil", False),
        ("I(scale(light)^2)", False),
        ("ns(light, 3)", False),
        ("I(light > median(light))", False),
        ("light + offset(scale(water))", False),
    ],
)
def test_the_closed_form_is_used_only_where_it_is_exact(plants, monkeypatch, terms, is_exact):
    if is_exact:
        monkeypatch.setattr(LinearModel, "refit", None)
    formula, rows = f"weight ~ {terms}", plants.query("w > 0").index
    expected = by_hand(formula, plants, np.arange(36), weights="w")[rows]
    found = ols(formula, plants, weights="w").cv("loo")
    pd.testing.assert_series_equal(found.predictions, expected)
    assert found.error == pytest.approx(((plants["weight"] - expected) ** 2).mean())


@pytest.mark.parametrize("subset", ["condition", "mask", "positions"])
def test_folds_learn_as_a_fit_without_them_would(plants, subset):
    plants.loc[["p2", "p20"], "weight"] = np.nan
    formula, mask = "weight ~ ns(light, 3)", (plants["water"] > 30).to_numpy()
    given = {"condition": "water > 30", "mask": mask, "positions": np.flatnonzero(mask)}[subset]
    found = ols(formula, plants, subset=given, weights=plants["water"].to_numpy()).cv("tray").predictions
    expected = by_hand(formula, plants, plants["tray"], subset="water > 30", weights="water")
    pd.testing.assert_series_equal(found, expected[mask & plants["weight"].notna()])


def test_random_folds_follow_the_seed_and_keep_clusters_whole(plants):
    fit = ols("weight ~ light", plants).robust(cluster="tray")
    found = fit.cv(3, seed=1)
    assert found.folds.value_counts().tolist() == [12, 12, 12]
    assert (found.folds.groupby(plants["tray"]).nunique() == 1).all()
    assert_allclose(found.predictions, by_hand("weight ~ light", plants, found.folds)[plants.index])
    assert fit.cv(3, seed=1).error == found.error == fit.cv(found.folds.to_numpy()).error


def test_correlated_rows_are_left_out_by_group(plants):
    correlation = "corCompSymm(form = ~ 1 | tray)"
    expected = gls("weight ~ light", plants[6:], correlation).predict(plants[:6])
    assert_allclose(gls("weight ~ light", plants, correlation).cv("loo").predictions[:6], expected)


def test_a_scaled_response_is_judged_on_the_scale_of_its_fit(plants):
    found = ols("scale(weight) ~ light", plants).cv("tray").residuals[:6]
    others = plants[6:]
    residuals = plants["weight"][:6] - ols("weight ~ light", others).predict(plants[:6])
    assert_allclose(found, residuals / others["weight"].std())


@pytest.mark.parametrize("folds", ["loo", "tray"])
@pytest.mark.parametrize("term", ["soil", "factor(soil)", "as.numeric(soil == 'peat')"])
def test_rows_that_cannot_be_predicted_are_named(plants, folds, term):
    plants.loc["p4", "soil"] = "peat"
    with pytest.warns(ModelWarning, match=r"1 row \(labelled 'p4'\)"):
        found = ols(f"weight ~ light + {term}", plants).cv(folds)
    assert found.unpredicted.tolist() == ["p4"]
    assert found.error == pytest.approx(ols(f"weight ~ light + {term}", plants.drop("p4")).cv(folds).error, rel=0.1)


@pytest.mark.parametrize("folds", [1, 37, 2.5, None, True, "w > 9"])
def test_bad_folds_are_refused(plants, folds):
    with pytest.raises(OlsFormulaError, match="folds"):
        ols("weight ~ light", plants).cv(folds)


def test_a_variable_that_depends_on_the_order_is_refused(plants):
    with pytest.raises(OlsFormulaError, match="depends on the other rows"):
        ols("weight ~ cumsum(light)", plants).cv(3)
