"""Predictions for partitioned data, as a Dask collection that is yet to be computed."""

from functools import partial
from typing import Any

import pandas as pd

from glmlr.data.partitioned import Folder, Frame
from glmlr.data.table import Table
from glmlr.fitting.problem import Problem
from glmlr.inference.prediction import Request, predict, text_variables
from glmlr.inference.scorer import Scorer


def source_of(problem: Problem) -> Frame | Folder:
    """The data that a Dask fit was given."""
    parts: Any = problem.given
    return parts.source().data


def predict_lazily(scorer: Scorer, source: Frame | Folder, request: Request) -> Any:
    """A series or frame with the partitions and the index of the data."""
    names = scorer.needs or source.columns((), everything=True)[:1]
    frame, _ = source.select(names, text_variables(scorer))
    # Predicting for no rows gives the result's columns, and refuses a bad request at once.
    meta = _predict(pd.DataFrame(columns=names, dtype=float), scorer, request)
    return frame.map_partitions(
        partial(_predict, scorer=scorer, request=request), meta=meta, enforce_metadata=False
    )


def _predict(frame: pd.DataFrame, scorer: Scorer, request: Request) -> pd.Series | pd.DataFrame:
    return predict(scorer, Table.from_frame(frame, scorer.needs), request)
