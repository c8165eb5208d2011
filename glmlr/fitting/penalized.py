"""The ridge, lasso and elastic-net fit."""

import numpy as np

from glmlr.core.newton import Stopping, minimize
from glmlr.core.objective import LogLoss
from glmlr.core.penalty import Penalized
from glmlr.fitting.fit import Estimate
from glmlr.fitting.options import Shrinkage
from glmlr.fitting.ordinary import null_start
from glmlr.fitting.problem import Problem


def fit_penalized(problem: Problem) -> Estimate:
    penalty, family, design = problem.options.penalty, problem.family, problem.design
    assert isinstance(penalty, Shrinkage)
    lam = penalty.lam
    if lam is None:
        raise NotImplementedError("choosing lam by cross-validation")
    coordinates, total = problem.encoder.layout.coordinates, problem.class_weights.sum()
    sums, squares = problem.patterns.sum(
        lambda rows: (rows.x.transposed_times(rows.weight[None])[0], rows.x.squares(rows.weight))
    )
    basis = coordinates.basis
    variance = (basis * basis).T @ squares / total - (basis.T @ sums / total) ** 2
    spread = np.sqrt(np.where(variance > 1e-14, variance, 1.0))
    weights = np.ones(len(spread)) if penalty.standardize else 1 / spread
    weights[: design.formula.intercept] = 0.0
    weights = np.tile(weights, family.vectors)
    coordinates = coordinates.scaled(1 / spread)
    loss = LogLoss(problem.patterns, family, coordinates.basis)
    strength = total * lam
    objective = Penalized(
        loss, strength * penalty.alpha * weights, strength * (1 - penalty.alpha) * weights**2
    )
    start = null_start(problem, coordinates)
    solution = minimize(objective, start, objective.rule, Stopping(exact=False))
    theta = coordinates.in_design(solution.beta).reshape(family.vectors, -1)
    if family.vectors > 1 and design.formula.intercept:
        theta[:, 0] -= theta[:, 0].mean()
    history = np.array(solution.history) / total
    return Estimate(theta, loss.at(solution.beta).value, solution.converged, history, lam=lam)
