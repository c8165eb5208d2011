"""A million rows fitted and fully reported, cross-check aside, against the fit alone.

A model remembers some of what a report works out, so each report starts from a fresh fit.
"""

import tempfile
from pathlib import Path

import pandas as pd

import glmlr
from benchmarks.data import simulate
from benchmarks.race import Race, workload

_ROWS = 1_000_000


def against_the_fit(formula: str, data: pd.DataFrame) -> Race:
    def fit() -> None:
        glmlr.fit(formula, data)

    def report() -> None:
        with tempfile.TemporaryDirectory() as folder:
            glmlr.fit(formula, data).report(Path(folder, "study.html"), crosscheck=False)

    return Race(report, {"the fit alone": fit}, target=1 / 20)


@workload
def dense() -> Race:
    return against_the_fit(*simulate(_ROWS, 50))


@workload
def mixed() -> Race:
    return against_the_fit(*simulate(_ROWS, 10, (3, 8, 20, 50, 100)))
