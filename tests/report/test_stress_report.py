import numpy as np

from olsformula import ols


def test_the_report_has_each_scenarios_worst_coefficient_and_what_that_means():
    random = np.random.default_rng(0)
    x = random.exponential(size=400)
    study = ols("y ~ x", {"x": x, "y": x + random.normal(size=400)}).stress(seed=1)
    text = " ".join(str(study).split())
    for scenario in ("normal", "fan-shaped", "autocorrelated"):
        rows = study.table.loc[scenario]
        worst = rows.loc[rows["coverage"].idxmin()]
        figures = f"~0 {worst['coverage']:.1%} {worst['robust.coverage']:.1%}"
        assert f"{scenario} {worst.name} {figures}" in text
    assert f"omitted confounder x {study.table.loc[('omitted confounder', 'x'), 'bias']:.2g} 0.0%" in text
    assert "as the model assumes. No clear harm." in text
    assert "fitted value. Intervals miss too often, and HC3 repairs that." in text
    assert "correlated 0.5 with x. The estimate is biased" in text
    assert "limiting" not in text
