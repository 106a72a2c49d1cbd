import numpy as np
from scipy import stats

from olsformula import compare, gls, ols
from tests.checks import close
from tests.report.plots.drawn import bar_ends


def test_coverage_is_drawn_for_the_worst_coefficient(df):
    study = ols("y ~ x + z", df).stress(100, seed=1)
    worst = study.table.loc[study.table.groupby("scenario", sort=False)["coverage"].idxmin()]
    for bars, column in zip(study.plot().axes[0].containers, ["coverage", "robust.coverage"], strict=True):
        margin = 2 * np.sqrt(worst[column] * (1 - worst[column]) / 100)
        close(bar_ends(bars), [worst[column] - margin, worst[column] + margin])


def test_compared_fits_show_their_estimates_and_intervals(df):
    fits = {"ols": ols("y ~ x", df), "robust": ols("y ~ x", df).robust(), "gls": gls("y ~ x", df, "corAR1()")}
    ax = compare(fits).plot().axes[0]
    names = [label.get_text() for label in ax.get_yticklabels()]
    assert "x" in names
    for bars, fit in zip(ax.containers, fits.values(), strict=True):
        close(bars.lines[0].get_xdata(), fit.coef()[names])
        margin = stats.t.ppf(0.975, 198) * np.sqrt([fit.vcov().loc[name, name] for name in names])
        close(bar_ends(bars), [fit.coef()[names] - margin, fit.coef()[names] + margin], 1e-2)


def test_the_box_cox_plot_shows_the_profile_and_its_interval(df):
    y = df["y"].to_numpy()
    profile, cutoff, low, high, best = ols("y ~ 1", df).boxcox().plot().axes[0].lines
    powers, heights = profile.get_data()
    expected = np.array([stats.boxcox_llf(power, y) for power in powers])
    close(heights - heights[0], expected - expected[0], 1e-7)
    _, power, interval = stats.boxcox(y, alpha=0.05)
    close([line.get_xdata()[0] for line in (low, high, best)], [*interval, power], 1e-3)
    top = stats.boxcox_llf(power, y) - expected[0] + heights[0]
    close(cutoff.get_ydata()[0], top - stats.chi2.ppf(0.95, 1) / 2, 1e-6)
