"""One pandas column as numbers, or as integer codes with their levels."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from decimal import Decimal
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from glmlr.core.arrays import Array, Codes
from glmlr.errors import InputError

Level: TypeAlias = str | int | float | bool

# Enough values to tell whether a column's strings are shared objects.
_PROBE = 2_000


@dataclass(frozen=True)
class Labels:
    """A column of categories. Code -1 is missing, and some levels may have no rows."""

    codes: Codes
    levels: tuple[Level, ...]
    declared: bool = False  # the user chose the levels and their order, in a Categorical

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> "Labels":
        return Labels(self.codes[rows], self.levels, self.declared)

    def recoded(self, new_codes: Iterable[int], levels: Iterable[Level]) -> "Labels":
        """The same rows under other levels, given the new code of each old level."""
        levels = tuple(levels)
        lookup = np.array([*new_codes, -1], dtype=np.min_scalar_type(-len(levels) - 1))
        return replace(self, codes=lookup.take(self.codes), levels=levels)


Column: TypeAlias = Array | Labels


def as_level(value: Any) -> Level:
    """A value as a plain level. Whole numbers become ints, so that 2 and 2.0 are one level."""
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, Real | Decimal):
        return int(value) if float(value).is_integer() else float(value)  # type: ignore[arg-type]
    return str(value)


def to_column(name: str, series: pd.Series) -> Column:
    """Numbers (NaN where missing) for a numeric column, and labels for any other."""
    kind = series.dtype.kind
    if kind in "iuf":
        if isinstance(series.dtype, np.dtype):
            return series.values
        return series.to_numpy(dtype=float, na_value=np.nan)
    holds = pd.api.types.infer_dtype(series.iloc[:_PROBE]) if kind == "O" else ""
    if kind in "Mm" or holds.startswith(("date", "time", "period")):
        raise InputError(
            f"column {name!r} holds dates or times, which could mean a trend, a season or "
            "categories. Make a column of what you mean, such as the year or the days elapsed."
        )
    if kind == "c":
        raise InputError(f"column {name!r} holds complex numbers. Use their real part or modulus.")
    if series.dtype == object and holds != "string":
        numeric = ("integer", "floating", "mixed-integer-float", "decimal", "empty")
        present = series.dropna()
        if pd.api.types.infer_dtype(present) in numeric:
            return series.to_numpy(dtype=float, na_value=np.nan)
    return to_labels(name, series)


def to_labels(name: str, series: pd.Series) -> Labels:
    """Any column as categories: a Categorical in its own order, and others sorted."""
    if isinstance(series.dtype, pd.CategoricalDtype):
        codes, values, declared = series.array.codes, series.dtype.categories, True
    elif series.dtype == bool:
        return Labels(series.to_numpy().view(np.int8), (False, True))
    else:
        try:
            (codes, values), declared = _factorize(series), False
        except (TypeError, NotImplementedError):
            raise InputError(
                f"column {name!r} holds lists or other containers. Give each row one value."
            ) from None
    found = [as_level(value) for value in values.tolist()]
    levels = list(dict.fromkeys(found))
    if not declared:
        levels.sort(key=lambda level: (isinstance(level, str), level))
    position = {level: code for code, level in enumerate(levels)}
    return Labels(codes, (), declared).recoded((position[level] for level in found), levels)


def _factorize(series: pd.Series) -> tuple[Codes, Any]:
    if series.dtype != object:
        return pd.factorize(series.array)
    # Readers store each distinct string once, and hashing addresses is ten times as fast as
    # hashing text. The distinct objects are then compared by value.
    objects = series.to_numpy()
    if len(set(map(id, objects[:_PROBE]))) > _PROBE // 2:
        return pd.factorize(objects)
    by_address, addresses = pd.factorize(np.frombuffer(objects.tobytes(), np.intp), size_hint=256)
    example = np.empty(len(addresses), dtype=np.intp)
    example[by_address] = np.arange(len(objects))
    codes, values = pd.factorize(objects[example])
    return codes.take(by_address), values
