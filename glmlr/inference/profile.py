"""Profile-likelihood limits and likelihood-ratio tests for linear combinations cᵀθ."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from glmlr.core.arrays import Array
from glmlr.core.cholesky import dependencies
from glmlr.core.cone import Cone
from glmlr.core.coordinates import NEGLIGIBLE
from glmlr.core.firth import FirthLoss
from glmlr.core.newton import Stopping
from glmlr.core.objective import Objective, Point
from glmlr.core.parts import single_threaded_blas
from glmlr.core.profile import Profile
from glmlr.core.progress import track
from glmlr.core.restriction import Restriction
from glmlr.core.separation import at_limit
from glmlr.fitting.fit import Fit, Optimum
from glmlr.fitting.submodels import optimum_for


def profile(fit: Fit, weights: Array, estimate: Array, level: float) -> Array:
    """For each row c of `weights`: the signed root of the likelihood ratio, its p-value, and limits.

    Results are kept in `fit.profiles`, for c scaled to a largest entry of 1.
    """
    from scipy.special import ndtr, ndtri

    table = np.full((len(weights), 4), np.nan)
    table[~weights.any(axis=1), 2:] = 0.0
    rows = np.flatnonzero(weights.any(axis=1) & _estimable(fit, weights, estimate))
    scales = weights[rows, np.abs(weights[rows]).argmax(axis=1)]
    contrasts = weights[rows] / scales[:, None]
    keys = [_key(contrast, level) for contrast in contrasts]
    missing = {key: c for key, c in zip(keys, contrasts, strict=True) if key not in fit.profiles}
    if missing:
        optimum = optimum_for(fit, 'profiling a new contrast or level (unlike ci="wald")')
        likelihood = _Likelihood(fit, optimum, -float(ndtri((1 - level) / 2)))
        with single_threaded_blas():
            for key, contrast in track(missing.items(), "Profiling", len(missing)):
                fit.profiles[key] = likelihood.summarize(contrast)
    for row, scale, key in zip(rows, scales, keys, strict=True):
        root, *limits = fit.profiles[key]
        table[row] = root * np.sign(scale), 2 * ndtr(-abs(root)), *scale * np.array(limits)
        if scale < 0:
            table[row, 2:] = table[row, 3], table[row, 2]
    return table


def _key(contrast: Array, level: float) -> str:
    """Twelve digits, so that a contrast is found again whatever arithmetic led to it."""
    entries = (f"{at}:{contrast[at]:.12g}" for at in np.flatnonzero(contrast))
    return " ".join([f"{level:.12g}", *entries])


def _estimable(fit: Fit, weights: Array, estimate: Array) -> np.ndarray:
    """An estimate that is NaN only because separation leaves its sign open still has a profile."""
    known, aliases = ~np.isnan(estimate), fit.estimate.aliases
    if aliases is None:
        return np.ones(len(weights), dtype=bool)
    reached = weights != 0
    single = (reached.sum(axis=1) == 1) & ~reached[:, np.tile(fit.aliased, fit.family.vectors)].any(
        axis=1
    )
    clear = ~reached[:, np.tile(aliases.any(axis=1), fit.family.vectors)].any(axis=1)
    return known | single | clear


@dataclass(frozen=True)
class _Likelihood:
    """What the profiles of one fit share."""

    fit: Fit
    optimum: Optimum
    quantile: float

    @cached_property
    def objective(self) -> Objective:
        loss, direction = self.optimum.loss, self.optimum.direction
        if self.fit.firth:
            return FirthLoss(loss)
        return loss if direction is None else at_limit(loss, direction)

    @cached_property
    def centre(self) -> Point:
        if self.fit.firth:
            return self.objective.at(self.optimum.beta, hessian=True)
        beta = self.optimum.beta
        return Point(beta, self.fit.estimate.loss, np.zeros(len(beta)), self.optimum.hessian)

    @cached_property
    def held(self) -> np.ndarray:
        """The coordinates that separation leaves no rows to determine."""
        return ~self.optimum.inverse_root.any(axis=1)

    @cached_property
    def cone(self) -> Cone:
        span = dependencies(self.optimum.hessian, ~self.held)
        return Cone(self.optimum.loss, np.linalg.qr(span)[0])

    def summarize(self, contrast: Array) -> list[float]:
        """The signed root at zero, and the limits."""
        to_design = self.optimum.coordinates.to_design
        normal = (to_design.T @ contrast.reshape(-1, to_design.shape[0]).T).T.ravel()
        if not normal.any():
            return [math.nan] * 3
        if self.held.any():
            drift = np.linalg.norm(normal @ self.cone.subspace)
            if drift > 100 * NEGLIGIBLE * np.linalg.norm(normal):
                return self._one_sided(normal)
        return self._two_sided(normal)

    def _two_sided(self, normal: Array) -> list[float]:
        constraints = np.vstack([normal, np.eye(len(normal))[self.held]])
        restriction = Restriction.of(constraints, convex=not self.fit.firth)
        curve = Profile(self.objective, restriction, self.centre.value)
        assert self.centre.hessian is not None
        centre, z = curve.at_optimum(self.centre.beta, self.centre.hessian), self.quantile
        start = centre.beta - centre.t * centre.tangent
        low = curve.quick_limit(centre, -z, 0.0)
        if low is not None:
            bend = low.beta - centre.beta + z * centre.scale * centre.tangent
            high = curve.quick_limit(centre, z, bend)
            if high is not None:
                stop = Stopping(
                    tolerance=1e-6 * (centre.t / centre.scale) ** 2 + 1e-12, exact=False
                )
                null = curve.fit(start, stop, centre.hessian)
                return [math.copysign(curve.root(null), centre.t), low.t, high.t]
        root = math.copysign(curve.root(curve.best(curve.fit(start))), centre.t)
        return [root, curve.limit(centre, -z), curve.limit(centre, z)]

    def _one_sided(self, normal: Array) -> list[float]:
        """Where the likelihood keeps rising with cᵀβ, only the other side has a limit."""
        falls, rises = (self.cone.project(side * normal) is not None for side in (-1, 1))
        if falls and rises:
            return [0.0, -math.inf, math.inf]
        curve = Profile(self.optimum.loss, Restriction.of(normal[None]), self.fit.estimate.loss)
        null = curve.fit(np.zeros(len(normal)))
        if rises:
            return [curve.root(null), curve.limit(null, -self.quantile), math.inf]
        return [-curve.root(null), -math.inf, curve.limit(null, self.quantile)]
