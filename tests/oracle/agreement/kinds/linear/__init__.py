"""Least squares: `ols` beside `lm`, and `aov` without strata."""

import numpy as np

from tests.oracle.agreement.kinds.linear.draws import random_model
from tests.oracle.agreement.kinds.linear.listed import listed_difference as listed_difference
from tests.oracle.agreement.kinds.linear.questions import random_questions
from tests.oracle.cases import Case

MODELS = 4000


def random_case(seed):
    random = np.random.RandomState(seed)
    model = random_model(random, seed)
    return Case(f"seed {seed}", model.frame, model.in_r(), model.in_python(), random_questions(random, model))
