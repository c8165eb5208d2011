"""Formats that store their own types: Arrow, Parquet and Stata."""

import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from glmlr.data.file import File
from glmlr.data.grid import locate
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


def parquet(
    file: File,
    path: Path,
    names: Sequence[str],
    everything: bool,
    streaming: bool,
    groups: Sequence[int] = (),  # only these row groups
) -> Iterator[Part]:
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path, pre_buffer=False, buffer_size=1 << 20) as source:
        header = [name for name in source.schema_arrow.names if "__index_level_" not in name]
        wanted = {n: header[at] for n, at in locate(header, names, everything, str(file)).items()}
        if not streaming:
            columns = list(dict.fromkeys(wanted.values()))
            table = source.read_row_groups(groups, columns) if groups else source.read(columns)
            frame = from_arrow(table)
            yield _chosen(frame, wanted), frame
            return
        for batch in source.iter_batches(CHUNK_CELLS // len(header) + 1, columns=header):
            table = pa.table(batch)
            frame = from_arrow(table.select(list(dict.fromkeys(wanted.values()))))
            # Arrow's types keep a whole number whole in a column with gaps.
            written = table.to_pandas(ignore_metadata=True, types_mapper=pd.ArrowDtype)
            yield _chosen(frame, wanted), written


def stata(
    file: File, path: Path, names: Sequence[str], everything: bool, streaming: bool
) -> Iterator[Part]:
    with pd.read_stata(path, iterator=True) as source:
        header = list(source.variable_labels())
        wanted = {n: header[at] for n, at in locate(header, names, everything, str(file)).items()}
        columns = None if streaming else list(dict.fromkeys(wanted.values()))
        while True:
            try:
                # pandas warns that partly labelled columns differ by chunk; they are undone below.
                with warnings.catch_warnings(action="ignore"):
                    frame = source.read(
                        CHUNK_CELLS // len(header) + 1 if streaming else None, columns=columns
                    )
            except StopIteration:
                return
            yield _chosen(frame, wanted).apply(_stata_column), frame
            if not streaming or frame.empty:
                return


def _stata_column(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.CategoricalDtype):
        # Labels on only some values, such as 99 for "refused", declare no levels.
        labelled = all(isinstance(level, str) for level in column.cat.categories)
        return column if labelled else column.astype(object)
    return column.mask(column == "") if column.dtype.kind == "O" else column


def _chosen(frame: pd.DataFrame, wanted: dict[str, str]) -> pd.DataFrame:
    return frame[list(wanted.values())].set_axis(list(wanted), axis="columns")
