"""Which plots a report holds. None of them shows a row of the data."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure as Canvas

from glmlr.errors import InputError
from glmlr.evaluation.performance import Evaluation
from glmlr.fitting.fit import Fit
from glmlr.inference.roles import roles
from glmlr.inference.variables import summaries
from glmlr.report.document import Figure, Paragraph
from glmlr.report.plots import SIZE, Plots, draw_calibration, draw_forest, draw_roc, forest_height
from glmlr.report.plots.canvas import event
from glmlr.report.style import Style

# In inches: two plots fill a page, and a forest plot is cut to fit one.
_HEIGHT, _PAGE_HEIGHT = 3.4, 8.0
# Sharp in print, at some 40 kB a picture.
_DOTS_PER_INCH, _FONT_POINTS = 160, 9
# More would bury the text. The tables hold everything.
_MOST_FOREST_ROWS, _MOST_CURVES = 80, 4


@dataclass(frozen=True)
class Sketch:
    """A figure that is drawn only if the format can show it."""

    caption: str
    plot: Callable[..., Any]  # takes `ax`
    height: float = _HEIGHT


def draw(sketch: Sketch) -> Figure | Paragraph:
    """Without pyplot, so that no window opens and a notebook shows nothing."""
    inches, png = (SIZE[0], sketch.height), BytesIO()
    with matplotlib.rc_context({"font.size": _FONT_POINTS}):
        canvas = Canvas(inches, _DOTS_PER_INCH, layout="constrained")
        try:
            sketch.plot(ax=canvas.subplots())
        except InputError as error:
            return Paragraph(f"A figure is left out, because {error}")
        # savefig would lay the figure out twice.
        FigureCanvasAgg(canvas).print_png(png, metadata={"Software": None})
    return Figure(sketch.caption, png.getvalue(), inches)


def forest(fit: Fit, style: Style, table: pd.DataFrame) -> list[Sketch]:
    shown = table.iloc[:_MOST_FOREST_ROWS]
    if shown.empty:
        return []
    if forest_height(fit, shown, style.labels) > _PAGE_HEIGHT:
        shown = shown.loc[:, ~shown.columns.str.startswith("crude_")]
    pages = min(math.ceil(forest_height(fit, shown, style.labels) / _PAGE_HEIGHT), len(shown))
    sketches = []
    for page, rows in enumerate(np.array_split(np.arange(len(shown)), pages), 1):
        part, caption = shown.iloc[rows], "Odds ratios, on a logarithmic axis"
        caption += f" (part {page} of {pages})" * (pages > 1)
        caption += f", for the table's first {len(shown)} rows" * (len(shown) < len(table))
        plot = partial(draw_forest, fit=fit, table=part, level=style.level, labels=style.labels)
        sketches.append(Sketch(f"{caption}.", plot, forest_height(fit, part, style.labels)))
    return sketches


def curves(fit: Fit, style: Style, names: Sequence[str]) -> list[Sketch]:
    """Numbers before categories, and first those that one odds ratio cannot describe."""
    variables, role, plots = summaries(fit), roles(fit.design), Plots(fit)
    numeric = [name for name in names if not variables[name].levels]
    chosen = sorted(numeric or names, key=lambda name: role[name].plain)[:_MOST_CURVES]
    shared: dict[str, Any] = {"at": style.at, "labels": style.labels}
    limits = "" if fit.shrunken else ", with Wald limits"
    sketches = [
        Sketch(
            f"Predicted probability by {style.name(name)}{limits}.",
            partial(plots.effect, name, level=style.level, **shared),
        )
        for name in chosen
    ]
    if len(variables) == len(numeric) == 2:
        plot = partial(plots.boundary, numeric[0], numeric[1], points=False, **shared)
        sketches.append(Sketch("The predicted class. Markers only name the regions.", plot))
    return sketches


def performance(fit: Fit, style: Style, result: Evaluation) -> list[Sketch]:
    if not fit.design.terms:
        return []
    shared: dict[str, Any] = {"result": result, "event": event(fit, style.labels)}
    return [
        Sketch("Discrimination: the ROC curve (apparent).", partial(draw_roc, **shared)),
        Sketch(
            "Calibration: observed against predicted risk (apparent).",
            partial(draw_calibration, **shared),
        ),
    ]


def tuning(fit: Fit, style: Style) -> list[Sketch]:
    if fit.estimate.curve is None:
        return []
    plot = partial(Plots(fit).cv, labels=style.labels)
    return [Sketch("The held-out loss by which λ was chosen.", plot)]
