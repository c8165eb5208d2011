"""One sheet of a workbook, as a grid of written cells."""

import pandas as pd
import pyarrow as pa
from python_calamine import CalamineWorkbook, CellError

from glmlr.data.cells import likely_decimal
from glmlr.data.file import Request, option, path_of
from glmlr.data.grid import HEAD_ROWS, Grid, header_row, locate
from glmlr.errors import InputError, listing, suggestion

# Arrow writes a column of numbers four times as fast, but from here on with an exponent, which
# would spoil an identifier.
_EXPONENT = 1e10


def grid(request: Request) -> Grid:
    """The sheet, whole. Its cells become text, as a column may mix numbers with typed ones."""
    file, names = request.file, request.names
    with CalamineWorkbook.from_path(path_of(file)) as book:
        sheets = book.sheet_names
        sheet = sheets[0] if file.sheet is None else str(file.sheet)
        if sheet not in sheets:
            raise InputError(f"there is no sheet {sheet!r} in {file}. {suggestion(sheet, sheets)}")
        loaded = book.get_sheet_by_name(sheet, load_merged_cells=False)
        rows = loaded.to_python(skip_empty_area=False, preserve_errors=True)
    head = [[_written(cell, ".") for cell in row] for row in rows[:HEAD_ROWS]] or [[]]
    top = header_row(head, names)
    try:
        wanted = locate(
            head[top], request.names_in(head[top]), request.everything, f"sheet {sheet!r} of {file}"
        )
    except InputError as error:
        if not (others := [other for other in sheets if other != sheet]):
            raise
        raise InputError(
            f"{error} The workbook also has {listing(others)}: "
            f"choose a sheet as in {option('sheet', others[0])}."
        ) from None
    body = [[row[at] for row in rows[top + 1 :]] for at in range(len(head[top]))]
    used = set(wanted.values())
    typed = (cell for at in used for cell in body[at] if type(cell) is str)
    # Stored numbers take the decimal mark of those typed beside them, so that they read alike.
    decimal = file.decimal or likely_decimal(typed, ".") or "."
    columns = {
        str(at): _column(cells, decimal if at in used else ".") for at, cells in enumerate(body)
    }
    numbers = pd.RangeIndex(top + 2, len(rows) + 1)
    whole = Grid(head[top], wanted, decimal, pa.table(columns), numbers, top + 1)
    return whole.without_empty_rows()


def _column(cells: list, decimal: str) -> pa.Array:
    if decimal == "." and set(map(type, cells)) == {float} and max(map(abs, cells)) < _EXPONENT:
        return pa.array(cells).cast("str")
    return pa.array([_written(cell, decimal) for cell in cells], "str")


def _written(cell: object, decimal: str) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal)
    if isinstance(cell, bool):
        return str(cell).upper()
    return cell.value if isinstance(cell, CellError) else str(cell)
