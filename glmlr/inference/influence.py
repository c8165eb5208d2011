"""Residuals, leverage and Cook's distance, as R's `glm` gives them.

Under frequency weights each is that of one of the row's repeats.
"""

import numpy as np

from glmlr.core.arrays import Array
from glmlr.core.rows import Rows
from glmlr.fitting.covariance import FULL_LEVERAGE, leverage
from glmlr.fitting.fit import Fit, Optimum
from glmlr.fitting.problem import Problem
from glmlr.inference.scorer import Scorer


def predicted(fit: Fit, problem: Problem) -> Array:
    """Each class's probability as `predict` gives it: classes × rows."""
    scorer, most = Scorer.of(fit), problem.encoder.layout.block_rows
    tables = problem.used.split(lambda table: table.split(most))
    return np.hstack(list(tables.each(lambda table: scorer.score(table).probabilities)))


def shares(fit: Fit, y: np.ndarray) -> Array:
    """Each class's share of each row's outcome: classes × rows."""
    if fit.multinomial:
        return (y == np.arange(len(fit.outcome.classes))[:, None]).astype(float)
    return np.array([1 - y, y], dtype=float)


def _over(top: Array, p: Array) -> Array:
    """A ratio in which 0/0 is 0, as it is in the limit for a class that separation rules out."""
    with np.errstate(divide="ignore", over="ignore"):
        return np.divide(top, p, out=np.zeros(p.shape), where=top != 0)


def residuals(p: Array, observed: Array, weight: Array) -> dict[str, Array]:
    """With two classes these have the sign of y − p. With more, they have no sign."""
    from scipy.special import kl_div

    gaps = observed - p
    sign = np.sign(gaps[1] - gaps[0]) if len(p) == 2 else 1.0
    # Each class adds y·log(y/p) − y + p, which is never negative, and the extra terms cancel.
    deviance = 2 * weight * np.maximum(kl_div(observed, p).sum(axis=0), 0)
    return {
        "deviance_residual": sign * np.sqrt(deviance),
        "pearson_residual": sign * np.sqrt(weight * _over(gaps**2, p).sum(axis=0)),
    }


def influence(fit: Fit, problem: Problem, optimum: Optimum) -> tuple[Array, Array, Array]:
    """Each row's leverage and Cook's distance, and the probabilities at the optimum.

    With H a row's block of the hat matrix, r its score and z its working residual, leverage is
    the trace of H, and Cook's distance is zᵀ(I − H)⁻¹H(I − H)⁻¹r per coefficient.
    """
    loss = optimum.loss_on(problem.rows)
    family, vectors = loss.family, loss.vectors(optimum.beta)
    hat_of, count = leverage(loss, optimum.inverse_root), max(optimum.inverse_root.shape[1], 1)
    against = family.coding - np.eye(family.classes)[:, [fit.outcome.reference]]

    def measure(rows: Rows) -> tuple[Array, Array, Array]:
        log_odds = rows.log_odds(vectors)
        terms, p = family.loss(log_odds, rows), family.probabilities(log_odds, rows.excluded)
        hat, working = hat_of(rows, terms), against.T @ _over(shares(fit, rows.y), p)
        score = -terms.residuals / (1.0 if rows.frequency is None else rows.frequency)
        magnifier = _inverse(np.eye(family.vectors) - hat)
        moved = score
        for matrices in (magnifier, hat, magnifier):
            moved = np.einsum("nab,bn->an", matrices, moved)
        return np.einsum("naa->n", hat), np.abs((working * moved).sum(axis=0)) / count, p

    hats, distances, p = map(np.hstack, zip(*loss.rows.each(measure), strict=True))
    return hats, distances, p


def _inverse(matrices: Array) -> Array:
    """Each matrix's inverse, or NaN for a row that alone determines a coefficient."""
    if matrices.shape[-1] == 1:
        return 1 / np.where(matrices > FULL_LEVERAGE, matrices, np.nan)
    inverses, regular = np.full(matrices.shape, np.nan), np.linalg.det(matrices) > FULL_LEVERAGE
    inverses[regular] = np.linalg.inv(matrices[regular])
    return inverses
