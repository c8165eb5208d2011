"""A second opinion: the same model fitted by statsmodels, and a verdict on any difference."""

import time
import warnings
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from glmlr.core.arrays import Array
from glmlr.core.parts import LocalParts, single_threaded_blas
from glmlr.crosscheck.dense import Dense, dense_problem
from glmlr.fitting.estimate import solve
from glmlr.fitting.fit import Fit
from glmlr.fitting.problem import Problem, assemble
from glmlr.fitting.sample import usable_rows
from glmlr.inference.combinations import coefficient_index

# Two fits agree if no estimate or standard error differs by this many standard errors.
TOLERANCE = 1e-5
# Shrunken fits are compared in standardized units. statsmodels solves ridge no better than this.
PENALIZED_TOLERANCE = 2e-3
# The share of a derivative that may fail to cancel at an optimum (see `Dense.judge`).
_OPTIMAL = 1e-6
# The relative rounding error of J, and of a column that is truly a combination of others.
_ROUNDING = 1e-9
_LEAST_LEAD = 1e-15  # by which the other side's J must be lower, where J is all but zero
_BLURRED = "The columns hold such large values that rounding blurs the comparison."
# statsmodels holds probabilities 2e-16 from 0 and 1, which misstates log-odds beyond this.
_CLIPPED = 36.0
# statsmodels needs dense copies of everything, so larger data are sampled.
MAX_ROWS, MAX_CELLS, _LEAST_ROWS = 100_000, 5_000_000, 2_000
_LEAST_PER_CLASS = 200
# Beyond these, statsmodels takes minutes, and only the optimality conditions are checked.
MAX_PARAMETERS, MAX_PENALIZED_PARAMETERS = 1_000, 200
_SHOWN_ROWS = 60


@dataclass(frozen=True, repr=False, eq=False)
class Crosscheck:
    """The result of `Model.crosscheck`."""

    verdict: str  # "agrees", "glmlr_optimal", "disagrees" or "not_comparable"
    summary: str
    table: pd.DataFrame  # both sides' estimates and standard errors
    difference: float  # the largest, in standard errors (shrunken fits: in standardized units)
    n_rows: int
    sampled: bool
    seconds: float
    statsmodels_seconds: float

    @property
    def agrees(self) -> bool:
        return self.verdict == "agrees"

    @property
    def conclusion(self) -> str:
        """The verdict, its reason and both times, in words."""
        times = f"glmlr took {self.seconds:.3g} s"
        if np.isfinite(self.statsmodels_seconds):
            times += f" and statsmodels {self.statsmodels_seconds:.3g} s"
        return f"Verdict: {self.verdict}. {self.summary} {times}."

    def __repr__(self) -> str:
        table = self.table.dropna(axis="columns", how="all").to_string(max_rows=_SHOWN_ROWS)
        return f"{table}\n\n{self.conclusion}"


@dataclass(frozen=True)
class _Side:
    """One side's solution, in the columns z."""

    b: Array
    value: float
    violation: float
    cov: Array | None = None
    seconds: float = np.nan


@single_threaded_blas()
def crosscheck(fit: Fit) -> Crosscheck:
    problem = fit.rows_for("crosscheck()")
    compared = _on_sample(fit, problem)
    dense, ours = _our_side(compared)
    theirs = _why_not(compared) or _their_side(compared, dense)
    table = _table(compared, dense, theirs)
    difference = _difference(compared, dense, table, ours, theirs)
    verdict, summary = _verdict(compared, dense, ours, theirs, difference)
    sampled, rows = compared is not fit, compared.census.n_rows
    if sampled:
        summary += f" The check refitted a seeded sample of {rows:,} of the rows."
    seconds = np.nan if isinstance(theirs, str) else theirs.seconds
    return Crosscheck(verdict, summary, table, difference, rows, sampled, compared.seconds, seconds)


def _on_sample(fit: Fit, problem: Problem) -> Fit:
    """The fit itself, or if it is too large the same model fitted to a sample of its rows."""
    table, options = problem.preview, fit.options
    size = min(max(MAX_CELLS // fit.estimate.theta.size, _LEAST_ROWS), MAX_ROWS)
    if problem.in_memory and len(table) <= size:
        return fit
    order = np.random.default_rng(0).permutation(len(table))
    classes = np.ceil(fit.outcome.values(table))[order]
    of_each = [order[classes == code][:_LEAST_PER_CLASS] for code in np.unique(classes)]
    sample, census = usable_rows(table.take(np.unique(np.r_[order[:size], *of_each])), options)
    parts, options = LocalParts([sample]), replace(options, penalty=fit.penalty, cv=None)
    return solve(assemble(fit.design, fit.outcome, options, census, parts, parts, sample))


def _our_side(fit: Fit) -> tuple[Dense, _Side]:
    dense, found = dense_problem(fit, fit.rows_for("crosscheck()").preview), fit.estimate
    b = found.theta[:, ~fit.aliased] @ dense.to_z.T
    if fit.firth:
        from glmlr.crosscheck.peer import firth_equivalent

        dense = firth_equivalent(dense, b)
    return dense, _Side(b, *dense.judge(b, at_limit=found.separation is not None))


def _why_not(fit: Fit) -> str:
    """Why statsmodels cannot fit this model, if it cannot."""
    options, most = fit.options, MAX_PENALIZED_PARAMETERS if fit.shrunken else MAX_PARAMETERS
    if fit.multinomial and fit.shrunken:
        return "statsmodels has no such penalized multinomial fit"
    if fit.multinomial and (options.weights or options.sampling_weights):
        return "statsmodels ignores weights in a multinomial fit"
    if fit.estimate.theta.size > most:
        return f"statsmodels was not run on more than {most:,} coefficients"
    return ""


def _their_side(fit: Fit, dense: Dense) -> _Side | str:
    from glmlr.crosscheck import peer

    started, cov = time.perf_counter(), None
    try:
        # Whatever it warns of shows in the comparison.
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            if dense.lasso.any() or dense.ridge.any():
                b = peer.fit_penalized(dense)
            else:
                b, cov = peer.fit_unpenalized(dense, fit.options.covariance)
            seconds = time.perf_counter() - started
            value, violation = dense.judge(b)
    except (ValueError, np.linalg.LinAlgError) as error:
        return f"statsmodels failed ({error})"
    if not np.isfinite(b).all():
        return "statsmodels did not reach finite estimates"
    return _Side(b, value, violation, None if fit.shrunken else cov, seconds)


def _table(fit: Fit, dense: Dense, theirs: _Side | str) -> pd.DataFrame:
    estimates, errors = np.full((2, *fit.estimate.theta.shape), np.nan)
    if not isinstance(theirs, str):
        from_z = np.kron(np.eye(len(theirs.b)), np.linalg.inv(dense.to_z))
        estimates[:, ~fit.aliased] = (from_z @ theirs.b.ravel()).reshape(theirs.b.shape)
        if theirs.cov is not None:
            variances = np.maximum(((from_z @ theirs.cov) * from_z).sum(axis=1), 0)
            errors[:, ~fit.aliased] = np.sqrt(variances).reshape(theirs.b.shape)
    columns = {
        "estimate": fit.coefficients,
        "statsmodels_estimate": estimates,
        "std_error": fit.std_errors,
        "statsmodels_std_error": errors,
    }
    return pd.DataFrame({name: v.ravel() for name, v in columns.items()}, coefficient_index(fit))


def _difference(
    fit: Fit, dense: Dense, table: pd.DataFrame, ours: _Side, theirs: _Side | str
) -> float:
    if isinstance(theirs, str):
        return np.nan
    if fit.estimate.cov_root is None:
        return float((np.abs(ours.b - theirs.b) * np.sqrt((dense.z**2).mean(axis=0))).max())
    estimates, errors = (
        (table[name] - table[f"statsmodels_{name}"]).abs() for name in ("estimate", "std_error")
    )
    # A saturated model's sandwich errors are zero, so rounding needs room of its own.
    scale = table["std_error"] + _ROUNDING / TOLERANCE * table["estimate"].abs()
    return float((np.fmax(estimates, errors) / scale).max())


def _verdict(
    fit: Fit, dense: Dense, ours: _Side, theirs: _Side | str, difference: float
) -> tuple[str, str]:
    if dense.unexplained > _ROUNDING:
        return "disagrees", "glmlr left out a column that is no combination of the others."
    best = ours if isinstance(theirs, str) or ours.value <= theirs.value else theirs
    lead, blur = ours.value - best.value, max(dense.blur(ours.b), dense.blur(best.b))
    if lead > _ROUNDING * ours.value + _LEAST_LEAD or not ours.violation <= _OPTIMAL:
        if fit.estimate.converged and max(ours.violation, lead) <= blur:
            return "not_comparable", _BLURRED
        cause = "" if fit.estimate.converged else ": its solver stopped early"
        return "disagrees", f"glmlr's estimates are not the optimum{cause}."
    checked = "glmlr's solution meets the optimality conditions on patsy's matrix."
    if fit.estimate.separation is not None:
        finite = "Some estimates are infinite, and statsmodels can only give large numbers for them"
        return "not_comparable", f"{finite}. {checked}"
    if isinstance(theirs, str):
        return "not_comparable", f"{theirs}. {checked}"
    tolerance = PENALIZED_TOLERANCE if fit.shrunken else TOLERANCE
    units = "standardized units" if fit.estimate.cov_root is None else "standard errors"
    largest = f"the largest difference is {difference:.1e} {units} (tolerance {tolerance:g})"
    if difference <= tolerance:
        same = "estimates" if theirs.cov is None else "estimates and standard errors"
        return "agrees", f"statsmodels gives the same {same}: {largest}."
    # Beside an outlier, a derivative too small to notice can leave the log-odds far from theirs.
    apart = np.abs(dense.z @ (ours.b - theirs.b).T).max() > TOLERANCE and not fit.shrunken
    if theirs.violation > max(ours.violation, 0.0 if apart else _ROUNDING):
        values = f"J is {theirs.value:.10g} there and {ours.value:.10g} in glmlr"
        return "glmlr_optimal", f"statsmodels stops short: {values}, and {largest}. {checked}"
    if fit.shrunken:
        return (
            "not_comparable",
            "Both solutions are optimal: dependent columns can share an effect.",
        )
    if np.abs(dense.z @ ours.b.T + dense.offset[:, None]).max() > _CLIPPED:
        clipped = "Some fitted probabilities are nearer to 0 or 1 than statsmodels allows"
        return "not_comparable", f"{clipped}, and {largest}. {checked}"
    if dense.blur(ours.b) > _ROUNDING:
        return "not_comparable", f"{_BLURRED} As it stands, {largest}. {checked}"
    return "disagrees", f"Both sides reach the optimum, but their numbers differ: {largest}."
