"""Ridge, lasso and elastic net as an objective and a step rule for the Newton loop."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from glmlr.core.arrays import Array
from glmlr.core.lasso import ActiveSet
from glmlr.core.newton import Step
from glmlr.core.objective import LogLoss, Point


@dataclass(frozen=True)
class Penalized:
    loss: LogLoss
    l1: Array
    l2: Array

    def at(self, beta: Array, hessian: bool = False) -> Point:
        point = self.loss.at(beta, hessian)
        value = point.value + self.l1 @ np.abs(beta) + self.l2 @ beta**2
        curvature = None if point.hessian is None else point.hessian + np.diag(2 * self.l2)
        return Point(beta, value, point.gradient + 2 * self.l2 * beta, curvature)

    def rule(self, hessian: Array) -> Callable[[Point], Step]:
        solver = ActiveSet(hessian, self.l1)

        def step(point: Point) -> Step:
            target = solver.minimum(point.beta, point.gradient)
            move = target - point.beta
            rise = point.gradient @ move + self.l1 @ (np.abs(target) - np.abs(point.beta))
            return Step(move, -float(rise))

        return step
