"""The minimum of a quadratic model plus an L1 penalty, by active sets.

Once the signs of the coefficients are known, the penalty is linear and the minimum is one
Cholesky solve. So guess the signs, solve, and correct the guess. Every move lowers the model,
so no guess comes back.
"""

import numpy as np

from glmlr.core.arrays import Array, Mask
from glmlr.core.cholesky import Cholesky, cholesky

# Duplicated columns, more columns than rows, and a shift common to all classes leave directions
# without curvature. Given this share of the diagonal, a step runs along them until a coefficient
# reaches zero, and stays put if the penalty is level there.
_DAMPING = 1e-13
# A gradient must top its threshold by this share, so that rounding admits no duplicate.
MARGIN = 1e-9
# Far more moves than a solve takes; only rounding could use them up.
_MOVES_PER_COLUMN = 20


class ActiveSet:
    """Solves with H + diag(ridge), keeping the last factor: signs seldom change near the end."""

    def __init__(self, hessian: Array, ridge: Array, thresholds: Array) -> None:
        self.hessian, self.ridge, self.thresholds = hessian, ridge, thresholds
        self._kinked = thresholds > 0
        self._bars = np.where(self._kinked, thresholds * (1 + MARGIN), np.inf)
        self._factored: tuple[bytes, Cholesky] | None = None

    def minimum(self, beta: Array, gradient: Array) -> Array:
        """The z that minimises gᵀ(z − β) + ½(z − β)ᵀH(z − β) + Σ tⱼ|zⱼ|."""
        settled, admitting = False, True
        for _ in range(_MOVES_PER_COLUMN * len(beta)):
            entering = (beta == 0) & (np.abs(gradient) > self._bars) & admitting
            if settled and not entering.any():
                break
            signs = np.sign(beta - entering * gradient) * self._kinked
            move = self._move(gradient, signs)
            while (backwards := entering & (move * signs < 0)).any():
                signs[backwards] = 0.0
                move = self._move(gradient, signs)
            if settled and not signs[entering].any():
                break
            crossing = (beta + move) * signs < 0
            settled = admitting = not crossing.any()
            if not settled:
                move = self._shortened(beta, gradient + self.thresholds * signs, move, crossing)
            beta, gradient = beta + move, gradient + self._times(move)
        return beta

    def _times(self, moves: Array) -> Array:
        return np.dot(moves, self.hessian) + self.ridge * moves

    def _move(self, gradient: Array, signs: Array) -> Array:
        """To the minimum, were these the signs."""
        free = ((signs != 0) | ~self._kinked).nonzero()[0]
        if self._factored is None or self._factored[0] != free.tobytes():
            face = self.hessian.take(free, axis=0).take(free, axis=1)
            diagonal = face.reshape(-1)[:: len(free) + 1]
            diagonal += _DAMPING * diagonal + self.ridge[free]
            self._factored = free.tobytes(), cholesky(face.T)
        move = np.zeros(len(gradient))
        move[free] = -self._factored[1].solve((gradient + self.thresholds * signs)[free])
        return move

    def _shortened(self, beta: Array, slope: Array, move: Array, crossing: Mask) -> Array:
        """The best of some parts of the move, with coefficients stopped where they reach zero."""
        reached = np.full(len(beta), np.inf)
        reached[crossing] = -beta[crossing] / move[crossing]
        stops = np.sort(reached[crossing])
        lengths = np.append(stops[2 ** np.arange(len(stops).bit_length()) - 1], 1.0)[:, None]
        moves = np.where(reached <= lengths, -beta, lengths * move)
        return moves[np.einsum("ij,ij->i", moves, slope + self._times(moves) / 2).argmin()]
