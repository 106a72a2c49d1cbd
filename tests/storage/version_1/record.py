"""Made the files beside it, and the answers of the live fits. They stay for good: never run it over them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from olsformula import examples, glm, gls, ols

HERE = Path(__file__).parent


def record():
    df = examples.plants()
    df["half"] = np.where(np.arange(len(df)) % 2, "odd", "even")
    df["day"] = pd.date_range("2024-03-01", periods=len(df), tz="Europe/Paris")
    new = df[["light", "half"]].head(3).to_dict("list") | {"day": ["2024-04-01"] * 3}
    linear = ols("weight ~ poly(light, 2) + half + scale(as.numeric(day))", df)
    fits = {
        "ols": linear,
        "splines": ols("weight ~ bs(light, df = 4) + cut(light, 3) + C(half, contr.sum)", df),
        "hc3": linear.robust("HC3"),
        "cr2": linear.robust("CR2", cluster="tray"),
        "two_way": linear.robust(cluster=["tray", "flowers"]),
        "glm": glm("flowers ~ light + half", df, "poisson"),
        "gls": gls("weight ~ light", df, "corCompSymm(form = ~ 1 | tray)", "varIdent(form = ~ 1 | half)"),
        "groups": ols("weight ~ light", df, by="half"),
    }
    answers = {}
    for name, fit in fits.items():
        fit.save(HERE / f"{name}.json")
        answers[name] = {
            "table": fit.tidy(conf_int=True).select_dtypes("number").to_numpy().tolist(),
            "predictions": fit.predict(new, interval="confidence").to_numpy().tolist(),
        }
    (HERE / "answers.json").write_text(json.dumps({"new": new, "fits": answers}))


if __name__ == "__main__":
    record()
