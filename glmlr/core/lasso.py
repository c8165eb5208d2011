"""The minimum of a quadratic model plus an L1 penalty, by active sets.

Once the signs of the coefficients are known, the penalty is linear and the minimum is one
Cholesky solve. So guess the signs, solve, and correct the guess. Every move lowers the model,
so no guess comes back.
"""

import numpy as np

from glmlr.core.arrays import Array, Codes
from glmlr.core.cholesky import Cholesky, cholesky

# Duplicated columns, or more columns than rows, leave directions without curvature. Given this
# share of the diagonal, a step runs along them until a coefficient reaches zero.
_DAMPING = 1e-13
# A gradient must top its threshold by this share, so that rounding admits no duplicate.
_MARGIN = 1e-9
# Far more moves than a solve takes; only rounding could use them up.
_MOVES_PER_COLUMN = 20


class ActiveSet:
    """Solves for one Hessian, keeping the last factor: the signs seldom change near the end."""

    def __init__(self, hessian: Array, thresholds: Array) -> None:
        self.hessian, self.thresholds = hessian, thresholds
        self._factored: tuple[bytes, Cholesky] | None = None

    def minimum(self, beta: Array, gradient: Array) -> Array:
        """The z that minimises gᵀ(z − β) + ½(z − β)ᵀH(z − β) + Σ tⱼ|zⱼ|."""
        thresholds, settled = self.thresholds, False
        smooth, admit = thresholds == 0, True
        for _ in range(_MOVES_PER_COLUMN * len(beta)):
            entering = (beta == 0) & (np.abs(gradient) > thresholds * (1 + _MARGIN)) & ~smooth
            if settled and not entering.any():
                break
            signs = np.sign(np.where(entering & admit, -gradient, beta)) * ~smooth
            while True:
                move = self._solve(np.flatnonzero((signs != 0) | smooth), gradient, signs)
                backwards = entering & (move * signs < 0)
                if not backwards.any():
                    break
                signs[backwards] = 0.0
            if settled and not signs[entering].any():
                break
            target = beta + move
            settled = admit = not (target * signs < 0).any()
            if not settled:
                target = self._shortened(beta, gradient, move, signs)
            beta, gradient = target, gradient + np.dot(self.hessian, target - beta)
        return beta

    def _solve(self, free: Codes, gradient: Array, signs: Array) -> Array:
        if self._factored is None or self._factored[0] != free.tobytes():
            face = self.hessian.take(free, axis=0).take(free, axis=1)
            face.flat[:: len(free) + 1] *= 1 + _DAMPING
            self._factored = free.tobytes(), cholesky(face.T)
        move = np.zeros(len(gradient))
        move[free] = -self._factored[1].solve((gradient + self.thresholds * signs)[free])
        return move

    def _shortened(self, beta: Array, gradient: Array, move: Array, signs: Array) -> Array:
        """The best of some points along the move, with coefficients stopped where they reach 0."""
        crossing = np.flatnonzero((beta + move) * signs < 0)
        reached = np.full(len(beta), np.inf)
        reached[crossing] = -beta[crossing] / move[crossing]
        stops = np.append(np.sort(reached[crossing]), 1.0)
        lengths = stops[np.append(2 ** np.arange(len(crossing).bit_length()) - 1, -1), None]
        changes = np.where(reached <= lengths, -beta, lengths * move)
        slopes = gradient + self.thresholds * signs + np.dot(changes, self.hessian) / 2
        return beta + changes[np.einsum("ij,ij->i", changes, slopes).argmin()]
