"""Jobs that are many fits in one, or that nlme finds hard: python -m tests.benchmarks.studies"""

import io
from functools import partial

from olsformula import gls, ols
from tests.benchmarks.frames import PLAIN
from tests.benchmarks.timing import Job, median_seconds, race, sample_frame

LOOPED = "for (i in 1:1000) { df$z <- df$x0 + rnorm(200); confint(lm(z ~ x0 + x1, df)) }"
BY_GROUP = "lapply(split(df, df$group), function(part) {})"
PLOTS = {
    "plot": lambda fit: fit.plot(),
    **{f"plot({which})": lambda fit, which=which: fit.plot(which) for which in range(1, 7)},
    "plot_fit": lambda fit: fit.plot_fit("x0"),
    "plot_added_variable": lambda fit: fit.plot_added_variable("x0"),
    "plot_component_residual": lambda fit: fit.plot_component_residual("x0"),
    "check().plot": lambda fit: fit.check().plot(),
}


def rendered(draw, fit):
    draw(fit).savefig(io.BytesIO())


if __name__ == "__main__":
    stress = Job("stress, all 7 scenarios against 1 in R", "m.stress(1000).table", LOOPED)
    race("1,000 replicates of 200 rows", [stress], sample_frame(200), "m = ols('y ~ x0 + x1', df)")
    fit_r = "lm(y ~ x0 + x1 + x2, part)"
    grouped = [
        Job("coef", "ols('y ~ x0 + x1 + x2', df, by='group').coef()", BY_GROUP.format(f"coef({fit_r})")),
        Job("tidy", "ols('y ~ x0 + x1 + x2', df, by='group').tidy()", BY_GROUP.format(f"coef(summary({fit_r}))")),
    ]
    race("2,000 groups of 200 rows", grouped, sample_frame(400_000, 3).assign(group=lambda df: df.index % 2000))
    serial = Job("gls, AR(1)", "gls('y ~ x0 + x1', df, 'corAR1()')", "gls(y ~ x0 + x1, df, corAR1())")
    race("One series of 2,000 rows", [serial], sample_frame(2000))

    frames = sample_frame(10_000), sample_frame(1_000_000)
    small, large = (ols(PLAIN, frame) for frame in frames)
    fit_seconds = median_seconds(partial(ols, PLAIN, frames[1]))
    print(f"\nA million rows by 10: a fit takes {fit_seconds:.3f} s, and check {median_seconds(large.check):.3f} s")
    print(f"gls with AR(1) errors takes {median_seconds(partial(gls, PLAIN, frames[1], 'corAR1()')):.2f} s")
    for name, draw in PLOTS.items():
        before, after = (median_seconds(partial(rendered, draw, fit)) for fit in (small, large))
        print(f"{name}: {after:.2f} s, which is {after / before:.1f} times as long as at 10,000 rows")
