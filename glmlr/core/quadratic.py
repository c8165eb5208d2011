"""Profile limits for many contrasts at once, where the objective is nearly quadratic.

The Hessian at the optimum then serves for every fit, and a step with cᵀβ held still has a closed
form. So each limit is a few corrections of Wald's, and the contrasts share their gradients' passes.
"""

from dataclasses import dataclass

import numpy as np

from glmlr.core.arrays import Array
from glmlr.core.firth import FirthLoss
from glmlr.core.objective import LogLoss, Point

# Distances here are in standard errors. A start may miss by the first, and the corrections stop
# when they err by the second.
_NEARLY_QUADRATIC, _ACCURACY = 0.2, 5e-6
# The fit at zero is judged relative to its distance, or to this if it lies nearer.
_NEAR_ZERO = 1e-3


def corrected_wald(
    objective: LogLoss | FirthLoss, optimum: Point, covariance: Array, contrasts: Array, z: float
) -> Array:
    """For each row c: the signed root at cᵀβ = 0, and the limits. NaN where this will not do.

    The path of β bends away from its tangent by the square of the distance, so the bend at the
    lower limit tells that at the upper one, and at zero.
    """
    estimates, pulls = contrasts @ optimum.beta, contrasts @ covariance
    errors = np.sqrt(np.vecdot(pulls, contrasts))
    slices = _Slices(objective, optimum.value, covariance, pulls / errors[:, None])
    reach, distances = z * slices.tangents, estimates / errors
    low = slices.limits(optimum.beta - reach, -z)
    high = slices.limits(low + 2 * reach, z)
    bend = low - optimum.beta
    bend -= (np.vecdot(bend, contrasts) / errors)[:, None] * slices.tangents
    # Zero may lie far beyond both limits, where a parabola would overshoot.
    sizes = np.sqrt(np.abs(np.vecdot(bend @ optimum.hessian, bend)))
    bend *= ((distances / z) ** 2 / np.hypot(1.0, distances / z * sizes))[:, None]
    # Unless both limits were found, the objective may have other minima, and needs more care.
    starts = optimum.beta - distances[:, None] * slices.tangents + bend + 0 * high
    roots = np.copysign(slices.roots(starts, np.abs(distances)), estimates)
    return np.column_stack(
        [roots, np.vecdot(low + 0 * high, contrasts), np.vecdot(high, contrasts)]
    )


@dataclass(frozen=True)
class _Slices:
    """A fit for each contrast, with cᵀβ held still. A row of NaN is one that was given up."""

    objective: LogLoss | FirthLoss
    least: float
    covariance: Array
    tangents: Array  # the cheapest moves that raise each cᵀβ by one standard error

    def _step(self, betas: Array, at: np.ndarray) -> tuple[Array, Array, Array]:
        """Move some of `betas`. Gives the roots reached, the decrements and the slopes."""
        values, gradients = self.objective.at_each(betas[at])[:2]
        slopes = np.vecdot(gradients, self.tangents[at])
        steps = slopes[:, None] * self.tangents[at] - gradients @ self.covariance
        decrements = np.abs(np.vecdot(gradients, steps))
        betas[at] += steps
        return np.sqrt(np.maximum(2 * (values - self.least) - decrements, 0)), decrements, slopes

    def limits(self, betas: Array, reach: float) -> Array:
        """The fits whose signed root is `reach`, by moving cᵀβ and the rest of β together.

        A correction errs by the squared miss times the Hessian's own error. That shows in how
        fast the misses shrink, and before then in the first of them.
        """
        at = np.flatnonzero(np.isfinite(betas[:, 0]))
        allowed, previous = np.full(len(at), _NEARLY_QUADRATIC), np.ones(len(at))
        while len(at):
            roots, decrements, slopes = self._step(betas, at)
            gaps = abs(reach) - roots
            misses = np.sqrt(gaps**2 + decrements)
            sound = (misses < allowed) & (slopes * reach > 0)
            moves = np.where(sound, gaps, np.nan) * roots / slopes
            betas[at] += moves[:, None] * self.tangents[at]
            going = sound & (misses**3 >= _ACCURACY * previous)
            at, allowed, previous = at[going], misses[going] / 2, misses[going]
        return betas

    def roots(self, betas: Array, distances: Array) -> Array:
        """The root of each profile where its start lies, about this far from the optimum."""
        found, at = np.full(len(betas), np.nan), np.flatnonzero(np.isfinite(betas[:, 0]))
        allowed = np.full(len(at), _NEARLY_QUADRATIC)
        while len(at):
            roots, decrements, _ = self._step(betas, at)
            misses = np.sqrt(decrements) / np.maximum(distances[at], _NEAR_ZERO)
            settled = misses**2 < _ACCURACY
            found[at[settled]] = roots[settled]
            going = (misses < allowed) & ~settled
            at, allowed = at[going], misses[going] / 2
        return found
