"""Draw the pictures of the README: python docs/images/draw.py"""

from pathlib import Path

import numpy as np

from olsformula import examples, ols

folder, random = Path(__file__).parent, np.random.default_rng(1)
ols("Y ~ X + I(X**2)", examples.quadratic()).plot_fit(interval="confidence").savefig(folder / "fit.png", dpi=90)
x = random.uniform(1, 10, 200)
ols("y ~ x", {"x": x, "y": 2 + x + random.normal(0, x / 2)}).check().plot().savefig(folder / "check.png", dpi=80)
