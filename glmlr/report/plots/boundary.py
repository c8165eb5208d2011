"""The class that a fit predicts, over the plane of two numeric variables."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from glmlr.core.arrays import Array, Mask
from glmlr.data.columns import Column, Labels
from glmlr.data.table import Table
from glmlr.errors import InputError
from glmlr.fitting.fit import Fit
from glmlr.inference.prediction import Request, predict
from glmlr.inference.scorer import Scorer
from glmlr.inference.variables import Variable, find_variable, grid, summaries
from glmlr.report.plots import canvas
from glmlr.report.plots.canvas import LITERAL, MOST_SERIES, Names, wrapped
from glmlr.report.plots.effects import held_fixed

# Along each axis: a step is then about two pixels.
_STEPS = 200
# More points than this would hide the regions.
_MOST_POINTS = 1_000
_EDGE: dict[str, Any] = {"color": "black", "linewidth": 1.2}


def draw_boundary(
    ax: Axes,
    fit: Fit,
    names: tuple[str, str],
    at: Mapping[str, Any] | None,
    threshold: float,
    points: bool,
    labels: Names,
) -> None:
    variables = _plane(fit, names)
    # The plane ends where the data do, since a logarithm or a spline may not reach further.
    axes = [np.linspace(*variable.quantiles[::4], _STEPS) for variable in variables]
    leads = _leads(fit, dict(zip(names, np.meshgrid(*axes), strict=True)), at, threshold)
    for place, lead in enumerate(leads):
        if lead.max() > 0:
            ax.contourf(*axes, lead, [0, 2], colors=[canvas.colour(place)], alpha=0.14)
            if lead.min() < 0:
                ax.contour(*axes, lead, [0], colors=_EDGE["color"], linewidths=_EDGE["linewidth"])
            if not points:
                _name_region(ax, axes, lead > 0, _class_name(fit, place))
    rule = "Boundary" if fit.multinomial else f"p = {threshold:g}"
    entries = _draw_points(ax, fit, names) if points else []
    title = canvas.name(fit.outcome.name, labels)
    canvas.legend(ax, [*entries, (Line2D([], [], **_EDGE), rule)], title, points * len(leads) + 1)
    ax.locator_params(axis="x", nbins=5)
    canvas.title_axes(ax, *(canvas.name(name, labels) for name in names))
    count = fit.census.n_rows
    sample = f"A sample of the {count:,} rows." * (points and count > _MOST_POINTS)
    canvas.caption(ax, f"{held_fixed(fit, names, at, labels)} {sample}")


def _plane(fit: Fit, names: tuple[str, str]) -> list[Variable]:
    variables = [find_variable(summaries(fit), name) for name in names]
    if names[0] == names[1]:
        raise InputError(f"a boundary needs two different variables, not {names[0]!r} twice.")
    for variable in variables:
        if variable.categorical or variable.quantiles[0] == variable.quantiles[-1]:
            raise InputError(
                f"a boundary needs numbers that vary, but {variable.name!r} is "
                f"{'categorical' if variable.categorical else 'constant'}. Use plot.effect for it."
            )
    return variables


def _leads(
    fit: Fit, plane: Mapping[str, Array], at: Mapping[str, Any] | None, threshold: float
) -> Array:
    """Classes × y × x: how far each class's probability is ahead, so positive where it wins."""

    def repeated(column: Column) -> Column:
        if isinstance(column, Labels):
            return Labels(np.broadcast_to(column.codes, _STEPS**2), column.levels)
        return np.broadcast_to(column, _STEPS**2)

    held = {name: repeated(column) for name, column in grid(fit, {}, at).stored.items()}
    table = Table.of(held | {name: values.ravel() for name, values in plane.items()})
    predicted = predict(Scorer.of(fit), table, Request(threshold=threshold))
    shares = predicted.to_numpy().T.reshape(-1, _STEPS, _STEPS)
    if not fit.multinomial:
        return np.concatenate([threshold - shares, shares - threshold])
    second, first = np.sort(shares, axis=0)[-2:]
    return shares - np.where(shares == first, second, first)


def _class_name(fit: Fit, place: int) -> object:
    counted = fit.options.trials is not None
    return ("no event", "event")[place] if counted else fit.outcome.classes[place]


def _name_region(ax: Axes, axes: list[Array], region: Mask, label: object) -> None:
    """At the point that lies deepest inside it."""
    from scipy.ndimage import distance_transform_edt

    depth = distance_transform_edt(np.pad(region, 1))[1:-1, 1:-1]
    row, column = np.unravel_index(depth.argmax(), depth.shape)
    text = wrapped(label, 14)
    ax.text(axes[0][column], axes[1][row], text, ha="center", va="center", size="small", **LITERAL)


def _draw_points(ax: Axes, fit: Fit, names: tuple[str, str]) -> list[tuple[Any, object]]:
    rows = fit.rows_for("plot.boundary() without points=False").preview
    if len(rows) > _MOST_POINTS:
        rows = rows.take(np.random.default_rng(0).choice(len(rows), _MOST_POINTS, replace=False))
    y, entries = fit.outcome.values(rows), []
    members = (
        [y == k for k in range(len(fit.outcome.classes))] if fit.multinomial else [y < 1, y > 0]
    )
    style = {"linestyle": "none", "markersize": 4, "markerfacecolor": "none", "clip_on": False}
    for place, member in enumerate(members):
        own = (rows.numbers(name)[member] for name in names)
        [handle] = ax.plot(
            *own, markeredgewidth=0.8, in_layout=False, **style, **canvas.point(place)
        )
        entries.append((handle, _class_name(fit, place)))
    return entries[:MOST_SERIES]
