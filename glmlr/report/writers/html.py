"""A document as HTML that needs no other file, script or network."""

from base64 import b64encode
from functools import cache
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from glmlr.data.output import replacing
from glmlr.report.document import Document, printable


@cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader("glmlr.report", "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        printable=printable,
        kind=lambda block: type(block).__name__,
        base64=lambda data: b64encode(data).decode(),
    )
    return environment.get_template("document.html")


def fragment(document: Document) -> str:
    """For a notebook's cell. Its styles reach nothing outside it."""
    return _template().render(document=document, page=False)


def write(document: Document, path: Path) -> None:
    page = _template().render(document=document, page=True)
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8", newline="\n")
