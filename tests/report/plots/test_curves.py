import numpy as np
import pandas as pd
import pytest
from scipy import stats

from olsformula import glm, gls, ols
from olsformula.errors import ModelError
from tests.checks import close
from tests.report.plots.drawn import band, segments

FORMULA = "count ~ x * g + z"
FITS = {
    "ols": lambda df: ols(FORMULA, df),
    "robust": lambda df: ols(FORMULA, df).robust("HC3"),
    "glm": lambda df: glm(FORMULA, df, "poisson"),
    "robust glm": lambda df: glm(FORMULA, df, "poisson").robust("HC0"),
    "gls": lambda df: gls(FORMULA, df, "corAR1(0.5, fixed = TRUE)"),
}


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def note_of(ax):
    return ax.texts[-1].get_text().replace("\n", " ")


@pytest.mark.parametrize("kind", FITS)
def test_each_level_of_an_interacting_factor_has_its_line_band_and_points(df, kind):
    fit = FITS[kind](df)
    ax = fit.plot_fit("x", residuals=False).axes[0]
    assert legend_of(ax) == ["a", "b", "c"]
    assert f"z = {df['z'].mean():.4g}" in note_of(ax)
    is_poisson = "glm" in kind
    for position, (level, own) in enumerate(df.groupby("g")):
        x, y = ax.lines[position].get_data()
        close(x[[0, -1]], [own["x"].min(), own["x"].max()])
        b, c = level == "b", level == "c"
        rows = np.column_stack(np.broadcast_arrays(1, x, b, c, df["z"].mean(), x * b, x * c))
        eta = rows @ fit.coef().to_numpy()
        quantile = stats.norm.ppf(0.975) if is_poisson else stats.t.ppf(0.975, 193)
        margin = quantile * np.sqrt(np.diag(rows @ fit.vcov().to_numpy() @ rows.T))
        expected = np.array([eta, eta - margin, eta + margin])
        close([y, *band(ax, x, 2 * position + 1)], np.exp(expected) if is_poisson else expected)
        moved = 0 if is_poisson else fit.coef()["z"] * (own["z"] - df["z"].mean())
        close(np.asarray(ax.collections[2 * position].get_offsets()).T, [own["x"], own["count"] - moved])


def test_a_number_is_drawn_at_three_percentiles(df):
    fit = ols("y ~ x * z", df)
    ax = fit.plot_fit("x", by="z").axes[0]
    typical = np.sort(df["z"])[[20, 100, 179]]
    close(list(map(float, legend_of(ax))), typical, 1e-3)
    for line, z in zip(ax.lines, typical, strict=True):
        x, y = line.get_data()
        close(y, np.column_stack(np.broadcast_arrays(1, x, z, x * z)) @ fit.coef().to_numpy())


@pytest.mark.parametrize("term", ["code", "factor(code)", "flag", "I(z > 0)", "cut(z, c(-9, 0, 9))"])
def test_an_indicator_groups_however_it_is_stored(df, term):
    data = df.assign(code=(df["z"] > 0).astype(int), flag=df["z"] > 0)
    ax = ols(f"y ~ x * {term}", data).plot_fit("x").axes[0]
    for line, (_, own) in zip(ax.lines, data.groupby("code"), strict=True):
        x, y = line.get_data()
        close(y, np.polyval(np.polyfit(own["x"], own["y"], 1), x))


def test_two_factors_give_the_mean_of_each_cell_that_occurs(df):
    data = df.assign(h=np.where(df["z"] > 0, "high", "low")).query("g != 'b' or h != 'low'")
    ax = ols("y ~ g * h", data).plot_fit("g", interval="none", residuals=False).axes[0]
    means = data.groupby(["h", "g"])["y"].mean()
    close(segments(ax.collections[1])[0, 1], means["high"])
    (starts, heights), _ = segments(ax.collections[3])
    close(heights, means["low"])
    assert starts.round().tolist() == [0, 2]


def test_no_groups_give_the_average_of_the_lines_and_say_so(df):
    fit = ols("y ~ x * g", df)
    ax = fit.plot_fit("x", by=[]).axes[0]
    ((x, y),) = [line.get_data() for line in ax.lines]
    close(y, np.mean([np.polyval(np.polyfit(own["x"], own["y"], 1), x) for _, own in df.groupby("g")], axis=0))
    assert note_of(ax) == "Averaged equally over the levels of g."


def test_numbers_are_written_with_the_digits_that_matter(df):
    data = df.assign(z=df["z"] - df["z"].mean(), year=2020 + df.index % 3 / 8)
    ax = ols("y ~ x + z + year", data).plot_fit("x", by="year").axes[0]
    assert legend_of(ax) == ["2020", "2020.1", "2020.2"]
    assert note_of(ax).endswith("z = 0.")


def test_a_nested_factor_is_averaged_over_each_groups_own_levels(df):
    data = df.assign(site=df["g"] + np.where(df["z"] > 0, "1", "2"))
    fit = ols("y ~ x * g + g:site", data)
    for line, (_, own) in zip(fit.plot_fit("x").axes[0].lines, data.groupby("g"), strict=True):
        x, y = line.get_data()
        design = np.column_stack([own["x"], pd.get_dummies(own["site"], dtype=float)])
        slope, *intercepts = np.linalg.lstsq(design, own["y"], rcond=None)[0]
        close(y, np.mean(intercepts) + slope * x)


def test_one_curve_averages_a_nested_factor_within_its_nests(df):
    data = df.assign(site=df["g"] + np.where((df["z"] > 0) & (df["g"] == "a"), "1", "2"))
    x, y = ols("y ~ x + g / site", data).plot_fit("x").axes[0].lines[0].get_data()
    design = np.column_stack([data["x"], pd.get_dummies(data["site"], dtype=float)])
    slope, a1, a2, b, c = np.linalg.lstsq(design, data["y"], rcond=None)[0]
    close(y, np.mean([(a1 + a2) / 2, b, c]) + slope * x)


def test_a_level_made_of_missing_values_has_its_points_and_mean(df):
    ax = ols("y ~ addNA(g)", df.assign(g=df["g"].where(df["g"] != "c"))).plot_fit().axes[0]
    close(segments(ax.collections[-1])[0, 1], df.groupby("g")["y"].mean())
    close(np.asarray(ax.collections[0].get_offsets())[:, 0].round(), df["g"].map({"a": 0, "b": 1, "c": 2}))


def test_points_without_a_curve_are_drawn_as_observed(df):
    ax = ols("y ~ x + twice", df.assign(twice=2 * df["x"])).plot_fit("x").axes[0]
    close(np.asarray(ax.collections[0].get_offsets()).T, [df["x"], df["y"]])
    assert "cannot be estimated" in note_of(ax)


def test_dates_can_define_groups(df):
    data = df.assign(day=pd.Timestamp("2020-01-01") + pd.to_timedelta(df.index, "D"))
    ax = ols("y ~ x + day", data).plot_fit("x", by="day").axes[0]
    assert legend_of(ax) == ["2020-01-21", "2020-04-10", "2020-06-28"]


@pytest.mark.parametrize(("by", "message"), [("x", "on the x axis"), (["g", "firm"], "60 curves for g, firm")])
def test_groups_that_cannot_be_drawn_are_refused(df, by, message):
    with pytest.raises(ModelError, match=message):
        ols("y ~ x + g + factor(firm)", df).plot_fit("x", by=by)
