"""Formats that store their own types: Arrow, Parquet and Stata."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa

from glmlr.data.file import Request, path_of
from glmlr.data.grid import locate
from glmlr.data.table import RECORD
from glmlr.errors import InputError

# A streamed part holds about this many cells: tens of megabytes, however wide the file.
CHUNK_CELLS = 1_000_000

Part = tuple[pd.DataFrame, pd.DataFrame]  # the wanted columns, and all that were loaded


def from_arrow(table: pa.Table) -> pd.DataFrame:
    """A dictionary becomes declared levels, except Polars' Categorical, which has no order."""
    for at, field in enumerate(table.schema):
        if any(key.startswith(b"_PL_CATEGORICAL") for key in field.metadata or ()):
            table = table.set_column(at, field.name, table[at].cast(pa.large_string()))
    return table.to_pandas(ignore_metadata=True, date_as_object=False, split_blocks=True)


def from_polars(table: Any, positions: list[int]) -> pd.DataFrame:
    """Columns are chosen by position, since Polars reads a name such as "*" as a pattern."""
    import polars as pl

    try:
        return from_arrow(table.lazy().select(pl.nth(positions)).collect().to_arrow())
    except pa.ArrowInvalid:
        raise InputError(
            "a Polars column has a type that Arrow lacks, such as Int128. Cast it to Float64."
        ) from None


def parquet(request: Request, groups: Sequence[int] = (), first_row: int = 1) -> Iterator[Part]:
    """The whole file, or only some of its row groups."""
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path_of(request.file), pre_buffer=False, buffer_size=1 << 20) as source:
        header = [name for name in source.schema_arrow.names if "__index_level_" not in name]
        wanted = _titles(request, header)
        columns = list(dict.fromkeys(wanted.values()))
        if not request.streaming:
            table = source.read_row_groups(groups, columns) if groups else source.read(columns)
            frame = _chosen(from_arrow(table), wanted, first_row)
            yield frame, frame
            return
        for batch in source.iter_batches(CHUNK_CELLS // len(header) + 1, columns=header):
            frame = _chosen(from_arrow(pa.table(batch.select(columns))), wanted, first_row)
            written = batch.to_pandas(ignore_metadata=True, types_mapper=_arrow_dtype)
            yield frame, written.set_axis(frame.index)
            first_row += len(batch)


def _arrow_dtype(kind: pa.DataType) -> pd.ArrowDtype | None:
    """Arrow's types keep a whole number whole in a column with gaps. pandas fails on views."""
    return None if kind == pa.string_view() else pd.ArrowDtype(kind)


def stata(request: Request) -> Iterator[Part]:
    with pd.read_stata(path_of(request.file), iterator=True) as source:
        header, first_row = list(source.variable_labels()), 1
        wanted = _titles(request, header)
        count = CHUNK_CELLS // len(header) + 1 if request.streaming else None
        columns = None if request.streaming else list(dict.fromkeys(wanted.values()))
        while True:
            try:
                # pandas warns that partly labelled columns differ by chunk; they are undone below.
                with warnings.catch_warnings(action="ignore"):
                    written = source.read(count, columns=columns)
            except StopIteration:
                return
            frame = _chosen(written, wanted, first_row)
            yield frame.apply(_stata_column), written.set_axis(frame.index)
            first_row += len(written)
            if not request.streaming or written.empty:
                return


def _stata_column(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.CategoricalDtype):
        # Labels on only some values, such as 99 for "refused", declare no levels.
        labelled = all(isinstance(level, str) for level in column.cat.categories)
        return column if labelled else column.astype(object)
    return column.mask(column == "") if column.dtype.kind == "O" else column


def _titles(request: Request, header: list[str]) -> dict[str, str]:
    """The file's own spelling of each wanted column."""
    places = locate(header, request.names_in(header), request.everything, str(request.file))
    return {name: header[at] for name, at in places.items()}


def _chosen(frame: pd.DataFrame, titles: dict[str, str], first_row: int) -> pd.DataFrame:
    chosen = frame[list(titles.values())].set_axis(list(titles), axis="columns")
    return chosen.set_axis(pd.RangeIndex(first_row, first_row + len(frame), name=RECORD))
