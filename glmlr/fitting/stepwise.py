"""Stepwise selection of whole terms, by the rules of R's `step`."""

import math
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cache

from glmlr.checks import check_choice
from glmlr.core.parts import single_threaded_blas
from glmlr.core.progress import track
from glmlr.fitting.estimate import solve
from glmlr.fitting.fit import Fit
from glmlr.fitting.problem import Problem
from glmlr.fitting.submodels import Submodels, containing, optimum_for, require_likelihood
from glmlr.formula.coding import code
from glmlr.formula.design import Design
from glmlr.formula.layout import Layout

# A move must lower the criterion by more than the fits' own error.
_IMPROVEMENT = 1e-7

# The loss and the number of parameters of the model with some terms.
Measure = Callable[[frozenset[str]], tuple[float, int]]


@single_threaded_blas()
def select_terms(problem: Problem, criterion: str) -> Fit:
    """Start from every term, and make the best move out or back in while one helps."""
    check_choice("criterion", criterion, ("aic", "bic"))
    require_likelihood(problem.options, "stepwise()")
    formula, measure = problem.design.formula, cache(_measure(problem))
    cost = 2.0 if criterion == "aic" else math.log(problem.census.n_obs)
    above, factors = containing(formula), dict(zip(formula.term_names, formula.terms, strict=True))
    order = sorted(factors, key=lambda name: len(factors[name]))  # R's, which settles ties

    def score(terms: frozenset[str]) -> float:
        loss, parameters = measure(terms)
        return 2 * loss + cost * parameters

    def neighbours(kept: frozenset[str]) -> list[frozenset[str]]:
        """A term stays while an interaction needs it, and returns only after its own parts."""
        barred = kept.union(*(above[name] for name in order if name not in kept))
        fewer = [kept - {name} for name in order if name in kept and not above[name] & kept]
        more = [kept | {name} for name in order if name not in barred]
        return [terms for terms in fewer + more if terms or formula.intercept]

    kept = frozenset(order)
    while moves := neighbours(kept):
        best = min(track(moves, f"Trying moves from {len(kept)} terms", len(moves)), key=score)
        size = measure(kept)[1]
        if redundant := [terms for terms in moves if terms < kept and measure(terms)[1] == size]:
            kept = redundant[-1]
        elif score(best) < score(kept) - _IMPROVEMENT:
            kept = best
        else:
            break
    return replace(solve(with_terms(problem, kept)), selection=(criterion, formula.text))


def _measure(problem: Problem) -> Measure:
    # Only likelihoods are compared, so the candidates need neither a sandwich nor a slow solver.
    options = replace(problem.options, cov="model", solver=None)
    plain = replace(problem, encoder=replace(problem.encoder, options=options))
    if _keeps_its_coding(problem.design):
        full = solve(plain)
        submodels = Submodels(full, optimum_for(full, "stepwise()"))
        return lambda terms: submodels.without(set(full.design.formula.term_names) - terms)

    def refit(terms: frozenset[str]) -> tuple[float, int]:
        fit = solve(with_terms(plain, terms))
        return fit.estimate.loss, fit.n_parameters

    return refit


def _keeps_its_coding(design: Design) -> bool:
    """Whether removing a term only removes columns. In `0 + a + b`, b would gain one from a."""
    terms = {frozenset(factor.name for factor in term) for term in design.formula.terms}
    terms |= {frozenset()} if design.formula.intercept else set()
    return all(
        term - {name} in terms for term in terms for name in term if design.factors[name].levels
    )


def with_terms(problem: Problem, terms: Collection[str]) -> Problem:
    """The problem with fewer terms, on the same rows and with what was learnt from them."""
    full = problem.design
    formula = full.formula.with_terms(terms)
    nodes = [n for top in (formula.outcome, *formula.expressions.values()) for n in top.walk()]
    used = {*formula.constants, *(node.name for node in nodes), *(node.function for node in nodes)}
    factors = {name: full.factors[name] for name in formula.expressions}
    design = Design(
        formula,
        factors,
        *code(formula, factors),
        kinds={name: full.kinds[name] for name in formula.variables},
        states={call: state for call, state in full.states.items() if call in used},
        namespace={name: value for name, value in full.namespace.items() if name in used},
    )
    layout = Layout.for_fitting(design, problem.preview)
    outcome = replace(problem.encoder.outcome, formula=formula)
    return replace(problem, encoder=replace(problem.encoder, layout=layout, outcome=outcome))
