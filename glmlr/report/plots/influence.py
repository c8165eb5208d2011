"""Which rows pull hardest on the fit."""

import numpy as np
from matplotlib.axes import Axes

from glmlr.core.arrays import Array, Codes
from glmlr.errors import InputError
from glmlr.fitting.fit import Fit
from glmlr.inference.diagnostics import diagnose
from glmlr.report.plots import canvas
from glmlr.report.plots.canvas import GREY, GUIDE, Names

# Rows that the legend names. Of very many rows, this many are drawn for each reason to draw one.
_NAMED, _DRAWN = 4, 400
_AREAS = (4.0, 200.0)  # of the circles for no influence and for the most, in square points


def draw_influence(ax: Axes, fit: Fit, labels: Names) -> None:
    found = diagnose(fit)
    if "leverage" in found.left_out:
        raise InputError(f"this fit has no leverage to plot: {found.left_out['leverage']}.")
    rows = found.rows.dropna(subset=["leverage", "deviance_residual"])
    leverage, residual = rows["leverage"].to_numpy(), rows["deviance_residual"].to_numpy()
    cook = "cooks_distance" in rows
    # Without Cook's distance, the most remarkable rows are those of most leverage.
    pull = np.nan_to_num(rows["cooks_distance"].to_numpy(), posinf=0.0) if cook else leverage
    sample = np.random.default_rng(0).choice(len(rows), min(len(rows), 2 * _DRAWN), replace=False)
    extremes = (_largest(values, _DRAWN) for values in (pull, leverage, np.abs(residual)))
    drawn = np.unique(np.concatenate([sample, *extremes]))
    areas = np.interp(pull[drawn], (0, pull.max() or 1), _AREAS) if cook else 4 * _AREAS[0]
    ax.axhline(0, **GUIDE)
    ax.scatter(leverage[drawn], residual[drawn], areas, "none", edgecolors=GREY, linewidths=0.6)
    entries = []
    for place, row in enumerate(_largest(pull, _NAMED)):
        [mark] = ax.plot(leverage[row], residual[row], linestyle="none", **canvas.point(place))
        entries.append((mark, f"row {rows.index[row]}: {pull[row]:.2g}"))
    ax.locator_params(axis="x", nbins=5)
    ax.margins(0.06)
    outcome = canvas.name(fit.outcome.name, labels)
    canvas.title_axes(ax, "Leverage", f"Deviance residual for {outcome}")
    canvas.legend(ax, entries, "Largest Cook's distance" if cook else "Largest leverage")
    canvas.caption(
        ax,
        "A circle grows with Cook's distance." * cook,
        f"The extremes and a sample of the {len(rows):,} rows." * (len(drawn) < len(rows)),
    )


def _largest(values: Array, count: int) -> Codes:
    """Positions, from the largest value down."""
    top = np.argpartition(-values, min(count, len(values)) - 1)[:count]
    return top[np.argsort(-values[top], kind="stable")]
