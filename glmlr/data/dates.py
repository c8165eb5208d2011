"""Dates are kept as text, which a formula may use only as categories or to tell clusters apart."""

import re
from collections.abc import Sequence

import pandas as pd

from glmlr.errors import InputError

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
_DATE = rf"(?i)({_WEEKDAY})?({'|'.join(_DAYS)})([T:, ]+\d\d?:\d\d.*)?"
# This many of a column's distinct values show whether it holds dates.
_PROBE = 100
# Dates that are not ISO 8601 are parsed one by one. This is every day of over a century.
_MOST_SPELT_DATES = 50_000


def are_dates(values: Sequence[object]) -> bool:
    """Whether most of these distinct values spell a date or a time.

    >>> are_dates(["31/01/2024", "1 Feb 2024", "?"]), are_dates(["18-24", "25-34"])
    (True, False)
    """
    probe = [str(value).strip() for value in values[:: len(values) // _PROBE + 1]]
    return 2 * sum(re.fullmatch(_DATE, text) is not None for text in probe) > len(probe)


def dates_error(name: str, categories: str) -> InputError:
    return InputError(
        f"column {name!r} holds dates or times, which could mean a trend, a season or categories. "
        f"Make a column of what you mean, such as the year or the days elapsed{categories}."
    )


def one_spelling(name: str, texts: Sequence[str]) -> list[str]:
    """For each text, the first that spells the same date."""
    written = pd.Series(texts, dtype="str")
    dates = pd.to_datetime(written, errors="coerce", utc=True, format="ISO8601")
    if dates.hasnans and len(texts) <= _MOST_SPELT_DATES:
        dayfirst = bool(written.str.match(r"(1[3-9]|[23]\d)[-/.]").any())
        spelt = written[dates.isna()]
        dates = dates.fillna(
            pd.to_datetime(spelt, errors="coerce", utc=True, format="mixed", dayfirst=dayfirst)
        )
    if dates.hasnans:
        raise InputError(
            f"{written[dates.isna()].iloc[0]!r} in column {name!r} is among dates, but cannot be "
            "read as one. Write them all as 2024-01-31."
        )
    return written.groupby(dates).transform("first").tolist()
