import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

from olsformula import examples

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")


@pytest.fixture
def plants():
    return examples.plants()


@pytest.fixture
def df():
    """200 rows that meet every assumption of y ~ x + z + g."""
    random = np.random.RandomState(3)
    frame = pd.DataFrame({"x": random.uniform(1, 9, 200), "z": random.normal(size=200), "w": random.uniform(1, 3, 200)})
    frame["g"], frame["firm"] = random.choice(["a", "b", "c"], 200), np.arange(200) // 10
    frame["y"] = 10 + frame["x"] - frame["z"] + (frame["g"] == "b") + random.normal(size=200)
    frame["count"] = random.poisson(np.exp(0.2 * frame["x"]))
    frame["event"] = random.uniform(size=200) < 1 / (1 + np.exp(-frame["z"]))
    return frame
