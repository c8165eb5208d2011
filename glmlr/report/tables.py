"""Frames of results → the tables of a document."""

import math
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any

import pandas as pd

from glmlr.fitting.fit import Fit
from glmlr.inference.odds import compared_classes
from glmlr.report import numbers
from glmlr.report.document import Cell, Column, Numbers, Row, Table
from glmlr.report.speaker import event_phrase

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
    return f"Limits and p-values are Wald's{f', by t on {df:,} df' * math.isfinite(df)}."


def coefficient_table(
    fit: Fit, frame: pd.DataFrame, level: float, method: str | None, note: str = ""
) -> Table:
    """For rows of `coefficients`, whose limits came by `method`."""
    names = ["estimate", *["std_error", "statistic", "p_value"] * bool(method)]
    titles = _TITLES | {"statistic": "t" if math.isfinite(fit.degrees_of_freedom) else "z"}
    if method == "profile":
        names.remove("statistic")
    columns = [Column(titles[name]) for name in names]
    columns += [Column(numbers.confidence(level), limit_titles(level))] * bool(method)
    cells, aliased = [], {fit.design.columns[place] for place in fit.dropped_by_alias}
    for key, row in zip(frame.index, frame.to_dict("records"), strict=True):
        ends = [row["conf_low"], row["conf_high"]]
        limits = Numbers(numbers.limits(*(numbers.number(end, _DECIMALS) for end in ends)), ends)
        cells.append([*(cell(name, row[name]) for name in names), limits][: len(columns)])
        if math.isnan(row["estimate"]):
            cells[-1][0] = "aliased" if (key[1] if fit.multinomial else key) in aliased else "±∞"
    against = fit.multinomial and not fit.shrunken
    title = (
        "Coefficients (log-odds"
        + against * f" against {fit.outcome.classes[fit.outcome.reference]}"
    )
    return Table(f"{title})", "", columns, list(_rows(frame.index, cells)), note)


def limit_titles(level: float, of: str = "") -> list[str]:
    return [f"{of} {numbers.confidence(level)} {end}".strip() for end in ("lower", "upper")]


def ratio_tables(
    fit: Fit,
    frame: pd.DataFrame,
    level: float,
    labels: Mapping[str, str],
    tests: Mapping[str, float] | None = None,
) -> list[Table]:
    """For rows of `odds_ratios`, a table for each class. `tests` are p-values by variable."""
    if not fit.multinomial:
        return [_ratio_table(fit, frame, level, event_phrase(fit, labels), tests or {})]
    codes = frame.index.get_level_values("class")
    return [
        _ratio_table(fit, own.droplevel("class"), level, event_phrase(fit, labels, k), tests or {})
        for k in compared_classes(fit)
        if len(own := frame[codes == fit.outcome.classes[k]])
    ]


def _ratio_table(
    fit: Fit, frame: pd.DataFrame, level: float, event: str, tests: Mapping[str, float]
) -> Table:
    kinds = {"crude_": "Crude OR", "": "Adjusted OR"} if "crude_estimate" in frame else {"": "OR"}
    counted, limited = bool(frame["n"].notna().any()), not fit.shrunken
    columns = [Column("Events/n", ["Events", "n"])] * counted
    for name in kinds.values():
        title = f"{name} ({numbers.confidence(level)})" if limited else f"{name} (shrunken)"
        columns.append(Column(title, [name, *limit_titles(level, name)] * limited))
    columns += [Column("p")] * limited

    def cells(row: dict[Any, Any]) -> list[Cell]:
        ratios = [_ratio(fit, row, prefix) for prefix in kinds]
        return [_events(row)] * counted + ratios + [cell("p_value", row["p_value"])] * limited

    rows, records = [], zip(frame.index, frame.to_dict("records"), strict=True)
    for variable, group in groupby(records, lambda pair: pair[0][0]):
        members = [
            Row(comparison + f", at {row['at']}" * bool(row["at"]), cells(row), "member")
            for (_, comparison), row in group
        ]
        test = [cell("p_value", tests[variable])] if variable in tests else []
        if len(members) == 1:
            rows.append(Row(f"{variable}, {members[0].label}", [*members[0].cells, *test]))
        else:
            rows += [Row(variable, [*[""] * len(columns), *test], "group"), *members]
    columns += [Column("p for term")] * bool(tests)
    return Table(f"Odds ratios (OR) for {event}", "", columns, rows)


def _events(row: dict[Any, Any]) -> Numbers:
    counts = [row["events"], row["n"]]
    return Numbers("" if math.isnan(row["n"]) else "/".join(map(numbers.count, counts)), counts)


def _ratio(fit: Fit, row: dict[Any, Any], prefix: str) -> Cell:
    values = [row[prefix + name] for name in ("estimate", "conf_low", "conf_high")]
    if row["reference"]:
        return "reference"
    return Numbers(ratio_text(fit, *values), values[:1] if fit.shrunken else values)


def ratio_text(fit: Fit, estimate: float, low: float, high: float) -> str:
    """An odds ratio with its limits, or why it has none."""
    if math.isnan(estimate):
        return "not estimable"
    if fit.shrunken and estimate == 1:
        return "not selected"
    separated = estimate in (0, math.inf) and fit.estimate.separation is not None
    text = numbers.ratio_with_limits(estimate, low, high)
    return f"{text} (separated)" if separated and math.isnan(low) else text
