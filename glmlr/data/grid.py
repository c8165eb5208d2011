"""Where the table lies among the rows of a sheet or a text file."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from glmlr.errors import InputError, suggestion

# The header is looked for in this many rows: more than any title block takes.
HEAD_ROWS = 200
# Summary rows are looked for in this many rows at the foot: a total, a mean and a note or two.
_FOOT_ROWS = 4
_TOTAL = re.compile(
    r"(?i)\s*((grand |sub-?)?total(s|e|es|t)?|totaal|sum|summe|suma|somme|gesamt|insgesamt"
    r"|mean|average|overall|合计|合計|итого)( \(.*\))?[\s:]*"
)


@dataclass(frozen=True)
class Grid:
    """Cells as written, under their header. Columns are named by position: "0", "1" and so on."""

    header: Sequence[str]
    wanted: dict[str, int]  # the position of each wanted column
    likely_decimal: str | None
    cells: pa.Table
    rows: pd.Index  # as a spreadsheet would number them
    header_row: int  # numbered in the same way

    def empty_rows(self) -> np.ndarray:
        first, *others = self.cells.columns
        empty = np.flatnonzero(_blank(first))
        for column in others:
            if len(empty):
                empty = empty[_blank(column.take(empty))]
        return empty

    def without_empty_rows(self) -> "Grid":
        if not len(empty := self.empty_rows()):
            return self
        kept = np.delete(np.arange(len(self.rows)), empty)
        return replace(self, cells=self.cells.take(kept), rows=self.rows[kept])


def locate(
    header: Sequence[str], names: Sequence[str], everything: bool, source: str
) -> dict[str, int]:
    """The position of each wanted column. An exact spelling beats one in another letter case."""
    exact: dict[str, list[int]] = {}
    folded: dict[str, list[int]] = {}
    for position, title in enumerate(header):
        exact.setdefault(title.strip(), []).append(position)
        folded.setdefault(_fold(title), []).append(position)

    def position_of(name: str) -> int:
        found = exact.get(name.strip()) or folded.get(_fold(name))
        if not found:
            hint = suggestion(name, filter(None, exact)) if any(exact) else "It is empty."
            raise InputError(f"there is no column {name!r} in {source}. {hint}")
        if len(found) > 1:
            raise InputError(
                f"columns {found[0] + 1} and {found[1] + 1} of {source} are both named {name!r}. "
                "Rename or remove one."
            )
        return found[0]

    wanted = {name: position_of(name) for name in names}
    if everything:
        taken = set(wanted.values())
        wanted |= {t: position_of(t) for t, at in exact.items() if t and not taken.issuperset(at)}
    return dict(sorted(wanted.items(), key=lambda item: item[1]))


def header_row(rows: Sequence[Sequence[str]], names: Sequence[str]) -> int:
    """The first row that holds the names. Failing that, the likeliest, for the message."""
    wanted, best, best_score = set(map(_fold, names)), 0, (0, 0)
    for number, row in enumerate(rows):
        titles = set(map(_fold, row)) - {""}
        if titles and wanted <= titles:
            return number
        if (score := (len(wanted & titles), len(titles))) > best_score:
            best, best_score = number, score
    return best


def check_unnamed(grid: Grid) -> None:
    """Under `y ~ .`, a column without a name can neither be used nor be left out unseen."""
    for position, title in enumerate(grid.header):
        if title.strip() or _blank(cells := grid.cells[position]).all():
            continue
        if position > 0 or not _are_row_names(cells):
            raise InputError(
                f"column {position + 1} has values but no name, so '.' cannot stand for it. "
                "Name it, remove it, or list the predictors in the formula."
            )


def _are_row_names(cells: pa.ChunkedArray) -> bool:
    """R and pandas write row names first, under no title: all different, with no decimals."""
    measured = pc.any(pc.match_substring_regex(cells, r"^-?\d*[.,]\d\d+$")).as_py()
    return not measured and len(cells.unique()) == len(cells)


def check_totals(grid: Grid, typed: Iterable[Any], text: Collection[str]) -> None:
    """Refuse a summary row at the foot, known by a leading label that is no level, or its sums."""
    levels = {str(grid.wanted[name]) for name in text if name in grid.wanted}
    for cells, row in zip(
        grid.cells[-_FOOT_ROWS:].to_pylist(), grid.rows[-_FOOT_ROWS:], strict=True
    ):
        at, label = next((item for item in cells.items() if item[1].strip()), ("", ""))
        summary = _TOTAL.fullmatch(label) and at not in levels
        if summary and pc.sum(pc.equal(grid.cells[at], label)).as_py() == 1:
            raise _totals_error(row, f"it says {label!r}")
    numbers = [column for column in typed if column.dtype == float]
    if sum(map(_ends_in_its_sum, numbers)) > 1:
        raise _totals_error(grid.rows[-1], "it holds the sums of the rows above")


def _ends_in_its_sum(numbers: np.ndarray) -> bool:
    above, last = numbers[:-1], numbers[-1]
    if not np.isfinite(last) or (above[:HEAD_ROWS] >= last).any():
        return False
    # Two values add up to a third by chance too often.
    return (above > 0).sum() > 2 and bool(np.isclose(above[np.isfinite(above)].sum(), last))


def _totals_error(row: int, reason: str) -> InputError:
    return InputError(
        f"row {row} looks like a totals row: {reason}. Delete it, or move it up if it is data."
    )


def _blank(cells: pa.ChunkedArray) -> np.ndarray:
    return pc.utf8_is_space(cells).to_numpy() | (pc.binary_length(cells).to_numpy() == 0)


def _fold(title: str) -> str:
    return " ".join(unicodedata.normalize("NFC", title).casefold().split())
