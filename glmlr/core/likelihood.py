"""The negative log-likelihood of two classes or many, and its derivatives in the log-odds.

With class probabilities p, the Hessian of one row is diag(p) − ppᵀ, which equals
Σ pₖpₗ (eₖ − eₗ)(eₖ − eₗ)ᵀ over the pairs k < l. In that form nothing cancels as a probability
nears 1, every weight is positive, and two classes are simply the case of one pair.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from glmlr.core.arrays import Array, Codes, Mask
from glmlr.core.rows import Rows

# Stands in for infinite log-odds, which would turn 0 × ∞ into NaN.
_CERTAIN = 1e30
# Logarithms take half a pass's time, so among many rows this many share one.
_MANY_ROWS, _FACTORS = 4_000, 32


@dataclass(frozen=True)
class Loss:
    """The weighted loss of some rows, and its derivatives."""

    value: float
    residuals: Array  # weight × (p − y): coefficient vectors × rows
    curvatures: Callable[[], Iterable[Array]]  # weight × pₖpₗ for each pair, when asked for


class Family(ABC):
    """How coefficient vectors give class probabilities."""

    def __init__(self, coding: Array) -> None:
        self.coding = coding  # classes × vectors: the classes' scores are coding · log-odds
        self.classes, self.vectors = coding.shape
        self.pairs = list(combinations(range(self.classes), 2))

    def scores(self, log_odds: Array) -> Array:
        """Log-probabilities up to a constant in each row: classes × rows."""
        return np.dot(self.coding, log_odds)

    @abstractmethod
    def probabilities(self, log_odds: Array, excluded: Mask | None = None) -> Array:
        """Classes × rows."""

    @abstractmethod
    def loss(self, log_odds: Array, rows: Rows) -> Loss: ...

    @abstractmethod
    def totals(self, y: np.ndarray, weight: Array) -> Array:
        """The weight observed in each class."""

    @abstractmethod
    def rivals(self, y: np.ndarray) -> Codes:
        """For each class and row, another class observed in that row, or -1."""


class Binomial(Family):
    def __init__(self) -> None:
        super().__init__(np.array([[0.0], [1.0]]))

    @staticmethod
    def _limit(log_odds: Array, excluded: Mask | None) -> Array:
        if excluded is None:
            return log_odds[0]
        return np.where(excluded[0], _CERTAIN, np.where(excluded[1], -_CERTAIN, log_odds[0]))

    def probabilities(self, log_odds: Array, excluded: Mask | None = None) -> Array:
        # Each class has 1 / (1 + the odds against it), and one costly exp gives both odds.
        odds = np.empty((2, *log_odds.shape[1:]))
        with np.errstate(over="ignore", divide="ignore"):
            np.exp(self._limit(log_odds, excluded), out=odds[0])
            np.reciprocal(odds[0], out=odds[1])
        odds += 1.0
        return np.reciprocal(odds, out=odds)

    def loss(self, log_odds: Array, rows: Rows) -> Loss:
        # Everything is written in the smaller of p and 1 − p, which keeps its precision.
        eta = self._limit(log_odds, rows.excluded)
        odds = np.exp(np.copysign(eta, -1.0))
        missed = np.subtract(~np.signbit(eta), rows.y, dtype=float)
        value = _log1p_sum(odds, rows.weight) + float(np.dot(missed * rows.weight, eta))
        larger = 1.0 / (1.0 + odds)
        smaller = np.multiply(odds, larger, out=odds)
        missed -= np.copysign(smaller, eta)
        missed *= rows.weight
        return Loss(value, missed[None], lambda: [rows.weight * smaller * larger])

    def totals(self, y: np.ndarray, weight: Array) -> Array:
        return np.array([np.dot(weight, 1 - y), np.dot(weight, y)])

    def rivals(self, y: np.ndarray) -> Codes:
        return np.stack([np.where(y > 0, 1, -1), np.where(y < 1, 0, -1)])


class Multinomial(Family):
    """The softmax, with the reference class's vector fixed at zero if there is one."""

    def __init__(self, classes: int, reference: int | None) -> None:
        self._free = [k for k in range(classes) if k != reference]
        super().__init__(np.eye(classes)[:, self._free])

    def _shifted(self, log_odds: Array, excluded: Mask | None) -> Array:
        scores = np.zeros((self.classes, log_odds.shape[1]))
        scores[self._free] = log_odds
        if excluded is not None:
            scores[excluded] = -_CERTAIN
        scores -= scores.max(axis=0)
        return scores

    def probabilities(self, log_odds: Array, excluded: Mask | None = None) -> Array:
        odds = np.exp(self._shifted(log_odds, excluded))
        return odds / odds.sum(axis=0)

    def loss(self, log_odds: Array, rows: Rows) -> Loss:
        scores = self._shifted(log_odds, rows.excluded)
        own = rows.y.astype(np.intp) * len(rows) + np.arange(len(rows))
        odds = np.exp(scores)
        total = odds.sum(axis=0)
        value = float(np.dot(rows.weight, np.log(total) - scores.take(own)))
        share = rows.weight / total
        residuals = odds * share
        # The observed class's p − 1 is minus the sum of the others, which keeps its precision.
        residuals.put(own, 0.0)
        residuals.put(own, -residuals.sum(axis=0))

        def curvatures() -> Iterable[Array]:
            scaled = odds * (share / total)
            return (scaled[first] * odds[second] for first, second in self.pairs)

        return Loss(value, residuals[self._free], curvatures)

    def totals(self, y: np.ndarray, weight: Array) -> Array:
        return np.bincount(y, weight, self.classes).astype(float)

    def rivals(self, y: np.ndarray) -> Codes:
        return np.where(y == np.arange(self.classes)[:, None], -1, y)


def _log1p_sum(odds: Array, weight: Array) -> float:
    """Σ weight · log(1 + odds) for odds up to 1. Unweighted, the logs of products will do."""
    if len(odds) < _MANY_ROWS or (weight != 1).any():
        return float(np.dot(weight, np.log1p(odds)))
    whole = len(odds) - len(odds) % _FACTORS
    products = (1.0 + odds[:whole]).reshape(_FACTORS, -1).prod(axis=0)
    return float(np.log(products).sum() + np.log1p(odds[whole:]).sum())


def behind(scores: Array, gap: float | Array) -> Mask:
    """The classes whose score trails their row's best by more than `gap`."""
    return scores < scores.max(axis=0) - gap
