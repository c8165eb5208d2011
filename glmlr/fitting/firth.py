"""Firth's bias-reduced fit."""

import numpy as np

from glmlr.core.arrays import Array, to_dense
from glmlr.core.cholesky import cholesky
from glmlr.core.firth import FirthLoss
from glmlr.core.modes import minimize_globally
from glmlr.core.newton import Stopping, minimize, newton_rule
from glmlr.core.objective import LogLoss
from glmlr.core.restriction import Restriction
from glmlr.fitting.fit import Estimate, Optimum
from glmlr.fitting.options import Newton
from glmlr.fitting.ordinary import starting_point
from glmlr.fitting.problem import Problem

# On correlated columns, rounding in the determinant hides a smaller fall than this.
_TOLERANCE = 1e-11


def fit_firth(problem: Problem) -> Estimate:
    """The penalized optimum. As in logistf, errors come from the augmented rows' information."""
    start, solver = starting_point(problem), problem.options.solver or Newton()
    loss, coordinates, aliases = (
        start.loss,
        start.conditioned.coordinates,
        start.conditioned.aliases,
    )
    objective, anywhere = FirthLoss(loss), Restriction.of(np.zeros((0, loss.size)), convex=False)
    stop = Stopping(solver.max_iter, _TOLERANCE, exact=False)
    solution = minimize_globally(objective, start.beta, anywhere, stop, start.hessian)
    beta = solution.beta
    plain, augmented = loss.at(beta, hessian=True), objective.evaluate(beta, hessian=True)[1]
    assert plain.hessian is not None and augmented is not None
    shift = 0.0
    if problem.design.formula.intercept:
        shift = _refit_intercept(loss, beta, plain.hessian) * to_dense(
            coordinates.to_design[:1, :1]
        )
    return Estimate(
        theta=coordinates.in_design(beta)[None],
        loss=plain.value,
        converged=solution.converged,
        history=np.array(solution.history) / problem.class_weights.sum(),
        cov_root=coordinates.in_design(cholesky(augmented).inverse_root()),
        aliases=aliases if aliases.size else None,
        intercept_shift=float(np.sum(shift)),
        optimum=Optimum(
            loss, coordinates, beta, plain.hessian, cholesky(plain.hessian).inverse_root()
        ),
    )


def _refit_intercept(loss: LogLoss, beta: Array, hessian: Array) -> float:
    """The change in the intercept that makes the fitted events add up to those observed (FLIC)."""
    rule = newton_rule(np.arange(loss.size) == 0)
    return float(minimize(loss, beta, rule, Stopping(exact=False), hessian).beta[0] - beta[0])
