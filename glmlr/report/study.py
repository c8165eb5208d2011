"""The report of a study: what it holds, in what order, and in which file."""

import math
import os
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path

from glmlr.core.parts import single_threaded_blas
from glmlr.crosscheck import Crosscheck, crosscheck
from glmlr.data.output import check_destination
from glmlr.errors import InputError
from glmlr.evaluation.performance import Evaluation, evaluate
from glmlr.evaluation.validation import Validation
from glmlr.fitting.fit import Fit
from glmlr.fitting.notices import notices
from glmlr.inference.combinations import coefficient_index
from glmlr.report import effects, overview, sections
from glmlr.report.document import Block, Document, Heading, Notice
from glmlr.report.figures import Part, Sketch, draw
from glmlr.report.methods import model_name
from glmlr.report.view import View, check_text, or_wald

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
    view: View,
    path: str | os.PathLike[str],
    title: str | None,
    validation: Validation | None,
    check: Crosscheck | bool,
) -> Path:
    path, title = check_report_path(path), title or f"{model_name(view.fit)}: {view.outcome}"
    check_text("title", title)
    writer = _WRITERS[path.suffix.lower()]
    blocks = compose(view, validation, check, figures=writer != "excel")
    import_module(f"glmlr.report.writers.{writer}").write(Document(title, blocks), path)
    return path


@single_threaded_blas()
def compose(
    view: View, validation: Validation | None, given: Crosscheck | bool, figures: bool
) -> list[Block]:
    fit, view = view.fit, or_wald(view)
    performance = sections.performance(view, _apparent(view, validation), validation)
    ratios, check = effects.ratios(view), _second_opinion(fit, given)
    cautions = [str(notice) for notice in notices(fit)]
    if check is not None and check.verdict == "disagrees":
        cautions.append(f"The cross-check failed. {check.summary}")
    parts: dict[str, Iterable[Part]] = {
        "Sample": sections.sample(view),
        "Warnings": map(Notice, cautions),
        "Odds ratios": ratios,
        "What the effects mean": effects.meanings(view),
        "Performance": [*performance, overview.statistics(fit)],
        "Methods": sections.methods(view, validation, check),
        "Coefficients": sections.coefficients(view),
    }
    blocks: list[Block] = []
    for heading, section in parts.items():
        if shown := [part for part in section if figures or not isinstance(part, Sketch)]:
            blocks.append(Heading(heading))
            blocks += [draw(part) if isinstance(part, Sketch) else part for part in shown]
    return blocks


def _apparent(view: View, validation: Validation | None) -> Evaluation | None:
    """The performance on the fitted rows, which any validation must have started from."""
    if not isinstance(validation, Validation | None):
        raise InputError(f"validation must be the result of validate(), not {validation!r:.80}.")
    if view.fit.problem is None or not view.fit.problem.in_memory:
        return validation.apparent if validation else None
    result = evaluate(view.fit, level=view.level)
    if validation and not math.isclose(validation.apparent.brier, result.brier):
        raise InputError("validation comes from another model. Call validate() on this one.")
    return result


def _second_opinion(fit: Fit, check: Crosscheck | bool) -> Crosscheck | None:
    if isinstance(check, bool):
        return crosscheck(fit) if check and fit.problem is not None else None
    if not isinstance(check, Crosscheck):
        raise InputError(
            f"crosscheck must be True, False or the result of crosscheck(), not {check!r:.80}."
        )
    if not check.table.index.equals(coefficient_index(fit)):
        raise InputError("crosscheck comes from another model. Call crosscheck() on this one.")
    return check
