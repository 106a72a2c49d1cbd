"""What a case is, the frame that it is evaluated on, and where its answer is kept."""

import importlib
import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

FOLDER = Path(__file__).parent


class Case(NamedTuple):
    """`r` is the same in R, where R spells it otherwise. `refused` is a pattern of the error that we give instead."""

    expression: str
    r: str | None = None
    refused: str | None = None
    tolerance: float = 1e-10

    @property
    def in_r(self):
        return self.r or self.expression


class Subject(NamedTuple):
    name: str
    cases: list[Case]
    frame: pd.DataFrame
    r_setup: str

    @property
    def answers_path(self):
        return FOLDER / f"{self.name}_answers.jsonl"

    def answers(self):
        """By the expression in R. The first line says what made them."""
        return dict(map(json.loads, self.answers_path.read_text(encoding="utf-8").splitlines()[1:]))


def standard_frame():
    nan = np.nan
    return pd.DataFrame(
        {
            # With gaps, negatives, ties and zeros
            "x": [2.5, -1.5, nan, 0, 7.25, 2.5, -3, 0.15, 11, nan, -0.5, 4, 2.5, 1],
            "k": [3, 0, -2, 5, nan, 1, 1, 4, -1, 2, 7, 3, 0, 2],
            "p": [0.1, 0.5, 0.93, nan, 0.25, 0.5, 0.02, 0.77, 0.6, 0.31, 0.999, 0.4, 0.85, 0.05],
            # Complete
            "z": [0.3, -2.2, 1.7, 4.1, -0.6, 0, 3.3, 1.7, -4.8, 2.9, 0.8, -1.1, 5.6, 2.05],
            "w": [1.5, 2, 0.5, 3, 1, 4.5, 2.5, 6, 0.75, 8, 3.5, 1.25, 9.5, 5],
            "n": [4, 1, 3, 3, 6, 2, 5, 1, 8, 2, 7, 4, 9, 3],
            # Text, a factor, an ordered factor and logicals, all with gaps but the last
            "s": [
                "pear",
                "Apple",
                None,
                "fig",
                "pear",
                " fig ",
                "apple",
                "fig",
                "Pear",
                "kiwi",
                None,
                "fig",
                "kiwi",
                "pear",
            ],
            "f": pd.Categorical([*"bacb", None, *"aacbbcacb"], [*"cabd"]),
            "o": pd.Categorical.from_codes(
                [0, 2, 1, 1, 0, -1, 2, 2, 0, 1, 1, 0, 2, 1], ["lo", "mid", "hi"], ordered=True
            ),
            "b": pd.array([1, 0, 1, None, 0, 0, 1, 1, None, 0, 1, 0, 1, 1], dtype="boolean"),
            "yes": [bool(digit) for digit in (0, 1, 1, 0, 1, 0, 0, 1, 1, 1, 0, 0, 1, 0)],
        }
    )


def read_subject(name):
    module = importlib.import_module(f"tests.oracle.functions.{name}_cases")
    cases = [Case(case) if isinstance(case, str) else case for case in module.CASES]
    return Subject(name, cases, getattr(module, "frame", standard_frame)(), getattr(module, "R_SETUP", ""))


def subject_names():
    return sorted(path.name.removesuffix("_cases.py") for path in FOLDER.glob("*_cases.py"))
