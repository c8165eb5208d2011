"""Predictions along one variable, with the others held fixed."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from glmlr.core.arrays import Array, Mask
from glmlr.data.table import Table
from glmlr.errors import GlmlrWarning, InputError
from glmlr.fitting.fit import Fit
from glmlr.formula.layout import Layout
from glmlr.inference.combinations import combine
from glmlr.inference.odds import against_reference
from glmlr.inference.prediction import Request, predict
from glmlr.inference.roles import roles
from glmlr.inference.scorer import Scorer
from glmlr.inference.variables import (
    Variable,
    baseline_values,
    check_mapping,
    find_variable,
    grid,
    summaries,
)
from glmlr.report.plots import canvas
from glmlr.report.plots.canvas import LITERAL, MOST_SERIES, Names, wrapped
from glmlr.report.speaker import Speaker

# Points across the range, and as many across its middle half, which outliers could squeeze.
_POINTS = 100
# Up to this many levels stand side by side. More are listed downward, where names have room.
_SIDE_BY_SIDE = 4
# A figure grows by this much for each level, up to a number that fills two pages.
_LEVEL_INCHES, _MOST_LEVELS = 0.23, 70
# A title names this many of the variables that are held fixed.
_NAMED = 4


@dataclass(frozen=True)
class Effect:
    """The arguments of `Plots.effect`."""

    variable: str
    by: str | None
    at: Mapping[str, Any] | None
    kind: str
    level: float


def draw_effect(ax: Axes, fit: Fit, effect: Effect, labels: Names) -> None:
    variable, partner = find_variable(summaries(fit), effect.variable), _partner(fit, effect)
    values = _commonest(variable, _spaced_lines(ax)) if variable.levels else _along(variable)
    strata = {} if partner is None else {partner.name: _commonest(partner, MOST_SERIES)}
    table = grid(fit, {**strata, variable.name: values}, effect.at)
    series = _predict(fit, table, effect, [*strata, variable.name], len(values))
    limits = canvas.limits(fit, effect.level)
    sideways = bool(variable.levels) and len(values) > _SIDE_BY_SIDE
    scale = "Probability" if effect.kind == "probability" else "Log-odds"
    titles = [canvas.name(variable.name, labels), f"{scale} of {canvas.event(fit, labels)}{limits}"]
    if variable.levels:
        handles = _draw_levels(ax, series, variable, values, titles)
    else:
        handles = _draw_curves(ax, series, values, titles)
    if effect.kind == "probability":  # an axis that hugs the curve makes any effect look large
        ax.update_datalim([(0, 0)], updatex=sideways, updatey=not sideways)
        ax.autoscale_view()
    if partner is not None:
        entries = list(zip(handles, map(partner.show, strata[partner.name]), strict=True))
        canvas.legend(ax, entries, canvas.name(partner.name, labels), len(partner.levels))
    elif fit.multinomial:
        classes = fit.outcome.classes
        against = f" against {classes[fit.outcome.reference]}" * (effect.kind == "log_odds")
        entries = list(zip(handles, map(str, classes), strict=False))
        canvas.legend(ax, entries, canvas.event(fit, labels) + against, len(classes))
    lacking = np.isnan(series if limits else series[:, :1]).any()
    gaps = "Separation or aliasing leaves some estimates or limits out." if lacking else ""
    held = held_fixed(fit, [variable.name, *strata], effect.at, labels)
    canvas.caption(ax, held, gaps, indented=sideways)


def held_fixed(fit: Fit, moved: Sequence[str], at: Mapping[str, Any] | None, labels: Names) -> str:
    """Where the other variables and the offset sit, as a sentence."""
    base = baseline_values(fit, at)
    others = [name for name in base if name not in moved]
    named = others if len(others) <= _NAMED else [name for name in others if name in (at or {})]
    speaker = Speaker(fit, summaries(fit), base, labels or {})
    settings = [speaker.setting(name, base[name]) for name in named]
    if len(named) < len(others):
        settings.append("the other variables' typical values")
    return f"At {', '.join(settings)}." if settings else ""


def _partner(fit: Fit, effect: Effect) -> Variable | None:
    """The variable with a line for each of its values: by default, a factor that interacts."""
    variables, fixed = summaries(fit), check_mapping("at", effect.at, '{"age": 30}')
    if effect.by is None:
        partners = (variables[name] for name in roles(fit.design)[effect.variable].partners)
        free = (each for each in partners if each.levels and each.name not in fixed)
        return None if fit.multinomial else next(free, None)
    if fit.multinomial:
        raise InputError("a multinomial fit has a line for each class, so use at instead of by.")
    if effect.by == effect.variable:
        raise InputError(f"by must be a variable other than {effect.variable!r}.")
    return find_variable(variables, effect.by, "by")


def effect_height(fit: Fit, name: str) -> float:
    """The inches that give each level of a factor a line."""
    levels = len(find_variable(summaries(fit), name).levels)
    return max(canvas.SIZE[1], _LEVEL_INCHES * min(levels, _MOST_LEVELS) + 0.5)


def _spaced_lines(ax: Axes) -> int:
    return int(0.8 * canvas.room(ax))


def _commonest(variable: Variable, most: int) -> list[Any]:
    """The levels with most rows, in their own order; for a number, its quartiles."""
    if not variable.levels:
        return list(variable.stops)
    kept = np.argsort(-np.sum(variable.counts, axis=1), kind="stable")[:most]
    return [variable.levels[place] for place in sorted(kept)]


def _along(variable: Variable) -> list[float]:
    least, lower, _, upper, most = variable.quantiles
    return np.unique(np.linspace([least, lower], [most, upper], _POINTS)).tolist()


def _predict(fit: Fit, table: Table, effect: Effect, moved: list[str], length: int) -> Array:
    """Series × (estimate, low, high) × values, with NaN for what the data do not determine."""
    request = Request(effect.kind, level=None if fit.estimate.cov_root is None else effect.level)
    # The warning about aliased columns is replaced by gaps in the plot.
    with warnings.catch_warnings(action="ignore", category=GlmlrWarning):
        columns = predict(Scorer.of(fit), table, request).to_numpy().reshape(len(table), -1).T
    columns = np.where(np.isfinite(columns) & ~_undetermined(fit, table, moved), columns, np.nan)
    if request.level is None:
        columns = np.stack([columns, columns * np.nan, columns * np.nan], axis=1)
    by_class = columns.reshape(-1, 3, len(table) // length, length)
    return by_class.swapaxes(1, 2).reshape(-1, 3, length)[:MOST_SERIES]


def _undetermined(fit: Fit, table: Table, moved: list[str]) -> Mask:
    """Rows, such as an interaction's empty cell, that need an aliased column of these variables."""
    if fit.estimate.aliases is None:
        return np.zeros(len(table), dtype=bool)
    rows, role = Layout(fit.design, dummies=True).block(table).dense.T, roles(fit.design)
    own = np.concatenate([role[name].columns for name in moved])
    rows[:, np.setdiff1d(fit.dropped_by_alias, own)] = 0.0
    estimates, _ = combine(fit, against_reference(fit, rows), moved)
    return np.isnan(estimates).reshape(-1, len(table)).sum(axis=0) > 0


def _draw_curves(ax: Axes, series: Array, values: list[float], titles: list[str]) -> list[Any]:
    handles = []
    for place, (estimate, low, high) in enumerate(series):
        ax.fill_between(values, low, high, color=canvas.colour(place), alpha=0.15, linewidth=0)
        handles += ax.plot(values, estimate, **canvas.line(place))
    ax.margins(x=0)
    ax.locator_params(axis="x", nbins=5)
    canvas.title_axes(ax, *titles)
    return handles


def _draw_levels(
    ax: Axes, series: Array, variable: Variable, values: list[Any], titles: list[str]
) -> list[Any]:
    count, handles = len(values), []
    upright = count <= _SIDE_BY_SIDE
    turn = slice(None, None, 1 if upright else -1)
    for place, (estimate, low, high) in enumerate(series):
        spots = np.arange(count) + (place - (len(series) - 1) / 2) * 0.6 / len(series)
        (ax.vlines if upright else ax.hlines)(spots, low, high, canvas.colour(place), linewidth=1.2)
        handles += ax.plot(*(spots, estimate)[turn], linestyle="none", **canvas.point(place))
    if upright:
        names = [wrapped(variable.show(value), 40 // count, 4) for value in values]
        ax.set_xticks(range(count), names, fontsize="small", **LITERAL)
        ax.set_xlim(-0.5, count - 0.5)
    else:
        lines = min(3, _spaced_lines(ax) // count)
        names = [
            wrapped(variable.show(value), 32 if len(series) == 1 else 20, lines) for value in values
        ]
        ax.set_yticks(range(count), names, fontsize="small", **LITERAL)
        ax.set_ylim(count - 0.5, -0.5)
    if count < len(variable.levels):
        titles[0] += f" (the {count} commonest of {len(variable.levels):,} levels)"
    canvas.title_axes(ax, *titles[turn])
    return handles
