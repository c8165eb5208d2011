"""The table of odds ratios, drawn on a log axis."""

import math
import textwrap
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path

from glmlr.core.arrays import Array
from glmlr.fitting.fit import Fit
from glmlr.report.plots import canvas
from glmlr.report.plots.canvas import GREY, GUIDE, LITERAL, Names, wrapped
from glmlr.report.speaker import event_phrase
from glmlr.report.tables import by_event, by_variable, ratio_text, ratio_values, selected

# Three pages of rows. Nobody reads a longer picture, and the table has them all.
_MOST_ROWS = 120
_FONT_POINTS, _LINE_INCHES = 9, 0.16
_LABEL_WIDTH, _MOST_LINES = 32, 10  # which leaves the axis a third of the page
# Lines of space between rows, and inches for the axis, its title and the legend.
_GAP, _FRAME_INCHES = 0.4, 0.9
# The axis stops at this ratio, and at this multiple of the estimates. Arrows show what is beyond.
_FARTHEST, _BEYOND_ESTIMATES = 1e4, 30.0
_ADJUSTED: dict[str, Any] = {"color": canvas.colour(0), "marker": "s"}
_CRUDE: dict[str, Any] = {"color": canvas.colour(1), "marker": "o", "markerfacecolor": "white"}
_ABOVE: dict[str, Any] = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "borderaxespad": 0}


@dataclass(frozen=True)
class _Row:
    label: str
    weight: str = "normal"
    ratios: tuple[tuple[float, float, float], ...] = ()  # with their limits: adjusted, then crude
    reference: bool = False

    @property
    def lines(self) -> float:
        return max(self.label.count("\n") + 1, len(self.ratios)) + _GAP


def forest_height(fit: Fit, table: pd.DataFrame, labels: Names = None) -> float:
    """The inches that `draw_forest` needs, in a figure at least 6.5 inches wide."""
    title = _axis_title(fit, 0.95, labels).count("\n")
    return _FRAME_INCHES + _LINE_INCHES * (title + sum(r.lines for r in _rows(fit, table, labels)))


def draw_forest(
    ax: Axes,
    fit: Fit,
    table: pd.DataFrame,
    level: float = 0.95,
    labels: Names = None,
    whole: pd.DataFrame | None = None,
) -> None:
    """Draw a table from `odds_ratios`. The parts of one `whole` table all get the same axis."""
    rows = _rows(fit, table, labels)
    ends = _axis_ends(rows if whole is None else _rows(fit, whole, labels))
    heights = np.array([row.lines for row in rows])
    middles = heights.cumsum() - heights / 2
    ax.set(xscale="log", xlim=ends, ylim=(heights.sum(), 0))
    ax.axvline(1, **GUIDE)
    placed = list(zip(middles, rows, strict=True))
    styles = [_ADJUSTED, _CRUDE] if "crude_estimate" in table else [_ADJUSTED]
    for place, style in enumerate(styles):
        shift = place - (len(styles) - 1) / 2
        drawn = [(y + shift, *row.ratios[place]) for y, row in placed if row.ratios]
        _draw_ratios(ax, np.array(drawn).reshape(-1, 4), style, ends)
        for y, *ratios in drawn:
            _write(ax, y, ratio_text(fit, *ratios), GREY if place else "black")
    references = [y for y, row in placed if row.reference]
    ax.plot(np.ones(len(references)), references, "D", color=GREY, markersize=3.5)
    for y in references:
        _write(ax, y, "reference", GREY)
    _label_rows(ax, middles, rows)
    canvas.plain_log_ticks(ax.xaxis, *ends)
    ax.tick_params(axis="x", labelsize=_FONT_POINTS)
    ax.set_xlabel(_axis_title(fit, level, labels), fontsize=_FONT_POINTS, **LITERAL)
    if len(styles) > 1:
        handles = [Line2D([], [], markersize=5, linewidth=1.2, **style) for style in styles]
        ax.legend(
            handles, ["Adjusted", "Crude"], ncols=2, frameon=False, fontsize=_FONT_POINTS, **_ABOVE
        )


def _axis_title(fit: Fit, level: float, labels: Names) -> str:
    kind = "Shrunken odds ratio" if fit.shrunken else f"Odds ratio{canvas.limits(fit, level)}"
    return kind if fit.multinomial else wrapped(f"{kind} for {event_phrase(fit, labels)}", 50, 4)


def _rows(fit: Fit, table: pd.DataFrame, labels: Names) -> list[_Row]:
    shown = (selected(table) if len(table) > _MOST_ROWS and fit.shrunken else table)[:_MOST_ROWS]
    rows = []
    for event, own in by_event(fit, shown, labels):
        if fit.multinomial:
            rows.append(_Row(wrapped(event, _LABEL_WIDTH - 2, _MOST_LINES), "bold"))
        for variable, members in by_variable(own):
            rows += _variable_rows(variable, members)
    if hidden := len(table) - len(shown):
        rows.append(_Row(f"({hidden:,} more rows not shown)"))
    return rows or [_Row("(no variables)")]


def _variable_rows(variable: str, members: list[tuple[str, dict[Any, Any]]]) -> list[_Row]:
    """A heading over indented rows, or one row if there is one comparison."""
    if len(members) == 1:
        [(comparison, record)] = members
        return [_row(wrapped(f"{variable}, {comparison}", _LABEL_WIDTH, _MOST_LINES), record)]
    indented = [
        _row(textwrap.indent(wrapped(comparison, _LABEL_WIDTH - 2, _MOST_LINES), "    "), record)
        for comparison, record in members
    ]
    return [_Row(wrapped(variable, _LABEL_WIDTH, _MOST_LINES)), *indented]


def _row(label: str, record: dict[Any, Any]) -> _Row:
    if record["reference"]:
        return _Row(label, reference=True)
    prefixes = ["", "crude_"] if "crude_estimate" in record else [""]
    return _Row(label, ratios=tuple(ratio_values(record, prefix) for prefix in prefixes))


def _axis_ends(rows: list[_Row]) -> tuple[float, float]:
    """The axis always shows 1."""
    ratios = np.array([(1.0, 1.0, 1.0), *(each for row in rows for each in row.ratios)])
    with np.errstate(divide="ignore"):
        logs = np.log(ratios)
    estimates, reach = logs[np.isfinite(logs[:, 0]), 0], math.log(_BEYOND_ESTIMATES)
    finite = logs[np.isfinite(logs)].clip(estimates.min() - reach, estimates.max() + reach)
    low, high = np.clip([finite.min(), finite.max()], -math.log(_FARTHEST), math.log(_FARTHEST))
    margin = 0.08 * (high - low) or 1.0
    # An arrow to infinity needs room, or it would read as a ratio near the others.
    low -= margin * (1 + 3 * (logs == -np.inf).any())
    high += margin * (1 + 3 * (logs == np.inf).any())
    return math.exp(low), math.exp(high)


def _draw_ratios(ax: Axes, drawn: Array, style: dict[str, Any], ends: tuple[float, float]) -> None:
    y, estimate, low, high = drawn.T
    ax.hlines(y, low.clip(*ends), high.clip(*ends), style["color"], linewidth=1.2)
    inside = (ends[0] < estimate) & (estimate < ends[1])
    ax.plot(estimate[inside], y[inside], linestyle="none", markersize=5, **style)
    beyond = np.fmin(estimate, low) <= ends[0], np.fmax(estimate, high) >= ends[1]
    for end, arrow, cut in zip(ends, "<>", beyond, strict=True):
        if cut.any():
            arrows: dict[str, Any] = style | {"marker": arrow, "linestyle": "none"}
            ax.plot(np.full(cut.sum(), end), y[cut], markersize=5, clip_on=False, **arrows)


def _write(ax: Axes, y: float, text: str, colour: str) -> None:
    style = {"va": "center", "fontsize": _FONT_POINTS, "color": colour, **LITERAL}
    ax.annotate(text, (1, y), (8, 0), ("axes fraction", "data"), "offset points", **style)


def _label_rows(ax: Axes, middles: Array, rows: list[_Row]) -> None:
    """Flush left, which takes a pad as wide as the widest label."""
    ax.set_yticks(middles, [row.label for row in rows], ha="left", va="center", **LITERAL)
    widest = 0.0
    for text, row in zip(ax.get_yticklabels(), rows, strict=True):
        text.set(fontsize=_FONT_POINTS, fontweight=row.weight)
        for part in row.label.splitlines():
            size = text_to_path.get_text_width_height_descent(
                part, text.get_fontproperties(), False
            )
            widest = max(widest, size[0])
    # Hinting can widen text on a screen by a twentieth.
    ax.tick_params(axis="y", length=0, pad=1.05 * widest + 8)
    ax.spines[["left", "top", "right"]].set_visible(False)
