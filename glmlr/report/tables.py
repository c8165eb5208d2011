"""Frames of results → the tables of a document."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from operator import itemgetter
from typing import Any

import pandas as pd

from glmlr.fitting.fit import Fit
from glmlr.inference.combinations import interval_method
from glmlr.report import numbers
from glmlr.report.document import Cell, Column, Numbers, Row, Table
from glmlr.report.speaker import event_phrase
from glmlr.report.style import Style

_DECIMALS = 4
_TITLES = {
    "estimate": "Estimate",
    "std_error": "Std. error",
    "statistic": "Statistic",
    "p_value": "p",
    "conf_low": "Lower",
    "conf_high": "Upper",
    "statsmodels_estimate": "statsmodels estimate",
    "statsmodels_std_error": "statsmodels std. error",
}
# By the method of the limits. A profile's p-value does not come from estimate / error.
_COEFFICIENT_COLUMNS = {
    None: ["estimate"],
    "wald": ["estimate", "std_error", "statistic", "p_value"],
    "profile": ["estimate", "std_error", "p_value"],
}


def cell(name: str, value: Any, decimals: int = _DECIMALS) -> Cell:
    """A value of the column `name` in a frame of results."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return "" if value is None or value is pd.NA else str(value)
    if name == "p_value":
        return Numbers(numbers.p_value(value), [value])
    if isinstance(value, int):
        return Numbers(numbers.count(value), [value])
    if name == "statistic" and math.isfinite(value):
        return Numbers(f"{value:z,.2f}", [value])
    return Numbers(numbers.number(value, decimals), [value])


def _rows(index: pd.Index, cells: list[list[Cell]]) -> Iterator[Row]:
    """An index of several levels groups the rows by its first."""
    if index.nlevels == 1:
        yield from map(Row, map(str, index), cells)
        return
    for group, members in groupby(zip(index, cells, strict=True), lambda pair: pair[0][0]):
        yield Row(str(group), role="group")
        yield from (Row(", ".join(map(str, key[1:])), own, "member") for key, own in members)


def frame_table(
    title: str, frame: pd.DataFrame, note: str = "", decimals: int = _DECIMALS
) -> Table:
    """Any frame of results, under readers' names for the usual columns."""
    names = list(map(str, frame.columns))
    cells = [
        [cell(name, value, decimals) for name, value in zip(names, values, strict=True)]
        for _, *values in frame.itertuples(name=None)
    ]
    columns = [Column(_TITLES.get(name, name)) for name in names]
    return Table(title, "", columns, list(_rows(frame.index, cells)), note)


def limits_note(fit: Fit, method: str | None) -> str:
    if method is None:
        return "Shrunken estimates have no limits or p-values."
    if method == "profile":
        return f"Limits and p-values are from the profile {'penalized ' * fit.firth}likelihood."
    df = fit.degrees_of_freedom
    by_t = f", by t on {df:,} df" if math.isfinite(df) else ""
    return f"Limits and p-values are Wald's{by_t}."


def coefficient_table(
    fit: Fit, frame: pd.DataFrame, level: float, ci: str | None, notes: Sequence[str] = ()
) -> Table:
    """For rows of `coefficients`."""
    method = interval_method(fit, ci)
    names = _COEFFICIENT_COLUMNS[method]
    titles = _TITLES | {"statistic": "t" if math.isfinite(fit.degrees_of_freedom) else "z"}
    columns = [Column(titles[name]) for name in names]
    if method:
        columns.append(Column(numbers.confidence(level), limit_titles(level)))
    aliased = {fit.design.columns[place] for place in fit.dropped_by_alias}

    def cells(key: Any, row: dict[Any, Any]) -> list[Cell]:
        found = [cell(name, row[name]) for name in names]
        if math.isnan(row["estimate"]):
            found[0] = "aliased" if (key[1] if fit.multinomial else key) in aliased else "±∞"
        if method:
            ends = [row["conf_low"], row["conf_high"]]
            text = numbers.limits(*(numbers.number(end, _DECIMALS) for end in ends))
            found.append(Numbers(text, ends))
        return found

    scale = "log-odds"
    if fit.multinomial and not fit.shrunken:
        scale += f" against {fit.outcome.classes[fit.outcome.reference]}"
    rows = _rows(frame.index, list(map(cells, frame.index, frame.to_dict("records"))))
    note = " ".join([limits_note(fit, method), *notes])
    return Table(f"Coefficients ({scale})", "", columns, list(rows), note)


def limit_titles(level: float, of: str = "") -> list[str]:
    return [f"{of} {numbers.confidence(level)} {end}".strip() for end in ("lower", "upper")]


def ratio_tables(
    fit: Fit, frame: pd.DataFrame, style: Style, tests: Mapping[str, float], note: str
) -> list[Table]:
    """For rows of `odds_ratios`, a table for each class. `tests` are p-values by variable."""
    *found, last = (
        _ratio_table(fit, rows, style.level, event, tests)
        for event, rows in by_event(fit, frame, style.labels)
    )
    return [*found, replace(last, note=note)]


def by_event(
    fit: Fit, frame: pd.DataFrame, labels: Mapping[str, str] | None
) -> Iterator[tuple[str, pd.DataFrame]]:
    """Rows of `odds_ratios` class by class, each under the phrase for what they are odds of."""
    if not fit.multinomial:
        yield event_phrase(fit, labels), frame
        return
    for k, label in enumerate(fit.outcome.classes):
        if len(rows := frame[frame.index.get_level_values("class") == label]):
            yield event_phrase(fit, labels, k), rows.droplevel("class")


def by_variable(frame: pd.DataFrame) -> Iterator[tuple[str, list[tuple[str, dict[Any, Any]]]]]:
    """One class's rows of `odds_ratios` by variable, each row under what it compares."""
    records = frame.reset_index().to_dict("records")
    for variable, rows in groupby(records, itemgetter("variable")):
        yield variable, [(_comparison(row), row) for row in rows]


def _comparison(row: dict[Any, Any]) -> str:
    return f"{row['comparison']}, at {row['at']}" if row["at"] else str(row["comparison"])


def selected(frame: pd.DataFrame) -> pd.DataFrame:
    """Rows of a shrunken fit's `odds_ratios`, without the variables that the penalty removed."""
    return frame[(frame["estimate"] != 1).groupby(level="variable").transform("any")]


def _ratio_table(
    fit: Fit, frame: pd.DataFrame, level: float, event: str, tests: Mapping[str, float]
) -> Table:
    kinds = {"crude_": "Crude OR", "": "Adjusted OR"} if "crude_estimate" in frame else {"": "OR"}
    counted = frame["n"].notna().any()
    columns = [Column("Events/n", ["Events", "n"])] if counted else []
    if fit.shrunken:
        columns += [Column(f"{name} (shrunken)") for name in kinds.values()]
    else:
        columns += [
            Column(f"{name} ({numbers.confidence(level)})", [name, *limit_titles(level, name)])
            for name in kinds.values()
        ]
        columns.append(Column("p"))

    def cells(row: dict[Any, Any]) -> list[Cell]:
        found: list[Cell] = [_events(row)] if counted else []
        found += [_ratio(fit, row, prefix) for prefix in kinds]
        return found if fit.shrunken else [*found, cell("p_value", row["p_value"])]

    rows = []
    for variable, members in by_variable(frame):
        test = [cell("p_value", tests[variable])] if variable in tests else []
        if len(members) == 1:
            [(comparison, row)] = members
            rows.append(Row(f"{variable}, {comparison}", [*cells(row), *test], "group"))
        else:
            rows.append(Row(variable, [*[""] * len(columns), *test], "group"))
            rows += [Row(comparison, cells(row), "member") for comparison, row in members]
    if tests:
        columns.append(Column("p for term"))
    return Table(f"Odds ratios (OR) for {event}", "Variable", columns, rows)


def _events(row: dict[Any, Any]) -> Numbers:
    counts = [row["events"], row["n"]]
    return Numbers("" if math.isnan(row["n"]) else "/".join(map(numbers.count, counts)), counts)


def _ratio(fit: Fit, row: dict[Any, Any], prefix: str) -> Cell:
    if row["reference"]:
        return "reference"
    values = ratio_values(row, prefix)
    return Numbers(ratio_text(fit, *values), values[:1] if fit.shrunken else values)


def ratio_values(row: dict[Any, Any], prefix: str) -> tuple[float, float, float]:
    """The ratio and its limits: adjusted ones, or with the prefix "crude_" crude ones."""
    return row[prefix + "estimate"], row[prefix + "conf_low"], row[prefix + "conf_high"]


def ratio_text(fit: Fit, estimate: float, low: float, high: float) -> str:
    """An odds ratio with its limits, or why it has none."""
    if math.isnan(estimate):
        return "not estimable"
    if fit.shrunken and estimate == 1:
        return "not selected"
    separated = estimate in (0, math.inf) and fit.estimate.separation is not None
    text = numbers.ratio_with_limits(estimate, low, high)
    return f"{text} (separated)" if separated and math.isnan(low) else text
