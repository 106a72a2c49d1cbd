"""The design matrix as a whole, for users. Fits never build it."""

from __future__ import annotations

import operator
from functools import partial

import numpy as np
import pandas as pd

from olsformula import limits
from olsformula.design.data import ModelData
from olsformula.design.design import Design
from olsformula.design.frame import ModelFrame
from olsformula.design.recipe import Recipe
from olsformula.errors import DataError
from olsformula.indexes import text_index
from olsformula.sources.sequential import SequentialStream
from olsformula.sources.table import Source


def matrix_of_data(data: ModelData, design: Design) -> pd.DataFrame:
    if isinstance(data.source, SequentialStream):  # whose blocks are gathered into one result
        _require_room(data.census.kept, design)
    return data.per_row(partial(_matrix_of_frame, design.without_rows()))


def matrix_of_new_rows(source: Source, recipe: Recipe, design: Design) -> pd.DataFrame:
    if isinstance(source, SequentialStream):
        _require_room(source.total_rows or source.fold([], lambda table: table.size, operator.add), design)
    return recipe.on_new_rows(source, partial(_matrix_of_frame, design))


def _matrix_of_frame(design: Design, frame: ModelFrame) -> pd.DataFrame:
    _require_room(frame.size, design)
    columns = np.empty((design.width, frame.size))
    for batch in design.batches(frame, offsets=()):
        columns[:, batch.span] = batch.uncentred_block().dense()[:-1]
    matrix: pd.DataFrame = frame.labelled(columns, padded=False, columns=text_index(design.names))
    return matrix


def _require_room(rows: int, design: Design) -> None:
    if rows * design.width > limits.MATRIX_CELLS:
        raise DataError(
            f"the design matrix would have {rows:,} rows and {design.width:,} columns, but the limit is "
            f"{limits.MATRIX_CELLS:,} cells. Ask for some rows at a time with fit.model_matrix(newdata), "
            "or give a Dask frame, whose result is lazy"
        )
