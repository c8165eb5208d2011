"""A file of data, with the options that settle what it leaves open."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from glmlr.errors import InputError


@dataclass(frozen=True)
class File:
    """A data file and how to read it. A bare path is enough unless a message asks for more.

    Parameters
    ----------
    path : str or path
        The file, or "-" for delimited text on standard input.
    sheet : str, optional
        The name of a workbook's sheet. The default is the first.
    decimal : {".", ","}, optional
        The decimal mark. The other of the two then groups thousands.
    missing : str or list of str, optional
        The texts that mean a missing value, in place of NA, N/A and the like.
        An empty cell is always missing.
    separator : str, optional
        The character between the cells of a text file.

    Examples
    --------
    >>> File("trial.xlsx", sheet="2024", missing=["NA", "-99"]).missing
    ('NA', '-99')
    """

    path: str | os.PathLike[str]
    sheet: str | None = None
    decimal: str | None = None
    missing: Sequence[str] | None = None
    separator: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.path, str | os.PathLike):
            raise InputError(f"a File needs a path, not a {type(self.path).__name__}.")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"the decimal mark must be '.' or ',', not {self.decimal!r}.")
        if self.separator is not None and len(str(self.separator).encode()) != 1:
            raise InputError(f"the separator must be one character, not {self.separator!r}.")
        if self.missing is not None:
            texts = [self.missing] if isinstance(self.missing, str | int | float) else self.missing
            object.__setattr__(self, "missing", tuple(str(text).strip() for text in texts))

    def __str__(self) -> str:
        return "standard input" if self.path == "-" else repr(os.fspath(self.path))


def option(name: str, value: str) -> str:
    """An option as a message spells it, for Python and for the command line."""
    flag = "missing-text" if name == "missing" else name
    return f"glmlr.File(path, {name}={value!r}) or --{flag} {value!r}"
