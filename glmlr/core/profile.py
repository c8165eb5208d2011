"""The profile of an objective: its least value P(t) among the β with cᵀβ = t.

Limits lie where the root r(t) = √(2 (P(t) − min P)) reaches a normal quantile. As r is nearly
linear in t, Newton's method on it needs few fits, and a bracket keeps it safe.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from glmlr.core.arrays import Array
from glmlr.core.modes import lower_start, minimize_globally
from glmlr.core.newton import Step, Stopping, minimize
from glmlr.core.objective import Objective, Point
from glmlr.core.restriction import Restriction

# Distances here are in standard errors. If the Wald limit misses by less than the first, the
# Hessian at the optimum serves all the way, and its corrections stop at the second.
_NEARLY_QUADRATIC, _ACCURACY = 0.2, 5e-6
# Otherwise each fit ends on its own Hessian. This squared distance is then left for the last,
# unchecked step.
_SETTLED = 1e-8
_PRECISE, _ONE_STEP = Stopping(tolerance=_SETTLED), Stopping(tolerance=math.inf, exact=False)
# Rounding can stop a fit short of that. It has failed if it stops further out than this.
_UNFINISHED = 1e-5
# A first move is at most this long, and each later one may be twice the last.
_FIRST_REACH = 4.0
# Enough to double out to 1e15 standard errors, and then halve back to rounding.
_MAX_FITS = 150
# A narrower bracket holds a jump between local minima, and not a limit.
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

    @cached_property
    def scale(self) -> float:
        """The standard error of t that the curvature here implies."""
        curvature = abs(self.tangent @ self.hessian @ self.tangent)
        return 1 / math.sqrt(curvature) if curvature else 1.0

    def toward(self, t: float) -> Array:
        """A start for the fit at another t."""
        return self.beta + (t - self.t) * self.tangent


@dataclass(frozen=True)
class Profile:
    objective: Objective
    restriction: Restriction  # its first constraint is c, and any others stay as they start
    least: float  # the objective's minimum, or its limit under separation

    def around(self, beta: Array, hessian: Array, quantile: float) -> list[float]:
        """From a finite optimum: the signed root at t = 0, and the two limits."""
        t, tangent = self._place(beta), self.restriction.cheapest(self._unit, hessian)
        centre = Slice(t, beta, self.least, 0.0, tangent, hessian)
        if quick := self._around_quadratic(centre, quantile):
            return quick
        limits = [self.limit(centre, -quantile), self.limit(centre, quantile)]
        return [math.copysign(self.null_root(centre.toward(0.0)), t), *limits]

    def null_root(self, start: Array) -> float:
        """The root at t = 0, from a start there. NaN if the fit fails."""
        found = minimize_globally(self.objective, start, self.restriction, _PRECISE)
        value = found.point.value - found.step.decrement / 2
        return self.root(value) if found.step.decrement < _UNFINISHED else math.nan

    def root(self, value: float) -> float:
        return math.sqrt(2 * max(value - self.least, 0.0))

    def _place(self, beta: Array) -> float:
        return float(self.restriction.constraints[0] @ beta)

    @cached_property
    def _unit(self) -> Array:
        return np.eye(1, len(self.restriction.constraints))[0]

    def fit(self, start: Array, stop: Stopping = _PRECISE, hessian: Array | None = None) -> Slice:
        """The best fit with the same cᵀβ as the start. `hessian` approximates the one there."""
        used: list[Array] = []

        def rule(hessian: Array) -> Callable[[Point], Step]:
            used[:] = [hessian]
            return self.restriction.rule(hessian)

        solution = minimize(self.objective, start, rule, stop, hessian)
        point, step = solution.point, solution.step
        tangent = self.restriction.cheapest(self._unit, used[0], step.factor)
        value = point.value - step.decrement / 2 if solution.converged else point.value
        t, slope = self._place(start), float(point.gradient @ tangent)
        return Slice(t, solution.beta, value, slope, tangent, used[0], step.decrement)

    def best(self, fit: Slice) -> Slice:
        """The lowest local minimum found at the same t: the fit itself if none is lower."""
        start = lower_start(self.objective, self.restriction, fit.beta, fit.value)
        return fit if start is None else self.best(self.fit(start))

    def limit(self, fit: Slice, reach: float) -> float:
        """The t whose signed root is `reach`, searched for from any fit. NaN if that fails."""
        side, quantile = math.copysign(1.0, reach), abs(reach)
        inside, outside, longest = None, side * math.inf, _FIRST_REACH * fit.scale
        for _ in range(_MAX_FITS):
            root = self.root(fit.value)
            gap, rising = quantile - root, fit.slope * side > 0
            move = gap * root / fit.slope if rising and root else side * gap * fit.scale
            if gap**2 < _SETTLED and fit.decrement < _UNFINISHED:
                if (better := self.best(fit)) is fit:
                    return fit.t + move
                fit, outside = better, side * math.inf
                continue
            inside, outside = (fit, outside) if gap > 0 else (inside, fit.t)
            if not abs(move) <= longest:
                move, longest = math.copysign(longest, move), 2 * longest
            t = fit.t + move
            if inside is not None and not side * inside.t < side * t < side * outside:
                t, fit = (inside.t + outside) / 2, inside
                if abs(t - inside.t) < _COLLAPSED * inside.scale:
                    outside = side * math.inf
            fit = self.fit(fit.toward(t))
        return math.nan

    def _around_quadratic(self, centre: Slice, quantile: float) -> list[float] | None:
        """The same as `around` in a few gradients, if the objective is nearly quadratic.

        The path of β bends away from its tangent by the square of the distance, so the bend at
        one limit tells that at the other, and at zero.
        """
        reach = quantile * centre.scale
        if (low := self._correct(centre, centre.toward(centre.t - reach), -quantile)) is None:
            return None
        bend = low.beta - centre.toward(centre.t - reach)
        high = self._correct(centre, centre.toward(centre.t + reach) + bend, quantile)
        if high is None:
            return None
        # The null may lie far beyond both limits, where a parabola would overshoot.
        distance, sideways = abs(centre.t) / reach, low.beta - centre.toward(low.t)
        size = math.sqrt(abs(sideways @ centre.hessian @ sideways))
        bent = distance**2 / math.hypot(1.0, distance * size)
        stop = Stopping(tolerance=_ACCURACY * (centre.t / centre.scale) ** 2, exact=False)
        null = self.fit(centre.toward(0.0) + bent * sideways, stop, centre.hessian)
        return [math.copysign(self.root(null.value), centre.t), low.t, high.t]

    def _correct(self, centre: Slice, beta: Array, reach: float) -> Slice | None:
        """The fit whose signed root is `reach`, by moving t and the rest of β together.

        A correction errs by the squared miss times the Hessian's own error. That shows in how
        fast the misses shrink, and before then in the first of them.
        """
        previous = None
        while True:
            fit = self.fit(beta, _ONE_STEP, centre.hessian)
            gap = abs(reach) - self.root(fit.value)
            miss = math.sqrt(gap**2 + fit.decrement)
            allowed = previous / 2 if previous else _NEARLY_QUADRATIC
            if not (miss < allowed and fit.slope * reach > 0):
                return None
            t = fit.t + gap * self.root(fit.value) / fit.slope
            beta, error, previous = fit.toward(t), miss**3 / (previous or 1.0), miss
            if error < _ACCURACY:
                return replace(fit, t=t, beta=beta)
