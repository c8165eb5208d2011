"""Average marginal effects on the probability, with delta-method errors."""

import warnings

import numpy as np
import pandas as pd

from glmlr.core.arrays import Array
from glmlr.core.parts import single_threaded_blas
from glmlr.errors import GlmlrWarning
from glmlr.fitting.fit import Fit
from glmlr.fitting.problem import Problem
from glmlr.inference.averages import Means, average
from glmlr.inference.combinations import COLUMNS, combine, critical_value, wald
from glmlr.inference.odds import against_reference, ordered_index, removed_variables
from glmlr.inference.roles import Role, roles
from glmlr.inference.shifts import PlainSlopes, Plan, Settings, Slope
from glmlr.inference.variables import Variable, summaries_of


@single_threaded_blas()
def marginal_effects(fit: Fit, level: float = 0.95) -> pd.DataFrame:
    """A row for each numeric variable, and for each level of a factor but its reference."""
    critical_value(fit, level)
    role = roles(fit.design)
    # A small step or a set level can take a spline of several variables just past its boundary.
    with warnings.catch_warnings(action="ignore", category=GlmlrWarning):
        effects = _effects(fit, fit.rows_for("marginal_effects()"), role)
    shown = fit.outcome.classes if fit.multinomial else fit.outcome.classes[1:]
    estimate, std_error = np.full((2, len(shown), len(effects)), np.nan)
    removed = removed_variables(fit)
    for place, (variable, label, means) in enumerate(effects):
        if variable not in removed:
            estimate[:, place], std_error[:, place] = _estimate(fit, role[variable], label, means)
    labels = [label for _, label, _ in effects]
    index = pd.Index(labels)
    if fit.multinomial:
        classes = [name for name in shown for _ in labels]
        index = ordered_index({"class": classes, "variable": labels * len(shown)})
    return pd.DataFrame(wald(fit, estimate.ravel(), std_error.ravel(), level), index, COLUMNS)


def _estimate(
    fit: Fit, role: Role, label: str, means: Means
) -> tuple[Array | float, Array | float]:
    """An effect and its error, as far as the data determine its effect on the log-odds."""
    found, variable = fit.estimate, role.variable
    if found.aliases is not None or found.separation is not None:
        log_odds = combine(fit, against_reference(fit, means.shifts[None]), [variable])[0]
        if np.isnan(log_odds).any():
            return np.nan, np.nan
        if np.isinf(log_odds).any():
            # A perfect split may have a limit in a change of level, but has no derivative.
            return means.values if label != variable and _has_limit(fit, role) else np.nan, np.nan
    if found.cov_root is None:
        return means.values, np.nan
    return means.values, np.linalg.norm(means.gradients @ found.cov_root, axis=-1)


def _has_limit(fit: Fit, role: Role) -> bool:
    """Whether all the separating directions surely agree on a row, whatever level it is given.

    They need not: a level with only events may be given to rows of a level with none.
    """
    separation, infinite = fit.estimate.separation, np.any(fit.infinite, axis=0)
    assert separation is not None
    pieces = [p for p in fit.design.pieces if p.factors and infinite[p.start :][: p.width].any()]
    alone = not role.partners and all(piece.start in role.columns for piece in pieces)
    dummies = all(
        name in piece.contrasts and piece.contrasts[name].min() >= 0
        for piece in pieces
        for name in piece.factors
    )
    one_way = np.all(separation.limits <= 0) or (
        np.all(separation.limits >= 0) and not fit.multinomial
    )
    return separation.span.shape[1] == 1 or alone or bool(dummies and one_way)


def _effects(fit: Fit, problem: Problem, role: dict[str, Role]) -> list[tuple[str, str, Means]]:
    """Each effect's variable, label and means, in the formula's order."""
    plain = [name for name in role if role[name].plain]
    variables = summaries_of(fit, {name: role[name] for name in role if not role[name].plain})
    plans = {name: _plan(role[name], variable) for name, variable in variables.items()}
    together = [PlainSlopes([role[name] for name in plain])] if plain else []
    averages = average(fit, problem, [*plans.values(), *together])
    means = dict(zip(plans, averages, strict=False))
    # Where a number's slope is nowhere, or somewhere infinite, it is read by a change after all.
    flat = {
        name: _changes(role[name], variables[name])
        for name, plan in plans.items()
        if isinstance(plan, Slope) and not _has_slope(means[name], variables[name])
    }
    means |= zip(flat, average(fit, problem, list(flat.values())), strict=True)
    effects = {name: [(name, averages[-1][place])] for place, name in enumerate(plain)}
    for name, plan in (plans | flat).items():
        effects[name] = _labelled(variables[name], plan, means[name])
    return [(name, *effect) for name in role for effect in effects[name]]


def _plan(role: Role, variable: Variable) -> Slope | Settings:
    slope = Slope(role, variable)
    return slope if slope.layouts and not variable.categorical else _changes(role, variable)


def _has_slope(means: Means, variable: Variable) -> bool:
    return not variable.spread or bool(np.isfinite(means.shifts).all() and means.shifts.any())


def _changes(role: Role, variable: Variable) -> Settings:
    """Its levels, or else its outer quartiles, or else (if those are alike) its extremes."""
    if variable.levels:
        return Settings(role, variable.levels)
    inner = Settings(role, [variable.stops[0], variable.stops[-1]])
    alike = not role.partners and not np.ptp(role.rows(inner.table), axis=0).any()
    return Settings(role, variable.quantiles[::4]) if alike else inner


def _labelled(variable: Variable, plan: Plan, means: Means) -> list[tuple[str, Means]]:
    name, base = variable.name, variable.reference
    if not isinstance(plan, Settings):
        return [(name, means[0])]
    if not variable.levels:
        return [(f"{name}[{' to '.join(map(variable.show, plan.values))}]", means[1] - means[0])]
    return [
        (f"{name}[T.{label}]", means[place] - means[base])
        for place, label in enumerate(variable.labels)
        if place != base
    ]
