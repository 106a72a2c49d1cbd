"""All the symptoms of one trial."""

from __future__ import annotations

from typing import NamedTuple

from olsformula.inference.diagnostics.check.curves import FormTest, curve_symptom, form_tests
from olsformula.inference.diagnostics.check.dependence import Dependence, Structure, group_symptom, serial_symptom
from olsformula.inference.diagnostics.check.outliers import influence_symptom
from olsformula.inference.diagnostics.check.spread import shape_symptom, spread_symptom
from olsformula.inference.diagnostics.check.symptom import Symptom
from olsformula.inference.diagnostics.check.trial import Trial

# In order of importance. Groups and series are the two ways in which independence fails.
SYMPTOMS = ("linearity", "groups", "series", "constant variance", "normality", "influence")


class Examination(NamedTuple):
    symptoms: dict[str, Symptom]
    forms: list[FormTest]


def examine(trial: Trial, structure: Structure) -> Examination:
    if trial.is_exact:
        return Examination(dict.fromkeys(SYMPTOMS, Symptom()), [])
    dependence = Dependence(trial, structure)
    forms = form_tests(trial, dependence)
    spread, evened = spread_symptom(trial, dependence)
    symptoms = {
        "linearity": curve_symptom(trial, forms),
        "groups": group_symptom(trial, structure),
        "series": serial_symptom(trial, structure),
        "constant variance": spread,
        "normality": shape_symptom(evened),
        "influence": influence_symptom(trial),
    }
    return Examination(symptoms, forms)
