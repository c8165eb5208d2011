"""A column of written cells as numbers, booleans, dates or text."""

import re
import warnings
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NoReturn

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
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = (
    r"(?i)^(\pL+,? )?(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.] ?\d\d?[-/.] ?\d{4}|\d\d?/\d\d?/\d\d"
    r"|\d\d[-.]\d\d[-.]\d\d|\d\d?\pL{0,2}[-/. ]*\pL{3,9}[-/., ]*(19|20)\d\d|\d{4}年\d\d?月.*"
    rf"|(\d\d?[-/ ]?)?{_MONTH}[-/ ]?\d\d|{_MONTH}[-/ ](\d\d?\pL{{0,2}},?[-/ ])?\d{{4}}"
    rf"|\d\d?-{_MONTH}|(19|20)\d\d[-/](0[1-9]|1[0-2])|\d\d?/(19|20)\d\d"
    r"|\d\d:[0-5]\d(:[\d.]+)?|\d\d?:\d\d(:\d\d)? ?[ap]m)([T:, ]+\d\d?:\d\d.*)?$"
)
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
        if name not in self.text and self.file.decimal != ",":
            numbers = _plain_numbers(_without(cells, missing))
            if numbers is not None and self._settled(name, numbers):
                return pd.Series(numbers, rows, copy=False)
        # Everything else is decided on the distinct cells, which are usually few.
        encoded = cells.dictionary_encode().combine_chunks()
        written = tidy(encoded.dictionary)
        distinct = Distinct(name, _without(written, missing), encoded.indices, rows)
        if self.file.missing is None:
            _check_country_codes(distinct, written)
        values = distinct.values if name in self.text else self._typed(distinct)
        return values.take(encoded.indices).to_pandas().set_axis(rows)

    def _settled(self, name: str, numbers: np.ndarray) -> bool:
        """Whether cells that parse as they stand can have no other reading."""
        if (np.abs(numbers) >= _EXACT).any() or self.kinds.get(name, ".") not in (".", "whole"):
            return False
        if (numbers != np.floor(numbers))[~np.isnan(numbers)].any():
            if self.likely_decimal != ".":
                return False
            self.kinds[name] = "."
        elif not np.isnan(numbers).all():
            self.kinds.setdefault(name, "whole")
        return self.likely_decimal == "."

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
            column.refuse(odd, "is unlike the rows before it. Write the whole column one way.")
        return typed

    def _numbers(self, column: "Distinct") -> tuple[str, pa.Array] | None:
        """The kind and values of a column that is mostly numbers."""
        values, known = column.values, self.file.decimal or self.kinds.get(column.name)
        fits = {mark: _matches(values, pattern) for mark, pattern in NUMBER.items()}
        mark = known if known in NUMBER else max(fits, key=lambda mark: fits[mark].sum())
        amounts = _matches(values, _AMOUNT)
        if not column.mostly(amounts | fits[mark]) or column.mostly(_matches(values, _DATE)):
            return None
        if (unread := amounts & ~fits[mark] & _matches(values, r"[$€£¥%()]|-$")).any():
            column.refuse(unread, "is not a plain number. Write it as 1234.5 or -1234.5 would be.")
        marked = _matches(values, "[.,]") & fits[mark]
        if known not in NUMBER and marked.any() and (fits["."] == fits[","]).all():
            mark = "," if (marked & _matches(values, ",")).any() else "."
            if mark != self.likely_decimal:
                column.refuse(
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

    def mostly(self, chosen: np.ndarray) -> bool:
        return 2 * chosen.sum() > len(self.values) - self.values.null_count

    def refuse(self, chosen: np.ndarray, fault: str) -> NoReturn:
        present = self.values.is_valid().to_numpy(zero_copy_only=False)
        code = int(np.argmax(chosen & present if (chosen & present).any() else present))
        row = self.rows[pc.index(self.codes, code).as_py()]
        value = self.values[code].as_py()
        raise InputError(f"{value!r} in column {self.name!r} (row {row}) {fault}")


def tidy(cells: pa.Array) -> pa.Array:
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


def _plain_numbers(cells: pa.ChunkedArray) -> np.ndarray | None:
    try:
        cells[:_PROBE].cast(pa.float64())
        return cells.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None


def _other(column: Distinct) -> tuple[str, pa.Array]:
    """The kind and values of a column that is not numbers."""
    lower = pc.utf8_lower(column.values)
    if pc.all(pc.is_in(lower.drop_null(), pa.array(["true", "false"]))).as_py():
        return "boolean", pc.equal(lower, "true")
    dates = _dates(column)
    return ("text", column.values) if dates is None else ("date", dates)


def _dates(column: Distinct) -> pa.Array | None:
    """Dates serve only to tell clusters apart, so either order of day and month will do."""
    dated = _matches(column.values, _DATE)
    if not column.mostly(dated):
        return None
    written = column.values.to_pandas()
    with warnings.catch_warnings(action="ignore"):
        for spelling in ({"format": "ISO8601"}, {"dayfirst": False}, {"dayfirst": True}):
            dates = pd.to_datetime(written, errors="coerce", utc=True, **spelling)
            if dates.count() == written.count():
                return pa.array(dates.dt.tz_localize(None))
    column.refuse(
        dates.isna().to_numpy(),
        "is among dates, but cannot be read as one. Write them all as 2024-01-31, or make a "
        "column of what you mean, such as the year or the days elapsed.",
    )


def _check_country_codes(column: Distinct, written: pa.Array) -> None:
    """NA is also Namibia and North America. Genotypes, such as AG, leave no such doubt."""
    code = pc.index(written, "NA").as_py()
    if code < 0 or not column.mostly(_matches(column.values, "^[A-Z]{2}$")):
        return
    if not column.mostly(_matches(column.values, "^[ACGT]{2}$")):
        Distinct(column.name, written, column.codes, column.rows).refuse(
            np.arange(len(written)) == code,
            f"could be a code like the others, or a missing value. To keep it, use "
            f"{option('missing', '')}; if it is missing, give 'NA' in place of ''.",
        )


def likely_decimal(cells: Collection[str], default: str | None) -> str | None:
    """The decimal mark that these cells show beyond doubt, or else the default."""
    marked = [cell.strip() for cell in cells if "." in cell or "," in cell]
    for mark, other in (".,", ",."):
        if any(re.match(NUMBER[mark], c) and not re.match(NUMBER[other], c) for c in marked):
            return mark
    return default
