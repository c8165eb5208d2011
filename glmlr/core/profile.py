"""The profile of an objective: its least value P(t) among the β with cᵀβ = t.

Limits lie where the root r(t) = √(2 (P(t) − min P)) reaches a normal quantile. As r is nearly
linear in t, Newton's method on it needs few fits, and a bracket keeps it safe.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from glmlr.core.arrays import Array
from glmlr.core.modes import lower_start
from glmlr.core.newton import Stopping, minimize
from glmlr.core.objective import Objective
from glmlr.core.restriction import Restriction

# Misses are squared distances in standard errors. If the quadratic model at the optimum misses
# a limit by less than the first, it is trusted to correct misses under the second, to about 1e-6.
_NEARLY_QUADRATIC, _CORRECTABLE = 2.5e-3, 1e-5
# Otherwise fits end on their own Hessians, with this miss.
_EXACT = 1e-9
_PRECISE = Stopping(tolerance=_EXACT)
# A first move is at most this many standard errors, and each later one may be twice the last.
_FIRST_REACH = 4.0
# Enough to double out to 1e15 standard errors, and then halve back to rounding.
_MAX_FITS = 150
# A bracket narrower than this many standard errors holds a jump, and not a limit.
_COLLAPSED = 1e-7


@dataclass(frozen=True)
class Slice:
    """The best fit at one t."""

    t: float
    beta: Array
    value: float
    slope: float  # dP/dt
    tangent: Array  # dβ/dt
    hessian: Array
    decrement: float = 0.0  # of the last step, which `beta` and `value` include unchecked

    @property
    def scale(self) -> float:
        """The standard error of t that the curvature here implies."""
        return 1 / math.sqrt(max(abs(self.tangent @ self.hessian @ self.tangent), 1e-300))


@dataclass(frozen=True)
class Profile:
    objective: Objective
    restriction: Restriction  # its first constraint is c, and any others stay as they start
    least: float  # the objective's minimum, or its limit under separation

    def root(self, fit: Slice) -> float:
        return math.sqrt(2 * max(fit.value - self.least, 0.0))

    def at_optimum(self, beta: Array, hessian: Array) -> Slice:
        t = float(self.restriction.constraints[0] @ beta)
        tangent = self.restriction.cheapest(self._unit, hessian)
        return Slice(t, beta, self.least, 0.0, tangent, hessian)

    @property
    def _unit(self) -> Array:
        return np.eye(1, len(self.restriction.constraints))[0]

    def fit(self, start: Array, stop: Stopping = _PRECISE, hessian: Array | None = None) -> Slice:
        """The best fit with the same cᵀβ as the start. `hessian` approximates the one there."""
        restriction, used = self.restriction, []

        def rule(hessian: Array) -> Callable:
            used[:] = [hessian]
            return restriction.rule(hessian)

        solution = minimize(self.objective, start, rule, stop, hessian)
        point, step = solution.point, solution.step
        tangent = restriction.cheapest(self._unit, used[0], step.factor)
        t, slope = float(restriction.constraints[0] @ start), float(point.gradient @ tangent)
        value = point.value - solution.converged * step.decrement / 2
        return Slice(t, solution.beta, value, slope, tangent, used[0], step.decrement)

    def best(self, fit: Slice) -> Slice:
        """The lowest local minimum found at the same t: the fit itself if none is lower."""
        start = lower_start(self.objective, self.restriction, fit.beta, fit.value)
        return fit if start is None else self.best(self.fit(start))

    def quick_limit(self, centre: Slice, reach: float, bend: Array | float) -> Slice | None:
        """The fit at a signed root of `reach`, if the objective is nearly quadratic out to there.

        `bend` is a guess at how far that fit lies from the straight line through the optimum.
        """
        beta, allowed = (
            centre.beta + reach * centre.scale * centre.tangent + bend,
            _NEARLY_QUADRATIC,
        )
        while True:
            fit = self.fit(beta, Stopping(tolerance=math.inf, exact=False), centre.hessian)
            gap = abs(reach) - self.root(fit)
            miss = gap**2 + fit.decrement
            if not (miss < allowed and fit.slope * reach > 0):
                return None
            move = gap * self.root(fit) / fit.slope
            beta, allowed = fit.beta + move * fit.tangent, miss / 4
            if miss < _CORRECTABLE:
                value = self.least + reach**2 / 2
                return Slice(fit.t + move, beta, value, fit.slope, fit.tangent, fit.hessian)

    def limit(self, fit: Slice, reach: float) -> float:
        """The t whose signed root is `reach`, searched for from any fit. NaN if that fails."""
        side, quantile = math.copysign(1.0, reach), abs(reach)
        inside, outside, longest = None, side * math.inf, _FIRST_REACH * fit.scale
        for _ in range(_MAX_FITS):
            root = self.root(fit)
            gap, rising = quantile - root, fit.slope * side > 0
            move = gap * root / fit.slope if rising and root else side * gap * fit.scale
            if gap**2 < _EXACT:
                if (better := self.best(fit)) is fit:
                    return fit.t + move
                fit, outside = better, side * math.inf
                continue
            if gap > 0:
                inside = fit
            else:
                outside = fit.t
            if abs(move) > longest:
                move, longest = math.copysign(longest, move), 2 * longest
            t = fit.t + move
            if inside is not None and not side * inside.t < side * t < side * outside:
                t, fit = (inside.t + outside) / 2, inside
                if abs(t - inside.t) < _COLLAPSED * inside.scale:
                    outside = side * math.inf  # it was only a worse local minimum that lay outside
            fit = self.follow(fit, t)
        return math.nan

    def follow(self, fit: Slice, t: float) -> Slice:
        """The fit at t, started from another along its tangent."""
        return self.fit(fit.beta + (t - fit.t) * fit.tangent)
