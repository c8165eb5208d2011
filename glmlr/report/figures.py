"""Which plots a report holds. None of them shows a row of the data."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from itertools import pairwise
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure as Canvas
from PIL import Image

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
# Sharp in print, at some 15 kB a picture.
_DOTS_PER_INCH, _FONT_POINTS = 160, 9
# More would bury the text. The tables hold everything.
_MOST_FOREST_ROWS, _MOST_CURVES = 80, 4
# The share of a page by which a cut in a forest plot may move.
_SLACK = 0.2


@dataclass(frozen=True)
class Sketch:
    """A figure that is drawn only if the format can show it."""

    caption: str
    plot: Callable[..., Any]  # takes `ax`
    height: float = _HEIGHT


def draw(sketch: Sketch) -> Figure | Paragraph:
    """Without pyplot, so that no window opens and a notebook shows nothing."""
    inches, png = (SIZE[0], sketch.height), BytesIO()
    # Placing a title automatically measures both axes again, at every pass of the layout.
    with matplotlib.rc_context({"font.size": _FONT_POINTS, "axes.titley": 1.0}):
        canvas = Canvas(inches, _DOTS_PER_INCH, layout="constrained")
        try:
            sketch.plot(ax=canvas.subplots())
        except InputError as error:
            return Paragraph(f"A figure is left out, because {error}")
        pixels, size = FigureCanvasAgg(canvas).print_to_buffer()  # savefig lays it out twice
    # A plot has few colours. With a palette it is quicker to compress, and a third of the size.
    image = Image.frombuffer("RGBA", size, pixels).convert("RGB")
    image.quantize(method=Image.Quantize.FASTOCTREE).save(png, "png")
    return Figure(sketch.caption, png.getvalue(), inches)


def forest(fit: Fit, style: Style, table: pd.DataFrame) -> list[Sketch]:
    shown = table.iloc[:_MOST_FOREST_ROWS]
    if shown.empty:
        return []
    if forest_height(fit, shown, style.labels) > _PAGE_HEIGHT:
        shown = shown.loc[:, ~shown.columns.str.startswith("crude_")]
    parts = _pages(shown, math.ceil(forest_height(fit, shown, style.labels) / _PAGE_HEIGHT))
    plot = partial(draw_forest, fit=fit, level=style.level, labels=style.labels, whole=shown)
    sketches = []
    for page, part in enumerate(parts, 1):
        caption = "Odds ratios, on a logarithmic axis"
        if len(parts) > 1:
            caption += f" (part {page} of {len(parts)})"
        if len(shown) < len(table):
            caption += f", for the table's first {len(shown)} rows"
        height = forest_height(fit, part, style.labels)
        sketches.append(Sketch(f"{caption}.", partial(plot, table=part), height))
    return sketches


def _pages(table: pd.DataFrame, count: int) -> list[pd.DataFrame]:
    """About equal parts. A cut moves a little, if that keeps a variable's rows together."""
    starts = np.flatnonzero(~table.index.droplevel("comparison").duplicated())
    even = np.linspace(0, len(table), count + 1).round().astype(int)
    nearest = starts[np.abs(starts[:, None] - even).argmin(axis=0)]
    cuts = np.where(np.abs(nearest - even) <= _SLACK * len(table) / count, nearest, even)
    return [table.iloc[a:b] for a, b in pairwise([*cuts[:-1], len(table)]) if a < b]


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
