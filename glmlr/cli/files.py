"""The files that a command reads and writes."""

import os
from collections.abc import Mapping
from itertools import combinations
from pathlib import Path

from glmlr.cli.flags import FitFlags, PredictFlags
from glmlr.data.file import File
from glmlr.data.output import check_destination
from glmlr.data.partitioned import Folder
from glmlr.errors import InputError


def data_source(flags: FitFlags | PredictFlags) -> File:
    """DATA, with the flags that say how to read it."""
    separator = "\t" if flags.separator in ("tab", r"\t") else flags.separator
    return File(flags.data, flags.sheet, flags.decimal, flags.missing_text or None, separator)


def open_folder(source: File, outputs: Mapping[str, str | None]) -> Folder:
    """The files of a folder or glob, none of which an output may replace."""
    folder = Folder.of(source)
    for file in folder.files:
        check_outputs({"DATA": os.fspath(file.path)}, outputs)
    return folder


def check_outputs(inputs: Mapping[str, str], outputs: Mapping[str, str | None]) -> None:
    """Refuse an output that cannot be written, or that would replace an input or another output."""
    written = {flag: check_destination(path) for flag, path in outputs.items() if path is not None}
    for flag, path in written.items():
        if str(path) == "-":
            raise InputError(f"{flag} takes the name of a file, not '-'.")
        if not os.access(path.resolve().parent, os.W_OK):
            raise InputError(f"cannot write {str(path)!r}: its folder is read-only.")
    # Standard input may have been redirected from the very file that is to be written.
    read = {name: Path("/dev/stdin" if p == "-" else p).expanduser() for name, p in inputs.items()}
    for (first, one), (second, other) in combinations({**read, **written}.items(), 2):
        if second in written and _same(one, other):
            raise InputError(
                f"{second} would overwrite {str(other)!r}, which is also {first}. "
                "Choose another name."
            )


def _same(one: Path, other: Path) -> bool:
    if one.exists() and other.exists():
        return one.samefile(other)
    return one.resolve() == other.resolve()
