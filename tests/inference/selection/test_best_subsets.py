from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from olsformula import DataError, ModelError, load, ols
from olsformula.inference.selection import best_subsets, branch_and_bound
from tests.oracle.cases import difference
from tests.oracle.subsets.record import SEARCHES, recorded, sample_frame


@pytest.mark.parametrize("case", SEARCHES, ids=lambda case: case.name[-40:])
def test_agrees_with_leaps(case):
    for probe, answer in recorded(case):
        assert difference(case, probe, answer) is None, probe.r


def brute_force(columns, target, always, size):
    """The sorted sums of squares of all subsets of full rank, with `size` columns besides those `always` in."""
    found = []
    for others in combinations([each for each in range(columns.shape[1]) if each not in always], size):
        chosen = columns[:, [*always, *others]]
        coefficients, _, rank, _ = np.linalg.lstsq(chosen, target, rcond=1e-10)
        if rank == chosen.shape[1]:
            found.append(((target - chosen @ coefficients) ** 2).sum())
    return sorted(found)


@pytest.mark.parametrize("seed", range(60))
def test_agrees_with_brute_force(seed, monkeypatch):
    random = np.random.default_rng(seed)
    width, rows = int(random.integers(4, 10)), int(random.choice([6, 15, 40]))
    intercept, forced, nbest = (int(random.integers(*ends)) for ends in [(0, 2), (0, 2), (1, 4)])
    nvmax = int(random.integers(forced + 1, width + 1))
    x = random.normal(size=(rows, width)) + random.choice([0, 3]) * random.normal(size=(rows, 1))
    if seed % 3 == 0:
        x[:, 2] = x[:, 0] - 2 * x[:, 1]
    if seed % 6 == 0:
        x[:, 3] = 0
    if seed % 2:
        monkeypatch.setattr(branch_and_bound, "_STACK_CELLS", 1)
        monkeypatch.setattr(branch_and_bound, "_WAITING_CELLS", 50)
    y, offset, weights = x[:, 2] + random.normal(size=rows), random.normal(size=rows), random.uniform(1, 3, rows)
    frame = pd.DataFrame(x * 10.0 ** random.integers(-6, 6, width)).add_prefix("x").assign(y=y)
    fit = ols(f"y ~ . + {intercept}", frame, weights=weights, offset=offset)
    table = fit.regsubsets(nvmax, nbest=nbest, force_in=["x0"][:forced])

    columns = np.column_stack([np.ones((rows, intercept)), x]) * np.sqrt(weights)[:, None]
    target, always = (y - offset) * np.sqrt(weights), list(range(intercept + forced))
    expected = [
        rss for size in range(1, nvmax - forced + 1) for rss in brute_force(columns, target, always, size)[:nbest]
    ]
    np.testing.assert_allclose(table["rss"], expected, rtol=1e-7, atol=1e-12)
    for rss, has in zip(table["rss"], table.which.to_numpy()):
        named = [*range(intercept), *(intercept + np.flatnonzero(has))]
        assert brute_force(columns, target, named, 0) == [pytest.approx(rss)]


def test_nearly_dependent_columns_keep_their_order():
    random = np.random.default_rng(0)
    x = random.normal(size=(50, 1)) + 1e-6 * random.normal(size=(50, 9))
    y = random.normal(size=50)
    table = ols("y ~ 0 + .", pd.DataFrame(x).add_prefix("x").assign(y=y)).regsubsets(None)
    np.testing.assert_allclose(table["rss"], [brute_force(x, y, [], size)[0] for size in range(1, 10)], rtol=1e-8)


def test_files_and_loaded_fits_need_no_rows(tmp_path):
    frame, formula = sample_frame(), "y ~ x1 + x2 + x3 * g"
    frame.to_parquet(tmp_path / "rows.parquet")
    fit = ols(formula, frame)
    fit.save(tmp_path / "fit.json")
    for other in (ols(formula, tmp_path / "rows.parquet"), load(tmp_path / "fit.json")):
        pd.testing.assert_frame_equal(other.regsubsets(), fit.regsubsets())


def test_a_search_past_the_budget_is_refused(monkeypatch):
    monkeypatch.setattr(best_subsets, "WORK_BUDGET", 100_000)
    with pytest.raises(ModelError, match=r"nvmax=.*step"):
        ols("y ~ .", sample_frame()).regsubsets()


def test_refusals():
    fit = ols("y ~ x1 + I(2 * x1) + x2 + x3", sample_frame())
    with pytest.raises(ModelError, match="aliased"):
        fit.regsubsets(force_in=["x1", "I(2 * x1)"])
    with pytest.raises(ModelError, match="nvmax includes"):
        fit.regsubsets(1, force_in="x1")
    with pytest.raises(DataError, match="force_in names no"):
        fit.regsubsets(force_in="x9")
    with pytest.raises(ModelError, match="classical"):
        fit.robust("HC3").regsubsets()
    with pytest.raises(ModelError, match="no column to choose"):
        fit.update("y ~ 1").regsubsets()


def noise(width, rows=300):
    values = np.random.default_rng(0).normal(size=(rows, width + 1))
    return pd.DataFrame(values[:, 1:]).add_prefix("x").assign(y=values[:, 0])


def test_a_hopeless_search_is_refused_long_before_its_budget_is_spent(monkeypatch):
    spent = []

    def counted(steps, *_, **__):
        for work in steps:
            spent.append(work)
            yield work

    monkeypatch.setattr(best_subsets, "tracked", counted)
    with pytest.raises(ModelError, match=r"nvmax=.*step"):
        ols("y ~ .", noise(100)).regsubsets(None)
    assert sum(spent) < best_subsets.WORK_BUDGET / 20


def test_forecasts_change_no_result(monkeypatch):
    fit = ols("y ~ .", noise(25))
    expected = fit.regsubsets(None, nbest=3)
    monkeypatch.setattr(branch_and_bound, "_WORK_BEFORE_FORECAST", 1)
    pd.testing.assert_frame_equal(fit.regsubsets(None, nbest=3), expected)


@pytest.mark.parametrize("gap", [1e-2, 1e-4, 1e-6])
def test_a_pair_that_explains_only_together_is_found(gap):
    frame = noise(10, rows=40)
    frame["x7"] = frame["x2"] + gap * (frame["y"] + frame["x7"])
    columns, target = frame.drop(columns="y").to_numpy(), frame["y"].to_numpy()
    expected = [brute_force(columns, target, [], size)[0] for size in (1, 2, 3)]
    np.testing.assert_allclose(ols("y ~ 0 + .", frame).regsubsets(3)["rss"], expected, rtol=1e-7)


def test_a_sorted_table_still_says_which():
    table = ols("y ~ .", noise(5)).regsubsets(nbest=2)
    expected = table.which.iloc[np.argsort(table["bic"].to_numpy())[:3]]
    pd.testing.assert_frame_equal(table.sort_values("bic").head(3).which, expected)
