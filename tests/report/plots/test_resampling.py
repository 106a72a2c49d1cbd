from olsformula import ols


def test_long_names_stay_apart_and_inside_the_figure(df):
    names = [f"how much the respondent agrees with the {which} statement of the survey" for which in ("one", "other")]
    data = df.rename(columns=dict(zip("xz", names)))
    figure = ols(f"y ~ `{names[0]}` + `{names[1]}`", data).boot(999, seed=1).plot()
    figure.draw_without_rendering()
    left, right = (ax.xaxis.label.get_window_extent() for ax in figure.axes[1:3])
    assert left.x1 < right.x0
    assert right.x1 <= figure.bbox.x1
