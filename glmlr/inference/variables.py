"""What the original variables looked like in the fitted rows, and made-up rows of them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product as every_pairing
from numbers import Real
from typing import Any, cast

import numpy as np

from glmlr.core.arrays import Array
from glmlr.core.parts import LocalParts
from glmlr.data.columns import Level, as_level
from glmlr.data.table import THREADED_ROWS, Table
from glmlr.errors import InputError, suggestion
from glmlr.fitting.fit import Fit
from glmlr.fitting.problem import Problem
from glmlr.fitting.sample import product
from glmlr.formula.levels import match, meaning
from glmlr.inference.groups import Group, column_of, find_groups
from glmlr.inference.roles import Role, roles

# A value is shown to this many digits of the variable's spread.
_DIGITS = 3
# Beyond this a value is as good as infinite, since its square overflows.
_LARGEST = 1e150
_PURPOSE = "describing the variables"


@dataclass(frozen=True)
class Variable:
    """One original variable, counting frequency weights and trials as repeated rows.

    It has `levels` if it is categorical, takes two values, or enters only through steps. Values
    that the model cannot tell apart, as in lower(x) or I(age > 40), share a level.
    """

    name: str
    categorical: bool
    typical: Level  # the median, or the commonest level
    levels: Sequence[Level] = ()  # a value of the variable in each level
    labels: Sequence[str] = ()  # what to call each level: "black", "> 40"
    counts: Sequence[Sequence[float]] = ()  # levels × classes of the outcome
    reference: int = 0  # the position of the model's reference level
    values: Sequence[Level] = ()  # every value of a categorical variable
    quantiles: Sequence[float] = ()  # of a number: minimum, the three quartiles, maximum
    stops: Sequence[float] = ()  # the quartiles, or where they tie, values on either side

    @property
    def spread(self) -> float:
        """The distance between the outer stops."""
        return self.stops[-1] - self.stops[0]

    def show(self, value: Any, step: float | None = None) -> str:
        """A value as text, with the digits that the variable's spread, or a step, calls for."""
        if self.categorical:
            return self.labels[self.levels.index(value)] if value in self.levels else str(value)
        if value and self.spread and not self.levels:
            scale = min(self.spread, abs(value), 100 * (step or math.inf))
            value = round(value, _DIGITS - math.floor(math.log10(scale)))
        return f"{value:.15g}"

    def check(self, given: Any) -> Level:
        """A user's value as one that the variable can take."""
        if isinstance(given, str | np.bool_) or _is_finite(given):
            value = as_level(given)
            number = meaning(value)
            if not self.categorical and not isinstance(number, str):
                return as_level(float(number))
            if self.categorical and (found := match([value], self.values)[0]) >= 0:
                return self.values[found]
            if value in self.values:  # 1 for True
                return self.values[self.values.index(value)]
            if value in self.labels:
                return self.levels[self.labels.index(value)]
        if not self.categorical:
            raise InputError(f"{self.name!r} takes one finite number, not {given!r:.80}.")
        raise InputError(
            f"{given!r:.80} is not a level of {self.name!r} in the rows fitted. "
            + suggestion(given, self.values)
        )


def _is_finite(value: Any) -> bool:
    return -_LARGEST < value < _LARGEST if issubclass(type(value), Real) else False


def summaries(fit: Fit) -> dict[str, Variable]:
    """Each original variable in the formula's order. A saved model keeps these."""
    return {name: Variable(name, **data) for name, data in _stored(fit)["variables"].items()}


def summaries_of(fit: Fit, wanted: Mapping[str, Role]) -> dict[str, Variable]:
    """Some of the `summaries`, without the work of the rest."""
    found = fit.summaries or _summarize(fit.rows_for(_PURPOSE), wanted)
    return {name: Variable(name, **found["variables"][name]) for name in wanted}


def typical_offset(fit: Fit) -> float | None:
    """The median of the offset, if there is one."""
    return _stored(fit)["offset"]


def find_variable(variables: Mapping[str, Variable], name: Any, within: str = "") -> Variable:
    """The variable that a user names, as an argument or `within` one."""
    if not isinstance(name, str) or name not in variables:
        advice = suggestion(name, variables) if variables else "It has none."
        place = f"in {within}, " if within else ""
        raise InputError(f"{place}{name!r} is not a variable of the model. {advice}")
    return variables[name]


def check_mapping(name: str, given: Any, example: str) -> Mapping[str, Any]:
    if not isinstance(given, Mapping | None):
        raise InputError(
            f"{name} must be a dict by variable, such as {example}, not {given!r:.80}."
        )
    return given or {}


def baseline_values(fit: Fit, at: Mapping[str, Any] | None = None) -> dict[str, Level]:
    """A value for each variable and the offset: the one in `at`, or else the typical one."""
    variables, offset = summaries(fit), fit.options.offset
    if offset is not None:
        variables.setdefault(offset, Variable(offset, False, typical_offset(fit) or 0))
    values = {name: variable.typical for name, variable in variables.items()}
    for name, value in check_mapping("at", at, '{"age": 30}').items():
        values[name] = find_variable(variables, name, "at").check(value)
    return values


def grid(
    fit: Fit, values: Mapping[str, Iterable[Any]], at: Mapping[str, Any] | None = None
) -> Table:
    """A row for every pairing of the values given, the last variable varying fastest.

    The other variables and the offset sit at `at`, or else at their typical values.
    """
    variables = summaries(fit)
    checked = [list(map(find_variable(variables, name).check, values[name])) for name in values]
    rows = [dict(zip(values, row, strict=True)) for row in every_pairing(*checked)]
    return table_of(fit, rows, baseline_values(fit, at))


def table_of(fit: Fit, rows: Sequence[Mapping[str, Level]], base: Mapping[str, Level]) -> Table:
    """Rows that each depart from `base` in some of its variables."""
    varied, first = set[str]().union(*rows), np.zeros(len(rows), dtype=np.intp)
    columns = {
        name: column_of(fit.design, name, [row.get(name, value) for row in rows])
        if name in varied
        else column_of(fit.design, name, [value])[first]
        for name, value in base.items()
    }
    return Table(columns, range(len(rows)))


def _stored(fit: Fit) -> Mapping[str, Any]:
    if not fit.summaries:
        cast(dict, fit.summaries).update(_summarize(fit.rows_for(_PURPOSE), roles(fit.design)))
    return fit.summaries


def _summarize(problem: Problem, found: Mapping[str, Role]) -> dict[str, Any]:
    """Plain data, as JSON can hold it."""
    design, options = problem.design, problem.options
    numeric = [name for name in found if not design.is_categorical(name)]
    measures = _measure(problem, [*numeric, *filter(None, [options.offset])])
    groups = find_groups(problem, found)
    variables = {}
    for name, role in found.items():
        categorical = design.is_categorical(name)
        variables[name] = {"categorical": categorical, **({} if categorical else measures[name])}
        if groups.get(name):
            variables[name] |= _describe(role, groups[name])
    offset = None if options.offset is None else measures[options.offset]["typical"]
    return {"variables": variables, "offset": offset}


def _describe(role: Role, groups: list[Group]) -> dict[str, Any]:
    levels = [group.values[0] for group in groups]
    values = [value for group in groups for value in group.values]
    described: dict[str, Any] = {
        "levels": levels,
        "labels": [group.label for group in groups],
        "counts": [group.counts.tolist() for group in groups],
        "reference": _reference(role, levels),
    }
    if categorical := role.whole.is_categorical(role.variable):
        described["values"] = values
    if categorical or len(values) == len(levels):
        described["typical"] = max(groups, key=lambda group: group.counts.sum()).values[0]
    return described


def _reference(role: Role, levels: list[Level]) -> int:
    """The level that treatment coding leaves at zero; under any other coding, the first."""
    for piece in role.pieces:
        for name, coding in piece.contrasts.items():
            factor, zero = role.whole.factors[name], ~coding.any(axis=1)
            own = factor.expression.variables == (role.variable,) and len(coding) == len(levels)
            if own and zero.any():
                return int(zero.argmax())
    return 0


def _measure(problem: Problem, names: list[str]) -> dict[str, dict[str, Any]]:
    """Each numeric column's quantiles and stops."""
    preview, options = problem.preview, problem.options
    weighted = options.weights is not None or options.trials is not None
    units = product(preview, options.weights, options.trials) if weighted else None

    def measure(name: str) -> dict[str, Any]:
        return _quartiles(preview.numbers(name), units)

    def ends(table: Table) -> list[list[tuple[float, float]]]:
        columns = map(table.numbers, names)
        return [[(column.min(), column.max()) for column in columns]] if len(table) else []

    each = map(measure, names) if len(preview) < THREADED_ROWS else LocalParts(names).each(measure)
    measures = list(each)
    if names and not problem.in_memory:  # a sample misses the extremes
        extremes = np.array(problem.used.sum(ends)).swapaxes(0, 1)
        for found, pairs in zip(measures, extremes, strict=True):
            found["quantiles"][::4] = float(pairs.min()), float(pairs.max())
    return dict(zip(names, measures, strict=True))


def _quartiles(column: Array, units: Array | None) -> dict[str, Any]:
    if units is None:
        ordered, reached = np.sort(column), None
    else:
        order = np.argsort(column)
        ordered, reached = column[order], units[order].cumsum()

    def before(position: int) -> int:
        """How many units precede a position in the order."""
        return position if reached is None or not position else int(reached[position - 1])

    def ranked(rank: float) -> float:
        """The value at a rank from 0, interpolated as by R's and NumPy's default quantiles."""
        ranks = [math.floor(rank), math.ceil(rank)]
        low, high = ordered[ranks if reached is None else reached.searchsorted(ranks, "right")]
        return float(low + rank % 1 * (high - low))

    last = before(len(ordered)) - 1
    quantiles = [ranked(last * quarter / 4) for quarter in range(5)]
    least, lower, median, upper, most = quantiles
    if least < lower == median:  # the median of those below it
        lower = ranked((before(int(ordered.searchsorted(median, "left"))) - 1) / 2)
    if median == upper < most:
        upper = ranked((before(int(ordered.searchsorted(median, "right"))) + last) / 2)
    stops = sorted({lower, median, upper})
    return {"typical": as_level(median), "quantiles": quantiles, "stops": stops}
