"""A test of whether fitted probabilities match the outcomes, chosen to suit the data.

Pearson's χ² needs covariate patterns that each expect several events and non-events. Other data
are pooled by fitted risk, as Hosmer and Lemeshow do, and Fagerland, Hosmer and Bofin for K classes.
"""

from dataclasses import dataclass

import numpy as np

from glmlr.core.arrays import Array, Codes
from glmlr.fitting.fit import Fit
from glmlr.fitting.patterns import number_patterns
from glmlr.fitting.problem import Problem
from glmlr.formula.bases.basis import Sample

_RISK_GROUPS = 10
# Cochran's rule: no cell expects less than 1, and at most a fifth of them expect less than 5.
_LEAST_EXPECTED, _AMPLE_EXPECTED, _SPARSE_SHARE = 1, 5, 0.2


@dataclass(frozen=True)
class GoodnessOfFit:
    """A χ² test. A small p-value says that the model's probabilities miss the outcomes."""

    test: str  # "Pearson" or "Hosmer–Lemeshow"
    statistic: float
    df: int
    p_value: float
    groups: int  # the patterns, rows of trials or risk groups compared


def goodness_of_fit(
    fit: Fit, problem: Problem, p: Array, observed: Array, units: Array
) -> GoodnessOfFit | str:
    """The test, or the reason that there is none. Arrays are classes × rows, and rows.

    `observed` holds each class's share of a row's `units`.
    """
    if reason := _obstacle(fit):
        return reason
    free, width = len(p) - 1, int((~fit.aliased).sum())
    with np.errstate(divide="ignore"):
        others = np.delete(p, fit.outcome.reference, axis=0).sum(axis=0)
        # Single precision keeps rounding from parting rows that are alike.
        risk = np.log(others / p[fit.outcome.reference]).astype(np.float32)
    patterns = _patterns(fit, problem, risk, units)
    count = np.inf if patterns is None else int(patterns.max()) + 1
    if count <= width:
        return "the model has a coefficient for each covariate pattern, so it fits them exactly"
    if patterns is not None and _ample(_totals(patterns, p * units)):
        return _test("Pearson", patterns, p * units, observed * units, (count - width) * free)
    groups = _risk_groups(risk, units)
    df = min(int(groups.max()) - 1, count - width)
    if count <= _RISK_GROUPS or df < 1 or min(fit.census.class_counts) < _RISK_GROUPS:
        return "too few events or distinct risks for a χ² test to hold"
    return _test("Hosmer–Lemeshow", groups, p * units, observed * units, df * free)


def _obstacle(fit: Fit) -> str:
    if fit.options.penalty is not None or not fit.estimate.converged:
        return "the tests assume a maximum-likelihood fit; see the calibration in validate()"
    if fit.options.covariance in ("cluster", "sampling"):
        return "the tests assume independent rows of equal weight; see evaluate()'s calibration"
    if fit.estimate.separation is not None:
        return "under separation, some groups expect no events or only events"
    return ""


def _patterns(fit: Fit, problem: Problem, risk: Array, units: Array) -> Codes | None:
    """Each row's covariate pattern, or None if there are too many for the count to matter.

    A row of trials is a group as it stands, so that the test also sees overdispersion.
    """
    options, table = fit.options, problem.preview
    if options.trials is not None and options.weights is None and units.min() > 1:
        return np.arange(len(table))
    if len(np.unique(risk)) > max(units.sum() / 2, _RISK_GROUPS):
        return None
    found = number_patterns(table, [*fit.design.formula.variables, *filter(None, [options.offset])])
    return np.arange(len(table)) if found is None else found[0]


def _ample(expected: Array) -> bool:
    sparse = np.mean(expected < _AMPLE_EXPECTED)
    return bool(expected.min() >= _LEAST_EXPECTED and sparse <= _SPARSE_SHARE)


def _risk_groups(risk: Array, units: Array) -> Codes:
    """Tenths by fitted risk, numbered from 0. Equal risks stay together."""
    ranks = np.floor((units.sum() - 1) * np.arange(1, _RISK_GROUPS) / _RISK_GROUPS)
    ranked = Sample([risk], None if units.max() == 1 else units).ranked(risk, ranks)
    return np.unique(ranked.columns[0]).searchsorted(risk)


def _totals(groups: Codes, values: Array) -> Array:
    return np.array([np.bincount(groups, row) for row in values])


def _test(name: str, groups: Codes, expected: Array, observed: Array, df: float) -> GoodnessOfFit:
    from scipy.special import chdtrc

    expected, observed = _totals(groups, expected), _totals(groups, observed)
    with np.errstate(divide="ignore", invalid="ignore"):  # a probability may underflow to 0
        statistic = float(np.nansum((observed - expected) ** 2 / expected))
    return GoodnessOfFit(name, statistic, int(df), float(chdtrc(df, statistic)), expected.shape[1])
