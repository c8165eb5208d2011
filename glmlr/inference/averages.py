"""Mean probabilities and their slopes over the rows, each with its gradient in θ.

With C the family's coding and c = Cᵀp, the derivative of pₖ in the log-odds ηₐ is
Jₖₐ = pₖ(Cₖₐ − cₐ). A slope dp = J·dη in turn has the derivative (Cₖₐ − cₐ)dpₖ − pₖ(Cᵀdp)ₐ.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from glmlr.core.arrays import Array
from glmlr.core.separation import ruled_out
from glmlr.data.table import Table
from glmlr.fitting.fit import Fit
from glmlr.fitting.problem import Problem
from glmlr.inference.scorer import Scorer, Scores
from glmlr.inference.shifts import Plan, Settings, Shift

# A block's largest array holds about this many numbers, so that it stays in the cache.
_BLOCK_ENTRIES = 800_000
# With fewer rows than this, a block's results would outweigh the work on it.
_LEAST_ROWS = 200


@dataclass(frozen=True)
class Means:
    """Weighted means over rows, for some effects along the first axis of each array."""

    values: Array  # × classes (the event alone, if there are two)
    gradients: Array  # × classes × coefficients; a shrunken fit has no use for any
    shifts: Array  # × design columns: the mean of Z, which gives the mean move of the log-odds

    def __add__(self, other: "Means") -> "Means":
        return self._with(np.add, other)

    def __sub__(self, other: "Means") -> "Means":
        return self._with(np.subtract, other)

    def __getitem__(self, effects: Any) -> "Means":
        return Means(self.values[effects], self.gradients[effects], self.shifts[effects])

    def _with(self, operation: Callable[[Array, Array], Array], other: "Means") -> "Means":
        return Means(*map(operation, vars(self).values(), vars(other).values()))


def average(fit: Fit, problem: Problem, plans: Sequence[Plan]) -> tuple[Means, ...]:
    """The means for each plan, in one pass over the distinct rows."""
    if not plans:
        return ()
    scorer, encoder, total = Scorer.of(fit), problem.encoder, problem.class_weights.sum()
    entries = max(map(len, plans)) * scorer.family.classes * scorer.family.vectors
    most = min(max(_BLOCK_ENTRIES // entries, _LEAST_ROWS), scorer.layout.block_rows)

    def means(table: Table) -> tuple[Means, ...]:
        block = _Block(scorer, scorer.score(table), encoder.weight(table) / total)
        return tuple(
            block.levels(plan, plan.on(table))
            if isinstance(plan, Settings)
            else block.slopes(plan.on(table))
            for plan in plans
        )

    return problem.merged.split(lambda table: table.split(most)).sum(means)


@dataclass(frozen=True)
class _Block:
    """Some scored rows. The axes of an array are among: classes, vectors, effects, rows."""

    scorer: Scorer
    scores: Scores
    weight: Array

    @cached_property
    def _shown(self) -> slice:
        return slice(None) if self.scorer.fit.multinomial else slice(1, 2)

    def _centred(self, p: Array) -> Array:
        """C − c, for the classes shown."""
        coding = self.scorer.family.coding
        return coding[self._shown, :, None, None] - p[coding.argmax(axis=0)]

    @cached_property
    def _observed(self) -> tuple[Array, Array, Array]:
        """p, C − c and the weighted J at the rows as they are, which every slope shares."""
        p = self.scores.probabilities[:, None]
        centred, shown = self._centred(p), p[self._shown, None]
        return shown, centred, centred * (shown * self.weight)

    def slopes(self, shift: Shift) -> Means:
        (p, centred, jacobian), fit = self._observed, self.scorer.fit
        slopes = np.einsum("kan,aen->ken", jacobian[:, :, 0], shift.times(fit.estimate.theta))

        def gradients() -> Array:
            free = np.tensordot(self.scorer.family.coding[self._shown].T, slopes, 1)
            bends = centred * slopes[:, None]
            bends -= p * free
            return self._through_x(bends) + shift.gather(jacobian)

        return self._means(slopes.sum(axis=-1), gradients, shift)

    def levels(self, plan: Settings, shift: Shift) -> Means:
        found, family = self.scorer.fit.estimate, self.scorer.family
        others = np.ones(found.theta.shape[1])
        others[plan.role.columns] = 0.0

        def in_each(rest: Array, vectors: Array) -> Array:
            return (rest[:, None] + shift.times(vectors)).reshape(family.vectors, -1)

        own = self.scores.x.times(self.scorer.in_blocks(found.theta * (1 - others)))
        linear = in_each(self.scores.linear - own, found.theta)
        excluded = None
        if found.separation is not None:
            direction = found.separation.direction.reshape(found.theta.shape)
            rest, terms = self.scorer.products(self.scores.x, direction * others)
            terms = in_each(terms, np.zeros_like(direction)) + np.abs(in_each(0 * rest, direction))
            excluded = ruled_out(family.scores(in_each(rest, direction)), terms)
        p = family.probabilities(linear, excluded).reshape(family.classes, len(plan), -1)

        def gradients() -> Array:
            jacobian = self._centred(p)
            jacobian *= (p[self._shown] * self.weight)[:, None]
            return self._through_x(jacobian) * others + shift.gather(jacobian)

        return self._means(p[self._shown] @ self.weight, gradients, shift)

    def _through_x(self, residuals: Array) -> Array:
        """Xᵀr along the last axis, in the design's columns."""
        totals = self.scores.x.transposed_times(residuals.reshape(-1, residuals.shape[-1]))
        return (self.scorer.layout.basis.T @ totals.T).T.reshape(*residuals.shape[:-1], -1)

    def _means(self, values: Array, gradients: Callable[[], Array], shift: Shift) -> Means:
        classes, count = values.shape
        found = np.zeros((count, classes, 0))
        if not self.scorer.fit.shrunken:
            found = np.moveaxis(gradients(), 2, 0).reshape(count, classes, -1)
        return Means(values.T, found, shift.gather(self.weight[None]))
