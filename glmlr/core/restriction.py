"""Fits in which some linear combinations of the coefficients are held still."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from glmlr.core.arrays import Array
from glmlr.core.cholesky import Cholesky, cholesky
from glmlr.core.newton import Step
from glmlr.core.objective import Point

# Where the objective bends the wrong way, no direction gets less than this share of curvature.
_LEAST_BEND = 1e-6


@dataclass(frozen=True)
class Restriction:
    """The β for which Cβ has a given value."""

    constraints: Array  # C, of full row rank
    free: Array  # columns: the moves that leave Cβ alone
    moves: Array  # columns: moves that each raise one entry of Cβ by 1
    convex: bool = True

    @classmethod
    def of(cls, constraints: Array, convex: bool = True) -> "Restriction":
        """Solve for one coordinate a constraint, which leaves the others' own scales intact."""
        count, size = constraints.shape
        if not count:
            return cls(constraints, np.eye(size), np.zeros((size, 0)), convex)
        scaled = constraints / np.abs(constraints).max(axis=1, keepdims=True)
        order = lapack.dgeqp3(scaled)[1] - 1
        bound, others = order[:count], np.sort(order[count:])
        moves = np.zeros((size, count))
        moves[bound] = np.linalg.inv(constraints[:, bound])
        free = -moves @ constraints[:, others]
        free[others, np.arange(len(others))] = 1.0
        return cls(constraints, free, moves, convex)

    def factor(self, hessian: Array) -> Cholesky:
        """Of the Hessian in the free moves, with any downward curvature turned upward."""
        within = self.free.T @ hessian @ self.free
        factor = cholesky(within)
        if self.convex or factor.least_pivot:
            return factor
        bends, axes = np.linalg.eigh(within)
        bends = np.maximum(np.abs(bends), _LEAST_BEND * np.abs(bends).max())
        return cholesky(axes * bends @ axes.T)

    def rule(self, hessian: Array) -> Callable[[Point], Step]:
        """Newton's step within the restriction."""
        factor = self.factor(hessian)

        def step(point: Point) -> Step:
            direction = -self.free @ factor.solve(point.gradient @ self.free)
            return Step(direction, -float(point.gradient @ direction), factor)

        return step

    def cheapest(self, change: Array, hessian: Array, factor: Cholesky | None = None) -> Array:
        """The move that changes Cβ by this much at the least cost to a quadratic objective."""
        move = self.moves @ change
        return move - self.free @ (factor or self.factor(hessian)).solve(move @ hessian @ self.free)
