"""The negative log-likelihood of all the rows: a sum over blocks."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, Protocol

import numpy as np

from glmlr.core.arrays import Array, Matrix
from glmlr.core.block import Gram
from glmlr.core.likelihood import Family, Loss
from glmlr.core.parts import Parts
from glmlr.core.rows import Rows

# A Hessian up to this order costs less than reading the rows, and saves passes.
_CHEAP_HESSIAN = 500


@dataclass(frozen=True)
class Point:
    """An objective and its derivatives at β. Values are totals over rows, not means."""

    beta: Array
    value: float
    gradient: Array
    hessian: Array | None = None
    least_weight: float = 0.0  # with a Hessian, a lower bound on the weight of any row in it


class Objective(Protocol):
    def at(self, beta: Array, hessian: bool = False) -> Point: ...


@dataclass(frozen=True)
class LogLoss:
    """The loss as a function of β, the solver's coefficient vectors laid end to end."""

    rows: Parts[Rows]
    family: Family
    basis: Matrix  # the solver's columns are the blocks' columns times this

    @property
    def size(self) -> int:
        return self.family.vectors * self.basis.shape[1]

    def vectors(self, beta: Array) -> Array:
        """β as multipliers of the blocks' columns, a row for each coefficient vector."""
        solver_vectors = beta.reshape(beta.size // max(self.basis.shape[1], 1), -1)
        return np.ascontiguousarray((self.basis @ solver_vectors.T).T)

    def at(self, beta: Array, hessian: bool = False) -> Point:
        vectors, family = self.vectors(beta), self.family
        hessian = hessian or (self.rows.dear and self.size <= _CHEAP_HESSIAN)

        def terms(rows: Rows) -> tuple[float, Array, tuple[Gram, ...], float]:
            loss = family.loss(rows.log_odds(vectors), rows)
            gradient, grams, least = rows.x.transposed_times(loss.residuals), [], math.inf
            for weight in loss.curvatures() if hessian else ():
                grams.append(rows.x.gram(weight))
                least = min(least, float(weight.min(initial=math.inf)))
            # A minimum is not a sum, but the sum of reciprocals bounds it.
            return loss.value, gradient, tuple(grams), 1 / least if least else math.inf

        value, gradient, grams, reciprocals = self.rows.sum(terms)
        if not hessian:
            return Point(beta, value, self.gather(gradient))
        return Point(beta, value, self.gather(gradient), self.assemble(grams), 1 / reciprocals)

    def at_each(
        self, betas: Array, curved: Sequence[int], curvature: Callable[[Rows, Loss], Any]
    ) -> tuple[Array, Array, tuple[Any, ...]]:
        """The loss and its gradient at each of `betas`, and the `curvature` at some of them.

        Products with X take hardly longer for ten vectors than for one, so all go together.
        """
        count, vectors, family = len(betas), self.vectors(betas), self.family

        def terms(rows: Rows) -> tuple[Array, Array, tuple[Any, ...]]:
            log_odds = rows.log_odds(vectors).reshape(count, family.vectors, -1)
            each = [family.loss(member, rows) for member in log_odds]
            products = rows.x.transposed_times(np.concatenate([one.residuals for one in each]))
            curvatures = tuple(curvature(rows, each[place]) for place in curved)
            return np.array([one.value for one in each]), products, curvatures

        values, products, curvatures = self.rows.sum(terms)
        return values, self.gather(products).reshape(betas.shape), curvatures

    def gather(self, products: Array) -> Array:
        """Xᵀr for each coefficient vector, from the blocks' columns to the solver's."""
        return (self.basis.T @ products.T).T.ravel()

    def assemble(self, grams: Sequence[Gram]) -> Array:
        """Σ (eₖ − eₗ)(eₖ − eₗ)ᵀ ⊗ XᵀWX, from a Gram matrix for each pair of classes."""
        if self.family.vectors == 1:
            return project(grams[0], self.basis)
        shape = self.family.vectors, self.basis.shape[1]
        total = np.zeros(shape + shape)
        for (first, second), gram in zip(self.family.pairs, grams, strict=True):
            difference = self.family.coding[first] - self.family.coding[second]
            projected = project(gram, self.basis)
            for a, b in product(np.flatnonzero(difference), repeat=2):
                total[a, :, b] += difference[a] * difference[b] * projected
        return total.reshape(self.size, self.size)


def pair_grams(rows: Rows, loss: Loss) -> tuple[Gram, ...]:
    """What `LogLoss.assemble` makes a Hessian of."""
    return tuple(map(rows.x.gram, loss.curvatures()))


def project(gram: Gram, basis: Matrix) -> Array:
    """XᵀWX in the solver's columns."""
    return basis.T @ (basis.T @ gram.matrix()).T
