"""A document as GitHub's Markdown, with its pictures in a folder beside it."""

import re
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path
from urllib.parse import quote

from glmlr.data.output import replacing
from glmlr.report.document import Code, Document, Figure, Heading, Notice, Table, printable

# Whatever opens a span, a tag, a link, mathematics or a cell; the start of a list or a rule; and
# the mark in an address that would turn it into a link.
_MARKUP = re.compile(
    r"[\\`*\[\]<>|~$&#@]|(?<![^\W_])_|_(?![^\W_])|^[-+](?![\d.])|:(?=//)|(?<=www)\."
)
_NUMBERED = re.compile(r"^(\d+)([.)])(?= |$)")
_PICTURE = "glmlr-figure-{}.png"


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
            (folder / _PICTURE.format(number)).unlink()


def _render(document: Document, folder: str) -> tuple[str, dict[str, bytes]]:
    """The text, and the pictures that it expects in `folder`, by name."""
    parts, pictures = [f"# {_escape(document.title)}"], dict[str, bytes]()
    for block in document.blocks:
        match block:
            case str():
                parts.append(_escape(block))
            case dict():
                facts = (f"- **{_escape(name)}:** {_escape(text)}" for name, text in block.items())
                parts.append("\n".join(facts))
            case Heading(text):
                parts.append(f"## {_escape(text)}")
            case Notice(text):
                parts.append(f"> **Warning.** {_escape(text)}")
            case Code(lines):
                # Unlike a fence, an indented block cannot be closed by the text in it.
                parts.append("\n".join(f"    {printable(line)}" for line in lines))
            case Table():
                parts += [f"**{_escape(block.title)}**", _table(block), _escape(block.note)]
            case Figure():
                name, caption = _PICTURE.format(len(pictures) + 1), _escape(block.caption)
                pictures[name] = block.png
                parts += [f"![{caption}]({quote(folder, errors='replace')}/{name})", caption]
    return "\n\n".join(filter(None, parts)) + "\n", pictures


def _table(table: Table) -> str:
    lines = []
    for role, texts in table.grid:
        label, *cells = map(_escape, texts)
        marked = {"group": f"**{label}**", "member": f"&emsp;{label}"}.get(role, label)
        lines.append([marked if label else "", *cells])
    lines.insert(1, [":--", *["--:"] * len(table.columns)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
