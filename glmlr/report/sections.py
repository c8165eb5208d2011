"""The parts of a report that concern the model as a whole."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from glmlr.crosscheck import Crosscheck, crosscheck
from glmlr.errors import InputError
from glmlr.evaluation.performance import LABELS, Evaluation, evaluate
from glmlr.evaluation.validation import Validation
from glmlr.fitting.fit import Fit
from glmlr.inference import combinations
from glmlr.report import figures, numbers, overview, tables
from glmlr.report.document import Block, Cell, Code, Column, Numbers, Paragraph, Row, Table
from glmlr.report.figures import Sketch
from glmlr.report.methods import describe_methods
from glmlr.report.speaker import event_phrase
from glmlr.report.style import Style

# A page has room for a column for each of this many classes.
_MOST_CLASSES = 5
# An equation of more terms, or a longer comparison, only repeats the table of coefficients.
_MOST_TERMS = 30


def check_results(fit: Fit, validation: Any, check: Any) -> None:
    """Results handed to a report must be this model's own."""
    if validation is not None:
        if not isinstance(validation, Validation):
            raise InputError(
                f"validation must be the result of validate(), not {validation!r:.80}."
            )
        if _in_memory(fit) and not math.isclose(validation.apparent.brier, evaluate(fit).brier):
            raise InputError("validation comes from another model. Call validate() on this one.")
    if not isinstance(check, bool | Crosscheck):
        raise InputError(
            f"crosscheck must be True, False or the result of crosscheck(), not {check!r:.80}."
        )
    names = combinations.coefficient_index(fit)
    if isinstance(check, Crosscheck) and not check.table.index.equals(names):
        raise InputError("crosscheck comes from another model. Call crosscheck() on this one.")


def _in_memory(fit: Fit) -> bool:
    return fit.problem is not None and fit.problem.in_memory


def sample(fit: Fit, style: Style) -> list[Block]:
    """With rows dropped, their outcomes too: a different event rate warns of bias."""
    census, described = fit.census, overview.describe(fit, style.names)
    if not census.missing:
        return [described]
    titles = dict(enumerate(overview.class_names(fit))) if fit.multinomial else {1: "Events"}
    if len(titles) > _MOST_CLASSES:
        titles = {}

    def cells(rows: int, counts: Sequence[float] = ()) -> list[Cell]:
        shares = [_share(counts[k], sum(counts)) for k in titles] if sum(counts) else []
        return [tables.cell("rows", rows), *shares]

    outcomes = census.missing_class_counts or {}
    used = Row("Used", cells(census.n_rows, census.class_counts), "group")
    incomplete, *weightless = [
        Row(f"Dropped {cause}", cells(count), "group")
        for cause, count in overview.dropped(fit).items()
    ]
    lacking = [
        Row(f"lacking {style.name(name)}", cells(count, outcomes.get(name, ())), "member")
        for name, count in Counter(census.missing).most_common()
    ]
    columns = [Column("Rows"), *(Column(f"{t} (%)", [t, f"{t}, share"]) for t in titles.values())]
    rows = [used, incomplete, *lacking, *weightless]
    note = (
        f"A row may lack several columns. Shares are of the {overview.units(fit)} whose outcome "
        "is known. One that differs from the share among those used suggests that dropping rows "
        "may bias the results."
    )
    return [described, Table("Rows used and dropped", "", columns, rows, note)]


def _share(part: float, whole: float) -> Numbers:
    text = f"{numbers.count(part)} ({numbers.percent(part / whole, 1)})"
    return Numbers(text, [part, part / whole])


def performance(fit: Fit, style: Style, validation: Validation | None) -> list[Block | Sketch]:
    if _in_memory(fit):
        result = evaluate(fit, level=style.level)
    elif validation is not None:
        result = validation.apparent
    else:
        cause = "this model was loaded without them" if fit.problem is None else "Dask holds them"
        text = f"Discrimination and calibration need the rows in memory, and {cause}."
        return [Paragraph(text), overview.statistics(fit)]
    text = (
        "Apparent performance is measured on the rows that were fitted, so it tends to be "
        "better than can be expected of new rows. "
    )
    if not fit.penalty and math.isclose(result.calibration_slope, 1):
        text += "Its calibration slope, for one, is 1 by construction. "
    text += "Validation corrects for that." if validation else "The model was not validated."
    return [
        Paragraph(text),
        _measures(result, validation),
        *_confusion(fit, style, result),
        *figures.performance(fit, style, result),
        overview.statistics(fit),
    ]


def _measures(result: Evaluation, validation: Validation | None) -> Table:
    rows, columns = [], [Column("Apparent", ["Apparent", *tables.limit_titles(result.level)])]
    for name, *values in result.table().itertuples(name=None):
        label, (text, low, high) = LABELS[name], map(_measure, values)
        if low:
            label += f" ({numbers.confidence(result.level)})"
            text += f" ({low} to {high})"
        cells = [Numbers(text, values)]
        if validation is not None:
            value = getattr(validation, name)
            cells.append(Numbers(_measure(value), [value]))
        rows.append(Row(label, cells))
    notes = list(result.notes)
    if validation is not None:
        columns.append(Column("Validated"))
        notes += validation.notes
    return Table("Measures of performance", "", columns, rows, " ".join(notes))


def _measure(value: float) -> str:
    return f"{value:z.3f}" if abs(value) < 1 else numbers.number(value, 3)


def _confusion(fit: Fit, style: Style, result: Evaluation) -> list[Table]:
    if len(result.classes) > _MOST_CLASSES:
        return []
    rule = f"{event_phrase(fit, style.labels)} where its probability is at least one half"
    note = f"The prediction is {'the likeliest class' if fit.multinomial else rule}."
    counts, names = result.confusion.to_numpy(), overview.class_names(fit)
    if fit.options.sampling_weights:  # whose scale is arbitrary, and may round every count to 0
        counts = counts * sum(fit.census.class_counts) / counts.sum()
        note += " Counts are weighted, and scaled to the size of the sample."
    frame = pd.DataFrame(
        counts.round().astype(int),
        [f"Observed {name}" for name in names],
        [f"Predicted {name}" for name in names],
    )
    return [tables.frame_table("Confusion table (apparent)", frame, note)]


def second_opinion(fit: Fit, check: Crosscheck | bool) -> Crosscheck | None:
    if isinstance(check, Crosscheck):
        return check
    return crosscheck(fit) if check and fit.problem is not None else None


def methods(
    fit: Fit, style: Style, validation: Validation | None, check: Crosscheck | None
) -> list[Block | Sketch]:
    text = describe_methods(fit, style) + (f" {validation.description}" if validation else "")
    blocks: list[Block | Sketch] = [Paragraph(text), *figures.tuning(fit, style)]
    if check is None:
        cause = ", since the model was loaded without its rows" * (fit.problem is None)
        return [*blocks, Paragraph(f"The fit was not cross-checked against statsmodels{cause}.")]
    blocks.append(Paragraph(f"Cross-check: {check.summary}"))
    table = check.table.dropna(axis="columns", how="all")
    if "statsmodels_estimate" in table and len(table) <= _MOST_TERMS and not check.sampled:
        blocks.append(tables.frame_table("glmlr beside statsmodels", table, decimals=6))
    return blocks


def coefficients(fit: Fit, style: Style) -> list[Block]:
    frame = combinations.coefficients(fit, style.level, style.ci)
    notes, zero = [], frame["estimate"] == 0
    if fit.shrunken and zero.sum() > _MOST_TERMS:
        frame = frame[~zero]
        notes.append(f"The {zero.sum():,} coefficients of zero are left out.")
    table = tables.coefficient_table(fit, frame, style.level, style.ci, notes)
    return [table, *_equation(fit, style)]


def _equation(fit: Fit, style: Style) -> list[Block]:
    if fit.estimate.separation is not None:
        return [Paragraph("Some coefficients are infinite, so there is no fitted equation.")]
    theta, rule = fit.estimate.theta, _rule(fit, style)
    if fit.design.states:
        rule += " Some columns are bases learnt from the data, so predictions need the saved model."
    if np.count_nonzero(theta) > _MOST_TERMS:
        return [Paragraph(f"{rule} Here η sums each coefficient above times its column.")]
    lines = []
    for label, vector in zip(fit.vector_classes, theta, strict=True):
        first, *rest = _summands(fit, vector.tolist()) or ["+ 0"]
        first = first.removeprefix("+ ") if first.startswith("+") else first.replace(" ", "", 1)
        lines.append(f"η({label}) = {first}" if fit.multinomial else f"η = {first}")
        lines += [f"    {summand}" for summand in rest]
    return [Paragraph(rule), Code(lines)]


def _summands(fit: Fit, vector: list[float]) -> list[str]:
    """Such as "− 0.0125 × lwt", for each coefficient that is not zero, and then the offset."""
    times = [f" × {column}" for column in fit.design.columns]
    if fit.design.formula.intercept:
        times[0] = ""
    summands = [
        f"{'−' if value < 0 else '+'} {abs(value):.7g}{column}"
        for value, column in zip(vector, times, strict=True)
        if value
    ]
    return [*summands, f"+ {fit.options.offset}"] if fit.options.offset else summands


def _rule(fit: Fit, style: Style) -> str:
    """How the linear predictor η gives probabilities."""
    if fit.multinomial:
        reference = fit.outcome.classes[fit.outcome.reference]
        fixed = "" if fit.shrunken else f", and η({reference}) = 0"
        return f"The probability of each class is its exp(η) over the sum for all classes{fixed}."
    event = event_phrase(fit, style.labels)
    rule = f"The log-odds of {event} are η, and the probability is 1 / (1 + exp(−η))."
    if shift := fit.estimate.intercept_shift:
        rule += f" For absolute risks, first add {shift:.7g} to η (the refitted intercept)."
    return rule
