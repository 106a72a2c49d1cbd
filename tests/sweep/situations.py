"""Data and formulas at the edge of what can be fitted."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from tests.sweep.fits import firms


@dataclass(frozen=True)
class Situation:
    frame: pd.DataFrame
    terms: str = "x + g"
    options: dict = field(default_factory=dict)


_USUAL = firms()
_ROW = np.arange(len(_USUAL))
_IN_A = _USUAL.g == "a"
_WITH_GAPS = _USUAL.assign(x=_USUAL.x.mask(_ROW % 6 == 1), y=_USUAL.y.mask(_ROW % 6 == 3))
_WITHIN_FIRMS = _USUAL.y - _USUAL.groupby("firm").y.transform("mean")
_ODD_LEVELS = {"a": "größer <b>", "b": "Москва $1$", "c": "a - b"}

SITUATIONS = {
    "usual": Situation(_USUAL),
    "no residual df": Situation(_USUAL.iloc[[0, 1, 8, 9]]),
    "one residual df": Situation(_USUAL.iloc[[0, 1, 2, 9, 10]]),
    "perfect": Situation(_USUAL.assign(y=12.1 + 0.7 * _USUAL.x + _IN_A, count=np.where(_IN_A, 3, 7))),
    "constant response": Situation(_USUAL.assign(y=0.1, count=5)),
    "zero response": Situation(_USUAL.assign(y=0.0, count=0)),
    "intercept only": Situation(_USUAL, "1"),
    "no terms": Situation(_USUAL, "0"),
    "no intercept": Situation(_USUAL, "0 + x + g"),
    "all aliased": Situation(_USUAL.assign(x=0.0, z=0.0), "0 + x"),
    "constant predictor": Situation(_USUAL.assign(x=0.3, z=0.3)),
    "one aliased": Situation(_USUAL, "x + I(2 * x) + g"),
    "one row": Situation(_USUAL.head(1), "x"),
    "two rows": Situation(_USUAL.iloc[[0, 6]], "x"),
    "one group": Situation(_USUAL.assign(firm=1)),
    "singleton groups": Situation(_USUAL.assign(firm=_ROW).head(18)),
    "singleton level": Situation(_USUAL.assign(g=["c", *np.tile(["a", "b"], 36)[1:]])),
    "zero weights": Situation(_USUAL.assign(w=_USUAL.w.mask(_USUAL.firm == 2, 0)), options={"weights": "w"}),
    "weightless level": Situation(_USUAL.assign(w=_USUAL.w.mask(_IN_A, 0)), options={"weights": "w"}),
    "gaps": Situation(_WITH_GAPS, options={"na_action": "exclude"}),
    "offset": Situation(_USUAL, "x + g + offset(log(w))"),
    "empty cell": Situation(_USUAL.assign(h=np.where(_IN_A | (_ROW % 6 < 3), "p", "q")), "x + g * h"),
    "no group variance": Situation(_USUAL.assign(y=12 + _WITHIN_FIRMS), "g"),
    "separation": Situation(_USUAL.assign(count=np.where(_USUAL.x > 0, _USUAL["count"] + 5, 0))),
    "level of zeros": Situation(_USUAL.assign(count=_USUAL["count"].mask(_IN_A, 0))),
    "duplicate index": Situation(_WITH_GAPS.set_axis(np.tile(["r", "s"], 36)), options={"na_action": "exclude"}),
    "multi-index": Situation(_USUAL.set_axis(pd.MultiIndex.from_arrays([_ROW // 6, _ROW % 6], names=["i", "t"]))),
    "odd names": Situation(_USUAL.assign(g=_USUAL.g.map(_ODD_LEVELS), **{"é $a_$": _ROW % 5}), "x + g + `é $a_$`"),
}
