"""Firth's objective: the loss less ½ log|I(β)|, with I = XᵀWX the Fisher information.

With h the leverages, its gradient is the ordinary one on *augmented* rows, each given h/2 more
events and h/2 more non-events. Their information is never below the true Hessian, and is close
to it wherever the log-odds are well determined. Elsewhere, as under complete separation, steps
would crawl without the exact difference, so that is computed among those loose rows alone.
"""

import math
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from glmlr.core.arrays import Array, to_dense
from glmlr.core.block import Block, Gram
from glmlr.core.cholesky import Cholesky, cholesky
from glmlr.core.objective import LogLoss, Point, project
from glmlr.core.rows import Rows

# Below this pivot the determinant is rounding. The true objective is vast there.
_SINGULAR = 1e-14
# Below this one it has lost more digits than the line search allows for, and is worked out again
# on uncorrelated columns.
_BLURRED = 1e-3
# Smaller weights are taken as zero, because products that underflow are very slow.
_LEAST_WEIGHT = 1e-100
# A row is loose if the variance of its log-odds tops this; others slow Newton by under a quarter.
_LOOSE = 0.5
# Rows with less leverage hardly bend the penalty, and leaving them out bounds the work.
_LEAST_LEVERAGE = 1e-4
# Pairs of loose rows are formed up to this many rows (200 MB).
_MOST_PAIRED = 5_000

# A point and, with a Hessian, the information of the augmented rows.
Evaluation: TypeAlias = tuple[Point, Array | None]


@dataclass(frozen=True)
class FirthLoss:
    loss: LogLoss

    def at(self, beta: Array, hessian: bool = False) -> Point:
        return self.evaluate(beta, hessian)[0]

    def at_each(self, betas: Array) -> tuple[Array, Array]:
        """Values and gradients. Each has an information of its own, so they share no work."""
        points = list(map(self.at, betas))
        return np.array([one.value for one in points]), np.array([one.gradient for one in points])

    def evaluate(self, beta: Array, hessian: bool) -> Evaluation:
        loss, family, vectors = self.loss, self.loss.family, self.loss.vectors(beta)

        def fitted(rows: Rows) -> tuple[Rows, float, Array, Array, Array]:
            terms = family.loss(rows.log_odds(vectors), rows)
            [curvature] = terms.curvatures()
            curvature[curvature < _LEAST_WEIGHT] = 0.0
            tilt = 2 * (terms.residuals[0] / rows.weight + rows.y) - 1  # 2p − 1
            return rows, terms.value, terms.residuals, curvature, tilt

        parts = loss.rows.map(fitted)
        value, gram = parts.sum(lambda part: (part[1], part[0].x.gram(part[3])))
        information = project(gram, loss.basis)
        factor = cholesky(information)
        if factor.least_pivot < _SINGULAR:
            return Point(beta, math.inf, np.zeros(len(beta)), np.eye(len(beta))), None
        if factor.least_pivot < _BLURRED:
            return self._uncorrelated(beta, hessian, factor)
        root = factor.inverse_root()
        block_root = loss.basis @ root
        covariance = block_root @ block_root.T

        def penalized(part: tuple) -> tuple[Array, Gram | None, list[tuple[Block, Array, Array]]]:
            rows, _, residuals, curvature, tilt = part
            variance = rows.x.quadratic(covariance)
            leverage = curvature * variance
            gradient = rows.x.transposed_times(residuals + leverage * tilt / 2)
            if not hessian:
                return gradient, None, []
            added = rows.x.gram(leverage * curvature / rows.weight)
            at = np.flatnonzero((variance > _LOOSE) & (leverage > _LEAST_LEVERAGE))
            return gradient, added, [(rows.x.take(at), curvature[at], tilt[at])] if len(at) else []

        gradient, added, loose = parts.sum(penalized)
        value -= float(np.log(factor.lower.diagonal()).sum())
        if added is None:
            return Point(beta, value, loss.gather(gradient)), None
        augmented = exact = information + project(added, loss.basis)
        if loose:
            columns = np.ascontiguousarray(to_dense(loss.basis).T)
            pieces = [(block.times(columns), *others) for block, *others in loose]
            x, curvature, tilt = (np.concatenate(own, -1) for own in zip(*pieces, strict=True))
            exact = augmented - _excess(x * tilt, root.T @ x * np.sqrt(curvature))
        return Point(beta, value, loss.gather(gradient), exact), augmented

    def _uncorrelated(self, beta: Array, hessian: bool, factor: Cholesky) -> Evaluation:
        """The same by way of Lᵀβ, whose information is nearly the identity if I is nearly LLᵀ."""
        lower, axes = factor.lower, self.loss.vectors(factor.inverse_root().T)
        parts = self.loss.rows.map(lambda rows: replace(rows, x=Block(rows.x.times(axes))))
        rotated = FirthLoss(LogLoss(parts, self.loss.family, np.eye(len(beta))))
        point, augmented = rotated.evaluate(beta @ lower, hessian)
        exact, augmented = (
            m if m is None else lower @ m @ lower.T for m in (point.hessian, augmented)
        )
        value = point.value - float(np.log(lower.diagonal()).sum())
        return Point(beta, value, lower @ point.gradient, exact), augmented


def _excess(u: Array, z: Array) -> Array:
    """¼ Σᵢⱼ Pᵢⱼ² (uᵢ − uⱼ)(uᵢ − uⱼ)ᵀ, where P = ZᵀZ is the hat matrix and uᵢ = (2pᵢ − 1) xᵢ."""
    columns, rows = z.shape
    own = u * np.einsum("jn,jn->n", z @ z.T @ z, z) @ u.T
    if rows <= min(columns**2, _MOST_PAIRED):
        return (own - u @ np.square(z.T @ z) @ u.T) / 2
    # The same sum by pairs of columns, of which there are now fewer.
    moments = (u * column @ z.T for column in z)
    return (own - sum(moment @ moment.T for moment in moments)) / 2
