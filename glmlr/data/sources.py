"""Any source of data as a pandas frame that holds the wanted columns."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from glmlr.data import stored
from glmlr.data.cells import Cells, Reading
from glmlr.data.file import File
from glmlr.data.grid import Grid, check_totals, check_unnamed
from glmlr.data.stored import Part
from glmlr.data.table import each_column
from glmlr.errors import InputError, suggestion

__all__ = ["File", "read", "read_chunks"]

FORMATS = {
    **dict.fromkeys([".csv", ".tsv", ".txt", ".gz", ".bz2", ".xz", ".zip", ".zst"], "text"),
    **dict.fromkeys([".xlsx", ".xlsm"], "workbook"),
    **dict.fromkeys([".parquet", ".pq"], "Parquet"),
    ".dta": "Stata",
}
_OPTIONS = {
    "text": ("decimal", "missing", "separator"),
    "workbook": ("decimal", "missing", "sheet"),
}

Choice = Callable[[list[str]], Collection[str]]  # some of the given names


class NoRows(InputError):
    """A fault in a single file, but not in one of many."""


def read(
    data: Any,
    names: Sequence[str],
    *,
    everything: bool = False,
    text: Collection[str] = (),
    used: Choice = list,
) -> pd.DataFrame:
    """The columns called `names`, or with `everything` all of them, from a table or a file.

    A pandas frame comes back as it is. A file's index is the row number that a spreadsheet
    would show, and its columns named in `text` are not turned into numbers or booleans.
    `used` picks from a header the columns worth typing, and the others may come back empty.
    """
    if isinstance(data, pd.DataFrame):
        check_names(data.columns, names, everything)
        return data
    if isinstance(data, str | os.PathLike | File):
        [(frame, _)] = _parts(data, names, everything, text, used, streaming=False)
        return frame
    return _from_table(data, names, everything)


def read_chunks(data: Any, names: Sequence[str], *, text: Collection[str] = ()) -> Iterator[Part]:
    """Consecutive rows in bounded memory: the wanted columns typed, and all columns as written."""
    if isinstance(data, str | os.PathLike | File):
        yield from _parts(data, names, False, text, list, streaming=True)
    else:
        frame = read(data, names, everything=True)
        yield frame, frame


def check_names(columns: pd.Index, names: Sequence[str], everything: bool) -> None:
    for name in names:
        if name not in columns:
            raise InputError(
                f"there is no column {name!r} in the data. {suggestion(name, columns)}"
            )
    if columns.nlevels > 1:
        raise InputError("the data's columns have several levels of names. Give each one name.")
    if not columns.is_unique:
        for name in columns[columns.duplicated()]:
            if everything or name in names:
                raise InputError(f"the data has two columns named {name!r}. Rename or remove one.")


def _from_table(data: Any, names: Sequence[str], everything: bool) -> pd.DataFrame:
    if isinstance(data, Mapping):
        header = list(data)
    elif hasattr(data, "collect_schema"):  # Polars, eager or lazy
        header = data.collect_schema().names()
    elif isinstance(data, pa.Table | pa.RecordBatch):
        header = data.column_names
    elif hasattr(type(data), "__dask_graph__"):
        raise InputError(
            "this needs its rows in memory, so it does not take a Dask frame. Give it a pandas "
            "sample, such as data.sample(frac=0.01).compute()."
        )
    else:
        raise InputError(
            "data must be a pandas, Polars, Arrow or Dask table, a dict of columns or a path, "
            f"not {type(data).__name__}."
        )
    check_names(pd.Index(header), names, everything)
    wanted = header if everything or not names else list(dict.fromkeys(names))
    if isinstance(data, pa.Table | pa.RecordBatch):
        return stored.from_arrow(pa.table(data.select(wanted)))
    if not isinstance(data, Mapping):
        return stored.from_polars(data, pd.Index(header).get_indexer(wanted).tolist())
    try:
        return pd.DataFrame({name: data[name] for name in wanted})
    except (ValueError, TypeError) as error:
        raise InputError(f"the dict must hold columns of equal length: {error}.") from None


def _parts(
    data: Any,
    names: Sequence[str],
    everything: bool,
    text: Collection[str],
    used: Choice,
    streaming: bool,
) -> Iterator[Part]:
    file = data if isinstance(data, File) else File(data)
    path, rows = Path(os.path.expanduser(file.path)), 0
    with file_errors(file):
        form = format_of(file, path)
        request = (file, path, names, everything, streaming)
        if form == "text":
            from glmlr.data import delimited

            parts = _typed(delimited.grids(*request), file, text, used, everything, streaming)
        elif form == "workbook":
            from glmlr.data import workbook

            parts = _typed(workbook.grids(*request), file, text, used, everything, streaming)
        else:
            parts = _numbered((stored.stata if form == "Stata" else stored.parquet)(*request))
        for part in parts:
            rows += len(part[0])
            yield part
    if not rows:
        raise NoRows(f"{file} has no rows of data below its header.")


@contextmanager
def file_errors(file: File) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each library has errors of its own for a damaged file
        reason = str(getattr(error, "strerror", None) or error).partition("\n")[0].rstrip(".")
        raise InputError(
            f"cannot read {file}: {reason[:200]}. Check the file, or export it again."
        ) from error


def format_of(file: File, path: Path) -> str:
    if "://" in os.fspath(file.path):
        raise InputError(f"{file} is a URL, and glmlr fetches nothing. Download the file first.")
    if file.path != "-" and not path.exists():
        raise InputError(f"there is no file {file}. Check the name and the folder.")
    if file.path != "-" and path.is_dir():
        raise InputError(f"{file} is a folder. Give the name of a file.")
    piped = file.path == "-" or path.is_fifo()
    form = "text" if piped else FORMATS.get(path.suffix.lower())
    if form is None:
        raise InputError(f"cannot tell the format of {file}. Use one of {', '.join(FORMATS)}.")
    for name in ("sheet", "decimal", "missing", "separator"):
        if getattr(file, name) is not None and name not in _OPTIONS.get(form, ()):
            raise InputError(f"the {name} option does not apply to a {form} file. Leave it out.")
    return form


def _typed(
    grids: Iterator[Grid],
    file: File,
    text: Collection[str],
    used: Choice,
    everything: bool,
    streaming: bool,
) -> Iterator[Part]:
    reading = None
    for grid in grids:
        if not len(grid.rows):
            continue
        reading = reading or Reading(file, grid.likely_decimal, text)
        columns = _typed_columns(grid, reading, list(used(list(grid.wanted))))
        check_totals(grid, columns.values(), text)
        frame = pd.DataFrame(dict.fromkeys(grid.wanted, np.nan) | columns, grid.rows, copy=False)
        if everything:
            check_unnamed(grid)
        if streaming:
            written = grid.cells.to_pandas().set_axis(grid.rows).set_axis(grid.header, axis=1)
            written.attrs["header_row"] = grid.header_row  # with the index, it shows empty rows
            yield frame, written
        else:
            yield frame, frame


def _typed_columns(grid: Grid, reading: Reading, names: list[str]) -> dict[str, Cells]:
    def typed(name: str) -> Cells:
        return reading.column(name, grid.cells[str(grid.wanted[name])], grid.rows)

    return dict(zip(names, each_column(typed, names, len(grid.rows)), strict=True))


def _numbered(parts: Iterator[Part]) -> Iterator[Part]:
    """Count a stored file's rows from 1."""
    start = 1
    for frame, written in parts:
        frame.index = written.index = pd.RangeIndex(start, start + len(written))
        start += len(written)
        yield frame, written
