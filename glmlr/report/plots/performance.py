"""The ROC curve and the calibration plot."""

import math

import pandas as pd
from matplotlib.axes import Axes

from glmlr.errors import InputError
from glmlr.evaluation.performance import Evaluation
from glmlr.report.numbers import confidence
from glmlr.report.plots.canvas import GUIDE, MOST_SERIES, legend, line, point, title_axes


def draw_roc(ax: Axes, result: Evaluation, event: str) -> None:
    if math.isnan(result.auc):
        raise InputError("an ROC curve needs rows of two outcomes, but these have only one.")
    ax.plot([0, 1], [0, 1], **GUIDE)
    entries, curves = [], _by_class(result, result.roc)
    for drawn, (place, curve) in enumerate(curves[:MOST_SERIES]):
        [handle] = ax.plot(1 - curve["specificity"], curve["sensitivity"], **line(drawn))
        text = f"AUC {result.rankings[place].auc:.3f}"
        if result.multinomial:
            text = f"{_unbroken(text)}: {result.classes[place]}"
        elif not math.isnan(result.auc_ci[0]):
            limits = "({} {:.3f} to {:.3f})".format(confidence(result.level), *result.auc_ci)
            text = f"{text} {_unbroken(limits)}"
        entries.append((handle, text))
    _square(ax, 1.0)
    title_axes(ax, "1 − specificity", f"Sensitivity for {event}")
    legend(ax, entries, _source(result), len(curves))


def draw_calibration(ax: Axes, result: Evaluation, event: str) -> None:
    table = result.calibration
    entries, tables = [], _by_class(result, table)
    for drawn, (place, groups) in enumerate(tables[:MOST_SERIES]):
        risk, style = groups["predicted"], line(drawn) | point(drawn)
        style["linewidth"] = 1
        if not result.multinomial:  # several classes' limits would hide one another
            ax.vlines(risk, groups["conf_low"], groups["conf_high"], style["color"], linewidth=1)
            style["linestyle"] = "none"
        [handle] = ax.plot(risk, groups["observed"], markersize=5, **style)
        limits = f" ({confidence(result.level)})" if groups["conf_low"].notna().any() else ""
        text = result.classes[place] if result.multinomial else f"Groups by risk{limits}"
        entries.append((handle, text))
    # Rare events would crowd into a corner of the unit square.
    top = min(1.0, 1.1 * float(table.drop(columns="n").max().max())) or 1.0
    [ideal] = ax.plot([0, top], [0, top], **GUIDE)
    _square(ax, top)
    title_axes(ax, "Mean predicted probability", f"Observed share of {event}")
    legend(ax, [*entries, (ideal, "Perfect calibration")], _source(result), len(tables) + 1)


def _by_class(result: Evaluation, table: pd.DataFrame) -> list[tuple[int, pd.DataFrame]]:
    """Each ranking that has rows in the table, by its place."""
    if not result.multinomial:
        return [(0, table)]
    groups = table.groupby(level="class", sort=False)
    return [(result.classes.index(label), rows) for label, rows in groups]


def _square(ax: Axes, top: float) -> None:
    ax.set(xlim=(-0.02 * top, 1.02 * top), ylim=(-0.02 * top, 1.02 * top))
    ax.locator_params(nbins=5)


def _source(result: Evaluation) -> str:
    return "Apparent (fitted rows)" if result.apparent else "New rows"


def _unbroken(text: str) -> str:
    return text.replace(" ", "\N{NO-BREAK SPACE}")
