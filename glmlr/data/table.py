"""Clean columns of equal length, seen through a choice of rows."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from glmlr.core.arrays import Codes
from glmlr.core.parts import LocalParts
from glmlr.data.columns import Column, to_column

# Below this many rows, starting threads costs more than they save.
THREADED_ROWS = 50_000


@dataclass(frozen=True)
class Table:
    """Columns by name. Choosing rows copies nothing until a column is asked for."""

    stored: Mapping[str, Column]
    rows: range | Codes  # positions in the stored columns
    index: pd.Index | None = None  # the user's labels for the stored rows

    @classmethod
    def of(cls, columns: Mapping[str, Column]) -> "Table":
        return cls(columns, range(len(next(iter(columns.values())))))

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, names: Iterable[str]) -> "Table":
        series = [(name, frame[name]) for name in names]
        if len(frame) < THREADED_ROWS:
            columns = [to_column(*pair) for pair in series]
        else:
            columns = list(LocalParts(series).each(lambda pair: to_column(*pair)))
        stored = {name: column for (name, _), column in zip(series, columns, strict=True)}
        return cls(stored, range(len(frame)), frame.index)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, name: str) -> Column:
        rows = self.rows
        if isinstance(rows, range):
            return self.stored[name][rows.start : rows.stop : rows.step]
        return self.stored[name][rows]

    @property
    def positions(self) -> Codes:
        rows = self.rows
        return np.arange(rows.start, rows.stop, rows.step) if isinstance(rows, range) else rows

    def take(self, rows: slice | np.ndarray) -> "Table":
        """The rows at these positions, or under this mask."""
        chosen = self.rows[rows] if isinstance(rows, slice) else self.positions[rows]
        return Table(self.stored, chosen, self.index)

    def split(self, most_rows: int) -> list["Table"]:
        """Consecutive parts of nearly equal size."""
        count = max(1, -(-len(self) // most_rows))
        edges = [len(self) * part // count for part in range(count + 1)]
        return [self.take(slice(*edges[part : part + 2])) for part in range(count)]

    def assign(self, columns: Mapping[str, Column]) -> "Table":
        """These rows, with some columns added or replaced."""
        kept = {name: self[name] for name in self.stored if name not in columns}
        return Table({**kept, **columns}, range(len(self)))

    def describe_rows(self, mask: np.ndarray) -> str:
        """Where a fault is, for a message: "3 rows (first: row 17)", by the data's own index."""
        count, first = int(mask.sum()), self.rows[int(mask.argmax())]
        label = first if self.index is None else self.index[first]
        return f"row {label}" if count == 1 else f"{count:,} rows (first: row {label})"
