"""Run a function of a batch over all the rows of a model, wherever they are."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from functools import reduce

import numpy as np

from olsformula.arrays import Array, Merge, T
from olsformula.design.data import ModelData
from olsformula.design.design import Batch, Design
from olsformula.design.frame import ModelFrame
from olsformula.solve.block import Block
from olsformula.solve.problem import Fold, Problem


def fold_batches(data: ModelData, design: Design, step: Callable[[Batch], T], merge: Merge[T]) -> T:
    offsets = list(data.request.offsets)

    def of_share(batches: Iterator[Batch]) -> T:
        return reduce(merge, map(step, batches))

    def of_frame(frame: ModelFrame) -> T:
        if frame.size <= design.layout.block_rows:
            return step(Batch(design, frame, slice(0, frame.size), offsets))
        return reduce(merge, design.in_shares(of_share, frame, offsets))

    return data.fold(of_frame, merge)


def block_fold(data: ModelData, design: Design, block_of: Callable[[Batch], Block]) -> Fold:
    """A fold for the solver, over the block, with its response and weights, that `block_of` makes of each batch."""
    return lambda step, merge: fold_batches(data, design, lambda batch: step(block_of(batch)), merge)


def problem_of(data: ModelData, design: Design, fold: Fold) -> Problem:
    return Problem(
        fold=fold,
        layout=design.layout,
        centring=design.centring,
        intercept=design.intercept,
        exact_columns=design.powers,
        rows=data.known_rows,
    )


def joined(design: Design, offsets: Sequence[str], statistic: Callable[[Batch], Array], frame: ModelFrame) -> Array:
    """A statistic of all the frame's rows, which run along the last axis."""
    if frame.size <= design.layout.block_rows:
        only = Batch(design, frame, slice(0, frame.size), offsets)
        return np.array(statistic(only), np.float64)  # never a view of the data
    whole: list[Array] = []  # made once the first batch shows its shape
    lock = threading.Lock()

    def fill(batches: Iterator[Batch]) -> None:
        for batch in batches:
            values = statistic(batch)
            with lock:
                if not whole:
                    whole.append(np.empty((*values.shape[:-1], frame.size)))
            whole[0][..., batch.span] = values

    design.in_shares(fill, frame, offsets)
    return whole[0]
