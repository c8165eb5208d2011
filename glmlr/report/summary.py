"""What `print(model)` and a notebook show."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from glmlr.errors import InputError
from glmlr.fitting.fit import Fit
from glmlr.fitting.notices import notices
from glmlr.inference.combinations import COLUMNS, coefficient_index, combinations, interval_method
from glmlr.inference.odds import odds_ratios
from glmlr.report import overview, tables
from glmlr.report.document import Block, Document, Notice, Paragraph, Table
from glmlr.report.methods import model_name
from glmlr.report.style import Style, checked
from glmlr.report.writers import text

# A table stops after about a screenful.
_MOST_ROWS = 60
# Odds ratios come all together, which for more coefficients is no longer instant.
_MOST_FOR_RATIOS, _MOST_FOR_PROFILED_RATIOS = 500, _MOST_ROWS


def as_text(
    fit: Fit,
    per: Mapping[str, float] | None = None,
    at: Mapping[str, Any] | None = None,
    crude: bool = False,
    level: float = 0.95,
    ci: str | None = None,
) -> str:
    """The sample, warnings, coefficients, odds ratios and fit statistics, for a terminal.

    Examples
    --------
    >>> print(model)
    Logistic regression
    <BLANKLINE>
    Formula  low ~ age + smoke + C(race)
    Event    low = 1, in 59 of 189 rows (31.2%)
    ...
    """
    return text.render(_summary(fit, Style(per=per, at=at, level=level, ci=ci), crude))


def as_html(fit: Fit) -> str:
    """The same, for a notebook."""
    from glmlr.report.writers import html

    return html.fragment(_summary(fit, Style()))


def frame_as_text(title: str, frame: pd.DataFrame) -> str:
    """Any table of results, in the summary's style.

    Examples
    --------
    >>> print(frame_as_text("Terms", model.anova().loc[["smoke"]]))
    Terms (likelihood ratio)
           Statistic  df      p
    ---------------------------
    smoke       9.27   1  0.002
    """
    if "test" in frame.attrs:
        title += f" ({frame.attrs['test']})"
    return text.render(Document("", [tables.frame_table(title, frame)]))


def _summary(fit: Fit, style: Style, crude: bool = False) -> Document:
    style = checked(style, fit)
    warnings = [Notice(str(notice)) for notice in notices(fit)]
    results = [_coefficients(fit, style.level, style.ci), *_ratios(fit, style, crude)]
    blocks = [overview.describe(fit, {}), *warnings, *results, overview.statistics(fit)]
    return Document(model_name(fit), blocks)


def _coefficients(fit: Fit, level: float, ci: str | None) -> Table:
    """Only the rows shown are worked out."""
    theta, notes = fit.estimate.theta.ravel(), []
    places = np.arange(len(theta))
    if len(theta) > _MOST_ROWS and fit.shrunken and not theta.all():
        places = np.flatnonzero(theta)
        notes.append(f"The {len(theta) - len(places):,} coefficients of zero are left out.")
    if len(places) > _MOST_ROWS:
        notes.append(_cut(len(places), "coefficients()"))
        places = places[:_MOST_ROWS]
    picks = np.equal.outer(places, np.arange(len(theta))).astype(float)
    frame = pd.DataFrame(
        combinations(fit, picks, level, ci), coefficient_index(fit)[places], COLUMNS
    )
    return tables.coefficient_table(fit, frame, level, ci, notes)


def _cut(rows: int, method: str) -> str:
    return (
        f"These are the first {_MOST_ROWS} of {rows:,} rows; {method} and a report have them all."
    )


def _ratios(fit: Fit, style: Style, crude: bool) -> list[Block]:
    wanted, profiled = style.per or style.at or crude, interval_method(fit, style.ci) == "profile"
    most = _MOST_FOR_PROFILED_RATIOS if profiled else _MOST_FOR_RATIOS
    if not wanted and fit.estimate.theta.size > most:
        return [Paragraph("The odds ratios are too many to print; see odds_ratios() or a report.")]
    try:
        frame = odds_ratios(fit, style.per, style.at, crude, style.level, style.ci)
    except InputError as error:
        if wanted:
            raise
        return [Paragraph(f"There are no odds ratios here: {error}")]
    if frame.empty:
        return []
    note = _cut(len(frame), "odds_ratios()") if len(frame) > _MOST_ROWS else ""
    return [*tables.ratio_tables(fit, frame.iloc[:_MOST_ROWS], style, {}, note)]
