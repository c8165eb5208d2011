"""A model without some of its terms, fitted on the blocks that the whole model has built."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from glmlr.core.arrays import Array, to_dense
from glmlr.core.firth import FirthLoss
from glmlr.core.modes import minimize_globally
from glmlr.core.newton import Stopping
from glmlr.core.restriction import Restriction
from glmlr.core.separation import maximize_likelihood
from glmlr.errors import ConvergenceWarning, InputError, listing, warn
from glmlr.fitting.fit import Fit, Optimum
from glmlr.fitting.options import Options
from glmlr.formula.parse import Formula

# A share of the χ². With the last step's promised fall counted in, that is right to eight digits.
_SETTLED = 1e-7
# A product this small beside its terms is a zero that rounding has blurred.
_CANCELLED = 1e-7


def optimum_for(fit: Fit, purpose: str, in_memory: bool = False) -> Optimum:
    """The maximum of the likelihood, which every likelihood ratio is measured from."""
    fit.rows_for(purpose, in_memory)
    if fit.estimate.optimum is None or not fit.estimate.converged:
        raise InputError(
            f"{purpose} needs the maximum of the likelihood, and the solver stopped short of it. "
            "Fit the model with the default solver, Newton()."
        )
    return fit.estimate.optimum


def require_likelihood(options: Options, purpose: str) -> None:
    """Refuse the kinds of fit whose likelihoods cannot be compared."""
    causes = {
        "penalty": "a penalized fit does not maximise it",
        "cluster": "it takes clustered rows to be independent",
        "sampling_weights": "under sampling weights there is no true one",
    }
    for option, cause in causes.items():
        if getattr(options, option) is not None:
            way_out = "Use validate()" + ("" if option == "penalty" else " or anova()")
            raise InputError(
                f"{purpose} judges models by their likelihood, but {cause}. {way_out}, "
                f"or leave {option} out."
            )


def containing(formula: Formula) -> dict[str, frozenset[str]]:
    """For each term, the interactions that contain it."""
    factors = {
        name: frozenset(factor.name for factor in term)
        for name, term in zip(formula.term_names, formula.terms, strict=True)
    }
    crossed = [name for name, members in factors.items() if len(members) > 1]
    return {
        name: frozenset(other for other in crossed if members < factors[other])
        for name, members in factors.items()
    }


@dataclass(frozen=True)
class Submodels:
    fit: Fit
    optimum: Optimum

    @cached_property
    def _terms(self) -> np.ndarray:
        """The term of each design column."""
        pieces = self.fit.design.pieces
        return np.repeat([piece.term for piece in pieces], [piece.width for piece in pieces])

    def hypothesis(self, dropped: Collection[str]) -> Array:
        """Independent rows C, for which Cθ = 0 says that these terms are not needed.

        A column that was aliased may stand in for a dropped one, which takes a constraint away.
        """
        at = np.flatnonzero(np.isin(self._terms, list(dropped)))
        rows, aliases = np.zeros((len(at), len(self._terms))), self.fit.estimate.aliases
        rows[np.arange(len(at)), at] = 1.0
        for alias in () if aliases is None else aliases.T:
            rows = _blind_to(rows, alias)
        return rows

    def restriction(self, dropped: Collection[str]) -> Restriction:
        """The same hypothesis, for one coefficient vector in the solver's coordinates."""
        constraints = self.hypothesis(dropped) @ to_dense(self.optimum.coordinates.to_design)
        return Restriction.of(constraints, convex=not self.fit.firth)

    def without(self, dropped: Collection[str]) -> tuple[float, int]:
        """The least objective without these terms, and the number of parameters left."""
        optimum, loss = self.optimum, self.optimum.loss
        one = self.restriction(dropped)
        every = one.repeated(loss.family.vectors)
        size = every.free.shape[1]
        if optimum.direction is not None and size:
            smaller = replace(loss, basis=loss.basis @ one.free)
            return maximize_likelihood(smaller, np.zeros(size))[0].point.value, size
        move = every.cheapest(-every.constraints @ optimum.beta, optimum.hessian)
        wald = float(move @ optimum.hessian @ move)
        stop = Stopping(tolerance=_SETTLED * max(wald, 1.0), exact=False)
        objective = FirthLoss(loss) if self.fit.firth else loss
        solution = minimize_globally(objective, optimum.beta + move, every, stop, optimum.hessian)
        if not solution.converged:
            message = f"The fit without {listing(sorted(dropped))} stopped short of its optimum."
            warn(f"{message} Those terms may seem more needed than they are.", ConvergenceWarning)
            return solution.point.value, size
        return solution.point.value - solution.step.decrement / 2, size


def _blind_to(rows: Array, vector: Array) -> Array:
    """The combinations of some rows whose product with a vector is zero."""
    products = rows @ vector
    products[np.abs(products) <= _CANCELLED * (np.abs(rows) @ np.abs(vector))] = 0.0
    if not products.any():
        return rows
    pivot = np.flatnonzero(products)[-1]
    return np.delete(rows - np.outer(products / products[pivot], rows[pivot]), pivot, axis=0)
