"""Penalized fits on a working set of columns, which grows until the others provably stay zero."""

from dataclasses import dataclass

import numpy as np

from glmlr.core.arrays import Array, Mask
from glmlr.core.lasso import MARGIN
from glmlr.core.newton import Solution, Stopping, minimize
from glmlr.core.objective import Point
from glmlr.core.penalty import Penalized, Stretch
from glmlr.errors import InputError

# A Hessian of this order takes 800 MB, and several are alive at once.
_MAX_WORKING = 10_000
# With this few columns, or this share of them at work, leaving out the rest saves nothing.
_FEW_COLUMNS, _MOST_OF_THEM = 40, 0.6
# A column joins once its gradient is this near the threshold: a miss costs a second solve.
_NEAR = 0.95
# Under separation, a penalty lost in the loss's rounding lets a coefficient drift by about a
# thirtieth at each step while the objective stands still. A last step this large is no optimum.
_DRIFT = 0.01


@dataclass(frozen=True)
class Precision(Stopping):
    """Stopping at a decrement that is a share of the objective, which a weak penalty makes tiny."""

    share: float = 1e-16
    rough: bool = False  # whether the result is only a start for another fit
    exact: bool = False

    def tolerance_at(self, point: Point) -> float:
        return max(self.share * point.value, np.finfo(float).tiny)

    def drifts(self, solution: Solution) -> bool:
        sizes = np.maximum(np.abs(solution.beta), 1.0)
        return not self.rough and bool((np.abs(solution.step.direction) > _DRIFT * sizes).any())


@dataclass(frozen=True)
class Solved:
    betas: Array  # λ × coefficient vectors × columns
    gradients: Array  # of the loss; zeros if every column was at work, as none is left to screen
    working: Mask
    hessian: Array | None  # of the loss in the working columns, near these coefficients
    converged: bool
    history: tuple[float, ...]


def enlarge(penalized: Penalized, working: Mask, lams: Array, gradients: Array) -> Mask:
    """With the columns that these gradients bring nearest to entering, at most doubling the set."""
    working = working | (penalized.l1 * lams.min() == 0)
    if not working.all():
        pull = _pull(penalized, ~working, lams, gradients)
        strongest = np.argsort(-pull)[: max(int(working.sum()), _FEW_COLUMNS)]
        working[strongest[pull[strongest] > _NEAR]] = True
    return working | (len(working) <= _FEW_COLUMNS or working.mean() > _MOST_OF_THEM)


def _pull(penalized: Penalized, resting: Mask, lams: Array, gradients: Array) -> Array:
    """Each resting column's largest gradient, as a share of what would move it from zero."""
    largest = (np.abs(gradients).max(axis=1) / lams[:, None]).max(axis=0)
    return np.divide(largest, penalized.l1, out=np.zeros(len(resting)), where=resting)


def solve(
    penalized: Penalized,
    lams: Array,
    betas: Array,
    working: Mask,
    stop: Precision,
    hessian: Array | None = None,
) -> Solved:
    """The optimum at each λ, from guesses that are zero outside `working`."""
    history: tuple[float, ...] = ()
    while True:
        found = solve_within(penalized, lams, betas, working, stop, hessian)
        betas, history = found.betas, history + found.history
        pulled = not working.all() and _pull(penalized, ~working, lams, found.gradients).max()
        if not found.converged or pulled <= 1 + MARGIN:
            return Solved(betas, found.gradients, working, found.hessian, found.converged, history)
        working, hessian = enlarge(penalized, working, lams, found.gradients), None


def solve_within(
    penalized: Penalized,
    lams: Array,
    betas: Array,
    working: Mask,
    stop: Precision,
    hessian: Array | None = None,
) -> Solved:
    """The optimum with the other columns held at zero."""
    start, betas = betas[..., working], np.zeros_like(betas)
    if start[0].size > _MAX_WORKING:
        raise InputError(
            f"the fit needs {start[0].size:,} non-zero coefficients at once, and the limit is "
            f"{_MAX_WORKING:,}. Use fewer terms or levels, or Lasso() with a larger lam."
        )
    if not working.any():
        losses, gradients, _ = penalized.losses(betas)
        return Solved(betas, gradients, working, None, True, (float(losses.sum()),))
    stretch = Stretch(penalized.select(working), lams)
    solution = minimize(stretch, start.ravel(), stretch.rule, stop, hessian)
    betas[..., working] = solution.beta.reshape(start.shape)
    gradients = np.zeros_like(betas) if working.all() else penalized.losses(betas)[1]
    converged = solution.converged and not stop.drifts(solution)
    return Solved(betas, gradients, working, stretch.hessian, converged, solution.history)
