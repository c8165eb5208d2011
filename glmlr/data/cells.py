"""A column of written cells as numbers, booleans, dates or text."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from glmlr.data.file import File, option
from glmlr.errors import InputError

MISSING = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan")

# A number under each decimal mark. The other mark, a space or an apostrophe may group thousands.
NUMBER = {
    mark: rf"(?i)^[-+−]?((\d+|[1-9]\d?\d?([{other} '’]\d\d\d)+)([{mark}]\d*)?|[{mark}]\d+|inf)"
    r"(e[-+]?\d+)?$"
    for mark, other in (".,", ",.")
}
_AMOUNT = r"^[-+(]?[$€£¥]? ?-?\d[\d., ]*[$€£¥%]?[-)]?$"
_MONTH = (
    "(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    r"|oct(ober)?|(nov|dec)(ember)?)\.?"
)
_DAYS = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d{4}年\d\d?月.*",  # 2024-01-31
    r"\d\d?[-/.] ?\d\d?[-/.] ?\d{4}|\d\d?/\d\d?/\d\d|\d\d[-.]\d\d[-.]\d\d",  # 31/01/2024, 1/31/24
    r"\d\d?[a-z]{0,2}[-/. ]*(de )?[a-zà-я]{3,10}[-/., ]*(de )?(19|20)\d\d",  # 31. März 2024
    rf"\d\d?[-/ ]?{_MONTH}([-/ ]?\d\d)?",  # 31-Jan-24
    rf"{_MONTH}[-/ ]?(\d\d?[a-z]{{0,2}},?[-/ ])?\d\d?(\d\d)?",  # January 31st, 2024 and Jan-24
    r"(19|20)\d\d[-/](0[1-9]|1[0-2])|(0[1-9]|1[0-2])/(19|20)\d\d",  # 2024-01
    r"([01]\d|2[0-3]):[0-5]\d(:[\d.]+)?|\d\d?:\d\d(:\d\d)? ?[ap]m",  # 09:30, not a titre of 1:20
)
_WEEKDAY = "(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? "
_DATE = rf"(?i)^({_WEEKDAY})?({'|'.join(_DAYS)})([T:, ]+\d\d?:\d\d.*)?$"
# Dates that are not ISO 8601 are parsed one by one. This is every day of over a century.
_MOST_SPELT_DATES = 50_000
# Arrow is slow to fail on a long column, so a few cells are tried first.
_PROBE = 200
# From here on, float64 would merge neighbouring whole numbers, such as long identifiers.
_EXACT = 2.0**53


@dataclass(frozen=True)
class Reading:
    """How one file's cells are typed. It remembers each column's kind from chunk to chunk."""

    file: File
    likely_decimal: str | None  # what the rest of the file suggests for 1.234 or 1,234
    text: Collection[str]
    kinds: dict[str, str] = field(default_factory=dict)  # a decimal mark, or a type's name

    def column(self, name: str, cells: pa.ChunkedArray, rows: pd.Index) -> pd.Series:
        missing = pa.array(["", *(MISSING if self.file.missing is None else self.file.missing)])
        if name not in self.text and self.likely_decimal == ".":
            numbers = self._as_they_stand(name, _without(cells, missing))
            if numbers is not None:
                return pd.Series(numbers, rows, copy=False)
        # Everything else is decided on the distinct cells, which are usually few.
        encoded = cells.dictionary_encode().combine_chunks()
        written = _tidy(encoded.dictionary)
        distinct = Distinct(name, _without(written, missing), encoded.indices, rows)
        if self.file.missing is None:
            _check_country_codes(distinct, written)
        values = distinct.values if name in self.text else self._typed(distinct)
        if not values.equals(encoded.dictionary):
            cells = values.take(encoded.indices)
        return cells.to_pandas().set_axis(rows)

    def _as_they_stand(self, name: str, cells: pa.ChunkedArray) -> np.ndarray | None:
        """The numbers, if every cell is a plain one that can have no other reading."""
        try:
            cells[:_PROBE].cast(pa.float64())
            numbers = cells.cast(pa.float64()).to_numpy()
        except pa.ArrowInvalid:
            return None
        largest = np.fmax.reduce(numbers)
        if not abs(largest) < _EXACT or self.kinds.get(name) not in (None, ".", "whole"):
            return None
        if any((part > np.floor(part)).any() for part in (numbers[:_PROBE], numbers)):
            self.kinds[name] = "."
        self.kinds.setdefault(name, "whole")
        return numbers

    def _typed(self, column: "Distinct") -> pa.Array:
        values = column.values
        if values.null_count == len(values):
            return pa.nulls(len(values), pa.float64())
        kind, typed = self._numbers(column) or _other(column)
        earlier = self.kinds.setdefault(column.name, kind)
        if earlier == "whole" and kind in NUMBER:
            self.kinds[column.name] = kind
        elif kind != earlier and not (kind == "whole" and earlier in NUMBER):
            odd = ~_matches(values, NUMBER.get(earlier, NUMBER["."]))
            raise column.error(odd, "is unlike the rows before it. Write the whole column one way.")
        return typed

    def _numbers(self, column: "Distinct") -> tuple[str, pa.Array] | None:
        """The kind and values of a column that is mostly numbers."""
        values, known = column.values, self.file.decimal or self.kinds.get(column.name)
        if not column.mostly(r"(?i)^[^a-z]+(e.?\d+)?$|inf") or column.mostly(_DATE):
            return None
        fits = {mark: _matches(values, pattern) for mark, pattern in NUMBER.items()}
        mark = known if known in NUMBER else max(fits, key=lambda mark: fits[mark].sum())
        if not column.mostly(f"{_AMOUNT}|{NUMBER[mark]}"):
            return None
        if (unread := _matches(values, _AMOUNT) & _matches(values, r"[$€£¥%()]|-$")).any():
            raise column.error(
                unread, "is not a plain number. Write it as 1234.5 or -1234.5 would be."
            )
        marked = _matches(values, "[.,]") & fits[mark]
        if known not in NUMBER and marked.any() and (fits["."] == fits[","]).all():
            mark = "," if (marked & _matches(values, ",")).any() else "."
            if mark != self.likely_decimal:
                raise column.error(
                    marked,
                    f"could have decimals or thousands. Name the decimal mark, '.' or ',', as in "
                    f"{option('decimal', ',')}.",
                )
        plain = pc.replace_substring_regex(values, f"[{'.,'.replace(mark, '')} '’+]", "")
        plain = pc.replace_substring(pc.replace_substring(plain, ",", "."), "−", "-")
        if fits[mark].sum() + values.null_count < len(values):
            # Strays keep it text. Its numbers are respelt, so that it is seen to be mostly numeric.
            return "text", pc.if_else(fits[mark], plain, values)
        numbers = plain.cast(pa.float64())
        if not marked.any() and _matches(values, r"^\d{16,}$").any():
            return "text", values
        return mark if marked.any() else "whole", numbers


@dataclass(frozen=True)
class Distinct:
    """A column as its distinct cells (null where missing) and each row's code."""

    name: str
    values: pa.Array
    codes: pa.Array
    rows: pd.Index

    def mostly(self, pattern: str) -> bool:
        return 2 * _matches(self.values, pattern).sum() > len(self.values) - self.values.null_count

    def error(self, chosen: np.ndarray, fault: str) -> InputError:
        """An error about the first chosen value, or if none is chosen the first of all."""
        present = self.values.is_valid().to_numpy(zero_copy_only=False)
        code = int(np.argmax(chosen & present if (chosen & present).any() else present))
        row = self.rows[pc.index(self.codes, code).as_py()]
        value = self.values[code].as_py()
        return InputError(f"{value!r} in column {self.name!r} (row {row}) {fault}")


def _tidy(cells: pa.Array) -> pa.Array:
    """Cells without padding, and with one spelling of each space and accented letter."""
    if not pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
        cells = pa.array(cells.to_pandas().str.normalize("NFC"), pa.string())
        cells = pc.replace_substring_regex(cells, r"\p{Zs}", " ")
    # A quote that follows a separator and a space is left in the cell by the parser.
    return pc.utf8_trim(pc.replace_substring_regex(cells, r'^ +"(.*)" *$', r"\1"), " \t\r\n\0")


def with_dates(name: str, series: pd.Series) -> pd.Series:
    """A stored column of text as dates, if that is what it holds."""
    if pd.api.types.infer_dtype(series) != "string":
        return series
    encoded = pa.chunked_array(pa.array(series, pa.string())).combine_chunks().dictionary_encode()
    dates = _dates(Distinct(name, encoded.dictionary, encoded.indices, series.index))
    return (
        series if dates is None else dates.take(encoded.indices).to_pandas().set_axis(series.index)
    )


def _matches(values: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(values, pattern).fill_null(False).to_numpy(zero_copy_only=False)


def _without(cells: pa.Array, missing: pa.Array) -> pa.Array:
    absent = pc.is_in(cells, missing)
    return pc.if_else(absent, None, cells) if pc.any(absent).as_py() else cells


def _other(column: Distinct) -> tuple[str, pa.Array]:
    """The kind and values of a column that is not numbers."""
    lower = pc.utf8_lower(column.values)
    if pc.all(pc.is_in(lower.drop_null(), pa.array(["true", "false"]))).as_py():
        return "boolean", pc.equal(lower, "true")
    dates = _dates(column)
    return ("text", column.values) if dates is None else ("date", dates)


def _dates(column: Distinct) -> pa.Array | None:
    """Dates serve only to tell clusters apart, so either order of day and month will do."""
    if not (column.mostly(r"\d") and column.mostly(_DATE)):
        return None
    written = column.values.to_pandas()
    dates = pd.to_datetime(written, errors="coerce", utc=True, format="ISO8601")
    if dates.count() < written.count() <= _MOST_SPELT_DATES:
        dayfirst = bool(_matches(column.values, r"^(1[3-9]|[23]\d)[-/.]").any())
        dates = pd.to_datetime(
            written, errors="coerce", utc=True, format="mixed", dayfirst=dayfirst
        )
    if dates.count() == written.count():
        return pa.array(dates.dt.tz_localize(None))
    raise column.error(
        dates.isna().to_numpy(),
        "is among dates, but cannot be read as one. Write them all as 2024-01-31, or make a "
        "column of what you mean, such as the year or the days elapsed.",
    )


def could_hold_na(values: pa.Array) -> bool:
    """NA is also Namibia and North America. Genotypes, such as AG, leave no such doubt."""
    count = len(values) - values.null_count
    codes, genes = (2 * _matches(values, f"^[{c}]{{2}}$").sum() > count for c in ("A-Z", "ACGT"))
    return codes and not genes


def _check_country_codes(column: Distinct, written: pa.Array) -> None:
    code = pc.index(written, "NA").as_py()
    if code >= 0 and could_hold_na(column.values):
        raise replace(column, values=written).error(
            np.arange(len(written)) == code,
            f"could be a code like the others, or a missing value. To keep it, use "
            f"{option('missing', '')}; if it is missing, give 'NA' in place of ''.",
        )


def likely_decimal(cells: Collection[Any], default: str | None) -> str | None:
    """The decimal mark that these cells show beyond doubt, or else the default."""
    marked = [
        cell.strip() for cell in cells if isinstance(cell, str) and ("." in cell or "," in cell)
    ]
    for mark, other in (".,", ",."):
        if any(re.match(NUMBER[mark], c) and not re.match(NUMBER[other], c) for c in marked):
            return mark
    return default
