"""Made a file of each further kind of fit, and what the live fits printed. They stay for good: never run it again."""

import json
from pathlib import Path

import numpy as np

from olsformula import aov, examples, glm, glm_nb, ivreg, lmer, ols, rlm

HERE = Path(__file__).parent


def record():
    df, random = examples.plants(), np.random.default_rng(0)
    df["half"] = np.where(np.arange(len(df)) % 2, "odd", "even")
    df["lamp"] = df["light"] + random.normal(size=len(df))
    df["seeds"] = random.negative_binomial(2, 0.2, len(df))
    df["pot"] = np.arange(len(df)) // 2
    new = df[["light", "half", "lamp", "tray"]].head(3).to_dict("list")
    fits = {
        "absorbed": ols("weight ~ light | tray + half", df).robust(cluster="tray"),
        "absorbed_glm": glm("flowers ~ light | tray", df, "poisson"),
        "ivreg": ivreg("weight ~ light + half | lamp + half", df),
        "absorbed_ivreg": ivreg("weight ~ half | tray | light ~ lamp", df),
        "glm_nb": glm_nb("seeds ~ light", df),
        "rlm": rlm("weight ~ light + half", df),
        "lmer": lmer("weight ~ light + half + (1 | tray)", df),
        "aov": aov("weight ~ half + light", df),
        "strata": aov("weight ~ half + Error(factor(pot))", df),
    }
    answers = {}
    for name, fit in fits.items():
        fit.save(HERE / f"{name}.json")
        answers[name] = {"summary": str(fit.summary()), "table": fit.tidy().select_dtypes("number").to_numpy().tolist()}
        if name != "strata":
            answers[name]["predictions"] = fit.predict(new).tolist()
    (HERE / "answers.json").write_text(json.dumps({"new": new, "fits": answers}))


if __name__ == "__main__":
    record()
