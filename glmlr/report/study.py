"""The report of a study: what it holds, in what order, and in which file."""

import os
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from glmlr.core.parts import single_threaded_blas
from glmlr.crosscheck import Crosscheck
from glmlr.data.output import check_destination
from glmlr.errors import InputError
from glmlr.evaluation.validation import Validation
from glmlr.fitting.fit import Fit
from glmlr.fitting.notices import notices
from glmlr.report import effects, sections
from glmlr.report.document import Block, Document, Heading, Notice
from glmlr.report.figures import Sketch, draw
from glmlr.report.methods import model_name
from glmlr.report.style import Style, checked

__all__ = ["Style", "check_report_path", "write_report"]

_WRITERS = {".html": "html", ".htm": "html", ".md": "markdown", ".docx": "word", ".xlsx": "excel"}


def check_report_path(path: str | os.PathLike[str]) -> Path:
    """Refuse, before any work is done, a report that could not be written."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f'a report needs a path such as "study.html", not {path!r:.80}.')
    if Path(path).suffix.lower() not in _WRITERS:
        raise InputError(
            f"cannot tell the format of the report {str(path)!r}. "
            "End its name with .html, .md, .docx or .xlsx."
        )
    return check_destination(path)


def write_report(
    fit: Fit,
    path: str | os.PathLike[str],
    style: Style,
    validation: Validation | None = None,
    crosscheck: Crosscheck | bool = True,
) -> Path:
    path = check_report_path(path)
    writer = _WRITERS[path.suffix.lower()]
    document = compose(fit, style, validation, crosscheck, figures=writer != "excel")
    import_module(f"glmlr.report.writers.{writer}").write(document, path)
    return path


@single_threaded_blas()
def compose(
    fit: Fit,
    style: Style,
    validation: Validation | None = None,
    crosscheck: Crosscheck | bool = True,
    figures: bool = True,
) -> Document:
    style = checked(style, fit)
    sections.check_results(fit, validation, crosscheck)
    ratios, check = effects.ratios(fit, style), sections.second_opinion(fit, crosscheck)
    cautions = [str(notice) for notice in notices(fit)]
    if check is not None and check.verdict == "disagrees":
        cautions.append(f"The cross-check failed. {check.summary}")
    parts: dict[str, Sequence[Block | Sketch]] = {
        "Sample": sections.sample(fit, style),
        "Warnings": list(map(Notice, cautions)),
        "Odds ratios": ratios,
        "What the effects mean": effects.meanings(fit, style),
        "Performance": sections.performance(fit, style, validation),
        "Methods": sections.methods(fit, style, validation, check),
        "Coefficients": sections.coefficients(fit, style),
    }
    blocks: list[Block] = []
    for heading, part in parts.items():
        if part:
            blocks.append(Heading(heading))
        for block in part:
            if not isinstance(block, Sketch):
                blocks.append(block)
            elif figures:
                blocks.append(draw(block))
    outcome = style.name(fit.outcome.name)
    return Document(style.title or f"{model_name(fit)}: {outcome}", blocks)
