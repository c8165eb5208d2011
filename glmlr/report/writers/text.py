"""A document as plain text for a terminal."""

import textwrap
from collections.abc import Iterator

from rich.cells import cell_len, chop_cells

from glmlr.report.document import (
    Block,
    Code,
    Document,
    Facts,
    Heading,
    Notice,
    Paragraph,
    Table,
    printable,
)

# Prose fits any terminal. A table may run wider before its labels are wrapped.
_PROSE_WIDTH, _TABLE_WIDTH = 80, 100
# Labels keep this much room however many columns stand beside them.
_LEAST_LABEL_WIDTH = 24
_GAP = "  "


def render(document: Document) -> str:
    blocks = [Paragraph(document.title), *document.blocks] if document.title else document.blocks
    return "\n\n".join("\n".join(_lines(block)) for block in blocks)


def _lines(block: Block) -> Iterator[str]:
    match block:
        case Heading(text) | Paragraph(text):
            yield from _wrap(text)
        case Notice(text):
            yield from _wrap(text, "Warning: ")
        case Code(lines):
            yield from map(printable, lines)
        case Facts(items):
            width = max(cell_len(name) for name, _ in items)
            for name, text in items:
                yield from _wrap(text, _pad(name, width) + _GAP)
        case Table():
            yield from _table(block)


def _wrap(text: str, lead: str = "", width: int = _PROSE_WIDTH) -> list[str]:
    """Lines that hang under the end of `lead`."""
    room, text = width - len(lead), printable(text)
    lines = [text] if len(text) <= room else textwrap.wrap(text, room, break_on_hyphens=False)
    # textwrap counts characters, and some scripts take two cells for each.
    lines = [
        part
        for line in lines
        for part in (chop_cells(line, room) if cell_len(line) > room else [line])
    ]
    return [(" " * len(lead) if number else lead) + line for number, line in enumerate(lines)]


def _pad(text: str, width: int, right: bool = False) -> str:
    padding = " " * (width - cell_len(text))
    return padding + text if right else text + padding


def _table(table: Table) -> Iterator[str]:
    grid = [table.header, *map(table.texts, table.rows)]
    indents = ["", *(_GAP * (row.role == "member") for row in table.rows)]
    widths = [max(map(cell_len, column)) for column in zip(*grid, strict=True)][1:]
    taken = sum(widths) + len(_GAP) * len(widths)
    longest = max(
        len(indent) + cell_len(texts[0]) for indent, texts in zip(indents, grid, strict=True)
    )
    room = max(min(longest, max(_TABLE_WIDTH - taken, _LEAST_LABEL_WIDTH)), 1)
    if table.title:
        yield from _wrap(table.title)
    for number, (indent, (label, *cells)) in enumerate(zip(indents, grid, strict=True)):
        fits = len(indent) + cell_len(label) <= room
        first, *rest = _wrap(label, indent, room - len(_GAP) * (not fits)) or [""]
        aligned = (_pad(cell, width, right=True) for cell, width in zip(cells, widths, strict=True))
        yield _GAP.join([_pad(first, room), *aligned]).rstrip()
        yield from (_GAP + line for line in rest)
        if number == 0:
            yield "-" * (room + taken)
    if table.note:
        yield from _wrap(table.note)
