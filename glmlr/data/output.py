"""Writing a file whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from glmlr.errors import InputError


def check_destination(path: str | os.PathLike[str]) -> Path:
    """Refuse, before any work is done, a path that cannot be written."""
    if "\0" in os.fspath(path):
        raise InputError(f"{os.fspath(path)!r} cannot name a file, as it holds a null character.")
    path = Path(os.path.expanduser(path))
    if not path.parent.is_dir():
        raise InputError(f"the folder {str(path.parent)!r} does not exist. Create it first.")
    if path.exists() and not path.is_file():
        raise InputError(f"{str(path)!r} is not an ordinary file. Give the name of a file.")
    return path


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A scratch path of the same name, which replaces `path` only if the block succeeds."""
    target = check_destination(path).resolve()
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".glmlr-") as folder:
            scratch = Path(folder, Path(path).name)
            yield scratch
            if target.exists():
                shutil.copymode(target, scratch)
            scratch.replace(target)
    except OSError as error:
        raise InputError(f"cannot write {str(path)!r}: {error.strerror or error}.") from error
