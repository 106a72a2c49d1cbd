"""The groups that the right of `|` names in an error structure."""

from collections.abc import Sequence

import numpy as np

from olsformula.design.frame import ModelFrame
from olsformula.language.collation import collated
from olsformula.language.tree import Node
from olsformula.language.values import Factor, labelled


def grouping(frame: ModelFrame, nodes: Sequence[Node]) -> Factor:
    """The combinations of the variables that occur, in the order of their levels. With no variable there is one."""
    codes = np.zeros(frame.size, dtype=np.intp)
    combinations: list[tuple[str, ...]] = [()]
    for node in nodes:
        factor = labelled(frame.value(node.text))
        if factor.kind == "text":
            factor = factor.recoded(collated(factor.levels))
        count = len(factor.levels)
        cells, codes = np.unique(codes * count + factor.codes, return_inverse=True)
        combinations = [(*combinations[cell // count], str(factor.levels[cell % count])) for cell in cells.tolist()]
    return Factor(codes, ["*".join(levels) for levels in combinations], "factor")
