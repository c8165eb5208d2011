"""A document as GitHub's Markdown, with its pictures in a folder beside it."""

import re
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path
from urllib.parse import quote

from glmlr.data.output import replacing
from glmlr.report.document import (
    Block,
    Code,
    Document,
    Facts,
    Figure,
    Heading,
    Notice,
    Paragraph,
    Table,
    printable,
)

# Whatever opens a span, a tag, a link, mathematics or a cell; the start of a list or a rule; and
# the mark in an address that would turn it into a link.
_MARKUP = re.compile(
    r"[\\`*\[\]<>|~$&#@]|(?<![^\W_])_|_(?![^\W_])|^[-+](?![\d.])|:(?=//)|(?<=www)\."
)
_NUMBERED = re.compile(r"^(\d+)([.)])(?= |$)")


def _escape(text: str) -> str:
    r"""
    >>> print(_escape("a|b <i> body_mass _x_"))
    a\|b \<i\> body_mass \_x\_
    """
    return _NUMBERED.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", printable(text).strip()))


def write(document: Document, path: Path) -> None:
    """Sites that show Markdown drop embedded pictures, so study.md keeps its own in study_files."""
    folder = path.with_name(f"{path.stem}_files")
    text, pictures = _render(document, folder.name)
    # No file is replaced until all are written.
    with ExitStack() as files:
        files.enter_context(replacing(path)).write_text(text, encoding="utf-8", newline="\n")
        for name, png in pictures.items():
            folder.mkdir(exist_ok=True)
            files.enter_context(replacing(folder / name)).write_bytes(png)
    # An earlier report with more figures must not leave its last ones among these.
    with suppress(OSError):
        for number in count(len(pictures) + 1):
            (folder / _picture_name(number)).unlink()


def _picture_name(number: int) -> str:
    return f"glmlr-figure-{number}.png"


def _render(document: Document, folder: str) -> tuple[str, dict[str, bytes]]:
    """The text, and the pictures that it expects in `folder`, by name."""
    parts, pictures = [f"# {_escape(document.title)}"], dict[str, bytes]()
    for block in document.blocks:
        if isinstance(block, Figure):
            name, caption = _picture_name(len(pictures) + 1), _escape(block.caption)
            pictures[name] = block.png
            parts.append(f"![{caption}]({quote(folder, errors='replace')}/{name})\n\n{caption}")
        else:
            parts.append(_block(block))
    return "\n\n".join(parts) + "\n", pictures


def _block(block: Block) -> str:
    match block:
        case Heading(text):
            return f"## {_escape(text)}"
        case Paragraph(text):
            return _escape(text)
        case Notice(text):
            return f"> **Warning.** {_escape(text)}"
        case Code(lines):
            # Unlike a fence, an indented block cannot be closed by the text in it.
            return "\n".join(f"    {printable(line)}" for line in lines)
        case Facts(items):
            return "\n".join(f"- **{_escape(name)}:** {_escape(text)}" for name, text in items)
    assert isinstance(block, Table)
    return _table(block)


def _table(table: Table) -> str:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    lines = [line(map(_escape, table.header)), line([":--", *["--:"] * len(table.columns)])]
    for row in table.rows:
        label, *cells = map(_escape, table.texts(row))
        marked = {"group": f"**{label}**", "member": f"&emsp;{label}"}.get(row.role, label)
        lines.append(line([marked if label else "", *cells]))
    parts = [f"**{_escape(table.title)}**", "\n".join(lines), _escape(table.note)]
    return "\n\n".join(filter(None, parts))
